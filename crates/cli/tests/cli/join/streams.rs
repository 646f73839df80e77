//! A joined command's pipes, redirected files and signals.

use rustix::process::{Pid, Signal, kill_process};

use super::{Sleeper, Started, each_run};
use crate::fixture::{Snapshot, ordinary};
use crate::run::boundary::CHANGES_TO_INPUT;

#[test]
fn pipes_and_files_carry_every_byte() {
    for run in each_run() {
        run.sh("head -c 3000000 /dev/urandom > ../in
            hardpan exec cat < ../in > ../out; cmp ../in ../out
            cat ../in | hardpan exec cat | cmp ../in
            hardpan exec sh -c 'cat /dev/stdin > /dev/stderr' < ../in 2> ../out; cmp ../in ../out");
        run.sh("echo first > ../log; hardpan exec sh -c 'echo second > /dev/stdout' >> ../log");
        assert_eq!(run.read("../log"), "first\nsecond\n");
        run.sh("hardpan exec sh -ec 'test -c /dev/stdin; test -c /dev/stdout' > /dev/null");
    }
}

#[test]
fn output_and_errors_in_one_file_keep_their_order() {
    let run = Started::new(ordinary(), "");
    run.sh("hardpan exec sh -c 'for n in $(seq 1 2 999); do echo $n; echo $((n+1)) >&2; done' > ../log 2>&1
        seq 1000 | cmp ../log");
}

#[test]
fn the_next_reader_of_the_input_continues_where_the_command_stopped() {
    let run = Started::new(ordinary(), "");
    let readers = "{ hardpan exec sh -c 'read line'; hardpan exec true; head -n 1; }";
    assert_eq!(run.sh(&format!("seq 100000 > ../in; {readers} < ../in")), "2\n");
    assert_eq!(run.sh(&format!("seq 3 | {readers}")), "2\n");
}

#[test]
fn a_closed_pipe_ends_the_command_and_a_full_disk_is_reported() {
    let run = Started::new(ordinary(), "");
    run.attempt("{ hardpan exec yes || echo code $? >&2; } | head -n 1").expect(0, &["code 141"]);
    run.attempt("hardpan exec echo lost > /dev/full").expect(123, &["No space left"]);
}

#[test]
fn a_file_cannot_be_changed_or_read_back_through_its_stream() {
    for run in each_run() {
        for change in CHANGES_TO_INPUT {
            run.sh("mkdir -p ../input; rm -f ../input/file; echo content > ../input/file");
            let folder = run.workspace.join("../input");
            let before = Snapshot::exact(&folder);
            run.attempt_exec("< ../input/file", &format!("cat; {change} || true"))
                .expect(0, &["content"]);
            Snapshot::exact(&folder).assert_is(&before, change);
            run.sh(&format!("({change}) < ../input/file"));
            assert_ne!(Snapshot::exact(&folder), before);
        }

        run.sh("echo DUMMY > ../log");
        let read_back = "dd if=/proc/self/fd/3 iflag=nonblock 3>&2 2>/dev/null || true";
        assert_eq!(run.attempt_exec("2>> ../log", read_back).expect(0, &[]).stdout, "");
        assert_eq!(run.sh(&format!("({read_back}) 2>> ../log")), "DUMMY\n");

        run.attempt_exec("< ..", "true").expect(125, &["not a folder"]);
    }
}

#[test]
fn signals_reach_the_command() {
    for run in each_run() {
        // If a signal comes just before dash's `read` blocks, its trap waits. `wait` has no such gap.
        let paused =
            run.pause_exec("trap 'echo handled; exit 7' TERM; sleep 600 & echo paused; wait");
        kill_process(Pid::from_child(&paused.0), Signal::TERM).unwrap();
        paused.wait().expect(7, &["handled"]);
    }
}

#[test]
fn a_command_ignores_the_signals_that_exec_does_and_not_those_that_start_did() {
    let run = Started::by(ordinary(), "env --ignore-signal=INT hardpan start --json");
    let script = "hardpan exec sh -c 'kill -INT $$; echo survived'";
    run.attempt(&format!("env --default-signal=INT {script}")).expect(130, &[]);
    run.attempt(&format!("env --ignore-signal=INT {script}")).expect(0, &["survived"]);
}

#[test]
fn a_killed_exec_takes_its_job_with_it_and_not_the_run() {
    for run in each_run() {
        let other = Sleeper::new();
        run.exec(&format!("{} &", other.command()));
        other.wait_for(1);

        let job = Sleeper::new();
        let paused =
            run.pause_exec(&format!("trap '' TERM HUP; {0} & echo paused; {0}", job.command()));
        job.wait_for(2);
        paused.kill();
        job.wait_for(0);

        run.exec("true");
        assert_eq!(other.count(), 1);
        run.sh("hardpan stop");
        assert!(run.receipts().iter().any(|receipt| receipt["outcome"]["signal"] == 9));
    }
}
