//! The kill switch.

use super::SCRIPTED;
use crate::fixture::{each_user, ordinary, wait_until};

const IS_RUNNING: &str = "grep -qsa \"$TOP/ma[r]k\" /proc/[0-9]*/cmdline";

fn spinner(fixture: &crate::fixture::Fixture) -> String {
    format!("trap '' TERM; sh -c 'while :; do sleep 1; done' {}/ma''rk &", fixture.top().display())
}

#[test]
fn a_halt_ends_runs_keeps_their_stages_and_refuses_new_work() {
    for fixture in each_user() {
        fixture.envelope("[tools.t]");
        let paused = ["", "--adopt", "--rm"].map(|flags| {
            fixture.pause_run(flags, &format!("echo work > file; {}", spinner(&fixture)), "")
        });
        wait_until("the run's process shows", || fixture.attempt(IS_RUNNING).code == 0);
        fixture.attempt("hardpan halt --reason 'lunch break'").expect(0, &["nothing is running"]);
        assert_ne!(fixture.attempt(IS_RUNNING).code, 0);
        for paused in paused {
            paused.wait().expect(124, &["kill switch"]);
        }
        assert!(!fixture.has("file"));
        assert_eq!(
            fixture.json("hardpan status --all --json")["stages"].as_array().unwrap().len(),
            2
        );

        fixture.attempt("hardpan run true").expect(125, &["halted: lunch break", "hardpan resume"]);
        fixture.attempt("hardpan call t").expect(3, &["halted: lunch break"]);
        fixture.attempt("mkdir ../other; cd ../other; hardpan run true").expect(0, &[]);
        fixture
            .attempt("hardpan diff; hardpan adopt; hardpan clean --all; cat file")
            .expect(0, &["+work", "adopted 1"]);
        fixture.attempt("hardpan call t").expect(3, &[]);
        fixture.sh("hardpan resume; hardpan run true; hardpan call t");
    }
}

#[test]
fn a_run_ends_even_while_its_hardpan_is_suspended() {
    let fixture = ordinary();
    let paused = fixture.pause_run("", &spinner(&fixture), "");
    wait_until("the run's process shows", || fixture.attempt(IS_RUNNING).code == 0);
    fixture
        .attempt(&format!("kill -STOP {}; hardpan halt", paused.0.id()))
        .expect(0, &["suspended"]);
    wait_until("the run is gone", || fixture.attempt(IS_RUNNING).code != 0);
    fixture.sh(&format!("kill -CONT {}", paused.0.id()));
    paused.wait().expect(124, &[]);
}

#[test]
fn halting_all_works_from_anywhere_and_stops_a_call_before_its_adoption() {
    let fixture = ordinary();
    fixture.envelope(&format!("[calls]\nallowed_state_paths = ['state']\n{SCRIPTED}"));
    fixture.write("tool.sh", "echo half > $1; sleep 600");
    let script = "hardpan call script --state state &
        until grep -qs half ~/.local/state/hardpan/workspaces/*/stages/*/tree/$PWD/state; do sleep 0.01; done
        cd /; hardpan halt --all; wait $!";
    fixture.attempt(script).expect(3, &["was halted"]);
    assert!(!fixture.has("state"));
    fixture.attempt("hardpan resume").expect(1, &["resume --all"]);
    fixture
        .attempt("mkdir ../other; cd ../other; hardpan run true")
        .expect(125, &["every workspace is halted"]);
    fixture.sh("hardpan resume --all; hardpan run true");
}

#[test]
fn a_switch_that_cannot_be_read_counts_as_thrown() {
    for fixture in each_user() {
        for damage in [
            "chmod 0 $s",
            "rm $s; mkdir $s",
            "rm $s; ln -s /dev/null $s",
            "rm $s; mkfifo $s",
            "printf '\\0\\377' > $s",
        ] {
            let paused = fixture.pause_run("--rm", "", "");
            fixture.sh(&format!("s=~/.local/state/hardpan/switch; {damage}"));
            paused.wait().expect(124, &[]);
            fixture.attempt("hardpan run true").expect(125, &["halted"]);
            fixture.sh("hardpan halt --all; hardpan resume --all; hardpan run true");
        }
    }
}

#[test]
fn a_run_can_reach_neither_the_switch_nor_the_log() {
    for fixture in each_user() {
        let script = "state=~/.local/state/hardpan; echo x >> $state/switch || :; echo x >> $state/receipts/current.jsonl || :
            for held in /proc/1/fd/*; do chmod 0 $held || :; done; echo tried";
        fixture.attempt_run("--write ~", script).expect(0, &["tried"]);
        fixture.sh("hardpan run true; hardpan receipts verify");
        fixture.sh(script.lines().next().unwrap());
        fixture
            .attempt("hardpan receipts verify || hardpan run true")
            .expect(125, &["is not a receipt", "halted"]);
    }
}
