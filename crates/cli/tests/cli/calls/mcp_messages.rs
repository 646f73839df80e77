//! Every request gets an answer with its id, from the server and through the gateway.

use serde_json::{Value, json};

use super::mcp_session::{Session, call, cancel, heard};
use crate::fixture::{Fixture, ordinary};

fn both(fixture: &Fixture) -> [Session; 2] {
    [Session::start(fixture, ""), Session::with_puppet(fixture)]
}

#[test]
fn a_faulty_request_gets_the_specifications_code_and_its_id_if_that_can_be_told() {
    let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
    let long = "x".repeat(16 << 20);
    let faults = [
        (r#""method":"tools/call","params":{"name":"unknown"}"#, -32602),
        (r#""method":"tools/call","params":{"name":"t","arguments":[]}"#, -32602),
        (r#""method":"tools/call""#, -32602),
        (r#""method":"ping","params":[]"#, -32602),
        (r#""method":"ping","params":{"_meta":1}"#, -32602),
        (r#""method":"unknown""#, -32601),
        (r#""method":"ping","params":1"#, -32600),
        (r#""method":5"#, -32600),
        (r#""params":{}"#, -32600),
        (r#""method":"ping","params":{"a":1,"a":2}"#, -32600),
        (r#""method":"ping","params":{"a":"\ud800"}"#, -32600),
        (&format!(r#""method":"ping","params":{{"a":{deep}}}"#), -32600),
        (&format!(r#""method":"ping","params":{{"id":1,"a":"{long}"}}"#), -32600),
    ];
    let whole_lines = [
        (r#"{"id":7,"method":"ping"}"#, json!(7), -32600),
        (r#"{"jsonrpc":"1.0","id":7,"method":"ping"}"#, json!(7), -32600),
        (r#"[{"jsonrpc":"2.0","id":7,"method":"ping"}]"#, json!(7), -32600),
        (r#"{"jsonrpc":"2.0","id":7,"id":8,"method":"ping"}"#, Value::Null, -32600),
        (r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#, Value::Null, -32600),
        (r#"{"jsonrpc":"2.0","id":[7],"method":"ping"}"#, Value::Null, -32600),
        (r#"{"jsonrpc":"2.0","id":7,"result":{"a":1,"a":2}}"#, Value::Null, -32600),
        (r#"{"jsonrpc":"2.0","id":7,"#, Value::Null, -32700),
        ("7", Value::Null, -32600),
    ];

    let fixture = ordinary();
    for mut session in both(&fixture) {
        let mut check = |line: &str, id: &Value, code: i32| {
            session.send_line(line);
            let answer = session.next();
            assert!(answer["id"] == *id && answer["error"]["code"] == code, "{line:.90}: {answer}");
        };
        for (members, code) in faults {
            check(&format!(r#"{{"jsonrpc":"2.0",{members},"id":7}}"#), &json!(7), code);
        }
        for (line, id, code) in &whole_lines {
            check(line, id, *code);
        }
        session.end();
    }
}

#[test]
fn an_odd_id_comes_back_as_it_was_written() {
    let fixture = ordinary();
    for mut session in both(&fixture) {
        let ids = ["1.50", "1e3", "-0", "123456789012345678901234567890", "\"\"", "\"hardpan:1\""];
        for id in ids {
            session.send_line(&format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"ping"}}"#));
            assert_eq!(
                session.next_line(),
                format!(r#"{{"id":{id},"jsonrpc":"2.0","result":{{}}}}"#)
            );
        }
        session.end();
    }
}

#[test]
fn a_batch_is_answered_as_one_in_the_revision_that_has_batches() {
    let fixture = ordinary();
    for mut session in both(&fixture) {
        let params = json!({ "protocolVersion": "2025-03-26" });
        session.ask(json!({ "id": 0, "method": "initialize", "params": params }));
        let batch = json!([
            { "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "unknown" } },
            { "jsonrpc": "2.0", "method": "no/answer" },
            { "jsonrpc": "2.0", "id": 2, "method": "ping" },
            { "id": 3 },
        ]);
        session.send_line(&batch.to_string());
        let mut answers = session.next().as_array().unwrap().clone();
        answers.sort_by_key(|answer| answer["id"].as_u64());
        let codes = Vec::from_iter(answers.iter().map(|answer| answer["error"]["code"].as_i64()));
        assert_eq!(codes, [Some(-32602), None, Some(-32600)]);

        session.send_line("[]");
        assert_eq!(session.next()["error"]["code"], -32600);
        session.end();
    }
}

#[test]
fn the_server_refuses_a_cursor_and_a_current_request_without_capabilities() {
    let fixture = ordinary();
    let mut session = Session::start(&fixture, "");
    let revision = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28" });
    for params in [json!({ "cursor": "2" }), json!({ "_meta": revision })] {
        let answer = session.ask(json!({ "id": 1, "method": "tools/list", "params": params }));
        assert_eq!(answer["error"]["code"], -32602);
    }
}

#[test]
fn a_servers_unusable_answer_fails_only_its_own_request_and_a_usable_one_is_kept_as_it_is() {
    let fixture = ordinary();
    fixture.envelope("[tools.t]");
    let mut session = Session::with_puppet(&fixture);
    for id in 1..=3 {
        session.pass(call(id, "t", json!({})));
    }
    assert_eq!(session.ask(call(3, "t", json!({})))["error"]["code"], -32600);

    session.have_server_print(r#"{"id":1,"result":{"a":NaN}}"#);
    let failed = session.next();
    assert_eq!([&failed["id"], &failed["error"]["code"]], [1, -32603]);

    let result = r#"{"z":123456789012345678901234567890,"a":"\ud800"}"#;
    session.have_server_print(&format!(r#"[{{"id":2,"Method":"roots/list","result":{result}}}]"#));
    assert_eq!(session.next_line(), format!(r#"{{"id":2,"jsonrpc":"2.0","result":{result}}}"#));

    session.pass(cancel(3));
    session.have_server_print(r#"{"id":3,"result":{}}"#);
    session.expect_silence();

    let odd = session.pass(json!({ "id": 0.5, "method": "tools/call", "params": { "name": "t" } }));
    session.send(json!({ "method": "notifications/cancelled", "params": { "requestId": 0.5 } }));
    assert_eq!(heard(session.next())["params"]["requestId"], odd["id"]);
    assert_eq!(session.end(), Vec::<Value>::new());
}
