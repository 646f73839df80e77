//! Records which refs and reflogs a run changed, and the base of each changed ref.
//!
//! The base is the value that the run built on. That is usually the one from its start, but an overlay
//! lets a run see a live ref move. Where it cannot be told which value the run saw, the base is marked
//! as uncertain, and the ref is then adopted only as a fast-forward.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use bstr::ByteSlice;
use hardpan_git::reflog::LogEntry;
use hardpan_git::refs::Target;
use hardpan_host::LARGE_FILE;

use super::{FinishedRun, RunRefs};
use crate::git::layout::{BRANCHES, PACKED_REFS, STASH_LOG, TABLE_LIST, git_folder_of, ref_name};
use crate::git::record::RepositoryRecord;
use crate::manifest::{Manifest, RefChange};
use crate::record::Bytes;
use crate::staging_method::StagingMethod;

impl FinishedRun<'_> {
    pub(super) fn record_refs(&self, manifest: &mut Manifest, refs: &RunRefs) -> io::Result<()> {
        if Rc::ptr_eq(&refs.before, &refs.after) {
            return Ok(());
        }
        let deleted = refs.before.paths().filter(|path| refs.after.get(path).is_none());
        for path in refs.after.paths().chain(deleted) {
            let staged = refs.after.get(path);
            if staged == refs.before.get(path) {
                continue;
            }
            let change = match manifest.refs.remove(path) {
                // The base stays that of the first run that changed the ref.
                Some(earlier) => RefChange { staged: staged.cloned(), ..earlier },
                None => self.first_change(manifest, refs, path)?,
            };

            let is_live_already = staged == refs.live_at_end.get(path);
            let is_back_at_base = change.staged == change.base && !change.is_base_uncertain;
            // The run had a copy of the stack. Without a snapshot, a ref that was made live since then
            // looks as if the run had deleted it.
            let may_be_live_work = refs.format.is_reftable
                && refs.live_at_start.is_none()
                && change.is_base_uncertain
                && staged.is_none();
            if !is_live_already && !is_back_at_base && !may_be_live_work {
                manifest.refs.insert(path, change);
            }
        }
        Ok(())
    }

    /// The change to a ref that no earlier run has changed.
    fn first_change(
        &self,
        manifest: &Manifest,
        refs: &RunRefs,
        path: &Path,
    ) -> io::Result<RefChange> {
        let common_folder = refs.common_folder;
        let mut change = RefChange {
            base: refs.before.get(path).cloned(),
            is_base_uncertain: false,
            staged: refs.after.get(path).cloned(),
        };

        let Some(live_at_start) = &refs.live_at_start else {
            // The base was read only now. It is right if no file that could hold the ref has changed.
            let table_list = git_folder_of(common_folder, path).join(TABLE_LIST);
            change.is_base_uncertain = self.has_live_file_changed(manifest, path)
                || self.has_live_file_changed(manifest, &common_folder.join(PACKED_REFS))
                || self.has_live_file_changed(manifest, &table_list);
            return Ok(change);
        };
        // A run with its own copy of the refs saw no live one move.
        if self.method == StagingMethod::Copy || refs.format.is_reftable {
            return Ok(change);
        }

        // A run that has looked at `packed-refs` keeps seeing that version. If a loose ref is packed
        // after that, the run finds it in neither place.
        let snapshot = self.starting_refs.get(common_folder);
        let was_loose = snapshot.is_some_and(|snapshot| snapshot.live.get(path).is_some());
        let was_packed_meanwhile = was_loose && self.live.stat(path)?.is_none();
        let has_moved_meanwhile = live_at_start.get(path) != refs.live_at_end.get(path)
            || self.has_live_file_changed(manifest, path);
        if change.staged.is_none() || !(has_moved_meanwhile || was_packed_meanwhile) {
            return Ok(change);
        }

        let is_branch = path.starts_with(common_folder.join(BRANCHES));
        match self.value_seen_by_run(common_folder, path)? {
            Some(seen) if is_branch => {
                change.is_base_uncertain = change.base.as_ref() != Some(&seen);
                change.base = Some(seen);
            }
            Some(_) | None => change.is_base_uncertain = was_packed_meanwhile,
        }
        Ok(change)
    }

    /// The value that the run found a ref at when it first moved it, by the run's own reflog.
    fn value_seen_by_run(&self, common_folder: &Path, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let name = OsStr::from_bytes(ref_name(common_folder, path));
        let log_path = common_folder.join("logs").join(name);
        let staged_log = self.tree.read(&log_path, LARGE_FILE)?.unwrap_or_default();
        let live_log = self.live.read(&log_path, LARGE_FILE)?.unwrap_or_default();

        let live_lines: HashSet<_> = live_log.lines().collect();
        let first_own_line = staged_log.lines().find(|line| !live_lines.contains(line));
        match first_own_line.and_then(LogEntry::parse) {
            // A null id means that the run found no such ref.
            Some(entry) if !entry.old.is_null() => Ok(Some(Target::Object(entry.old).render())),
            Some(_) | None => Ok(None),
        }
    }

    pub(super) fn record_reflogs(
        &self,
        manifest: &Manifest,
        refs: &RunRefs,
        record: &mut RepositoryRecord,
    ) {
        let mut paths = BTreeSet::from_iter(refs.before.paths_with_reflog());
        paths.extend(refs.after.paths_with_reflog());
        let earlier = &self.stage.manifest;
        let is_format_1 = !earlier.repositories.contains(refs.common_folder)
            && earlier.entries.contains(refs.common_folder);

        for path in paths {
            let mut change = record.reflogs.remove(&path).unwrap_or_default();
            let before = refs.before.reflog(&path);
            // In format 1, what earlier runs did to the stashes shows only in the staged reflog.
            if is_format_1 && let Some(live_at_start) = &refs.live_at_start {
                change.add_run(&live_at_start.reflog(&path), &before);
            }
            change.add_run(&before, &refs.after.reflog(&path));

            // A new line that is live too was written there, and the run has only seen it.
            let own_lines = change.additions_to(&refs.live_at_end.reflog(&path));
            change.added = own_lines.into_iter().map(Bytes).collect();

            // Without a snapshot, a line that was added live meanwhile looks as if the run had removed it.
            if refs.live_at_start.is_none() {
                let git_folder = git_folder_of(refs.common_folder, &path);
                if self.has_live_file_changed(manifest, &git_folder.join(TABLE_LIST))
                    || self.has_live_file_changed(manifest, &git_folder.join(STASH_LOG))
                {
                    change.removed.clear();
                }
            }
            if !change.is_empty() {
                record.reflogs.insert(path, change);
            }
        }
    }

    /// Whether `path` is staged, and the live file has changed since a run first staged it.
    fn has_live_file_changed(&self, manifest: &Manifest, path: &Path) -> bool {
        let Some(entry) = manifest.entries.get(path) else { return false };
        if entry.base.conflict.is_some() {
            return true;
        }
        match self.live.stat(path) {
            Ok(live) => live != entry.base.stat,
            // What cannot be looked at may have changed.
            Err(_) => true,
        }
    }
}
