//! Brings in what the run's own tool calls have changed, so that it sees that when each call returns.
//!
//! No event may tell of such a change, since the run can be frozen and the path ignored. Nor is there
//! anything to wait for: a call replaces its files whole.

use std::path::Path;

use super::{Cause, Flow, Tried};
use crate::files::FileStat;

impl Flow<'_> {
    /// Makes each path due that a call has replaced.
    pub(super) fn add_called_paths(&mut self) {
        let mut has_others = false;
        for path in self.run.take_replaced() {
            let Some(root) = self.roots.paths().find(|root| path.starts_with(root)) else {
                has_others = true;
                continue;
            };
            // The call may have made the folders on the way too.
            let on_the_way = path.ancestors().skip(1).take_while(|folder| *folder != root);
            let new_folders = on_the_way.filter(|folder| !self.view.has_folder(folder));
            for path in Vec::from_iter(new_folders.chain([&*path])) {
                self.called.insert(path, ());
                self.add_due(path, Cause::Found);
            }
        }
        // On older kernels, a folder that the run can only read is an overlay too.
        if has_others {
            self.forget_folders();
            self.run.forget_names();
        }
    }

    /// Gives the run the `live` version of a path that a call has replaced in an ignored tree.
    pub(super) fn update_ignored(&mut self, path: &Path, live: Option<FileStat>) -> Tried {
        // A tool may keep a file's size and time, but not its ctime.
        let is_shown = || match (self.view.stat_if_visible(path), live) {
            (Some(shown), Some(live)) if live.is_folder() => Ok(shown.looks_like(&live)),
            (shown, live) => Ok(shown.map(|shown| shown.changed) == live.map(|live| live.changed)),
        };
        // A copy of one file would have the whole tree watched from here on, and an overlay seldom needs one.
        if self.has_overlay() && self.view_comes_right(is_shown)? {
            return Ok(());
        }
        self.update(path, live, Cause::Found)
    }
}
