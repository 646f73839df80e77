//! Shows a run the live index beside the one that its stage has, for the sake of a commit's hook.

use std::io;
use std::path::PathBuf;

use crate::files::{Copier, Tree, Unsynced};
use crate::project::Project;
use crate::stage::Stage;

/// The copy's name in the git directory. A name that ends so is never staged.
const NAME: &str = "hardpan-live-index.lock";

impl Project {
    /// Where a run finds the copy of the live index that [`crate::Start::with_live_index`] asks for.
    pub fn lent_index(&self) -> Option<PathBuf> {
        Some(self.repository.as_ref()?.git_folder.join(NAME))
    }
}

impl Stage {
    /// Whether an earlier run has changed the workspace's index, so that the next does not see the live one.
    pub fn has_own_index(&self) -> bool {
        let Some(repository) = &self.project.repository else { return false };
        self.manifest.entries.contains(&repository.git_folder.join("index"))
    }
}

/// Copies the live index into the stage's `tree`. To git, a missing one is empty.
pub(crate) fn lend_index(project: &Project, tree: &Tree, live: &Tree) -> io::Result<()> {
    let Some(copy) = project.lent_index() else { return Ok(()) };
    let index = copy.with_file_name("index");
    let Some(stat) = live.stat_file(&index)? else { return Ok(()) };

    tree.make_parents(&copy, live)?;
    tree.remove(&copy)?;
    // The copy lasts only for this run, so it is not synced.
    let mut copier = Copier { from: live, to: tree, unsynced: &mut Unsynced::default() };
    copier.copy_entry(&index, &stat, &copy)
}
