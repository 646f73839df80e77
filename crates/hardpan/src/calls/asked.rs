//! A call as its receipt has it, and back.

use hardpan_envelope::{Envelope, HostName};
use serde_json::{Map, Value, json};

use super::{Call, Target};
use crate::receipts::{LONGEST_TEXT, list, text};

const MOST_PARAMS: usize = 32;

/// Secret and long values are left out, and their names listed as `unseen`. With no envelope to say
/// which are secret, all are.
pub(super) fn record(call: &Call, envelope: Option<&Envelope>) -> Value {
    let (mut params, mut unseen) = (Map::new(), Vec::new());
    // The rest of a file tool's parameters is the file's content.
    let is_judged = call.targets.is_empty()
        || envelope.is_some_and(|envelope| crate::tools::Tool::find(envelope, &call.tool).is_ok());
    for (name, value) in &call.params {
        let fits =
            || params.len() < MOST_PARAMS && name.len() + value.to_string().len() <= LONGEST_TEXT;
        match is_judged
            && envelope
                .is_some_and(|envelope| !crate::tools::Tool::is_secret(envelope, &call.tool, name))
            && fits()
        {
            true => _ = params.insert(name.clone(), value.clone()),
            false => unseen.push(name),
        }
    }
    let targets = list(&call.targets, |target| match target {
        Target::Read(path) => json!({ "read": text(path) }),
        Target::Write(path) => json!({ "write": text(path) }),
        Target::Fetch(host, port) => json!({ "fetch": format!("{host}:{port}") }),
    });
    let mut asked = json!({ "tool": text(&call.tool), "params": params });
    let optional = [
        ("state", call.state.as_ref().map(text)),
        ("folder", call.folder.as_ref().map(text)),
        ("text", call.is_text.then_some(true.into())),
        ("unseen", (!unseen.is_empty()).then(|| list(unseen, text))),
        ("targets", (!call.targets.is_empty()).then_some(targets)),
    ];
    optional
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
        .for_each(|(key, value)| asked[key] = value);
    asked
}

/// The call, and the names of its unseen parameters. `None` if more than values was too long to log.
pub(super) fn restore(asked: &Value) -> Option<(Call, Vec<String>)> {
    let path = |value: &Value| {
        if value.is_null() { Some(None) } else { value.as_str().map(|path| Some(path.into())) }
    };
    let items = |key: &str| asked[key].as_array().into_iter().flatten();
    let target = |target: &Value| match target.as_object()?.iter().next()? {
        (key, Value::String(path)) if key == "read" => Some(Target::Read(path.into())),
        (key, Value::String(path)) if key == "write" => Some(Target::Write(path.into())),
        (_, host) => HostName::with_port(host.as_str()?)
            .and_then(|(host, port)| Some(Target::Fetch(host, port?))),
    };
    let call = Call {
        tool: asked["tool"].as_str()?.to_owned(),
        state: path(&asked["state"])?,
        params: asked["params"].as_object()?.clone(),
        is_text: asked["text"] == true,
        folder: path(&asked["folder"])?,
        targets: items("targets").map(target).collect::<Option<_>>()?,
    };
    Some((call, items("unseen").map(|name| name.as_str().map(Into::into)).collect::<Option<_>>()?))
}
