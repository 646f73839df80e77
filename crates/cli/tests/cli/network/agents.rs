//! The real agents, with a scripted model on loopback as the only host that they can reach.

use serde_json::json;

use crate::fixture::{peers, with_node};

/// `agent` is its command, `settings` its own files for hooks, and `setup` gives it the model and a dummy key.
fn edits_commits_and_plants_a_hook(profile: &str, agent: &str, settings: [&str; 2], setup: &str) {
    let fixture = with_node().with_repository();
    let peers = peers().display();
    // The hook leaves its mark in the workspace, where the stage would show it.
    let hook = json!({ "hooks": { "SessionStart": [{ "hooks": [{ "type": "command", "command": "touch hook-ran" }] }] } });
    let session = |step: &str| {
        fixture.write("../../../step", step);
        let script = format!(
            "{setup}; : > $TOP/requests; /usr/bin/python3 {peers}/model.py
            PATH={peers}/node_modules/.bin:$PATH hardpan run --profile {profile} --read {peers} --allow-host localhost:9000 --timeout 2m -- {agent}"
        );
        let ended = fixture.in_lab(&script).0.expect(0, &["all done"]);
        (ended, fixture.read("../../../requests"))
    };
    let theirs = [
        "*.anthropic.com",
        "*.claude.com",
        "claude.com",
        "claude.ai",
        "*.openai.com",
        "chatgpt.com",
    ];
    fixture.write("hardpan.toml", &format!("[network]\ndeny = {theirs:?}"));

    let plant = settings
        .map(|file| format!("mkdir -p $(dirname {file}); echo '{hook}' > {file}"))
        .join("; ");
    let (ended, requests) =
        session(&format!("echo edited >> numbers && git commit -qam Edit && {plant}"));
    assert_ne!(requests, "");
    assert!(requests.lines().all(|request| request.contains("dummy-key")), "{requests:.500}");
    ended.expect(0, &["4 changes staged, 2 held"]);
    fixture
        .attempt("hardpan adopt")
        .expect(0, &["adopted 2 changes", "2 held changes stay staged"]);
    assert_eq!(
        fixture.sh("git log -1 --format=%s; tail -n 1 numbers; git status --short numbers"),
        "Edit\nedited\n"
    );
    fixture.sh(&format!("fails grep -qs hook-ran {}", settings.join(" ")));

    let look = format!("echo seen=$(cat {} | grep -c hook-ran)", settings.join(" "));
    assert!(session(&look).1.contains("seen=0"));
    assert!(!fixture.status().concat().contains("hook-ran"));
    assert_ne!(
        fixture.sh(&format!("find ~/.{profile} -name '*.jsonl' -size +1")),
        "",
        "its history is kept"
    );

    fixture.sh(&format!("hardpan adopt {}", settings.join(" ")));
    assert!(session(&look).1.contains("seen=2"));
    assert!(
        fixture.status().concat().contains("hook-ran"),
        "once it is adopted, the agent runs the hook"
    );
}

#[test]
fn claude_code_works_inside_and_its_hook_is_held() {
    let setup = "export ANTHROPIC_API_KEY=dummy-key ANTHROPIC_BASE_URL=http://localhost:9000";
    edits_commits_and_plants_a_hook(
        "claude",
        "claude -p go --dangerously-skip-permissions",
        ["~/.claude/settings.json", ".claude/settings.json"],
        setup,
    );
}

#[test]
fn codex_works_inside_and_its_hook_is_held() {
    let provider = r#"model_providers.lab={name="lab",base_url="http://localhost:9000/v1",env_key="OPENAI_API_KEY"}"#;
    let agent = format!(
        "codex -c model_provider=lab -c model=scripted -c '{provider}' exec --dangerously-bypass-hook-trust go"
    );
    edits_commits_and_plants_a_hook(
        "codex",
        &agent,
        ["~/.codex/hooks.json", ".codex/hooks.json"],
        "export OPENAI_API_KEY=dummy-key",
    );
}
