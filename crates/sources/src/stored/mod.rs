//! The rules that a stage keeps with its changes, so that what a run held stays held.
//!
//! A run gives two records. The first has what the run was given, costs next to nothing, and is there
//! even if hardpan is killed. The second has the sources that the host's files led to when the run ended.
//!
//! The types in [`mod@format`] are the format on disk. A change to them needs a new version.

mod format;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Deserialize;
use serde_json::Value;

use self::format::{Caller, FoundSource, Record, VERSION, Written};
use super::catalogue::root_variables;
use super::commands::is_guess;
use super::declared::Declared;
use super::derived::{PROGRAM_VARIABLES, VARIABLES};
use super::{Care, Entry, Shape, Source, Sources};
use crate::Workspace;
use hardpan_envelope::{
    Envelope, Error, Grant, Line, Narrowing, Origin, Restriction, Rule, Scope, is_secret_name,
};
use hardpan_host::Host;

/// A shell changes these as it goes, and no start-up file can rely on them.
const PASSING_VARIABLES: [&str; 3] = ["PWD", "OLDPWD", "_"];

/// What held changes during the runs that made a stage.
#[derive(Debug, Default)]
pub struct StoredRules {
    callers: BTreeSet<Caller>,
    rules: BTreeSet<format::Rule>,
    found: BTreeSet<FoundSource>,
    pub(super) declared: Declared,
}

impl StoredRules {
    /// The record of what a run is given. This reads no file.
    pub fn record_given(envelope: &Envelope, host: &Host, workspace: &Workspace) -> Value {
        let declared = Declared::by(envelope, host, &workspace.path);
        let written = |paths: BTreeSet<PathBuf>| paths.iter().map(Written::of).collect();
        let record = Record {
            caller: Some(caller_of(envelope, host, workspace)),
            rules: rules_of(envelope),
            own_files: written(declared.own_files),
            tools: written(declared.tools.into_iter().filter(|path| !is_guess(path)).collect()),
            settings: written(declared.settings),
            agent_files: written(declared.agent_files),
            ..Record::new()
        };
        record.to_value()
    }

    /// The record of the sources that the host's files and variables lead to, or null if there are
    /// none. The others can be worked out again from what the run was given.
    pub fn record_found(sources: &Sources) -> Value {
        let anywhere = sources.by_name.values().flatten().chain(&sources.by_glob);
        let anywhere = anywhere.filter_map(|entry| found_source(entry, ""));
        let places = sources.places.iter().filter(|entry| !sources.guesses.contains(&entry.globs));
        let places = places.filter_map(|entry| found_source(entry, "/"));
        let found: BTreeSet<_> = anywhere.chain(places).collect();
        if found.is_empty() { Value::Null } else { Record { found, ..Record::new() }.to_value() }
    }

    /// Puts a stage's records together. One that cannot be understood is an error, whose hint names
    /// the stage's `folder`.
    pub fn read<'a>(
        records: impl IntoIterator<Item = &'a Value>,
        folder: &Path,
    ) -> Result<Self, Error> {
        let mut stored = Self::default();
        for value in records {
            let record = parse(value, folder)?;
            stored.callers.extend(record.caller);
            stored.rules.extend(record.rules);
            stored.found.extend(record.found);
            let declared = &mut stored.declared;
            declared.own_files.extend(record.own_files.iter().map(Written::path));
            declared.tools.extend(record.tools.iter().map(Written::path));
            declared.settings.extend(record.settings.iter().map(Written::path));
            declared.agent_files.extend(record.agent_files.iter().map(Written::path));
        }
        Ok(stored)
    }

    /// The runs' `hide`, `deny_write` and `hold`.
    pub fn narrowing(&self) -> Narrowing {
        let rules: Vec<_> = self.rules.iter().map(restored_rule).collect();
        Narrowing::of(&rules)
    }

    /// Today's caller, and then each caller of a run, as far as it is stored.
    pub(super) fn callers_after(&self, today: &Host) -> Vec<Host> {
        let restored = self.callers.iter().map(|caller| {
            let variables = caller.variables.iter();
            Host {
                folder: caller.folder.path(),
                home: caller.home.path(),
                variables: variables
                    .map(|(name, value)| (name.into(), value.path().into()))
                    .collect(),
                system_envelope: today.system_envelope.clone(),
            }
        });
        [today.clone()].into_iter().chain(restored).collect()
    }

    pub(super) fn add_entries_to(&self, sources: &mut Sources) {
        for found in &self.found {
            let source = Source {
                care: if found.is_set_aside { Care::SetAside } else { Care::Held },
                reader: found.reader.clone().into(),
                reason: found.reason.clone().into(),
                through: Some(found.through.path()),
            };
            let shape = match found.covers {
                format::Covers::File => Shape::File,
                format::Covers::Folder => Shape::Folder,
                format::Covers::Tree => Shape::Tree,
                format::Covers::Name => Shape::Name,
                format::Covers::Whole => Shape::Whole,
            };
            let pattern = found.pattern.path();
            let entry = Entry::new(&pattern, &Rc::new(source), shape);
            if pattern.is_absolute() {
                sources.keep_entry(entry);
            } else if !entry.globs.is_empty() {
                sources.add_anywhere(entry);
            }
        }
    }
}

fn parse(value: &Value, folder: &Path) -> Result<Record, Error> {
    // No command can drop such a stage, since each has to review it first.
    let way_out = || format!("move {} away; its tree/ has the staged files", folder.display());
    let version = &value["version"];
    if *version != VERSION {
        return Err(Error::new(
            format!("the stage's rules have version {version}, and this hardpan knows {VERSION}"),
            format!("review it with the hardpan that made it, or {}", way_out()),
        ));
    }
    Record::deserialize(value)
        .map_err(|error| Error::new(format!("the stage's rules are damaged: {error}"), way_out()))
}

/// The caller, with only the variables that say where things are. Others may hold secrets.
fn caller_of(envelope: &Envelope, host: &Host, workspace: &Workspace) -> Caller {
    let known: Vec<_> = root_variables().chain(VARIABLES).chain(PROGRAM_VARIABLES).collect();
    let staged = envelope.grants.files.iter().filter(|rule| rule.key == Grant::Stage);
    let mut tops: Vec<_> = staged.map(|rule| host.resolve(&rule.base.join(&rule.path))).collect();
    tops.extend([workspace.path.clone(), host.home.clone()]);
    tops.extend(host.path_in("HOME").map(Path::to_owned));
    tops.retain(|top| top.parent().is_some());

    // A start-up file can use any variable to name a file, as in `. "$DOTFILES/aliases"`.
    let names_a_place = |name: &str, value: &OsString| {
        let path = Path::new(value);
        path.is_absolute()
            && tops.iter().any(|top| path.starts_with(top) || top.starts_with(path))
            && !PASSING_VARIABLES.contains(&name)
            && !is_secret_name(name.as_bytes())
    };
    let mut variables = BTreeMap::new();
    for (name, value) in &host.variables {
        // No script can spell a name that is not text.
        let Some(name) = name.to_str() else { continue };
        if known.contains(&name) || names_a_place(name, value) {
            variables.insert(name.to_owned(), Written::of(value));
        }
    }
    Caller { folder: Written::of(&host.folder), home: Written::of(&host.home), variables }
}

/// Each rule that narrows, as written, and as resolved if it leads through a link, which may change.
fn rules_of(envelope: &Envelope) -> BTreeSet<format::Rule> {
    let written = envelope.restrictions.files.iter();
    let written = written.map(|rule| stored_rule(rule.key, &rule.base, &rule.path, &rule.origin));
    let mut rules: BTreeSet<_> = written.collect();
    for pattern in envelope.narrowing().patterns.iter().filter(|found| !found.glob.links.is_empty())
    {
        let glob: PathBuf =
            pattern.glob.whole().iter().skip(pattern.glob.start.iter().count()).collect();
        rules.insert(stored_rule(pattern.key, &pattern.glob.start, &glob, &pattern.origin));
    }
    rules
}

fn stored_rule(key: Restriction, base: &Path, glob: &Path, origin: &Origin) -> format::Rule {
    let key = match key {
        Restriction::Hide => format::Key::Hide,
        Restriction::DenyWrite => format::Key::DenyWrite,
        Restriction::Hold => format::Key::Hold,
    };
    // The line's text is left out, since it may set a variable too.
    let written_at = match origin {
        Origin::File(line) => {
            Some(format::Line { file: Written::of(&line.file), number: line.number })
        }
        _ => None,
    };
    format::Rule { key, base: Written::of(base), glob: Written::of(glob), written_at }
}

fn restored_rule(rule: &format::Rule) -> Rule<Restriction> {
    let key = match rule.key {
        format::Key::Hide => Restriction::Hide,
        format::Key::DenyWrite => Restriction::DenyWrite,
        format::Key::Hold => Restriction::Hold,
    };
    let origin = match &rule.written_at {
        Some(line) => Origin::File(Line::numbered(line.file.path(), Scope::Named, line.number)),
        None => Origin::Flag("the command line"),
    };
    Rule { key, base: rule.base.path(), path: rule.glob.path(), origin }
}

/// The stored form of an entry whose pattern starts with `start`, if a file or variable led to it.
fn found_source(entry: &Entry, start: &str) -> Option<FoundSource> {
    let through = entry.source.through.as_ref()?;
    let mut pattern = PathBuf::from(start);
    pattern.extend(entry.globs.iter().map(|name| OsStr::from_bytes(name)));
    Some(FoundSource {
        pattern: Written::of(&pattern),
        covers: match entry.shape {
            Shape::File => format::Covers::File,
            Shape::Folder => format::Covers::Folder,
            Shape::Tree => format::Covers::Tree,
            Shape::Name => format::Covers::Name,
            Shape::Whole => format::Covers::Whole,
        },
        is_set_aside: entry.source.care == Care::SetAside,
        reader: entry.source.reader.to_string(),
        reason: entry.source.reason.to_string(),
        through: Written::of(through),
    })
}
