//! Changing refs in a reftable repository, which is done by adding one table to a stack.
//!
//! Git deletes tables as it compacts them, so a staged list of tables would soon name some that are
//! gone. Each run therefore gets a private copy of the live stack, with the staged changes on top.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hardpan_git::refs::Target;
use hardpan_git::reftable::{LogEntry, LogRecord, RefRecord, Stack, Table};
use hardpan_git::{Objects, reflog};

use super::notes::LogChange;
use super::ref_files::{Format, RefFiles, STASH, TABLE_LIST, TABLES};
use super::refs::{Refs, split};
use super::starting_refs::StartingRefs;
use super::store;
use crate::Stage;
use crate::error::{At, Result};
use crate::files::Tree;
use crate::path_map::PathMap;

/// Changes to a repository's refs, in either of git's formats.
#[derive(Default)]
pub(super) struct Edits {
    /// `None` deletes a ref.
    pub(super) refs: PathMap<Option<Vec<u8>>>,
    pub(super) logs: PathMap<LogChange>,
}

impl Edits {
    /// Adds changes to the `live` reflogs. The list of stashes is one, and its ref has to match it.
    pub(super) fn add_logs(&mut self, folder: &Path, logs: &PathMap<LogChange>, live: &Refs) {
        self.logs = logs.clone();
        let stash = folder.join(STASH);
        if let Some(change) = logs.get(&stash) {
            let stashes = change.applied_to(&live.log(&stash));
            let newest = stashes.iter().rev().find_map(|line| reflog::object(line));
            self.refs.insert(stash, newest.map(|id| Target::Object(id).render()));
        }
    }

    /// The table that each stack needs on top, by the folder that has the stack.
    pub(super) fn tables(
        &self,
        folder: &Path,
        live: &Refs,
        objects: &Objects,
    ) -> BTreeMap<PathBuf, Table> {
        let empty = Stack::default();
        let stack = |git_folder: &Path| live.stack(git_folder).unwrap_or(&empty);
        let mut tables = BTreeMap::new();
        for path in self.refs.paths().chain(self.logs.paths()) {
            let (git_folder, _) = split(folder, path);
            let next = stack(git_folder).max_update_index + 1;
            let table = Table {
                min_update_index: next,
                max_update_index: next,
                refs: Vec::new(),
                logs: Vec::new(),
            };
            tables.entry(git_folder.to_owned()).or_insert(table);
        }
        for (git_folder, table) in &mut tables {
            let name_of = |path| {
                Some(split(folder, path))
                    .filter(|(home, _)| home == git_folder)
                    .map(|(_, name)| name)
            };
            for (path, change) in self.logs.iter() {
                let Some(name) = name_of(path) else { continue };
                let added = change.additions_to(&live.log(path));
                add_log(table, stack(git_folder), name, change, &added);
            }
            for (path, content) in self.refs.iter() {
                let Some(name) = name_of(path) else { continue };
                let target = content.as_deref().and_then(Target::parse);
                let id = target.as_ref().and_then(Target::object);
                let peeled = id.map(|id| objects.peel(id)).filter(|peeled| Some(*peeled) != id);
                let update_index = table.max_update_index;
                table.refs.push(RefRecord { name: name.to_vec(), update_index, target, peeled });
            }
        }
        tables
    }
}

fn add_log(table: &mut Table, stack: &Stack, name: &[u8], change: &LogChange, added: &[Vec<u8>]) {
    let removes = change.removes();
    for (&update_index, entry) in stack.logs.get(name).into_iter().flatten() {
        if removes(&entry.line()) {
            table.logs.push(LogRecord { name: name.to_vec(), update_index, entry: None });
        }
    }
    let entries = added.iter().filter_map(|line| LogEntry::parse(line));
    for (update_index, entry) in (table.min_update_index..).zip(entries) {
        table.max_update_index = table.max_update_index.max(update_index);
        table.logs.push(LogRecord { name: name.to_vec(), update_index, entry: Some(entry) });
    }
}

/// The files that put `table` on top of the stack in `git_folder`, which has this `list` of tables.
pub(super) fn appended(
    git_folder: &Path,
    list: &[u8],
    table: &Table,
    format: Format,
) -> [(PathBuf, Vec<u8>); 2] {
    let name = table.file_name(crate::clock::now() as u32);
    [
        (git_folder.join(TABLES).join(&name), table.render(format.hash)),
        (git_folder.join(TABLE_LIST), [list, name.as_bytes(), b"\n"].concat()),
    ]
}

/// Puts the run's own copy of each pinned stack in the stage's tree.
pub(crate) fn copy_stacks(stage: &Stage, pins: &StartingRefs, live: &Tree) -> Result<()> {
    for (folder, pin) in pins.iter().filter(|(_, pin)| pin.live.table_lists().next().is_some()) {
        copy_stacks_of(stage, folder, &pin.live, &stage.tree()?, live)
            .at("copy the refs of", folder)?;
    }
    Ok(())
}

fn copy_stacks_of(
    stage: &Stage,
    folder: &Path,
    pinned: &RefFiles,
    tree: &Tree,
    live: &Tree,
) -> io::Result<()> {
    let manifest = &stage.manifest;
    let write = |path: &Path, content: &[u8]| {
        // An earlier run has deleted this working tree, or the whole repository.
        if manifest
            .entries
            .enclosing(path.parent().unwrap_or(path))
            .is_some_and(|(_, above)| !above.is_staged_folder())
        {
            return Ok(());
        }
        tree.make_folders(path.parent().unwrap_or(path), live)?;
        tree.remove(path)?;
        tree.create(path)?.write_all(content)?;
        tree.set_mode(path, live.stat(path)?.map_or(0o644, |stat| stat.mode))
    };
    for (path, content) in pinned.iter() {
        write(path, content)?;
    }
    let Some(notes) = manifest.repositories.get(folder) else { return Ok(()) };
    let format = Format::of_live(folder)?;
    let refs = Refs::parse(pinned, folder, format)?;
    let mut edits = Edits::default();
    let is_own =
        |path: &Path| manifest.repositories.enclosing(path).is_some_and(|(own, _)| own == folder);
    let changes = manifest.refs.below(folder).filter(|(path, _)| is_own(path));
    edits.refs.extend(changes.map(|(path, change)| (path, change.staged.clone())));
    edits.add_logs(folder, &notes.logs, &refs);
    // A damaged pack is the adoption's to report.
    let (objects, _) = store::open(stage, tree, folder, format.hash, true);
    for (git_folder, table) in edits.tables(folder, &refs, &objects) {
        let list = pinned.get(&git_folder.join(TABLE_LIST)).unwrap_or_default();
        for (path, content) in appended(&git_folder, list, &table, format) {
            write(&path, &content)?;
        }
    }
    Ok(())
}
