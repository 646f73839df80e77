//! Commits, stashes and index entries are held with the paths that they carry.

use crate::fixture::{Fixture, each_staging};

const FIND: &str =
    "{ git log --all --reflog -p; git diff --cached; cat .envrc; } 2>&1 | grep -c MARKER || true";

#[test]
fn a_marker_that_only_git_has_is_held_too() {
    for fixture in each_staging().map(Fixture::with_repository) {
        for carrier in [
            "git add .envrc; git commit -qm planted; rm .envrc",
            "git add .envrc; git commit -qm planted; git rm -q .envrc; git commit -qm removed",
            "git checkout -qb side; git add .envrc; git commit -qm planted; git checkout -q main",
            "git checkout -q --detach; git add .envrc; git commit -qm planted; rm .envrc",
            "git stash -qu",
            "git stash -qu; echo more >> numbers; git stash -q",
            "git add .envrc; rm .envrc",
            "git checkout -qb side; git add .envrc; git commit -qm planted; git checkout -q main; git gc -q",
        ] {
            fixture.run(&format!("echo MARKER > .envrc; {carrier}; touch ordinary"));
            let status = fixture.status();
            assert!(
                status[0].starts_with("! .git") && status[0].ends_with("carry .envrc"),
                "{carrier}: {status:?}"
            );
            assert_eq!(
                fixture.sh(&format!("hardpan adopt --force . >&2; test -e ordinary; {FIND}")),
                "0\n",
                "{carrier}"
            );
            assert_ne!(fixture.sh(&format!("hardpan adopt .git >&2; {FIND}")), "0\n", "{carrier}");
            fixture.sh("hardpan undo; hardpan undo; hardpan discard");
        }
    }
}

#[test]
fn a_repository_made_during_the_run_is_held_for_its_commits() {
    for fixture in each_staging() {
        fixture.run("git init -q; echo MARKER > .envrc; git add .; git commit -qm planted; rm .envrc; git read-tree --empty");
        assert_eq!(fixture.sh("hardpan adopt >&2; ls -A"), "");
    }
}

#[test]
fn commits_follow_the_last_held_path_that_they_carry() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.run("echo draft | tee .envrc > .npmrc; git add .; git commit -qm draft; echo final > .envrc; git commit -qam final");
        assert_eq!(fixture.sh("hardpan adopt .envrc >&2; git log --format=%s"), "first\n");
        assert_eq!(
            fixture.sh(
                "hardpan adopt .npmrc >&2; git log --format=%s; git status --short; hardpan status"
            ),
            "final\ndraft\nfirst\n"
        );
    }
}

#[test]
fn commits_do_not_follow_a_path_whose_reviewed_version_is_another() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture
            .run("echo MARKER > .envrc; git add .; git commit -qm planted; echo harmless > .envrc");
        assert_eq!(
            fixture.sh(&format!("hardpan adopt .envrc >&2; hardpan adopt >&2; {FIND}")),
            "0\n"
        );
    }
}

#[test]
fn a_commit_from_before_the_hook_was_added_is_adopted() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.run("echo fix >> numbers; git commit -qam fix; mkdir .claude; echo hook > .claude/settings.json");
        fixture
            .attempt("hardpan adopt")
            .expect(0, &["adopted 2 changes (undo: hardpan undo); 1 held change stays staged"]);
        assert_eq!(fixture.sh("git log --format=%s; git status --short"), "fix\nfirst\n");
    }
}

#[test]
fn less_usual_ways_to_carry_a_source_are_held_too() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.sh("echo old > .envrc; git add .; git commit -qm source");
        for (work, reason) in [
            ("git update-index --chmod=+x .envrc; git commit -qm remoded", "carry .envrc"),
            (
                "echo MARKER > .envrc; git stash create > .git/MERGE_AUTOSTASH; git checkout -q .",
                "carry .envrc",
            ),
            ("git tag t; git symbolic-ref refs/heads/alias refs/tags/t", "not a branch"),
            ("GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD", "git-rebase-todo"),
        ] {
            fixture.run(work);
            let status = fixture.status();
            assert!(
                status[0].starts_with("! .git ") && status[0].contains(reason),
                "{work}: {status:?}"
            );
            fixture.sh("hardpan discard");
        }
    }
}
