//! Nothing outlives a run.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::fixture::{Fixture, count_processes, each_staging, each_user, wait_until};

/// A script that leaves two processes behind, one in a session of its own, and a way to count them.
fn stragglers(fixture: &Fixture) -> (String, impl Fn() -> usize) {
    let marker =
        fixture.top().file_name().unwrap().to_str().unwrap().replace("hardpan-test", "marker");
    let script = format!(
        "ln -s /bin/sleep /tmp/{marker}; setsid /tmp/{marker} 600 >/dev/null 2>&1 & (trap '' TERM HUP; /tmp/{marker} 600 >/dev/null 2>&1 &)"
    );
    let count = move || count_processes(&format!("/tmp/{marker}\0"));
    (script, count)
}

#[test]
fn background_processes_are_ended_and_named() {
    for fixture in each_user() {
        let (script, count) = stragglers(&fixture);
        let paused = fixture.pause_run("", &script, "");
        wait_until("both have started", || count() == 2);
        paused.resume().expect(0, &["hardpan: ended 2 background processes: marker-"]);
        assert_eq!(count(), 0);
    }
}

#[test]
fn killing_hardpan_ends_the_run_and_keeps_its_writes() {
    for fixture in each_staging() {
        fixture.sh("echo old > doomed");
        let (script, count) = stragglers(&fixture);
        let mut paused = fixture.pause_run(
            "",
            &format!("echo new > file; rm doomed; mkdir -m 0 locked; {script}"),
            "",
        );
        wait_until("both have started", || count() == 2);
        paused.0.kill().unwrap();
        wait_until("both are gone", || count() == 0);
        wait_until("the stage is free", || fixture.attempt("run true").code == 0);
        assert_eq!(fixture.status(), ["D doomed -1", "A file +1", "A locked/"]);
        paused.0.wait().unwrap();
    }
}

#[test]
fn the_time_limit_stops_even_a_command_that_ignores_it() {
    for fixture in each_user() {
        let (ended, limit) =
            fixture.time_out_run("", Duration::from_millis(500), "echo early > file; trap '' TERM");
        let limit = humantime::format_duration(limit);
        ended.expect(124, &[&format!("time limit of {limit} (--timeout)"), "1 change staged"]);
        fixture.sh("printf '[limits]\\ntime = \"100ms\"' > hardpan.toml");
        fixture
            .attempt_run("--timeout 1h", "kill -STOP $$")
            .expect(124, &["100ms", "hardpan.toml:2"]);
    }
}

#[test]
fn signals_and_exit_codes_pass_through() {
    for fixture in each_user() {
        fixture.attempt_run("", "exit 42").expect(42, &[]);
        fixture.attempt_run("", "kill -USR1 $$").expect(138, &[]);
        // If a signal comes just before dash's `read` blocks, its trap waits for the line. `wait` has
        // no such gap, so this script pauses there.
        let script = "trap 'echo handled; exit 7' TERM; sleep 600 & echo paused; wait";
        let paused = fixture.pause_run("", script, "");
        let mut hardpan = paused.0;
        kill_process(Pid::from_child(&hardpan), Signal::TERM).unwrap();
        let _input = hardpan.stdin.take();
        crate::fixture::Ended::from(hardpan.wait_with_output().unwrap()).expect(7, &["handled"]);
    }
}

#[test]
fn a_failure_to_watch_a_run_does_not_claim_that_it_never_started() {
    for fixture in each_user() {
        // hardpan first polls once the command has been executed, and pid 1 executes it before it replies.
        for (call, failure) in [("ppoll", "watch the run"), ("recvmsg", "hear from the sandbox")] {
            let failing = format!("strace -o /dev/null -e inject={call}:error=ENOMEM");
            let script = format!(
                "fails {failing} hardpan run --report ../report -- sleep 600; cat ../report"
            );
            let report = fixture.sh(&script);
            assert!(report.contains(r#""end":"error""#), "{report}");
            assert!(
                report.contains(&format!("after the command had run: cannot {failure}")),
                "{report}"
            );
        }
    }
}
