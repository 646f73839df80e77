//! Making the records that a stage keeps. A record must never have a secret in it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_envelope::{Envelope, Grant, Origin, Restriction, is_secret_name};
use hardpan_host::Host;
use serde_json::Value;

use super::StoredRules;
use super::format::{self, Caller, Covers, FoundSource, OsText, Record};
use crate::derive::catalogue::root_variables;
use crate::derive::commands::is_guess;
use crate::derive::declared::Declared;
use crate::derive::variables::{PATH_VARIABLES, PROGRAM_VARIABLES};
use crate::entry::{Coverage, Entry};
use crate::sources::Sources;
use crate::workspace::Workspace;

/// A shell changes these as it goes, so no start-up file can rely on them.
const TRANSIENT_VARIABLES: [&str; 3] = ["PWD", "OLDPWD", "_"];

impl StoredRules {
    /// The record of what a run is given. This reads no file but the code of its tools.
    pub fn record_given(envelope: &Envelope, host: &Host, workspace: &Workspace) -> Value {
        let mut declared = Declared::by(envelope, host, &workspace.path);
        declared.tools.retain(|path| !is_guess(path));

        let stored = |paths: &BTreeSet<PathBuf>| paths.iter().map(OsText::of).collect();
        let record = Record {
            caller: Some(stored_caller(envelope, host, workspace)),
            rules: stored_rules(envelope),
            own_files: stored(&declared.own_files),
            tools: stored(&declared.tools),
            settings: stored(&declared.settings),
            agent_files: stored(&declared.agent_files),
            ..Record::new()
        };
        record.to_value()
    }

    /// The record of the sources that the host's files and variables lead to, or null if there are none.
    /// The other sources can be worked out again from what the run was given.
    pub fn record_found(sources: &Sources) -> Value {
        let mut found = BTreeSet::new();
        found.extend(sources.any_depth.iter().filter_map(|entry| stored_entry(entry, "")));

        let places = sources.places.iter().filter(|entry| !sources.guesses.contains(&entry.globs));
        found.extend(places.filter_map(|entry| stored_entry(entry, "/")));

        if found.is_empty() {
            return Value::Null;
        }
        Record { found, ..Record::new() }.to_value()
    }
}

/// The caller, with only the variables that say where things are. Others may hold secrets.
fn stored_caller(envelope: &Envelope, host: &Host, workspace: &Workspace) -> Caller {
    let known: Vec<_> = root_variables().chain(PATH_VARIABLES).chain(PROGRAM_VARIABLES).collect();
    let folders = staged_and_home_folders(envelope, host, workspace);

    let mut variables = BTreeMap::new();
    for (name, value) in &host.variables {
        // No script can spell a name that is not text.
        let Some(name) = name.to_str() else { continue };
        if known.contains(&name) || names_a_place(name, Path::new(value), &folders) {
            variables.insert(name.to_owned(), OsText::of(value));
        }
    }
    Caller { folder: OsText::of(&host.folder), home: OsText::of(&host.home), variables }
}

fn staged_and_home_folders(
    envelope: &Envelope,
    host: &Host,
    workspace: &Workspace,
) -> Vec<PathBuf> {
    let staged = envelope.grants.files.iter().filter(|rule| rule.key == Grant::Stage);
    let mut folders: Vec<_> =
        staged.map(|rule| host.resolve(&rule.base.join(&rule.path))).collect();
    folders.push(workspace.path.clone());
    folders.push(host.home.clone());
    // `host.home` has its symlinks resolved, but other variables spell home as `HOME` does.
    if let Some(home) = host.path_in("HOME") {
        folders.push(home.to_owned());
    }
    // Below the root is every value that starts with a slash, as a token may.
    folders.retain(|folder| folder.parent().is_some());
    folders
}

/// Whether a variable has a path in or above one of `folders`. A start-up file can use any variable to
/// name a file, as in `. "$DOTFILES/aliases"`.
fn names_a_place(name: &str, value: &Path, folders: &[PathBuf]) -> bool {
    value.is_absolute()
        && folders.iter().any(|folder| value.starts_with(folder) || folder.starts_with(value))
        && !TRANSIENT_VARIABLES.contains(&name)
        && !is_secret_name(name.as_bytes())
}

/// Each restriction as it is written. One that leads through a symlink is also stored as it resolves
/// now, since the symlink may change.
fn stored_rules(envelope: &Envelope) -> BTreeSet<format::Rule> {
    let mut rules = BTreeSet::new();
    for rule in &envelope.restrictions.files {
        rules.insert(stored_rule(rule.key, &rule.base, &rule.path, &rule.origin));
    }
    for pattern in envelope.narrowing().patterns {
        if !pattern.glob.links.is_empty() {
            let rest: PathBuf = pattern.glob.rest.iter().collect();
            rules.insert(stored_rule(pattern.key, &pattern.glob.start, &rest, &pattern.origin));
        }
    }
    rules
}

fn stored_rule(key: Restriction, base: &Path, glob: &Path, origin: &Origin) -> format::Rule {
    let key = match key {
        Restriction::Hide => format::Key::Hide,
        // In a stage the two do the same, so the stored format needs no word of its own.
        Restriction::DenyWrite | Restriction::Reserved => format::Key::DenyWrite,
        Restriction::Hold => format::Key::Hold,
    };
    // The line's text is left out, since it may set a variable too.
    let written_at = if let Origin::File(line) = origin {
        Some(format::Line { file: OsText::of(&line.file), number: line.number })
    } else {
        None
    };
    format::Rule { key, base: OsText::of(base), glob: OsText::of(glob), written_at }
}

/// The stored form of an entry, if a file or variable led to it. Its pattern starts with `prefix`.
fn stored_entry(entry: &Entry, prefix: &str) -> Option<FoundSource> {
    let through = entry.source.through.as_ref()?;
    let mut pattern = PathBuf::from(prefix);
    pattern.extend(entry.globs.iter().map(|name| OsStr::from_bytes(name)));

    let covers = match entry.coverage {
        Coverage::File => Covers::File,
        Coverage::Folder => Covers::Folder,
        Coverage::Tree => Covers::Tree,
        Coverage::Name => Covers::Name,
        Coverage::Whole => Covers::Whole,
    };
    Some(FoundSource {
        pattern: OsText::of(&pattern),
        covers,
        is_set_aside: entry.source.is_set_aside(),
        reader: entry.source.reader.to_string(),
        reason: entry.source.reason.to_string(),
        through: OsText::of(through),
    })
}
