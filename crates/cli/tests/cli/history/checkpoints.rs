//! When checkpoints are taken, what `log` says of them, and when they are freed.

use crate::fixture::{Started, each_staging, ordinary, wait_until};

const OBJECTS: &str = "~/.local/state/hardpan/workspaces/*/history/objects";

#[test]
fn the_log_has_each_run_and_decision_with_its_command_and_paths() {
    let fixture = ordinary();
    fixture.sh("run touch a b; hardpan checkpoint 'first try'; hardpan discard b; hardpan adopt; hardpan undo");
    let lines = fixture.sh("hardpan log | sed -E 's/  [-0-9T:]+Z  .{14} //'");
    let expected = "7 undo 6: a\n6 adopt: a (undone by 7)\n5 discard: b\n4 checkpoint before a discard\n\
        3 checkpoint 'first try'\n2 checkpoint after `touch a b`: a, b\n1 checkpoint before a run\n";
    assert_eq!(lines, expected);
    assert_eq!(fixture.sh("hardpan log -n 2 | wc -l"), "2\n");
}

#[test]
fn a_command_or_a_name_cannot_write_to_the_terminal_through_the_log() {
    let fixture = ordinary();
    fixture.sh(r#"run touch "$(printf 'a\033[2J\nb')""#);
    let log = fixture.sh("hardpan log");
    assert!(!log.contains('\x1b') && log.contains("[2J"), "{log:?}");
    assert_eq!(log.lines().count(), 2);
}

#[test]
fn a_stage_that_is_emptied_keeps_its_history() {
    let fixture = ordinary();
    fixture.sh("run --name side sh -c 'echo precious > a'; hardpan discard --name side");
    fixture
        .sh("hardpan log --name side | grep -q 'before a discard'; hardpan restore --name side 2");
    assert_eq!(fixture.sh("run --name side cat a"), "precious\n");
}

#[test]
fn a_frozen_run_gets_checkpoints_at_its_pauses_too() {
    let run = Started::new(ordinary(), "--frozen");
    run.exec("echo 1 > a");
    wait_until("the pause has its checkpoint", || run.log()[0]["paths"][0] == "a");
    assert_eq!(run.log()[0]["cause"], "pause");
}

#[test]
fn a_checkpoint_of_a_run_says_what_would_not_hold_still() {
    for fixture in each_staging() {
        let run = Started::new(fixture.with_repository(), "");
        run.exec("echo 1 > a; git add a; touch .git/index.lock");
        run.attempt("hardpan checkpoint busy").expect(1, &["it lacks .git: a run was writing"]);
        run.exec("rm .git/index.lock; git commit -qm a; echo 2 > a");
        run.attempt("hardpan restore busy").expect(1, &["restored a", "not restored: .git"]);
        assert_eq!(run.exec("cat a; git log -1 --format=%s"), "1\na\n");
    }
}

#[test]
fn content_is_stored_once_and_ignored_trees_not_at_all() {
    let fixture = ordinary().with_repository();
    fixture.run("yes shared | head -9999 > a; cp a b; mkdir target; echo built > target/x");
    fixture
        .sh("hardpan checkpoint; hardpan fork other; run cp a c; hardpan checkpoint --name other");
    assert_eq!(fixture.sh(&format!("grep -lx -e shared -e built {OBJECTS}/* | wc -l")), "1\n");
}

#[test]
fn clean_keeps_labels_until_it_is_asked_for_all_and_no_number_comes_back() {
    let fixture = ordinary();
    fixture.sh("run sh -c 'echo one > a'; hardpan checkpoint kept; run sh -c 'echo two > a'; run sh -c 'echo three > a'");
    let stored = format!("grep -hx -e one -e two -e three {OBJECTS}/* | sort | xargs");
    assert_eq!(fixture.sh(&stored), "one three two\n");
    fixture.sh("hardpan clean");
    assert_eq!(fixture.sh(&stored), "one three\n");
    fixture.sh("hardpan restore kept");
    assert_eq!(fixture.run("cat a"), "one\n");

    let last = fixture.log()[0]["number"].as_u64().unwrap();
    fixture.sh("hardpan clean --all");
    fixture.attempt("hardpan restore kept").expect(2, &["no checkpoint"]);
    assert_eq!(fixture.json("run true; hardpan log --json")["entries"][1]["number"], last + 1);
}

#[test]
fn undo_takes_back_the_decision_with_that_number_or_says_why_not() {
    let fixture = ordinary();
    let adopt = |script: &str| {
        fixture.run(script);
        fixture.json("hardpan adopt --json")["number"].as_u64().unwrap()
    };
    let first = adopt("echo 1 > a");
    let second = adopt("echo 1 > b");
    adopt("echo 2 > a");

    fixture.attempt(&format!("hardpan undo {first}")).expect(1, &["a"]);
    fixture.sh(&format!("hardpan undo {second}"));
    assert_eq!(fixture.sh("ls; cat a"), "a\n2\n");
    assert_eq!(fixture.status(), ["A b +1"]);
    fixture.attempt(&format!("hardpan undo {second}")).expect(2, &["has been undone"]);
    fixture.attempt("hardpan undo 1").expect(2, &["is a checkpoint", "hardpan restore"]);
    fixture.attempt("hardpan undo 999").expect(2, &["999", "hardpan log"]);
}

#[test]
fn a_bad_label_or_name_is_refused() {
    let fixture = ordinary();
    fixture.sh("run touch a; run --name side touch b; hardpan checkpoint --name side theirs");
    for (words, reason) in [
        ("checkpoint ''", "cannot be empty"),
        ("checkpoint 12", "taken for a checkpoint's number"),
        ("checkpoint \"$(printf 'a\\033b')\"", "control character"),
        ("checkpoint $(printf %0101dx)", "at most 100 characters"),
        ("checkpoint --name nowhere", "nowhere"),
        ("restore missing", "has no checkpoint `missing`"),
        ("restore theirs", "--name side"),
        ("restore 1 --name nowhere", "--name default"),
    ] {
        fixture.attempt(&format!("hardpan {words}")).expect(2, &[reason]);
    }
    assert_eq!(fixture.sh("hardpan status --all | wc -l"), "2\n");
}
