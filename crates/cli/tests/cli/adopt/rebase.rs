//! Both sides have committed: `hardpan rebase`, the way out of its conflicts, and runs on such a stage.

use crate::fixture::{Ended, Fixture, Started, ordinary};

/// All that a user or a run can see of the repository and the files.
const STATE: &str = "git for-each-ref; git symbolic-ref HEAD; git ls-files -s; git worktree list
    git --no-optional-locks status --short; cat numbers; git count-objects";
const HISTORY: &str = "git fsck --strict --no-dangling; git log --format=%s; git status --short";

/// A stage, with or without a run that stays up.
enum Bench {
    Idle(Fixture),
    Running(Started),
}

impl std::ops::Deref for Bench {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        match self {
            Self::Idle(fixture) => fixture,
            Self::Running(run) => &run.fixture,
        }
    }
}

impl Bench {
    #[track_caller]
    fn inside(&self, script: &str) -> String {
        match self {
            Self::Idle(fixture) => fixture.run(script),
            Self::Running(run) => run.exec(script),
        }
    }
}

/// An idle and a running stage, for each staging method and each way of storing refs.
fn each_bench() -> impl Iterator<Item = Bench> {
    let kinds = [("overlay", false), ("copy", false), ("overlay", true), ("copy", true)];
    kinds.into_iter().flat_map(|(staging, has_reftables)| {
        [false, true].into_iter().map(move |is_running| {
            eprintln!("{staging}, reftables: {has_reftables}, running: {is_running}");
            let mut fixture = ordinary();
            fixture.staging = staging;
            let fixture =
                if has_reftables { fixture.with_reftables() } else { fixture.with_repository() };
            if is_running {
                Bench::Running(Started::new(fixture, ""))
            } else {
                Bench::Idle(fixture)
            }
        })
    })
}

/// A script that puts `word` on one line of the file `numbers`.
fn edit(line: u32, word: &str) -> String {
    format!("sed -i '{line}s/.*/{word}/' numbers")
}

fn commit(line: u32, word: &str) -> String {
    format!("{}; git commit -qam {word}", edit(line, word))
}

/// A repository in which the stage has committed on line 2, and the user on `line`.
fn diverged(line: u32) -> Fixture {
    let fixture = ordinary().with_repository();
    fixture.run(&commit(2, "run"));
    fixture.sh(&commit(line, "user"));
    fixture
}

/// Runs the commands that a rebase has printed, with an editor that runs `resolution` on each file.
fn follow(fixture: &Fixture, printed: &Ended, resolution: &str) -> Ended {
    let lines = printed.stdout.lines().skip(1).map(|line| format!("{line}\n"));
    let script = String::from_iter(lines);
    // As at a terminal, the next command is typed even if git has stopped at a conflict.
    fixture.attempt(&format!("set +e; EDITOR='sed -i {resolution}'\n{script}"))
}

/// Resolves a conflict between the words `run` and `user` as the word `both`.
const AS_BOTH: &str = "-e /^[<=>]/d -e /^user/d -e s/^run/both/";

#[test]
fn adopting_after_a_rebase_is_a_fast_forward_that_keeps_all_uncommitted_work() {
    for bench in each_bench() {
        bench.inside(&format!(
            "{}; echo own > own; git add own; git commit -qm own
            echo added > added; git add added; {}; echo loose > loose",
            commit(2, "run"),
            edit(6, "draft")
        ));
        bench.sh(&format!(
            "echo new > new; git add new; git rm -q src/one; {}
            echo indexed >> new; git add new; {}; echo untracked > untracked",
            commit(12, "user"),
            edit(12, "further")
        ));
        let live = bench.sh(STATE);

        bench.attempt("hardpan rebase").expect(0, &["rebased 2 commits onto the live main"]);
        assert_eq!(bench.sh(STATE), live);
        assert_eq!(
            bench.inside(HISTORY),
            "own\nrun\nuser\nfirst\nA  added\n M new\n M numbers\n?? loose\n?? untracked\n"
        );
        assert_eq!(bench.status()[0], "G .git main: 2 new commits");

        bench.sh("hardpan adopt");
        assert_eq!(
            bench.sh(HISTORY),
            "own\nrun\nuser\nfirst\nA  added\nM  new\n M numbers\n?? loose\n?? untracked\n"
        );
        assert_eq!(bench.sh("grep '[a-z]' numbers"), "run\ndraft\nfurther\n");
        assert_eq!(bench.sh("git show HEAD:numbers | grep '[a-z]'"), "run\nuser\n");
        assert_eq!(bench.status(), [""; 0]);
    }
}

#[test]
fn both_sides_can_go_on_committing_and_rebase_again() {
    for bench in each_bench() {
        for (line, turn) in [(2, "a"), (6, "b")] {
            bench.inside(&commit(line, &format!("run-{turn}")));
            bench.sh(&commit(line + 10, &format!("user-{turn}")));
            bench.sh("hardpan rebase");
        }
        bench.inside(&commit(12, "over"));
        bench.sh("hardpan adopt");
        assert_eq!(bench.sh(HISTORY), "over\nrun-b\nrun-a\nuser-b\nuser-a\nfirst\n");
        assert_eq!(bench.sh("grep '[a-z]' numbers"), "run-a\nrun-b\nover\nuser-b\n");
    }
}

#[test]
fn a_conflict_changes_nothing_and_the_printed_commands_resolve_it() {
    for bench in each_bench() {
        bench.inside(&format!("{}; echo loose > loose", commit(2, "run")));
        bench.sh(&format!("echo new > new; git add new; {}", commit(2, "user")));
        bench.sh(&format!("echo more >> new; {}", edit(15, "draft")));
        let look = || (bench.sh(STATE), bench.inside(STATE), bench.sh("hardpan diff"));
        let before = look();

        let printed = bench.attempt("hardpan rebase").expect(1, &["in numbers", "as it was"]);
        assert_eq!(look(), before);

        follow(&bench, &printed, AS_BOTH).expect(0, &["rebased 1 commit"]);
        assert_eq!(bench.sh(STATE), before.0);
        bench.sh("hardpan adopt");
        assert_eq!(bench.sh(HISTORY), "run\nuser\nfirst\n M new\n M numbers\n?? loose\n");
        assert_eq!(bench.sh("grep '[a-z]' numbers; git worktree list | wc -l"), "both\ndraft\n1\n");
        assert_eq!(bench.status(), [""; 0]);
    }
}

#[test]
fn a_resolution_that_is_half_done_is_not_taken() {
    let fixture = diverged(2);
    let report = fixture.attempt("cd src; hardpan rebase --json").expect_json(1);
    assert_eq!(report["outcome"], "conflict");
    assert_eq!(report["conflicts"][0], "numbers");
    let command = |step: usize| report["steps"][step]["command"].as_str().unwrap();

    fixture.sh(&format!("cd src; {}; fails {}", command(0), command(1)));
    fixture.attempt("hardpan status").expect(0, &["held: a rebase is being resolved"]);
    fixture.attempt("hardpan adopt").expect(1, &["held"]);
    fixture.sh("fails ls -d .hardpan-rebase-*");
    let printed = fixture.attempt("hardpan rebase").expect(1, &["is not finished"]);
    assert!(!printed.stdout.contains("rebase there"), "{printed:?}");
    follow(&fixture, &printed, AS_BOTH).expect(0, &["rebased 1 commit"]);
    fixture.sh("hardpan adopt");
    assert_eq!(fixture.sh(HISTORY), "run\nuser\nfirst\n");
}

#[test]
fn uncommitted_changes_that_conflict_are_committed_first() {
    let fixture = ordinary().with_repository();
    fixture.run(&format!("echo two > src/one; git commit -qam own; {}", edit(2, "run")));
    fixture.sh(&commit(2, "user"));

    let printed = fixture.attempt("hardpan rebase").expect(1, &["uncommitted changes to numbers"]);
    follow(&fixture, &printed, AS_BOTH).expect(1, &["the staged commits conflict"]);
    follow(&fixture, &fixture.attempt("hardpan rebase"), AS_BOTH).expect(0, &["rebased 2 commits"]);
    fixture.sh("hardpan adopt");
    assert_eq!(fixture.sh(HISTORY), "Work in progress\nown\nuser\nfirst\n");
}

#[test]
fn a_branch_that_a_run_has_joined_with_git_is_a_fast_forward() {
    for (join, history) in [("rebase -q", "run\nuser\nfirst\n"), ("merge -q -m merge", "merge\n")] {
        for bench in each_bench().step_by(3) {
            bench.inside(&commit(2, "run"));
            let live = bench.sh(&format!("{}; git rev-parse HEAD", commit(12, "user")));
            bench.inside(&format!("git reset -q --hard; git {join} {live}"));
            bench.sh(&format!("hardpan adopt; git merge-base --is-ancestor {} HEAD", live.trim()));
            assert!(bench.sh("git log --format=%s").starts_with(history));
            assert_eq!(bench.sh("git status --short; grep '[a-z]' numbers"), "run\nuser\n");
        }
    }
}

#[test]
fn a_join_that_reverts_the_users_commit_is_still_a_conflict() {
    for join in
        ["git merge -q -s ours -m merge $live", "git reset -q --soft $live; git commit -qm run"]
    {
        let fixture = diverged(12);
        let live = fixture.sh("git rev-parse HEAD");
        fixture.run(&format!("live={live}{join}"));
        fixture.attempt("hardpan adopt").expect(1, &["would undo a live change to numbers"]);
        assert_eq!(fixture.sh("git rev-parse HEAD"), live);
        assert_eq!(fixture.sh("grep -c user numbers"), "1\n");
    }
}

#[test]
fn what_the_user_takes_back_after_a_rebase_does_not_return() {
    let fixture = diverged(12);
    fixture.sh(&format!("hardpan rebase; {}; hardpan adopt", edit(12, "12")));
    assert_eq!(fixture.sh("grep '[a-z]' numbers"), "run\n");

    let fixture = diverged(12);
    fixture.sh("hardpan rebase; git reset -q --hard HEAD~");
    fixture.attempt("hardpan status").expect(0, &["both sides have moved main"]);
    fixture.sh("hardpan rebase; hardpan adopt");
    assert_eq!(fixture.sh(&format!("{HISTORY}; grep '[a-z]' numbers")), "run\nfirst\nrun\n");
}

#[test]
fn only_the_stages_own_commits_are_replayed_on_a_rewritten_branch() {
    let fixture = ordinary().with_repository();
    fixture.sh(&commit(12, "old"));
    fixture.run(&commit(2, "run"));
    fixture.sh(&format!("{} --amend; hardpan rebase; hardpan adopt", commit(12, "new")));
    assert_eq!(
        fixture.sh(&format!("{HISTORY}; grep '[a-z]' numbers")),
        "run\nnew\nfirst\nrun\nnew\n"
    );
}

#[test]
fn a_staged_edit_follows_a_file_that_the_user_has_renamed() {
    let fixture = ordinary().with_repository();
    fixture.run(&commit(2, "run"));
    fixture.sh("git mv numbers 'src/a b'; git commit -qm user; hardpan rebase; hardpan adopt");
    assert_eq!(fixture.sh(&format!("{HISTORY}; sed -n 2p 'src/a b'")), "run\nuser\nfirst\nrun\n");
}

#[test]
fn a_linked_worktree_and_a_named_stage_are_rebased() {
    let mut fixture = ordinary().with_repository();
    fixture.sh("git worktree add -q ../linked");
    fixture.workspace.set_file_name("linked");
    fixture.attempt_run("--name other", &commit(2, "run")).expect(0, &[]);
    fixture.sh(&commit(2, "user"));

    fixture.attempt("hardpan status --name other").expect(0, &["`hardpan rebase --name other`"]);
    let printed = fixture.attempt("hardpan rebase --name other").expect(1, &[]);
    follow(&fixture, &printed, AS_BOTH).expect(0, &["rebased 1 commit onto the live linked"]);
    fixture.sh("hardpan adopt --name other");
    assert_eq!(fixture.sh(HISTORY), "run\nuser\nfirst\n");
    assert_eq!(fixture.sh("cd ../project; git log --format=%s; git status --short"), "first\n");
}

#[test]
fn hooks_and_settings_do_not_get_in_the_way_and_holds_still_apply() {
    let fixture = ordinary().with_repository();
    fixture.run(&format!("echo 'use nix' > .envrc; git add .envrc; {}", commit(2, "run")));
    fixture.sh(&commit(12, "user"));
    fixture.run(
        "for hook in pre-rebase reference-transaction post-checkout post-index-change; do
            printf '#!/bin/sh\ntouch hooked; exit 1\n' > .git/hooks/$hook; chmod +x .git/hooks/$hook
        done
        git config core.editor false; git config core.pager false; git config commit.gpgSign true",
    );

    let report = fixture.json("hardpan rebase --json");
    assert_eq!((&report["outcome"], &report["commits"]), (&"rebased".into(), &1.into()));
    assert_eq!(report["onto"], fixture.sh("git rev-parse HEAD").trim());
    fixture.run("fails test -e hooked");

    fixture.attempt("hardpan adopt").expect(0, &["held"]);
    assert_eq!(fixture.sh("git log --format=%s"), "user\nfirst\n");
    assert!(!fixture.has(".envrc"));
    fixture.sh("hardpan adopt .envrc .git");
    assert_eq!(fixture.sh(HISTORY), "run\nuser\nfirst\n");
}

#[test]
fn a_staged_merge_is_joined_by_the_printed_merge() {
    let fixture = ordinary().with_repository();
    fixture.run(&format!(
        "git switch -qc topic; {}; git switch -q main; git merge -q --no-ff -m merge topic",
        commit(2, "run")
    ));
    fixture.sh(&commit(2, "user"));
    let printed =
        fixture.attempt("hardpan rebase").expect(1, &["a merge among the staged commits"]);
    follow(&fixture, &printed, AS_BOTH).expect(0, &["rebased 3 commits"]);
    fixture.sh("hardpan adopt");
    assert_eq!(fixture.sh("git log -1 --format=%s HEAD^2; git status --short"), "user\n");
    assert_eq!(fixture.sh("grep '[a-z]' numbers"), "both\n");
}

#[test]
fn what_cannot_be_rebased_is_refused_and_stays_staged() {
    for (staged, live, reason) in [
        (":", "git switch -qc other", "the live working tree has switched branch"),
        ("git switch -qc other", ":", "main is not checked out on both sides"),
        ("git reset -q --soft HEAD~; git commit -q --amend -m other", ":", "has rewritten"),
    ] {
        let fixture = diverged(12);
        fixture.run(staged);
        fixture.sh(live);
        let before = fixture.sh("hardpan diff");
        fixture.attempt("hardpan rebase").expect(2, &[reason, "hardpan adopt"]);
        assert_eq!(fixture.sh("hardpan diff"), before);
    }
}

#[test]
fn a_frozen_run_has_to_be_stopped_first() {
    let run = Started::by(ordinary().with_repository(), "hardpan start --frozen --json");
    run.exec(&commit(2, "run"));
    run.sh(&commit(12, "user"));
    run.attempt("hardpan rebase").expect(2, &["does not see the live commits", "hardpan stop"]);
    run.sh("hardpan stop; hardpan rebase; hardpan adopt");
    assert_eq!(run.sh(HISTORY), "run\nuser\nfirst\n");
}

#[test]
fn there_is_nothing_to_rebase_unless_both_sides_have_committed() {
    let fixture = ordinary();
    fixture.attempt("hardpan rebase").expect(0, &["nothing to rebase"]);
    let fixture = fixture.with_repository();
    fixture.run(&commit(2, "run"));
    assert_eq!(fixture.json("hardpan rebase --json")["outcome"], "not-needed");
    fixture.attempt("hardpan rebase --name missing").expect(2, &["no stage"]);
}

#[test]
fn each_command_points_to_rebase_and_a_run_still_starts() {
    let fixture = diverged(12);
    for (command, code) in [
        ("hardpan status", 0),
        ("hardpan status --json", 0),
        ("hardpan run -- true", 0),
        ("hardpan start; hardpan stop", 0),
        ("hardpan adopt --json", 1),
        ("hardpan adopt", 1),
    ] {
        fixture.attempt(command).expect(code, &["`hardpan rebase`"]);
    }
    // The adoption has taken the file, and left the commit.
    fixture.sh("hardpan rebase; hardpan adopt");
    assert_eq!(fixture.sh(HISTORY), "run\nuser\nfirst\n");
}

#[test]
fn a_staged_index_follows_the_users_commits_into_the_next_run() {
    for bench in each_bench().step_by(2) {
        bench.inside("echo own > own; git add own");
        bench.sh(&commit(12, "user"));
        assert_eq!(bench.inside("git status --short; git commit -qm run"), "A  own\n");
        bench.sh("hardpan adopt");
        assert_eq!(bench.sh(HISTORY), "run\nuser\nfirst\n");
    }
}

#[test]
fn a_run_whose_index_cannot_follow_a_commit_stays_on_the_old_one() {
    for bench in each_bench().skip(1).step_by(2) {
        for set_up in [":", "git pack-refs --all"] {
            bench.sh(&format!("git reset -q --hard $(git rev-list --max-parents=0 @); {set_up}"));
            bench.inside(&format!("{}; git add numbers", edit(2, "run")));
            bench.sh(&commit(12, "user"));
            assert_eq!(bench.inside("git commit -qm run; git log --format=%s"), "run\nfirst\n");
            bench.sh("hardpan rebase; hardpan adopt");
            assert_eq!(bench.sh(HISTORY), "run\nuser\nfirst\n");
            assert_eq!(bench.sh("grep '[a-z]' numbers"), "run\nuser\n");
        }
    }
}

#[test]
fn such_a_run_follows_once_it_has_given_up_its_index_and_leaves_no_change() {
    for bench in each_bench().skip(1).step_by(2) {
        bench.inside(&format!("{}; git add numbers", edit(2, "run")));
        bench.sh(&commit(12, "user"));
        assert_eq!(bench.inside("git log --format=%s"), "first\n");
        bench.sh("hardpan discard");
        assert_eq!(bench.inside(HISTORY), "user\nfirst\n");
        bench.attempt("hardpan stop").expect(0, &["Nothing is staged"]);
    }
}

#[test]
fn a_switch_to_another_branch_and_back_is_no_conflict() {
    for bench in each_bench().skip(1).step_by(2) {
        bench.sh(&format!("git switch -qc other; {}; git switch -q main", commit(18, "other")));
        bench.inside(&commit(2, "run"));
        bench.sh("git switch -q other; hardpan exec true; git switch -q main; hardpan exec true");
        assert!(!bench.sh("hardpan status").contains("conflict"));
        bench.sh(&format!("{}; hardpan rebase; hardpan adopt", commit(10, "user")));
        assert_eq!(bench.sh(HISTORY), "run\nuser\nfirst\n");
    }
}

#[test]
fn a_commit_from_an_index_that_could_not_follow_is_a_conflict() {
    let fixture = ordinary().with_repository();
    fixture.run(&format!("{}; git add numbers", edit(2, "run")));
    fixture.sh(&format!("echo two > src/one; {}", commit(12, "user")));
    fixture.attempt_run("", "git commit -qm run").expect(0, &["your repository has changed"]);
    fixture.attempt("hardpan adopt").expect(1, &["would undo a live change"]);
    assert_eq!(fixture.sh("git log --format=%s; cat src/one"), "user\nfirst\ntwo\n");
}

#[test]
fn a_run_says_at_its_end_that_a_rebase_is_due_and_nothing_once_that_is_done() {
    let fixture = ordinary().with_repository();
    let paused = fixture.pause_run("", &commit(2, "run"), ":");
    fixture.sh(&commit(12, "user"));
    paused.resume().expect(0, &["`hardpan rebase`"]);

    assert_eq!(fixture.attempt("hardpan rebase").expect(0, &[]).stderr, "");
    let said = fixture.attempt_run("", ":").expect(0, &[]).stderr;
    assert!(!said.contains("rebase") && !said.contains("sees the staged"), "{said}");
}

#[test]
fn commits_that_both_sides_have_pulled_are_not_replayed() {
    let fixture = ordinary().with_repository();
    fixture.sh(&format!("git switch -qc theirs; {}; git switch -q main", commit(12, "pulled")));
    fixture.run(&format!("git merge -q theirs; {}", commit(12, "run")));
    fixture.sh("git merge -q theirs; hardpan rebase; hardpan adopt");
    assert_eq!(fixture.sh(HISTORY), "run\npulled\nfirst\n");
}

#[test]
fn a_rebase_can_be_adopted_undone_and_adopted_again() {
    for bench in each_bench().step_by(3) {
        bench.inside(&commit(2, "run"));
        bench.sh(&commit(2, "user"));
        follow(&bench, &bench.attempt("hardpan rebase"), AS_BOTH).expect(0, &[]);
        bench.sh("hardpan adopt; hardpan undo");
        assert_eq!(bench.sh(&format!("{HISTORY}; sed -n 2p numbers")), "user\nfirst\nuser\n");
        bench.sh("hardpan adopt");
        assert_eq!(bench.sh(&format!("{HISTORY}; sed -n 2p numbers")), "run\nuser\nfirst\nboth\n");
    }
}

#[test]
fn a_file_that_both_sides_have_added_or_one_has_deleted_is_resolved_too() {
    for (staged, live) in
        [("echo run > added", "echo user > added"), ("echo run > src/one", "git rm -q src/one")]
    {
        let fixture = ordinary().with_repository();
        fixture.sh("echo > src/kept; git add src; git commit -q --amend -m first");
        fixture.run(&format!("{staged}; git add -A; git commit -qm run"));
        fixture.sh(&format!("{live}; git add -A; git commit -qm user"));
        follow(&fixture, &fixture.attempt("hardpan rebase"), AS_BOTH).expect(0, &[]);
        fixture.sh("hardpan adopt");
        assert_eq!(fixture.sh(HISTORY), "run\nuser\nfirst\n");
    }
}

#[test]
fn a_run_without_namespaces_is_rebased() {
    let run = Started::by(ordinary().with_repository(), "hardpan start --floor landlock --json");
    run.exec(&commit(2, "run"));
    run.sh(&commit(12, "user"));
    run.sh("hardpan rebase; hardpan adopt");
    assert_eq!(run.sh(HISTORY), "run\nuser\nfirst\n");
}

#[test]
fn settings_that_are_set_aside_stay_staged_and_held() {
    let fixture = ordinary().with_repository();
    let settings = ".claude/settings.json";
    fixture
        .run(&format!("mkdir .claude; echo {{}} > {settings}; git add -A; {}", commit(2, "run")));
    fixture.sh(&format!("{}; hardpan rebase", commit(12, "user")));
    fixture.attempt("hardpan adopt").expect(0, &["held"]);
    assert!(!fixture.has(settings));
    fixture.sh(&format!("hardpan adopt {settings} .git"));
    assert_eq!(fixture.sh(HISTORY), "run\nuser\nfirst\n");
}
