//! Says whether a staged branch can be replayed on the live one, and what git has to know to do it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_git::{ObjectId, TreeEntry};

use super::Repository;
use super::conflicts::Verdict;
use crate::git::repositories::Presence;
use crate::stage::name_flag;

/// A branch that both sides have committed on. Commits are given by their full ids, in hex.
#[derive(Clone, Debug, PartialEq)]
pub struct RebasePlan {
    /// The branch's short name, such as `main`.
    pub branch: String,
    /// The commit that the stage has it at.
    pub tip: String,
    /// The commit that it is at live.
    pub onto: String,
    /// The commits that this one leads to are not the stage's own. It is `git rebase`'s `upstream`.
    pub upstream: String,
    /// Whether there is a merge among the stage's commits.
    pub has_merges: bool,
    /// The files that only the live commits change, and that a run sees with that change. This is input
    /// for `git update-index -z --index-info`.
    pub live_entries: Vec<u8>,
    /// The files that must not be written: a run has both sides' changes to them already, or cannot see them.
    pub settled_files: Vec<OsString>,
}

/// Why a stage has no [`RebasePlan`].
#[derive(Clone, Debug, PartialEq)]
pub enum NoRebase {
    /// No branch has moved on both sides.
    NotNeeded,
    /// A run has left this git operation unfinished.
    Unfinished(&'static str),
    /// The repository cannot be read for now, for this reason.
    Unreadable(String),
    /// A rebase is not the way to join the two sides, for this reason.
    Unfit(String),
}

/// The three commits of a branch that can be replayed.
struct Fork {
    base: ObjectId,
    tip: ObjectId,
    onto: ObjectId,
}

impl Repository<'_> {
    /// Plans the rebase of the branch that the workspace has checked out.
    pub(crate) fn rebase_plan(&self) -> Result<RebasePlan, NoRebase> {
        if self.presence() != Presence::Both {
            return Err(NoRebase::NotNeeded);
        }
        let assessment = self.assess();
        if let Some(reason) = assessment.unreadable.or_else(|| self.record.damage.clone()) {
            return Err(NoRebase::Unreadable(reason));
        }

        let mut diverged = Vec::new();
        for assessed in &assessment.refs {
            if self.is_branch(assessed.path) && matches!(assessed.verdict, Verdict::Diverged { .. })
            {
                diverged.push(assessed.path);
            }
        }
        let is_checked_out =
            |path: &&&Path| self.live_refs().is_checked_out(self.own_git_folder(), path);
        let Some(branch) = diverged.iter().find(is_checked_out).or(diverged.first()) else {
            return Err(NoRebase::NotNeeded);
        };
        let fork = self.fork_of(branch)?;
        self.plan_for(branch, &fork)
    }

    /// The words that follow the conflict of the ref at `path`, if a rebase would end it.
    pub(super) fn rebase_advice(&self, path: &Path) -> String {
        if self.fork_of(path).is_err() {
            return String::new();
        }
        let flag = name_flag(&self.review.stage.name());
        format!("; `hardpan rebase{flag}` replays the staged commits on the live ones")
    }

    /// Checks that the ref at `path`, which has moved on both sides, can be rebased.
    fn fork_of(&self, path: &Path) -> Result<Fork, NoRebase> {
        let name = self.short_name(path);
        let unfit = |reason: String| Err(NoRebase::Unfit(reason));
        let git_folder = self.own_git_folder();
        let live = self.live_refs();

        if self.as_workspace_repository().is_none() {
            return unfit("it is not the workspace's own repository".to_owned());
        }
        if let Some(operation) = self.unfinished() {
            return Err(NoRebase::Unfinished(operation));
        }
        if self.has_live_switched(git_folder) {
            return unfit("the live working tree has switched branch".to_owned());
        }
        if self.has_ref_change(&git_folder.join("HEAD")) || !live.is_checked_out(git_folder, path) {
            return unfit(format!("{name} is not checked out on both sides"));
        }

        let Some(change) = self.ref_change(path) else { return Err(NoRebase::NotNeeded) };
        let (Some(tip), Some(onto)) = (change.staged_object(), live.object_at(path)) else {
            return unfit(format!("one side has deleted {name}"));
        };
        let objects = self.objects();
        let Some(base) = change.base_object().or_else(|| objects.merge_base(tip, onto)) else {
            return unfit(format!("the two sides of {name} have no commit in common"));
        };
        if !self.contains(tip, base) {
            return unfit(format!("the stage has rewritten or dropped commits of {name}"));
        }
        Ok(Fork { base, tip, onto })
    }

    fn plan_for(&self, branch: &Path, fork: &Fork) -> Result<RebasePlan, NoRebase> {
        let &Fork { base, tip, onto } = fork;
        let objects = self.objects();
        let own_files: BTreeSet<_> = self.changed_files(base, tip)?.into_keys().collect();

        let mut live_entries = Vec::new();
        let mut settled_files = Vec::new();
        for (name, version) in self.changed_files(base, onto)? {
            let path = self.path_of(&name);
            let item = self.review.item_at(&path);
            let is_set_aside = item.is_some_and(|item| self.review.items[item].is_set_aside());
            let lacks_live_change = item.is_some_and(|item| self.lacks_live_change(item));
            if lacks_live_change && !is_set_aside {
                continue;
            }
            if is_set_aside || own_files.contains(&name) {
                settled_files.push(OsStr::from_bytes(&name).to_owned());
            } else {
                // A mode of 0 removes the entry.
                let TreeEntry { id, mode } =
                    version.unwrap_or(TreeEntry { id: self.format.hash.null(), mode: 0 });
                live_entries.extend(format!("{mode:o} {id}\t").bytes());
                live_entries.extend(name);
                live_entries.push(0);
            }
        }

        // If the user has rewritten the branch, the commits that it lost are not the stage's to bring back.
        let upstream = if self.contains(onto, base) { onto } else { base };
        let own_commits = objects.commits_beyond(tip, &[upstream]);
        Ok(RebasePlan {
            branch: self.short_name(branch),
            tip: tip.to_string(),
            onto: onto.to_string(),
            upstream: upstream.to_string(),
            has_merges: own_commits.iter().any(|&commit| objects.parents(commit).len() > 1),
            live_entries,
            settled_files,
        })
    }

    /// Whether a staged file hides a newer live version from a run.
    fn lacks_live_change(&self, item: usize) -> bool {
        self.review.live_state(item).conflict().is_some()
    }

    /// The version that `new` has of each file in which it differs from `old`.
    fn changed_files(
        &self,
        old: ObjectId,
        new: ObjectId,
    ) -> Result<BTreeMap<Vec<u8>, Option<TreeEntry>>, NoRebase> {
        let mut files = BTreeMap::new();
        let compared = self.objects().compare(Some(old), new, |name, _, version| {
            files.insert(name.to_vec(), version);
        });
        compared.map_err(|fault| NoRebase::Unreadable(fault.to_string()))?;
        Ok(files)
    }
}
