//! An audit, as text for a person.

use hardpan::Error;
use hardpan::audit::{Audit, EXCLUSIONS, Finding, Protection};

use super::output::Output;
use super::paths::Paths;
use super::references::{chain, why_withheld};
use super::style::{HEADING, PLAIN, REMOVED, WARNING};
use super::words::counted;

/// What `audit` and `why` add when their answer assumes an envelope that has yet to be trusted.
pub(crate) const UNTRUSTED: &str =
    "hardpan.toml is not trusted, so no run starts until `hardpan trust`";

/// Prints the audit, and returns exit code 0.
pub(crate) fn text(mut out: Output, audit: &Audit, paths: &Paths) -> Result<u8, Error> {
    writable_paths(&mut out, audit, paths);
    references(&mut out, audit, paths);
    tools(&mut out, audit, paths);
    exclusions(&mut out, audit, paths);
    restrictions(&mut out, audit, paths);
    findings(&mut out, audit, paths);
    if audit.needs_trust {
        out.styled_line(WARNING, UNTRUSTED);
    }
    out.finish()
}

fn writable_paths(out: &mut Output, audit: &Audit, paths: &Paths) {
    out.styled_line(HEADING, "Writable paths");
    let names: Vec<_> = audit.writable.iter().map(|place| paths.show(&place.path)).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
    for (place, name) in audit.writable.iter().zip(names) {
        out.line(format!("  {name:width$}   {} ({})", place.meaning, paths.origin(&place.origin)));
    }
}

fn references(out: &mut Output, audit: &Audit, paths: &Paths) {
    out.styled_line(HEADING, "References: what a run can read because something leads to it");
    if audit.references.is_empty() {
        out.line("  none");
    }
    for reference in &audit.references {
        out.line(format!("  {} ({})", chain(reference, paths), reference.kind.description()));
        if let Some(reason) = why_withheld(reference, paths) {
            out.styled_line(WARNING, format!("    not followed: {reason}"));
        }
    }
}

fn tools(out: &mut Output, audit: &Audit, paths: &Paths) {
    out.styled_line(HEADING, "Tools");
    if audit.tools.is_empty() {
        out.line("  none");
    }
    for tool in &audit.tools {
        let effect = match &tool.command {
            Some(command) => format!("runs {command:?} in a sandbox"),
            None => "only its arguments are checked".to_owned(),
        };
        out.line(format!("  {}: {effect} ({})", tool.name, paths.origin(&tool.origin)));
    }
}

fn exclusions(out: &mut Output, audit: &Audit, paths: &Paths) {
    out.styled_line(HEADING, EXCLUSIONS);
    for (what, path) in &audit.excluded {
        out.line(format!("  {}: {what}", paths.show(path)));
    }
}

fn restrictions(out: &mut Output, audit: &Audit, paths: &Paths) {
    out.styled_line(HEADING, "What the envelope excludes");
    if audit.restricted.is_empty() && audit.denied_tools.is_empty() {
        out.line("  nothing");
    }
    for entry in &audit.restricted {
        let path = paths.show(&entry.path);
        out.line(format!("  {path}: {} ({})", entry.meaning, paths.origin(&entry.origin)));
    }
    for (name, origin) in &audit.denied_tools {
        out.line(format!(
            "  {name}: no tool of this name can be called ({})",
            paths.origin(origin)
        ));
    }
}

fn findings(out: &mut Output, audit: &Audit, paths: &Paths) {
    out.styled_line(HEADING, "Findings");

    // All the sources that a run could make in one folder are shown, and counted, as one finding.
    let belong_together = |one: &Finding, other: &Finding| {
        one.is_possible_source() && other.is_possible_source() && one.path == other.path
    };
    let groups: Vec<_> = audit.findings.chunk_by(belong_together).collect();
    for group in &groups {
        finding_group(out, group, paths);
    }

    let totals = Protection::WORST_FIRST.map(|protection| {
        let count = groups.iter().filter(|group| group[0].protection == protection).count();
        format!("{count} {}", protection.name())
    });
    out.line(format!("{}: {}", counted(groups.len(), "finding"), totals.join(", ")));
}

/// Writes one finding, or all the possible sources in one folder. `group` is not empty.
fn finding_group(out: &mut Output, group: &[Finding], paths: &Paths) {
    let first = &group[0];
    let style = match first.protection {
        Protection::Open => REMOVED.bold(),
        Protection::DetectedOnly => WARNING,
        Protection::Held | Protection::Prevented => PLAIN,
    };
    out.styled(style, format!("  {:15}", first.protection.name()));

    let place = match &first.path {
        Some(path) => format!("{}: ", paths.show(path)),
        None => String::new(),
    };
    if first.is_possible_source() {
        out.line(format!("{place}a run could make a permission source here, at any depth"));
        // Where they are held, the list would only bury the findings that need a decision.
        if first.protection != Protection::Held {
            for finding in group {
                out.line(format!("{:19}{}", "", finding.message));
            }
        }
    } else {
        out.line(format!("{place}{}", first.message));
    }

    if let Some(fix) = &first.fix {
        out.line(format!("{:17}fix: {fix}", ""));
    }
}
