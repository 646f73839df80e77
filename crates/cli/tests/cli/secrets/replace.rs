//! `replace`: a run finds another file at a path, and the real one is neither read nor written.

use crate::fixture::{Fixture, Started, each_staging, ordinary};

fn with_example(fixture: Fixture) -> Fixture {
    fixture.write(".env.example", "KEY=example\n");
    fixture.envelope("[files]\nreplace = { '.env' = '.env.example' }");
    fixture
}

#[test]
fn the_real_file_is_not_seen_or_changed_even_if_git_tracks_it() {
    for fixture in each_staging() {
        fixture.write(".env", "KEY=real\n");
        let fixture = with_example(fixture.with_repository());
        let script =
            "cat .env; fails sh -c 'echo x > .env'; fails rm .env; fails mv .env.example .env
            git status --short .env; echo two > src/one; git commit -qam Edit";
        assert_eq!(fixture.run(script), "KEY=example\n");
        fixture.sh("hardpan adopt");
        assert_eq!(
            fixture.sh(
                "cat .env; git show HEAD:.env; git status --short .env; git log -1 --format=%s"
            ),
            "KEY=real\nKEY=real\nEdit\n"
        );
        fixture.attempt("hardpan why .env").expect(0, &["replaced"]);
    }
}

#[test]
fn a_missing_file_is_shown_too_and_is_never_staged() {
    for fixture in each_staging() {
        let fixture = with_example(fixture);
        for flags in ["", "--adopt", "--rm --report ../report"] {
            assert_eq!(
                fixture.attempt_run(flags, "cat .env").expect(0, &[]).stdout,
                "KEY=example\n"
            );
        }
        assert_eq!(fixture.json("cat ../report")["census"], serde_json::json!([]));
        assert_eq!(fixture.status(), [""; 0]);
        assert!(!fixture.has(".env"));
    }
}

#[test]
fn a_save_during_the_run_does_not_show_through_and_survives_adoption() {
    for (fixture, is_there) in each_staging().zip([true, false, false, true]) {
        if is_there {
            fixture.write(".env", "KEY=real\n");
        }
        let run = Started::new(with_example(fixture), "");
        run.exec("touch made");
        run.sh("echo KEY=saved > ../new; mv ../new .env");
        assert_eq!(run.exec("cat .env"), "KEY=example\n");
        assert_eq!(run.status(), ["A made"]);
        run.sh("hardpan stop; hardpan adopt");
        assert_eq!(run.read(".env"), "KEY=saved\n");
    }
}

#[test]
fn nothing_is_shown_that_the_run_could_not_read_and_an_untrusted_file_only_hides() {
    let fixture = with_example(ordinary().with_repository());
    fixture.sh("echo KEY=real > .env; echo private > ~/notes");
    fixture
        .attempt("run --hide .env.example true")
        .expect(125, &["is hidden, so it cannot be shown"]);
    fixture.sh("run ln -sf ~/notes .env.example; hardpan adopt .env.example");
    fixture.attempt("run cat .env").expect(125, &["where a run could have made it"]);

    fixture.sh("rm hardpan.toml; echo \"files.replace = { 'project/.env' = '~/notes' }\" > ../hardpan.toml");
    fixture.attempt("run cat .env").expect(1, &["Permission denied"]);
}

#[test]
fn git_in_the_run_passes_over_a_replacement_that_it_does_not_track() {
    let own_ignore_file =
        "echo other > ~/ignored; git config --global core.excludesFile '~/ignored'; touch other";
    for setup in ["", own_ignore_file] {
        let fixture = with_example(ordinary().with_repository());
        fixture.sh(&format!("git add .; git commit -qm Example; {setup}"));
        assert_eq!(
            fixture
                .run("touch new; git stash -qu; git stash pop >&2; git add -A; git status --short"),
            "A  new\n"
        );
    }
}
