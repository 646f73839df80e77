//! The pieces of a receipt. Each is bounded in size, and none has an environment variable's value.

use std::ffi::OsStr;

use hardpan_envelope::Origin;
use hardpan_state::Hash;
use serde_json::{Value, json};

use crate::{End, Error, Flags, Floor, Report, RunLimit};

/// A longer text is logged as its hash.
pub(crate) const LONGEST_TEXT: usize = 4096;
/// Of a longer list, the rest is only counted.
const MOST_BYTES_LISTED: usize = 32 * 1024;

pub(crate) fn merged(mut fields: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut fields, more) {
        fields.extend(more);
    }
    fields
}

pub(crate) fn text(text: impl AsRef<OsStr>) -> Value {
    match text.as_ref().as_encoded_bytes() {
        bytes if bytes.len() > LONGEST_TEXT => {
            json!({ "bytes": bytes.len(), "sha256": Hash::of(bytes).to_string() })
        }
        bytes => String::from_utf8_lossy(bytes).into(),
    }
}

/// As many items as fit, and then `{"more": COUNT}`.
pub(crate) fn list<T>(items: impl IntoIterator<Item = T>, field: impl Fn(T) -> Value) -> Value {
    let (mut items, mut listed, mut bytes) = (items.into_iter(), Vec::new(), 0);
    while bytes < MOST_BYTES_LISTED
        && let Some(item) = items.next()
    {
        bytes += listed.push_mut(field(item)).to_string().len();
    }
    listed.extend(Some(items.count()).filter(|&more| more > 0).map(|more| json!({ "more": more })));
    listed.into()
}

pub(crate) fn rule(key: &str, origin: &Origin) -> Value {
    json!({ "rule": key, "origin": origin.to_string() })
}

pub(super) fn cause(error: &Error) -> Value {
    match (error.rule(), error.line()) {
        (Some((key, origin)), _) => {
            merged(rule(key, origin), json!({ "message": text(error.to_string()) }))
        }
        // The parser's complaint could quote a variable's value.
        (None, Some(line)) => {
            json!({ "message": format!("{}:{} cannot be used", line.file.display(), line.number) })
        }
        (None, None) => json!({ "message": text(error.to_string()) }),
    }
}

pub(crate) fn flags(flags: &Flags) -> Value {
    json!({
        "files": list(&flags.files, |(key, path)| json!([key.name(), text(path)])),
        "variables": list(&flags.variables, |(name, _)| text(name)),
        "hosts": list(&flags.hosts, text),
        "publish": list(&flags.publish, |&port| port.into()),
        "profiles": list(&flags.profiles, text),
        "timeout": flags.timeout.map(|time| humantime::format_duration(time).to_string()),
        "floor": flags.floor.map(Floor::name),
        "envelope": flags.envelope.as_ref().map(text),
    })
}

/// How a command ended, as receipts and reports have it.
pub fn end(end: End) -> Value {
    match end {
        End::Exited(code) => json!({ "end": "exited", "code": code }),
        End::Signalled(signal) => json!({ "end": "signalled", "signal": signal }),
        End::Limited(resource) => json!({ "end": "limited", "limit": resource.name() }),
        End::Halted => json!({ "end": "halted" }),
        _ => json!({ "end": "timed-out" }),
    }
}

/// What the kernel enforced, and where it did not.
pub(crate) fn protections(report: &Report) -> Value {
    let limit = |limit: &RunLimit| {
        (limit.resource.name(), json!({ "most": limit.most, "kept_by": limit.kept_by.name() }))
    };
    json!({
        "isolated": true,
        "floor": report.floor.name(),
        "open": report.left_open(),
        "limits": Value::from_iter(report.limits.iter().map(limit)),
        "landlock_abi": report.landlock_abi,
        "seccomp": true,
        "staging": report.way.name(),
        "write_grants": list(&report.write_grants, text),
    })
}
