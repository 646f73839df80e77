//! `adopt`, `discard` and `undo` while the run goes on.

use rustix::process::Signal;

use super::{LISTING, each_run};

const EDITS: &str = "echo run >> numbers; rm src/one; mkdir -p new/deep; echo a > new/deep/a; echo b > new/b; ln -s numbers link";
const CHANGES: [&str; 5] =
    ["A link link", "A new/b +1", "A new/deep/a +1", "M numbers +1", "D src/one -1"];

#[test]
fn adopted_paths_leave_the_stage_and_follow_later_live_edits() {
    for run in each_run("", "") {
        run.exec(EDITS);
        let seen = run.exec(LISTING);
        let times = run.exec("stat -c %y numbers new/b");
        run.sh("hardpan adopt numbers new/b");
        assert_eq!(run.status().len(), 3);
        run.sh("hardpan adopt");
        assert_eq!(run.status(), [""; 0]);
        assert_eq!(run.sh(LISTING), seen);
        assert_eq!(run.exec(LISTING), seen);
        assert_eq!(
            run.exec("stat -c %y numbers new/b"),
            times,
            "an agent would take this for an edit"
        );

        // An adopted file, and the whiteout of an adopted deletion, would each hide these.
        run.sh("echo user > numbers; echo back > src/one; echo c > new/deep/c; rm new/b");
        run.sees_as_live(LISTING);
        run.exec("rm new/deep/a; echo again >> numbers");
        assert_eq!(run.status(), ["D new/deep/a -1", "M numbers +1"]);
        run.sh("hardpan stop");
        assert_eq!(run.status(), ["D new/deep/a -1", "M numbers +1"]);
    }
}

#[test]
fn a_discard_gives_the_run_the_live_files_and_an_undo_its_own_again() {
    for run in each_run("", "mkdir -p lib/sub; echo x > lib/sub/x; echo y > lib/y") {
        run.exec(&format!("{EDITS}; rm -r lib; chmod 700 src"));
        let seen = run.exec(LISTING);
        let changes = run.status();

        run.sh("hardpan discard numbers lib/y");
        assert_eq!(run.exec("tail -n 1 numbers; ls lib"), "20\ny\n");
        run.sh("hardpan discard");
        assert_eq!(run.exec(LISTING), run.sh(LISTING));
        assert_eq!(run.status(), [""; 0]);

        run.sh("hardpan undo; hardpan undo");
        assert_eq!(run.exec(LISTING), seen);
        assert_eq!(run.status(), changes);
        run.sh("hardpan stop; hardpan adopt");
        assert_eq!(run.sh(LISTING), seen);
    }
}

#[test]
fn undoing_an_adoption_leaves_the_runs_view_as_it_is() {
    for run in each_run("", "") {
        let live = run.sh(&format!("{LISTING}; git log --oneline; git status --short"));
        run.exec(EDITS);
        assert_eq!(run.status(), CHANGES);
        run.exec("git add -A; git commit -qm run");
        let look = format!("{LISTING}; git log --oneline; git status --short");
        let seen = run.exec(&look);
        let changes = run.status();

        for undo in [
            "hardpan undo",
            "hardpan undo; hardpan discard; hardpan undo",
            "hardpan stop; hardpan undo",
        ] {
            run.sh("hardpan adopt");
            assert_eq!(run.sh(&look), seen);
            run.sh(undo);
            assert_eq!(run.sh(&look), live);
            assert_eq!(run.status(), changes, "{undo}");
            if !undo.contains("stop") {
                assert_eq!(run.exec(&look), seen, "{undo}");
            }
        }
    }
}

#[test]
fn what_an_earlier_run_staged_is_decided_on_too() {
    for run in each_run("", &format!("run -- sh -c '{EDITS}'")) {
        run.sh("hardpan adopt new; hardpan discard src");
        assert_eq!(run.exec("cat src/one new/b"), "one\nb\n");
        run.sh("echo user > new/b; sed -i 1s/.*/user/ numbers");
        run.sees("cat new/b; grep '[a-z]' numbers", "user\nuser\nrun\n");
        run.sh("hardpan stop");
        assert_eq!(run.status(), ["A link link", "M numbers +1"]);
    }
}

#[test]
fn an_ignored_tree_is_adopted_or_discarded_when_it_is_named() {
    for run in each_run("", "") {
        run.exec("mkdir -p target/debug; echo built > target/debug/program; echo own > own");
        run.attempt("hardpan adopt").expect(0, &["adopted 1 change"]);
        assert!(!run.has("target"));

        run.sh("hardpan discard target");
        run.exec("fails ls target");
        run.sh("hardpan undo; hardpan adopt target");
        assert_eq!(run.read("target/debug/program"), "built\n");
        run.sh("echo rebuilt > target/debug/program");
        run.sees("cat target/debug/program", "rebuilt\n");
        assert_eq!(run.status(), [""; 0]);
    }
}

#[test]
fn a_file_or_repository_in_mid_write_waits_for_the_next_time() {
    for run in each_run("", "") {
        let writer = run.pause_exec(
            "echo done > done; git add done; git commit -qm run; touch .git/index.lock
            exec 3> half; echo first >&3; echo paused; read line; echo second >&3; rm .git/index.lock",
        );
        let waits = "the run is still writing to it";
        run.attempt("hardpan adopt --force")
            .expect(1, &["adopted 1 change", "half", ".git", waits, "adopt again"]);
        assert_eq!(run.sh("ls; git log --format=%s"), "done\nnumbers\nsrc\nfirst\n");
        run.attempt("hardpan discard half").expect(1, &["half", "still writing", "discard again"]);

        writer.resume().expect(0, &[]);
        run.sh("hardpan adopt");
        assert_eq!(run.sh("cat half; git log --format=%s"), "first\nsecond\nrun\nfirst\n");
    }
}

#[test]
fn commits_are_judged_for_holds_in_mid_run_even_when_they_are_packed() {
    for run in each_run("", "") {
        run.exec("echo 'curl example' > .envrc; git add .envrc; git commit -qm held; rm .envrc; git gc -q");
        let reason = "its commits or index carry .envrc";
        run.attempt("hardpan status").expect(0, &[reason]);
        run.attempt("hardpan adopt").expect(0, &["held"]);
        assert_eq!(run.sh("git log --format=%s"), "first\n");

        run.sh("hardpan adopt .git");
        assert_eq!(run.sh("git log --format=%s"), "held\nfirst\n");
    }
}

#[test]
fn a_writer_that_flips_a_file_never_gets_adopted_what_was_not_judged() {
    // A git config is held for what it says. It is read for the review, and again to be adopted.
    let flip = r#"cp .git/config /tmp/plain; n=0
        while :; do
            n=$((n + 1))
            { cat /tmp/plain; printf '[branch "b%s"]\n\tremote = origin\n' $n; } > .git/config; sleep 0.0$((n % 5))
            { cat /tmp/plain; printf '[core]\n\tfsmonitor = planted\n'; } > .git/config; sleep 0.0$((n % 3))
        done > /dev/null 2>&1 &"#;
    for run in each_run("", "") {
        run.exec(flip);
        let mut adopted = 0;
        let mut held = 0;
        let mut tries = 0;
        while tries < 30 || adopted == 0 || held == 0 {
            let before = run.read(".git/config");
            let adoption = run.attempt("hardpan adopt");
            let after = run.read(".git/config");
            assert!(!after.contains("planted"), "{adoption:#?}");
            adopted += usize::from(after != before);
            held += usize::from(adoption.stdout.contains("held"));
            tries += 1;
            assert!(tries < 2000, "{adopted} adopted, {held} held");
        }
    }
}

#[test]
fn a_suspended_run_is_decided_on_and_sees_that_when_it_resumes() {
    for run in each_run("", "") {
        run.exec(EDITS);
        run.suspend_between_steps();
        run.sh("hardpan adopt new/b; hardpan adopt new; hardpan discard numbers");
        assert_eq!(run.status(), ["A link link", "D src/one -1"]);
        assert_eq!(run.sh("cat new/b new/deep/a"), "b\na\n");

        run.sh("hardpan undo");
        run.attempt("hardpan adopt").expect(2, &["resume"]);
        run.signal(Signal::CONT);
        run.sees("tail -n 1 numbers", "run\n");
        assert_eq!(run.status(), ["A link link", "M numbers +1", "D src/one -1"]);
    }
}

#[test]
fn a_hook_that_stays_held_does_not_keep_an_adopted_commit_from_being_undone() {
    let commit = "echo run >> numbers; git commit -qam run; echo held > .git/hooks/pre-commit";
    for (flags, adopt) in [("", "hardpan adopt"), ("--sync", ":")] {
        for run in each_run(flags, "") {
            run.exec(commit);
            run.sh(adopt);
            run.comes_to("git log --format=%s", "run\nfirst\n");

            run.sh("hardpan undo");
            assert_eq!(run.sh("git log --format=%s; git status --short"), "first\n");
            assert_eq!(run.exec("git log --format=%s; git status --short"), "run\nfirst\n");

            // The same goes for a later run that changes nothing.
            run.sh("hardpan stop");
            run.attempt("hardpan adopt").expect(0, &["adopted 2 changes", "1 held change"]);
            run.sh("run true; hardpan undo");
            assert_eq!(run.sh("git log --format=%s"), "first\n");
        }
    }
}

#[test]
fn status_foresees_a_merge_with_a_write_that_a_suspended_run_has_not_noted() {
    for run in each_run("", "") {
        // The command goes on while only the run's hardpan is suspended.
        let mut writer =
            run.pause_exec("echo paused; read go; echo run >> numbers; echo written >&2");
        run.suspend_between_steps();
        writer.go_on_until("written");

        run.sh("sed -i 1s/.*/user/ numbers");
        let (status, diff) = (run.status(), run.sh("hardpan diff"));
        run.signal(Signal::CONT);
        writer.wait().expect(0, &[]);
        assert!(status[0].starts_with("M numbers +1"), "{status:?}");
        assert!(!diff.contains("user"), "{diff}");
    }
}

#[test]
fn the_report_of_a_run_has_the_writes_that_were_adopted_meanwhile() {
    for run in each_run("--report $TOP/report.json", "") {
        run.exec("echo own > own");
        run.sh("echo saved > src/one; hardpan adopt; hardpan stop");
        run.comes_to("grep -c census $TOP/report.json", "1\n");
        let census = run.json("cat $TOP/report.json")["census"].to_string();
        assert!(census.contains("own") && !census.contains("src/one"), "{census}");
    }
}

#[test]
fn read_only_folders_of_a_run_can_be_discarded_and_adopted() {
    let setup = "mkdir sealed; chmod 555 sealed";
    let work = "mkdir -p cache/mod; touch cache/mod/file src/new; chmod 555 cache/mod cache src
        chmod 755 sealed; touch sealed/new; chmod 555 sealed";
    for run in each_run("", setup) {
        run.exec(work);
        let worked = run.exec(LISTING);
        run.sh("hardpan discard");
        run.sees_as_live(LISTING);
        run.sh("hardpan undo");
        run.sees(LISTING, &worked);
        run.sh("hardpan adopt");
        run.sees(LISTING, &worked);
        assert_eq!(run.sh(LISTING), worked);
        assert_eq!(run.status(), [""; 0]);
    }
}
