//! Adoption keeps whatever was done to the live files meanwhile.

use crate::fixture::{Fixture, each_staging};

const FILES: &str = "mkdir folder; echo old > folder/file; echo old > folder/second";

/// What the run does, what is done live, and the reason that is given.
const CONFLICTS: [(&str, &str, &str); 11] = [
    ("echo staged > folder/file", "echo live > folder/file", "has changed too"),
    ("echo staged > folder/file", "echo live > saved; mv saved folder/file", "has changed too"),
    ("echo staged > folder/file", "rm folder/file", "was deleted"),
    ("rm folder/file", "echo live > folder/file", "has changed too"),
    ("chmod 700 folder/file", "chmod 600 folder/file", "has changed too"),
    ("echo staged > folder/new", "echo live > folder/new", "live version"),
    ("echo staged > folder/new", "rm -r folder", "folder above it"),
    ("echo staged > folder/file", "mv folder moved; mv ../spare folder", "folder above it"),
    (
        "echo staged > folder/file",
        "mv folder moved; mkdir folder; cp moved/* folder",
        "folder above it",
    ),
    ("echo staged > folder/file", "mv folder moved; ln -s moved folder", "folder"),
    ("mv folder/file folder/new", "echo live > folder/new", "live version"),
];

#[test]
fn a_live_change_after_the_run_began_is_kept_and_the_rest_is_adopted() {
    for fixture in each_staging() {
        for (staged, live, reason) in CONFLICTS {
            for is_during in [false, true] {
                fixture.sh(&format!(
                    "hardpan discard; rm -rf ./* ../spare; {FILES}; cp -a folder ../spare"
                ));
                let paused =
                    fixture.pause_run_without_flow(&format!("{staged}; echo staged > other"), "");
                if is_during {
                    fixture.sh(live);
                }
                paused.resume().expect(0, &[]);
                if !is_during {
                    fixture.sh(live);
                }
                let before = fixture.content();
                let context = format!("{staged} / {live} / during: {is_during}");
                eprintln!("{context}");
                assert!(fixture.status().iter().any(|line| line.starts_with("C ")));
                fixture
                    .attempt("hardpan adopt")
                    .expect(1, &["adopted 1 change", "conflict in folder", reason]);
                assert_eq!(fixture.read("other"), "staged\n");
                fixture.content().without("other").assert_is(&before, &context);
            }
        }
    }
}

#[test]
fn an_edit_before_the_run_and_a_mere_touch_after_it_are_no_conflict() {
    for fixture in each_staging() {
        fixture.sh(&format!(
            "{FILES}; run touch folder/new; rm -r folder; {FILES}; hardpan discard folder/new"
        ));
        fixture.sh(
            "echo before > folder/file; run sh -c 'echo staged >> folder/file; rm folder/second'",
        );
        fixture.sh("touch folder/* folder/sibling; cp folder/file saved; mv saved folder/file; hardpan adopt");
        assert_eq!(fixture.sh("cat folder/file; ls folder"), "before\nstaged\nfile\nsibling\n");
    }
}

#[test]
fn edits_to_different_lines_merge() {
    for fixture in each_staging().map(Fixture::with_repository) {
        let paused = fixture.pause_run_without_flow("sed -i s/^2$/staged/ numbers", "");
        fixture.sh("sed -i s/^10$/during/ numbers");
        paused.resume().expect(0, &[]);
        fixture.sh("sed -i s/^19$/after/ numbers; chmod 755 numbers");
        assert_eq!(fixture.status(), ["M numbers +1 -1 merges with a live edit"]);
        fixture.attempt("hardpan adopt").expect(0, &["merged numbers with the live edit"]);
        assert_eq!(
            fixture.sh("grep -n '[a-z]' numbers; stat -c %a numbers"),
            "2:staged\n10:during\n19:after\n755\n"
        );
        assert_eq!(fixture.sh("hardpan undo >/dev/null; grep '[a-z]' numbers"), "during\nafter\n");
    }
}

#[test]
fn force_takes_the_staged_version_and_undo_brings_back_the_live_one() {
    for fixture in each_staging() {
        fixture.sh(&format!("{FILES}; echo old > top; run sh -c 'echo staged | tee top folder/file'; echo live > top; rm -r folder"));
        fixture.sh("hardpan adopt --force");
        assert_eq!(fixture.sh("cat top folder/*"), "staged\nstaged\n");
        assert_eq!(fixture.sh("hardpan undo >/dev/null; ls; cat top"), "top\nlive\n");
        fixture.attempt("hardpan adopt").expect(1, &["2 conflicts"]);
    }
}

#[test]
fn deleting_a_folder_spares_files_that_the_run_did_not_see() {
    for fixture in each_staging() {
        for staged in ["rm -r folder", "rm -r folder; mkdir folder", "rm -r folder; touch folder"] {
            fixture.sh(&format!("hardpan discard; rm -rf folder; {FILES}"));
            let paused = fixture.pause_run_without_flow(staged, "");
            fixture.sh("echo live > folder/during");
            paused.resume().expect(0, &[]);
            fixture.sh("echo live > folder/after; run true");
            let expected = if staged.contains("mkdir") { 0 } else { 1 };
            assert!(expected == 0 || fixture.status()[0].starts_with("C folder"), "{staged}");
            fixture.attempt("hardpan adopt --force").expect(expected, &["adopted"]);
            assert_eq!(fixture.sh("ls folder | xargs"), "after during\n", "{staged}");
        }
    }
}

#[test]
fn a_run_names_the_staged_files_whose_live_version_has_moved_on() {
    for fixture in each_staging() {
        fixture.sh(&format!(
            "{FILES}; run sh -c 'echo staged | tee folder/*'; echo live > folder/file"
        ));
        let ended = fixture
            .attempt_run("", "cat folder/file")
            .expect(0, &["but this run sees their staged versions: folder/file\n"]);
        assert_eq!(ended.stdout, "staged\n");
    }
}

#[test]
fn an_edit_between_two_runs_reaches_a_staged_file_and_is_not_committed_away() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.run("sed -i 2s/.*/run/ numbers; chmod 750 numbers; git tag first; git status");
        fixture.sh("sed -i 12s/.*/user/ numbers; git commit -qam user");

        let script = "git commit -qam run; grep '[a-z]' numbers; stat -c %a numbers";
        let ended = fixture.attempt_run("", script).expect(0, &[]);
        assert_eq!(ended.stdout, "run\nuser\n750\n");
        assert!(!ended.stderr.contains("sees their staged"), "{ended:?}");

        fixture.sh("sed -i 18s/.*/later/ numbers; hardpan adopt");
        assert_eq!(fixture.sh("git show HEAD:numbers | grep '[a-z]'"), "run\nuser\n");
        assert_eq!(fixture.sh("grep '[a-z]' numbers"), "run\nuser\nlater\n");
    }
}

#[test]
fn an_edit_between_two_runs_stays_out_of_a_staged_file_that_is_hidden_by_then() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.run("sed -i 2s/.*/run/ numbers");
        fixture.sh("sed -i 12s/.*/dummy-secret/ numbers");
        let search = "grep -rl dummy-secret ~/.local/state/hardpan/workspaces";
        fixture.sh(&format!("run --hide numbers true; fails {search}; run true; {search}"));
    }
}

#[test]
fn a_rename_waits_whole_if_its_old_name_is_in_conflict() {
    for fixture in each_staging() {
        fixture.sh(&format!("{FILES}; run mv folder/file folder/new; echo live > folder/file"));
        fixture.attempt("hardpan adopt").expect(1, &["has changed too"]);
        assert_eq!(fixture.sh("ls folder | xargs"), "file second\n");
        fixture.sh("hardpan adopt --force");
        assert_eq!(fixture.sh("ls folder | xargs"), "new second\n");
    }
}
