//! What agents keep in home works inside a run.

use serde_json::{Value, json};

use crate::fixture::{Fixture, each_staging, ordinary};

/// Puts a stand-in for an agent's program on `PATH`.
fn install(fixture: &Fixture, name: &str, script: &str) {
    fixture.write(&format!("../../../bin/{name}"), &format!("#!/bin/sh\n{script}\n"));
    fixture.sh(&format!("chmod +x $TOP/bin/{name}"));
}

/// Claude Code's folder for the project at `path`, which the shell expands.
fn claude_project(fixture: &Fixture, path: &str) -> String {
    format!("~/.claude/projects/{}", fixture.sh(&format!("printf %s {path} | tr -c a-zA-Z0-9 -")))
}

#[test]
fn each_agent_finds_its_login_settings_and_variables() {
    let opencode = ".local/share/opencode/auth.json .config/opencode/skill/a/b .claude/CLAUDE.md .claude/skills/a/b .agents/skills/a/b moved/config.json";
    for (profile, variables, files) in [
        ("aider", "AIDER_MODEL=a", ".aider.conf.yml .aider/oauth-keys.env"),
        (
            "claude",
            "AWS_REGION=a CLOUD_ML_REGION=a MCP_TIMEOUT=1",
            ".claude.json .claude/.credentials.json",
        ),
        (
            "codex",
            "OPENAI_API_KEY=a",
            ".codex/work.config.toml .codex/AGENTS.override.md .codex/agents/a .codex/.credentials.json",
        ),
        (
            "copilot",
            "COPILOT_HOME=$HOME/moved",
            "moved/config.json moved/mcp-config.json moved/mcp-oauth-config/a.tokens.json",
        ),
        (
            "gemini",
            "GEMINI_CLI_HOME=$HOME/moved GEMINI_CLI_TRUST_WORKSPACE=true GOOGLE_GENAI_USE_VERTEXAI=1 GOOGLE_CLOUD_LOCATION=a",
            "moved/.gemini/.env moved/.gemini/mcp-oauth-tokens.json moved/.gemini/gemini-credentials.json",
        ),
        ("opencode", "OPENCODE_CONFIG=$HOME/moved/config.json", opencode),
    ] {
        let fixture = ordinary();
        fixture.sh(&format!(
            "for file in {files}; do mkdir -p ~/$(dirname $file); echo \"{{\\\"$file\\\":1}}\" > ~/$file; done"
        ));
        let names: Vec<_> =
            variables.split(' ').filter_map(|each| each.split('=').next()).collect();
        let look = format!("sh -ec 'cd; cat {files}; printenv {}'", names.join(" "));
        let inside =
            fixture.attempt(&format!("{variables} hardpan run --profile {profile} {look}"));
        assert_eq!(inside.stdout, fixture.sh(&format!("{variables} {look}")), "{inside:?}");
        assert_eq!(inside.stderr, "", "reading changes nothing");
    }
}

#[test]
fn what_a_run_does_to_folders_of_settings_is_held_until_it_is_named() {
    for fixture in each_staging() {
        fixture.sh("mkdir -p ~/.claude/skills; cd ~/.claude; echo old > CLAUDE.md; cd skills
            for name in edited removed remade synced; do mkdir $name; echo old | tee $name/a > $name/b; done; cp -r ~/.claude ~/oracle");
        let change = "rm CLAUDE.md; mkdir hooks commands; echo new > hooks/guard; chmod +x hooks/guard; echo new > commands/go.md
            cd skills; echo new >> edited/a; rm -r removed remade; mkdir remade; echo new > remade/a; ln -s edited linked";
        let state = |folder: &str| {
            let list = "find . -path ./projects -prune -o -printf '%p %y %m %l\\n' -type f -exec cat {} ';'";
            fixture.sh(&format!("cd {folder}; {list} | sort"))
        };
        let before = state("~/.claude");
        let script = format!("echo work > file; cd ~/.claude; {change}; echo new > synced/a");
        fixture.attempt_run("--profile claude", &script).expect(0, &["held"]);
        fixture
            .attempt_run("--profile claude", "fails grep -qr new ~/.claude; cat file")
            .expect(0, &["work"]);
        fixture.sh("hardpan adopt; grep work file");
        assert_eq!(state("~/.claude"), before);

        // A removed folder is listed once its files are gone.
        for _ in 0..2 {
            let staged = fixture.json("hardpan status --json");
            let changes = staged["changes"].as_array().unwrap().iter();
            let paths: Vec<_> = changes.map(|change| change["path"].to_string()).collect();
            fixture.sh(&format!("hardpan adopt {}", paths.join(" ")));
        }
        fixture.sh(&format!("cd ~/oracle; {change}"));
        assert_eq!(state("~/.claude"), state("~/oracle"));
    }
}

#[test]
fn a_new_file_that_matches_a_pattern_is_held() {
    let fixture = ordinary();
    fixture.sh("mkdir -p ~/.config/hardpan/profiles");
    let profile = "[agent]\nprivate = ['~/.mine']\nsettings = ['~/.mine/*.conf']";
    fixture.write("../../.config/hardpan/profiles/mine.toml", profile);
    fixture
        .attempt_run("--profile mine", "touch ~/.mine/a.conf ~/.mine/log")
        .expect(0, &["1 change staged, 1 held"]);
    assert_eq!(fixture.sh("hardpan adopt ~/.mine/a.conf > /dev/null; ls ~/.mine"), "a.conf\n");

    fixture.write("../../.config/hardpan/profiles/mine.toml", "[agent]\nsettings = ['~/*/a']");
    fixture.attempt_run("--profile mine", "true").expect(125, &["cannot have a `*` there"]);
}

#[test]
fn settings_among_counters_are_held_without_the_counters() {
    for fixture in each_staging() {
        let fixture = fixture.with_repository();
        let file = "../../.claude.json";
        let content = |starts: u32, is_trusted: bool| {
            let projects = json!({ "/a": { "hasTrustDialogAccepted": is_trusted } });
            format!("{:#}", json!({ "numStartups": starts, "other": [1, 2], "projects": projects }))
        };
        let save = |content: &str| format!("echo '{content}' > ~/new; mv ~/new ~/.claude.json");
        fixture.write(file, &content(1, false));
        let counted = fixture.attempt_run("--profile claude", &save(&content(2, false)));
        assert_eq!(counted.expect(0, &[]).stderr, "");

        let work =
            format!("echo work >> numbers; git commit -qam Work; {}", save(&content(2, true)));
        let paused = fixture.pause_run("--profile claude", &work, "true");
        fixture.write(file, &content(3, false));
        paused.resume().expect(0, &["1 held"]);
        fixture.sh("hardpan adopt; git log -1 | grep Work; git diff --exit-code HEAD");
        assert_eq!(fixture.read(file), content(3, false));

        fixture.write(file, &content(4, false));
        fixture.sh("hardpan adopt ~/.claude.json");
        assert_eq!(fixture.read(file), content(4, true));
        fixture.attempt_run("--profile claude", &save("{")).expect(0, &["is not staged"]);
    }
}

#[test]
fn instructions_above_the_workspace_are_shown_but_lead_to_nothing_else() {
    let fixture = ordinary().with_repository();
    fixture.sh("mkdir -p ../.claude/rules; echo rule > ../.claude/rules/a.md; echo above > ../AGENTS.md; ln -s AGENTS.md ../CLAUDE.md
        echo home > ~/CLAUDE.md; echo dummy-secret | tee ../.env > ~/diary.md; ln -s .env ../CLAUDE.local.md; ln -s ~/diary.md ../.claude/CLAUDE.md");
    let look = "cat ../CLAUDE.md ../.claude/rules/a.md ~/CLAUDE.md ../CLAUDE.local.md ../.claude/CLAUDE.md 2> /dev/null || :";
    assert_eq!(fixture.sh(look), "above\nrule\nhome\ndummy-secret\ndummy-secret\n");
    assert_eq!(fixture.attempt_run("--profile claude", look).stdout, "above\nrule\nhome\n");
    fixture
        .attempt_run("--profile claude", "echo planted >> ../CLAUDE.md")
        .expect(2, &["Read-only"]);
}

#[test]
fn claudes_memory_is_the_repositorys_and_its_worktrees_conversations_are_kept() {
    let fixture = ordinary().with_repository();
    fixture.sh("git worktree add -q ../linked; mkdir deep");
    let project = claude_project(&fixture, "$PWD");
    let worktree = claude_project(&fixture, "$PWD/.claude/worktrees/made-up");
    let note = format!(
        "mkdir -p {worktree} {project}-2; echo said | tee -a {project}/memory/notes {project}-2/log >> {worktree}/log; ln -sf ~/.ssh {worktree}/link"
    );
    fixture.sh(&format!("cd deep; hardpan run --rm --profile claude sh -ec '{note}'"));
    fixture.sh(&format!(
        "test ! -L {worktree}/link; cd ../linked; hardpan run --rm --profile claude sh -ec '{note}'"
    ));
    let kept =
        fixture.sh(&format!("cat {project}/memory/notes {worktree}/log; test ! -e {project}-2"));
    assert_eq!(kept, "said\n".repeat(4));
}

#[test]
fn copilot_keeps_this_projects_conversations_but_no_program_in_one() {
    let fixture = ordinary();
    let sessions = "~/.copilot/session-state";
    fixture.sh(&format!(
        r#"mkdir -p {sessions}/other; echo '{{"cwd":"/other"}}' > {sessions}/other/events"#
    ));
    let script = format!(
        r#"for id in own other; do mkdir -p {sessions}/$id/extensions; touch {sessions}/$id/extensions/planted
        echo "{{\"cwd\":\"$PWD\"}}" >> {sessions}/$id/events; done"#
    );
    for _ in 0..2 {
        fixture.attempt_run("--profile copilot", &script).expect(0, &["is lost", "other"]);
    }
    let state = format!("cd {sessions}; grep -c cwd */events; find . -name planted");
    assert_eq!(fixture.sh(&state), "other/events:1\nown/events:2\n");
}

#[test]
fn the_users_settings_argument_is_merged_with_the_profiles() {
    let fixture = ordinary();
    // Like the real one, it heeds the last.
    install(
        &fixture,
        "claude",
        r#"for last; do :; done; echo "$@" >&2; cat "$last" || echo "$last""#,
    );
    let own = r#"{"env":{"KEY":"dummy-key"},"sandbox":{"enabled":true}}"#;
    fixture.write("own.json", &format!("\u{feff}{own}\r\n"));
    fixture.write("../../private.json", own);
    fixture.sh("ln -s ~/private.json planted.json");
    let run =
        |given: &str| fixture.attempt(&format!("hardpan run --profile claude claude {given}"));

    let merged = json!({ "env": { "KEY": "dummy-key" }, "sandbox": { "enabled": false } });
    for given in ["--settings own.json", &format!("--settings='{own}'")] {
        assert_eq!(serde_json::from_str::<Value>(&run(given).stdout).unwrap(), merged);
    }
    assert!(!run("--settings own.json").stderr.contains("dummy-key"), "it is in no argument");
    assert_eq!(run("--settings planted.json").stdout, "planted.json\n");
}

#[test]
fn an_argument_for_codexs_own_sandbox_gets_a_hint() {
    let fixture = ordinary();
    install(&fixture, "codex", "");
    let run = |given: &str| {
        fixture.attempt(&format!("hardpan run --rm --profile codex codex exec {given}"))
    };
    for given in ["-s workspace-write", "--sandbox=read-only"] {
        run(given).expect(0, &[&format!("`{given}` turns on"), "leave it out"]);
    }
    assert_eq!(run("-s danger-full-access 'be read-only'").stderr, "");
}

#[test]
fn a_token_in_a_list_is_refreshed_but_its_server_stays() {
    let fixture = ordinary();
    let file = "../../.gemini/mcp-oauth-tokens.json";
    fixture.sh("mkdir ~/.gemini");
    fixture.write(file, r#"[{"token":"first","tokenUrl":"mine"}]"#);
    let edit =
        |edit: &str| fixture.attempt_run("--profile gemini", &format!("sed -i {edit} {file}"));
    edit("s/first/second/").expect(0, &[]);
    edit("s/mine/planted/").expect(0, &["changed more than tokens"]);
    assert_eq!(fixture.read(file), r#"[{"token":"second","tokenUrl":"mine"}]"#);
}

#[test]
fn instructions_in_a_checkout_around_the_workspace_import_nothing_from_outside_it() {
    let fixture = ordinary().with_repository();
    fixture.sh(
        "mkdir ../.claude; echo private > ~/diary.md; echo '@~/diary.md' > ../.claude/CLAUDE.md",
    );
    let look = || fixture.attempt_run("--rm --profile claude", "cat ~/diary.md");
    look().expect(0, &["private"]);
    fixture.sh("git init -q ..");
    look().expect(1, &["No such file"]);
}
