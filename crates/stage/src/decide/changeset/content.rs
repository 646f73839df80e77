//! Moves or deletes the staged files that a changeset's entries stand for.
//!
//! Stages and journals are both in the state folder, so a move is a rename, and takes no space.

use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::fs::RenameFlags;

use super::Changeset;
use crate::files::{Tree, remove_all};
use crate::path_map::is_below;
use crate::stage::{Stage, TREE};

impl Changeset {
    /// Moves the content of the entries that leave from one tree to the other.
    ///
    /// A folder goes in one rename, unless `is_still_needed` says that `from` needs it for other
    /// entries, or `to` has it already.
    pub(super) fn move_content(
        &self,
        from: &Tree,
        to: &Tree,
        is_still_needed: &dyn Fn(&Path) -> bool,
    ) -> io::Result<()> {
        let mut last_moved = None;
        for (path, (disposition, entry)) in self.entries.iter() {
            let is_movable = if entry.is_staged_folder() {
                !is_still_needed(path)
            } else {
                disposition.leaves_stage() && entry.staged.is_some()
            };
            let went_with_folder = last_moved.is_some_and(|folder| is_below(path, folder));
            if !is_movable || went_with_folder {
                continue;
            }

            // An earlier try may have moved it.
            if from.has(path) && !to.has(path) {
                to.make_parents(path, from)?;
                from.rename(path, to, path, RenameFlags::empty())?;
                last_moved = Some(path);
            }
        }
        Ok(())
    }

    /// Deletes the files that leave, whether they are still in the stage or in the folder `store`.
    pub(in crate::decide) fn delete_content(&self, stage: &Stage, store: &Path) -> io::Result<()> {
        remove_all(&store.join(TREE))?;

        // A stage that an earlier try has emptied has no tree.
        let tree = match Tree::at(&stage.folder.join(TREE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            opened => opened?,
        };
        for (path, entry) in self.leaving() {
            // A folder may hold other entries' content.
            if entry.is_staged_non_folder() {
                tree.remove(path)?;
            }
        }
        Ok(())
    }
}
