//! hardpan as an MCP server, with the official clients.

use serde_json::{Value, json};

use crate::fixture::{Fixture, peers, with_node};

impl Fixture {
    /// The tools that the official client is offered, and the results of its calls.
    pub fn mcp_client(&self, revision: &str, calls: &Value, server: &str) -> (Value, Value) {
        let mut said = self.json(&format!(
            "node {}/mcp-client.js {revision} '{calls}' {server}",
            peers().display()
        ));
        (said["tools"].take(), said["results"].take())
    }

    /// The answers to the lines in the file `requests`.
    pub fn mcp_answers(&self, server: &str) -> Vec<Value> {
        self.sh(&format!("{server} < requests"))
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

#[test]
fn the_official_clients_use_the_envelopes_tools_in_both_revisions() {
    for revision in ["current", "handshake"] {
        let fixture = with_node().with_example("crews");
        fixture.sh("hardpan trust");
        let assign = |state: &str, hours: u8| json!(["assign", { "state": state, "crew": "south", "hours": hours }]);
        let calls = json!([
            assign("target/crews.json", 3),
            assign("target/crews.json", 30),
            assign("hardpan.toml", 3),
            ["other", {}]
        ]);
        let (tools, results) = fixture.mcp_client(revision, &calls, "hardpan mcp");
        let schema = &tools[0]["inputSchema"];
        assert_eq!(
            schema["properties"]["hours"],
            json!({ "type": "integer", "minimum": 1, "maximum": 12 })
        );
        assert_eq!(schema["properties"]["state"]["enum"], json!(["target/crews.json"]));
        assert_eq!(schema["required"], json!(["crew", "hours", "state"]));
        for (index, text) in ["{\"south\": 3}", "must be at most 12", "deliberately out of reach"]
            .into_iter()
            .enumerate()
        {
            assert!(
                results[index]["content"][0]["text"].as_str().unwrap().contains(text),
                "{results:#}"
            );
            assert_eq!(results[index]["isError"], index > 0);
        }
        assert_eq!(results[3]["code"], -32602);
        assert!(results[3].to_string().contains("assign, roster"), "{results:#}");
        assert_eq!(fixture.read("target/crews.json").matches("south").count(), 1);
    }
}

#[test]
fn revisions_are_negotiated_and_a_slow_call_blocks_no_other() {
    let fixture = with_node();
    // The slow tool ends only once the last request has been answered.
    fixture.write("slow.sh", r#"until grep -q '"id":7' ../sent/answers; do sleep 0.01; done"#);
    fixture.sh("mkdir ../sent");
    fixture.envelope(
        "[files]\nread = ['../sent']\n[tools.slow]\ncommand = ['sh', 'slow.sh']\ntime = '1m'\n[tools.theirs]",
    );
    let requests = [
        json!({ "id": 1, "method": "tools/call", "params": { "name": "slow" } }),
        json!({ "id": 2, "method": "tools/call", "params": { "name": "slow" } }),
        json!({ "method": "notifications/cancelled", "params": { "requestId": 2 } }),
        json!({ "id": 3, "method": "initialize", "params": { "protocolVersion": "2024-11-05" } }),
        json!({ "id": 4, "method": "initialize", "params": { "protocolVersion": "1999-01-01" } }),
        json!({ "id": 5, "method": "tools/list", "params": { "_meta": { "io.modelcontextprotocol/protocolVersion": "1999-01-01" } } }),
        json!({ "id": 6, "method": "resources/list" }),
        json!({ "id": 7, "method": "tools/list" }),
    ];
    let requests = requests.map(|mut request| {
        request["jsonrpc"] = "2.0".into();
        request
    });
    fixture.write(
        "requests",
        &format!("\u{feff}{}", requests.map(|request| format!("{request}\r\n")).concat()),
    );
    let answers = fixture.mcp_answers("{ hardpan mcp > ../sent/answers; cat ../sent/answers; }");
    assert_eq!(Vec::from_iter(answers.iter().map(|answer| &answer["id"])), [3, 4, 5, 6, 7, 1]);
    assert_eq!(
        [0, 1].map(|index| &answers[index]["result"]["protocolVersion"]),
        ["2024-11-05", "2025-11-25"]
    );
    assert_eq!([2, 3].map(|index| &answers[index]["error"]["code"]), [-32022, -32601]);
    assert_eq!(answers[4]["result"]["tools"].as_array().unwrap().len(), 1);
}
