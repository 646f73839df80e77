//! Whatever ends a gate in an unfenced leg, no live byte is lost.

use super::{LIVE, leg};
use crate::fixture::{Fixture, Snapshot, each_user, ordinary};

const JOURNALS: &str = "~/.local/state/hardpan/unfenced";
const DISPLACED: &str = "~/.local/state/hardpan/workspaces/*/homes/*/displaced";

/// A gate whose one leg overwrites the live file, and then waits.
fn with_waiting_leg(fixture: Fixture) -> Fixture {
    fixture.with_gate(&leg(&format!("echo bad > {LIVE}; sleep 600"), "unfenced = true"))
}

/// Starts that gate, and sends it this signal once the live file is overwritten. A shell would have a
/// background job ignore SIGINT.
fn signal_in_leg(signal: &str) -> String {
    format!(
        "env --default-signal=INT hardpan gate gate.toml &
        until grep -q bad {LIVE}; do sleep 0.01; done; kill -{signal} $!"
    )
}

/// Kills that gate, and waits until its sandbox has gone too.
fn kill_in_leg(fixture: &Fixture) {
    fixture.sh(&format!(
        "{}; wait $! || :; flock {JOURNALS}/*/sandbox/lock true",
        signal_in_leg("KILL")
    ));
    assert_eq!(fixture.sh(&format!("cat {LIVE}")), "bad\n");
}

#[test]
fn a_signal_or_a_halt_puts_the_live_file_back_before_the_gate_ends() {
    for fixture in each_user().map(with_waiting_leg) {
        for (ending, code) in [
            (signal_in_leg("TERM"), 143),
            (signal_in_leg("INT"), 130),
            (signal_in_leg("HUP"), 129),
            (signal_in_leg("0") + "; hardpan halt", 3),
        ] {
            fixture.attempt(&format!("{ending}; wait $!")).expect(code, &["are undone"]);
            assert_eq!(fixture.sh(&format!("cat {LIVE}; ls -A {JOURNALS}")), "live\n", "{ending}");
        }
    }
}

#[test]
fn after_a_kill_the_next_command_puts_it_back_from_any_workspace_and_logs_that() {
    let fixture = with_waiting_leg(ordinary());
    for next in [
        "hardpan status",
        "echo 'exit 0' > other.sh; hardpan gate --subject other.sh --protect ~/.myapp -- sh other.sh",
        "mkdir ../other; cd ../other; hardpan run --rm -- true",
    ] {
        kill_in_leg(&fixture);
        fixture.attempt(next).expect(0, &["snapshot.json are undone"]);
        assert_eq!(fixture.sh(&format!("cat {LIVE}; ls -A {JOURNALS}")), "live\n", "{next}");
    }
    assert_eq!(
        fixture.sh(&format!("find {DISPLACED} -type f -exec cat {{}} +")),
        "bad\n".repeat(3)
    );
    let receipts = fixture.receipts();
    assert_eq!(receipts.iter().filter(|each| each["outcome"]["end"] == "restored").count(), 3);

    // Not even the workspace is needed.
    kill_in_leg(&fixture);
    fixture.sh("mv $PWD ../moved; cd ../other; hardpan clean --all; mv ../moved $OLDPWD");
    let kept = format!("cat {LIVE}; find {DISPLACED} -type f | wc -l");
    assert_eq!(fixture.sh(&kept), "live\n2\n");
}

#[test]
fn a_file_that_the_leg_removed_comes_back_and_one_that_was_moved_later_does_not() {
    let script = format!("rm ~/.myapp/data/held/a/early; echo bad > {LIVE}; sleep 600");
    let fixture = ordinary().with_gate(&leg(&script, "unfenced = true"));
    fixture.sh("cd ~/.myapp/data/held; mkdir a b; touch a/early b/job");
    kill_in_leg(&fixture);
    fixture
        .attempt(
            "sleep 0.02; mv ~/.myapp/data/held/b/job ~/.myapp/data/held/b/done; hardpan status",
        )
        .expect(2, &["may have damaged ~/.myapp/data/held/b/job."]);
    assert_eq!(fixture.sh("cd ~/.myapp/data/held; echo */*"), "a/early b/done\n");
}

#[test]
fn a_file_that_cannot_be_put_back_keeps_no_other_from_it() {
    let script = format!("echo bad | tee ~/.myapp/data/held/a > {LIVE}");
    let fixture = ordinary().with_gate(&leg(&script, "unfenced = true"));
    fixture.sh("echo a > ~/.myapp/data/held/a");
    let failing =
        "strace -o /dev/null -P ~/.myapp/data/held -e inject=renameat,renameat2:error=EIO";
    let both = format!("cat ~/.myapp/data/held/a {LIVE}");

    let after_gate = fixture.sh(&format!("fails {failing} hardpan gate gate.toml >&2; {both}"));
    assert_eq!(after_gate, "bad\nlive\n");
    assert_eq!(fixture.sh(&format!("hardpan status >&2; {both}")), "a\nlive\n");
}

#[test]
fn no_gate_passes_on_what_another_gates_unfenced_leg_has_written() {
    let fixture = with_waiting_leg(ordinary());
    let script = format!(
        "{}; trap 'kill $!; wait' EXIT; hardpan gate --protect ~/.myapp -- cat {LIVE}",
        signal_in_leg("0")
    );
    fixture.attempt(&script).expect(2, &["not yet put back"]);
}

#[test]
fn what_is_written_after_the_kill_stays_and_refuses_until_a_person_has_chosen() {
    let script = format!("echo bad > ~/.myapp/data/held/a; echo bad > {LIVE}; sleep 600");
    let fixture = ordinary().with_gate(&leg(&script, "unfenced = true"));
    fixture.sh("echo a > ~/.myapp/data/held/a; mkdir ../other");

    for (choice, kept) in [("cp -aT", "live\n"), ("rm -rf", "bad\nlater\n")] {
        kill_in_leg(&fixture);
        // A file's times may be as coarse as a tick of the clock.
        fixture.sh(&format!("sleep 0.02; echo later | tee ~/.myapp/data/held/new >> {LIVE}"));

        let refused = fixture.attempt("hardpan clean --all").expect(2, &["has been changed since"]);
        fixture.attempt("cd ../other; hardpan clean --all").expect(0, &["may have damaged"]);
        fixture.attempt("cd ../other; hardpan gate --protect ~/.myapp -- true").expect(2, &[]);
        fixture.sh("hardpan halt; hardpan resume");
        assert_eq!(
            fixture.sh(&format!("cat {LIVE} ~/.myapp/data/held/*")),
            "bad\nlater\na\nlater\n"
        );

        let command = refused.stderr.split('`').find(|quoted| quoted.starts_with(choice)).unwrap();
        let left = format!("{command}; hardpan status > /dev/null; cat {LIVE}; ls -A {JOURNALS}");
        assert_eq!(fixture.sh(&left), kept);
    }
}

#[test]
fn a_later_write_also_stays_if_the_sandbox_was_killed_too_or_never_started() {
    let fixture = with_waiting_leg(ordinary());
    let kill_both = format!(
        "{}; kill -KILL $(cat /proc/$!/task/*/children) $!; wait $! || :; flock {JOURNALS}/*/sandbox/lock true",
        signal_in_leg("STOP")
    );
    assert_eq!(fixture.sh(&format!("{kill_both}; hardpan status >&2; cat {LIVE}")), "live\n");
    fixture
        .attempt(&format!("{kill_both}; sleep 0.6; echo later > {LIVE}; hardpan status"))
        .expect(2, &["has been changed since"]);

    // The first fork is that of the leg's sandbox, after the backup.
    let script = format!(
        "rm -r {JOURNALS}; fails strace -o /dev/null -e inject=clone,clone3,fork:signal=KILL hardpan gate gate.toml
        test -e {JOURNALS}/*/journal; echo newer > {LIVE}; hardpan status >&2; cat {LIVE}; ls {JOURNALS}"
    );
    assert_eq!(fixture.sh(&script), "newer\n");
}

#[test]
fn clean_keeps_the_backup_that_a_killed_gate_of_the_first_release_left() {
    let fixture = ordinary();
    let home = "$(echo ~/.local/state/hardpan/workspaces/*)/homes/run-1";
    fixture.sh(&format!(
        "hardpan run -- touch made; mkdir -p {home}/.busy {home}/earlier; echo only > {home}/earlier/file"
    ));
    assert_eq!(fixture.sh(&format!("hardpan clean --all >&2; cat {home}/earlier/file")), "only\n");
}

#[test]
fn two_unfenced_legs_on_one_path_take_turns() {
    let script = format!("grep -q live {LIVE}; echo bad > {LIVE}; sleep 0.1");
    let fixture = ordinary().with_gate(&leg(&script, "unfenced = true"));
    let both = format!(
        "hardpan gate gate.toml --report ../a & until grep -qs bad {LIVE} || test -s ../a; do sleep 0.01; done
        fails hardpan gate gate.toml --report ../b; wait $! || :; cat {LIVE}"
    );
    assert_eq!(fixture.sh(&both), "live\n");
    assert_eq!(fixture.json("cat ../b")["legs"][0]["outcome"]["code"], 0);
}

/// strace kills hardpan at each call that changes the disk, in the backup, in the restore, and in the
/// recovery after that. The kill in between is that of the tests above.
#[test]
fn a_kill_at_any_step_of_an_unfenced_leg_loses_no_live_byte() {
    let script = format!(
        "echo 1 > {LIVE}; cd ~/.myapp/data/held; rm -r folder file; mkdir file; echo 2 > folder; echo 3 > file/new"
    );
    let fixture = ordinary().with_gate(&leg(&script, "unfenced = true"));
    fixture.sh("cd ~/.myapp/data/held; mkdir folder; echo a > folder/a; echo b > file");
    let live = || Snapshot::content(&fixture.home.join(".myapp"));
    let before = live();

    let mut kills = 0;
    let mut kills_with_damage = 0;
    for call in ["fsync", "pwrite64", "renameat", "unlinkat", "mkdirat"] {
        for nth in 1.. {
            let strace = format!("strace -e {call} -e inject={call}:signal=KILL");
            let gate = format!("{strace}:when={nth} -o ../trace hardpan gate gate.toml");
            let ended = fixture.attempt(&format!("rm -rf {DISPLACED}; {gate}"));
            let is_damaged = live() != before;

            let recover = format!("{strace}:when=2 -o /dev/null hardpan status || hardpan status");
            let left = fixture.sh(&format!("({recover}) >&2; ls {JOURNALS}"));
            let context = format!("{call} {nth}: {ended:#?}");
            live().assert_is(&before, &context);
            assert_eq!(left, "", "{context}");
            if is_damaged {
                let displaced = format!("find {DISPLACED} -type f -exec cat {{}} + | sort");
                assert_eq!(fixture.sh(&displaced), "1\n2\n3\n", "{context}");
            }

            if !fixture.read("../trace").contains("killed by SIGKILL") {
                break;
            }
            kills += 1;
            kills_with_damage += usize::from(is_damaged);
        }
    }
    assert!(kills > 40 && kills_with_damage > 15, "{kills_with_damage} of {kills}");
}
