//! `diff --from`, and `adopt --at`, which adopts what was reviewed while the agent has moved on.

use crate::fixture::{Started, each_staging, ordinary};

#[test]
fn diff_from_shows_only_what_has_changed_since() {
    let fixture = ordinary().with_repository();
    fixture.run("echo 1 > kept; echo 1 > edited; echo 1 > dropped; rm src/one");
    fixture.sh("hardpan checkpoint one");
    fixture.run("echo 2 > edited; rm dropped; git checkout -q src/one; echo added > added");
    let names = fixture.sh("hardpan diff --from one --name-status");
    assert_eq!(names, "A\tadded\nD\tdropped\nM\tedited\nA\tsrc/one\n");
    assert_eq!(fixture.sh("hardpan diff --from one edited | tail -2"), "-1\n+2\n");
}

#[test]
fn adopt_at_takes_just_that_state_and_the_rest_stays_staged() {
    for fixture in each_staging() {
        let run = Started::new(fixture.with_repository(), "");
        run.exec("echo 1 > a; echo 1 > dropped; git add a; git commit -qm one");
        let reviewed = run.json("hardpan checkpoint reviewed --json");
        let then = run.seen_joined();
        run.exec("echo 2 > a; rm dropped; echo 2 > b; git add a; git commit -qm two");
        let now = run.seen_joined();

        run.sh("hardpan adopt --at reviewed");
        assert_eq!(run.seen_by(""), then);
        assert_eq!(run.seen_joined(), now);
        assert_eq!(
            run.status(),
            ["G .git main: 1 new commit", "M a +1 -1", "A b +1", "D dropped -1"]
        );
        let receipts = run.sh("hardpan receipts --json");
        assert!(receipts.contains(reviewed["digest"].as_str().unwrap()), "{receipts}");

        run.sh("hardpan adopt");
        assert_eq!(run.seen_by(""), now);
    }
}

#[test]
fn checkpoints_can_be_adopted_one_after_another_and_undone() {
    let fixture = ordinary().with_repository();
    let start = fixture.seen_by("");
    for step in 1..=3 {
        fixture.run(&format!("echo {step} >> numbers; git commit -qam step{step}"));
        fixture.sh(&format!("hardpan checkpoint step{step}"));
    }
    let last = fixture.seen();
    fixture.sh("hardpan adopt --at step1; hardpan adopt --at step2");
    assert_eq!(fixture.sh("tail -1 numbers; git log -1 --format=%s; git status -s"), "2\nstep2\n");

    fixture.sh("hardpan undo; hardpan undo");
    assert_eq!(fixture.seen_by(""), start);
    assert_eq!(fixture.seen(), last);
    fixture.sh("hardpan adopt");
    assert_eq!(fixture.seen_by(""), last);
}

#[test]
fn adopt_at_overwrites_no_edit_of_the_users() {
    let fixture = ordinary().with_repository();
    fixture.run("echo agent > src/one");
    fixture.sh("hardpan checkpoint one; echo user > src/one");
    fixture.attempt("hardpan adopt --at one").expect(1, &["src/one"]);
    assert_eq!(fixture.read("src/one"), "user\n");
}

#[test]
fn an_edit_of_a_new_file_between_two_adoptions_is_merged() {
    let fixture = ordinary();
    fixture.sh("run sh -c 'seq 20 > new'; hardpan checkpoint one; run sh -c 'echo 21 >> new'; hardpan checkpoint two");
    fixture.sh("hardpan adopt --at one; sed -i s/^3$/mine/ new; hardpan adopt --at two");
    assert_eq!(fixture.sh("sed -n '3p;$p' new"), "mine\n21\n");
}

#[test]
fn diff_from_lists_the_commits_that_have_come_and_counts_those_that_have_gone() {
    let fixture = ordinary().with_repository();
    fixture.run("for name in kept lost; do git commit -q --allow-empty -m $name; done");
    fixture.sh("hardpan checkpoint before");
    fixture.run("git commit -q --allow-empty --amend -m found");
    let diff = fixture.attempt("hardpan diff --from before");
    let diff = diff.expect(0, &["1 commit dropped, 1 new commit", "found"]).stdout;
    assert!(!diff.contains("kept"), "{diff}");
}
