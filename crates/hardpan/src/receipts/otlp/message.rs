//! An `ExportLogsServiceRequest`, in the JSON form of OTLP's protobuf messages.

use std::collections::BTreeMap;
use std::time::SystemTime;

use hardpan_state::Unread;
use serde::Serialize;
use serde_json::Value;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The fields of a receipt that are repeated as attributes, under `hardpan.` and their name.
const INDEXED_FIELDS: [&str; 7] =
    ["number", "kind", "workspace", "verdict", "rule", "of", "during"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    resource_logs: [ResourceLogs; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ResourceLogs {
    resource: Resource,
    scope_logs: [ScopeLogs; 1],
}

#[derive(Serialize)]
struct Resource {
    attributes: Vec<KeyValue>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ScopeLogs {
    scope: Scope,
    log_records: Vec<LogRecord>,
}

#[derive(Serialize)]
struct Scope {
    name: &'static str,
    version: &'static str,
}

/// Protobuf's JSON has each 64-bit number as a string.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LogRecord {
    time_unix_nano: String,
    observed_time_unix_nano: String,
    severity_number: u8,
    severity_text: &'static str,
    event_name: &'static str,
    body: AnyValue,
    attributes: Vec<KeyValue>,
}

#[derive(Serialize)]
struct KeyValue {
    key: String,
    value: AnyValue,
}

#[derive(Serialize)]
enum AnyValue {
    #[serde(rename = "stringValue")]
    Text(String),
    #[serde(rename = "intValue")]
    Integer(String),
    #[serde(rename = "boolValue")]
    Flag(bool),
}

/// The body that carries `batch`, from a resource with these further `attributes`.
pub(super) fn request(batch: &[Unread], attributes: &[(String, String)]) -> Vec<u8> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos().to_string();
    let logs = ScopeLogs {
        scope: Scope { name: "hardpan", version: VERSION },
        log_records: batch.iter().map(|receipt| record(receipt, &now)).collect(),
    };
    let logs = ResourceLogs { resource: resource(attributes), scope_logs: [logs] };
    serde_json::to_vec(&Request { resource_logs: [logs] }).expect("it has only named fields")
}

fn resource(given: &[(String, String)]) -> Resource {
    let system = rustix::system::uname();
    let host_name = system.nodename().to_string_lossy();
    let mut attributes = BTreeMap::from([
        ("service.name", "hardpan"),
        ("service.version", VERSION),
        ("host.name", &host_name),
    ]);
    attributes.extend(given.iter().map(|(key, value)| (key.as_str(), value.as_str())));
    let attributes = attributes.into_iter().map(|(key, value)| KeyValue {
        key: key.to_owned(),
        value: AnyValue::Text(value.to_owned()),
    });
    Resource { attributes: attributes.collect() }
}

fn record(receipt: &Unread, now: &str) -> LogRecord {
    // A line that has been edited into something else than JSON is still sent, as a break.
    let fields: Value = serde_json::from_slice(&receipt.line).unwrap_or_default();

    let uid = AnyValue::Text(receipt.link.hash.to_string());
    let mut attributes = vec![KeyValue { key: "log.record.uid".to_owned(), value: uid }];
    for name in INDEXED_FIELDS {
        let value = match &fields[name] {
            Value::String(text) => AnyValue::Text(text.clone()),
            Value::Number(number) if number.is_i64() => AnyValue::Integer(number.to_string()),
            _ => continue,
        };
        attributes.push(KeyValue { key: format!("hardpan.{name}"), value });
    }
    if receipt.breaks_chain {
        let key = "hardpan.breaks_chain".to_owned();
        attributes.push(KeyValue { key, value: AnyValue::Flag(true) });
    }

    let (severity_number, severity_text) = match fields["verdict"].as_str() {
        _ if receipt.breaks_chain => (17, "ERROR"),
        Some("denied" | "error") => (13, "WARN"),
        _ => (9, "INFO"),
    };
    let time: Option<u64> = fields["time"].as_str().and_then(|time| time.parse().ok());
    LogRecord {
        // In OTLP, 0 stands for an unknown time.
        time_unix_nano: time.unwrap_or(0).to_string(),
        observed_time_unix_nano: now.to_owned(),
        severity_number,
        severity_text,
        event_name: "hardpan.receipt",
        // The very line, so that the chain can be checked at the other end.
        body: AnyValue::Text(String::from_utf8_lossy(&receipt.line).into_owned()),
        attributes,
    }
}
