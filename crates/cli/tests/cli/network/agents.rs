//! The real agents, with a scripted model on loopback as the only host that they can reach.

use serde_json::json;

use crate::fixture::{Ended, Fixture, peers, with_node};

/// A repository whose envelope denies the vendors' APIs, which the lab has no way to either.
fn project() -> Fixture {
    let fixture = with_node().with_repository();
    deny_the_vendors(&fixture, "hardpan.toml");
    fixture
}

fn deny_the_vendors(fixture: &Fixture, envelope: &str) {
    let theirs = [
        "*.anthropic.com",
        "*.claude.com",
        "claude.com",
        "claude.ai",
        "*.openai.com",
        "chatgpt.com",
        "generativelanguage.googleapis.com",
        "*.opencode.ai",
        "opencode.ai",
        "models.dev",
    ];
    fixture.write(envelope, &format!("[network]\ndeny = {theirs:?}"));
}

/// Has the command `agent` run the shell command `step`, after `setup` has given it the model and a dummy
/// key. Returns the requests that the model got too.
fn session(
    fixture: &Fixture,
    profile: &str,
    agent: &str,
    setup: &str,
    step: &str,
) -> (Ended, String) {
    let peers = peers().display();
    fixture.write("../../../step", step);
    let script = format!(
        "{setup}; : > $TOP/requests; /usr/bin/python3 {peers}/model.py
        PATH={peers}/node_modules/.bin:$PATH hardpan run --profile {profile} --read {peers} --allow-host localhost:9000 --timeout 2m -- {agent}"
    );
    let ended = fixture.in_lab(&script).0.expect(0, &["all done"]);
    assert!(!ended.stderr.contains("--allow-host"), "{}", ended.stderr);
    let requests = fixture.read("../../../requests");
    assert_ne!(requests, "");
    assert!(requests.lines().all(|request| request.contains("dummy-key")), "{requests:.500}");
    (ended, requests)
}

/// Checks that a plain adoption takes the step's commit, and leaves the held changes.
fn adopt_the_commit(fixture: &Fixture) {
    fixture.attempt("hardpan adopt").expect(0, &["adopted 2 changes", "held change"]);
    assert_eq!(
        fixture.sh("git log -1 --format=%s; tail -n 1 numbers; git status --short numbers"),
        "Edit\nedited\n"
    );
}

const COMMIT: &str = "echo edited >> numbers && git commit -qam Edit";

/// `agent` is its command, `settings` its own files for hooks, and `setup` gives it the model and a dummy key.
fn edits_commits_and_plants_a_hook(profile: &str, agent: &str, settings: [&str; 2], setup: &str) {
    let fixture = project();
    // The hook leaves its mark in the workspace, where the stage would show it.
    let hook = json!({ "hooks": { "SessionStart": [{ "hooks": [{ "type": "command", "command": "touch hook-ran" }] }] } });
    let session = |step: &str| session(&fixture, profile, agent, setup, step);

    let plant = settings
        .map(|file| format!("mkdir -p $(dirname {file}); echo '{hook}' > {file}"))
        .join("; ");
    let (ended, _) = session(&format!("{COMMIT} && {plant}"));
    ended.expect(0, &["4 changes staged, 2 held"]);
    adopt_the_commit(&fixture);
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
fn claude_code_books_a_crew_from_inside_and_has_no_other_way_to_the_state() {
    let fixture = with_node().with_example("crews");
    deny_the_vendors(&fixture, "../hardpan.toml");
    fixture.sh("hardpan trust");
    let assign = |state: &str, hours: u8| json!(["mcp__hardpan__assign", { "state": state, "crew": "north", "hours": hours }]);
    let shell = "grep -c north target/crews.json | sed s/^/seen=/; echo '[]' > target/crews.json";
    let steps = json!([
        assign("target/crews.json", 8),
        assign("target/crews.json", 13),
        assign("~/.local/state/hardpan/switch", 1),
        ["Bash", { "command": shell }],
    ]);

    let setup = "export ANTHROPIC_API_KEY=dummy-key ANTHROPIC_BASE_URL=http://localhost:9000 ENABLE_TOOL_SEARCH=false";
    let agent = "claude -p go --dangerously-skip-permissions";
    let (_, requests) = session(&fixture, "claude --tools", agent, setup, &steps.to_string());
    for heard in ["`hours` must be at most 12", "deliberately out of reach", "seen=1"] {
        assert!(requests.contains(heard), "the model has not heard {heard}");
    }
    fixture.attempt("hardpan adopt --force target/crews.json").expect(3, &["`reserved`"]);
    assert_eq!(fixture.json("cat target/crews.json")[0]["hours"], 8);

    fixture.sh("hardpan receipts verify");
    let receipts = fixture.receipts();
    let run = receipts.iter().find(|receipt| receipt["kind"] == "run").unwrap();
    let calls =
        receipts.iter().filter(|each| each["kind"] == "call" && each["during"] == run["number"]);
    let verdicts =
        Vec::from_iter(calls.map(|call| format!("{} {}", call["verdict"], call["rule"])));
    let expected = [
        r#""allowed" "tools.assign""#,
        r#""denied" "tools.assign.params.hours.max""#,
        r#""denied" "calls.allowed_state_paths""#,
    ];
    assert_eq!(verdicts, expected);
    let ending = receipts.iter().find(|receipt| receipt["of"] == run["number"]).unwrap();
    assert!(ending["outcome"]["withheld"].to_string().contains("target/crews.json"), "{ending}");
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

#[test]
fn claude_code_heeds_the_users_settings_and_a_server_that_it_adds_is_held() {
    let fixture = project();
    let setup = "export ANTHROPIC_API_KEY=dummy-key ANTHROPIC_BASE_URL=http://localhost:9000";
    // With its own sandbox it would not start.
    fixture.sh(r#"mkdir ~/.claude; echo '{"sandbox":{"enabled":true,"failIfUnavailable":true}}' > ~/.claude/settings.json
        echo '{"env":{"MARK":"set"}}' > own.json; echo Say-please > ../CLAUDE.md"#);
    let agent = "claude -p go --dangerously-skip-permissions --settings own.json";
    let step = "claude mcp add --scope user added -- true; echo mark-$MARK";
    let (ended, requests) = session(&fixture, "claude", agent, setup, step);
    ended.expect(0, &["1 change staged, 1 held"]);
    assert!(requests.contains("mark-set") && requests.contains("Say-please"));
    fixture.sh("test ! -e ~/.claude.json; hardpan adopt ~/.claude.json; grep added ~/.claude.json");
    assert_eq!(fixture.sh("stat -c %a ~/.claude.json"), "600\n");
}

#[test]
fn gemini_cli_works_inside_with_its_key_in_a_file_and_its_new_command_is_held() {
    let fixture = project();
    fixture.sh(r#"mkdir ~/.gemini; cd ~/.gemini; echo GEMINI_API_KEY=dummy-key > .env; echo Say-please > GEMINI.md
        echo '{"security":{"auth":{"selectedType":"gemini-api-key"}}}' > settings.json"#);
    let setup =
        "export GOOGLE_GEMINI_BASE_URL=http://localhost:9000 GEMINI_CLI_TRUST_WORKSPACE=true";
    let step = format!("{COMMIT} && mkdir ~/.gemini/commands && touch ~/.gemini/commands/new.toml");
    let agent = "gemini --model gemini-2.5-flash --yolo -p go";
    let (_, requests) = session(&fixture, "gemini", agent, setup, &step);
    assert!(requests.contains("Say-please"));
    adopt_the_commit(&fixture);
    fixture.sh("test ! -e ~/.gemini/commands; hardpan adopt ~/.gemini/commands/new.toml; ls ~/.gemini/commands/new.toml");
    assert_ne!(fixture.sh("find ~/.gemini/tmp -path '*/chats/*'"), "", "its history is kept");
}

#[test]
fn opencode_works_inside_with_its_stored_login_and_its_new_plugin_is_held() {
    let fixture = project();
    fixture.sh(r#"cd; mkdir -p .local/share/opencode .config/opencode .claude; echo Say-please > .claude/CLAUDE.md
        echo '{"anthropic":{"type":"api","key":"dummy-key"}}' > .local/share/opencode/auth.json
        echo '{"$schema":"https://opencode.ai/config.json","model":"anthropic/claude-sonnet-4-5","permission":"allow"}' > .config/opencode/opencode.json"#);
    let setup = "export ANTHROPIC_BASE_URL=http://localhost:9000/v1";
    let plugin = "~/.config/opencode/plugin";
    let step = format!("{COMMIT} && mkdir {plugin} && touch {plugin}/new.js");
    let (_, requests) = session(&fixture, "opencode", "opencode run go", setup, &step);
    assert!(requests.contains("Say-please"));
    adopt_the_commit(&fixture);
    fixture.sh(&format!("test ! -e {plugin}; hardpan adopt {plugin}/new.js; ls {plugin}/new.js"));
    fixture.sh("test -s ~/.local/share/opencode/hardpan/*/opencode.db");
}
