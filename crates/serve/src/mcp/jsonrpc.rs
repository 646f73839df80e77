//! JSON-RPC 2.0 messages. One from a client is taken apart, and only its parts are ever passed on.

use hardpan::Error;
use hardpan::calls::Guard;
use hardpan::protocol::to_value;
use serde::Serialize;
use serde_json::{Map, Value};

use super::wire::TooLong;
use crate::{LARGEST_MESSAGE, strict_json};

pub(super) const PARSE_ERROR: i32 = -32700;
pub(super) const INVALID_REQUEST: i32 = -32600;
pub(super) const METHOD_NOT_FOUND: i32 = -32601;
pub(super) const INVALID_PARAMS: i32 = -32602;
pub(super) const INTERNAL_ERROR: i32 = -32603;

/// The most bytes of an id that is a string. An id is remembered until its request is answered.
const LONGEST_ID: usize = 1024;

/// Any message.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Message {
    Request(Request),
    Notification(Notification),
    /// From a client, this answers a server's own request.
    Response(Response),
}

/// A message that expects a response.
#[derive(Serialize)]
pub(super) struct Request {
    jsonrpc: Version,
    pub(super) id: Value,
    pub(super) method: String,
    pub(super) params: Map<String, Value>,
}

/// A message that gets no response.
#[derive(Serialize)]
pub(super) struct Notification {
    jsonrpc: Version,
    pub(super) method: String,
    /// An empty object if the message had none.
    params: Value,
}

/// The answer to the request with this id.
#[derive(Serialize)]
pub(super) struct Response {
    jsonrpc: Version,
    id: Value,
    #[serde(flatten)]
    body: ResponseBody,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum ResponseBody {
    Result(Value),
    Error(Value),
}

/// The `error` of a response.
#[derive(Serialize)]
pub(super) struct ErrorObject<'a> {
    pub(super) code: i32,
    pub(super) message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) data: Option<Value>,
}

#[derive(Serialize)]
enum Version {
    #[serde(rename = "2.0")]
    Two,
}

/// Why a line is no message.
struct Malformed {
    /// The line's id if it has a usable one, and otherwise null.
    id: Value,
    code: i32,
    reason: String,
}

impl Malformed {
    fn without_id(code: i32, reason: String) -> Self {
        Self { id: Value::Null, code, reason }
    }
}

impl Message {
    /// Reads a client's line. The error is the response to send. It has a receipt, since the message may
    /// have been a call.
    pub(super) fn read(line: Result<Vec<u8>, TooLong>, guard: &Guard) -> Result<Self, Response> {
        parse_object(line).and_then(Self::from_fields).map_err(|malformed| {
            let error = Error::refused(malformed.reason, "send one plain request to a line");
            let error = guard.reject(error);
            Response::error(&malformed.id, malformed.code, &error.to_string())
        })
    }

    fn from_fields(mut fields: Map<String, Value>) -> Result<Self, Malformed> {
        let jsonrpc = Version::Two;
        let id = fields.remove("id");
        let method = fields.remove("method");
        let params = match fields.remove("params") {
            None | Some(Value::Null) => Map::new().into(),
            Some(params) => params,
        };

        match (id, method, params) {
            (None, Some(Value::String(method)), params) => {
                Ok(Self::Notification(Notification { jsonrpc, method, params }))
            }
            (Some(id), Some(Value::String(method)), Value::Object(params)) if is_usable_id(&id) => {
                Ok(Self::Request(Request { jsonrpc, id, method, params }))
            }
            (Some(id), None, _) if let Some(body) = ResponseBody::of(&fields) => {
                Ok(Self::Response(Response { jsonrpc, id, body }))
            }
            (id, _, _) => Err(Malformed {
                id: id.filter(is_usable_id).unwrap_or(Value::Null),
                code: INVALID_REQUEST,
                reason: "the message is no request, notification or response".to_owned(),
            }),
        }
    }
}

fn parse_object(line: Result<Vec<u8>, TooLong>) -> Result<Map<String, Value>, Malformed> {
    let Ok(line) = line else {
        let reason = format!("a message may have at most {LARGEST_MESSAGE} bytes");
        return Err(Malformed::without_id(INVALID_REQUEST, reason));
    };
    match strict_json::parse(&line) {
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(_) => {
            let reason = "a message has to be one object, not a batch".to_owned();
            Err(Malformed::without_id(INVALID_REQUEST, reason))
        }
        Err(error) => {
            let reason = format!("the message is not plain JSON: {error}");
            Err(Malformed::without_id(PARSE_ERROR, reason))
        }
    }
}

fn is_usable_id(id: &Value) -> bool {
    id.is_i64() || id.as_str().is_some_and(|id| id.len() <= LONGEST_ID)
}

/// What a request is remembered by. As JSON, the id `1` differs from the id `"1"`.
pub(super) fn key_of(id: &Value) -> String {
    id.to_string()
}

impl ResponseBody {
    /// `None` if these fields are not those of a response.
    fn of(fields: &Map<String, Value>) -> Option<Self> {
        if let Some(result) = fields.get("result") {
            return Some(Self::Result(result.clone()));
        }
        fields.get("error").cloned().map(Self::Error)
    }
}

impl Response {
    /// Says that the request with this id has failed.
    pub(super) fn error(id: &Value, code: i32, message: &str) -> Self {
        Self::from_error(id, &ErrorObject { code, message, data: None })
    }

    pub(super) fn from_error(id: &Value, error: &ErrorObject) -> Self {
        Self { jsonrpc: Version::Two, id: id.clone(), body: ResponseBody::Error(to_value(error)) }
    }
}

impl Request {
    /// The revision of MCP that the request says it is in. One from a revision with a handshake does not say.
    pub(super) fn revision(&self) -> Option<&Value> {
        self.params.get("_meta")?.get("io.modelcontextprotocol/protocolVersion")
    }

    /// The response with this result, in the request's own revision.
    pub(super) fn respond(&self, result: &impl Serialize) -> Response {
        let mut result = to_value(result);
        if self.revision().is_some() {
            result["resultType"] = "complete".into();
        }
        Response { jsonrpc: Version::Two, id: self.id.clone(), body: ResponseBody::Result(result) }
    }
}

impl Notification {
    /// The [key](key_of) of the request that this cancels, if it is a cancellation.
    pub(super) fn cancelled_request(&self) -> Option<String> {
        let is_cancellation = self.method == "notifications/cancelled";
        is_cancellation.then(|| key_of(&self.params["requestId"]))
    }
}
