//! A set of changes to refs and reflogs, and the reftables that make them.
//!
//! A reftable is never changed. Refs are changed by adding one more table to the top of a stack.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_git::reflog::{self, LogEntry};
use hardpan_git::refs::{Target, repack_without};
use hardpan_git::reftable::{LogRecord, RefRecord, Table};
use hardpan_git::{Hash, Objects};

use super::layout::{
    PACKED_REFS, REFTABLES, STASH, STASH_LOG, TABLE_LIST, git_folder_of, ref_name,
};
use super::record::ReflogChange;
use super::ref_files::{Format, RefFiles};
use super::refs::Refs;
use crate::path_map::PathMap;

/// Changes that are to be made to a repository's refs, in either of git's formats.
#[derive(Default)]
pub(super) struct RefEdits {
    /// The new value of each ref, by its path. `None` deletes it.
    pub(super) refs: PathMap<Option<Vec<u8>>>,
    /// The change to each reflog, by the path of its ref.
    pub(super) reflogs: PathMap<ReflogChange>,
}

impl RefEdits {
    /// Sets the changes to the reflogs of `live`.
    pub(super) fn set_reflogs(
        &mut self,
        common_folder: &Path,
        reflogs: &PathMap<ReflogChange>,
        live: &Refs,
    ) {
        self.reflogs = reflogs.clone();

        // The list of stashes is a reflog, and `refs/stash` has to name its newest entry.
        let stash = common_folder.join(STASH);
        if let Some(change) = reflogs.get(&stash) {
            let stashes = change.applied_to(&live.reflog(&stash));
            let newest = stashes.iter().rev().find_map(|line| reflog::object(line));
            self.refs.insert(stash, newest.map(|id| Target::Object(id).render()));
        }
    }

    /// The `files` that hold the refs `live`, as they are with these edits.
    pub(super) fn applied_to(
        &self,
        files: &RefFiles,
        live: &Refs,
        common_folder: &Path,
        format: Format,
        objects: &Objects,
    ) -> RefFiles {
        if !format.is_reftable {
            return self.applied_to_loose_refs(files, live, common_folder);
        }
        let mut edited = files.clone();
        for (git_folder, table) in self.to_tables(common_folder, live, objects) {
            let list = files.get(&git_folder.join(TABLE_LIST)).unwrap_or_default();
            for (path, content) in files_to_append(&git_folder, list, &table, format.hash) {
                edited.set(&path, Some(content));
            }
        }
        edited
    }

    fn applied_to_loose_refs(
        &self,
        files: &RefFiles,
        live: &Refs,
        common_folder: &Path,
    ) -> RefFiles {
        let mut edited = files.clone();
        let mut deleted = HashSet::new();
        for (path, value) in self.refs.iter() {
            edited.set(path, value.clone());
            if value.is_none()
                && let Ok(name) = path.strip_prefix(common_folder)
            {
                deleted.insert(name.as_os_str().as_bytes());
            }
        }

        let packed_path = common_folder.join(PACKED_REFS);
        if let Some(packed) = files.get(&packed_path) {
            edited.set(&packed_path, Some(repack_without(packed, |name| deleted.contains(name))));
        }

        let stash = common_folder.join(STASH);
        if let Some(change) = self.reflogs.get(&stash) {
            let stashes = change.applied_to(&live.reflog(&stash));
            let log = reflog::chained(stashes.iter().map(Vec::as_slice));
            edited.set(&common_folder.join(STASH_LOG), Some(log).filter(|log| !log.is_empty()));
        }
        edited
    }

    /// The table that each stack of `live` needs on top, by the git folder that has the stack.
    pub(super) fn to_tables(
        &self,
        common_folder: &Path,
        live: &Refs,
        objects: &Objects,
    ) -> BTreeMap<PathBuf, Table> {
        let mut tables = NewTables { common_folder, live, by_git_folder: BTreeMap::new() };
        // The reflogs come first, since they decide the number of the last update.
        for (path, change) in self.reflogs.iter() {
            tables.add_reflog(path, change);
        }
        for (path, value) in self.refs.iter() {
            tables.add_ref(path, value.as_deref(), objects);
        }
        tables.by_git_folder
    }
}

/// The tables that are being made for the stacks of one repository.
struct NewTables<'a> {
    common_folder: &'a Path,
    live: &'a Refs,
    by_git_folder: BTreeMap<PathBuf, Table>,
}

impl NewTables<'_> {
    /// The table for the stack that has the ref at `path`.
    fn table_for(&mut self, path: &Path) -> &mut Table {
        let git_folder = git_folder_of(self.common_folder, path);
        let last_update = self.live.stack(git_folder).map_or(0, |stack| stack.max_update_index);
        self.by_git_folder.entry(git_folder.to_owned()).or_insert(Table::empty(last_update + 1))
    }

    fn add_reflog(&mut self, path: &Path, change: &ReflogChange) {
        let name = ref_name(self.common_folder, path);
        let live_stack = self.live.stack(git_folder_of(self.common_folder, path));
        let added = change.additions_to(&self.live.reflog(path));
        let table = self.table_for(path);

        // An entry is removed by a deletion that has the entry's own update number.
        if let Some(live_entries) = live_stack.and_then(|stack| stack.logs.get(name)) {
            let removed = change.removed_identities();
            for (&update_index, entry) in live_entries {
                if removed.contains(reflog::identity(&entry.line())) {
                    table.logs.push(LogRecord { name: name.to_vec(), update_index, entry: None });
                }
            }
        }

        // The update number is part of an entry's key, so each new one needs its own.
        let entries = added.iter().filter_map(|line| LogEntry::parse(line));
        for (update_index, entry) in (table.min_update_index..).zip(entries) {
            table.max_update_index = table.max_update_index.max(update_index);
            table.logs.push(LogRecord { name: name.to_vec(), update_index, entry: Some(entry) });
        }
    }

    fn add_ref(&mut self, path: &Path, value: Option<&[u8]>, objects: &Objects) {
        let name = ref_name(self.common_folder, path).to_vec();
        let target = value.and_then(Target::parse);
        // For an annotated tag, a reftable also stores the object that it leads to.
        let id = target.as_ref().and_then(Target::object);
        let peeled = id.map(|id| objects.peel(id)).filter(|peeled| Some(*peeled) != id);

        let table = self.table_for(path);
        table.refs.push(RefRecord { name, update_index: table.max_update_index, target, peeled });
    }
}

/// The path and content of the two files that put `table` on top of the stack in `git_folder`, whose
/// `tables.list` is `list`. The table comes first, so that the list never names a missing file.
pub(super) fn files_to_append(
    git_folder: &Path,
    list: &[u8],
    table: &Table,
    hash: Hash,
) -> [(PathBuf, Vec<u8>); 2] {
    // The suffix only has to differ from that of another table for the same updates.
    let name = table.file_name(crate::clock::now() as u32);
    [
        (git_folder.join(REFTABLES).join(&name), table.render(hash)),
        (git_folder.join(TABLE_LIST), [list, name.as_bytes(), b"\n"].concat()),
    ]
}
