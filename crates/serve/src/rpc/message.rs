//! Taking a line apart into requests.

use hardpan::protocol::rpc::{Method, RequestId};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::reply::Failure;
use crate::outline::Members;
use crate::{INVALID_REQUEST, METHOD_NOT_FOUND, PARSE_ERROR};

/// The most bytes of an id, which is remembered until its request is answered.
const LONGEST_ID: usize = 1024;
const LONGEST_BATCH: usize = 1000;

/// A well-formed request or notification.
pub(super) struct Request {
    /// It is `None` for a notification, which gets no answer, not even an error.
    pub(super) id: Option<RequestId>,
    pub(super) method: Result<Method, Failure>,
}

/// A message that is no request. It is always answered, under its id if that can be told.
pub(super) struct Malformed {
    pub(super) id: Option<RequestId>,
    pub(super) failure: Failure,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Frame<'a> {
    jsonrpc: String,
    #[serde(default, borrow, deserialize_with = "even_if_null")]
    id: Option<&'a RawValue>,
    method: String,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

fn even_if_null<'de, D: Deserializer<'de>>(from: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(from).map(Some)
}

/// Returns the messages of a batch, or `None` if `line` is no array.
pub(super) fn batch(line: &[u8]) -> Option<Result<Vec<&[u8]>, Failure>> {
    let items = crate::outline::items(line)?;
    let items: Vec<_> = items.take(LONGEST_BATCH + 1).collect();
    if items.is_empty() || items.len() > LONGEST_BATCH {
        let reason = format!("a batch has 1 to {LONGEST_BATCH} messages");
        return Some(Err(Failure::invalid(INVALID_REQUEST, reason)));
    }
    Some(check_syntax(line).map(|()| items))
}

pub(super) fn parse(json: &[u8]) -> Result<Request, Malformed> {
    let invalid = |reason: &dyn std::fmt::Display| match check_syntax(json) {
        Ok(()) => Malformed {
            id: id_among(&Members::of(json)),
            failure: Failure::invalid(INVALID_REQUEST, reason),
        },
        Err(failure) => Malformed { id: None, failure },
    };
    // serde would take an array for the fields in their order.
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(invalid(&"a message has to be an object"));
    }
    let frame: Frame = serde_json::from_slice(json).map_err(|error| invalid(&error))?;
    if frame.jsonrpc != "2.0" {
        return Err(invalid(&"`jsonrpc` has to be \"2.0\""));
    }
    let id = frame.id.and_then(|id| read_id(id.get().as_bytes()));
    if frame.id.is_some() && id.is_none() {
        let reason = format!("an id is a string or a whole number, of at most {LONGEST_ID} bytes");
        return Err(invalid(&reason));
    }
    Ok(Request { id, method: method(&frame.method, frame.params.map_or("{}", RawValue::get)) })
}

fn method(name: &str, params: &str) -> Result<Method, Failure> {
    let Some(parsed) = Method::parse(name, params) else {
        return Err(Failure::invalid(METHOD_NOT_FOUND, format!("there is no method `{name}`")));
    };
    if !params.starts_with('{') {
        return Err(Failure::bad_params("`params` has to be an object"));
    }
    parsed.map_err(|error| {
        // The place is one in `params` alone, and says nothing to the user of an SDK.
        let place = format!(" at line {} column {}", error.line(), error.column());
        let reason = error.to_string().replace(&place, "");
        Failure::bad_params(format!("in the parameters of `{name}`: {reason}"))
    })
}

/// The id of the request that has these members, if it has a valid one.
pub(super) fn id_among(members: &Members) -> Option<RequestId> {
    // A response's id is none of the client's own.
    if members.has("result") || members.has("error") {
        return None;
    }
    read_id(members.get("id")?)
}

fn read_id(json: &[u8]) -> Option<RequestId> {
    if json.len() > LONGEST_ID { None } else { serde_json::from_slice(json).ok() }
}

fn check_syntax(text: &[u8]) -> Result<(), Failure> {
    match serde_json::from_slice(text) {
        Ok(IgnoredAny) => Ok(()),
        Err(error) => {
            Err(Failure::invalid(PARSE_ERROR, format!("the message is not JSON: {error}")))
        }
    }
}
