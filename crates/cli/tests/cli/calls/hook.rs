//! The agents' pre-tool hooks.

use serde_json::{Value, json};

use crate::fixture::{Ended, Fixture, ordinary};

#[must_use]
fn hook(fixture: &Fixture, command: &str, event: &str) -> Ended {
    fixture.write("../event", event);
    let ended = fixture.attempt(&format!("{{ {command}; }} < ../event"));
    assert_eq!(
        (&*ended.stdout, ended.stderr.is_empty()),
        ("", ended.code == 0),
        "{event}: {ended:?}"
    );
    ended
}

fn event(fixture: &Fixture, tool: &str, input: &Value) -> String {
    let is_gemini = tool.starts_with(char::is_lowercase) && tool != "apply_patch";
    let name = if is_gemini { "BeforeTool" } else { "PreToolUse" };
    json!({ "session_id": "s", "cwd": fixture.workspace, "hook_event_name": name, "tool_name": tool, "tool_input": input }).to_string()
}

#[test]
fn files_hosts_and_other_tools_are_each_checked_against_their_table() {
    let fixture = ordinary().with_repository();
    fixture.sh("mkdir -p ~/.ssh ~/bin ../library migrations deep/er; touch .env ~/.ssh/id ../library/a; ln -s ~/.ssh keys; ln -s deep/er down
        echo '. ~/src/project/setup.sh' > ~/.bashrc; ln -s $PWD/tool $TOP/bin/tool");
    fixture.envelope(
        "[files]\nread = ['../library']\nhide = ['.env']\ndeny_write = ['migrations']\nhold = ['deploy/**']
        [network]\nallow = ['*.example.org']\ndeny = ['admin.example.org']
        [tools.Bash]\nany_params = true\nparams.command = { type = 'string', pattern = 'cargo (build|test)' }",
    );
    let file = |path: &str| json!({ "file_path": path, "content": "the file's text" });
    let patch = |body: &str| json!({ "command": format!("*** Begin Patch\n*** Add File: fine\n+x\n{body}\n*** End Patch") });
    for (tool, input, refusal) in [
        ("Read", file("src/one"), ""),
        ("Read", file("../library/a"), ""),
        ("Read", file("/usr/bin/env"), ""),
        ("Read", file(".env"), "files.hide"),
        ("Read", file("~/.ssh/id"), "may not be read"),
        ("read_file", file("keys/id"), "may not be read"),
        ("read_file", file("@.env"), "files.hide"),
        ("read_file", file("%2eenv"), "would decode"),
        ("Write", file("src/new/file.rs"), ""),
        ("Write", file("CLAUDE.md"), ""),
        ("Write", file("../library/a"), "may not be written"),
        ("Write", file("down/../../beside"), "may not be written"),
        ("Edit", file("migrations/1.sql"), "files.deny_write"),
        ("Edit", file("deploy/run"), "files.hold"),
        ("Edit", file("hardpan.toml"), "hardpan takes"),
        ("Write", file("a/b/.Claude/settings.json"), "permission-source"),
        ("Write", file(".git/config"), "permission-source"),
        ("Write", file("sub/.git"), "permission-source"),
        ("write_file", file("setup.sh"), "your shell"),
        ("write_file", file("tool"), "permission-source"),
        ("write_file", file("~/.local/state/hardpan/switch"), "may not be written"),
        ("replace", file("config"), "whole path"),
        ("NotebookEdit", json!({ "notebook_path": ".vscode/a" }), "permission-source"),
        ("Grep", json!({ "pattern": "..", "glob": "*.{rs,md}" }), ""),
        ("Grep", json!({ "pattern": "x", "path": "~" }), "may not be read"),
        ("Glob", json!({ "pattern": "~/.ssh/*" }), "may not be read"),
        ("read_many_files", json!({ "include": ["src/*", "*/../../*"] }), "could leave"),
        ("apply_patch", patch("*** Delete File: numbers"), ""),
        ("apply_patch", patch("*** Update File: numbers\n*** Move to: .envrc \r"), "direnv"),
        ("apply_patch", patch("\u{a0} *** Add File: .git/hooks/pre-push"), "git runs"),
        ("WebFetch", json!({ "url": "https://docs.example.org/a?b=c:d@e" }), ""),
        ("WebFetch", json!({ "url": "https://ADMIN.example.org./" }), "network.deny"),
        ("WebFetch", json!({ "url": "http://docs.example.org:81/" }), "network.allow"),
        ("WebFetch", json!({ "url": "https://example.com\\@docs.example.org/" }), "plain host"),
        (
            "web_fetch",
            json!({ "prompt": "compare https://a.example.org and https://example.com" }),
            "example.com:443",
        ),
        ("Bash", json!({ "command": "cargo test", "timeout": 5 }), ""),
        ("Bash", json!({ "command": "cargo test; id" }), "must match"),
        ("mcp__files__delete", json!({}), "not in the envelope"),
    ] {
        hook(&fixture, "hardpan hook", &event(&fixture, tool, &input))
            .expect(if refusal.is_empty() { 0 } else { 2 }, &[refusal]);
    }
    assert!(!json!(fixture.receipts()).to_string().contains("the file's text"));
    fixture
        .attempt("hardpan receipts replay --envelope hardpan.toml")
        .expect(0, &["0 of 34 calls"]);
}

#[test]
fn every_error_blocks_and_is_no_denial() {
    let fixture = ordinary();
    let good = event(&fixture, "Read", &json!({ "file_path": "a" }));
    hook(&fixture, "hardpan hook", &format!("\u{feff}{good}\r\n")).expect(0, &[]);
    let repeated = good.replace("\"file_path\"", "\"file_path\":\"/root\",\"file_path\"");
    for bad in [
        "",
        "[]",
        "{",
        "{\"tool_name\":\"Read\"}",
        &good.replace("file_path", "path"),
        &good.replace("\"a\"", "7"),
        &repeated,
        &(" ".repeat(16 << 20) + &good),
    ] {
        hook(&fixture, "hardpan hook", bad).expect(2, &["next:"]);
        assert_eq!(fixture.receipts().pop().unwrap()["verdict"], "error");
    }
    for broken in [
        "hardpan hook --unknown",
        "HOME= hardpan hook",
        "XDG_STATE_HOME=/dev/null hardpan hook",
        "echo '[oops' > hardpan.toml; hardpan hook",
    ] {
        assert!(!hook(&fixture, broken, &good).expect(2, &[]).stderr.contains("denied"));
    }
    hook(&fixture, "rm hardpan.toml; hardpan halt > /dev/null; hardpan hook", &good)
        .expect(2, &["halted"]);
}

#[test]
fn the_printed_settings_work_from_any_folder_and_block_once_hardpan_is_gone() {
    for (agent, name, variable) in [
        ("claude", "PreToolUse", "CLAUDE_PROJECT_DIR"),
        ("gemini", "BeforeTool", "GEMINI_PROJECT_DIR"),
        ("codex", "PreToolUse", ""),
    ] {
        let fixture = ordinary();
        let settings =
            fixture.json(&format!("mkdir ../other; hardpan hook --print-config {agent}"));
        let command = settings["hooks"][name][0]["hooks"][0]["command"].as_str().unwrap();
        let command = if variable.is_empty() {
            command.to_owned()
        } else {
            format!("export {variable}=$PWD; cd ../other; {command}")
        };
        let write = |path: &str| event(&fixture, "Write", &json!({ "file_path": path }));
        hook(&fixture, &command, &write("a")).expect(0, &[]);
        hook(&fixture, &command, &write("../other/a")).expect(2, &["denied"]);
        hook(&fixture, &format!("rm $TOP/bin/hardpan; {command}"), &write("a")).expect(2, &[]);
    }
}

#[test]
fn an_agent_may_use_its_own_folders_and_temporary_files() {
    let fixture = ordinary().with_repository();
    let temporary = fixture.sh("mktemp -d /tmp/hook.XXXXXX");
    let temporary = temporary.trim();
    let project =
        format!("~/.claude/projects/{}", fixture.sh("printf %s $PWD | tr -c a-zA-Z0-9 -"));
    fixture.sh(&format!(
        "mkdir -p ~/.ssh ~/.claude/skills/own ~/.claude/plans ~/skills/linked {temporary}/cargo; cd ~
        touch .ssh/id skills/linked/SKILL.md .claude/settings.json {temporary}/cargo/credentials.toml
        ln -s ~/skills/linked .claude/skills; for folder in .claude/skills/own .claude/plans {temporary}; do ln -s ~/.ssh $folder/keys; done"
    ));
    fixture.envelope("[files]\nhide = ['~/.claude/plans/private.md']");
    let command = format!("CARGO_HOME={temporary}/cargo hardpan hook");
    let mut wrong = Vec::new();
    for (tool, path, code) in [
        ("Write", "~/.claude/plans/a.md", 0),
        ("Read", "~/.claude/plans/private.md", 2),
        ("Write", "~/.claude/plans/keys/id", 2),
        ("Write", &format!("{project}/memory/MEMORY.md"), 0),
        ("Read", &format!("{project}/1/tool-results/a.txt"), 0),
        ("Read", "~/.claude/projects/other/memory/MEMORY.md", 2),
        ("Read", "~/.claude/skills/own/SKILL.md", 0),
        ("Read", "~/.claude/skills/linked/SKILL.md", 0),
        ("Read", "~/.claude/skills/own/keys/id", 2),
        ("Write", "~/.claude/skills/own/SKILL.md", 2),
        ("Read", "~/.claude/settings.json", 2),
        ("Read", "~/.claude/.credentials.json", 2),
        ("Write", &format!("{temporary}/new"), 0),
        ("Read", &format!("{temporary}/keys/id"), 2),
        ("Read", &format!("{temporary}/cargo/credentials.toml"), 2),
        ("Read", &format!("{temporary}/krb5cc_1000"), 2),
        ("Write", &format!("{temporary}/other/.envrc"), 2),
    ] {
        let ended = hook(&fixture, &command, &event(&fixture, tool, &json!({ "file_path": path })));
        if ended.code != code {
            wrong.push(format!("{tool} {path}: {ended:?}"));
        }
    }
    fixture.sh(&format!("rm -r {temporary}"));
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn a_call_for_hardpans_own_server_is_judged_as_that_tool_and_counted_once() {
    let fixture = ordinary();
    fixture.envelope(
        "[tools.greet]\ncommand = ['echo', '{who}']\nmax_calls = '1/h'\nparams.who = { type = 'string', one_of = ['you'] }",
    );
    let check = |tool: &str, who: &str| {
        hook(&fixture, "hardpan hook", &event(&fixture, tool, &json!({ "who": who })))
    };
    check("mcp__hardpan__greet", "you").expect(0, &[]);
    check("mcp_hardpan_greet", "you").expect(0, &[]);
    check("mcp__hardpan__greet", "them").expect(2, &["who"]);
    check("mcp__hardpan__unknown", "you").expect(2, &["not in the envelope"]);
    check("mcp__other__greet", "you").expect(2, &["not in the envelope"]);
    fixture.attempt("hardpan call greet who=you").expect(0, &["you"]);
}

/// The command in the settings that `script` prints for Claude Code.
fn printed_command(fixture: &Fixture, script: &str) -> String {
    let settings = fixture.json(script);
    settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap().to_owned()
}

#[test]
fn the_printed_settings_judge_by_the_flags_from_any_folder() {
    let fixture = ordinary().with_repository();
    fixture.write("../my envelope.toml", "[tools.Bash]\nany_params = true");
    let command = printed_command(
        &fixture,
        "mkdir ../library 'a[1]'; cd 'a[1]'; touch one.key ../../library/a
        hardpan hook --print-config claude --envelope '../../my envelope.toml' --read ../../library --hide '*.key'",
    );
    let check = |tool: &str, path: &str| {
        let event = event(&fixture, tool, &json!({ "file_path": path }));
        hook(&fixture, &format!("cd src; {command}"), &event)
    };
    check("Bash", "").expect(0, &[]);
    check("Read", "../library/a").expect(0, &[]);
    check("Read", "a[1]/one.key").expect(2, &["--hide"]);
}

#[test]
fn the_printed_settings_keep_every_flag_as_it_was_but_no_variables_value() {
    let fixture = ordinary();
    let odd = "it's $HOME ${CLAUDE_PROJECT_DIR} `id` \\\\ \"\u{202e}\n.";
    fixture.write("../odd", odd);
    let print = "hardpan hook --print-config claude --read \"$(cat ../odd)\" --stage /s --write '~/w' --hide '!slip' \
        --allow-host '*.example.org:81' --publish 80 --profile=-p --env A --env B=dummy-secret --timeout 90.5 --envelope e --floor landlock";
    let said = fixture.attempt(print).expect(0, &["value of B"]);
    assert!(!format!("{said:?}").contains("dummy-secret"));

    let command = printed_command(&fixture, print);
    // The agents replace these in a command's text, whatever its quotes.
    assert!(!command.contains("$HOME") && !command.contains("${"), "{command}");
    let flags = command.split_once(" hook ").unwrap().1;
    let folder = fixture.workspace.display();
    assert_eq!(
        fixture.sh(&format!("printf '%s|' {flags}")),
        format!(
            "--read|{folder}/{odd}|--stage|/s|--write|~/w|--hide|!slip|--allow-host|*.example.org:81|--publish|80|\
             --profile=-p|--env|A|--env|B|--timeout|90.5|--envelope|{folder}/e|--floor|landlock|"
        )
    );
    fixture
        .attempt("hardpan hook --print-config codex --read \"$(printf '\\377')\"")
        .expect(2, &["not UTF-8"]);
}
