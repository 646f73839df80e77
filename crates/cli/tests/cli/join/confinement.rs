//! A joined command is confined exactly as its run's first.

use rustix::process::{Pid, Signal, kill_process};

use super::{FLOORS, Sleeper, Started, each_run};
use crate::fixture::{each_user, ordinary, wait_until};

/// Prints what the kernel holds a process to.
const DESCRIBE: &str = "grep -E '^(Uid|Gid|Cap(Inh|Prm|Eff|Amb)|NoNewPrivs|Seccomp|Umask)' /proc/self/status
    cat /proc/self/limits /proc/self/cgroup; readlink /proc/self/ns/*; ls /proc/self/fd; env | grep -v ^SCRIPT= | sort";

#[test]
fn it_has_the_first_commands_rights_limits_variables_and_descriptors() {
    for flags in [FLOORS[0], FLOORS[1], "--explain"] {
        for fixture in each_user() {
            fixture.write("hardpan.toml", "[limits]\nprocesses = 50");
            let flags = format!("{flags} --env OF_RUN=yes");
            let first = fixture.pause_run(&flags, &format!("({DESCRIBE}) > first"), "");
            let mut joined = fixture.command_joined("7< /etc/passwd", DESCRIBE);
            let described =
                joined.env("LANG", "C").env("OF_CALLER", "yes").output().unwrap().stdout;

            let expected = fixture.exec("cat first");
            assert!(
                expected.contains("OF_RUN=yes") && expected.contains("Seccomp:\t2"),
                "{expected}"
            );
            assert_eq!(String::from_utf8(described).unwrap(), expected);
            first.resume().expect(0, &[]);
        }
    }
}

#[test]
fn it_cannot_read_or_write_what_the_run_cannot() {
    for floor in FLOORS {
        for fixture in each_user() {
            fixture.sh("echo DUMMY > ../outside; echo DUMMY > hidden");
            let run = Started::new(fixture, &format!("{floor} --hide hidden"));
            let live = run.workspace.display();
            let attempt = format!(
                "cat {live}/../outside {live}/hidden || true; touch {live}/../new {live}/new || true"
            );
            assert_eq!(run.exec(&attempt), "");
            assert!(!run.has("../new") && !run.has("new"));
            assert_eq!(run.sh(&attempt), "DUMMY\nDUMMY\n");
            assert!(run.has("../new") && run.has("new"));
        }
    }
}

#[test]
fn it_cannot_read_the_memory_of_its_session_leader() {
    for floor in FLOORS {
        for fixture in each_user() {
            let run = Started::by(fixture, &format!("TOKEN=DUMMY hardpan start --json {floor}"));
            let read = "cat /proc/$PPID/environ || true";
            assert_eq!(run.exec(read), "");
            assert!(
                run.sh(&format!(
                    "TOKEN=DUMMY sh -c \"sh -c '{}'; true\"",
                    read.replace('$', "\\$")
                ))
                .contains("DUMMY")
            );
        }
    }
}

#[test]
fn the_runs_limits_end_it() {
    for (limit, use_up, message) in [
        ("processes = 12", "for n in $(seq 40); do sleep 600 & done; wait", "limit on processes"),
        ("disk = '4MiB'", "head -c 16M /dev/zero > big; sleep 600", "limit on disk"),
    ] {
        for floor in FLOORS {
            for fixture in each_user() {
                fixture.write("hardpan.toml", &format!("[limits]\n{limit}"));
                let run = Started::new(fixture, floor);
                run.exec("true");
                run.attempt_exec("", use_up).expect(124, &[message]);
            }
        }
    }
}

#[test]
fn the_runs_time_limit_ends_it_even_if_it_exits_cleanly() {
    let fixture = ordinary();
    // A busy machine can use up the limit before the command is ready, and then the next run gets more.
    for seconds in [1, 4, 16, 64] {
        fixture.wait_for_stage();
        fixture.sh(&format!("hardpan start --timeout {seconds}"));
        let ended = fixture.attempt_exec("", "trap 'exit 0' TERM; sleep 600 & echo ready; wait");
        if ended.stdout == "ready\n" {
            ended.expect(124, &["time limit"]);
            return;
        }
    }
    panic!("no command was ready in time");
}

#[test]
fn halt_ends_it_all() {
    for run in each_run() {
        let sleeper = Sleeper::new();
        run.exec(&format!("echo kept > file; setsid {} &", sleeper.command()));
        let paused = run.pause_exec(&format!("trap '' TERM; echo paused; {}", sleeper.command()));
        sleeper.wait_for(2);

        run.sh("hardpan halt");
        paused.wait().expect(124, &["kill switch"]);
        sleeper.wait_for(0);
        run.attempt("hardpan exec true").expect(125, &[]);
        run.attempt("hardpan start").expect(125, &["halted"]);
        run.sh("hardpan resume");
        run.wait_for_stage();
        assert_eq!(run.status(), ["A file +1"]);
    }
}

#[test]
fn halt_ends_it_while_the_runs_hardpan_is_suspended() {
    for run in each_run() {
        let sleeper = Sleeper::new();
        let paused = run.pause_exec(&format!("echo paused; {}", sleeper.command()));
        sleeper.wait_for(1);
        run.signal(Signal::STOP);
        run.sh("hardpan halt");
        sleeper.wait_for(0);
        run.signal(Signal::CONT);
        paused.wait().expect(124, &["kill switch"]);
    }
}

#[test]
fn a_command_that_signals_the_runs_helpers_leaves_no_client_waiting() {
    for run in each_run() {
        run.exec("kill -TERM $PPID; kill -INT $PPID");
        run.attempt_exec("", "kill -KILL $PPID").expect_killed();
        run.exec("true");
    }

    let run = Started::new(ordinary(), "--floor landlock");
    run.exec(&format!("{} &", Sleeper::new().command()));
    let spawner = Pid::from_raw(run.processes_named("hardpan-spawner")[0] as i32).unwrap();
    kill_process(spawner, Signal::STOP).unwrap();
    run.exec("true");
    kill_process(spawner, Signal::KILL).unwrap();
    wait_until("the spawner is gone", || run.processes_named("hardpan-spawner").is_empty());
    run.attempt("hardpan exec true").expect(125, &["has killed `hardpan-spawner`"]);
    run.sh("hardpan stop");
}
