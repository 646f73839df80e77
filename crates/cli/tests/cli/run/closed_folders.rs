//! What hardpan cannot read is not taken for absent. These need a user whom modes keep out.

use crate::fixture::{Fixture, is_root, ordinary, refuse_negation, report_skipped};

/// A folder that cannot be listed, one that cannot be entered, and one that is both.
const MODES: [&str; 3] = ["311", "644", "000"];
const STAGINGS: [&str; 3] = ["--staging overlay", "--staging copy", "--write ."];

/// Runs a script inside a run, and returns all that was printed.
#[must_use]
fn printed(fixture: &Fixture, flags: &str, script: &str) -> String {
    refuse_negation(script);
    fixture.write("../../../script", script);
    fixture.sh(&format!("hardpan run {flags} -- sh -c \"$(cat $TOP/script)\" 2>&1 || :"))
}

/// Whether a script got to its `echo ran`. Only a whole line counts, since a refusal may say "grant".
fn has_run(output: &str) -> bool {
    output.lines().any(|line| line == "ran")
}

#[test]
fn hide_covers_a_folder_that_it_cannot_search() {
    let fixture = ordinary();
    fixture.sh("mkdir -p certs/old; echo MARK > certs/old/a.key; ln -s certs/old/a.key link");
    let read = "chmod 755 certs; cat certs/old/a.key; echo ran";
    for mode in MODES {
        for flags in STAGINGS {
            let attempt = |rule: &str| {
                fixture.sh(&format!("chmod {mode} certs"));
                printed(&fixture, &format!("--rm {flags} {rule}"), read)
            };
            // A copy has nothing of a folder that could not be listed.
            assert!(attempt("").contains("MARK") || flags.contains("copy"), "{mode} {flags}");
            for rule in ["certs/old/a.key", "certs/*/*.key", "**/*.key", "link"] {
                let output = attempt(&format!("--hide '{rule}'"));
                assert!(has_run(&output), "{mode} {flags} {rule}: {output}");
                assert!(!output.contains("MARK"), "{mode} {flags} {rule}");
            }
        }
    }
    fixture.attempt("hardpan run --hide '**/*.key' true").expect(0, &["all of certs is hidden"]);
}

#[test]
fn hide_goes_on_through_an_unlistable_folder_above_the_workspace() {
    let fixture = ordinary();
    fixture.sh("echo MARK > a.key; chmod 311 ..");
    assert!(printed(&fixture, "", "cat a.key").contains("MARK"));
    let output = printed(&fixture, "--hide '~/**/*.key'", "cat a.key; echo ran");
    assert!(has_run(&output) && !output.contains("MARK"), "{output}");

    fixture
        .attempt("chmod 311 .; hardpan run --hide '*.key' true")
        .expect(125, &["cannot look into"]);
}

#[test]
fn hide_covers_what_is_too_deep_to_name() {
    let fixture = ordinary();
    let descend = |then: &str| {
        let down = "[(os.makedirs(n, exist_ok=True), os.chdir(n)) for n in ['d' * 200] * 25]";
        format!("python3 -c \"import os; {down}; {then}\"")
    };
    fixture.sh(&descend("open('a.key', 'w').write('MARK')"));
    let read = descend("print(open('a.key').read())") + "; echo ran";
    assert!(printed(&fixture, "--write .", &read).contains("MARK"));
    let output = printed(&fixture, "--write . --hide '**/*.key'", &read);
    assert!(has_run(&output) && !output.contains("MARK"), "{output}");
}

#[test]
fn deny_write_and_hold_cover_a_folder_that_they_cannot_search() {
    let fixture = ordinary();
    fixture.sh("mkdir db");
    for mode in MODES {
        let content_after_a_run = |rule: &str| {
            fixture.write("hardpan.toml", &format!("[files]\n{rule}"));
            fixture.sh(&format!("echo old > db/1.sql; chmod {mode} db"));
            let output =
                printed(&fixture, "--write .", "chmod 755 db; echo new > db/1.sql; echo ran");
            assert!(has_run(&output), "{output}");
            fixture.sh("chmod 755 db; cat db/1.sql")
        };
        assert_eq!(content_after_a_run(""), "new\n");
        for key in ["deny_write", "hold"] {
            for path in ["db/1.sql", "db/*.sql", "**/*.sql"] {
                let rule = format!("{key} = ['{path}']");
                assert_eq!(content_after_a_run(&rule), "old\n", "{mode} {rule}");
            }
        }
    }
}

#[test]
fn closing_a_folder_on_a_new_match_does_not_escape_detection() {
    let fixture = ordinary();
    fixture.write("hardpan.toml", "[files]\ndeny_write = ['**/*.sql']");
    fixture.attempt_run("--write .", "mkdir open; touch open/notes").expect(0, &[]);
    fixture
        .attempt_run("--write .", "mkdir db; touch db/new.sql; chmod 300 db")
        .expect(123, &["db", "cannot look into it for what `deny_write`"]);
}

#[test]
fn a_secret_that_the_user_has_closed_stays_hidden() {
    let fixture = ordinary();
    for (file, closed) in [
        (".netrc", ".netrc"),
        (".ssh/id", ".ssh"),
        (".docker/config.json", ".docker"),
        (".npmrc", ".npmrc"),
        (".pip/pip.conf", ".pip"),
        ("notes/plain", "notes"),
    ] {
        fixture.sh(&format!(
            "cd; mkdir -p $(dirname {file}); echo password=MARK > {file}; chmod 0 {closed}"
        ));
        let output = printed(
            &fixture,
            "--write ~",
            &format!("cd; chmod 700 {closed}; cat {file}; echo ran"),
        );
        assert!(has_run(&output), "{output}");
        assert_eq!(output.contains("MARK"), closed == "notes", "{file}");
    }
}

#[test]
fn settings_that_are_too_large_to_clean_are_shown_empty() {
    let fixture = ordinary();
    fixture.sh(
        "{ yes '# padding' | head -c 2M; echo; echo _authToken=MARK; } | tee ~/.npmrc > ~/plain",
    );
    assert_eq!(printed(&fixture, "--read ~", "cd; grep -l MARK .npmrc plain"), "plain\n");
}

#[test]
fn a_folder_of_hardpans_that_could_not_be_made_cannot_be_made_by_the_run() {
    let plant = "cd; chmod 755 .config; rm -f .config; mkdir -p .config/hardpan; echo > .config/hardpan/hardpan.toml; touch ran";
    for obstacle in ["mkdir -m 555 ~/.config", "touch ~/.config"] {
        let fixture = ordinary();
        fixture.sh(obstacle);
        let output = printed(&fixture, "--write ~", plant);
        assert!(fixture.has("../../ran"), "{output}");
        assert!(!fixture.has("../../.config/hardpan"), "{obstacle}");
        fixture.sh(&format!("sh -c '{plant}'"));
        assert!(fixture.has("../../.config/hardpan/hardpan.toml"));
    }
}

#[test]
fn the_default_state_folder_cannot_be_made_by_a_run_that_uses_another() {
    let fixture = ordinary();
    let plant = "cd; for name in hardpan other; do mkdir -p .local/state/$name/trust; done";
    fixture.sh(&format!("XDG_STATE_HOME=$TOP/state hardpan run --write ~ sh -c '{plant}'"));
    assert_eq!(fixture.sh("cd ~/.local/state; ls -d */trust"), "other/trust\n");
}

#[test]
fn a_hard_link_to_the_envelope_is_protected_whichever_side_is_closed() {
    for (closed, mode) in [("links", "311"), ("links", "000"), ("~/.config/hardpan/more", "000")] {
        let fixture = ordinary();
        fixture.sh(
            "mkdir -p links ~/.config/hardpan/more; cd ~/.config/hardpan; echo old > more/a.toml",
        );
        fixture.sh(&format!("ln ~/.config/hardpan/more/a.toml links/a; chmod {mode} {closed}"));
        let write = "chmod 755 links; echo new > links/a; touch ran";
        let output = printed(&fixture, "--write .", write);
        assert!(fixture.has("ran"), "{output}");
        assert_eq!(fixture.sh("chmod 755 links; cat links/a"), "old\n", "{closed} {mode}");
        assert_eq!(fixture.sh(&format!("{write}; cat links/a")), "new\n");
    }
}

#[test]
fn another_users_closed_folder_stops_no_run() {
    if !is_root() {
        report_skipped("all of it, since only root can make another user's folder");
        return;
    }
    let fixture = ordinary();
    for (folder, mode) in [("volume", 0o700), ("guessable", 0o711)] {
        let folder = fixture.workspace.join(folder);
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(folder.join("a.key"), "MARK").unwrap();
        std::fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(mode))
            .unwrap();
    }
    let read = "cat volume/a.key guessable/a.key; echo ran";
    assert!(printed(&fixture, "--rm", read).contains("MARK"));
    let rules =
        "hide = ['**/*.key']\ndeny_write = ['**/*.sql', 'volume/a']\n[limits]\ndisk = '9MiB'";
    fixture.write("hardpan.toml", &format!("[files]\n{rules}"));
    for flags in STAGINGS {
        let output = printed(&fixture, flags, read);
        assert!(has_run(&output) && !output.contains("MARK"), "{flags}: {output}");
        assert!(!output.contains("hardpan: all of volume"), "{output}");
    }
    let output = printed(
        &fixture,
        "--write .",
        "mv volume moved; mkdir volume; touch volume/a; touch tried",
    );
    assert!(fixture.has("tried") && !fixture.has("moved"), "{output}");
}

#[test]
fn a_thousand_globs_are_followed_in_one_walk() {
    let fixture = ordinary();
    fixture.sh("mkdir -p a/b/c/d/e/f/g/h/i/j; echo MARK > a/b/c/d/e/f/g/h/i/j/x999");
    let globs: Vec<_> = (0..1000).map(|number| format!("{}x{number}", "**/*/".repeat(9))).collect();
    assert!(printed(&fixture, "", "grep -r MARK a").contains(":MARK"));
    fixture.write("hardpan.toml", &format!("[files]\nhide = {globs:?}"));
    let output = printed(&fixture, "", "grep -r MARK a; echo ran");
    assert!(has_run(&output) && !output.contains(":MARK"), "{output}");
}

#[test]
fn globs_that_would_make_every_review_slow_are_refused() {
    let fixture = ordinary();
    let run_with = |count: usize| {
        let globs = vec![format!("**/*[{}]?*", "a".repeat(4000)); count];
        fixture.write("hardpan.toml", &format!("[files]\nhold = {globs:?}"));
        fixture.attempt("hardpan run true")
    };
    run_with(16).expect(0, &[]);
    run_with(17).expect(125, &["64 KiB of globs"]);
}

#[test]
fn a_large_git_config_still_names_its_hooks() {
    let fixture = ordinary().with_repository();
    fixture.sh("yes '# padding' | head -c 2M >> .git/config; printf '\\n[core]\\nhooksPath = checks\\n' >> .git/config");
    fixture
        .attempt_run("", "mkdir checks other; touch checks/pre-commit other/pre-commit")
        .expect(0, &["2 changes staged, 1 held"]);
}

#[test]
fn receipts_and_trust_that_cannot_be_read_are_not_started_afresh() {
    let fixture = ordinary();
    fixture.envelope("[env]\nset.A = 'b'");
    let receipts = "~/.local/state/hardpan/receipts";
    fixture.sh(&format!(
        "mv {receipts}/current.jsonl {receipts}/000000000002.jsonl; chmod 300 {receipts}"
    ));
    fixture.attempt("hardpan run true").expect(125, &["cannot list"]);
    fixture.attempt("hardpan receipts verify").expect(2, &["cannot list"]);
    fixture.sh(&format!("chmod 700 {receipts}; hardpan run true; hardpan receipts verify"));

    let record = "~/.local/state/hardpan/trust/*/*";
    fixture.sh(&format!("sed -i 's/format 1/format 2/' {record}"));
    fixture.attempt("hardpan run true").expect(125, &["not trusted"]);
    fixture.attempt("hardpan trust").expect(2, &["has format 2", "update hardpan"]);
    fixture.sh(&format!("grep -q 'format 2' {record}"));

    fixture.sh(&format!("echo '{{\"format\":2}}' >> {receipts}/current.jsonl"));
    fixture.attempt("hardpan receipts").expect(2, &["has format 2"]);
}

#[test]
fn a_call_is_refused_if_its_state_files_neighbours_cannot_be_hidden() {
    let fixture = ordinary();
    fixture.sh("mkdir ~/data; echo MARK > ~/data/neighbour");
    fixture.envelope(
        "[calls]\nallowed_state_paths = ['~/data/state']
        [tools.t]\ncommand = ['sh', '-c', 'cat ~/data/neighbour; echo ran', '{state}']",
    );
    let call = |mode: &str, flags: &str| {
        fixture
            .attempt(&format!("chmod {mode} ~/data; hardpan call t --state ~/data/state {flags}"))
    };
    call("755", "--read ~/data").expect(0, &["MARK"]);
    assert!(!call("755", "").expect(0, &["ran"]).stdout.contains("MARK"));
    for mode in MODES {
        let ended = call(mode, "");
        assert!(ended.code != 0 && !ended.stdout.contains("MARK"), "{mode}: {ended:?}");
    }
}

#[test]
fn clean_keeps_a_moved_workspaces_stages_that_it_cannot_list() {
    let fixture = ordinary();
    fixture.sh(
        "mkdir ../gone; cd ../gone; hardpan run sh -c 'echo MARK > work'; cd ..; mv gone moved",
    );
    let stages = "~/.local/state/hardpan/workspaces/*/stages";
    fixture
        .attempt(&format!("chmod 300 {stages}; hardpan clean"))
        .expect(0, &["gone no longer exists, but"]);
    fixture.sh(&format!("chmod 700 {stages}; grep -rq MARK {stages}"));
}
