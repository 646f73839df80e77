//! An audit as a SARIF log, in the form that GitHub's code scanning takes.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_envelope::Origin;
use hardpan_protocol::path::relative_to;
use hardpan_protocol::sarif;
use hardpan_state::Hash;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::audit::checks::Check;
use crate::audit::{Audit, EXCLUSIONS, Finding, Protection};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
/// Code scanning rejects a log with more results than this.
const MOST_RESULTS: usize = 25_000;
/// How many hex digits of a hash a fingerprint has.
const FINGERPRINT_DIGITS: usize = 16;
/// Everything but the slash and RFC 3986's unreserved characters.
const ENCODED_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

impl From<&Audit> for sarif::Log {
    fn from(audit: &Audit) -> Self {
        let mut rules = BTreeMap::new();
        let mut results = Vec::new();
        let mut counts = HashMap::new();
        // The findings are sorted, so those that are left out are the best protected.
        for finding in audit.findings.iter().take(MOST_RESULTS) {
            rules.entry(finding.rule).or_insert_with(|| rule(finding.check));

            let hash = identity(audit, finding);
            let count = counts.entry(hash.clone()).or_insert(0);
            *count += 1;
            results.push(result(audit, finding, format!("{hash}:{count}")));
        }

        let driver = sarif::Driver {
            name: "hardpan",
            version: env!("CARGO_PKG_VERSION"),
            rules: rules.into_values().collect(),
        };
        let omitted = audit.findings.len() - results.len();
        let properties = sarif::Properties { excluded: EXCLUSIONS, omitted };
        let run = sarif::Run { tool: sarif::Tool { driver }, results, properties };
        Self { schema: SCHEMA, version: "2.1.0", runs: vec![run] }
    }
}

fn rule(check: &Check) -> sarif::Rule {
    let message = |text: &str| sarif::Message { text: text.to_owned() };
    sarif::Rule {
        id: check.name,
        short_description: message(check.title),
        full_description: message(check.description),
        help: message(check.help),
    }
}

fn result(audit: &Audit, finding: &Finding, fingerprint: String) -> sarif::Finding {
    let level = match finding.protection {
        Protection::Open => "error",
        Protection::DetectedOnly => "warning",
        Protection::Held | Protection::Prevented => "note",
    };

    // The location may be a line of the envelope, so the message has to name the path.
    let mut text = format!("{}: ", finding.protection.name());
    if let Some(path) = &finding.path {
        text += &format!("{}: ", portable(audit, path));
    }
    text += &finding.message;
    if let Some(fix) = &finding.fix {
        text += &format!(". Fix: {fix}");
    }

    sarif::Finding {
        rule_id: finding.rule,
        level,
        message: sarif::Message { text },
        locations: vec![sarif::Location { physical_location: location(audit, finding) }],
        partial_fingerprints: sarif::Fingerprints { primary_location_line_hash: fingerprint },
    }
}

/// A hash of what a finding is about. It stays the same in another checkout, and when lines move.
fn identity(audit: &Audit, finding: &Finding) -> String {
    let path = finding.path.as_deref().map(|path| portable(audit, path));
    // Other messages can name the line of a rule, and their path tells them apart.
    let has_own_message = path.is_none() || finding.is_possible_source();
    let message = if has_own_message { finding.message.as_str() } else { "" };

    let about = [finding.rule, &path.unwrap_or_default(), message].join("\0");
    let mut hash = Hash::of(about.as_bytes()).to_string();
    hash.truncate(FINGERPRINT_DIGITS);
    hash
}

/// A path as it would be on any machine: from the workspace, or else from `~`.
fn portable(audit: &Audit, path: &Path) -> String {
    let relative = relative_to(&audit.json.workspace, path);
    match relative.strip_prefix(&audit.home) {
        Ok(in_home) => Path::new("~").join(in_home).display().to_string(),
        Err(_) => relative.display().to_string(),
    }
}

/// Where code scanning is to show a finding. It can show only a regular file of the repository, so any
/// other finding is put at the line of the envelope that causes it, or else at the envelope's top.
fn location(audit: &Audit, finding: &Finding) -> sarif::PhysicalLocation {
    let workspace = &audit.json.workspace;
    if let Some(path) = &finding.path
        && !finding.check.is_about_rule
        && let Some(file) = file_in_repository(workspace, path)
    {
        return at_line(&file, 1, "");
    }
    if let Some(Origin::File(line)) = &finding.origin
        && let Some(file) = file_in_repository(workspace, &line.file)
    {
        return at_line(&file, line.number, &line.text);
    }
    let envelope = file_in_repository(workspace, &audit.envelope_file);
    at_line(envelope.as_deref().unwrap_or(relative_to(workspace, &audit.envelope_file)), 1, "")
}

/// Where `path` leads, from the workspace's top, if that is a file which git could track.
fn file_in_repository(workspace: &Path, path: &Path) -> Option<PathBuf> {
    let real = path.canonicalize().ok().filter(|real| real.is_file())?;
    let relative = real.strip_prefix(workspace).ok()?;
    let is_gits = relative.iter().any(|name| name == ".git");
    (!is_gits).then(|| relative.to_owned())
}

fn at_line(file: &Path, number: usize, text: &str) -> sarif::PhysicalLocation {
    let uri = percent_encode(file.as_os_str().as_bytes(), ENCODED_IN_URI).to_string();
    let region = sarif::Region {
        start_line: number,
        start_column: 1,
        end_line: number,
        end_column: text.chars().count().max(1) + 1,
    };
    sarif::PhysicalLocation { artifact_location: sarif::ArtifactLocation { uri }, region }
}
