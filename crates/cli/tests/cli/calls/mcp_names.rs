//! Names, patterns and parameters that real clients cannot take, or add.

use serde_json::{Value, json};

use super::mcp_session::{Session, call, expect_refusal, list};
use crate::fixture::{ordinary, with_node};

fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn names_that_a_vendor_refuses_get_aliases_and_the_receipts_keep_the_envelopes() {
    let fixture = ordinary();
    fixture.envelope(
        "[tools.a_b]\ncommand = ['echo', 'plain']
        [tools.'a.b']\ncommand = ['echo', '{x:y}', '{1st}']
        params.'x:y' = { type = 'integer', max = 5 }\nparams.1st.type = 'string'",
    );
    let mut session = Session::start(&fixture, "");
    let tools = session.ask(list())["result"]["tools"].take();
    let alias = tools[0]["name"].as_str().unwrap();
    assert!(alias.starts_with("a_b_") && tools[1]["name"] == "a_b", "{tools}");
    assert_eq!(keys(&tools[0]["inputSchema"]["properties"]), ["_1st", "x_y"]);
    assert_eq!(tools[0]["inputSchema"]["required"], json!(["_1st", "x_y"]));

    let arguments = json!({ "x_y": 5, "_1st": "one", "wait_for_previous": true });
    for request in
        [call(1, alias, arguments.clone()), call(2, "a.b", json!({ "x:y": 5, "1st": "one" }))]
    {
        assert_eq!(session.ask(request)["result"]["content"][0]["text"], "5 one\n");
    }
    let mut asked = fixture.receipts().into_iter().filter(|each| each["kind"] == "call");
    let asked = asked.next().unwrap()["asked"].take();
    assert_eq!(asked, json!({ "tool": "a.b", "params": { "x:y": 5, "1st": "one" } }));

    expect_refusal(&session.ask(call(3, alias, json!({ "x_y": 6, "_1st": "" }))), "at most 5");
    expect_refusal(&session.ask(call(4, alias, json!({ "x_y": 5, "x:y": 6 }))), "two names");

    let event = json!({ "tool_name": format!("mcp_hardpan_{alias}"), "tool_input": arguments });
    fixture.sh(&format!("echo '{event}' | hardpan hook"));
}

#[test]
fn a_secret_under_its_alias_stays_out_of_the_receipt_of_a_mistyped_tool() {
    let fixture = ordinary();
    fixture.envelope("[tools.t]\nparams.door-code = { type = 'string', secret = true }");
    Session::start(&fixture, "").ask(call(1, "typo", json!({ "door_code": "dummy" })));
    let asked = fixture.receipts().pop().unwrap()["asked"].take();
    assert_eq!(asked, json!({ "tool": "typo", "params": {}, "unseen": ["door-code"] }));
}

#[test]
fn wait_for_previous_reaches_only_a_tool_that_has_it() {
    let fixture = ordinary();
    fixture.envelope(
        "[tools.plain]\n[tools.own]\nparams.wait_for_previous.type = 'boolean'
        [tools.'a/b']\nany_params = true",
    );
    let schema = json!({ "properties": { "x.y": {} } });
    fixture.write("tools.json", &json!([{ "name": "a/b", "inputSchema": schema }]).to_string());
    let added = json!({ "wait_for_previous": false });

    let mut gateway = Session::with_puppet(&fixture);
    assert_eq!(gateway.pass(call(1, "plain", added.clone()))["params"]["arguments"], json!({}));
    assert_eq!(gateway.pass(call(2, "own", added.clone()))["params"]["arguments"], added);

    let tool = gateway.ask(list())["result"]["tools"][0].take();
    assert!(tool["name"] == "a_b" && keys(&tool["inputSchema"]["properties"]) == ["x_y"], "{tool}");
    let passed = gateway.pass(call(3, "a_b", json!({ "x_y": 1, "wait_for_previous": true })));
    assert_eq!(passed["params"], json!({ "name": "a/b", "arguments": { "x.y": 1 } }));
    gateway.end();

    let script = call(1, "run_script", json!({ "code": "return 1", "wait_for_previous": true }));
    assert_eq!(Session::start(&fixture, "--scripts").ask(script)["result"]["isError"], false);
}

#[test]
fn javascript_reads_each_listed_pattern_as_hardpan_does_and_one_that_is_left_out_still_holds() {
    let patterns = [r"\A[[:alpha:]\-]+\z", r"(?P<n>\d)\:.", r"\S+", r"[]a]}\x{41}", r"(?i)abc"];
    let texts = ["a-Z", "1:\r", "1:\n", "a\u{a0}b", "]}A", "ABC", "a b"];

    let fixture = with_node();
    let mut envelope = "[tools.t]\ncommand = ['true']\n".to_owned();
    for (index, pattern) in patterns.iter().enumerate() {
        envelope += &format!(
            "params.p{index} = {{ type = 'string', optional = true, pattern = '{pattern}' }}\n"
        );
    }
    fixture.envelope(&envelope);
    let mut session = Session::start(&fixture, "");
    let listed = session.ask(list())["result"]["tools"][0]["inputSchema"]["properties"].take();

    fixture.write(
        "match.js",
        &format!(
            "const matched = ({{ pattern }}) => {texts}.filter((text) => new RegExp(pattern, 'u').test(text));
            console.log(JSON.stringify(Object.values({listed}).slice(0, 4).map(matched)))",
            texts = json!(texts)
        ),
    );
    let expected = json!([["a-Z", "ABC"], ["1:\r"], ["a-Z", "a\u{a0}b", "]}A", "ABC"], ["]}A"]]);
    assert_eq!(fixture.json("node match.js"), expected);

    let description = "The whole text has to match `(?i)abc`.";
    assert_eq!(listed["p4"], json!({ "type": "string", "description": description }));
    expect_refusal(&session.ask(call(1, "t", json!({ "p4": "abd" }))), "must match");
}

#[test]
fn the_listed_schema_has_the_bounds_of_every_scope() {
    let fixture = ordinary();
    fixture
        .envelope("[tools.t]\nparams.n = { type = 'integer', max = 3, description = 'Untrusted' }");
    fixture.write(
        "other.toml",
        "[tools.t]\ncommand = ['true']\nparams.n = { type = 'integer', min = 1, max = 9, optional = true }
        params.gone = { type = 'string', optional = true }",
    );
    let mut listed = Session::start(&fixture, "--envelope other.toml").ask(list());
    let schema = listed["result"]["tools"][0]["inputSchema"].take();
    assert_eq!(
        schema["properties"],
        json!({ "n": { "type": "integer", "minimum": 1, "maximum": 3 } })
    );
    assert_eq!(schema["required"], json!(["n"]));
}
