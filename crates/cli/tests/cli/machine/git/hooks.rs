//! Runs that a git hook starts.

use super::each_method;
use crate::fixture::{Fixture, ordinary};

/// Installs a hook that prints which files a run with these flags finds in the commit.
fn install_hook(fixture: &Fixture, flags: &str) {
    let staging = fixture.staging;
    let hook = format!(
        "#!/bin/sh\ncd src\n\
         hardpan run --staging {staging} {flags} -- git diff --cached --name-only > ~/seen\n"
    );
    fixture.write(".git/hooks/pre-commit", &hook);
    fixture.sh("chmod +x .git/hooks/pre-commit");
}

/// Commits in each of git's three ways, and prints what the hook saw each time.
const COMMITS: &str = "echo 1 >> numbers; git commit -qam all; cat ~/seen
    echo 2 >> numbers; git add numbers; echo 2 >> src/one; git commit -qm part src/one; cat ~/seen
    git commit -qm added; cat ~/seen";
const SEEN: &str = "numbers\nsrc/one\nnumbers\n";

#[test]
fn a_run_sees_the_index_that_is_being_committed() {
    for fixture in each_method() {
        for flags in ["--rm", ""] {
            install_hook(&fixture, flags);
            assert_eq!(fixture.sh(COMMITS), SEEN, "{flags}");
        }
        assert_eq!(fixture.status(), [""; 0]);
        assert_eq!(
            fixture.sh(&format!("git worktree add -q ../side; cd ../side; {COMMITS}")),
            SEEN
        );
    }
}

#[test]
fn a_stages_own_index_does_not_hide_the_commit_and_no_lock_is_adopted() {
    let fixture = ordinary().with_repository();
    fixture.run("touch theirs; git add theirs; git commit -qm agent");
    install_hook(&fixture, "");
    let commit = "echo 1 >> numbers; git add numbers; git commit -qm mine; cat ~/seen";
    fixture.attempt(commit).expect(0, &["numbers\n"]);

    fixture.sh("hardpan discard");
    fixture
        .write(".git/hooks/pre-commit", "#!/bin/sh\nhardpan run -- git rm -q --cached src/one\n");
    fixture.sh("echo 2 >> numbers; git commit -qam mine");
    assert_eq!(fixture.status(), [""; 0]);
    assert_eq!(fixture.sh("find ~ -name '*index*.lock'; git ls-files src"), "src/one\n");
}
