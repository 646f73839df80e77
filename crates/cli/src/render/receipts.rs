//! Receipts, for a person.
//!
//! They are read as plain JSON rather than as their types, so that one which is damaged or has unknown
//! fields is still shown.

use hardpan::calls::Replay;
use hardpan::protocol::receipts::output::Verification;
use hardpan::receipts::Receipt;
use serde_json::Value;

use super::words::{counted, some_of};

/// The most bytes of a list's line that say what was asked, or what came of it.
const WIDEST_DETAIL: usize = 160;
/// The fields of `asked` that are shown as bare words, unless there is a command.
const SUBJECT_FIELDS: [&str; 9] =
    ["tool", "undone", "file", "host", "port", "request", "secret", "part", "method"];
/// The fields of `asked` that are shown with the flag that sets each, unless there is a command.
const FLAG_FIELDS: [(&str, &str); 3] =
    [("stage", "--name"), ("state", "--state"), ("reason", "--reason")];
/// The fields of `outcome` that say more than its `end`, the most telling first.
const OUTCOME_FIELDS: [&str; 4] = ["failure", "message", "code", "signal"];

/// A receipt as one line of a list.
pub(crate) fn line(receipt: &Receipt, names_workspace: bool) -> String {
    let fields = &receipt.fields;
    let is_outcome = fields.get("of").is_some();
    let status = plain(if is_outcome { &fields["outcome"]["end"] } else { &fields["verdict"] });

    let mut detail = if is_outcome { outcome(fields) } else { asked(&fields["asked"]) };
    detail.truncate(detail.floor_char_boundary(WIDEST_DETAIL));
    for note in notes(fields, names_workspace) {
        detail.push_str(&format!(" [{note}]"));
    }

    let time = humantime::format_rfc3339_seconds(receipt.time);
    let kind = plain(&fields["kind"]);
    format!("{:>5}  {time}  {kind:7} {status:9} {}", receipt.number, detail.trim())
}

/// What was asked, much as it would be typed.
fn asked(asked: &Value) -> String {
    let mut words: Vec<_> = items(&asked["command"]).iter().map(plain).collect();
    if words.is_empty() {
        for field in SUBJECT_FIELDS {
            if !asked[field].is_null() {
                words.push(plain(&asked[field]));
            }
        }
        for (field, flag) in FLAG_FIELDS {
            if let Some(value) = asked[field].as_str() {
                words.push(format!("{flag} {value}"));
            }
        }
    }

    for switch in ["all", "revoke", "save"].into_iter().filter(|switch| asked[switch] == true) {
        words.push(format!("--{switch}"));
    }
    for (name, value) in entries(&asked["params"]) {
        words.push(format!("{name}={}", plain(value)));
    }
    for name in items(&asked["unseen"]) {
        words.push(format!("{}=(not logged)", plain(name)));
    }
    for (action, target) in items(&asked["targets"]).iter().flat_map(entries) {
        words.push(format!("{action} {}", plain(target)));
    }
    words.extend(items(&asked["paths"]).iter().map(plain));
    words.join(" ")
}

/// What came of an intent, beyond the word for how it ended.
fn outcome(fields: &Value) -> String {
    let intent = &fields["of"];
    let mut details = OUTCOME_FIELDS.into_iter().map(|field| &fields["outcome"][field]);
    match details.find(|detail| !detail.is_null()) {
        Some(detail) => format!("{} (outcome of {intent})", plain(detail)),
        None => format!("(outcome of {intent})"),
    }
}

/// What a line ends with, in brackets.
fn notes(fields: &Value, names_workspace: bool) -> Vec<&str> {
    let mut notes = Vec::new();
    let cause = if fields["verdict"] == "denied" { &fields["rule"] } else { &fields["message"] };
    if let Some(cause) = cause.as_str() {
        notes.push(cause);
    }
    if fields["asked"]["file_operation"] == true {
        notes.push("file operation");
    }
    if fields["dry_run"] == true {
        notes.push("dry run");
    }
    if names_workspace && let Some(workspace) = fields["workspace"].as_str() {
        notes.push(workspace);
    }
    notes
}

/// A heading, and then each field of a receipt that says something, on a line of its own.
pub(crate) fn fields(receipt: &Receipt) -> Vec<String> {
    let mut lines = vec![format!("receipt {}", receipt.number)];
    add_fields(&mut lines, "", &receipt.fields);
    lines
}

/// Adds the fields of `object`. Those of an object in it get dotted names.
fn add_fields(lines: &mut Vec<String>, prefix: &str, object: &Value) {
    for (key, value) in entries(object) {
        let name = format!("{prefix}{key}");
        match value {
            Value::Null => {}
            Value::Array(items) if items.is_empty() => {}
            Value::Object(_) => add_fields(lines, &format!("{name}."), value),
            _ => lines.push(format!("  {name:26} {}", plain(value))),
        }
    }
}

/// Whether the chain holds, as one line.
pub(crate) fn verification(verification: &Verification) -> String {
    match verification {
        Verification::Intact { receipts, head, .. } => {
            let receipts = counted(*receipts as usize, "receipt");
            format!("the chain of {receipts} is intact. Head: {head}")
        }
        Verification::Broken { number, fault, place: Some(place), .. } => {
            format!("receipt {number} {fault} ({place})")
        }
        Verification::Broken { number, fault, place: None, .. } => {
            format!("receipt {number} {fault}")
        }
    }
}

/// Each call that would be judged differently, and then the totals.
pub(crate) fn replay(replay: &Replay) -> Vec<String> {
    let mut lines = Vec::new();
    for difference in &replay.differences {
        lines.push(line(&difference.receipt, false));
        lines.push(match &difference.denial {
            Some(denial) => {
                let rule = denial.rule().map_or("", |(key, _origin)| key);
                format!("       would be denied: {denial} [{rule}]")
            }
            None => "       would be allowed".to_owned(),
        });
    }

    let calls = counted(replay.calls, "call");
    // To say that none would differ takes a verdict on each.
    if !replay.differences.is_empty() || replay.is_unchanged() {
        lines.push(format!("{} of {calls} would be judged differently", replay.differences.len()));
    }
    if !replay.uncertain.is_empty() {
        let count = replay.uncertain.len();
        let numbers = some_of(replay.uncertain.iter().map(u64::to_string));
        lines.push(format!(
            "{count} of {calls} could not be judged without a value that was not logged: {numbers}"
        ));
    }
    lines
}

/// Says which call an undo has taken back, given its first receipt.
pub(crate) fn undone_call(receipt: &Receipt) -> String {
    let asked = &receipt.fields["asked"];
    let tool = plain(&asked["tool"]);
    let state = plain(&asked["state"]);
    let number = receipt.number;
    format!(
        "  that was a call of `{tool}` on {state} (receipt {number}). To have it back, call again"
    )
}

/// A string without its quotes, and anything else as JSON.
fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The items of a list. Anything else has none.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The entries of an object. Anything else has none.
fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
