//! Whatever ends a call, its state is all old or all new, and the log says which.

use serde_json::Value;

use super::{HALF_DONE, SCRIPTED, STAGES, UNTIL_HALF_DONE};
use crate::fixture::{Fixture, each_user, ordinary};

/// A workspace whose tool writes `half` to the file `state`, and waits.
fn with_waiting_tool(fixture: Fixture) -> Fixture {
    fixture.sh("mkdir ../signals; echo old > state");
    fixture.write("tool.sh", HALF_DONE);
    fixture.envelope(&format!(
        "files.read = ['../signals']\ncalls.allowed_state_paths = ['state']\n{SCRIPTED}"
    ));
    fixture
}

/// The second receipt of the last call that was allowed, which has to have exactly one.
fn last_outcome(fixture: &Fixture) -> Value {
    let receipts = fixture.receipts();
    let intent = receipts.iter().rfind(|receipt| receipt["stage"].is_string()).unwrap();
    let outcomes = Vec::from_iter(receipts.iter().filter(|each| each["of"] == intent["number"]));
    assert_eq!(outcomes.len(), 1, "{outcomes:#?}");
    outcomes[0]["outcome"].clone()
}

#[test]
fn a_call_that_is_killed_or_halted_leaves_no_stage_and_has_an_outcome() {
    for fixture in each_user().map(with_waiting_tool) {
        for (ending, code, end) in [
            ("kill $!", 143, "stopped"),
            ("kill -HUP $!", 129, "stopped"),
            ("kill -KILL $!", 137, "stopped"),
            ("hardpan halt; hardpan resume", 3, "halted"),
        ] {
            let script = format!(
                "hardpan call script --state state & {UNTIL_HALF_DONE}
                fails hardpan adopt --name $(ls {STAGES}); {ending}; wait $!"
            );
            fixture.attempt(&script).expect(code, &["may be half written"]);

            assert_eq!(fixture.sh(&format!("hardpan receipts > /dev/null; ls {STAGES}")), "");
            assert_eq!(fixture.read("state"), "old\n");
            let outcome = last_outcome(&fixture);
            assert!(outcome["end"] == end && outcome["failure"].is_string(), "{ending}: {outcome}");
        }
    }
}

#[test]
fn a_call_that_waits_for_its_state_is_stopped_by_a_halt_and_judged_by_the_envelope_of_then() {
    let fixture = with_waiting_tool(ordinary());
    // The second call sleeps only while it waits for the lock.
    let both = format!(
        "rm -f ../signals/go ../trace; hardpan call script --state state & first=$!; {UNTIL_HALF_DONE}
        strace -o ../trace -e clock_nanosleep hardpan call script --state state &
        until grep -qs nanosleep ../trace; do sleep 0.01; done"
    );
    fixture.attempt(&format!("{both}; hardpan halt; wait $!")).expect(3, &["is halted"]);

    fixture.sh("hardpan resume; mkdir -p ~/.config/hardpan");
    let deny = "echo \"calls.deny = ['script']\" > ~/.config/hardpan/hardpan.toml";
    let script = format!("{both}; {deny}; touch ../signals/go; wait $first; wait $!");
    fixture.attempt(&script).expect(3, &["calls.deny"]);
}

/// strace sends the signal at each step in turn, from the call's intent to its outcome.
fn signal_each_step(signal: &str) {
    let fixture = ordinary();
    fixture.sh("mkdir d; echo 0 | tee d/a > d/b");
    fixture.write("tool.sh", "n=$(cat d/a); echo $((n + 1)) | tee d/a > d/b");
    fixture.envelope(&format!("calls.allowed_state_paths = ['d']\n{SCRIPTED}"));

    let mut count = 0;
    let mut failures = 0;
    for call in ["fdatasync", "fsync", "renameat2"] {
        for nth in 1.. {
            let ended = fixture.attempt(&format!(
                "strace -o ../trace -e {call} -e signal={signal} -e inject={call}:signal={signal}:when={nth} hardpan call script --state d"
            ));
            if signal == "KILL" {
                fixture.sh("hardpan status");
            }

            let has_succeeded = last_outcome(&fixture)["failure"].is_null();
            let context = format!("{call} {nth}: {ended:#?}");
            count += usize::from(has_succeeded);
            failures += usize::from(!has_succeeded);
            let left = fixture.sh(&format!("cat d/*; ls -A d; ls {STAGES}"));
            assert_eq!(left, format!("{count}\n{count}\na\nb\n"), "{context}");
            if signal == "TERM" {
                assert_eq!(ended.code == 0, has_succeeded, "{context}");
            }
            if !fixture.read("../trace").contains(&format!("SIG{signal}")) {
                break;
            }
        }
    }
    assert!(count > 6 && failures > 0, "{count} succeeded, and {failures} failed");
}

#[test]
fn after_sigterm_at_any_step_the_state_is_whole_and_the_exit_code_says_which_it_is() {
    signal_each_step("TERM");
}

#[test]
fn after_sigkill_at_any_step_the_next_command_makes_the_state_whole_and_logs_which_it_is() {
    signal_each_step("KILL");
}

#[test]
fn a_call_from_another_workspace_first_finishes_what_a_killed_one_has_half_adopted() {
    let fixture = ordinary();
    fixture.write("tool.sh", "cd $1; n=$(cat b); echo $((n + 1)) | tee a > b");
    fixture.envelope(&format!("calls.allowed_state_paths = ['~/d']\n{SCRIPTED}"));
    fixture
        .sh("mkdir ~/d; echo 0 | tee ~/d/a > ~/d/b; cp -r . ../other; cd ../other; hardpan trust");

    fixture.sh(
        "for nth in $(seq 9); do
            fails strace -o ../trace -e renameat2 -e inject=renameat2:signal=KILL:when=$nth hardpan call script --state ~/d
            cmp -s ~/d/a ~/d/b || break
        done
        fails cmp -s ~/d/a ~/d/b; cp ~/d/a ../half
        cd ../other; hardpan call script --state ~/d",
    );
    assert_eq!(fixture.sh("cat ~/d/*"), fixture.sh("echo $(($(cat ../half) + 1))").repeat(2));
    assert_eq!(fixture.sh("ls -A ~/d"), "a\nb\n");
}

#[test]
fn the_log_names_what_a_killed_call_has_left_live_because_edits_stood_in_both_ways() {
    let fixture = ordinary();
    fixture.sh("mkdir d; echo old | tee d/a > d/b");
    fixture.write("tool.sh", "echo new | tee d/a > d/b");
    fixture.envelope(&format!("calls.allowed_state_paths = ['d']\n{SCRIPTED}"));

    // The edit of d/b keeps the adoption from being finished, and that of d/a from being taken back.
    fixture.sh(
        "fails strace -o ../trace -e renameat2 -e inject=renameat2:signal=KILL:when=2 hardpan call script --state d
        echo mine | tee -a d/a >> d/b",
    );
    fixture.attempt("hardpan status").expect(0, &["d/a keeps the new version"]);
    assert_eq!(fixture.sh("cat d/a d/b"), "new\nmine\nold\nmine\n");
    let failure = last_outcome(&fixture)["failure"].to_string();
    assert!(failure.contains("d/a") && !failure.contains("d/b"), "{failure}");
}
