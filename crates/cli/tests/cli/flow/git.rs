//! The user's commits and branch switches.

use super::LISTING;
use crate::fixture::{Fixture, MAKE_OBJECT_FOLDERS, Started, each_staging};

const STATE: &str =
    "git symbolic-ref -q HEAD || :; git rev-parse HEAD; git for-each-ref; git stash list
    git ls-files -s; git --no-optional-locks status --short; git fsck --strict --no-dangling 2>&1";

/// A run for each user, each staging method, and each way of storing refs.
fn each_run() -> impl Iterator<Item = Started> {
    let formats: [fn(Fixture) -> Fixture; 2] = [Fixture::with_repository, Fixture::with_reftables];
    formats
        .into_iter()
        .flat_map(|format| each_staging().map(move |fixture| Started::new(format(fixture), "")))
}

#[test]
fn each_git_command_outside_reaches_the_run_and_is_no_change_of_its() {
    for run in each_run() {
        for command in [
            "echo 21 >> numbers; git add numbers",
            "git commit -qm second",
            "git switch -qc topic/one; mkdir lib; echo lib > lib/file; git rm -rq src; git add .; git commit -qm third",
            "git switch -q main",
            "git tag -am note v1; echo 22 >> numbers; git stash -q",
            "git gc -q --prune=now",
            "git merge -q topic/one; git branch -qd topic/one; git branch topic",
            "git stash pop -q; git commit -qa --amend -m amended",
            "git reset -q --hard HEAD~; git tag -d v1",
            "git switch -q --detach HEAD~",
        ] {
            run.exec(&format!("{STATE}; git status"));
            run.sh(command);
            run.sees_as_live(STATE);
            run.sees_as_live(LISTING);
            assert_eq!(run.status(), [""; 0], "{command}");
        }
        run.sh("hardpan stop");
        assert_eq!(run.status(), [""; 0]);
    }
}

#[test]
fn a_repository_that_the_run_has_deleted_does_not_get_its_refs_back() {
    for fixture in each_staging() {
        let run = Started::new(fixture.with_repository(), "");
        run.exec("git commit -q --allow-empty -m own; git tag v1");
        // Once this has arrived, the flow has seen all that the run did before.
        for (step, script) in
            ["true", "rm -rf .git/refs", "test ! -e .git/refs; rm -rf .git"].into_iter().enumerate()
        {
            run.exec(script);
            run.sh(&format!("sleep 0.1; echo {step} > numbers"));
            run.sees_as_live("cat numbers");
        }
        run.exec("test ! -e .git");
    }
}

#[test]
fn the_run_commits_on_top_of_a_live_commit_and_may_even_take_that_back() {
    for run in each_run() {
        run.exec("echo own > own; git add own");
        run.sh("echo user > src/one; git commit -qam user");
        run.sees("git log -1 --format=%s; git status --short", "user\nA  own\n");

        run.exec("echo run > src/one; git commit -qam run");
        assert_eq!(run.status(), ["G .git main: 1 new commit", "A own +1", "M src/one +1 -1"]);
        run.sh("hardpan adopt");
        assert_eq!(
            run.sh("git log --format=%s; git status --short; cat src/one"),
            "run\nuser\nfirst\nrun\n"
        );

        // The two take turns for as long as they like.
        for turn in 1..=2 {
            run.sh(&format!("echo {turn} > users; git add users; git commit -qm user{turn}"));
            run.sees_as_live(STATE);
            run.exec(&format!("echo {turn} > own; git commit -qam run{turn}"));
            run.sh("hardpan adopt");
            run.sees_as_live(STATE);
        }
        assert_eq!(run.sh("git log -4 --format=%s"), "run2\nuser2\nrun1\nuser1\n");
        assert_eq!(run.status(), [""; 0]);
    }
}

#[test]
fn a_commit_arrives_in_folders_of_objects_that_the_run_has_made_first() {
    for run in each_run() {
        run.exec(MAKE_OBJECT_FOLDERS);
        run.sh("echo user > src/one; git commit -qam user");
        run.sees_as_live(STATE);
    }
}

#[test]
fn a_branch_that_both_have_moved_stays_the_runs_and_other_refs_flow_in() {
    for run in each_run() {
        run.exec("echo run > own; git add own; git commit -qm run");
        run.sh("echo user > src/one; git commit -qam user; git tag v1");
        run.sees(
            "git log -1 --format=%s v1; git log --format=%s; cat src/one",
            "user\nrun\nfirst\nuser\n",
        );
        run.attempt("hardpan status").expect(0, &["both sides have moved main"]);

        run.sh("hardpan discard .git");
        run.sees("git log --format=%s; git status --short", "user\nfirst\n?? own\n");
        assert_eq!(run.status(), ["A own +1"]);
    }
}

#[test]
fn the_live_branch_moves_while_the_run_works_on_its_own() {
    for run in each_run() {
        run.exec("git switch -qc agent; echo run > own; git add own; git commit -qm run");
        run.sh("echo user > src/one; git commit -qam user");
        run.sees("git log -1 --format=%s main; git branch --show-current", "user\nagent\n");
    }
}

#[test]
fn a_commit_that_lacks_the_users_is_never_adopted_over_it() {
    for run in each_run() {
        run.exec("sed -i 1s/.*/run/ numbers");
        run.status();
        run.sh("sed -i 1s/.*/user/ numbers; git commit -qam user");
        run.sees("git log -1 --format=%s", "user\n");

        // The run's file clashed, so this commit has the live tip as its parent, and reverts it.
        run.exec("git commit -qam run");
        run.attempt("hardpan adopt").expect(1, &["it would undo a live change to numbers"]);
        assert_eq!(run.sh("git log -1 --format=%s; head -n 1 numbers"), "user\nuser\n");
    }
}

#[test]
fn a_lock_of_the_users_git_does_not_outlast_it_in_the_run() {
    for run in each_run() {
        // From the second time on, the flow has a record of that name.
        for _ in 0..2 {
            run.sh("touch .git/index.lock");
            run.exec("ls .git/index.lock 2>&1 || :");
            run.sh("rm .git/index.lock");
            run.sees("echo own >> own; git add own && echo added", "added\n");
        }
    }
}

#[test]
fn refs_that_move_and_return_between_two_steps_of_the_flow_end_as_the_live_ones() {
    for run in each_run() {
        let back = "git switch -q main; git branch -qD passing";
        run.looks_between_steps("git switch -qc passing", "git rev-parse HEAD", back);
        run.sees_as_live(&format!("git rev-parse -q --verify passing || :; {STATE}"));
        assert_eq!(run.status(), [""; 0]);
    }
}

#[test]
fn edits_and_commits_flow_into_a_linked_worktree() {
    for fixture in each_staging() {
        let mut fixture = fixture.with_repository();
        fixture.sh("git worktree add -q ../linked");
        fixture.workspace.set_file_name("linked");
        let run = Started::new(fixture, "");

        run.exec(STATE);
        run.sh("echo user > src/one; git commit -qam user; cd ../project; git commit -q --allow-empty -m main");
        run.sees_as_live(STATE);
        assert_eq!(run.status(), [""; 0]);

        run.exec("echo run > src/one; git commit -qam run");
        run.sh("hardpan adopt");
        assert_eq!(run.sh("git log --format=%s; git status --short"), "run\nuser\nfirst\n");
        assert_eq!(run.status(), [""; 0]);
    }
}

#[test]
fn a_discard_leaves_nothing_in_a_folder_of_objects_that_both_sides_have_packed() {
    for run in each_run() {
        run.sh("echo loose | git hash-object -w --stdin");
        run.exec("git prune");
        run.sh("git prune");
        // The ids of both objects begin with b6.
        run.exec("echo 16 | git hash-object -w --stdin");
        run.sh("hardpan discard");
        assert_eq!(run.status(), [""; 0]);
    }
}

#[test]
fn git_in_the_run_notices_an_edit_that_kept_the_size_and_the_second() {
    for run in each_run() {
        // Early in a second, so that the two writes fall in the same one.
        run.exec(
            "until [ $(date +%N) -lt 300000000 ]; do sleep 0.05; done
            echo 111 > src/one; git add src/one; echo 222 > src/one",
        );
        run.sh("hardpan adopt .git; sleep 1; echo new > new; git add new");
        assert_eq!(run.exec("git diff --name-only"), "src/one\n");
    }
}

#[test]
fn git_in_the_run_notices_such_an_edit_in_the_runs_first_second() {
    for fixture in each_staging() {
        let fixture = fixture.with_repository();
        fixture.sh("until [ $(date +%N) -lt 200000000 ]; do sleep 0.02; done
            echo 111 > src/one; git add src/one");
        let run = Started::new(fixture, "");
        run.exec("echo 222 > src/one");
        run.sh("sleep 1; echo new > new; git add new");
        assert_eq!(run.exec("git diff --name-only"), "src/one\n");
    }
}

#[test]
fn a_commit_that_had_to_wait_arrives_with_no_further_event() {
    for run in each_run().take(2) {
        run.exec("true");
        run.suspend_between_steps();
        // The index is open for writing under a name that is not watched.
        run.sh(&format!(
            "echo user > src/one; git commit -qam user; ln .git/index ../index; exec 9>> ../index
            kill -CONT {}; hardpan exec true; sleep 0.5",
            run.pid
        ));
        run.sees("git log -1 --format=%s", "user\n");
        assert_eq!(run.exec("git --no-optional-locks status --short"), "");
    }
}

#[test]
fn refs_arrive_once_the_runs_git_has_let_go_of_its_lock() {
    for run in each_run() {
        for more in [":", "git commit -qm more --allow-empty; git pack-refs --all"] {
            run.exec("lock=.git/reftable/tables.list.lock; [ -d .git/reftable ] || lock=.git/$(git symbolic-ref HEAD).lock
                touch $lock; echo $lock > /tmp/lock");
            run.sh("echo user >> src/one; git commit -qam user");
            // The index goes first, so the refs have been tried by now.
            run.sees_as_live("git ls-files -s");
            run.sh(more);

            run.exec("rm $(cat /tmp/lock)");
            run.sees_as_live("git log --format=%s; git --no-optional-locks status --short");
            assert_eq!(run.status(), [""; 0]);
        }
    }
}

#[test]
fn a_commit_that_the_run_has_seen_is_not_taken_for_one_that_it_missed() {
    for run in each_run() {
        run.sh("sed -i 5s/.*/seen/ numbers; git commit -qam seen");
        run.sees("git log -1 --format=%s", "seen\n");
        run.exec("sed -i 5s/.*/run/ numbers; git commit -qam run");
        // This has the flow keep the base, and then the run is behind in that file for a while.
        assert_eq!(run.status().len(), 2);
        run.sh("sed -i 5s/.*/user/ numbers");
        run.comes_to("hardpan status 2>/dev/null | grep -c '^ C numbers'", "1\n");
        run.exec("git commit -qm more --allow-empty");
        run.sh("hardpan status; git checkout -q numbers; hardpan adopt");
        assert_eq!(run.sh("git log --format=%s; git status --short"), "more\nrun\nseen\nfirst\n");
    }
}
