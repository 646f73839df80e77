//! Git's settings for ignoring files and for line endings.

use crate::fixture::{Fixture, ordinary};

/// The paths that the review takes for ignored, one a line.
fn ignored_in_review(fixture: &Fixture) -> String {
    let status = fixture.json("hardpan status --json");
    let changes = status["changes"].as_array().unwrap().iter();
    let ignored = changes.filter(|change| change["ignored"] == true);
    ignored.map(|change| format!("{}\n", change["path"].as_str().unwrap())).collect()
}

#[test]
fn the_file_of_excludes_is_the_one_that_git_reads() {
    let fixture = ordinary().with_repository();
    fixture.sh(r"git remote add origin https://example.com/team/app; cp ~/.gitconfig ~/plain
        echo early > ~/early; echo included > ~/included; echo late > ~/late
        printf '[core]\nexcludesFile = ~/included\n' > ~/more");
    fixture.run("touch early included late");

    let early = "[core]\nexcludesFile = ~/early\n";
    let include = |condition: &str| format!("{early}[includeIf \"{condition}\"]\npath = more\n");
    for (config, expected) in [
        (format!("{early}[include]\npath = more\n"), "included\n"),
        ("[include]\npath = more\n[core]\nexcludesFile = ~/late\n".to_owned(), "late\n"),
        (format!("{early}[core]\nexcludesFile =\n"), ""),
        (include("gitdir:~/src/"), "included\n"),
        (include("gitdir:./src/project/.git"), "included\n"),
        (include("gitdir:~/work/"), "early\n"),
        (include("gitdir:PROJECT/"), "early\n"),
        (include("gitdir/i:PROJECT/"), "included\n"),
        (include("onbranch:ma*"), "included\n"),
        (include("onbranch:topic/"), "early\n"),
        (include("hasconfig:remote.*.url:https://example.com/**"), "included\n"),
        (include("hasconfig:remote.*.url:https://example.com/*"), "early\n"),
    ] {
        fixture.write("../../.gitconfig", &config);
        assert_eq!(
            fixture.sh("git check-ignore early included late || true"),
            expected,
            "{config}"
        );
        assert_eq!(ignored_in_review(&fixture), expected, "{config}");
    }
}

#[test]
fn ignore_rules_disregard_case_where_git_does() {
    let fixture = ordinary().with_repository();
    fixture.sh("printf '*.log\\nSRC\\n' > .gitignore");
    fixture.run("touch Build.LOG src/new; echo two > src/one");
    assert_eq!(ignored_in_review(&fixture), "");
    fixture.sh("git config core.ignoreCase true");
    assert_eq!(fixture.sh("git check-ignore Build.LOG src/new src/one"), "Build.LOG\nsrc/new\n");
    assert_eq!(ignored_in_review(&fixture), "Build.LOG\nsrc/new\n");
}

#[test]
fn a_file_with_crlf_is_the_same_as_its_blob() {
    for setting in ["echo '* text eol=crlf' > .gitattributes", "git config core.autocrlf true"] {
        let fixture = ordinary().with_repository();
        fixture.sh(&format!(
            r"{setting}; echo 'export A=1' > .envrc; git add .; git commit -qm endings
            rm numbers .envrc; git checkout -q .; grep -q $(printf '\r') numbers"
        ));

        // The commit's version of a held file is the one that is reviewed, and is adopted with it.
        fixture.run(r"printf 'export B=2\r\n' >> .envrc; git commit -qam agent");
        assert_eq!(fixture.sh("hardpan diff | grep -c B=2"), "1\n");
        let adopted = "hardpan adopt .envrc >&2; hardpan adopt >&2; git log -1 --format=%s";
        assert_eq!(fixture.sh(adopted), "agent\n");

        // A save that comes before the flow is merged from git's version.
        let paused = fixture.pause_run_without_flow("sed -i s/^2/two/ numbers", "");
        fixture.sh("sed -i s/^9/nine/ numbers");
        paused.resume().expect(0, &[]);
        let merged = "hardpan adopt >&2; grep -x '[a-z]*.' numbers | grep [a-z]";
        assert!(fixture.sh(merged).contains("nine\r\n"));
        assert!(fixture.read("numbers").contains("two\r\n"));
    }
}
