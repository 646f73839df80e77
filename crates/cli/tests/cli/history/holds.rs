//! A change that is held stays held, whichever way it takes through the history.

use crate::fixture::{Fixture, Started, each_staging, each_user, ordinary};

const WORK: &str = "echo 'echo hi' > .envrc; echo plain > plain";

/// Checks that an adoption with these `flags` takes `plain`, and takes `held` only if it is named.
#[track_caller]
fn check_is_held(fixture: &Fixture, flags: &str, held: &str) {
    fixture.attempt(&format!("hardpan adopt {flags}")).expect(0, &["held"]);
    assert!(fixture.has("plain") && !fixture.has(held));
    fixture.sh(&format!("hardpan adopt {flags} {held}"));
    assert!(fixture.has(held));
}

#[test]
fn a_fork_a_restore_and_a_checkpoint_keep_the_rule_that_held_a_change() {
    for (steps, flags) in [
        ("hardpan fork other", "--name other"),
        ("hardpan fork other --at one", "--name other"),
        ("hardpan discard; hardpan restore one", ""),
        ("hardpan discard", "--at one"),
    ] {
        let fixture = ordinary();
        fixture.envelope("[files]\nhold = [\"deploy\"]\n");
        fixture.run("echo 1 > deploy; echo plain > plain");
        fixture.sh("hardpan checkpoint one");
        fixture.envelope("");
        fixture.sh(steps);
        check_is_held(&fixture, flags, "deploy");
    }
}

#[test]
fn a_run_that_adopts_as_it_goes_holds_what_is_restored_to_it() {
    let fixture = ordinary();
    fixture.envelope("[files]\nhold = [\"deploy\"]\n");
    fixture.run("echo 1 > deploy; echo plain > plain");
    fixture.sh("hardpan checkpoint one; hardpan discard");
    fixture.envelope("");

    let run = Started::new(fixture, "--sync");
    run.sh("hardpan restore one; hardpan stop");
    assert!(run.has("plain") && !run.has("deploy"));
}

#[test]
fn a_run_is_not_given_an_agents_held_settings_by_a_restore_or_a_fork() {
    for fixture in each_staging() {
        fixture.run("mkdir .claude; echo '{\"hooks\":{}}' > .claude/settings.json");
        fixture.sh("hardpan checkpoint one; hardpan fork other; hardpan discard");
        fixture.sh("run --name other test ! -e .claude/settings.json");

        let run = Started::new(fixture, "");
        run.attempt("hardpan restore one").expect(1, &["not restored: .claude"]);
        run.exec("test ! -e .claude/settings.json");
    }
}

#[test]
fn a_branch_has_a_held_change_only_if_it_is_named() {
    let fixture = ordinary().with_repository();
    fixture.run(WORK);
    fixture.attempt("hardpan adopt --branch without").expect(0, &["held", ".envrc"]);
    fixture.sh("hardpan adopt --branch with .envrc");
    assert_eq!(fixture.sh("git diff --name-only main without"), "plain\n");
    assert_eq!(fixture.sh("git diff --name-only main with"), ".envrc\nplain\n");
}

#[test]
fn commits_with_a_held_change_reach_no_branch_unless_it_is_named() {
    let fixture = ordinary().with_repository();
    fixture.run(&format!(
        "{WORK}; git add -A; git commit -qm both; git rm -q .envrc; git commit -qm hidden"
    ));
    let live = fixture.content();
    fixture.attempt("hardpan adopt --branch new").expect(1, &[".envrc"]);
    fixture.content().assert_is(&live, "");
    fixture.sh("hardpan adopt --branch new .git; git cat-file -e new~:.envrc");
}

#[test]
fn an_export_has_the_live_version_of_what_is_held() {
    let fixture = ordinary().with_repository();
    fixture.sh("echo mine > .envrc");
    fixture
        .run(&format!("{WORK}; mkdir .vscode; echo '{{}}' > .vscode/tasks.json; git init -q src"));
    fixture.attempt("hardpan export ../out").expect(0, &["without the held changes", ".envrc"]);
    let look = "cd ../out; cat .envrc plain; find . -name tasks.json -o -name .git";
    assert_eq!(fixture.sh(look), "mine\nplain\n");
}

#[test]
fn a_run_cannot_read_change_or_delete_a_checkpoint() {
    for fixture in each_user() {
        fixture.run("echo precious > a");
        fixture.sh("hardpan checkpoint one; hardpan discard");
        let history = fixture.sh("printf %s ~/.local/state/hardpan/workspaces/*/history");
        let attempts = format!(
            "grep -rh precious {history}; echo >> {history}/log && echo changed
            rm {history}/objects/* && echo deleted; true"
        );
        for flags in ["", "--read ~", "--read /"] {
            let mut command = fixture.command(&format!("run {flags} -- sh -c \"$ATTEMPTS\""));
            let output = command.env("ATTEMPTS", &attempts).output().unwrap();
            assert!(output.status.success() && output.stdout.is_empty(), "{output:?}");
        }
        assert_eq!(fixture.sh("hardpan restore one >&2; run cat a"), "precious\n");
        let unprotected = fixture.sh(&attempts);
        assert!(unprotected.ends_with("precious\nchanged\ndeleted\n"), "{unprotected}");
    }
}
