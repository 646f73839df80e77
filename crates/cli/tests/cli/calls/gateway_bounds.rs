//! The envelope's bounds beside a server's own schema and defaults.

use serde_json::json;

use super::mcp_session::{Session, call, expect_refusal, list};
use crate::fixture::{Fixture, ordinary};

/// Three tools whose optional `n` is at most 10. The server's default is above that, unsaid, and within it.
fn with_defaults() -> Fixture {
    let fixture = ordinary();
    let bounds = "params.n = { type = 'number', min = 0, max = 10, optional = true }
        params.free = { type = 'string', optional = true }";
    fixture.envelope(&format!(
        "[tools.high]\n{bounds}\n[tools.unsaid]\n{bounds}\n[tools.low]\n{bounds}"
    ));

    let tool = |name, n| json!({ "name": name, "inputSchema": { "properties": { "n": n } } });
    let tools = [
        tool("high", json!({ "type": "integer", "minimum": 2, "maximum": 500, "default": 100 })),
        tool("unsaid", json!({})),
        tool("low", json!({ "default": 5 })),
    ];
    fixture.write("tools.json", &json!(tools).to_string());
    fixture
}

#[test]
fn a_servers_default_evades_no_bound_whether_or_not_the_client_has_listed_the_tools() {
    let fixture = with_defaults();
    let mut session = Session::with_puppet(&fixture);
    for (id, arguments) in [json!({}), json!({ "n": null })].into_iter().enumerate() {
        assert_eq!(
            session.pass(call(id, "low", arguments.clone()))["params"]["arguments"],
            json!({ "n": 5 })
        );
        expect_refusal(&session.ask(call(9, "high", arguments.clone())), "`n` must be given");
        expect_refusal(&session.ask(call(9, "unsaid", arguments)), "`n` must be given");
        session.ask(list());
    }
    session.pass(call(9, "high", json!({ "n": 10 })));
    session.end();
    fixture.attempt("hardpan receipts replay --envelope hardpan.toml").expect(0, &["0 of 7 calls"]);
}

#[test]
fn replay_cannot_judge_a_call_whose_verdict_would_rest_on_the_servers_default() {
    let fixture = with_defaults();
    let mut session = Session::with_puppet(&fixture);
    session.pass(call(1, "low", json!({ "n": 1 })));
    session.end();

    for (bounds, said) in [
        ("max_length = 9, optional = true", "1 of 1 call could not be judged"),
        ("max_length = 9", "`free` must be given"),
    ] {
        let params = format!("n.type = 'number', free = {{ type = 'string', {bounds} }}");
        fixture.write("../proposed.toml", &format!("tools.low.params = {{ {params} }}"));
        fixture.attempt("hardpan receipts replay --envelope ../proposed.toml").expect(1, &[said]);
    }
}

#[test]
fn any_params_takes_any_name_where_there_is_no_bound_to_get_round() {
    let fixture = ordinary();
    fixture.envelope(
        "tools.free.any_params = true
        tools.bounded = { any_params = true, params.top = { type = 'string', optional = true } }",
    );
    let mut session = Session::with_puppet(&fixture);
    let arguments = json!({ "$top": 1, "größe": 2 });
    assert_eq!(session.pass(call(1, "free", arguments.clone()))["params"]["arguments"], arguments);
    expect_refusal(&session.ask(call(2, "bounded", arguments)), "has no parameter");
}

#[test]
fn the_listed_schema_is_what_both_allow_under_the_envelope_as_it_is_now() {
    let fixture = with_defaults();
    let mut session = Session::with_puppet(&fixture);
    let high = session.ask(list())["result"].take();
    let schema = &high["tools"][0]["inputSchema"];
    assert_eq!(
        schema["properties"]["n"],
        json!({ "type": "integer", "minimum": 2, "maximum": 10 })
    );
    assert!(schema["required"] == json!(["n"]) && high["ttlMs"] == 0, "{high}");

    session.pass(json!({ "id": 1, "method": "initialize" }));
    session.have_server_send(json!({ "id": 1, "result": { "capabilities": { "tools": {} } } }));
    let last_page = json!({ "id": 2, "method": "tools/list", "params": { "cursor": "2" } });
    let low = session.ask(last_page)["result"]["tools"][0]["inputSchema"].take();
    assert!(low["required"] == json!([]) && low["properties"]["n"]["default"] == 5, "{low}");

    fixture.envelope(&format!("calls.deny = ['high']\n{}", fixture.read("hardpan.toml")));
    assert_eq!(session.next()["method"], "notifications/tools/list_changed");
    expect_refusal(&session.ask(call(3, "high", json!({ "n": 3 }))), "calls.deny");
    assert_eq!(session.ask(list())["result"]["tools"], json!([]));

    fixture.sh("echo '[' >> hardpan.toml");
    assert_eq!(session.next()["method"], "notifications/tools/list_changed");
    expect_refusal(&session.ask(call(4, "low", json!({ "n": 3 }))), "could not carry out");
    assert_eq!(session.ask(list())["error"]["code"], -32603);
}

#[test]
fn a_rule_that_cannot_reach_the_running_server_stops_its_calls() {
    let fixture = ordinary();
    let tool = "[tools.t]\nany_params = true";
    fixture.envelope(tool);
    let mut session = Session::with_puppet(&fixture);
    let mut call = |id: u8| {
        session.send_line(&format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"t"}}}}"#
        ));
        session.next().to_string()
    };
    assert!(call(1).contains("notifications/heard"));

    for (id, key) in [(2, "files.deny_write"), (3, "files.hide")] {
        fixture.envelope(&format!("{key} = ['old']\n{tool}"));
        let refused = call(id);
        assert!(refused.contains(key) && refused.contains("start the server again"), "{refused}");
    }
}
