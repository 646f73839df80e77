//! JSON-RPC 2.0 messages. Each is taken apart, and only its parts are ever passed on.

use hardpan::protocol::to_value;
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::id::{Id, LONGEST_ID};
use crate::outline::Members;
use crate::strict_json;
pub(super) use crate::{
    INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, PARSE_ERROR,
};

/// The method of the notification that cancels a request.
const CANCELLED: &str = "notifications/cancelled";
/// The key in `_meta` under which a request of the current revision has the client's capabilities.
pub(super) const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

/// A client's message.
pub(super) enum Message {
    Request(Request),
    Notification(Notification),
    Response(Response),
}

/// A message that expects a response.
pub(super) struct Request {
    pub(super) id: Id,
    pub(super) method: String,
    pub(super) params: Map<String, Value>,
    /// How many bytes it came in.
    pub(super) size: usize,
}

/// A message that gets no response.
pub(super) struct Notification {
    pub(super) method: String,
    pub(super) params: Map<String, Value>,
    /// The request that it cancels, if it is a cancellation.
    pub(super) cancels: Option<Id>,
    /// How many bytes it came in.
    pub(super) size: usize,
}

/// A client's answer to a request of the server's own.
pub(super) struct Response {
    pub(super) id: Id,
    pub(super) answer: Answer,
}

/// What a response says, as JSON text.
pub(super) enum Answer {
    Result(Vec<u8>),
    Error(Vec<u8>),
}

/// The `error` of a response.
#[derive(Serialize)]
pub(super) struct ErrorObject<'a> {
    pub(super) code: i32,
    pub(super) message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) data: Option<Value>,
}

/// Why some text is no message.
pub(super) struct Malformed {
    /// The id of the request that it was meant to be, if that can be told.
    pub(super) id: Option<Id>,
    pub(super) code: i32,
    pub(super) reason: String,
}

impl Malformed {
    /// Refuses the message that has these members as an invalid request.
    pub(super) fn invalid(members: &Members, reason: impl Into<String>) -> Self {
        // A response has one of the server's ids. The client would take an error under that id for the
        // answer to a request of its own.
        let is_response = !members.has("method") && (members.has("result") || members.has("error"));
        let id = if is_response { None } else { members.get("id").and_then(Id::read) };
        Self { id, code: INVALID_REQUEST, reason: reason.into() }
    }
}

/// Checks only that `text` is JSON, of any depth.
pub(super) fn check_syntax(text: &[u8]) -> Result<(), Malformed> {
    match serde_json::from_slice(text) {
        Ok(IgnoredAny) => Ok(()),
        Err(error) => {
            let reason = format!("the message is not JSON: {error}");
            Err(Malformed { id: None, code: PARSE_ERROR, reason })
        }
    }
}

impl Message {
    /// Reads text that has passed [`check_syntax`].
    pub(super) fn parse(json: &[u8]) -> Result<Self, Malformed> {
        let members = Members::of(json);
        let invalid = |reason: &str| Malformed::invalid(&members, reason);

        let mut fields = match strict_json::parse(json) {
            Ok(Value::Object(fields)) => fields,
            Ok(_) => return Err(invalid("a message has to be an object")),
            Err(error) => return Err(invalid(&format!("the message is not plain JSON: {error}"))),
        };
        if fields.get("jsonrpc").is_none_or(|version| version != "2.0") {
            return Err(invalid("`jsonrpc` has to be \"2.0\""));
        }

        let id = members.get("id").and_then(Id::read);
        if members.has("id") && id.as_ref().is_none_or(Id::is_too_long) {
            let reason = format!("an id is a string or a number, of at most {LONGEST_ID} bytes");
            return Err(invalid(&reason));
        }

        let method = match fields.remove("method") {
            Some(Value::String(method)) => method,
            Some(_) => return Err(invalid("`method` has to be a string")),
            None => {
                let response = id.zip(Answer::among(&members));
                let response = response.map(|(id, answer)| Self::Response(Response { id, answer }));
                return response.ok_or_else(|| invalid("the message has no `method`"));
            }
        };

        let size = json.len();
        let Some(id) = id else {
            // Nobody can be told that a notification's parameters are wrong, so it just has none.
            let params = params_of(fields.remove("params")).unwrap_or_default();
            let cancels = cancelled_by(&method, members.get("params"));
            return Ok(Self::Notification(Notification { method, params, cancels, size }));
        };
        match params_of(fields.remove("params")) {
            Ok(params) => Ok(Self::Request(Request { id, method, params, size })),
            Err(code) => {
                let reason = "`params` and its `_meta` have to be objects";
                Err(Malformed { code, ..invalid(reason) })
            }
        }
    }
}

/// The error is the code to answer with.
fn params_of(params: Option<Value>) -> Result<Map<String, Value>, i32> {
    match params {
        None | Some(Value::Null) => Ok(Map::new()),
        Some(Value::Object(params)) => match params.get("_meta") {
            None | Some(Value::Null | Value::Object(_)) => Ok(params),
            Some(_) => Err(INVALID_PARAMS),
        },
        // JSON-RPC allows an array, and MCP does not.
        Some(Value::Array(_)) => Err(INVALID_PARAMS),
        Some(_) => Err(INVALID_REQUEST),
    }
}

/// The request that a notification cancels, if it is a cancellation.
pub(super) fn cancelled_by(method: &str, params: Option<&[u8]>) -> Option<Id> {
    if method != CANCELLED {
        return None;
    }
    Id::read(Members::of(params?).get("requestId")?)
}

impl Request {
    /// The value of `key` in the request's `_meta`.
    pub(super) fn meta(&self, key: &str) -> Option<&Value> {
        self.params.get("_meta")?.get(key)
    }

    /// The revision of MCP that the request says it is in. One from a revision with a handshake does not say.
    pub(super) fn revision(&self) -> Option<&Value> {
        self.meta("io.modelcontextprotocol/protocolVersion")
    }
}

impl Answer {
    /// The answer in a message with these members, if it is a response.
    pub(super) fn among(members: &Members) -> Option<Self> {
        if let Some(result) = members.get("result") {
            return Some(Self::Result(result.to_vec()));
        }
        members.get("error").map(|error| Self::Error(error.to_vec()))
    }

    pub(super) fn error(code: i32, message: &str) -> Self {
        Self::Error(to_json(&ErrorObject { code, message, data: None }))
    }

    /// The result or the error.
    pub(super) fn json(&self) -> &[u8] {
        match self {
            Self::Result(json) | Self::Error(json) => json,
        }
    }

    /// The response to the request with this id, or to one whose id cannot be told.
    pub(super) fn line(&self, id: Option<&Id>) -> Vec<u8> {
        let id = id.map_or("null".to_owned(), Id::to_string);
        let key = match self {
            Self::Result(_) => "result",
            Self::Error(_) => "error",
        };
        let start = format!(r#"{{"id":{id},"jsonrpc":"2.0","{key}":"#);
        [start.as_bytes(), self.json(), b"}"].concat()
    }
}

/// A request, or a notification if there is no `id`. `params` is JSON text.
pub(super) fn request_line(id: Option<&Id>, method: &str, params: Option<&[u8]>) -> Vec<u8> {
    let id = id.map(|id| format!(r#""id":{id},"#)).unwrap_or_default();
    let method = Value::from(method);
    let start = format!(r#"{{{id}"jsonrpc":"2.0","method":{method}"#);
    match params {
        Some(params) => [start.as_bytes(), br#","params":"#, params, b"}"].concat(),
        None => [start.as_bytes(), b"}"].concat(),
    }
}

pub(super) fn to_json(value: &impl Serialize) -> Vec<u8> {
    to_value(value).to_string().into_bytes()
}
