//! `optional` and `ignore`, with which one envelope serves several machines.

use crate::fixture::ordinary;

#[test]
fn an_optional_path_is_granted_where_it_exists() {
    let fixture = ordinary();
    let keys = ["read", "stage", "write", "cache", "devices"];
    let lines = keys.map(|key| format!("{key} = [{{ path = '~/{key}', optional = true }}]\n"));
    let sockets = "[network]\nsockets = [{ path = '~/socket', optional = true }]\n";
    fixture.write("hardpan.toml", &format!("[files]\n{}{sockets}", lines.concat()));
    fixture.attempt_run("", "true").expect(125, &["is not trusted"]);
    fixture.attempt("hardpan trust").expect(0, &["optional = true", "~/write"]);

    fixture.run("test ! -e ~/read");
    fixture.sh("echo here > ~/read");
    assert_eq!(fixture.run("cat ~/read; fails touch ~/read"), "here\n");

    fixture.sh("touch ~/stage");
    fixture.attempt_run("", "true").expect(125, &["is not a folder"]);
    fixture.envelope("[files]\nread = [{ path = '~/missing', optional = false }]");
    fixture.attempt_run("", "true").expect(125, &["does not exist", "optional = true"]);
}

#[test]
fn ignore_folds_a_tree_once_it_is_trusted_and_releases_no_hold() {
    let fixture = ordinary().with_repository();
    fixture.run(
        "mkdir -p src/.cache; touch src/.cache/a src/.cache/b src/.cache/.envrc
        echo more >> numbers; git commit -qam agent",
    );
    let is_ignored = |path: &str| {
        let status = fixture.json(&format!("hardpan status --json {path}"));
        status["changes"][0]["ignored"] == true
    };

    let text = "[files]\nignore = ['**/.cache', 'numbers', '**/logs']\n";
    fixture.write("../hardpan.toml", text);
    fixture.write("hardpan.toml", text);
    assert!(!is_ignored("src/.cache/a"));
    fixture.attempt("hardpan trust").expect(0, &["ignore = [\"**/.cache\"]"]);
    assert!(is_ignored("src/.cache/a"));
    assert!(!is_ignored("numbers"), "git tracks it");

    assert_eq!(fixture.sh("hardpan adopt >&2; git reflog -1 --format=%s"), "agent\n");
    assert!(!fixture.has("src/.cache"));
    fixture.attempt("hardpan adopt --ignored; hardpan status").expect(0, &[".envrc"]);
    assert!(fixture.has("src/.cache/a"));
    assert!(!fixture.has("src/.cache/.envrc"));
}

#[test]
fn ignore_counts_in_a_named_envelope_and_in_any_staged_folder() {
    let fixture = ordinary();
    fixture.sh("mkdir ~/app");
    fixture.write("../other.toml", "[files]\nstage = ['~/app']\nignore = ['~/app/*.log']\n");
    fixture.attempt_run("--envelope ../other.toml", "touch ~/app/a.log ~/app/b").expect(0, &[]);
    assert_eq!(fixture.sh("hardpan adopt >&2; ls ~/app"), "b\n");
}
