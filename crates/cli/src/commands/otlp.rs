//! `hardpan receipts export`: sends the log to an OpenTelemetry collector.

use std::env;

use clap::Args;
use hardpan::Error;
use hardpan::protocol::receipts::output::Exported;
use hardpan::receipts::{Export, ExportEvent, Receipts};
use percent_encoding::percent_decode_str;

use crate::render::{Output, counted, json, say};

const DEFAULT_ENDPOINT: &str = "http://localhost:4318";
const LOGS_PATH: &str = "/v1/logs";

#[derive(Args)]
pub(super) struct Arguments {
    /// The collector's OTLP/HTTP address [default: $OTEL_EXPORTER_OTLP_ENDPOINT, or http://localhost:4318]
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// Keep sending as the log grows, and wait for a collector that is down
    #[arg(short, long)]
    follow: bool,
}

pub(super) fn execute(arguments: Arguments, is_json: bool) -> Result<u8, Error> {
    let mut export = Export::new(url(arguments.endpoint));
    export.follows = arguments.follow;
    export.headers = match pairs_in("OTEL_EXPORTER_OTLP_LOGS_HEADERS")? {
        none if none.is_empty() => pairs_in("OTEL_EXPORTER_OTLP_HEADERS")?,
        own => own,
    };
    export.resource = pairs_in("OTEL_RESOURCE_ATTRIBUTES")?;
    if let Some(name) = variable("OTEL_SERVICE_NAME") {
        export.resource.push(("service.name".to_owned(), name));
    }

    let sent = Receipts::current()?.export(&export, |event| match event {
        ExportEvent::Break(number) => {
            say(format!("the chain is broken at receipt {number}; see `hardpan receipts verify`"));
        }
        ExportEvent::Down(error) => say(format!("{error}; trying again until it answers")),
        ExportEvent::Up => say("the collector answers again"),
        _ => {}
    })?;
    if is_json {
        return json::print(&Exported { sent });
    }
    Output::print([format!("sent {}", counted(sent as usize, "receipt"))])
}

/// As OpenTelemetry has it, the variable for logs is a whole URL, and the general one is a base.
fn url(endpoint: Option<String>) -> String {
    if endpoint.is_none()
        && let Some(whole) = variable("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT")
    {
        return whole;
    }
    let base = endpoint.or_else(|| variable("OTEL_EXPORTER_OTLP_ENDPOINT"));
    let base = base.as_deref().unwrap_or(DEFAULT_ENDPOINT).trim_end_matches('/');
    format!("{}{LOGS_PATH}", base.strip_suffix(LOGS_PATH).unwrap_or(base))
}

/// Reads a variable of the form `key=value,key=value`, with percent-encoded values.
fn pairs_in(name: &str) -> Result<Vec<(String, String)>, Error> {
    let mut pairs = Vec::new();
    for entry in variable(name).unwrap_or_default().split_terminator(',') {
        // The entry is not quoted, since it may be a token.
        let (key, value) = entry.split_once('=').ok_or_else(|| {
            Error::refused(
                format!("an entry of {name} has no `=`"),
                "write it as key=value,key=value",
            )
        })?;
        let value = percent_decode_str(value.trim()).decode_utf8_lossy();
        pairs.push((key.trim().to_owned(), value.into_owned()));
    }
    Ok(pairs)
}

/// OpenTelemetry takes an empty variable for one that is not set.
fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
    if value.is_empty() { None } else { Some(value) }
}
