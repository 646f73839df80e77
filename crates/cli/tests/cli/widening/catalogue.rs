//! What the catalogue holds and flags, and what it leaves alone.

use super::PLANT;
use crate::fixture::{Ended, ordinary};

const CATALOGUE: &str = include_str!("../../../../sources/data/sources.txt");

/// A path for each pattern of the catalogue, with its group's kind.
fn catalogue() -> Vec<(&'static str, String)> {
    let mut roots = Vec::new();
    let mut kind = "";
    let mut paths = Vec::new();
    for line in CATALOGUE.lines().filter(|line| !line.starts_with('#')) {
        match Vec::from_iter(line.split_whitespace())[..] {
            ["root", name, default] => roots.push((format!("${name}"), default)),
            ["checkouts" | "records" | "code", ..] => {}
            ["@", group, ..] => kind = group,
            ref patterns => {
                for pattern in patterns {
                    let mut path = pattern.replace('*', "x");
                    // A root's default can use an earlier root.
                    for (name, default) in roots.iter().rev() {
                        path = path.replace(name, default);
                    }
                    if path.ends_with('/') {
                        path.push_str("inside");
                    }
                    if !path.starts_with(['/', '~']) {
                        let folder = if kind == "git" { "er/.git" } else { "er" };
                        path = format!("deep/{}/{folder}/{path}", paths.len());
                    }
                    paths.push((kind, path));
                }
            }
        }
    }
    // A run cannot even write to the state folder, as the tests of hardpan's own files show.
    paths.retain(|(_, path)| !path.ends_with("state/hardpan"));
    paths
}

#[test]
fn each_entry_of_the_catalogue_is_held_or_flagged_in_any_letter_case() {
    // The system's folders are scratch ones, in a namespace of the test's own.
    const SCRIPT: &str = r#"mkdir $TOP/etc $TOP/spool; mount --bind $TOP/etc /etc; mount --bind $TOP/spool /var/spool
        marked() { for path in $(eval echo "$1"); do grep -ls MARKER "$path" || true; done | wc -l; }
        hardpan run --stage ~ --stage /etc --stage /var/spool sh -ec "$PLANT; for path in $HELD $FLAGGED; do plant \$path; done"
        hardpan status | grep -c 'flagged: '
        hardpan adopt --ignored --force . ~ >&2; marked "$HELD"; marked "$FLAGGED"
        eval hardpan adopt $HELD >&2; marked "$HELD""#;
    let spellings: [fn(&str) -> String; 2] = [str::to_owned, |path| {
        let (start, rest) = path.split_at(
            ["/etc/", "/var/spool/"]
                .iter()
                .find(|top| path.starts_with(**top))
                .map_or(0, |top| top.len()),
        );
        format!("{start}{}", rest.to_uppercase())
    }];
    for spelling in spellings {
        let fixture = ordinary();
        let (flagged, held): (Vec<_>, Vec<_>) =
            catalogue().into_iter().partition(|(kind, _)| *kind == "flagged");
        let words = |paths: &[(&str, String)]| {
            paths.iter().map(|(_, path)| spelling(path)).collect::<Vec<_>>().join(" ")
        };
        let mut command = fixture.command_under("unshare -Urm", SCRIPT);
        command.envs([("PLANT", PLANT), ("HELD", &words(&held)), ("FLAGGED", &words(&flagged))]);
        let ended = Ended::from(command.output().unwrap()).expect(0, &[]);
        assert!(held.len() > 150);
        assert_eq!(
            ended.stdout,
            format!("{0}\n0\n{0}\n{1}\n", flagged.len(), held.len()),
            "{}",
            ended.stderr
        );
    }
}

/// The test above follows the catalogue, so it cannot notice that an entry has gone.
#[test]
fn settings_that_are_loaded_unasked_and_can_name_a_program_are_held() {
    let paths = "mise/config.local.toml mise/tasks/build .config/mise.ci.toml .github/copilot/settings.json \
        .github/mcp.json .aider.conf.yml .pi/extensions/a.ts .amp/settings.json .qwen/settings.json \
        .kiro/settings/mcp.json .windsurf/hooks.json .roo/mcp.json .clinerules/hooks/PreToolUse \
        .continue/mcpServers/a.yaml .crush.json .hg/hgrc .sl/config .git/sl/config .jj/repo/config.toml \
        .helix/languages.toml .lazy.lua rust-analyzer.toml .gdbinit .lldbinit .Rprofile .ghci .bundle/config \
        .bazelrc .pnp.cjs gradle/wrapper/gradle-wrapper.jar .forgejo/workflows/ci.yml .gitea/workflows/ci.yml \
        .buildkite/pipeline.yml azure-pipelines.yml bitbucket-pipelines.yml .travis.yml .lefthook-local.jsonc \
        .config/lefthook.yml env/site-packages/sitecustomize/__init__.py";
    assert_eq!(ordinary().with_repository().withheld("", paths), paths);
}

#[test]
fn a_path_that_is_only_named_after_a_tool_is_no_alarm() {
    let paths = "src/codeowners/mod.rs src/lefthook.rs docs/rust-toolchains.md src/mise.test.ts src/mise/config.rs \
        src/dockerfile.go docs/Dockerfile.md src/jenkinsfile/parse.py eslint.config.test.ts .cargo/configure.md \
        lint-staged.config.test.js .env/pyvenv.cfg src/makefile/lexer.c tools/bazel/defs.bzl gradle/libs.toml \
        .kiro/specs/login/tasks.md .crush/crush.db .aider.chat.history.md .hg/dirstate .jj/repo/index/type";
    let fixture = ordinary().with_repository();
    fixture.run(&format!("{PLANT}; for path in {paths}; do plant $path; done"));
    let status = fixture.status();
    assert_eq!(status.len(), paths.split_whitespace().count(), "{status:#?}");
    assert!(status.iter().all(|line| line.ends_with(" +1")), "{status:#?}");
}

#[test]
fn a_variable_moves_a_place_even_if_its_path_is_relative() {
    let fixture = ordinary();
    let paths = "one/config.toml two/settings.json three.R";
    assert_eq!(fixture.withheld("", paths), "");
    let set_up = "export CARGO_HOME=$PWD/one CLAUDE_CONFIG_DIR=two R_PROFILE_USER=./three.R";
    assert_eq!(fixture.withheld(set_up, paths), paths);
}

#[test]
fn the_scripts_that_agents_settings_name_are_held() {
    let server = r#"{"mcpServers": {"a": {"command": "node", "args": ["named.js"]}}}"#;
    for (file, content) in [
        (".github/mcp.json", server),
        (
            ".github/copilot/settings.json",
            r#"{"hooks": {"stop": [{"bash": "node named.js"}]}} // why"#,
        ),
        (".kiro/settings/mcp.json", server),
        (".crush.json", server),
        (
            ".aider.conf.yml",
            "read: other.js\nlint-cmd:\n  - \"js: node named.js\"\nfile:\n  - other.js",
        ),
        (
            ".continue/mcpServers/a.yaml",
            "mcpServers:\n  - command: node\n    args: [-e,named.js]\n    name: other.js",
        ),
        (".pi/settings.json", r#"{"extensions": ["../named.js"]}"#),
        ("$HOME/.copilot/mcp-config.json", server),
        ("$HOME/.codeium/windsurf/mcp_config.json", server),
        ("$XDG_CONFIG_HOME/amp/settings.jsonc", server),
    ] {
        let set_up = format!(
            "export XDG_CONFIG_HOME=$TOP/config; mkdir -p $(dirname {file}); printf %s '{content}' > {file}"
        );
        assert_eq!(ordinary().withheld(&set_up, "named.js other.js"), "named.js", "{file}");
    }
}

#[test]
fn no_glob_in_a_file_makes_a_review_hang() {
    let fixture = ordinary();
    // A matcher that tried each way to share the names among these would never finish.
    let glob = "**/**/a/".repeat(20);
    let deep = "a/".repeat(40);
    fixture.write("hardpan.toml", &format!("[files]\nhide = ['{glob}x']\nhold = ['{glob}y']"));
    fixture.sh(&format!("mkdir -p {deep}; echo secret > {deep}x; run fails cat {deep}x"));
    assert_eq!(fixture.withheld("", &format!("{deep}y {deep}z")), format!("{deep}y"));

    fixture.write(".envrc", &format!("source {glob}x"));
    fixture.run("touch new");
    fixture.attempt("hardpan status").expect(0, &["! new", "more than 10000 paths"]);
}
