//! The rules that a stage keeps with its changes, so that what a run held stays held, whatever flags or
//! variables a later command has.
//!
//! A run gives two records. The first has what the run was given, costs next to nothing, and is there
//! even if hardpan is killed. The second has the sources that the host's files led to when the run ended.
//!
//! `record` makes those records, this file reads them back, and `format` has their types.

mod format;
mod record;

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use hardpan_envelope::{Error, Line, Narrowing, Origin, Restriction, Rule, Scope};
use hardpan_host::Host;
use serde::Deserialize;
use serde_json::Value;

use self::format::{Caller, Covers, FoundSource, OsText, Record, VERSION};
use crate::derive::declared::Declared;
use crate::entry::{Coverage, Entry};
use crate::source::{Handling, Source};
use crate::sources::Sources;

/// What held changes during the runs that made a stage.
#[derive(Debug, Default)]
pub struct StoredRules {
    callers: BTreeSet<Caller>,
    rules: BTreeSet<format::Rule>,
    found: BTreeSet<FoundSource>,
    pub(crate) declared: Declared,
}

impl StoredRules {
    /// Puts a stage's records together. One that cannot be understood is an error, whose hint names the
    /// stage's `folder`.
    pub fn read<'a>(
        records: impl IntoIterator<Item = &'a Value>,
        folder: &Path,
    ) -> Result<Self, Error> {
        let mut stored = Self::default();
        for value in records {
            let record = parse(value, folder)?;
            if let Some(caller) = record.caller {
                stored.callers.insert(caller);
            }
            stored.rules.extend(record.rules);
            stored.found.extend(record.found);

            let declared = &mut stored.declared;
            declared.own_files.extend(record.own_files.iter().map(OsText::path));
            declared.tools.extend(record.tools.iter().map(OsText::path));
            declared.settings.extend(record.settings.iter().map(OsText::path));
            declared.agent_files.extend(record.agent_files.iter().map(OsText::path));
        }
        Ok(stored)
    }

    /// The runs' `hide`, `deny_write` and `hold`.
    pub fn narrowing(&self) -> Narrowing {
        let rules: Vec<_> = self.rules.iter().map(restore_rule).collect();
        Narrowing::of(&rules)
    }

    /// Today's caller, and then the caller of each run, as far as that is stored.
    pub(crate) fn callers_after(&self, today: &Host) -> Vec<Host> {
        let mut callers = vec![today.clone()];
        for caller in &self.callers {
            let variables = caller.variables.iter();
            callers.push(Host {
                folder: caller.folder.path(),
                home: caller.home.path(),
                variables: variables
                    .map(|(name, value)| (name.into(), value.path().into()))
                    .collect(),
                system_envelope: today.system_envelope.clone(),
            });
        }
        callers
    }

    /// Adds the sources that the host's files led to at the end of each run.
    pub(crate) fn add_entries_to(&self, sources: &mut Sources) {
        for found in &self.found {
            let entry = restore_entry(found);
            if found.pattern.path().is_absolute() {
                sources.insert_place(entry);
            } else if !entry.globs.is_empty() {
                sources.any_depth.insert(entry);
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

fn restore_rule(rule: &format::Rule) -> Rule<Restriction> {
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

fn restore_entry(found: &FoundSource) -> Entry {
    let handling = if found.is_set_aside { Handling::SetAside } else { Handling::Held };
    let mut source =
        Source::owned(handling, found.reader.clone().into(), found.reason.clone().into());
    source.through = Some(found.through.path());

    let coverage = match found.covers {
        Covers::File => Coverage::File,
        Covers::Folder => Coverage::Folder,
        Covers::Tree => Coverage::Tree,
        Covers::Name => Coverage::Name,
        Covers::Whole => Coverage::Whole,
    };
    Entry::new(&found.pattern.path(), &Rc::new(source), coverage)
}
