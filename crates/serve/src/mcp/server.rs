//! An MCP server for the envelope's own tools.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::sync::{Mutex, MutexGuard};
use std::thread::{self, Scope};

use hardpan::Error;
use hardpan::calls::{Call, Guard};
use hardpan::protocol::to_value;
use serde::Serialize;
use serde_json::Value;

use super::jsonrpc::{
    ErrorObject, INVALID_REQUEST, METHOD_NOT_FOUND, Message, Notification, Request, Response,
    key_of,
};
use super::script;
use super::tools::{ListedTool, ToolResult, take_call};
use super::wire::{LineReader, MessageWriter};

/// The revisions of MCP that are spoken, the newest first.
const REVISIONS: [&str; 5] = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// The revisions that begin with `initialize`, which are all but the newest.
const HANDSHAKE_REVISIONS: &[&str] = REVISIONS.split_at(1).1;
/// MCP's error code for a revision that the server does not speak.
const UNSUPPORTED_REVISION: i32 = -32022;
/// The most calls that are under way at once. Each has a thread.
const MOST_CALLS: usize = 64;

/// Offers each tool that has a command, until the input ends and the calls under way are over. It also
/// offers `run_script` if that is wanted, or has an entry under `[parts]`.
pub fn serve(
    guard: &Guard,
    wants_scripts: bool,
    input: impl Read,
    output: impl Write + Send,
) -> Result<(), Error> {
    let mut runnable = guard.tools()?;
    runnable.retain(|tool| tool.command.is_some());

    let mut tools: Vec<_> = runnable.iter().map(ListedTool::of).collect();
    let has_scripts = wants_scripts || script::is_listed(guard)?;
    if has_scripts {
        tools.push(script::describe(guard, &runnable)?);
    }

    let client = MessageWriter::new(output);
    let server = Server { guard, tools, has_scripts, client, calls: Mutex::default() };
    thread::scope(|scope| {
        for line in LineReader::new(input) {
            match Message::read(line, guard) {
                Ok(Message::Request(request)) => server.handle_request(request, scope),
                Ok(Message::Notification(notification)) => {
                    server.handle_notification(&notification)
                }
                // This server makes no requests of its own.
                Ok(Message::Response(_)) => {}
                Err(response) => server.client.send(&response),
            }
        }
    });
    Ok(())
}

struct Server<'a, W> {
    guard: &'a Guard,
    tools: Vec<ListedTool>,
    has_scripts: bool,
    client: MessageWriter<W>,
    /// The calls that are under way, by the keys of their requests.
    calls: Mutex<HashMap<String, CallStatus>>,
}

/// Whether the client still wants a call's result. A cancelled call runs to its end all the same.
#[derive(PartialEq)]
enum CallStatus {
    Wanted,
    Cancelled,
}

impl<W: Write + Send> Server<'_, W> {
    fn calls(&self) -> MutexGuard<'_, HashMap<String, CallStatus>> {
        self.calls.lock().expect("no holder panics")
    }

    fn handle_notification(&self, notification: &Notification) {
        if let Some(key) = notification.cancelled_request()
            && let Some(status) = self.calls().get_mut(&key)
        {
            *status = CallStatus::Cancelled;
        }
    }

    /// Starts a call on a thread of `scope`, and answers anything else at once.
    fn handle_request<'scope>(&'scope self, request: Request, scope: &'scope Scope<'scope, '_>) {
        if let Some(revision) = request.revision()
            && !REVISIONS.iter().any(|known| revision == known)
        {
            self.client.send(&unsupported_revision(&request.id, revision));
            return;
        }

        let response = match request.method.as_str() {
            "tools/call" => match self.start_call(request, scope) {
                Ok(()) => return,
                Err(response) => response,
            },
            "tools/list" => {
                let caching = request.revision().map(|_| NO_CACHING);
                request.respond(&ToolList { tools: &self.tools, caching })
            }
            "server/discover" => request.respond(&DISCOVERY),
            "initialize" => request.respond(&Handshake::answering(&request)),
            "ping" => request.respond(&Empty {}),
            _ => Response::error(&request.id, METHOD_NOT_FOUND, "hardpan offers only tools"),
        };
        self.client.send(&response);
    }

    /// The error is the response to send if the call is not started.
    fn start_call<'scope>(
        &'scope self,
        mut request: Request,
        scope: &'scope Scope<'scope, '_>,
    ) -> Result<(), Response> {
        let call = take_call(&mut request, self.guard)?;
        let key = key_of(&request.id);

        let mut calls = self.calls();
        if calls.len() >= MOST_CALLS || calls.contains_key(&key) {
            let reason = "that id is in use, or too many calls are under way";
            return Err(Response::error(&request.id, INVALID_REQUEST, reason));
        }
        calls.insert(key.clone(), CallStatus::Wanted);
        drop(calls);

        scope.spawn(move || {
            let result = self.carry_out(&call);
            let status = self.calls().remove(&key);
            if status == Some(CallStatus::Wanted) {
                self.client.send(&request.respond(&result));
            }
        });
        Ok(())
    }

    fn carry_out(&self, call: &Call) -> ToolResult {
        let result = if self.has_scripts && call.tool == script::NAME {
            script::run(self.guard, call)
        } else {
            self.guard.call(call).map(|called| ToolResult::of(&called))
        };
        result.unwrap_or_else(|error| ToolResult::refused(&error))
    }
}

fn unsupported_revision(id: &Value, requested: &Value) -> Response {
    #[derive(Serialize)]
    struct Data<'a> {
        supported: &'a [&'a str],
        requested: &'a Value,
    }

    let error = ErrorObject {
        code: UNSUPPORTED_REVISION,
        message: "Unsupported protocol version",
        data: Some(to_value(&Data { supported: &REVISIONS, requested })),
    };
    Response::from_error(id, &error)
}

/// The result of `tools/list`.
#[derive(Serialize)]
struct ToolList<'a> {
    tools: &'a [ListedTool],
    /// The revisions with a handshake have no such fields.
    #[serde(flatten)]
    caching: Option<Caching>,
}

/// How long, and for whom, a client may keep a result.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Caching {
    ttl_ms: u64,
    cache_scope: &'static str,
}

const NO_CACHING: Caching = Caching { ttl_ms: 0, cache_scope: "private" };

/// The result of `server/discover`, which stands in for the handshake in the newest revision.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Discovery {
    supported_versions: &'static [&'static str],
    capabilities: Capabilities,
    #[serde(flatten)]
    caching: Caching,
    #[serde(rename = "_meta")]
    meta: DiscoveryMeta,
}

#[derive(Serialize)]
struct DiscoveryMeta {
    #[serde(rename = "io.modelcontextprotocol/serverInfo")]
    server_info: ServerInfo,
}

const DISCOVERY: Discovery = Discovery {
    supported_versions: &REVISIONS,
    capabilities: CAPABILITIES,
    caching: NO_CACHING,
    meta: DiscoveryMeta { server_info: SERVER_INFO },
};

/// The result of `initialize`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Handshake {
    protocol_version: &'static str,
    capabilities: Capabilities,
    server_info: ServerInfo,
}

impl Handshake {
    /// Agrees to the client's revision if that is known, and otherwise offers the newest with a handshake.
    fn answering(request: &Request) -> Self {
        let asked = request.params.get("protocolVersion").and_then(Value::as_str);
        let agreed = HANDSHAKE_REVISIONS.iter().copied().find(|&known| Some(known) == asked);
        Self {
            protocol_version: agreed.unwrap_or(HANDSHAKE_REVISIONS[0]),
            capabilities: CAPABILITIES,
            server_info: SERVER_INFO,
        }
    }
}

#[derive(Serialize)]
struct Capabilities {
    tools: Empty,
}

const CAPABILITIES: Capabilities = Capabilities { tools: Empty {} };

#[derive(Serialize)]
struct ServerInfo {
    name: &'static str,
    version: &'static str,
}

const SERVER_INFO: ServerInfo = ServerInfo { name: "hardpan", version: env!("CARGO_PKG_VERSION") };

/// An object with no fields.
#[derive(Serialize)]
struct Empty {}
