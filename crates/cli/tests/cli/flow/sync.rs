//! `run --sync`.

use super::{LISTING, each_run};
use crate::fixture::{each_staging, ordinary};

#[test]
fn writes_and_commits_go_live_while_the_run_goes_on() {
    for fixture in each_staging() {
        let fixture = fixture.with_repository();
        let first = "echo run >> numbers; mkdir new target; echo a > new/a; rm src/one; git add -A; git commit -qm run; echo built > target/program";
        let paused = fixture.pause_run("--sync", first, "echo last > last");
        fixture.comes_to("git log --format=%s; git status --short; cat new/a", "run\nfirst\na\n");
        assert!(!fixture.has("target"), "an ignored tree waits for the end");

        paused.resume().expect(0, &["adopted 6 changes"]);
        assert_eq!(fixture.sh("cat last target/program"), "last\nbuilt\n");
        assert_eq!(fixture.status(), [""; 0]);
        assert_eq!(fixture.attempt_run("--sync", "exit 7").expect(7, &[]).stderr, "");
    }
}

#[test]
fn holds_deny_write_and_conflicts_apply_in_full() {
    for fixture in each_staging() {
        let fixture = fixture.with_repository();
        fixture.envelope("[files]\ndeny_write = [\"*.key\"]");
        let first = "echo planted > .envrc; echo key > new.key; git add .envrc; git commit -qm held
            exec 3> both; echo run >&3; echo plain > plain";
        let paused = fixture.pause_run("--sync", first, "exec 3>&-; echo last > last");
        fixture.comes_to("cat plain", "plain\n");
        fixture.sh("echo user > both");

        paused.resume().expect(123, &["held", "both"]);
        assert_eq!(fixture.sh("cat both last; git log --format=%s"), "user\nlast\nfirst\n");
        assert!(!fixture.has(".envrc") && !fixture.has("new.key"));
    }
}

#[test]
fn what_earlier_runs_staged_waits_for_a_person() {
    for fixture in each_staging() {
        let fixture = fixture.with_repository();
        fixture.run("echo earlier > earlier; git add earlier");
        fixture.attempt_run("--sync", "git status; echo own > own").expect(0, &["earlier runs"]);
        assert_eq!(fixture.sh("git status --short"), "?? own\n");
        assert_eq!(fixture.status(), ["G .git index changed", "A earlier +1"]);
    }
}

#[test]
fn a_run_that_only_adds_to_earlier_changes_says_that_they_are_staged() {
    let fixture = ordinary().with_repository();
    fixture.run("echo earlier >> numbers");
    let ended = fixture.attempt_run("--sync", "echo own >> numbers").expect(0, &["hardpan diff"]);
    assert!(!ended.stderr.contains("nothing is staged"), "{ended:#?}");
}

#[test]
fn one_undo_takes_back_the_whole_run_and_keeps_what_the_user_did() {
    for run in each_run("--sync", "seq 1 60 > numbers; git commit -qam longer") {
        // There are more adoptions than journals are kept.
        run.exec("mkdir made; echo made > made/file; rm src/one");
        for line in 1..=22 {
            run.exec(&format!("sed -i {line}s/.*/run/ numbers"));
            run.comes_to("grep -c run numbers", &format!("{line}\n"));
            if line == 10 {
                run.sh("sed -i 40s/.*/between/ numbers; echo user > made/users; git add made/users; git commit -qm user");
                run.sees("git log -1 --format=%s", "user\n");
            }
        }
        run.exec("git add made; git commit -qm run; git tag v1");
        run.comes_to("git log -1 --format=%s v1", "run\n");
        run.sh("hardpan stop; sed -i 50s/.*/after/ numbers");
        let look = format!("{LISTING}; git log --format=%s; git tag; git status --short");
        let before = run.sh(&look);

        run.attempt("hardpan undo").expect(0, &["undid the adoption"]);
        let left = run.sh(
            "grep '[a-z]' numbers; ls made src; git log --format=%s; git tag; git status --short",
        );
        assert_eq!(
            left,
            "between\nafter\nmade:\nusers\n\nsrc:\none\nuser\nlonger\nfirst\n M numbers\n"
        );
        run.attempt("hardpan undo").expect(2, &["nothing to undo"]);

        run.sh("hardpan adopt");
        assert_eq!(run.sh(&look), before);
    }
}

#[test]
fn an_undo_keeps_and_names_what_the_users_work_builds_on() {
    for run in each_run("--sync", "") {
        run.exec("echo run > shared; echo run > alone; git add shared; git commit -qm run");
        run.comes_to("git log -1 --format=%s; cat alone", "run\nrun\n");
        run.sh("hardpan stop; echo user > shared; git commit -qam user");

        run.attempt("hardpan undo").expect(1, &["shared", ".git", "`git diff`"]);
        assert_eq!(
            run.sh("ls; cat shared; git log --format=%s"),
            "numbers\nshared\nsrc\nuser\nuser\nrun\nfirst\n"
        );
    }
}

#[test]
fn an_undo_after_a_rebase_leaves_the_users_commit_in_the_index() {
    for run in each_run("--sync", "") {
        // A repository with a lock is not adopted, so both sides get to commit.
        run.exec("touch .git/wait.lock; echo run >> numbers; git commit -qam run");
        run.sh("echo user >> src/one; git commit -qm user src/one");
        run.exec("rm .git/wait.lock");
        run.sh("hardpan rebase");
        run.comes_to("git log --format=%s", "run\nuser\nfirst\n");

        run.sh("hardpan stop; hardpan undo");
        assert_eq!(run.sh("git log --format=%s; git status --short"), "user\nfirst\n");
    }
}

#[test]
fn an_undo_in_mid_run_puts_an_end_to_the_syncing() {
    for run in each_run("--sync", "") {
        let live = run.sh(LISTING);
        for file in ["a", "b"] {
            run.exec(&format!("echo run > {file}; echo {file} >> numbers"));
            run.comes_to(&format!("cat {file}; tail -n 1 numbers"), &format!("run\n{file}\n"));
        }
        let seen = run.exec(LISTING);

        run.attempt("hardpan undo").expect(0, &["adopts nothing more"]);
        assert_eq!(run.exec(LISTING), seen);
        run.exec("echo later > c");
        let stopped = run.sh("hardpan stop");
        assert!(stopped.starts_with("stopped the run. 4 changes staged"), "{stopped}");
        assert_eq!(run.sh(LISTING), live);
        assert_eq!(run.status(), ["A a +1", "A b +1", "A c +1", "M numbers +2"]);
    }
}
