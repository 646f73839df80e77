//! Stands between an MCP client and an existing server, which runs on the floor.
//!
//! The server never gets the client's bytes, only messages that were rebuilt from checked parts. So
//! no difference between two parsers can get a call past the check.

use std::collections::HashMap;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use hardpan::calls::{Admitted, Guard, Tool};
use hardpan::run::{Report, Run, Streams};
use hardpan::{Error, Workspace};
use serde::Deserialize;
use serde_json::Value;

use super::jsonrpc::{
    INTERNAL_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, Message, Notification, Request, Response,
    key_of,
};
use super::schema::narrowed;
use super::tools::{ToolResult, take_call};
use super::wire::{LineReader, MessageWriter, TooLong};

/// The methods that are passed on unjudged. Those of resources and prompts are left out: through them a
/// client could read what no tool may.
const PASSED_METHODS: [&str; 11] = [
    "initialize",
    "server/discover",
    "ping",
    "logging/setLevel",
    "subscriptions/listen",
    "tasks/get",
    "tasks/result",
    "tasks/list",
    "tasks/update",
    "tasks/cancel",
    "tools/list",
];
/// The server's capabilities that the client is not told of, since their methods are not passed on.
const HIDDEN_CAPABILITIES: [&str; 3] = ["resources", "prompts", "completions"];
/// The parameters of `tools/call` that are passed on beside its name and arguments.
const PASSED_WITH_A_CALL: [&str; 4] = ["_meta", "inputResponses", "requestState", "task"];
/// The most requests that wait for the server at once.
const MOST_PENDING: usize = 1024;

/// Runs `server` for the client at `input` and `output`. It returns when the server ends, which that should
/// once `input` does. Each line of the server's standard error goes to `on_stderr`.
pub fn gateway(
    workspace: &Workspace,
    mut server: Run,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
    on_stderr: impl FnMut(&[u8]) + Send,
) -> Result<Report, Error> {
    let guard = workspace.guard(&server.flags, "gateway");
    let mut tools = guard.tools()?;
    tools.retain(|tool| tool.command.is_none());
    let client = MessageWriter::new(output);
    let gateway = Arc::new(Gateway { guard, tools, client, pending: Mutex::default() });

    let (server_stdin, to_server) = pipe()?;
    let (from_server, server_stdout) = pipe()?;
    let (errors_from_server, server_stderr) = pipe()?;
    let streams = [server_stdin.into(), server_stdout.into(), server_stderr.into()];
    server.streams = Streams::Given(Arc::new(streams));

    // Nothing can interrupt its read, so this thread is left behind if the server ends first.
    let shared = Arc::clone(&gateway);
    thread::spawn(move || shared.relay_client(input, to_server));

    let report = thread::scope(|scope| {
        scope.spawn(|| gateway.relay_server(from_server));
        scope.spawn(|| relay_errors(errors_from_server, on_stderr));
        let report = workspace.run(&server);
        // This closes the last copies of the server's ends of the pipes, so that both threads finish.
        drop(server);
        report
    });
    gateway.fail_pending("the server has ended");
    report
}

fn pipe() -> Result<(PipeReader, PipeWriter), Error> {
    io::pipe()
        .map_err(|error| Error::refused(format!("cannot make a pipe: {error}"), "close some files"))
}

fn relay_errors(errors: PipeReader, mut on_stderr: impl FnMut(&[u8])) {
    // A line that is too long is left out. Nothing depends on this stream, and nobody would read it.
    for line in LineReader::new(errors).flatten() {
        on_stderr(&line);
    }
}

struct Gateway<W> {
    guard: Guard,
    /// The envelope's tools that have no command, and so may be the server's.
    tools: Vec<Tool>,
    client: MessageWriter<W>,
    /// The requests that the server has yet to answer, by their keys.
    pending: Mutex<HashMap<String, Pending>>,
}

/// A request that the server has yet to answer.
struct Pending {
    id: Value,
    method: String,
    /// For `tools/call`, the leave that the guard gave.
    call: Option<Admitted>,
}

/// As much of a server's message as it takes to route it.
#[derive(Deserialize)]
struct ServerMessage {
    id: Option<Value>,
    method: Option<String>,
    result: Option<ServerResult>,
}

#[derive(Deserialize)]
struct ServerResult {
    #[serde(rename = "isError")]
    is_error: Option<bool>,
}

impl<W: Write> Gateway<W> {
    fn pending(&self) -> MutexGuard<'_, HashMap<String, Pending>> {
        self.pending.lock().expect("no holder panics")
    }

    /// Passes the client's messages on until its stream ends, and then closes the server's input.
    fn relay_client(&self, input: impl Read, to_server: PipeWriter) {
        let server = MessageWriter::new(to_server);
        for line in LineReader::new(input) {
            let message = Message::read(line, &self.guard);
            match message.and_then(|message| self.check(message)) {
                Ok(Some(message)) => server.send(&message),
                Ok(None) => {}
                Err(response) => self.client.send(&response),
            }
        }
    }

    /// What the server gets of a client's message, if anything. The error is the client's response instead.
    fn check(&self, message: Message) -> Result<Option<Message>, Response> {
        Ok(match message {
            Message::Request(request) => Some(Message::Request(self.check_request(request)?)),
            Message::Notification(notification) => {
                self.check_notification(notification).map(Message::Notification)
            }
            Message::Response(response) => Some(Message::Response(response)),
        })
    }

    fn check_notification(&self, notification: Notification) -> Option<Notification> {
        // Some servers carry out a call that has no id.
        if !notification.method.starts_with("notifications/") {
            return None;
        }

        if let Some(key) = notification.cancelled_request() {
            let cancelled = self.pending().remove(&key);
            if let Some(Pending { call: Some(call), .. }) = cancelled {
                self.guard.finish(&call, "cancelled");
            }
        }
        Some(notification)
    }

    fn check_request(&self, mut request: Request) -> Result<Request, Response> {
        // Only this thread adds requests, so the room is still there after the verdict.
        let key = key_of(&request.id);
        if !self.has_room_for(&key) {
            let reason = "that id is in use, or too many requests are under way";
            return Err(Response::error(&request.id, INVALID_REQUEST, reason));
        }

        let call = if request.method == "tools/call" {
            Some(self.admit_call(&mut request)?)
        } else if PASSED_METHODS.contains(&request.method.as_str()) {
            None
        } else {
            let reason = "hardpan passes on only tools";
            return Err(Response::error(&request.id, METHOD_NOT_FOUND, reason));
        };

        let pending = Pending { id: request.id.clone(), method: request.method.clone(), call };
        self.pending().insert(key, pending);
        Ok(request)
    }

    fn has_room_for(&self, key: &str) -> bool {
        let pending = self.pending();
        pending.len() < MOST_PENDING && !pending.contains_key(key)
    }

    /// Judges a `tools/call`, and rewrites it to have exactly the arguments that were checked.
    fn admit_call(&self, request: &mut Request) -> Result<Admitted, Response> {
        let call = take_call(request, &self.guard)?;
        let mut admitted = match self.guard.admit(&call) {
            Ok(admitted) => admitted,
            Err(error) => return Err(request.respond(&ToolResult::refused(&error))),
        };

        let arguments = std::mem::take(&mut admitted.params);
        request.params.retain(|name, _| PASSED_WITH_A_CALL.contains(&name.as_str()));
        request.params.insert("name".to_owned(), call.tool.into());
        request.params.insert("arguments".to_owned(), arguments.into());
        Ok(admitted)
    }

    /// Passes the server's messages on until its stream ends.
    fn relay_server(&self, from_server: PipeReader) {
        for line in LineReader::new(from_server) {
            match line {
                Ok(line) => self.handle_server_line(line),
                // Nothing says which request it answers.
                Err(TooLong) => self.fail_pending("the server sent a message that is too long"),
            }
        }
    }

    fn handle_server_line(&self, line: Vec<u8>) {
        // What is no message, such as a server's banner, is kept from the client. The check of the first
        // byte is needed because serde would also read a struct from an array.
        if !line.trim_ascii().starts_with(b"{") {
            return;
        }
        let Ok(message) = serde_json::from_slice::<ServerMessage>(&line) else { return };

        // This is a request or a notification of the server's own.
        if message.method.is_some() {
            self.client.send_line(line);
            return;
        }

        // A response that nobody waits for is dropped.
        let Some(id) = message.id else { return };
        let Some(pending) = self.pending().remove(&key_of(&id)) else { return };

        let Some(call) = &pending.call else {
            self.send_filtered(&pending, &line);
            return;
        };
        self.client.send_line(line);
        let has_succeeded = message.result.is_some_and(|result| result.is_error != Some(true));
        self.guard.finish(call, if has_succeeded { "answered" } else { "failed" });
    }

    /// Passes on the response to anything but a call, without what the client will not be allowed.
    fn send_filtered(&self, pending: &Pending, line: &[u8]) {
        // The line has been read as JSON once, but with no limit on the depth of the fields that were skipped.
        let Ok(mut response) = serde_json::from_slice::<Value>(line) else {
            let reason = "the server's answer is too deep";
            self.client.send(&Response::error(&pending.id, INTERNAL_ERROR, reason));
            return;
        };

        if let Some(Value::Object(capabilities)) = response.pointer_mut("/result/capabilities") {
            capabilities.retain(|name, _| !HIDDEN_CAPABILITIES.contains(&name.as_str()));
        }
        if pending.method == "tools/list"
            && let Some(Value::Array(offered)) = response.pointer_mut("/result/tools")
        {
            *offered = self.allowed_among(std::mem::take(offered));
        }
        self.client.send(&response);
    }

    /// Those of the server's tools that the envelope lists, with their schemas cut down to its bounds.
    fn allowed_among(&self, offered: Vec<Value>) -> Vec<Value> {
        let mut allowed = Vec::new();
        for mut entry in offered {
            if let Some(tool) = self.tools.iter().find(|tool| entry["name"] == tool.name) {
                entry["inputSchema"] = narrowed(&entry["inputSchema"], &tool.schema);
                allowed.push(entry);
            }
        }
        allowed
    }

    /// Answers each request that waits for the server with an error.
    fn fail_pending(&self, reason: &str) {
        let all = std::mem::take(&mut *self.pending());
        for pending in all.into_values() {
            self.client.send(&Response::error(&pending.id, INTERNAL_ERROR, reason));
            if let Some(call) = &pending.call {
                self.guard.finish(call, "unanswered");
            }
        }
    }
}
