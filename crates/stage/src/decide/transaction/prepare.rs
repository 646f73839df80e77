//! The first phase of a transaction: building the drafts, and keeping the old versions.
//!
//! No live path is replaced here, so a failure needs only the drafts removed.

use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::io::Errno;

use super::sync::sync_journal;
use super::{NewVersion, StepFiles, Transaction};
use crate::error::{At, Error, Result};
use crate::files::{Copier, Digest, Linking, Tree, Unsynced};

impl Transaction {
    /// Has `build` make the draft of each step that has a new version, and makes the drafts durable.
    ///
    /// `build` is given the step's index, its live path, the path of its draft, and the list to which
    /// it adds what it writes.
    pub(in crate::decide) fn build_drafts(
        &mut self,
        live: &Tree,
        mut build: impl FnMut(usize, &Path, &Path, &mut Unsynced) -> io::Result<()>,
    ) -> Result<()> {
        let mut unsynced = Unsynced::default();
        for index in 0..self.steps.len() {
            let StepFiles { step, draft, .. } = self.files_of(index);
            if !step.has_new_version {
                continue;
            }
            build(index, &step.path, &draft, &mut unsynced).at("write", &step.path)?;
            let new_version = describe_draft(live, &draft, &step.path).at("write", &step.path)?;
            self.steps[index].new_version = Some(new_version);
        }

        // A rename can reach the disk before the data does. Without this, a power failure after the
        // swap could leave an empty file at a live path.
        self.sync_folders(live, unsynced)
    }

    /// Links or copies each old version into `journal`, durably.
    pub(in crate::decide) fn keep_old_versions(&self, live: &Tree, journal: &Tree) -> Result<()> {
        let mut unsynced = Unsynced::default();
        for StepFiles { step, in_journal, .. } in self.step_files() {
            if !step.has_old_version() {
                continue;
            }
            let mut copier = Copier { from: live, to: journal, unsynced: &mut unsynced };
            let kept = match copier.copy_tree(&step.path, &in_journal, Linking::WherePossible) {
                // Another user's file may be neither readable nor linkable, but it can be renamed,
                // which the swap does afterwards. A partial copy must not pass for the old version.
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    journal.remove(&in_journal)
                }
                // Part of it was deleted while it was being copied.
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    return Err(Error::Moved(step.path.clone()));
                }
                kept => kept,
            };
            kept.at("keep the old version of", &step.path)?;
        }
        sync_journal(journal, unsynced)
    }
}

/// Reads what will identify the finished `draft` once it is at `path`.
fn describe_draft(live: &Tree, draft: &Path, path: &Path) -> io::Result<NewVersion> {
    let inode = live.stat(draft)?.ok_or(Errno::NOENT)?.inode;
    let stats = Digest::of_stats(live, draft)?;
    let content = Digest::of_tree(live, draft, path)?;
    Ok(NewVersion { inode, stats, content })
}
