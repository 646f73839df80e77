//! What a review knows of rebases: the one that the stage needs, and the bases that one has moved.

use std::collections::HashMap;

use super::Review;
use crate::git::{NoRebase, RebasePlan, RebasedBase, Repository};
use crate::live_state::LiveState;
use crate::manifest::Conflict;

impl Review {
    /// Plans replaying the stage's commits on the live branch, in the workspace's repository.
    pub fn rebase_plan(&self) -> Result<RebasePlan, NoRebase> {
        self.workspace_repository().ok_or(NoRebase::NotNeeded)?.rebase_plan()
    }

    /// Returns the workspace's repository, if the stage changes it.
    pub(super) fn workspace_repository(&self) -> Option<Repository<'_>> {
        let folder = &self.stage.project.repository.as_ref()?.common_folder;
        self.repositories.is_on_both_sides(folder).then(|| Repository::new(self, folder))
    }

    /// Returns what an item counts as made from, if a rebase has changed that.
    pub(super) fn rebased_base(&self, item: usize) -> Option<&RebasedBase> {
        // Finding the bases asks about git's own files.
        if self.items[item].repository.is_some() {
            return None;
        }
        self.rebased_bases.get_or_init(|| self.find_rebased_bases()).get(&item)
    }

    fn find_rebased_bases(&self) -> HashMap<usize, RebasedBase> {
        let mut bases = HashMap::new();
        for (folder, record) in self.stage.manifest.repositories.iter() {
            if record.has_rebased() && self.repositories.is_on_both_sides(folder) {
                bases.extend(Repository::new(self, folder).rebased_bases());
            }
        }
        bases
    }

    /// Corrects the `recorded` state of an item, if a rebase has given it another base.
    pub(super) fn live_state_after_rebase(&self, item: usize, recorded: LiveState) -> LiveState {
        let is_about_content = matches!(
            recorded,
            LiveState::Clean
                | LiveState::Conflict(Conflict::Changed | Conflict::Created | Conflict::Deleted)
        );
        let Some(base) = self.rebased_base(item).filter(|_| is_about_content) else {
            return recorded;
        };
        if base.is_live {
            return LiveState::Clean;
        }
        let is_live = self.live.has(self.path(item));
        LiveState::Conflict(if is_live { Conflict::Changed } else { Conflict::Deleted })
    }
}
