//! Entries of `PATH` that are relative, or lead through a folder that does not exist yet.

use crate::fixture::{Fixture, each_staging, ordinary};

#[test]
fn a_relative_entry_counts_from_wherever_a_shell_may_be() {
    let fixture = ordinary().with_repository();
    let paths = "bin/a src/bin/a top tools/a";
    for (entry, held) in [
        ("/nowhere", ""),
        ("bin", "bin/a src/bin/a"),
        ("./bin/", "bin/a src/bin/a"),
        (".git/safe/../../bin", "bin/a src/bin/a"),
        ("$PWD/missing/../tools", "tools/a"),
        ("'~/src/project/tools'", "tools/a"),
    ] {
        assert_eq!(fixture.withheld(&format!("PATH={entry}:$PATH"), paths), held, "{entry}");
    }
    for entry in [".", ""] {
        fixture.sh(&format!("PATH=$PATH:{entry}; run sh -c 'touch top src/new'"));
        fixture.attempt("hardpan status; hardpan discard").expect(0, &["! top", "A src/new"]);
    }
}

#[test]
fn the_folder_that_would_turn_an_entry_on_is_held() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.sh("mkdir bin; echo true > bin/marker; chmod +x bin/marker");
        for (entry, folder, work) in [
            (".git/safe/../../bin", ".git/safe", "mkdir .git/safe"),
            (".git/safe/../../bin", ".git/safe", "mkdir .git/safe; touch .git/safe/a; git tag one"),
            ("$PWD/on/../bin", "on", "mkdir -p on/deep; touch on/deep/a"),
            ("on/../bin", "on", "ln -s src on"),
        ] {
            let script = format!(
                "PATH={entry}:$PATH; finds() {{ sh -c 'command -v marker >&2 && echo yes || echo no'; }}
                run sh -ec '{work}; touch ordinary'; hardpan adopt --ignored >&2; finds
                hardpan adopt {folder} >&2; finds; hardpan undo >&2; hardpan undo >&2; hardpan discard >&2"
            );
            assert_eq!(fixture.sh(&script), "no\nyes\n", "{work}");
        }
    }
}
