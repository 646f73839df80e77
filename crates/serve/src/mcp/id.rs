//! The id of a JSON-RPC request.

use std::fmt;

use serde_json::Value;

use crate::outline;

/// The most bytes of an id. One is remembered until its request is answered.
pub(super) const LONGEST_ID: usize = 1024;
/// How the ids start that the gateway makes up.
const OWN_PREFIX: &str = "hardpan:";
/// The largest integer that JavaScript holds exactly.
const LARGEST_EXACT: u64 = (1 << 53) - 1;

/// A string or a number, as JSON text. So `1` differs from `"1"`, and a number keeps every digit.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Id(String);

impl Id {
    /// `None` if `json` is neither a string nor a number.
    pub(super) fn read(json: &[u8]) -> Option<Self> {
        match json.first()? {
            b'-' | b'0'..=b'9' => Some(Self(String::from_utf8_lossy(json).into_owned())),
            // A peer may escape other characters when it sends the string back.
            _ => outline::string(json).map(Self::of_string),
        }
    }

    /// An id for a request of the gateway's own. If `name` is no JSON, no [relayed](Self::relayed) one
    /// equals it.
    pub(super) fn own(name: &str) -> Self {
        Self::of_string(format!("{OWN_PREFIX}{name}"))
    }

    fn of_string(text: String) -> Self {
        Self(Value::String(text).to_string())
    }

    pub(super) fn is_too_long(&self) -> bool {
        self.0.len() > LONGEST_ID
    }

    /// The id under which the gateway passes the request on. It is the same, unless the other side's
    /// parser could round it, so that the answer would never be matched.
    pub(super) fn relayed(&self) -> Self {
        let is_safe = match self.0.strip_prefix('"') {
            Some(text) => !text.starts_with(OWN_PREFIX),
            None => self.0.parse::<i64>().is_ok_and(|number| {
                number.unsigned_abs() <= LARGEST_EXACT && number.to_string() == self.0
            }),
        };
        if is_safe { self.clone() } else { Self::own(&self.0) }
    }

    /// The [relayed](Self::relayed) id, for a message that names the request.
    pub(super) fn relayed_value(&self) -> Value {
        serde_json::from_str(&self.relayed().0).expect("it is a string or a small integer")
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}
