//! Records what each working tree had checked out during a run, and the live commits that the run may
//! have missed.
//!
//! A parent commit does not show which files a run saw. The run can commit on top of a live commit
//! while its own files or index are older, and so revert that commit by accident. What is recorded here
//! lets a review look for that.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use hardpan_git::ObjectId;

use super::{FinishedRun, RunRefs};
use crate::git::record::{MissedCommits, RepositoryRecord, StoredId};
use crate::git::starting_commits::{head_commit_at, starting_commit};
use crate::ignored::Ignored;
use crate::live_state::LiveState;
use crate::manifest::{Entry, Manifest};
use crate::path_map::PathSet;
use crate::stage::StagedView;

impl FinishedRun<'_> {
    pub(super) fn record_checkouts(
        &self,
        manifest: &Manifest,
        refs: &RunRefs,
        record: &mut RepositoryRecord,
    ) -> io::Result<()> {
        for git_folder in refs.live_at_end.git_folders() {
            let mut newly_missed = self.missed_commits(manifest, refs, &git_folder)?;
            let mut checkout = record.checkouts.remove(&git_folder).unwrap_or_default();

            // An index that an earlier run staged still belongs to the `HEAD` that was recorded then.
            let had_staged_index = self.stage.manifest.entries.contains(&git_folder.join("index"));
            if !had_staged_index {
                let head = git_folder.join("HEAD");
                let live_at_start = refs.live_at_start.as_ref();
                checkout.starting_head = live_at_start.and_then(|live| live.get(&head)).cloned();
            }

            // If live work has moved `HEAD` between two runs, such an index is still the old commit's.
            let began_on = refs.before.head_commit(&git_folder).map(StoredId);
            let ended_on = refs.after.head_commit(&git_folder).map(StoredId);
            let left_behind =
                checkout.final_commit.filter(|&last| had_staged_index && Some(last) != began_on);
            if let Some(since) = left_behind
                && let Some(until) = began_on
            {
                newly_missed.push(MissedCommits { since, until, names: None });
            }
            if left_behind.is_none() || ended_on != began_on {
                checkout.final_commit = ended_on;
            }

            for missed in newly_missed {
                if !checkout.missed.contains(&missed) {
                    checkout.missed.push(missed);
                }
            }

            record.checkouts.insert(git_folder, checkout);
        }
        Ok(())
    }

    fn missed_commits(
        &self,
        manifest: &Manifest,
        refs: &RunRefs,
        git_folder: &Path,
    ) -> io::Result<Vec<MissedCommits>> {
        let Some(live_commit) = refs.live_at_end.head_commit(git_folder) else {
            return Ok(Vec::new());
        };
        let until = StoredId(live_commit);
        let mut missed = Vec::new();

        // The run may have read any file before a live commit changed it.
        let snapshot = refs.live_at_start.as_deref();
        let since = starting_commit(
            snapshot,
            self.start_time,
            refs.common_folder,
            git_folder,
            refs.format,
        )?;
        // But it has missed nothing if that is its own commit, which was adopted in mid-run.
        if since != live_commit && refs.before.head_commit(git_folder) != Some(live_commit) {
            missed.push(MissedCommits { since: StoredId(since), until, names: None });
        }

        // What earlier runs staged is older still.
        for (since, names) in self.outdated_paths(manifest, refs, git_folder)? {
            missed.push(MissedCommits { since: StoredId(since), until, names: Some(names) });
        }
        Ok(missed)
    }

    /// The staged files that hid a newer live version from the run, and the deleted folders, which hide
    /// whatever is added to them. Each is under the commit that was checked out when it was first staged.
    fn outdated_paths(
        &self,
        manifest: &Manifest,
        refs: &RunRefs,
        git_folder: &Path,
    ) -> io::Result<BTreeMap<ObjectId, PathSet>> {
        let ignored = Ignored::new(&self.stage.project, &manifest.roots, &manifest.envelopes);
        let staged = StagedView { manifest, tree: self.tree, live: self.live };

        let mut outdated = BTreeMap::<ObjectId, PathSet>::new();
        for (path, earlier) in self.stage.manifest.entries.iter() {
            if earlier.is_staged_folder() {
                continue;
            }
            let Some(working_tree) = ignored.working_tree(path) else { continue };
            let repository = working_tree.repository.as_ref();
            let is_here = repository.is_some_and(|repository| repository.git_folder == git_folder);
            if !is_here || ignored.top(path, false).is_some() {
                continue;
            }

            let may_be_outdated = earlier.was_folder()
                || match manifest.entries.get(path) {
                    Some(entry) => staged.live_state(path, entry) != LiveState::Clean,
                    // The run may have committed the file, and then put the live version back.
                    None => true,
                };
            if may_be_outdated && let Some(since) = commit_when_staged(earlier, refs, git_folder)? {
                outdated.entry(since).or_default().insert(working_tree.name_of(path), ());
            }
        }
        Ok(outdated)
    }
}

/// The commit that was checked out when `entry` was first staged, if that can be told.
fn commit_when_staged(
    entry: &Entry,
    refs: &RunRefs,
    git_folder: &Path,
) -> io::Result<Option<ObjectId>> {
    if let Some(StoredId(commit)) = entry.base.commit {
        return Ok(Some(commit));
    }
    // Format 1 did not record the commit, so it is looked up in the reflog.
    let Some(stat) = entry.base.stat.or(entry.staged) else { return Ok(None) };
    head_commit_at(stat.changed, refs.common_folder, git_folder, refs.format)
}
