//! Brings in what the run's own tool calls have changed, so that it sees that when each call returns.
//!
//! No event may tell of such a change, since the run can be frozen and the path ignored. Nor is there
//! anything to wait for: a call replaces its files whole.

use std::path::{Path, PathBuf};

use super::{Cause, Flow, Tried};
use crate::baseline::{Given, Standing};
use crate::files::FileStat;
use crate::live_files::sha256;

impl Flow<'_> {
    /// Makes each path due that a call has replaced.
    pub(super) fn add_called_paths(&mut self) {
        let mut others = Vec::new();
        for (path, old_sha256) in self.run.take_replaced() {
            let Some(root) = self.roots.paths().find(|root| path.starts_with(root)) else {
                others.push(path);
                continue;
            };
            // The call may have made the folders on the way too.
            let on_the_way = path.ancestors().skip(1).take_while(|folder| *folder != root);
            let new_folders = on_the_way.filter(|folder| !self.view.has_folder(folder));
            for folder in Vec::from_iter(new_folders) {
                self.called.insert(folder, None);
                self.add_due(folder, Cause::Found);
            }
            self.called.insert(&path, old_sha256);
            self.add_due(&path, Cause::Found);
        }
        // On older kernels, a folder that the run can only read is an overlay too.
        if !others.is_empty() {
            self.forget_folders();
            self.run.forget_names();
            self.run.confirm_shown(others);
        }
    }

    /// Says which of those paths the run has now. The ones that wait stay, and are tried again.
    pub(super) fn confirm_called_paths(&mut self) {
        let is_behind =
            |path: &Path| self.given(path).is_some_and(|given| given.standing == Standing::Behind);
        let done = self.called.paths().filter(|path| !self.waiting.contains(path));
        let shown: Vec<PathBuf> = done.filter(|path| !is_behind(path)).map(Into::into).collect();
        if !shown.is_empty() {
            self.run.confirm_shown(shown);
        }
        self.called.retain(|path, _| self.waiting.contains(path));
    }

    /// Keeps `path` from being confirmed, if it is one of those.
    pub(super) fn mark_unshown(&mut self, path: &Path) {
        self.called.remove(path);
    }

    /// Gives the run the `live` version of a path that a call has replaced in the ignored tree `top`.
    pub(super) fn update_ignored(
        &mut self,
        path: &Path,
        live: Option<FileStat>,
        top: &Path,
    ) -> Tried {
        // A tool may keep a file's size and time, but not its ctime.
        let is_shown = || match (self.view.stat_if_visible(path), live) {
            (Some(shown), Some(live)) if live.is_folder() => Ok(shown.looks_like(&live)),
            (shown, live) => Ok(shown.map(|shown| shown.changed) == live.map(|live| live.changed)),
        };
        if self.has_overlay() && self.view_comes_right(is_shown)? {
            return Ok(());
        }

        // A state file can be in `target/`, and one record must not have all of that flow in.
        self.trees_of_calls.insert(top, ());
        self.recognise_old_version(path)?;
        self.update(path, live, Cause::Found)
    }

    /// Records that the run's copy of `path` is no change, if it is the version that the call has replaced.
    ///
    /// An overlay copies a file that is only opened for writing, as SQLite opens every database. In an
    /// ignored tree nothing has noted what that copy was made from.
    fn recognise_old_version(&mut self, path: &Path) -> Tried {
        let Some(Some(old_sha256)) = self.called.get(path) else { return Ok(()) };
        let Some(copy) = self.staged(path)?.stat().filter(FileStat::is_file) else { return Ok(()) };
        if self.given(path).is_none() && sha256(&self.tree, path, &copy)? == *old_sha256 {
            self.give(path, Given { copy: Some(copy), ..Given::of(Some(copy)) })?;
        }
        Ok(())
    }
}
