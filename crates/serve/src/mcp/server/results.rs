//! The revisions that the server speaks, and its results for every request but a call.

use hardpan::calls::Tool;
use hardpan::protocol::to_value;
use serde::Serialize;
use serde_json::Value;

use crate::mcp::jsonrpc::{
    Answer, CLIENT_CAPABILITIES, ErrorObject, INVALID_PARAMS, Request, to_json,
};
use crate::mcp::names::Names;

/// The revisions of MCP that are spoken, the newest first.
const REVISIONS: [&str; 5] = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// The revisions that begin with `initialize`, which are all but the newest.
const HANDSHAKE_REVISIONS: &[&str] = REVISIONS.split_at(1).1;
/// MCP's error code for a revision that the server does not speak.
const UNSUPPORTED_REVISION: i32 = -32022;

/// Checks what a request says of its revision. The error is the answer to send.
pub(super) fn check_revision(request: &Request) -> Result<(), Answer> {
    let Some(revision) = request.revision() else { return Ok(()) };
    let Some(revision) = revision.as_str() else {
        return Err(Answer::error(INVALID_PARAMS, "the protocol version has to be a string"));
    };
    if !REVISIONS.contains(&revision) {
        return Err(unsupported_revision(revision));
    }

    let has_capabilities = request.meta(CLIENT_CAPABILITIES).is_some_and(Value::is_object);
    if !has_capabilities && !HANDSHAKE_REVISIONS.contains(&revision) {
        let reason = format!("in revision {revision}, `_meta` needs `{CLIENT_CAPABILITIES}`");
        return Err(Answer::error(INVALID_PARAMS, &reason));
    }
    Ok(())
}

fn unsupported_revision(requested: &str) -> Answer {
    #[derive(Serialize)]
    struct Data<'a> {
        supported: &'a [&'a str],
        requested: &'a str,
    }

    Answer::Error(to_json(&ErrorObject {
        code: UNSUPPORTED_REVISION,
        message: "Unsupported protocol version",
        data: Some(to_value(&Data { supported: &REVISIONS, requested })),
    }))
}

/// The result of `tools/list`.
#[derive(Serialize)]
pub(super) struct ToolList {
    tools: Vec<ListedTool>,
    /// The revisions with a handshake have no such fields.
    #[serde(flatten)]
    caching: Option<Caching>,
}

impl ToolList {
    pub(super) fn answering(request: &Request, tools: Vec<ListedTool>) -> Self {
        Self { tools, caching: request.revision().map(|_| NO_CACHING) }
    }
}

/// One entry of the result of `tools/list`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ListedTool {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) input_schema: Value,
}

impl ListedTool {
    /// Lists one of the envelope's tools. Its description also tells the model of its rates.
    pub(super) fn of(tool: &Tool, names: &Names) -> Self {
        let mut sentences = Vec::from_iter(tool.description.clone());
        for rate in &tool.max_calls {
            sentences.push(format!("Calls are limited to {rate}."));
        }
        Self {
            name: names.tool_for_client(&tool.name),
            description: sentences.join(" "),
            input_schema: names.schema_for_client(&tool.name, tool.schema.clone()),
        }
    }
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
pub(super) struct Discovery {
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

pub(super) const DISCOVERY: Discovery = Discovery {
    supported_versions: &REVISIONS,
    // With no caching, a client of this revision needs no word of a change.
    capabilities: Capabilities { tools: ToolsCapability { list_changed: false } },
    caching: NO_CACHING,
    meta: DiscoveryMeta { server_info: SERVER_INFO },
};

/// The result of `initialize`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Handshake {
    pub(super) protocol_version: &'static str,
    capabilities: Capabilities,
    server_info: ServerInfo,
}

impl Handshake {
    /// Agrees to the client's revision if that is known, and otherwise offers the newest with a handshake.
    pub(super) fn answering(request: &Request) -> Self {
        let asked = request.params.get("protocolVersion").and_then(Value::as_str);
        let agreed = HANDSHAKE_REVISIONS.iter().copied().find(|&known| Some(known) == asked);
        Self {
            protocol_version: agreed.unwrap_or(HANDSHAKE_REVISIONS[0]),
            capabilities: Capabilities { tools: ToolsCapability { list_changed: true } },
            server_info: SERVER_INFO,
        }
    }
}

#[derive(Serialize)]
struct Capabilities {
    tools: ToolsCapability,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolsCapability {
    list_changed: bool,
}

#[derive(Serialize)]
struct ServerInfo {
    name: &'static str,
    version: &'static str,
}

const SERVER_INFO: ServerInfo = ServerInfo { name: "hardpan", version: env!("CARGO_PKG_VERSION") };

/// An object with no fields.
#[derive(Serialize)]
pub(super) struct Empty {}
