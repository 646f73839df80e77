//! `hardpan restore`, on a stage at rest and in a run that is going.

use crate::fixture::{Fixture, Snapshot, Started, each_staging, ordinary, wait_until};

/// Leaves a commit, a tag, a stash, and changes that are in the index, only in files, and untracked.
const WORK: &str = "echo two > src/two; git add src; git commit -qm two; git tag -a -m one v1
    echo stashed >> numbers; git stash -q
    echo indexed >> src/one; git add src; sed -i s/^3$/three/ numbers
    mkdir notes; echo new > notes/new; chmod 750 notes/new; ln -s new notes/link";

/// Has a run that is going do `damage`, and takes that back by the checkpoint of the pause before it.
fn check_one_restore_takes_back(fixture: Fixture, damage: &str) {
    let run = Started::new(fixture, "");
    let live = Snapshot::exact(&run.workspace);
    run.exec(WORK);
    let before = run.seen_joined();
    let has_all = || {
        let number = &run.log()[0]["number"];
        let diff = run.attempt(&format!("hardpan diff --from {number}"));
        run.log()[0]["cause"] == "pause" && diff.code == 0 && diff.stdout.is_empty()
    };
    wait_until("the pause has its checkpoint", has_all);
    let pause = run.newest("cause", "pause");

    run.exec(damage);
    assert_ne!(run.seen_joined(), before);
    run.attempt(&format!("hardpan restore {pause}")).expect(0, &["restored .git"]);
    assert_eq!(run.seen_joined(), before, "{damage}");
    Snapshot::exact(&run.workspace).assert_is(&live, damage);

    // What has come back is as good as what was lost.
    run.exec("git commit -qam three");
    let last = run.seen_joined();
    run.sh("hardpan stop; hardpan adopt");
    assert_eq!(run.seen_by(""), last, "{damage}");
}

#[test]
fn one_restore_takes_back_a_hard_reset_and_a_clean_in_a_run() {
    for fixture in each_staging() {
        check_one_restore_takes_back(
            fixture.with_repository(),
            "git reset --hard && git clean -fd",
        );
    }
}

#[test]
fn one_restore_takes_back_the_removal_of_the_repository_in_a_run() {
    for fixture in each_staging() {
        check_one_restore_takes_back(fixture.with_repository(), "rm -rf .git");
    }
}

#[test]
fn one_restore_takes_back_other_ways_to_lose_a_repository() {
    let packed = ordinary().with_repository();
    packed.sh("git gc -q");
    check_one_restore_takes_back(packed, "rm -rf .git");
    check_one_restore_takes_back(ordinary().with_reftables(), "rm -rf .git");
    let anew = "rm -rf .git; git init -q; git add -A; git commit -qm anew";
    check_one_restore_takes_back(ordinary().with_repository(), anew);
    check_one_restore_takes_back(ordinary().with_repository(), "rm -rf .git/objects");
    check_one_restore_takes_back(ordinary().with_repository(), "rm -rf .git ./*");
}

#[test]
fn a_run_that_has_ended_is_taken_back_too() {
    for fixture in each_staging() {
        let fixture = fixture.with_repository();
        fixture.run(WORK);
        let before = fixture.seen();
        let after_work = fixture.newest("cause", "after-run");
        for damage in ["git reset --hard && git clean -fd", "rm -rf .git"] {
            fixture.run(damage);
            assert_ne!(fixture.seen(), before);
            fixture.sh(&format!("hardpan restore {after_work}"));
            assert_eq!(fixture.seen(), before, "{damage}");
        }
    }
}

#[test]
fn a_discard_gives_a_run_back_the_repository_that_it_removed() {
    for fixture in each_staging() {
        let run = Started::new(fixture.with_repository(), "");
        run.exec("rm -rf .git");
        run.sh("hardpan discard");
        assert_eq!(run.seen_joined(), run.seen_by(""));
        assert_eq!(run.status(), [""; 0]);
    }
}

#[test]
fn a_restore_keeps_what_the_user_has_done_since() {
    for fixture in each_staging() {
        let run = Started::new(fixture.with_repository(), "");
        run.exec("sed -i s/^1$/agent/ numbers");
        run.sh("hardpan checkpoint good");
        run.sh("sed -i s/^20$/user/ numbers; echo mine > mine; git add mine; git commit -qm mine");
        wait_until("the commit flows in", || run.exec("git log -1 --format=%s") == "mine\n");
        run.exec("sed -i s/^10$/mistake/ numbers; echo junk > junk");

        let live = Snapshot::exact(&run.workspace);
        run.sh("hardpan restore good");
        let look = "grep '[a-z]' numbers; ls; git log -1 --format=%s";
        assert_eq!(run.exec(look), "agent\nuser\nmine\nnumbers\nsrc\nmine\n");
        Snapshot::exact(&run.workspace).assert_is(&live, "");
    }
}

#[test]
fn a_restore_of_some_paths_leaves_the_others() {
    let fixture = ordinary().with_repository();
    fixture.run("echo 1 > a; echo 1 > src/b");
    fixture.sh("hardpan checkpoint one");
    fixture.run("echo 2 > a; echo 2 > src/b; echo 2 > src/c; rm src/one");

    fixture.attempt("hardpan restore one scr").expect(2, &["scr"]);
    fixture.attempt("cd src; hardpan restore one .").expect(0, &["restored b, c, one"]);
    assert_eq!(fixture.run("cat a src/*"), "2\n1\none\n");
    fixture.attempt("hardpan restore one src").expect(0, &["nothing to restore"]);
}

#[test]
fn a_restore_leaves_ignored_trees_and_dates_files_anew() {
    let fixture = ordinary().with_repository();
    fixture.run("echo 1 > a; touch -d 2001-01-01 a; mkdir target; echo 1 > target/built");
    fixture.attempt("hardpan checkpoint one").expect(0, &["it lacks target"]);
    fixture.run("echo 2 > a; echo 2 > target/built");

    fixture.sh("hardpan restore one");
    // Otherwise `make` would take what was built from the other version for up to date.
    assert_eq!(fixture.run("cat a target/built; test a -nt target/built"), "1\n2\n");
    fixture.attempt("hardpan restore one target").expect(1, &["no checkpoint has an ignored tree"]);
}

#[test]
fn an_undo_takes_back_a_restore_or_says_what_is_in_the_way() {
    let fixture = ordinary();
    fixture.run("echo 1 > a");
    fixture.sh("hardpan checkpoint one");
    fixture.run("echo 2 > a");
    fixture.sh("hardpan restore one");
    fixture.run("echo later > b");
    fixture.attempt("hardpan undo").expect(0, &["undid the restore"]);
    assert_eq!(fixture.run("cat a b"), "2\nlater\n");

    fixture.sh("hardpan restore one");
    fixture.run("echo 3 > a");
    fixture.attempt("hardpan undo").expect(1, &["/a has changed since it was restored"]);
    assert_eq!(fixture.run("cat a"), "3\n");
}

#[test]
fn going_back_past_an_adoption_is_a_staged_change() {
    let fixture = ordinary().with_repository();
    fixture.run("echo 1 > a");
    fixture.sh("hardpan checkpoint one");
    let then = fixture.seen();
    fixture.run("echo 2 > a; echo 2 > b; git add -A; git commit -qm two");
    fixture.sh("hardpan adopt");

    let live = Snapshot::exact(&fixture.workspace);
    fixture.sh("hardpan restore one");
    assert_eq!(fixture.seen(), then);
    Snapshot::exact(&fixture.workspace).assert_is(&live, "");
}

#[test]
fn a_damaged_checkpoint_is_refused_and_changes_nothing() {
    let fixture = ordinary();
    fixture.run("echo precious > a");
    fixture.sh("hardpan checkpoint one");
    fixture.run("echo 2 > a");
    fixture.sh("sed -i s/precious/tampered/ $(grep -l precious ~/.local/state/hardpan/workspaces/*/history/objects/*)");
    fixture.attempt("hardpan restore one").expect(2, &["damaged"]);
    assert_eq!(fixture.run("cat a"), "2\n");
}

#[test]
fn a_restore_keeps_what_the_user_has_made_of_adopted_work() {
    for edit in ["git revert --no-edit HEAD", "echo mine >> new/file", "rm -r new"] {
        let fixture = ordinary().with_repository();
        fixture.run("mkdir new; seq 20 > new/file; sed -i s/^2$/two/ numbers; rm -r src");
        fixture.sh("hardpan checkpoint good; hardpan adopt; git add -A; git commit -qm adopted");
        fixture.sh(edit);
        fixture.attempt("hardpan restore good").expect(0, &["nothing to restore"]);
        assert_eq!(fixture.seen(), fixture.seen_by(""), "{edit}");
    }
}

#[test]
fn a_restore_names_the_adopted_work_that_the_user_has_built_on() {
    let fixture = ordinary().with_repository();
    fixture.sh("hardpan checkpoint start");
    fixture.run("sed -i s/^2$/two/ numbers; touch new; git add .; git commit -qm work");
    fixture.sh("hardpan adopt; sed -i s/two/mine/ numbers; git commit -qam mine");
    let said = ["restored new", ".git, numbers: you have built on what was adopted"];
    fixture.attempt("hardpan restore start").expect(1, &said);
    assert_eq!(fixture.run("sed -n 2p numbers"), "mine\n");
}
