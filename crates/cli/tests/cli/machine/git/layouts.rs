//! Git directories that are not a plain `.git` folder.

use super::each_method;
use crate::fixture::ordinary;

/// Commits in a run, adopts that, and prints the live branch's last subject and what is uncommitted.
const COMMIT_AND_ADOPT: &str = "run -- sh -c 'echo more >> numbers; git commit -qam agent'
    hardpan adopt >&2; git log -1 --format=%s; git status --short";

#[test]
fn a_bare_repositorys_default_branch_is_not_checked_out() {
    let fixture = ordinary().with_repository();
    fixture.sh("git clone -q --bare . ../hub/.bare; cd ../hub; echo 'gitdir: ./.bare' > .git
        git worktree add -q trunk main");
    let undo = "hardpan undo >&2; hardpan discard >&2; git log -1 --format=%s";
    assert_eq!(
        fixture.sh(&format!("cd ../hub/trunk; {COMMIT_AND_ADOPT}; {undo}")),
        "agent\nfirst\n"
    );

    let from_the_top =
        "cd ../hub; echo more >> trunk/numbers; run -- git -C trunk commit -qam above
        hardpan adopt >&2; git log -1 --format=%s";
    assert_eq!(fixture.sh(from_the_top), "above\n");
}

#[test]
fn a_separate_git_directory_works_from_one_adoption_to_the_next() {
    for fixture in each_method() {
        fixture.sh("git init -q --separate-git-dir ../kept-apart");
        assert_eq!(fixture.sh(COMMIT_AND_ADOPT), "agent\n");
        // Now the index knows none of the files by its inode.
        fixture.sh("for file in $(git ls-files); do cp $file new; mv new $file; done");
        assert_eq!(fixture.sh(COMMIT_AND_ADOPT), "agent\n");
    }
}

#[test]
fn a_linked_or_new_git_directory_is_shown_and_its_hooks_are_held() {
    let fixture = ordinary().with_repository();
    fixture.sh("mkdir ~/store; ln -s store ~/alias; mv .git ~/store/one; ln -s ~/alias/one .git");
    assert_eq!(fixture.sh(COMMIT_AND_ADOPT), "agent\n");
    fixture.run("echo true > .git/hooks/pre-commit");
    fixture.attempt("hardpan status").expect(0, &[" ! ", "store/one/hooks/pre-commit"]);

    let empty = "git init -q --separate-git-dir ~/store/two ../new; cd ../new; touch numbers
        run -- git add numbers";
    assert_eq!(fixture.sh(&format!("{empty}; {COMMIT_AND_ADOPT}")), "agent\n");
}

#[test]
fn a_planted_pointer_brings_no_repository_and_names_the_grant() {
    let fixture = ordinary().with_repository();
    fixture.sh("git clone -q . ../plain; git clone -q --bare . ../bare
        git clone -q --separate-git-dir ../apart . ../other; git -C ../other mv numbers src
        git -C ../other commit -qm moved; git -C ../other status -s");

    for (number, target) in ["plain/.git", "bare", "apart"].into_iter().enumerate() {
        // The archive has one of the files, and a link to most of the others. The user's prompt runs git.
        let unpacked = format!(
            "mkdir ../archive{number}; cd ../archive{number}; echo 'gitdir: ../{target}' > .git
            cp ../other/.gitignore .; ln -s ../other/src src; git status > /dev/null 2>&1 || true"
        );
        let folder = fixture.home.join("src").join(target);
        let grant = format!("--stage {}", folder.display());
        fixture.attempt(&format!("{unpacked}; run --rm -- git log")).expect(128, &[&grant]);
        let granted = format!("cd ../archive{number}; run --rm {grant} -- git log");
        assert_eq!(fixture.attempt(&granted).expect(0, &["first"]).stderr, "");
    }

    let by_a_run = "mkdir ../loose; cd ../loose; run --write . -- ln -s ../apart .git || true
        git log -1 --format=%s; run --rm -- git log";
    fixture.attempt(by_a_run).expect(128, &["moved\n", "is not known to belong"]);
}

#[test]
fn commits_on_borrowed_objects_are_reviewed_and_adopted() {
    let fixture = ordinary().with_repository();
    let script = "git clone -q --shared . ../borrower; cd ../borrower
        run --read ../project/.git/objects -- sh -c 'echo more >> numbers; git commit -qam agent'
        hardpan status; hardpan adopt; git fsck; git log --format=%s";
    fixture.attempt(script).expect(0, &["main: 1 new commit", "agent\nfirst\n"]);
}
