//! Calls from inside a run, and what the other commands do there.

use super::{HALF_DONE, SCRIPTED, STAGES, UNTIL_HALF_DONE};
use crate::fixture::{Fixture, Started, each_staging, each_user, ordinary, wait_until};

const PUT: &str = "[tools.put]
    command = ['sh', '-c', 'mkdir -p ${0%/*}; echo $1 > $0; echo said; echo warned >&2', '{state}', '{v}']
    params.v = { type = 'string', one_of = ['b', 'c'] }";

fn allow(fixture: &Fixture, paths: &str, more: &str) {
    fixture.envelope(&format!("{more}\ncalls.allowed_state_paths = [{paths}]\n{PUT}"));
}

#[test]
fn a_call_from_inside_is_judged_carried_out_and_logged_outside() {
    for fixture in each_user() {
        fixture.sh("mkdir ~/crews; echo a > ~/crews/s");
        allow(&fixture, "'~/crews/s'", "");
        let inside = |flags: &str, call: &str| {
            fixture.attempt(&format!(
                "run --rm {flags} -- env -i -C / $TOP/bin/hardpan call put {call}"
            ))
        };

        inside("", "--state ~/crews/s v=b").expect(2, &["start the run with `--tools`"]);
        inside("--tools", "--state ~/crews/s v=x").expect(3, &["one_of", "hardpan.toml:5"]);
        inside("--tools", "--state ~/crews/s v=b --read /").expect(2, &["flags of that run"]);
        inside("--tools", "--state ~/crews/s v=b --dry-run").expect(0, &["allowed: put"]);
        assert_eq!(fixture.sh("cat ~/crews/s"), "a\n");

        let ended = inside("--tools", "--state ~/crews/s v=b").expect(0, &[]);
        assert_eq!((&*ended.stdout, &*ended.stderr), ("said\n", "warned\n"));
        assert_eq!(fixture.sh("cat ~/crews/s"), "b\n");
        let receipts = fixture.receipts();
        let [.., run, intent, outcome, _] = &receipts[..] else { panic!("{receipts:?}") };
        assert_eq!((&intent["via"], &intent["during"]), (&"broker".into(), &run["number"]));
        assert_eq!((&outcome["of"], &run["asked"]["tools"]), (&intent["number"], &true.into()));

        let call = "hardpan call put --state ~/crews/s v=b --json";
        let mut reports =
            [call.to_owned(), format!("run --tools {call}")].map(|script| fixture.json(&script));
        for report in &mut reports {
            report["receipt"].take();
        }
        assert_eq!(reports[0], reports[1]);
    }
}

#[test]
fn the_run_sees_the_new_state_at_once_and_has_not_changed_it_itself() {
    let states = ["state", "target/deep/state", "new/folder/state", "../shown/state"];
    let twice =
        "for v in b c; do hardpan call put --state $state v=$v > /dev/null 2>&1; cat $state; done";
    let script = format!(
        "for state in {}; do cat $state 2> /dev/null || true; {twice}; done",
        states.join(" ")
    );
    let each_way = each_staging().map(|fixture| (fixture, ""));
    for (fixture, flags) in each_way.chain([(ordinary(), "--rm --frozen --staging copy")]) {
        let fixture = fixture.with_repository();
        fixture.sh(
            "mkdir -p target/deep ../shown; echo a | tee state target/deep/state > ../shown/state",
        );
        allow(
            &fixture,
            &format!("'{}'", states.join("', '")),
            "files.read = ['../shown']\ncalls.reserved = true",
        );

        let staging = if flags.is_empty() { "run" } else { "hardpan run" };
        let ended = fixture.attempt(&format!("{staging} --tools {flags} -- sh -ec '{script}'"));
        assert_eq!(ended.expect(0, &[]).stdout.replace('\n', ""), "abcabcbcabc", "{flags}");
        assert_eq!(fixture.status(), [""; 0]);
    }
}

#[test]
fn opening_the_state_for_writing_hides_no_later_call_unless_the_call_says_so() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.sh("mkdir target; echo a | tee state > target/state");
        allow(&fixture, "'state', 'target/state'", "calls.reserved = true");
        // SQLite opens a database like this, even to read it.
        let script = "for state in state target/state; do
                put() { hardpan call put --state $state v=$1 2>&1 | grep -o 'another version' || cat $state; }
                true 3<> $state; put b; true 3<> $state; put c
                exec 3<> $state; put b 3<&-; exec 3<&-
                put c
            done";
        let seen = fixture.attempt_run("--tools", script).expect(0, &[]).stdout;
        assert_eq!(seen, "b\nc\nanother version\nc\n".repeat(2));
        assert_eq!(fixture.status(), [""; 0]);

        let script = "echo own > state; hardpan call put --state state v=b --json";
        fixture.attempt_run("--tools", script).expect(0, &[r#""unseen":["state"]"#]);
    }
}

#[test]
fn a_call_says_so_if_the_run_has_removed_the_folder_of_its_state() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.sh("mkdir target; echo a | tee src/state > target/state");
        allow(&fixture, "'src/state', 'target/state'", "");
        for folder in ["src", "target"] {
            let script = format!(
                "rm -r {folder}; hardpan call put --state {folder}/state v=b --json
                fails test -e {folder}/state"
            );
            let unseen = format!(r#""unseen":["{folder}/state"]"#);
            fixture.attempt_run("--tools", &script).expect(0, &[&unseen]);
        }
    }
}

#[test]
fn a_run_is_warned_of_a_state_file_that_it_is_granted_by_itself() {
    let fixture = ordinary();
    fixture.sh("echo a > state");
    allow(&fixture, "'state'", "");
    let ended = fixture.attempt_run("--tools --write state", "true");
    ended.expect(0, &["will not see a call change state", "is lost"]);
}

#[test]
fn it_sees_that_too_where_an_older_kernel_has_an_overlay_for_a_read_grant() {
    let fixture = ordinary();
    fixture.sh("mkdir ../shown; echo a > ../shown/state");
    allow(&fixture, "'../shown/state'", "files.read = ['../shown']");
    let script = "stat -fc %T ../shown; cat ../shown/state; hardpan call put --state ../shown/state v=b; cat ../shown/state";
    let older = "strace -f -o /dev/null -e inject=landlock_create_ruleset:retval=3:when=1..2";
    let seen = fixture.sh(&format!("{older} hardpan run --tools -- sh -c '{script}'"));
    assert_eq!(seen, "overlayfs\na\nsaid\nb\n");
}

#[test]
fn a_state_file_that_is_granted_by_itself_is_said_to_stay_old() {
    let fixture = ordinary();
    fixture.sh("echo a > ~/state");
    allow(&fixture, "'~/state'", "");
    fixture
        .attempt("run --tools --read ~/state true")
        .expect(0, &["will not see a call change ~/state"]);
}

#[test]
fn the_broker_follows_the_envelope_and_keeps_its_text_from_the_run() {
    let fixture = ordinary();
    allow(&fixture, "'state'", "");
    let run = Started::new(fixture, "--tools");
    let call = || run.attempt_exec("", "hardpan call put --state state v=b");
    call().expect(0, &[]);

    run.sh(
        "mkdir -p ~/.config/hardpan; echo 'calls.deny = [\"p*\"]' > ~/.config/hardpan/hardpan.toml",
    );
    call().expect(3, &["calls.deny"]);
    run.sh("echo 'limits.processes = \"dummy-secret\"' > ~/.config/hardpan/hardpan.toml");
    let refused = call().expect(2, &["the envelope cannot be used"]);
    assert!(!refused.stderr.contains("dummy-secret"), "{}", refused.stderr);
    run.attempt("hardpan call put").expect(2, &["dummy-secret"]);
}

#[test]
fn mcp_inside_serves_the_tools_outside() {
    let fixture = ordinary();
    allow(&fixture, "'state'", "");
    let requests = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}
        {"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"put","arguments":{"state":"state","v":"c"}}}"#;
    fixture.write("../requests", requests);
    let inside = fixture.sh("run --tools hardpan mcp < ../requests");
    assert_eq!(fixture.read("state"), "c\n");
    assert_eq!(inside, fixture.sh("hardpan mcp < ../requests"));
}

#[test]
fn a_halt_a_stop_or_the_callers_end_stops_a_call_from_inside() {
    for (ending, end) in [
        ("hardpan halt", "halted|stopped"),
        ("hardpan stop", "stopped"),
        ("kill $!", "stopped"),
        ("kill -KILL $!", "stopped"),
    ] {
        let fixture = ordinary();
        fixture.sh("mkdir ../signals; echo old > state");
        fixture.write("tool.sh", HALF_DONE);
        fixture.envelope(&format!(
            "files.read = ['../signals']\ncalls.allowed_state_paths = ['state']\n{SCRIPTED}"
        ));
        let run = Started::new(fixture, "--tools");
        run.sh(&format!("hardpan exec -- hardpan call script --state state & {UNTIL_HALF_DONE}; {ending}; wait $! && exit 1; true"));

        let outcome = || {
            run.receipts()
                .into_iter()
                .find(|receipt| receipt["kind"] == "call" && receipt["of"].is_u64())
        };
        if !ending.starts_with("hardpan") {
            wait_until("the call has its outcome", || outcome().is_some());
        }
        let outcome = outcome().unwrap()["outcome"].clone();
        assert!(end.contains(outcome["end"].as_str().unwrap()), "{ending}: {outcome}");
        run.sh("touch ../signals/go; hardpan stop || true");
        assert_eq!(run.sh(&format!("cat state; ls {STAGES} | grep run- || true")), "old\n");
    }
}

#[test]
fn no_other_command_reports_success_inside_a_run() {
    let fixture = ordinary();
    fixture.envelope("[tools.checked]");
    fixture.write("part.js", "1");
    let commands = [
        "halt",
        "halt --all",
        "resume",
        "resume --all",
        "trust",
        "status",
        "status --all",
        "diff",
        "adopt",
        "discard",
        "undo",
        "rebase",
        "clean",
        "stop",
        "receipts",
        "receipts --all",
        "receipts verify",
        "audit",
        "why .",
        "init",
        "gate",
        "part run part.js",
        "mcp --scripts",
        "mcp -- true",
        "run --floor landlock true",
        "start",
        "exec true",
    ];
    let each = commands.map(|command| format!("fails hardpan {command} < /dev/null 2> $TMPDIR/said; grep -q 'inside a run' $TMPDIR/said"));
    fixture.write("each.sh", &format!("TMPDIR=$(mktemp -d); set -x\n{}", each.join("\n")));
    for launcher in [
        "run --tools -- env -u HARDPAN",
        "run -- env -u HARDPAN",
        "hardpan run --floor landlock --",
    ] {
        fixture.sh(&format!("{launcher} sh -e each.sh"));
    }
    let hook = r#"echo '{"tool_name":"checked","tool_input":{}}' | run hardpan hook"#;
    fixture.attempt(hook).expect(2, &["the hook is inside a run"]);
    fixture.attempt("run hardpan call checked").expect(2, &["`--tools`"]);
    fixture.attempt("hardpan run --tools --floor landlock true").expect(125, &["--tools"]);
    // The variable alone, which a start-up file could set, keeps nobody from the switch.
    fixture.sh("HARDPAN=1 hardpan halt");
}

#[test]
fn each_profile_tells_its_agent_of_the_tools_beside_the_users_own_settings() {
    let fixture = ordinary();
    fixture.sh(r#"mkdir ~/.gemini; echo '{"mcpServers":{"own":{}}}' > ~/.gemini/settings.json
        printf '#!/bin/sh\necho "$@" "$OPENCODE_CONFIG_CONTENT"; cat ~/.gemini/settings.json 2> /dev/null; true' > $TOP/agent
        chmod +x $TOP/agent; for agent in aider claude codex copilot gemini opencode; do cp $TOP/agent $TOP/bin/$agent; done"#);
    let program = format!("\"{}/bin/hardpan\"", fixture.top().display());
    let start = |agent: &str, flags: &str| {
        let content = r#"OPENCODE_CONFIG_CONTENT='{"mcp":{"own":{}}}'"#;
        fixture.attempt(&format!("{content} hardpan run {flags} --profile {agent} -- {agent}"))
    };

    for (agent, kept) in [
        ("claude", "--settings"),
        ("codex", "sandbox_mode"),
        ("copilot", "--no-sandbox"),
        ("gemini", "\"own\""),
        ("opencode", "\"own\""),
    ] {
        start(agent, "--tools").expect(0, &[&program, kept]);
        assert!(!start(agent, "").expect(0, &[kept]).stdout.contains(&program));
    }
    assert_eq!(fixture.status(), [""; 0]);
    start("aider", "--tools").expect(0, &["has not been told of the tools"]);
}
