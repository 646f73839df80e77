//! A repository is shown and adopted by what happened in it.

use crate::fixture::{Fixture, each_staging, ordinary};

pub(super) const COMMIT: &str = "commit() { echo $1 > $1; git add $1; git commit -qm $1; }";

/// One for each user and staging method, and one with reftables.
pub(super) fn repositories() -> impl Iterator<Item = Fixture> {
    with_loose_refs().chain(std::iter::once_with(|| ordinary().with_reftables()))
}

fn with_loose_refs() -> impl Iterator<Item = Fixture> {
    each_staging().map(Fixture::with_repository)
}

/// The history of `branch`, after checking that the repository is sound.
#[track_caller]
pub(super) fn log(fixture: &Fixture, branch: &str) -> String {
    fixture
        .sh(&format!(
            "git fsck --full --strict --no-dangling >&2; git log --format=%s {branch} | xargs"
        ))
        .trim()
        .to_owned()
}

#[test]
fn git_work_is_one_line_and_is_adopted_as_it_was_done() {
    let state = "git for-each-ref --format='%(refname) %(objectname)'; git symbolic-ref HEAD; git status --short; git stash list; git reflog";
    for fixture in repositories() {
        fixture.sh("git branch old; git tag v0; git pack-refs --all");
        for (work, events) in [
            ("commit a; commit b", "main: 2 new commits"),
            ("git commit -q --amend -m amended", "main: 1 commit dropped, 1 new commit"),
            (
                "git checkout -qb topic/x; commit c",
                "HEAD: now topic/x; topic/x: new branch, 1 new commit",
            ),
            (
                "git branch -qD old; git tag -d v0; git tag -am v1 v1",
                "old: deleted; tags/v0: deleted; tags/v1: new",
            ),
            ("echo d > d; git add d", "index changed"),
            ("git stash -q", "stash: new"),
            ("commit e; git gc -q --prune=now", "topic/x: 1 new commit"),
        ] {
            let before = fixture.sh(state);
            let inside = fixture.run(&format!("{COMMIT}; ({work}) >&2; {state}"));
            assert_eq!(fixture.status()[0], format!("G .git {events}"));
            for (decision, expected) in [("adopt", &inside), ("undo", &before), ("adopt", &inside)]
            {
                assert_eq!(
                    fixture.sh(&format!("hardpan {decision} >&2; {state}")),
                    *expected,
                    "{work}, then {decision}"
                );
                log(&fixture, "HEAD");
            }
            assert_eq!(fixture.status(), [""; 0], "{work}");
        }
    }
}

#[test]
fn naming_one_file_of_a_repository_adopts_all_of_it() {
    for fixture in with_loose_refs() {
        fixture.run(&format!("{COMMIT}; commit a"));
        fixture.sh("hardpan adopt .git/refs/heads/main");
        assert_eq!(
            (log(&fixture, "main"), fixture.status()),
            ("a first".into(), vec!["A a +1".into()])
        );
    }
}

#[test]
fn if_both_sides_moved_a_branch_no_commit_is_lost() {
    for fixture in repositories() {
        fixture.run(&format!("{COMMIT}; commit staged"));
        fixture.sh(&format!("{COMMIT}; commit live; git gc -q"));
        fixture
            .attempt("run true")
            .expect(0, &["you and a run have both committed on main", "hardpan rebase"]);
        fixture
            .attempt("hardpan adopt")
            .expect(1, &["both sides have moved main", "on the new branch hardpan-main-"]);
        assert_eq!(
            [log(&fixture, "main"), log(&fixture, "--branches=hardpan-*")],
            ["live first", "staged first"]
        );
        assert_eq!(fixture.sh("git status --short"), "?? staged\n");

        fixture.sh("git branch -qD $(git branch --list 'hardpan-*'); hardpan adopt --force");
        assert_eq!(
            [log(&fixture, "main"), log(&fixture, "--branches=hardpan-*")],
            ["staged first", "live first"]
        );
        assert_eq!(fixture.status(), [""; 0]);
    }
}

#[test]
fn a_commit_made_during_the_run_is_kept_too() {
    for fixture in repositories() {
        let paused = fixture.pause_run("", &format!("{COMMIT}; commit staged"), "");
        fixture.sh(&format!("{COMMIT}; commit live"));
        paused.resume().expect(0, &[]);
        fixture.attempt("hardpan adopt").expect(1, &["both sides have moved main"]);
        assert_eq!(
            [log(&fixture, "main"), log(&fixture, "--branches=hardpan-*")],
            ["live first", "staged first"]
        );
        assert_eq!(
            fixture.sh("hardpan discard .git >&2; run git log --format=%s"),
            "live\nfirst\n"
        );
    }
}

#[test]
fn work_on_other_branches_and_paths_is_no_conflict() {
    for fixture in repositories() {
        fixture.sh("git worktree add -q ../linked -b side");
        fixture.run(&format!("{COMMIT}; commit staged; git gc -q --prune=now"));
        fixture.sh(&format!("{COMMIT}; (cd ../linked; commit side); git pack-refs --all; echo added > added; git add added"));
        fixture.attempt("run true").expect(0, &["your repository has changed"]);
        fixture.sh("hardpan adopt");
        assert_eq!([log(&fixture, "main"), log(&fixture, "side")], ["staged first", "side first"]);
        assert_eq!(fixture.sh("git status --short"), "A  added\n");
    }
}

#[test]
fn a_live_git_status_blocks_neither_a_run_nor_an_adoption_nor_an_undo() {
    for fixture in repositories() {
        fixture.run(&format!("{COMMIT}; commit staged"));
        let refresh = "cp .git/index ../index; touch -d \"$(( $$ % 1000 + 1 )) days ago\" numbers; git status; fails cmp .git/index ../index";
        fixture.sh(&format!("{refresh}; run true; hardpan adopt"));
        fixture.sh(&format!("{refresh}; hardpan undo"));
        assert_eq!(
            (log(&fixture, "main"), fixture.sh("git status --short")),
            ("first".into(), String::new())
        );
    }
}

#[test]
fn damage_to_a_repository_is_never_adopted() {
    let newest = "object() { id=$(git rev-parse $1); echo .git/objects/$(echo $id | cut -c1-2)/$(echo $id | cut -c3-); }";
    for fixture in with_loose_refs() {
        for damage in [
            "rm -rf .git/objects",
            "file=$(object HEAD); rm -f $file; echo junk > $file",
            "commit a; rm -f $(object HEAD:a)",
            "commit a; file=$(object HEAD:a); cp -f $(object HEAD:numbers) $file",
            "commit a; git gc -q; chmod +w .git/objects/pack/*.pack; truncate -s -30 .git/objects/pack/*.pack",
            "echo $(git rev-parse HEAD | tr 0-9a-e 1-9a-f) > .git/refs/heads/main",
            "echo $(git rev-parse HEAD:numbers) > .git/refs/heads/main",
            "echo junk > .git/index",
            "rm .git/HEAD",
            "rm -r .git/refs; ln -s /tmp .git/refs",
            "mkfifo .git/refs/heads/pipe",
        ] {
            fixture.run(&format!("{COMMIT}; {newest}; {damage}"));
            let ended = fixture.attempt("hardpan adopt");
            // The link is held, which leaves only the deletion of the checked-out branch.
            let reason = if damage.contains("ln -s") { "is checked out" } else { "would damage" };
            assert!(
                ended.code == 0 && ended.stdout.contains("nothing is staged")
                    || ended.code == 1 && ended.stdout.contains(reason),
                "{damage}: {ended:#?}"
            );
            assert_eq!(log(&fixture, "main"), "first", "{damage}");
            fixture.sh("hardpan discard; rm -f a");
        }
    }
}

#[test]
fn an_index_or_reflog_that_cannot_be_read_is_not_taken_for_a_missing_one() {
    // hardpan reads at most 512 MiB of either, whoever runs it.
    let too_large = "truncate -s 513M";
    for file in ["index", "logs/HEAD"] {
        let fixture = ordinary().with_repository();
        fixture.run(&format!("{COMMIT}; commit a; {too_large} .git/{file}"));
        let refused = fixture.attempt("hardpan adopt").expect(1, &[]);
        assert!(refused.stdout.contains(&format!("{file} is not what git")), "{refused:#?}");
        assert_eq!(log(&fixture, "main"), "first", "{file}");
    }

    let fixture = ordinary().with_repository();
    fixture.run(&format!("{COMMIT}; commit a"));
    fixture.sh("chmod 0 .git/logs/HEAD");
    let refused = fixture.attempt("hardpan adopt").expect(1, &[]);
    assert!(refused.stdout.contains("logs/HEAD"), "{refused:#?}");

    fixture.sh("chmod 644 .git/logs/HEAD; hardpan adopt");
    assert_eq!(log(&fixture, "main"), "a first");
}

#[test]
fn a_hold_on_any_of_its_state_holds_the_repository_whole() {
    let rule = |path| format!("printf '[files]\\nhold = [\"{path}\"]' > ../hardpan.toml");
    for hold in [
        "touch ~/.bashrc; chmod 0 ~/.bashrc".to_owned(),
        rule("project/.git/objects"),
        rule("project/.git/refs"),
        rule("project/.git/index"),
    ] {
        let fixture = ordinary().with_repository();
        fixture.run(&format!("{COMMIT}; commit a"));
        fixture.sh(&hold);
        let status = fixture.status();
        assert!(status[0].starts_with("! .git main: 1 new commit held"), "{hold}: {status:?}");

        fixture.sh("hardpan adopt; hardpan adopt .git/logs/HEAD");
        assert_eq!(log(&fixture, "main"), "first", "{hold}");
        fixture.sh("hardpan adopt .git");
        assert_eq!(log(&fixture, "main"), "a first", "{hold}");
    }
}

#[test]
fn naming_the_one_held_ref_adopts_it_with_its_objects() {
    let fixture = ordinary().with_repository();
    fixture.run(&format!("{COMMIT}; commit a"));
    fixture.envelope("[files]\nhold = ['.git/refs/heads/main']");
    fixture.attempt("hardpan status").expect(0, &["held: refs/heads/main: `hold` at"]);
    fixture.sh("hardpan adopt .git/refs/heads/main");
    assert_eq!(log(&fixture, "main"), "a first");
}

#[test]
fn a_held_file_that_git_would_not_write_does_not_come_with_the_repository() {
    for file in ["logs/hardpan.toml", "logs/refs/.envrc", "reftable/hardpan.toml"] {
        let fixture = ordinary().with_repository();
        let path = format!(".git/{file}");
        fixture.run(&format!("{COMMIT}; commit a; mkdir -p $(dirname {path}); touch {path}"));
        fixture.sh("hardpan adopt .git");
        assert_eq!(log(&fixture, "main"), "a first", "{file}");
        assert!(!fixture.has(&path), "{file}");
    }
}

#[test]
fn no_ref_is_adopted_without_objects_that_are_denied() {
    let fixture = ordinary().with_repository();
    fixture.run(&format!("{COMMIT}; commit a"));
    fixture.envelope("[files]\ndeny_write = ['.git/objects']");
    fixture.attempt("hardpan adopt").expect(0, &["denied"]);
    assert_ne!(fixture.attempt("hardpan adopt .git").code, 0);
    assert_eq!(log(&fixture, "main"), "first");
}

#[test]
fn the_hosts_git_is_never_started() {
    for fixture in repositories() {
        let traced = "strace -f -o ../trace -e trace=execve";
        fixture.run(&format!("{COMMIT}; commit a"));
        for command in ["status", "diff", "adopt", "undo", "discard"] {
            assert_eq!(
                fixture.sh(&format!("{traced} hardpan {command} >&2; grep -c execve ../trace")),
                "1\n"
            );
        }
    }
}

#[test]
fn a_new_repository_comes_whole_and_a_deleted_one_stays_if_it_has_moved_on() {
    for fixture in each_staging() {
        fixture.run(&format!("{COMMIT}; git init -q sub; cd sub; commit a"));
        assert!(fixture.status().contains(&"G sub/.git new repository".to_owned()));
        fixture.sh(
            "hardpan adopt; cd sub; git fsck; run rm -rf .git; git commit -q --allow-empty -m live",
        );
        fixture.attempt("cd sub; hardpan adopt").expect(1, &["conflict in .git"]);
        assert_eq!(fixture.sh("cd sub; git fsck; git log --format=%s"), "live\na\n");
    }
}

#[test]
fn submodules_and_sha256_repositories_work() {
    for mut fixture in each_staging() {
        fixture.sh(&format!("{COMMIT}; export GIT_DEFAULT_HASH=sha256; git init -q ../origin; (cd ../origin; commit first)
            git init -q; git -c protocol.file.allow=always submodule -q add ../origin sub; git commit -qm super"));
        fixture.workspace.push("sub");
        fixture.run(&format!("{COMMIT}; commit inside"));
        assert_eq!(
            fixture.status(),
            ["G ~/src/project/.git/modules/sub main: 1 new commit", "A inside +1"]
        );
        fixture.sh("hardpan adopt");
        assert_eq!(log(&fixture, "HEAD"), "inside first");
    }
}

#[test]
fn both_sides_pushes_and_drops_of_stashes_are_merged() {
    let stash = "stash() { echo $1 >> numbers; git stash -qm $1; }";
    for fixture in repositories() {
        fixture.sh(&format!("{stash}; stash one; stash two"));
        fixture.run("git stash drop -q 'stash@{1}'");
        assert_eq!(fixture.status(), ["G .git stash: an older entry changed or dropped"]);
        fixture.run(&format!("{stash}; stash staged"));
        fixture.sh(&format!("{stash}; stash live; hardpan adopt"));
        let popped = "git stash list | wc -l; for n in 1 2 3; do git stash pop -q; tail -n 1 numbers; git checkout -q .; done";
        assert_eq!(fixture.sh(popped), "3\nstaged\nlive\ntwo\n");
    }
}

#[test]
fn a_live_checkout_is_never_left_with_another_branchs_index() {
    for fixture in with_loose_refs() {
        for (staged, live, reason, saved) in [
            ("git branch -qD side", "git checkout -q side", "side is checked out", None),
            (
                "git checkout -q side; commit a; git checkout -q main",
                "git worktree add -q ../linked side",
                "side is checked out",
                Some("hardpan-side-*"),
            ),
            (
                "git checkout -qb new; commit a",
                "commit live",
                "the run switched branch",
                Some("new*"),
            ),
            ("commit a", "git checkout -q side", "has switched branch", Some("hardpan-main-*")),
        ] {
            fixture.sh("hardpan discard; rm -rf .git ../linked a live; git init -q; git add .; git commit -qm first; git branch side");
            fixture.run(&format!("{COMMIT}; {staged}"));
            let state = "git log --format=%s; git symbolic-ref HEAD; git diff --cached --stat; git rev-parse main side";
            let before = fixture.sh(&format!("{COMMIT}; sleep 0.02; {live}; {state}"));
            fixture.attempt("hardpan adopt").expect(1, &[reason]);
            assert_eq!(fixture.sh(state), before);
            if let Some(branches) = saved {
                assert_eq!(log(&fixture, &format!("--branches={branches}")), "a first");
            }
        }
    }
}

#[test]
fn packing_the_refs_or_making_another_does_not_block_an_undo() {
    for fixture in repositories() {
        fixture.run(&format!("{COMMIT}; commit a"));
        fixture
            .sh("hardpan adopt; git tag mine; git pack-refs --all; git repack -qd; hardpan undo");
        assert_eq!([log(&fixture, "main"), log(&fixture, "mine")], ["first", "a first"]);
        fixture.sh("hardpan adopt; git gc -q; hardpan undo");
        assert_eq!(log(&fixture, "main"), "first");
        fixture.sh("hardpan adopt; git commit -q --allow-empty -m live");
        fixture.attempt("hardpan undo").expect(1, &["has changed since it was adopted"]);
    }
}

#[test]
fn a_folder_that_one_run_locks_and_the_next_deletes_is_no_missed_live_work() {
    let fixture = ordinary();
    // The folder has to be older than the first commit.
    fixture.sh("mkdir old; echo 1 > old/file; sleep 1.1");
    let fixture = fixture.with_repository();
    fixture.run("chmod 700 old");
    fixture.run("git rm -rq old");
    fixture.run("git commit -qm gone");
    fixture.attempt("hardpan adopt").expect(0, &["adopted"]);
    assert_eq!(fixture.sh("git status --short; git log -1 --format=%s"), "gone\n");
}
