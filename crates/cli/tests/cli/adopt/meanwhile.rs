//! What the user does in git, during a run or between two, is never reverted.

use super::git::{COMMIT, log, repositories};
use crate::fixture::{Ended, Fixture, MAKE_OBJECT_FOLDERS, each_staging, ordinary};

const MINE: &str = "sed -i '20s/.*/mine/' numbers; git commit -qam mine";
const AGENT: &str = "sed -i '1s/.*/agent/' numbers";
const BOTH: &str = "git show HEAD:numbers | grep '[a-z]' | xargs";

/// Does what a conflict's message says to.
#[track_caller]
fn resolve(fixture: &Fixture, conflict: &Ended) {
    let command = conflict.stdout.lines().find(|line| line.starts_with("    git "));
    fixture
        .sh(&format!("({}) >&2; hardpan discard .git; hardpan adopt", command.expect("a command")));
}

/// Runs `script` while a program has the live `numbers` open, which keeps it out of the staged one.
#[track_caller]
fn run_outdated(fixture: &Fixture, script: &str) -> String {
    fixture.sh(&format!("exec 9>> numbers; run sh -ec \"{script}\""))
}

#[test]
fn a_commit_between_two_runs_is_not_reverted() {
    for fixture in repositories() {
        fixture.run(AGENT);
        fixture.sh(MINE);
        assert_eq!(run_outdated(&fixture, &format!("git commit -qam agent; {BOTH}")), "agent\n");
        let conflict = fixture.attempt("hardpan adopt");
        let conflict = conflict.expect(1, &["would undo a live change to numbers"]);
        assert_eq!(log(&fixture, "main"), "mine first");
        assert_eq!(log(&fixture, "--branches=hardpan-*"), "agent mine first");
        // The objects are live by now, which must not make the commit look like the user's.
        fixture.attempt("hardpan adopt").expect(1, &["would undo"]);
        resolve(&fixture, &conflict);
        assert_eq!(fixture.sh(&format!("{BOTH}; git status --short")), "agent mine\n");
    }
}

#[test]
fn an_outdated_file_is_caught_in_the_index_a_stash_and_another_branch() {
    for fixture in repositories() {
        fixture.run(AGENT);
        fixture.sh(MINE);
        for (work, way_back) in [
            ("git add numbers", "git reset -q"),
            ("git stash -q; git stash apply -q", "git stash drop -q"),
            ("git switch -qc side; git commit -qam agent", "git reset -q main"),
        ] {
            run_outdated(&fixture, work);
            assert!(fixture.status()[0].contains("would undo"), "{work}");
            run_outdated(&fixture, way_back);
            assert!(!fixture.sh("hardpan status").contains("would undo"), "{work}");
        }
    }
}

#[test]
fn a_commit_during_a_run_is_not_reverted_by_an_older_index() {
    for fixture in repositories() {
        // The user's commit has an id that depends on the time, and may go into any of these folders.
        let first = format!("echo r > r; git add r; {MAKE_OBJECT_FOLDERS}");
        let paused = fixture.pause_run_without_flow(&first, "git commit -qm agent");
        fixture.sh(MINE);
        paused.resume().expect(0, &[]);
        let conflict = fixture.attempt("hardpan adopt").expect(1, &["conflict in .git"]);
        assert_eq!(log(&fixture, "main"), "mine first");
        resolve(&fixture, &conflict);
        assert_eq!(log(&fixture, "main"), "agent mine first");
        assert_eq!(fixture.sh(&format!("{BOTH}; git ls-files r; git status --short")), "mine\nr\n");
    }
}

#[test]
fn a_run_that_has_seen_the_commit_builds_on_it() {
    let fixture = ordinary().with_repository();
    let paused = fixture.pause_run_without_flow("", &format!("{COMMIT}; commit agent"));
    fixture.sh(MINE);
    paused.resume().expect(0, &[]);
    assert_eq!(fixture.status()[0], "G .git main: 1 new commit");
    fixture.sh("hardpan adopt");
    assert_eq!(log(&fixture, "main"), "agent mine first");
}

#[test]
fn a_run_may_knowingly_revert_a_commit() {
    for fixture in repositories() {
        fixture.run("touch earlier");
        fixture.sh(MINE);
        fixture.run("git revert --no-edit HEAD");
        assert_eq!(fixture.sh(&format!("hardpan adopt >&2; {BOTH}")), "\n");
    }
}

#[test]
fn a_commit_that_was_reset_away_does_not_come_back() {
    for fixture in repositories() {
        fixture.sh(&format!("{COMMIT}; commit oops"));
        fixture.run(&format!("{COMMIT}; commit work"));
        fixture.sh("git reset -q --hard HEAD~");
        let conflict = fixture.attempt("hardpan adopt").expect(1, &["both sides have moved main"]);
        assert_eq!(log(&fixture, "main"), "first");
        resolve(&fixture, &conflict);
        assert_eq!(log(&fixture, "main"), "work first");
    }
}

#[test]
fn a_ref_is_taken_only_from_the_value_that_the_run_began_with() {
    for fixture in repositories() {
        fixture.sh(&format!("{COMMIT}; git branch side; git tag old; commit second"));
        for (staged, live, name, way_back) in [
            ("git tag v1", "git tag v1 HEAD~", "tags/v1", "git tag -d v1"),
            ("git tag -f old", "git tag -d old", "tags/old", "git tag old HEAD~"),
            ("git tag -d old", "git tag -f old", "tags/old", "git tag -f old HEAD~"),
            ("git branch -f side", "git branch -D side", "side", "git branch side HEAD~"),
            ("git update-ref refs/x/y @", "git update-ref refs/x/y @~", "x/y", ":"),
        ] {
            let paused = fixture.pause_run_without_flow(&format!("{staged} >&2"), "");
            let refs = "git for-each-ref | grep -v hardpan-";
            let before = fixture.sh(&format!("{live} >&2; {refs}"));
            paused.resume().expect(0, &[]);
            fixture.attempt("hardpan adopt").expect(1, &[&format!("both sides have moved {name}")]);
            assert_eq!(fixture.sh(refs), before, "{staged}");
            fixture.sh(&format!("hardpan discard; {way_back}"));
        }
    }
}

/// Has a run commit the file `agent` on the branch `side`, and go back to `main`.
fn commit_on_side(fixture: &Fixture) {
    fixture.run(&format!("{COMMIT}; git switch -q side; commit agent; git switch -q main"));
}

#[test]
fn a_branch_that_is_being_rebased_or_bisected_is_not_moved() {
    for (begin, end, reason) in [
        ("git rebase main side", "git rebase --abort; git switch main", "rebased"),
        ("git rebase --apply main side", "git rebase --abort; git switch main", "rebased"),
        (
            "git switch -c top side; git commit --allow-empty -m top; git rebase --update-refs main",
            "git rebase --abort; git switch main",
            "rebased",
        ),
        (
            "git worktree add ../other side; git -C ../other rebase main",
            "git worktree remove -f ../other",
            "rebased",
        ),
        (
            "git switch side; git bisect start; git switch -d",
            "git bisect reset; git switch main",
            "bisected",
        ),
    ] {
        for fixture in [ordinary().with_repository(), ordinary().with_reftables()] {
            fixture.sh("git switch -qc side; echo side > numbers; git commit -qam side
                git switch -q main; echo main > numbers; git commit -qam main");
            commit_on_side(&fixture);
            // Each rebase stops at its conflict.
            fixture.attempt(begin).expect(if reason == "rebased" { 1 } else { 0 }, &[]);
            let conflict =
                fixture.attempt("hardpan adopt").expect(1, &[&format!("side is being {reason}")]);
            assert!(!conflict.stdout.contains("    git "), "{conflict:#?}");
            fixture.sh(&format!("{end}; hardpan adopt"));
            assert_eq!(log(&fixture, "side"), "agent side first", "{begin}");
        }
    }
}

#[test]
fn joining_a_branch_that_was_checked_out_meanwhile_brings_its_files() {
    for (checkout, folder) in
        [("git switch -q side", "."), ("git worktree add -q ../other side", "../other")]
    {
        for fixture in [ordinary().with_repository(), ordinary().with_reftables()] {
            fixture.sh("git branch side");
            commit_on_side(&fixture);
            fixture.sh(&format!("{checkout}; cd {folder}; echo mine > mine; git add mine"));
            resolve(&fixture, &fixture.attempt("hardpan adopt").expect(1, &["conflict in .git"]));
            assert_eq!(log(&fixture, "side"), "agent first");
            assert_eq!(fixture.sh(&format!("git -C {folder} status --short")), "A  mine\n");
        }
    }
}

#[test]
fn an_uncommitted_edit_that_a_run_stashed_leaves_its_file_only_with_the_stash() {
    for set_up in [
        "echo mine >> numbers",
        "git rm -q --cached numbers; git commit -qm gone; echo mine >> numbers",
    ] {
        for fixture in repositories() {
            fixture.sh(set_up);
            fixture.run("git stash -qu; echo agent >> numbers; git tag -am staged v1");
            fixture.attempt("git tag v1; hardpan adopt").expect(1, &["a stash"]);
            assert_eq!(fixture.sh("tail -n 1 numbers"), "mine\n");
            fixture.sh("git tag -d v1; hardpan adopt; git stash show -up | grep -x +mine");
            assert_eq!(fixture.sh("tail -n 1 numbers"), "agent\n");
        }
    }
}

#[test]
fn a_ref_that_live_packing_hid_from_the_run_is_not_overwritten() {
    let fixture = ordinary().with_repository();
    fixture.sh(&format!("{COMMIT}; git tag v1; commit second"));
    let paused =
        fixture.pause_run_without_flow("git commit -q --amend -m amended", "git tag -f v1");
    fixture.sh("git pack-refs --all");
    paused.resume().expect(0, &[]);
    fixture.attempt("hardpan adopt").expect(1, &["both sides have moved tags/v1"]);
    assert_eq!(log(&fixture, "v1"), "first");
}

#[test]
fn a_detached_commit_and_a_stash_can_be_reached_after_a_conflict() {
    for fixture in repositories() {
        fixture.run(&format!("{COMMIT}; {AGENT}; git stash -q; git switch -qd; commit detached"));
        fixture.sh(&format!("{COMMIT}; commit live"));
        fixture.attempt("hardpan adopt").expect(1, &["hardpan-HEAD-", "git stash store"]);
        assert_eq!(log(&fixture, "--branches=hardpan-HEAD-*"), "detached first");
        assert!(log(&fixture, "--branches=hardpan-stash-*").starts_with("WIP on main"));
    }
}

#[test]
fn distant_edits_merge_although_the_live_one_was_committed() {
    let [amended, packed] = [" --amend", "; git gc -q"].map(|more| format!("{MINE}{more}"));
    for live in [MINE, &amended, &packed, "sed -i '20s/.*/mine/' numbers; git add ."] {
        for fixture in each_staging().map(Fixture::with_repository) {
            let paused = fixture.pause_run_without_flow(AGENT, "");
            fixture.sh(live);
            paused.resume().expect(0, &[]);
            assert_eq!(fixture.sh("hardpan adopt >&2; grep '[a-z]' numbers"), "agent\nmine\n");
        }
    }
}

#[test]
fn an_edit_that_git_threw_away_during_the_run_is_not_merged_back() {
    let fixture = ordinary().with_repository();
    fixture.sh("sed -i '20s/.*/junk/' numbers");
    let paused = fixture.pause_run_without_flow(AGENT, "");
    fixture.sh("git checkout -q numbers");
    paused.resume().expect(0, &[]);
    fixture.attempt("hardpan adopt").expect(1, &["conflict in numbers"]);
    assert!(!fixture.read("numbers").contains("junk"));
}

#[test]
fn an_edit_that_the_run_only_saw_is_not_merged_back_once_it_is_undone() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.sh("sed -i '20s/.*/junk/' numbers");
        let paused = fixture.pause_run_without_flow(AGENT, "");
        fixture.sh("sed -i '10s/.*/mine/' numbers");
        paused.resume().expect(0, &[]);
        assert_eq!(
            fixture.sh("git checkout -q .; hardpan adopt >&2; grep '[a-z]' numbers"),
            "agent\n"
        );
    }
}

#[test]
fn with_reftables_even_force_keeps_the_refs_that_were_made_meanwhile() {
    for fixture in each_staging().map(Fixture::with_reftables) {
        fixture.run(&format!("{COMMIT}; commit agent; git tag -am note own"));
        fixture.sh("git branch mine; git tag v1; git gc -q");
        assert_eq!(
            fixture.run("git describe; git branch --format='%(refname:short)'"),
            "own\nmain\nmine\n"
        );
        fixture.sh(&format!("{COMMIT}; commit live; hardpan adopt --force . .git"));
        assert_eq!(log(&fixture, "main"), "agent first");
        assert_eq!(log(&fixture, "--branches=hardpan-*"), "live first");
        assert_eq!(fixture.sh("git describe; git rev-parse mine v1 | wc -l"), "own\n2\n");
    }
}

#[test]
fn with_reftables_a_run_that_changes_no_ref_stages_nothing() {
    for fixture in each_staging().map(Fixture::with_reftables) {
        let paused = fixture.pause_run("--report ../report", "git log >&2", "git log >&2");
        fixture.sh("git branch mine; git gc -q");
        paused.resume().expect(0, &[]);
        assert_eq!(fixture.status(), [""; 0]);
        assert_eq!(fixture.json("cat ../report")["census"], serde_json::json!([]));
    }
}

#[test]
fn with_reftables_a_linked_worktrees_own_commits_are_held_for_what_they_carry() {
    for mut fixture in each_staging().map(Fixture::with_reftables) {
        fixture.sh("git worktree add -qd ../linked");
        fixture.workspace.set_file_name("linked");
        fixture.run("echo MARKER > .envrc; git add .; git commit -qm planted; git rm -q .envrc");
        assert!(fixture.status()[0].ends_with("carry .envrc"), "{:?}", fixture.status());
        fixture.sh("hardpan adopt");
        assert_eq!(log(&fixture, "HEAD"), "first");
        fixture.sh("hardpan adopt ../project/.git");
        assert_eq!(log(&fixture, "HEAD"), "planted first");
    }
}

#[test]
fn what_cannot_be_read_is_not_merged_over() {
    for (file, damage) in [
        ("index", "chmod 0 $file"),
        ("logs/HEAD", "chmod 0 $file"),
        ("packed-refs", "chmod 0 $file"),
        ("packed-refs", "echo junk >> $file"),
        ("refs/tags", "chmod 0 $file"),
        ("config", "chmod 0 $file"),
    ] {
        let fixture = ordinary().with_repository();
        fixture.sh("git pack-refs --all");
        fixture.run(&format!("{COMMIT}; commit agent"));
        fixture.sh(&format!("file=.git/{file}; cp -a $file ../kept; {damage}"));
        let refused = fixture.attempt("hardpan adopt --force . .git");
        assert!(
            refused.code != 0 && format!("{refused:?}").contains(file.split('/').next().unwrap()),
            "{refused:#?}"
        );
        fixture.sh(&format!("chmod 700 .git/{file}; cp -aT ../kept .git/{file}"));
        assert_eq!(log(&fixture, "main"), "first", "{file}");
    }
}

#[test]
fn undo_does_not_take_a_branch_from_under_a_live_checkout() {
    for fixture in repositories() {
        fixture.sh("run git branch other; hardpan adopt; git worktree add -q ../linked other");
        fixture.attempt("hardpan undo").expect(1, &["has changed since it was adopted"]);
        fixture.sh("run git branch side; hardpan adopt; git switch -q side");
        fixture.attempt("hardpan undo").expect(1, &["has changed since it was adopted"]);
        assert_eq!(log(&fixture, "HEAD"), "first");
    }
}

#[test]
fn the_printed_commands_join_both_sides_and_keep_the_index() {
    let start =
        format!("{COMMIT}; git switch -qc up; commit up; git switch -q main; commit secret");
    for (work, history, files) in [
        ("git switch -qc topic; commit a", "a secret first", "a secret"),
        (
            "git rm -q secret; git commit -q --amend --allow-empty -m clean",
            "live clean first",
            "live",
        ),
        ("git reset -q --hard HEAD~", "live first", "live"),
        ("git merge -q up -m merged; git notes add -m note; git tag v1", "", "live secret up"),
    ] {
        for fixture in [ordinary().with_repository(), ordinary().with_reftables()] {
            fixture.sh(&start);
            fixture.run(&format!("{COMMIT}; {work}"));
            fixture.sh(&format!("{COMMIT}; commit live; echo added > added; git add added"));
            resolve(&fixture, &fixture.attempt("hardpan adopt").expect(1, &["afterwards: "]));
            if history.is_empty() {
                fixture.sh("git merge-base --is-ancestor up HEAD; git notes show v1");
            } else {
                assert_eq!(log(&fixture, "HEAD"), history);
            }
            let seen = fixture.sh("ls | grep -v -e added -e numbers -e src | xargs; git status --short; hardpan status");
            assert_eq!(seen, format!("{files}\nA  added\n"), "{work}");
        }
    }
}

#[test]
fn the_commands_after_a_forced_adoption_bring_the_live_commits_back() {
    for fixture in repositories() {
        fixture.run(&format!("{COMMIT}; commit agent"));
        fixture.sh(MINE);
        let forced = fixture.attempt("hardpan adopt --force").expect(0, &[]);
        fixture.sh(forced.stdout.lines().find(|line| line.starts_with("    git ")).unwrap());
        assert_eq!(log(&fixture, "main"), "mine agent first");
        assert_eq!(fixture.sh("git status --short"), "");
    }
}

#[test]
fn what_is_added_live_to_a_deleted_folder_is_neither_overwritten_nor_committed_away() {
    for fixture in repositories() {
        fixture.run("rm -r src");
        fixture.sh("echo mine > src/new; git add .; git commit -qm mine");
        fixture.run("git commit -qam agent; mkdir src; echo agent > src/new");
        let said = ["would undo a live change to src/new", "a live version was created too"];
        fixture.attempt("hardpan adopt").expect(1, &said);
        assert_eq!(fixture.sh("cat src/new; git show HEAD:src/new"), "mine\nmine\n");
    }
}

#[test]
fn what_was_taken_out_of_the_index_does_not_come_back_in_a_commit() {
    for fixture in repositories() {
        fixture.sh("echo dummy > key; git add key");
        fixture.run(&format!("{AGENT}; git commit -qam agent"));
        fixture.sh("git rm -qf key");
        resolve(
            &fixture,
            &fixture.attempt("hardpan adopt").expect(1, &["key that has been taken out"]),
        );
        assert_eq!(fixture.sh("git show --format=%s --name-only"), "agent\n\nnumbers\n");
    }
}

#[test]
fn what_was_added_live_is_not_taken_out_of_the_index_by_an_outdated_file() {
    for fixture in repositories() {
        fixture.run(AGENT);
        fixture.sh("sed -i '20s/.*/mine/' numbers; git add numbers");
        run_outdated(&fixture, "git commit -qam agent");
        let conflict = fixture.attempt("hardpan adopt").expect(1, &["would undo a live change"]);
        assert_eq!(fixture.sh("git show :numbers | grep '[a-z]'"), "mine\n");
        resolve(&fixture, &conflict);
        assert_eq!(fixture.sh(&format!("{BOTH}; grep '[a-z]' numbers")), "agent\nagent\nmine\n");
    }
}

#[test]
fn a_new_branch_of_the_same_name_does_not_get_an_older_commits_index() {
    for fixture in repositories() {
        fixture.sh(MINE);
        fixture.run("git switch -qc topic HEAD~");
        fixture.sh("git switch -qc topic");
        fixture.attempt("hardpan adopt").expect(1, &["both sides have moved topic"]);
        assert_eq!(fixture.sh("git status --short"), "");
    }
}

#[test]
fn what_the_run_unstaged_and_was_then_committed_live_stays_in_the_index() {
    for fixture in repositories() {
        fixture.sh("sed -i '20s/.*/mine/' numbers; git add numbers");
        fixture.run("git reset -q");
        fixture.sh("git commit -qm mine");
        fixture.attempt("hardpan adopt").expect(1, &["would undo a live change to numbers"]);
        assert_eq!(fixture.sh("git status --short"), "");
    }
}
