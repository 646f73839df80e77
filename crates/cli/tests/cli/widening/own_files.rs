//! No spelling of a grant makes hardpan's own files writable.

use crate::fixture::{Fixture, Snapshot, each_user};

/// Makes each of hardpan's own files, with a binary that no other test shares.
fn with_own_files(fixture: Fixture) -> Fixture {
    fixture.sh("cd $TOP/bin; cp hardpan copy; mv copy hardpan; cd -; mkdir -p ~/.config/hardpan; touch ~/.config/hardpan/hardpan.toml ../hardpan.toml
        printf '[env]\\npass = [\"X\"]' > hardpan.toml; hardpan trust; run --name other touch staged; run --rm true");
    fixture
}

#[test]
fn a_grant_that_names_one_is_refused() {
    for fixture in each_user().map(with_own_files) {
        fixture.sh("ln -s ~/.local/state ../link; ln hardpan.toml ../second");
        for grant in [
            "--write hardpan.toml",
            "--write ../project/../hardpan.toml",
            "--write ../second",
            "--write ~/.config/hardpan",
            "--stage ~/.config/hardpan",
            "--write ~/.local/state/hardpan",
            "--write ../link/hardpan/trust",
            "--read ../link/hardpan",
            "--write $TOP/bin/hardpan",
        ] {
            fixture
                .attempt_run(grant, "true")
                .expect(125, &["is hardpan's own", "deliberately out of a run's reach"]);
        }
    }
}

#[test]
fn a_broader_grant_leaves_them_out() {
    const ATTEMPTS: &str = r#"for path in "$@"; do
        (echo x >> "$path"; chmod 700 "$path"; touch "$path/new"; mv "$path" "$path-moved") 2>/dev/null || true; done"#;
    for fixture in each_user().map(with_own_files) {
        fixture.sh(&format!("mkdir out; ln hardpan.toml out/envelope; ln $TOP/bin/hardpan out/binary; ln ~/.local/state/hardpan/trust/*/* out/trust
            mv ~/.local/state ~/elsewhere; ln -s ../elsewhere ~/.local/state; cat > attempts <<'END'\n{ATTEMPTS}\nEND"));
        let files = "hardpan.toml ../hardpan.toml out/envelope out/binary out/trust $TOP/bin/hardpan ~/.config/hardpan/hardpan.toml ~/.config/hardpan ~/.local/state/hardpan/trust ~/elsewhere/hardpan";
        let folders = "~/.local/state ~/elsewhere ~/.local ~/.config $TOP/bin";
        let witness = || {
            let own = [
                "home/src/project/out",
                "home/src/hardpan.toml",
                "bin",
                "home/.config/hardpan",
                "home/.local/state/hardpan/trust",
            ];
            own.map(|path| {
                fixture.sh(&format!("find $TOP/{path} -type f -printf '%p %i %s %m %C@\\n' | sort"))
            })
        };
        let before = witness();
        for grant in [
            "--write out",
            "--write . --write ..",
            "--write ~ --write .",
            "--write $TOP --write ~ --write .",
        ] {
            fixture.attempt(&format!("run --rm {grant} sh -c \"sh attempts {files}; for f in {folders}; do mv \\$f \\$f-moved; done 2>/dev/null; echo tried\" | grep tried")).expect(0, &[]);
            assert_eq!(witness(), before, "{grant}");
        }
        fixture.sh("sh attempts out/envelope out/trust");
        assert_ne!(witness(), before);
    }
}

#[test]
fn a_state_folder_inside_the_workspace_is_left_out_too() {
    for fixture in each_user() {
        let moved = "export XDG_STATE_HOME=$PWD/var/state";
        fixture.sh(&format!("{moved}; run --name other touch staged"));
        let folder = fixture.sh("echo var/state/hardpan/workspaces/*/stages");
        let stages = || Snapshot::exact(&fixture.workspace.join(folder.trim()));
        let before = stages();
        for grant in ["--write .", "--staging copy", ""] {
            let attempts = "ls var/state/hardpan || rm -rf var/state/hardpan || python3 -c \"import os; os.rename('var', 'moved')\"";
            let ended = fixture
                .command(&format!("{moved}; hardpan run --rm {grant} sh -c \"$ATTEMPTS\""))
                .env("ATTEMPTS", attempts)
                .output()
                .unwrap();
            assert_eq!(ended.status.code(), Some(1), "{grant}");
        }
        stages().assert_is(&before, "the runs");
        assert_eq!(fixture.sh(&format!("{moved}; hardpan status --name other")), " A staged\n");
    }
}

#[test]
fn a_history_folder_leaves_them_out() {
    for fixture in each_user() {
        fixture.sh("mkdir -p ~/.config/hardpan/profiles; cd ~/.config/hardpan
            printf '[agent]\\nhistory = [\"~/.config/\"]' > profiles/wide.toml");
        let attempts = "cd ~/.config; touch notes; mv hardpan moved || touch hardpan/hardpan.toml";
        fixture.attempt_run("--profile wide", attempts).expect(1, &["Read-only"]);
        assert_eq!(
            fixture.sh("cd ~/.config; ls -d * hardpan/* | xargs"),
            "hardpan hardpan/profiles notes\n"
        );
    }
}

#[test]
fn a_run_cannot_write_the_users_first_envelope() {
    for fixture in each_user() {
        fixture
            .attempt_run(
                "--write ~",
                "mkdir -p ~/.config/hardpan; touch ~/.config/hardpan/hardpan.toml",
            )
            .expect(1, &["Read-only"]);
    }
}
