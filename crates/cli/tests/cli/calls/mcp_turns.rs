//! Calls over MCP that wait, last, are cancelled, or meet a changed envelope.

use serde_json::{Value, json};

use super::LOG;
use super::mcp_session::{Session, call, cancel, expect_refusal, heard, list};
use crate::fixture::{Fixture, ordinary, wait_until};

/// A tool that adds a line to its state. With the word `slow`, it then waits for the file `../gate/open`.
fn appender() -> Fixture {
    let fixture = ordinary();
    fixture.sh("mkdir ../gate; touch s");
    fixture.write(
        "add.sh",
        "echo $2 >> $1; while test $2 = slow -a ! -e ../gate/open; do sleep 0.01; done",
    );
    fixture.envelope(
        "files.read = ['../gate']\ncalls.allowed_state_paths = ['s']
        [tools.add]\ncommand = ['sh', 'add.sh', '{state}', '{word}']\nparams.word.type = 'string'",
    );
    fixture
}

fn add(id: usize, word: &str) -> Value {
    call(id, "add", json!({ "state": "s", "word": word }))
}

fn wait_for_intent(fixture: &Fixture) {
    let script = format!("grep '\"tool\":\"add\".*\"verdict\":\"allowed\"' {LOG} || true");
    wait_until("a call has begun", || !fixture.sh(&script).is_empty());
}

#[test]
fn a_cancelled_call_changes_nothing_whether_it_runs_waits_or_is_a_script() {
    let script = json!({ "code": "await tools.add({ state: 's', word: 'slow' })" });
    for slow in [add(1, "slow"), call(1, "run_script", script)] {
        let fixture = appender();
        let mut session = Session::start(&fixture, "--scripts");
        session.send(slow.clone());
        wait_for_intent(&fixture);
        if slow["params"]["name"] == "add" {
            session.send(add(2, "waits"));
            session.send(cancel(2));
        }
        session.send(cancel(1));

        let retried = session.ask(add(3, "retry"));
        assert!(retried["id"] == 3 && retried["result"]["isError"] == false, "{retried}");
        assert_eq!(session.end(), Vec::<Value>::new());
        assert_eq!(fixture.read("s"), "retry\n");
    }
}

#[test]
fn a_long_call_sends_rising_progress_until_its_answer_and_only_if_asked() {
    let fixture = appender();
    let mut session = Session::start(&fixture, "");
    let mut slow = add(1, "slow");
    slow["params"]["_meta"] = json!({ "progressToken": "token" });
    session.send(slow);
    session.send(add(2, "unwatched"));

    let [first, second] = [session.next(), session.next()].map(|mut each| each["params"].take());
    assert_eq!([&first["progressToken"], &second["progressToken"]], ["token"; 2]);
    assert!(first["progress"].as_u64().unwrap() < second["progress"].as_u64().unwrap());

    fixture.sh("touch ../gate/open");
    let rest = session.end();
    let from_the_answer = rest.iter().skip_while(|message| message["id"].is_null());
    assert_eq!(Vec::from_iter(from_the_answer.map(|message| &message["id"])), [1, 2]);
}

#[test]
fn a_burst_waits_its_turn_instead_of_being_refused() {
    let fixture = ordinary();
    fixture.envelope("[tools.nap]\ncommand = ['sleep', '.2']");
    let mut session = Session::start(&fixture, "");
    for id in 0..80 {
        session.send(call(id, "nap", json!({})));
    }
    let answers = session.end();
    assert_eq!(answers.len(), 80);
    assert!(answers.iter().all(|answer| answer["result"]["isError"] == false), "{answers:?}");
}

#[test]
fn calls_on_one_state_keep_their_order() {
    let fixture = appender();
    let mut session = Session::start(&fixture, "");
    for id in 1..=8 {
        session.send(add(id, &id.to_string()));
    }
    assert_eq!(session.end().len(), 8);
    assert_eq!(fixture.read("s"), fixture.sh("seq 8"));
}

#[test]
fn past_the_limit_a_call_is_refused_while_pings_and_cancellations_are_still_read() {
    let fixture = appender();
    let mut session = Session::start(&fixture, "");
    for id in 0..=10_001 {
        session.send(add(id, "slow"));
    }
    let refused = session.next();
    assert_eq!([&refused["id"], &refused["error"]["code"]], [10_001, -32603]);

    session.send(cancel(1));
    session.send(add(10_001, "slow"));
    session.expect_silence();
}

#[test]
fn the_gateway_holds_a_burst_back_in_order_and_a_cancelled_call_never_reaches_the_server() {
    let fixture = ordinary();
    fixture.envelope("[tools.t]");
    let mut session = Session::with_puppet(&fixture);
    // These fill the server's room as calls would, and need no receipts.
    for id in 0..1024 {
        session.pass(json!({ "id": id, "method": "tasks/result" }));
    }
    for id in 1024..1027 {
        session.send(call(id, "t", json!({})));
    }
    session.send(cancel(1024));
    session.expect_silence();

    assert_eq!(session.pass(cancel(0))["params"]["requestId"], 0);
    assert_eq!(heard(session.next())["id"], 1025);
    assert_eq!(session.have_server_send(json!({ "id": 1, "result": {} }))["id"], 1);
    assert_eq!(heard(session.next())["id"], 1026);
    assert_eq!(session.end().len(), 1024);
}

#[test]
fn a_running_server_obeys_a_tightened_envelope_and_refuses_under_a_broken_one() {
    let fixture = ordinary();
    let allow = |values: &str| {
        fixture.envelope(&format!(
            "calls.allowed_state_paths = ['s']\n[tools.put]\nparams.v = {{ type = 'string', one_of = {values} }}
            command = ['sh', '-c', 'echo $1 > $0', '{{state}}', '{{v}}']"
        ));
    };
    let put = |id, value| call(id, "put", json!({ "state": "s", "v": value }));
    allow("['b', 'c']");
    let mut session = Session::start(&fixture, "");
    assert_eq!(session.ask(put(1, "b"))["result"]["isError"], false);

    allow("['b']");
    expect_refusal(&session.ask(put(2, "c")), "must be one of");
    session.ask(json!({ "id": 3, "method": "initialize" }));
    let tools = session.ask(list())["result"]["tools"].take();
    assert_eq!(tools[0]["inputSchema"]["properties"]["v"]["enum"], json!(["b"]));

    fixture.sh("echo '[' >> hardpan.toml");
    assert_eq!(session.next()["method"], "notifications/tools/list_changed");
    expect_refusal(&session.ask(put(4, "b")), "could not carry out");
    assert_eq!(session.ask(list())["error"]["code"], -32603);
    assert_eq!(fixture.read("s"), "b\n");
}

#[test]
fn a_running_script_loses_its_tools_with_its_entry_or_to_a_deny() {
    for edit in
        ["sed -i /run_script/d hardpan.toml", "sed -i \"1i calls.deny = ['run_*']\" hardpan.toml"]
    {
        let fixture = appender();
        fixture.sh("sed -i \"1i parts.run_script.tools = ['add']\" hardpan.toml; hardpan trust");
        let code = "for (const word of ['slow', 'late']) await tools.add({ state: 's', word })";
        let mut session = Session::start(&fixture, "");
        session.send(call(1, "run_script", json!({ "code": code })));
        wait_for_intent(&fixture);

        fixture.sh(&format!("{edit}; hardpan trust; touch ../gate/open"));
        expect_refusal(&session.next(), "The calls that it had finished stand");
        assert_eq!(fixture.read("s"), "slow\n");
    }
}

#[test]
fn the_model_hears_of_work_that_was_dropped() {
    let fixture = ordinary();
    fixture.envelope("[tools.t]\ncommand = ['sh', '-c', 'echo > ~/left-behind']");
    let answer = Session::start(&fixture, "").ask(call(1, "t", json!({})));
    assert!(answer.to_string().contains("left-behind"), "{answer}");
}
