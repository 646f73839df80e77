//! The JSON and SARIF of an audit.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_host::ENVELOPE_FILE;
use hardpan_protocol::path::relative_to;
use hardpan_protocol::{audit as published, sarif};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::converter::Converter;
use crate::audit::{Audit, EXCLUSIONS, Finding, Protection};

/// Everything but the slash and RFC 3986's unreserved characters.
const ENCODED_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

serialize_as!(Audit => published::Audit);

impl From<&Audit> for published::Audit {
    fn from(audit: &Audit) -> Self {
        let json = &audit.json;
        let writable = audit.writable.iter().map(|place| published::Writable {
            path: json.path(&place.path),
            access: place.reach.name().to_owned(),
            rule: place.origin.to_string(),
            scope: place.origin.scope().name().to_owned(),
        });
        let tools = audit.tools.iter().map(|tool| published::Tool {
            name: tool.name.clone(),
            command: tool.command.clone(),
            schema: tool.schema.clone(),
            max_calls: tool.max_calls.clone(),
            rule: tool.origin.to_string(),
        });
        let excluded = audit.excluded.iter().map(|(what, path)| published::Excluded {
            path: json.path(path),
            what: (*what).to_owned(),
        });

        Self {
            writable: writable.collect(),
            tools: tools.collect(),
            excluded: excluded.collect(),
            references: audit.references.iter().map(|found| json.reference(found)).collect(),
            findings: audit.findings.iter().map(|finding| json.finding(finding)).collect(),
            needs_trust: audit.needs_trust,
        }
    }
}

impl From<&Audit> for sarif::Log {
    fn from(audit: &Audit) -> Self {
        let rules: BTreeSet<_> = audit.findings.iter().map(|finding| finding.rule).collect();
        let driver = sarif::Driver {
            name: "hardpan",
            version: env!("CARGO_PKG_VERSION"),
            rules: rules.into_iter().map(|id| sarif::Rule { id }).collect(),
        };
        let results = audit.findings.iter().map(|finding| audit.json.sarif_finding(finding));
        let run = sarif::Run {
            tool: sarif::Tool { driver },
            results: results.collect(),
            properties: sarif::Properties { excluded: EXCLUSIONS },
        };
        Self { version: "2.1.0", runs: vec![run] }
    }
}

impl Converter {
    fn finding(&self, finding: &Finding) -> published::Finding {
        let fields = finding.path.as_deref().map(|path| self.path(path));
        published::Finding {
            rule: finding.rule.to_owned(),
            protection: finding.protection.name().to_owned(),
            path: fields.as_ref().map(|fields| fields.path.clone()),
            path_bytes: fields.and_then(|fields| fields.path_bytes),
            message: finding.message.clone(),
            fix: finding.fix.clone(),
        }
    }

    fn sarif_finding(&self, finding: &Finding) -> sarif::Finding {
        let level = match finding.protection {
            Protection::Open => "error",
            Protection::DetectedOnly => "warning",
            Protection::Held | Protection::Prevented => "note",
        };

        let mut text = format!("{}: {}", finding.protection.name(), finding.message);
        if let Some(fix) = &finding.fix {
            text += &format!(". Fix: {fix}");
        }

        let path = match &finding.path {
            Some(path) => relative_to(&self.workspace, path),
            // Code scanning shows only results that have a location.
            None => Path::new(ENVELOPE_FILE),
        };
        let artifact_location = sarif::ArtifactLocation { uri: uri(path) };
        let physical_location = sarif::PhysicalLocation { artifact_location };

        sarif::Finding {
            rule_id: finding.rule,
            level,
            message: sarif::Message { text },
            locations: vec![sarif::Location { physical_location }],
        }
    }
}

fn uri(path: &Path) -> String {
    let encoded = percent_encode(path.as_os_str().as_bytes(), ENCODED_IN_URI);
    if path.is_absolute() { format!("file://{encoded}") } else { encoded.to_string() }
}
