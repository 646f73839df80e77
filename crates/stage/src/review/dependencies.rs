//! Staged files that belong to what git was doing, and so should not go live without the repository.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use super::{Dependencies, Dependency, Review};
use crate::git::{Repository, StaysStaged};
use crate::obstacle::Obstacle;

impl Review {
    /// The git directories that have changes.
    pub(crate) fn changed_repositories(&self) -> BTreeSet<Rc<Path>> {
        self.items.iter().filter_map(|item| item.repository.clone()).collect()
    }

    pub(crate) fn dependent_files(&self) -> &Dependencies {
        self.dependent_files.get_or_init(|| {
            let mut all = Dependencies::new();
            for folder in self.changed_repositories() {
                let repository = Repository::new(self, &folder);
                let dependent_files = repository.dependent_files();
                let is_in_conflict =
                    !dependent_files.is_empty() && repository.assess().conflict().is_some();
                let is_held = self.carried.contains_key(&folder);
                for tie in dependent_files {
                    let is_stuck =
                        is_in_conflict || is_held && tie.stays_staged != StaysStaged::InConflict;
                    all.insert(tie.item, Dependency { tie, repository: folder.clone(), is_stuck });
                }
            }
            all
        })
    }

    /// The conflict of a tied file whose repository stays staged.
    pub(crate) fn conflict_of_tie(&self, tied: &Dependency) -> Obstacle {
        let folder = &*tied.repository;
        let folder = folder.strip_prefix(&self.stage.project.workspace).unwrap_or(folder);
        let reason = format!("{}, and goes only with {}", tied.tie.reason, folder.display());
        Obstacle::Conflict { reason, can_be_forced: true }
    }
}
