//! hardpan between a client and an existing server.

use serde_json::{Value, json};

use super::mcp_session::Session;
use crate::fixture::{each_user, peers, with_node};

/// Answers every line, and keeps what it was sent.
const RECORDER: &str = r#"
import json, sys
for line in sys.stdin:
    open("heard/lines", "a").write(line)
    print(json.dumps({"jsonrpc": "2.0", "id": json.loads(line).get("id"), "result": {"capabilities": {"tools": {}, "resources": {}}}}), flush=True)
"#;

/// A server of the current revision, each of whose calls takes a second round.
const TWO_ROUNDS: &str = r#"
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    if request["method"] == "server/discover":
        result.update(supportedVersions=["2026-07-28"], capabilities={"tools": {}})
    elif request["method"] == "tools/list":
        result.update(tools=[{"name": name, "inputSchema": {"type": "object"}} for name in ["greet", "other"]])
    elif "requestState" in request["params"]:
        result.update(content=[{"type": "text", "text": request["params"]["requestState"]}])
    else:
        result = {"resultType": "input_required", "requestState": "hello"}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"#;

#[test]
fn the_official_filesystem_server_gets_only_allowed_calls_and_its_writes_are_staged() {
    let fixture = with_node();
    fixture.sh("mkdir notes ../heard; echo hello > notes/a; echo dummy > private");
    fixture.envelope(
        "[tools.read_text_file]\nparams.path = { type = 'path', within = 'notes' }
        [tools.write_file]\nparams.path = { type = 'path', within = 'notes' }\nparams.content = { type = 'string', max_length = 50 }",
    );
    let calls = json!([
        ["read_text_file", { "path": "notes/a" }],
        ["write_file", { "path": "notes/b", "content": "new" }],
        ["read_text_file", { "path": "notes/../private" }],
        ["move_file", { "source": "private", "destination": "notes/c" }],
    ]);
    let server = format!(
        "sh -c 'tee ../heard/lines | node {}/node_modules/.bin/mcp-server-filesystem .'",
        peers().display()
    );
    let gateway = format!(
        "hardpan mcp --name files --read {} --write ../heard -- {server}",
        peers().display()
    );
    let (tools, results) = fixture.mcp_client("handshake", &calls, &gateway);
    assert_eq!(
        Vec::from_iter(tools.as_array().unwrap().iter().map(|tool| &tool["name"])),
        ["read_text_file", "write_file"]
    );
    assert_eq!(tools[1]["inputSchema"]["properties"]["content"]["maxLength"], 50);
    assert_eq!(results[0]["content"][0]["text"], "hello\n");
    assert_eq!([1, 2].map(|index| results[index]["isError"] == true), [false, true]);
    assert_eq!(results[3]["code"], -32602);
    let heard = fixture.read("../heard/lines");
    assert!(heard.matches("tools/call").count() == 2 && !heard.contains("private"), "{heard}");
    assert!(!fixture.has("notes/b"));
    fixture.sh("hardpan adopt --name files");
    assert_eq!(fixture.read("notes/b"), "new");
    assert_eq!(
        fixture
            .receipts()
            .iter()
            .filter(|each| each["protections"]["note"] == "only its arguments were checked")
            .count(),
        2
    );

    let (_, unguarded) = fixture.mcp_client("handshake", &calls, &server);
    assert_eq!(unguarded[2]["content"][0]["text"], "dummy\n");
}

#[test]
fn the_official_client_of_the_current_revision_makes_a_call_of_two_rounds_through_it() {
    let fixture = with_node();
    fixture.envelope("[tools.greet]\nmax_calls = '1/h'");
    fixture.write("server.py", TWO_ROUNDS);
    let calls = json!([["other", {}], ["greet", {}], ["greet", {}]]);
    let (tools, results) =
        fixture.mcp_client("current", &calls, "hardpan mcp -- python3 server.py");
    assert_eq!(tools.as_array().unwrap().len(), 1);
    for (index, text) in ["hardpan denied", "hello", "limit of 1/h"].into_iter().enumerate() {
        assert!(results[index].to_string().contains(text), "{results}");
    }
}

#[test]
fn no_form_of_a_message_gets_a_forbidden_call_to_the_server() {
    for fixture in each_user() {
        fixture.sh("mkdir heard");
        fixture.write("server.py", RECORDER);
        fixture.envelope("[files]\nwrite = ['heard']\n[tools.ok]\nany_params = true\nparams.n = { type = 'integer', max = 1, optional = true }");
        let call = |id: u8, params: &str| {
            format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{{params}}}}}"#)
        };
        let bad = call(1, r#""name":"forbidden""#);
        let lines = [
            bad.clone(),
            call(2, r#""name":"forbidden","name":"ok""#),
            call(3, r#""name":"ok","\u006eame":"forbidden""#),
            call(4, r#""name":"ok","arguments":{"n":999,"n":1}"#),
            call(5, r#""name":"ok","arguments":{"n":1,"N":999}"#),
            call(6, r#""name":["forbidden"]"#),
            format!("[{bad}]"),
            format!("{}{bad}", call(7, r#""name":"ok""#)),
            format!("{}\r{bad}", call(8, r#""name":"ok""#)),
            format!("{}{bad}", " ".repeat((16 << 20) + 1)),
            call(9, &format!(r#""name":"ok","arguments":{{"deep":{}"forbidden"{}}}"#, "[".repeat(200), "]".repeat(200))),
            r#"{"jsonrpc":"2.0","id":10,"method":"resources/read","params":{"uri":"forbidden"}}"#.to_owned(),
            r#"{"jsonrpc":"2.0","id":11,"method":"Tools/Call","params":{"name":"forbidden"}}"#.to_owned(),
            // These get no answer, or reach the server without their extra keys.
            r#"{"jsonrpc":"2.0","method":"tools/call","params":{"name":"forbidden"}}"#.to_owned(),
            r#"{"jsonrpc":"2.0","id":12,"result":{},"Method":"tools/call","Params":{"name":"forbidden"}}"#.to_owned(),
            r#"{"jsonrpc":"2.0","id":13,"method":"initialize","Method":"forbidden"}"#.to_owned(),
            call(14, r#""name":"ok","Name":"forbidden","arguments":{"n":1}"#),
        ];
        fixture.write("requests", &(lines.join("\n") + "\n"));
        let answers = fixture.mcp_answers("hardpan mcp -- python3 server.py");
        let heard = fixture.read("heard/lines");
        assert!(
            heard.lines().count() == 2 && !heard.contains("forbidden") && !heard.contains("999"),
            "{heard}"
        );
        let is_refusal =
            |answer: &Value| answer["error"].is_object() || answer["result"]["isError"] == true;
        assert_eq!(
            Vec::from_iter(answers.iter().map(is_refusal)),
            [&[true; 13][..], &[false; 2]].concat()
        );
        assert_eq!(
            answers[13]["result"]["capabilities"],
            json!({ "tools": { "listChanged": true } })
        );
    }
}

#[test]
fn a_halt_or_a_signal_ends_the_server_and_answers_what_was_pending() {
    let script = r#"mkfifo ../requests; exec 3<> ../requests; echo '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t"}}' >&3
        hardpan mcp -- sh -c 'read line; touch heard; sleep 600' < ../requests &
        until hardpan status --name mcp-read 2>&1 | grep -q heard; do sleep 0.01; done"#;
    for (ending, code, said, end) in [
        ("hardpan halt", 3, "kill switch", "halted"),
        ("kill $!", 143, "1 change staged", "stopped"),
    ] {
        let fixture = crate::fixture::ordinary();
        fixture.envelope("[tools.t]");
        let ended = fixture.attempt(&format!("{script}; {ending}; wait $!"));
        ended.expect(code, &["the server has ended", said]);
        let receipts = fixture.receipts();
        for end in ["unanswered", end] {
            assert!(receipts.iter().any(|receipt| receipt["outcome"]["end"] == end), "{end}");
        }
    }
}

#[test]
fn after_a_signal_no_call_reaches_a_server_that_outlasts_it() {
    let fixture = crate::fixture::ordinary();
    fixture.envelope("[tools.t]");
    fixture.write("server", "trap 'echo told >&2' TERM; while :; do cat >> heard; done");
    // The call is sent once the server has been told to end, which gives it one more second.
    let script = r#"mkfifo ../requests; exec 3<> ../requests
        hardpan mcp --name own -- sh server < ../requests 2> ../errors 3>&- &
        until hardpan status --name own 2>&1 | grep -q heard; do sleep 0.01; done; kill $!
        until grep -q 'told\|stopped' ../errors; do sleep 0.01; done
        echo '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t"}}' >&3
        wait $! || hardpan adopt --name own"#;
    fixture.sh(script);
    assert_eq!(fixture.read("heard"), "");
}

#[test]
fn an_answer_that_is_too_long_fails_its_request_at_once() {
    let fixture = crate::fixture::ordinary();
    fixture.write("server", "read request; head -c 17M /dev/zero; echo; read never || true");
    let ping = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
    fixture
        .attempt(&format!("echo '{ping}' | hardpan mcp -- sh server"))
        .expect(0, &["a message that is too long"]);
}

#[test]
fn different_servers_of_one_name_never_share_a_stage() {
    let fixture = crate::fixture::ordinary();
    fixture
        .sh(r#"for each in a b c; do mkdir $each; echo "echo >> by-$each" > $each/index.sh; done
        hardpan run --name mcp-index -- touch from-before"#);
    let stages = |servers: &str| {
        fixture.sh(&format!("for each in {servers}; do hardpan mcp -- sh $each/index.sh; done"));
        let stages = fixture.json("hardpan status --all --json");
        let stages = stages["stages"].as_array().unwrap().iter();
        Vec::from_iter(stages.map(|stage| stage["name"].as_str().unwrap().to_owned()))
    };

    let names = stages("a b a b");
    assert!(names.len() == 2 && names[1].starts_with("mcp-index-"), "{names:?}");
    fixture.sh("hardpan adopt --name mcp-index; ls from-before by-a; fails ls by-b");
    // The plain name is free again, and the second server still has its own.
    assert_eq!(stages("b c"), names);
    fixture.sh(&format!("hardpan adopt --name {}; fails ls by-c", names[1]));
    assert_eq!(fixture.read("by-b"), "\n\n\n");
}

#[test]
fn a_running_server_keeps_its_stage_from_another_even_while_that_is_empty() {
    let fixture = crate::fixture::ordinary();
    let mut first = Session::with_puppet(&fixture);
    first.expect_silence();
    fixture.sh("mkdir other; echo touch made > other/puppet.sh; hardpan mcp -- sh other/puppet.sh");
    fixture.sh("hardpan status --all | grep mcp-puppet-");

    let again = fixture.attempt("hardpan mcp --name mcp-puppet -- true");
    assert!(!again.expect(2, &["in use", "`--name NAME`"]).stderr.contains("--rm"));
    first.end();
}
