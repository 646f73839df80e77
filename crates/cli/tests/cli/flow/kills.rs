//! Kills at random moments, while edits flow in and changes are adopted.

use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;

use crate::fixture::{Fixture, JOURNALS_LOCK, Started, ordinary, wait_until};

const ROUNDS: u64 = 12;

/// Each side rewrites its own end of each shared file, and makes files of its own.
fn edits(who: &str, line: usize) -> String {
    format!(
        "for n in 1 2 3 4 5 6; do sed -i {line}s/.*/{who}/ shared$n; echo {who} > {who}$n; done"
    )
}

fn fixture_for(seed: u64) -> Fixture {
    let mut fixture = ordinary();
    fixture.staging = if seed.is_multiple_of(2) { "overlay" } else { "copy" };
    fixture.sh("for n in 1 2 3 4 5 6; do seq 20 > shared$n; done");
    fixture.with_repository()
}

/// Adopts what is left, and checks that every edit of both sides is live, once.
#[track_caller]
fn check_nothing_is_lost(fixture: &Fixture) {
    fixture.wait_for_stage();
    fixture.attempt("hardpan adopt").expect(0, &[]);
    let expected = "run\nuser\nrun\nuser\n".repeat(6);
    assert_eq!(
        fixture.sh("for n in 1 2 3 4 5 6; do grep '[a-z]' shared$n; cat run$n user$n; done"),
        expected
    );
    assert_eq!(
        fixture.sh("git fsck --strict --no-dangling; find . -name '.hardpan*'; hardpan status"),
        ""
    );
}

#[test]
fn killing_the_run_while_edits_flow_in_or_out_loses_nothing() {
    for seed in 0..2 * ROUNDS {
        let mut random = Rng::with_seed(seed);
        let run = Started::new(fixture_for(seed), if seed < ROUNDS { "" } else { "--sync" });
        run.exec(&edits("run", 1));
        run.status();

        // Without the lock, `sed` could read a file before an adoption, and save over it afterwards.
        run.sh(&format!("flock {JOURNALS_LOCK} sh -c '{}'", edits("user", 20)));
        let longest = if seed < ROUNDS { 30_000 } else { 250_000 };
        std::thread::sleep(Duration::from_micros(random.u64(..longest)));
        run.signal(Signal::KILL);
        check_nothing_is_lost(&run);
    }
}

#[test]
fn killing_a_decision_or_its_run_loses_nothing() {
    for seed in 0..3 * ROUNDS {
        let mut random = Rng::with_seed(seed);
        let run = Started::new(fixture_for(seed), "");
        run.exec(&edits("run", 1));
        run.status();
        run.sh(&edits("user", 20));

        let (before, command) =
            [("", "adopt"), ("hardpan adopt", "undo"), ("hardpan discard", "undo")]
                [seed as usize % 3];
        run.sh(before);
        let mut decision =
            run.command(&format!("exec hardpan {command} > /dev/null 2>&1")).spawn().unwrap();
        std::thread::sleep(Duration::from_micros(random.u64(..120_000)));
        let kills_run = random.bool();
        if kills_run {
            run.signal(Signal::KILL);
        }
        decision.kill().unwrap();
        decision.wait().unwrap();

        if !kills_run {
            run.sh("hardpan status; hardpan stop");
        }
        run.wait_for_stage();
        if before.contains("discard") && run.status().is_empty() {
            // The undo was rolled back, or came too late for the run and has a stage of its own.
            run.sh("hardpan undo || hardpan adopt --name $(hardpan status --all | grep -o 'run-[0-9-]*')");
        } else if command == "undo" {
            // The run may have been killed when it had been given only some of the changes.
            run.sh("for stage in $(hardpan status --all | grep -o 'run-[0-9-]*'); do hardpan adopt --name $stage; done");
        }
        check_nothing_is_lost(&run);
    }
}

#[test]
fn what_an_undo_brought_back_for_a_killed_run_is_named_if_it_gets_a_stage_of_its_own() {
    let run = Started::new(ordinary(), "");
    run.exec("echo first > file");
    run.sh("hardpan adopt");

    let mut writer = run.pause_exec("echo paused; read go; echo second > file; echo done >&2");
    run.suspend_between_steps();
    run.sh("hardpan undo");
    writer.go_on_until("done");
    run.signal(Signal::KILL);

    let mut said = String::new();
    wait_until("the stage is free", || {
        let ended = run.attempt("run true");
        said += &ended.stderr;
        ended.code == 0
    });
    assert!(said.contains("an undo or restore came too late for the run"), "{said}");
    run.sh("hardpan adopt --name $(hardpan status --all | grep -o 'run-[0-9-]*')");
    assert_eq!((run.read("file"), run.run("cat file")), ("first\n".into(), "second\n".into()));
}
