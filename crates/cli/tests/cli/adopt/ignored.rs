//! Ignored trees fold into one line and stay staged.

use crate::fixture::{Fixture, each_staging};

const BUILD: &str = "mkdir -p target/debug; echo staged > target/debug/a; echo staged > target/b";

#[test]
fn an_ignored_tree_stays_staged_until_it_is_asked_for() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.run(&format!("{BUILD}; echo new > source"));
        assert_eq!(
            fixture.status(),
            ["A source +1", "I target/ ignored: 2 files, 14 B; `adopt` leaves it"]
        );
        fixture
            .attempt("hardpan adopt .")
            .expect(0, &["adopted 1 change", "left staged, as ignored: target/"]);
        assert!(!fixture.has("target"));
        assert_eq!(fixture.run("cat target/b"), "staged\n");
        assert!(fixture.sh("hardpan diff target").contains("+++ b/target/debug/a"));
        for asking in ["target", "--ignored"] {
            assert_eq!(
                fixture.sh(&format!(
                    "hardpan adopt {asking} >&2; cat target/debug/a; hardpan undo >&2"
                )),
                "staged\n"
            );
        }
    }
}

#[test]
fn only_live_rules_count_and_tracked_files_are_always_reviewed() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.sh("mkdir target; echo old > target/tracked; git add -f target; echo '*.log' > .git/info/exclude");
        fixture.run("echo new > target/tracked; touch target/other run.log; mkdir sly; echo '*' > sly/.gitignore; touch sly/code");
        let letters: Vec<_> = fixture
            .status()
            .iter()
            .map(|line| line.split(' ').take(2).collect::<Vec<_>>().join(" "))
            .collect();
        assert_eq!(letters, ["I run.log", "A sly/", "I target/other", "M target/tracked"]);
        assert_eq!(fixture.sh("hardpan adopt >&2; ls sly"), "code\n");
    }
}

#[test]
fn a_staged_tree_never_masks_a_later_install_on_the_host() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.run(&format!("{BUILD}; echo new > source"));
        fixture.sh("mkdir target; echo host > target/c");
        let ended = fixture
            .attempt_run("", "ls target; cat source")
            .expect(0, &["target changed outside the sandbox, so this run sees your version"]);
        assert_eq!(ended.stdout, "c\nnew\n");

        fixture.run("echo staged > target/c");
        assert_eq!(fixture.run("cat target/c"), "staged\n");
        fixture.sh("echo reinstalled > target/c");
        assert_eq!(fixture.run("cat target/c"), "reinstalled\n");
        let moved = fixture.sh("hardpan status --all | grep -o '^run-[0-9-]*' | head -n 1");
        assert_eq!(
            fixture.sh(&format!("hardpan adopt target --name {} >&2; cat target/b", moved.trim())),
            "staged\n"
        );
    }
}

#[test]
fn a_rebuilt_file_keeps_its_new_time_for_the_next_run() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.sh("mkdir target; touch -d 2001-01-01 target/stamp");
        fixture.run("touch -d 2020-01-01 target/stamp");
        assert_eq!(fixture.run("date -r target/stamp +%Y"), "2020\n");
    }
}

#[test]
fn an_ignored_source_that_is_rewritten_with_the_same_bytes_is_not_held() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture
            .sh("echo .envrc >> .gitignore; mkdir target; echo same | tee .envrc > target/.envrc");
        fixture.run("echo same | tee .envrc > target/.envrc");
        assert!(
            fixture.status().iter().all(|line| line.starts_with("I target/")),
            "{:?}",
            fixture.status()
        );
        fixture.run("echo other > .envrc");
        assert!(fixture.status()[0].starts_with("! .envrc"));
    }
}
