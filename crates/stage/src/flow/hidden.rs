//! Keeps a run from seeing a hidden file that is newer than its mounts.
//!
//! A copy simply never gets such a file. An overlay shows it, until the flow has heard of it and has put
//! a whiteout in its way. The run says so at its start, since that moment is a gap.

use std::path::Path;

use super::staged::Staged;
use super::watches::Side;
use super::{Cause, Flow, Reach, Tried};
use crate::baseline::Given;
use crate::files::{FileStat, is_too_deep};
use crate::overlay;

impl Flow<'_> {
    /// Sees to it that the run finds nothing of the `live` file or folder at `path`.
    pub(super) fn keep_hidden(&mut self, path: &Path, live: Option<FileStat>) -> Tried {
        self.secrets.add(live);
        if self.is_decided(path) {
            return self.settle_own_file(path, live);
        }
        if live.is_none() || self.staged(path)? != Staged::Lower {
            return Ok(());
        }

        // Whatever the run makes there later is its own new file.
        self.give(path, Given::of(None))?;
        self.put_whiteout(path)?;
        self.forget_names();
        // The overlay remembers a name that a process is using, until that is removed through it.
        if self.view.has(path) {
            self.view.remove(path)?;
        }
        Ok(())
    }

    /// Deals with a file that the run has made under a hidden name, and that has been decided on. The run
    /// keeps it if that very file is live now, and otherwise has nothing there.
    fn settle_own_file(&mut self, path: &Path, live: Option<FileStat>) -> Tried {
        if let (Some(staged), Some(live)) = (self.staged(path)?.stat(), live)
            && self.is_same_as_live(path, staged, live)?
        {
            let copy = Some(staged).filter(|staged| !staged.is_folder());
            return Ok(self.give(path, Given { copy, ..Given::of(Some(live)) })?);
        }
        self.update(path, None, Cause::Found)
    }

    /// Puts a whiteout straight in the upper layer. An overlay notices that when it next looks the name up.
    pub(super) fn put_whiteout(&self, path: &Path) -> Tried {
        if let Some(folder) = path.parent() {
            // This fails where the run may not write. Then the folders are made in the upper layer too.
            let copied = self.view.copy_up(folder);
            if copied.is_err() {
                self.tree.make_folders(folder, &self.live)?;
            }
        }
        Ok(overlay::make_whiteout(&self.tree, path)?)
    }

    /// Whether a folder has to be watched for files to hide, even if nothing in it flows in.
    pub(super) fn guards(&self, folder: &Path) -> bool {
        self.has_overlay() && self.run.may_hide_in(folder)
    }

    /// Watches such a folder with all that is in it, and hides what is there already.
    pub(super) fn guard_folder(&mut self, folder: &Path) -> Tried {
        if !self.guards(folder) || is_too_deep(folder) {
            return Ok(());
        }
        self.watches.add(Side::Live, &self.live, folder);
        for child in self.live.children(folder)? {
            match self.run.reach(&child) {
                Reach::Masked | Reach::Unmasked => self.bring_in(&child, Cause::Found)?,
                Reach::Staged | Reach::ReadOnly if self.live.has_folder(&child) => {
                    self.guard_folder(&child)?
                }
                Reach::Staged | Reach::ReadOnly | Reach::Elsewhere => {}
            }
        }
        Ok(())
    }
}
