//! Former helpers of `json`, for callers that still use them.

use std::path::{Path, PathBuf};

use hardpan::Error;
use hardpan::calls::Called;
use hardpan::protocol::error::Refusal;
use hardpan::protocol::to_value;
use hardpan::run::{End, Written};
use serde_json::{Value, json};

use super::paths::Paths;

pub(crate) fn end(end: End) -> Value {
    to_value(&hardpan::json::end(end))
}

pub(crate) fn with_path(mut object: Value, path: &Path, paths: &Paths) -> Value {
    for (key, value) in to_value(&paths.json.path(path)).as_object().unwrap() {
        object[key] = value.clone();
    }
    object
}

pub(crate) fn paths(list: &[PathBuf], paths: &Paths) -> Value {
    paths.json.paths(list).into()
}

pub(crate) fn action(written: &Written) -> &'static str {
    hardpan::json::census_action(written).name()
}

pub(crate) fn written(written: &Written, paths: &Paths) -> Value {
    to_value(&paths.json.census_entry(written))
}

pub(crate) fn verdict(error: &Error) -> Value {
    to_value(&Refusal::from(error))
}

pub(crate) fn called(called: &Called, paths: &Paths) -> Value {
    let state = called.state.as_ref().map(|(before, after)| {
        with_path(
            json!({ "before": before.sha256(), "after": after.sha256() }),
            before.path(),
            paths,
        )
    });
    let action = called.action.as_ref().map(|action| {
        json!({
            "outcome": end(action.end),
            "stdout": String::from_utf8_lossy(&action.stdout.bytes),
            "stderr": String::from_utf8_lossy(&action.stderr.bytes),
            "cut": action.stdout.is_cut || action.stderr.is_cut,
            "strays": self::paths(&action.strays, paths),
            "failure": action.failure,
        })
    });
    json!({
        "verdict": "allowed",
        "receipt": called.receipt,
        "isolated": action.is_some(),
        "state": state,
        "action": action,
    })
}
