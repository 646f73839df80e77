//! Talking to `hardpan mcp` one message at a time.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::fixture::Fixture;

/// Only a test that has failed waits this long for a message.
const PATIENCE: Duration = Duration::from_secs(60);

/// A server that the test plays, through the gateway: it reports what it hears, and says what it is told to.
/// By itself it answers only `ping`, and `tools/list`, with one entry of `tools.json` to a page.
const PUPPET: &str = r#"
import json, sys
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
for line in sys.stdin:
    message = json.loads(line)
    if message.get("method") == "notifications/say":
        print(message["params"]["line"], flush=True)
    elif message.get("method") == "ping":
        send(id=message["id"], result={})
    elif message.get("method") == "tools/list":
        tools, page = json.load(open("tools.json")), int(message["params"].get("cursor", 0))
        more = {"nextCursor": str(page + 1)} if tools[page + 1:] else {}
        send(id=message["id"], result={"tools": tools[page:page + 1], "ttlMs": 9000, **more})
    else:
        send(method="notifications/heard", params=message)
"#;

pub struct Session {
    process: Child,
    lines: Receiver<String>,
}

impl Session {
    /// Starts `hardpan mcp` with these arguments.
    pub fn start(fixture: &Fixture, arguments: &str) -> Self {
        let mut command = fixture.command(&format!("exec hardpan mcp {arguments}"));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();

        let output = BufReader::new(process.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { process, lines }
    }

    /// Starts the gateway in front of [`PUPPET`].
    pub fn with_puppet(fixture: &Fixture) -> Self {
        fixture.write("puppet.py", PUPPET);
        Self::start(fixture, "-- python3 puppet.py")
    }

    pub fn send_line(&mut self, line: &str) {
        let input = self.process.stdin.as_mut().unwrap();
        input.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn send(&mut self, message: Value) {
        self.send_line(&with_version(message));
    }

    #[track_caller]
    pub fn next_line(&mut self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("another message comes")
    }

    #[track_caller]
    pub fn next(&mut self) -> Value {
        serde_json::from_str(&self.next_line()).unwrap()
    }

    /// Sends a message, and returns the next that comes.
    #[track_caller]
    pub fn ask(&mut self, message: Value) -> Value {
        self.send(message);
        self.next()
    }

    /// Checks that nothing comes before the answer to a ping.
    #[track_caller]
    pub fn expect_silence(&mut self) {
        let next = self.ask(json!({ "id": "silence", "method": "ping" }));
        assert!(next["id"] == "silence" && next["result"].is_object(), "{next}");
    }

    /// Has the puppet print this line.
    pub fn have_server_print(&mut self, line: &str) {
        self.send(json!({ "method": "notifications/say", "params": { "line": line } }));
    }

    /// Has the puppet send a message, and returns the next that comes.
    #[track_caller]
    pub fn have_server_send(&mut self, message: Value) -> Value {
        self.have_server_print(&with_version(message));
        self.next()
    }

    /// Sends a message, and returns it as the puppet has heard it.
    #[track_caller]
    pub fn pass(&mut self, message: Value) -> Value {
        heard(self.ask(message))
    }

    /// Ends the input, and returns the messages that are still to come.
    #[track_caller]
    pub fn end(mut self) -> Vec<Value> {
        assert!(self.process.wait().unwrap().success());
        self.lines.iter().map(|line| serde_json::from_str(&line).unwrap()).collect()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // After a failure, a call may be waiting for something that will never come.
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

fn with_version(mut message: Value) -> String {
    message["jsonrpc"] = "2.0".into();
    message.to_string()
}

pub fn call(id: usize, tool: &str, arguments: Value) -> Value {
    let mut call = json!({ "id": id, "method": "tools/call", "params": { "name": tool } });
    call["params"]["arguments"] = arguments;
    call
}

pub fn cancel(id: usize) -> Value {
    json!({ "method": "notifications/cancelled", "params": { "requestId": id } })
}

pub fn list() -> Value {
    json!({ "id": "list", "method": "tools/list" })
}

/// The message that the puppet has heard, from its report.
#[track_caller]
pub fn heard(mut report: Value) -> Value {
    assert_eq!(report["method"], "notifications/heard", "{report}");
    report["params"].take()
}

/// Checks that an answer is a tool's error, whose text has `part`.
#[track_caller]
pub fn expect_refusal(answer: &Value, part: &str) {
    let text = answer["result"]["content"][0]["text"].as_str().unwrap_or_default();
    assert!(answer["result"]["isError"] == true && text.contains(part), "{answer}");
}
