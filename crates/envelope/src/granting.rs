//! What a workspace's file grants, put into lines for the user to approve.
//!
//! This only decides what `hardpan trust` shows. What is approved is the file's exact text.

use std::path::PathBuf;

use toml::{Table, Value};

use crate::document::Document;
use crate::parsed::Parsed;
use crate::syntax::Tables;

/// The keys of a tool that only limit it. To remove one from a trusted tool widens that tool.
const TOOL_LIMITS: [&str; 2] = ["max_calls", "time"];
/// How the lines of the lists start that restrict by what they leave out. A further entry widens one.
const ALLOW_LISTS: [&str; 2] = ["requests = ", "push = "];

/// A workspace's file that grants, and so needs trust.
#[derive(Clone, Debug)]
pub struct GrantingFile {
    /// Where it is.
    pub file: PathBuf,
    /// Its content, which is the same however an editor saved it.
    pub text: String,
}

/// How one version of a file allows more than an earlier one.
#[derive(Clone, Debug)]
pub struct Widening {
    /// The grants that the earlier version lacks.
    pub grants: Vec<String>,
    /// The restrictions that only the earlier version has.
    pub lifts: Vec<String>,
}

impl GrantingFile {
    /// `None` if the file only restricts.
    pub(crate) fn of(document: &Document<Tables>) -> Option<Self> {
        if Parsed::of(&document.tables).grants.is_empty() {
            return None;
        }
        Some(Self { file: document.path.clone(), text: document.text.clone() })
    }

    /// Compares the file with the text of the version that was approved last, if there is one.
    pub fn widening_since(&self, earlier: Option<&str>) -> Widening {
        let now = Entries::of(&self.text);
        let earlier = Entries::of(earlier.unwrap_or_default());
        let mut grants = without(now.grants, &earlier.grants);
        for start in ALLOW_LISTS {
            let is_entry = |line: &&String| line.starts_with(start);
            if earlier.restrictions.iter().any(|line| is_entry(&line)) {
                let entries = now.restrictions.iter().filter(is_entry).cloned().collect();
                grants.extend(without(entries, &earlier.restrictions));
            }
        }
        Widening { grants, lifts: without(earlier.restrictions, &now.restrictions) }
    }
}

fn without(mut lines: Vec<String>, known: &[String]) -> Vec<String> {
    lines.retain(|line| !known.contains(line));
    lines
}

/// Each entry of a file, as it could be written on a line of its own.
#[derive(Default)]
struct Entries {
    grants: Vec<String>,
    restrictions: Vec<String>,
}

impl Entries {
    fn of(text: &str) -> Self {
        let mut entries = Self::default();
        // Only a damaged record of an earlier version can fail here. Every grant then shows as new.
        let top: Table = text.parse().unwrap_or_default();
        for (header, value) in &top {
            match (header.as_str(), value) {
                ("version", _) => {}
                ("tools" | "parts" | "secrets", Value::Table(named)) => {
                    entries.add_named(header, named)
                }
                (_, Value::Table(table)) => entries.add_table(header, table),
                _ => entries.grants.extend(lines(header, value)),
            }
        }
        entries
    }

    fn add_table(&mut self, header: &str, table: &Table) {
        for (key, value) in table {
            if only_restricts(&format!("[{header}]\n{key} = {value}")) {
                self.restrictions.extend(lines(key, value));
            } else {
                self.grants.extend(lines(key, value));
            }
        }
    }

    /// Adds `[tools]`, `[parts]` or `[secrets]`, which have a table for each name.
    fn add_named(&mut self, header: &str, named: &Table) {
        for (name, table) in named {
            self.grants.push(format!("[{header}.{name}]"));
            let Value::Table(table) = table else {
                continue;
            };
            for (key, value) in table {
                let path = format!("{header}.{name}.{key}");
                // A part's `time` is no mere limit, since it can be more than the default.
                if header == "tools" && TOOL_LIMITS.contains(&key.as_str()) {
                    self.restrictions.extend(lines(&path, value));
                } else if key == "command" {
                    // A command's words mean nothing apart.
                    self.grants.push(format!("{path} = {value}"));
                } else {
                    self.grants.extend(lines(&path, value));
                }
            }
        }
    }
}

/// Whether an envelope with just this text is valid, and would need no trust.
fn only_restricts(text: &str) -> bool {
    toml::from_str::<Tables>(text).is_ok_and(|tables| Parsed::of(&tables).grants.is_empty())
}

/// One line for each item of a list or a table, or else one for the value.
fn lines(key: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().map(|item| format!("{key} = [{item}]")).collect(),
        Value::Table(table) => {
            // A path, as `replace` has for a name, needs its quotes.
            let line = |(name, value): (&String, &Value)| {
                if name.contains(['.', '/']) {
                    format!("{key}.{name:?} = {value}")
                } else {
                    format!("{key}.{name} = {value}")
                }
            };
            table.iter().map(line).collect()
        }
        _ => vec![format!("{key} = {value}")],
    }
}
