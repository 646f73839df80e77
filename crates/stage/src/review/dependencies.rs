//! Finds the staged files that belong to what git was doing, and so should not go live without their
//! repository. A file with the conflict markers of an unfinished merge is one.

use std::collections::HashMap;

use super::{Dependency, Review};
use crate::git::{Repository, StaysStaged};
use crate::obstacle::Obstacle;

impl Review {
    /// Returns the files that depend on a repository, by item.
    pub(crate) fn dependencies(&self) -> &HashMap<usize, Dependency> {
        self.dependencies.get_or_init(|| self.find_dependencies())
    }

    fn find_dependencies(&self) -> HashMap<usize, Dependency> {
        let mut dependencies = HashMap::new();
        for folder in self.changed_repositories() {
            let files = Repository::new(self, &folder).dependent_files();
            if files.is_empty() {
                continue;
            }

            let is_in_conflict = self.repository_conflict(&folder).is_some();
            let is_held = self.carried.contains_key(&folder);
            for file in files {
                let is_blocked = match file.stays_staged {
                    StaysStaged::Always | StaysStaged::UnlessNamed => is_in_conflict || is_held,
                    StaysStaged::InConflict => is_in_conflict,
                };
                let repository = folder.clone();
                dependencies.insert(file.item, Dependency { file, repository, is_blocked });
            }
        }
        dependencies
    }

    /// Describes the conflict of a dependent file whose repository stays staged.
    pub(crate) fn obstacle_of_dependency(&self, dependency: &Dependency) -> Obstacle {
        let repository = self.relative(&dependency.repository).display();
        let reason = format!("{}, and goes only with {repository}", dependency.file.reason);
        Obstacle::Conflict { reason, can_be_forced: true }
    }
}
