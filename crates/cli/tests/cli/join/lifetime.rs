//! How a run that can be joined begins and ends.

use std::fs;

use rustix::process::Signal;

use super::{FLOORS, Sleeper, Started, each_run};
use crate::fixture::{each_user, ordinary, wait_until};

#[test]
fn start_keeps_nothing_of_its_callers() {
    for floor in FLOORS {
        for fixture in each_user() {
            // The substitution ends only once nothing has its pipe open, as any of four descriptors.
            let script =
                format!("said=$(hardpan start --json {floor} 2>&1 7>&1 <&1); echo \"$said\"");
            let run = Started::by(fixture, &script);
            let session = run.sh(&format!("cut -d ' ' -f 6 /proc/{}/stat", run.pid));
            assert_eq!(session.trim(), run.pid.to_string());
            run.exec("true");
        }
    }
}

#[test]
fn start_passes_on_its_errors_and_notices() {
    let fixture = ordinary();
    fixture.attempt("hardpan start --no-such-flag").expect(125, &[]);
    fixture.write("hardpan.toml", "[files]\nno_such_key = 1");
    fixture.attempt("hardpan start").expect(125, &["hardpan.toml:2", "next:"]);
    let failure = fixture.attempt("hardpan start --json").expect_json(125);
    assert_eq!(failure["outcome"]["end"], "refused");

    fixture.sh("rm hardpan.toml; echo 1 > file; run sh -c 'echo 2 > file'; echo 33 > file");
    let ended = fixture.attempt("hardpan start; hardpan stop");
    ended.expect(0, &["have changed outside the sandbox", "the run is ready"]);
}

#[test]
fn status_shows_the_run_and_a_second_is_pointed_to_exec() {
    let run = Started::new(ordinary(), "--name task");
    run.sh("run touch file");
    let running = || {
        let stages = run.json("hardpan status --all --json");
        Vec::from_iter(
            stages["stages"].as_array().unwrap().iter().map(|stage| stage["running"] == true),
        )
    };
    assert_eq!(running(), [false, true]);
    let listed = run.sh("hardpan status --all | grep 'a run is going'");
    assert!(listed.starts_with("task ") && listed.lines().count() == 1, "{listed}");
    for second in ["hardpan run --name task true", "hardpan start --name task"] {
        run.attempt(second).expect(125, &["in use", "`hardpan exec --name task -- COMMAND`"]);
    }

    run.sh("hardpan exec --name task touch other; hardpan stop --name task");
    assert_eq!(running(), [false, false]);
}

#[test]
fn stop_sends_sigterm_and_then_sigkill_and_leaves_the_stage_free() {
    for run in each_run() {
        let sleeper = Sleeper::new();
        let stubborn = run.pause_exec(&format!("trap '' TERM; echo paused; {}", sleeper.command()));
        // Its `sleep` may get the signal first, which must not end the shell before its own comes.
        let polite = run.pause_exec(
            "trap 'echo bye > last; exit 0' TERM; echo paused; while :; do sleep 600 & wait; done",
        );
        sleeper.wait_for(1);

        run.sh("hardpan stop; hardpan adopt");
        assert_eq!(sleeper.count(), 0);
        assert_eq!(run.read("last"), "bye\n");
        stubborn.wait().expect(124, &["its run has ended"]);
        polite.wait().expect(124, &["its run has ended"]);
        run.attempt("hardpan stop").expect(2, &["no sandbox is running on the stage `default`"]);
    }
}

#[test]
fn a_command_that_comes_while_the_run_stops_is_refused() {
    for run in each_run() {
        // This keeps the run from ending for a second after it has said that it was told to.
        let mut stubborn = run
            .pause_exec("trap 'echo told >&2' TERM; echo paused; while :; do read line || :; done");
        let mut stop = run.command("hardpan stop > /dev/null").spawn().unwrap();
        stubborn.go_on_until("told");

        run.attempt("hardpan exec touch late")
            .expect(125, &["no sandbox is running on the stage `default`\n"]);
        assert!(stop.wait().unwrap().success());
        stubborn.wait().expect(124, &[]);
        assert_eq!(run.status(), [""; 0]);
    }
}

#[test]
fn stop_ends_a_run_that_has_its_own_command() {
    for floor in FLOORS {
        let fixture = ordinary();
        let first = fixture.pause_run(floor, "touch file", "");
        fixture.sh("hardpan stop; hardpan adopt");
        first.wait().expect(124, &["stopped the command, as it was asked to"]);
        assert!(fixture.has("file"));
    }
}

#[test]
fn stop_tells_what_was_detected_and_start_writes_its_report() {
    let run = Started::new(ordinary(), "--write . --report ../report");
    run.exec("touch .envrc");
    run.attempt("hardpan stop").expect(0, &["detected, not prevented", ".envrc"]);
    wait_until("the report is written", || run.read("../report").ends_with('\n'));
    assert_eq!(run.json("cat ../report")["outcome"]["end"], "stopped");
}

#[test]
fn the_end_of_the_first_command_ends_those_that_joined() {
    for floor in FLOORS {
        let fixture = ordinary();
        let first = fixture.pause_run(floor, "", "exit 3");
        let joined = fixture.pause_exec("echo paused; sleep 600");
        first.resume().expect(3, &[]);
        joined.wait().expect(124, &["its run has ended"]);
    }
}

#[test]
fn the_idle_timeout_waits_for_joined_commands_and_not_for_what_they_leave() {
    let fixture = ordinary();
    let sleeper = Sleeper::new();
    // A busy machine can use up the timeout before the command joins, and then the next run gets more.
    for seconds in [1, 4, 16] {
        fixture.wait_for_stage();
        fixture.sh(&format!("hardpan start --idle-timeout {seconds}"));
        let script = format!("{} & echo joined; sleep {seconds}.6; touch file", sleeper.command());
        let ended = fixture.attempt_exec("", &script);
        if ended.stdout == "joined\n" {
            ended.expect(0, &[]);
            sleeper.wait_for(0);
            fixture.wait_for_stage();
            assert_eq!(fixture.status(), ["A file"]);
            return;
        }
    }
    panic!("no command joined in time");
}

#[test]
fn the_next_command_says_what_ended_a_started_run() {
    let fixture = ordinary();
    let causes = [
        ("hardpan start --idle-timeout 50ms", "its idle timeout"),
        ("hardpan start --timeout 50ms", "its time limit"),
        ("hardpan start; hardpan halt", "a halt"),
    ];
    for (script, cause) in causes {
        fixture.sh(script);
        wait_until("the run has ended", || fixture.sh("hardpan status --all").is_empty());
        let said = format!("the last one ended at {cause}");
        fixture.attempt("hardpan exec true").expect(125, &[&said]);
        fixture.attempt("hardpan stop").expect(2, &[&said]);
    }

    let run = Started::by(fixture, "hardpan resume >&2; hardpan start --json");
    run.signal(Signal::KILL);
    wait_until("the kill is named", || {
        run.attempt("hardpan exec true").stderr.contains("the last one was killed")
    });

    run.wait_for_stage();
    run.sh("hardpan start; hardpan stop");
    let ended = run.attempt("hardpan stop").expect(2, &["no sandbox is running on the stage"]);
    assert!(!ended.stderr.contains("the last one"), "{ended:?}");
}

#[test]
fn stop_says_what_a_synced_run_has_adopted() {
    let run = Started::new(ordinary(), "--sync");
    run.exec("touch one two .envrc");
    run.attempt("hardpan stop")
        .expect(0, &["adopted 2 changes (undo: hardpan undo). 1 change staged"]);
}

#[test]
fn status_counts_the_bytes_that_a_run_has_written_so_far() {
    let run = Started::new(ordinary(), "");
    run.exec("head -c 1234 /dev/zero > file");
    assert_eq!(run.json("hardpan status --all --json")["stages"][0]["bytes"], 1234);
}

#[test]
fn commands_leave_no_descriptor_thread_or_process_behind() {
    for floor in FLOORS {
        // Only root can count the descriptors of pid 1, so an ordinary user counts just hardpan's.
        let run = Started::new(crate::fixture::own_user(), floor);
        let count = |pid: u32, folder: &str| {
            fs::read_dir(format!("/proc/{pid}/{folder}")).ok().map(Iterator::count)
        };
        let held = || [count(run.pid, "fd"), count(run.pid, "task"), count(run.init_pid(), "fd")];
        // The second thread is the flow's, the third takes checkpoints, and the fourth waits for a client.
        let is_settled =
            || count(run.pid, "task") == Some(4) && run.processes_named("hardpan-exec").is_empty();
        let use_run = |times: usize| {
            for _ in 0..times {
                run.sh("hardpan exec echo < /etc/passwd");
                run.attempt("hardpan exec no-such-program").expect(127, &[]);
                run.pause_exec("echo paused; sleep 600").kill();
            }
            wait_until("the commands' helpers are gone", is_settled);
        };
        use_run(1);
        // This may count a few that the run has open only for the moment. A leak outgrows them.
        let before = held();

        use_run(20);
        wait_until("all is given back", || {
            held().iter().zip(&before).all(|(now, then)| now <= then)
        });
    }
}
