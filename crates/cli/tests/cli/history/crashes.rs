//! Whatever stops a checkpoint, a restore or a fork, no work is lost.

use crate::fixture::faults::{CHANGING, NEEDING_SPACE, has_fault};
use crate::fixture::{Fixture, Snapshot, Started, ordinary};

const KILL: &str = "signal=KILL:when={n}";
const FULL_DISK: &str = "error=ENOSPC:when={n}+";

const FIRST: &str = "echo first > edited; rm gone; mkdir kind; ln -s ../edited kind/link";
const SECOND: &str = "echo second > edited; echo back > gone; rm -r kind; echo file > kind";

/// A stage that has the checkpoint `first`, and has moved on since.
struct Trial {
    fixture: Fixture,
    live: Snapshot,
    first: String,
    second: String,
}

impl Trial {
    fn new() -> Self {
        let fixture = ordinary();
        fixture.sh("echo old > edited; echo old > gone");
        fixture.run(FIRST);
        let first = fixture.sh("hardpan checkpoint first >&2; hardpan diff");
        fixture.run(SECOND);
        let second = fixture.sh("hardpan diff");
        // So that each checkpoint has something to store.
        fixture.sh("hardpan run true; hardpan clean");
        Self { live: Snapshot::exact(&fixture.workspace), fixture, first, second }
    }

    /// Faults `command` at each call in turn, each time from the same state. `check` is told whether the
    /// command succeeded, and returns whether it has had its effect. Some faults have to allow that, and
    /// some not.
    fn fault_each_step(&self, command: &str, fault: &str, check: impl Fn(&str) -> bool) {
        let fixture = &self.fixture;
        let calls: &[&str] = if fault == KILL { &CHANGING } else { &NEEDING_SPACE };
        let mut outcomes = [0, 0];
        for call in calls {
            for nth in 1.. {
                let injection = format!("{call}:{}", fault.replace("{n}", &nth.to_string()));
                let ended = fixture.attempt(&format!(
                    "strace -o ../trace -e inject={injection} hardpan {command}"
                ));
                let context = format!("{command} with {injection}: {ended:#?}");
                let is_done = check(&context);
                assert!(is_done || ended.code != 0, "{context}");
                Snapshot::exact(&fixture.workspace).assert_is(&self.live, &context);
                if !has_fault(&fixture.read("../trace")) {
                    break;
                }
                outcomes[usize::from(is_done)] += 1;
            }
        }
        assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
    }

    fn diff(&self, flags: &str) -> String {
        self.fixture.sh(&format!("hardpan diff {flags}"))
    }
}

fn check_checkpoint(fault: &str) {
    let trial = Trial::new();
    let fixture = &trial.fixture;
    // A run's end would store the content first. This way the faulted command has to.
    let forget = "hardpan clean --all";
    fixture.sh(forget);
    trial.fault_each_step("checkpoint new", fault, |context| {
        assert_eq!(trial.diff(""), trial.second, "{context}");
        let is_done = fixture.sh("hardpan log").contains("checkpoint new");
        if !is_done {
            fixture.sh("hardpan checkpoint new");
        }
        assert_eq!(trial.diff("--at new"), trial.second, "{context}");
        fixture.sh(forget);
        is_done
    });
}

fn check_restore(fault: &str) {
    let trial = Trial::new();
    trial.fault_each_step("restore first", fault, |context| {
        let staged = trial.diff("");
        let is_done = staged == trial.first;
        if is_done {
            trial.fixture.sh("hardpan undo");
        }
        assert_eq!(if is_done { trial.diff("") } else { staged }, trial.second, "{context}");
        is_done
    });
    assert_eq!(trial.diff("--at first"), trial.first);
}

fn check_fork(fault: &str) {
    let trial = Trial::new();
    trial.fault_each_step("fork new", fault, |context| {
        assert_eq!(trial.diff(""), trial.second, "{context}");
        let forked = trial.fixture.attempt("hardpan diff --name new").stdout;
        if forked.is_empty() {
            return false;
        }
        assert_eq!(forked, trial.second, "{context}");
        trial.fixture.sh("hardpan discard --name new");
        true
    });
}

#[test]
fn a_kill_at_any_step_of_a_checkpoint_loses_nothing() {
    check_checkpoint(KILL);
}

#[test]
fn a_disk_that_fills_at_any_step_of_a_checkpoint_loses_nothing() {
    check_checkpoint(FULL_DISK);
}

#[test]
fn a_kill_at_any_step_of_a_restore_leaves_the_old_or_the_new_stage() {
    check_restore(KILL);
}

#[test]
fn a_disk_that_fills_at_any_step_of_a_restore_leaves_the_old_or_the_new_stage() {
    check_restore(FULL_DISK);
}

#[test]
fn a_kill_at_any_step_of_a_fork_leaves_a_whole_copy_or_none() {
    check_fork(KILL);
}

#[test]
fn a_disk_that_fills_at_any_step_of_a_fork_leaves_a_whole_copy_or_none() {
    check_fork(FULL_DISK);
}

#[test]
fn a_kill_at_any_rename_of_a_restore_leaves_a_run_the_old_or_the_new_files() {
    let Trial { fixture, first, second, .. } = Trial::new();
    let run = Started::new(fixture, "");
    let mut outcomes = [0, 0];
    for call in ["?rename", "?renameat", "renameat2"] {
        for nth in 1.. {
            let kill = format!("strace -o ../trace -e inject={call}:signal=KILL:when={nth}");
            let ended = run.attempt(&format!("{kill} hardpan restore first"));
            let staged = run.sh("hardpan diff");
            let is_done = staged == first;
            assert_eq!(run.exec("cat edited"), if is_done { "first\n" } else { "second\n" });
            if is_done {
                run.sh("hardpan undo");
            }
            assert_eq!(run.sh("hardpan diff"), second, "{call} {nth}: {ended:#?}");
            if ended.code == 0 {
                break;
            }
            outcomes[usize::from(is_done)] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
}

#[test]
fn on_a_really_full_disk_a_discard_goes_on_and_says_that_it_has_no_checkpoint() {
    let script = "mkdir ~/disk; mount -t tmpfs -o size=4m none ~/disk; export XDG_STATE_HOME=~/disk
        hardpan run sh -c 'echo 1 > a'; hardpan checkpoint one
        hardpan run sh -c 'echo 2 > a; head -c 3M /dev/urandom > big'
        fails hardpan checkpoint; fails hardpan fork other; fails hardpan restore one
        hardpan status; hardpan discard big; hardpan run cat a; hardpan clean; hardpan restore one; hardpan run cat a";
    let said = [
        "the disk is full, so no checkpoint was taken",
        "No space left",
        "A big",
        "\n2\n",
        "\n1\n",
    ];
    ordinary().attempt_with_own_mounts(script).expect(0, &said);
}
