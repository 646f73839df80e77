//! The user's git takes a lock after a decision has been planned, as an editor's `git status` can.
//!
//! Real git cannot be paused between its steps, so the scripts take them: write `FILE.lock` from what
//! was read, and rename it over `FILE`.

use crate::fixture::{Ended, Fixture, ordinary};

const STATE: &str = "git log --format=%s; git status --short; find . -name '.hardpan-*'";

/// A repository with a staged commit, and a copy of its live index in `../old`.
fn with_staged_commit() -> Fixture {
    let fixture = ordinary().with_repository();
    // A branch's reflog has the same last name as the branch, which is all that strace is shown.
    fixture.sh("git config core.logAllRefUpdates false; rm -r .git/logs");
    fixture.run("echo run >> numbers; git commit -qam run");
    fixture.sh("cp .git/index ../old");
    fixture
}

/// Runs `hardpan COMMAND`, and holds it just after it has swapped the file `path`. The script
/// `meanwhile` runs then, and `later` once hardpan has been let go.
#[must_use]
fn after_swap(fixture: &Fixture, command: &str, path: &str, meanwhile: &str, later: &str) -> Ended {
    fixture.attempt(&format!(
        "cp {path} ../before
        strace -o /dev/null -P $(basename {path}) -e inject=renameat2:signal=STOP:when=1 \
            sh -c 'echo $$ > ../pid; exec hardpan {command}' & decision=$!
        timeout 60 sh -c 'while cmp -s {path} ../before; do sleep 0.01; done'
        {meanwhile}
        while kill -CONT $(cat ../pid) 2>&-; do sleep 0.01; done &
        {later}
        wait $decision"
    ))
}

#[test]
fn an_old_index_that_git_writes_back_leaves_the_commit_staged() {
    let lock = "cp ../old .git/index.lock";
    let rename = "mv .git/index.lock .git/index";
    for (meanwhile, later) in [
        (format!("{lock}; {rename}"), String::new()),
        (lock.into(), format!("sleep 0.2; {rename}")),
    ] {
        let fixture = with_staged_commit();
        after_swap(&fixture, "adopt", ".git/index", &meanwhile, &later).expect(1, &[".git/index"]);
        assert_eq!(fixture.sh(STATE), "first\n", "{meanwhile}");

        fixture.sh("hardpan adopt");
        assert_eq!(fixture.sh(STATE), "run\nfirst\n", "{meanwhile}");
    }
}

#[test]
fn a_status_that_refreshes_the_new_index_is_no_obstacle() {
    let fixture = with_staged_commit();
    let refresh = "touch -d 2001-01-01 src/one; git status; fails test .git/index -ef ../new";
    after_swap(&fixture, "adopt", ".git/index", &format!("ln .git/index ../new; {refresh}"), "")
        .expect(0, &[]);
    assert_eq!(fixture.sh(STATE), "run\nfirst\n");
}

#[test]
fn a_status_that_refreshes_the_old_index_is_no_obstacle_but_an_add_is_kept() {
    // The message is swapped in before the index.
    let message = ".git/COMMIT_EDITMSG";
    let fixture = with_staged_commit();
    let refresh = "ln .git/index ../checked; touch -d 2001-01-01 src/one; git status
        fails test .git/index -ef ../checked";
    after_swap(&fixture, "adopt", message, refresh, "").expect(0, &[]);
    assert_eq!(fixture.sh(STATE), "run\nfirst\n");
    assert_eq!(fixture.sh(&format!("hardpan undo >&2; {STATE}")), "first\n");

    after_swap(&fixture, "adopt", message, "echo user > user; git add user", "")
        .expect(1, &[".git/index changed meanwhile"]);
    assert_eq!(fixture.sh(STATE), "first\nA  user\n");
}

#[test]
fn an_adoption_waits_for_a_lock_that_is_there_already() {
    let fixture = with_staged_commit();
    fixture.sh("touch .git/index.lock");
    let refused = fixture.attempt("hardpan adopt .git").expect(1, &["git is at work"]);
    assert!(!format!("{refused:?}").contains("discard"), "{refused:#?}");

    // Its first pause is that wait, and it is held there until the lock has gone.
    fixture.sh(
        "strace -o ../trace -e trace=clock_nanosleep -e inject=clock_nanosleep:signal=STOP:when=1 \
            sh -c 'echo $$ > ../pid; exec hardpan adopt' & decision=$!
        timeout 60 sh -c 'until grep -qs SIGSTOP ../trace; do sleep 0.01; done'
        rm .git/index.lock
        while kill -CONT $(cat ../pid) 2>&-; do sleep 0.01; done
        wait $decision",
    );
    assert_eq!(fixture.sh(STATE), "run\nfirst\n");
}

#[test]
fn a_branch_that_git_writes_over_the_adopted_one_is_not_called_adopted() {
    let fixture = with_staged_commit();
    let branch = ".git/refs/heads/main";
    fixture.sh("git commit-tree -p HEAD -m user HEAD^{tree} > ../users");
    let commit = format!("cp ../users {branch}.lock; mv {branch}.lock {branch}");
    after_swap(&fixture, "adopt", branch, &commit, "").expect(1, &[branch]);
    assert_eq!(fixture.sh("git log --format=%s; git status --short"), "user\nfirst\n");
    assert!(fixture.sh("hardpan status || :").contains("1 new commit"));
}

#[test]
fn a_lock_that_is_taken_midway_rolls_the_adoption_back() {
    let fixture = with_staged_commit();
    after_swap(&fixture, "adopt", ".git/index", "touch .git/refs/heads/main.lock", "")
        .expect(1, &["git is at work", "refs/heads/main.lock"]);
    assert_eq!(fixture.sh(STATE), "first\n");
}

#[test]
fn an_undo_is_refused_while_git_has_a_lock() {
    let fixture = with_staged_commit();
    fixture.sh("hardpan adopt; touch .git/index.lock");
    fixture.attempt("hardpan undo").expect(1, &["git is at work", "index.lock"]);
    assert_eq!(fixture.sh(STATE), "run\nfirst\n");

    fixture.sh("rm .git/index.lock; hardpan undo");
    assert_eq!(fixture.sh(STATE), "first\n");
}

#[test]
fn a_lock_file_outside_a_git_directory_is_an_ordinary_file() {
    let fixture = ordinary().with_repository();
    fixture.sh("echo old | tee index > index.lock");
    fixture.run("echo new > index");
    assert_eq!(fixture.sh("hardpan adopt >&2; cat index"), "new\n");
}
