//! What a server asks of the client through the gateway, by a request or in a round of a call.

use serde_json::{Value, json};

use super::mcp_session::{Session, call, expect_refusal, heard};
use crate::fixture::{Fixture, ordinary};

const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

fn grant(fixture: &Fixture, requests: &str, tool: &str) {
    fixture.envelope(&format!("calls.server_requests = {requests}\n[tools.t]\n{tool}"));
}

/// Has the server answer the call `id` by asking for `method`. Returns what the client gets.
fn require_input(session: &mut Session, id: usize, method: &str) -> Value {
    let requests = json!({ "key": { "method": method } });
    let result = json!({ "resultType": "input_required", "inputRequests": requests, "requestState": "state" });
    session.have_server_send(json!({ "id": id, "result": result }))
}

/// A call of `t` that claims to be the round after [`require_input`].
fn round(id: usize, n: u8) -> Value {
    let mut round = call(id, "t", json!({ "n": n }));
    round["params"]["requestState"] = "state".into();
    round["params"]["inputResponses"] = json!({ "key": {}, "unasked": {} });
    round
}

/// The verdict or the end in each receipt of this kind.
fn history(fixture: &Fixture, kind: &str) -> Vec<String> {
    let receipts = fixture.receipts().into_iter().filter(|receipt| receipt["kind"] == kind);
    let word = |receipt: Value| {
        receipt["verdict"].as_str().or(receipt["outcome"]["end"].as_str()).unwrap().to_owned()
    };
    receipts.map(word).collect()
}

#[test]
fn the_rounds_of_a_call_are_one_call_and_only_the_server_can_grant_another() {
    let fixture = ordinary();
    grant(&fixture, "['elicitation']", "max_calls = '1/h'\nparams.n.type = 'integer'");
    let mut session = Session::with_puppet(&fixture);

    // With no round to continue, this is a new call, and its state is nobody's.
    let first = session.pass(round(1, 1));
    assert_eq!(first["params"], json!({ "name": "t", "arguments": { "n": 1 } }));
    assert_eq!(
        require_input(&mut session, 1, "elicitation/create")["result"]["requestState"],
        "state"
    );

    let mut forged = round(2, 1);
    forged["params"]["requestState"] = "forged".into();
    for claim in [forged, round(2, 2), call(2, "t", json!({ "n": 1 }))] {
        expect_refusal(&session.ask(claim), "limit of 1/h");
    }
    let second = session.pass(round(2, 1))["params"].take();
    assert!(second["requestState"] == "state" && second["inputResponses"] == json!({ "key": {} }));
    expect_refusal(&session.ask(round(3, 1)), "limit of 1/h");

    require_input(&mut session, 2, "elicitation/create");
    session.pass(round(3, 1));
    session.have_server_send(json!({ "id": 3, "result": { "resultType": "complete" } }));
    session.end();
    assert_eq!(
        history(&fixture, "call"),
        ["allowed", "denied", "denied", "denied", "denied", "answered"]
    );

    let receipts = fixture.receipts();
    let first_of = |kind: &str| receipts.iter().find(|receipt| receipt["kind"] == kind).unwrap();
    assert_eq!(first_of("server")["during"], first_of("call")["number"]);
    fixture.attempt("hardpan receipts replay --envelope hardpan.toml").expect(0, &["0 of 5 calls"]);
}

#[test]
fn a_later_round_is_stopped_by_a_tighter_envelope_and_every_call_gets_one_outcome() {
    let fixture = ordinary();
    grant(&fixture, "['roots']", "params.n.type = 'integer'");
    let mut session = Session::with_puppet(&fixture);
    session.pass(round(0, 0));
    for id in 0..63 {
        require_input(&mut session, id, "roots/list");
        session.pass(round(id + 1, 0));
    }
    expect_refusal(&require_input(&mut session, 63, "roots/list"), "over 64 rounds");

    for n in 1..=3 {
        session.pass(call(1, "t", json!({ "n": n })));
        require_input(&mut session, 1, "roots/list");
    }
    grant(&fixture, "[]", "params.n = { type = 'integer', max = 2 }");
    expect_refusal(&session.ask(round(2, 3)), "at most 2");
    expect_refusal(&session.ask(round(2, 2)), "may not ask for roots");
    session.end();

    let ends =
        ["allowed", "failed", "allowed", "allowed", "allowed", "error", "error", "abandoned"];
    assert_eq!(history(&fixture, "call"), ends);
}

#[test]
fn a_servers_request_needs_a_grant_and_gets_a_receipt() {
    let fixture = ordinary();
    grant(&fixture, "['roots']", "");
    let mut session = Session::with_puppet(&fixture);

    let all = json!({ "roots": {}, "sampling": {}, "elicitation": {}, "tasks": {} });
    let params = json!({ "capabilities": all, "_meta": { CAPABILITIES: all } });
    let told =
        session.pass(json!({ "id": 1, "method": "initialize", "params": params }))["params"].take();
    assert_eq!([&told["capabilities"], &told["_meta"][CAPABILITIES]], [&json!({ "roots": {} }); 2]);

    for method in ["sampling/createMessage", "elicitation/create", "made/up"] {
        let answer = heard(session.have_server_send(json!({ "id": 1, "method": method })));
        assert_eq!([&answer["id"], &answer["error"]["code"]], [1, -32601]);
    }
    // Neither a request without an id nor an answer to no request is passed on.
    session.have_server_print(r#"{"jsonrpc":"2.0","method":"sampling/createMessage"}"#);
    session.send(json!({ "id": 1, "result": {} }));
    session.expect_silence();

    for method in ["ping", "roots/list"] {
        let request = session.have_server_send(json!({ "id": 2.5, "method": method }));
        assert_eq!(request["method"], method);
        let answer = session.pass(json!({ "id": request["id"], "result": {} }));
        assert_eq!(answer, json!({ "jsonrpc": "2.0", "id": 2.5, "result": {} }));
    }

    session.have_server_send(json!({ "id": 3, "method": "roots/list" }));
    grant(&fixture, "[]", "");
    assert_eq!(session.pass(json!({ "id": 3, "result": {} }))["error"]["code"], -32601);
    session.end();

    assert_eq!(
        history(&fixture, "server"),
        ["denied", "denied", "denied", "allowed", "allowed", "denied"]
    );
    let line = "server  denied    sampling/createMessage [calls.server_requests]";
    fixture.attempt("hardpan receipts").expect(0, &[line]);
}

#[test]
fn a_request_inside_another_message_needs_the_grant_too() {
    let fixture = ordinary();
    grant(&fixture, "['roots']", "");
    let mut session = Session::with_puppet(&fixture);
    let sampling = r#"{"method":"sampling/createMessage"}"#;
    for answer in [
        format!(r#""result":{{"inputRequests":{{"a":{{"method":"roots/list"}},"b":{sampling}}}}}"#),
        format!(r#""result":{{"inputRequests":{{"a":{sampling}}},"inputRequests":{{}}}}"#),
        format!(r#""result":{{"InputRequests":[{sampling}]}}"#),
        r#""error":{"code":-32042,"message":"Open this"}"#.to_owned(),
    ] {
        session.pass(call(1, "t", json!({})));
        session.have_server_print(&format!(r#"{{"jsonrpc":"2.0","id":1,{answer}}}"#));
        expect_refusal(&session.next(), "calls.server_requests");
    }

    let task = json!({ "inputRequests": { "a": { "method": "elicitation/create" } } });
    session.pass(json!({ "id": 2, "method": "tasks/get" }));
    assert_eq!(
        session.have_server_send(json!({ "id": 2, "result": task }))["error"]["code"],
        -32603
    );
    session
        .have_server_print(&json!({ "method": "notifications/tasks", "params": task }).to_string());
    session.expect_silence();
    session.end();

    assert_eq!(history(&fixture, "server"), ["denied"; 6]);
    assert_eq!(history(&fixture, "call"), ["allowed", "denied"].repeat(4));
}

#[test]
fn the_grant_needs_trust_and_takes_only_known_words() {
    let fixture = ordinary();
    for (entry, complaint) in [("sampling", "trust"), ("tools", "unknown value")] {
        fixture.write("hardpan.toml", &format!("calls.server_requests = ['{entry}']"));
        let ended = fixture.attempt("hardpan mcp -- true");
        assert!(ended.stderr.contains(complaint), "{}", ended.stderr);
    }
}
