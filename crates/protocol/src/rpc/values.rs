//! The small values that several methods have.

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The result of a method that has nothing to say.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Done {}

/// The id of a request. No two that are unanswered may have the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "an id is a string or a whole number")]
pub enum RequestId {
    /// A whole number.
    Number(i64),
    /// A string.
    Text(String),
}

/// Bytes, in standard base64 with padding.
#[derive(Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(extend("contentEncoding" = "base64")))]
pub struct Bytes(#[cfg_attr(test, schemars(with = "String"))] pub Vec<u8>);

impl fmt::Debug for Bytes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} bytes", self.0.len())
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Cow::<str>::deserialize(deserializer)?;
        let decoded = BASE64_STANDARD.decode(&*text);
        decoded.map(Self).map_err(|error| D::Error::custom(format!("bad base64: {error}")))
    }
}

/// A number of seconds above 0.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(extend("exclusiveMinimum" = 0)))]
pub struct Seconds(#[cfg_attr(test, schemars(with = "f64"))] pub Duration);

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Duration::try_from_secs_f64(f64::deserialize(deserializer)?) {
            Ok(time) if !time.is_zero() => Ok(Self(time)),
            _ => Err(D::Error::custom("a time is a number of seconds above 0")),
        }
    }
}

/// Some paths, which start from the sandbox's folder. Leave this out to mean all. An empty list is an error,
/// since a filter that has matched nothing must not adopt or discard everything.
#[derive(Debug, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Paths(#[cfg_attr(test, schemars(length(min = 1)))] pub Vec<PathBuf>);

impl<'de> Deserialize<'de> for Paths {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let paths = Vec::deserialize(deserializer)?;
        if paths.is_empty() {
            return Err(D::Error::custom("`paths` is empty; leave it out to mean all"));
        }
        Ok(Self(paths))
    }
}
