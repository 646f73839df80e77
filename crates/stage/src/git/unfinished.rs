//! Git operations that a run left half done, and the files that make no sense without them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use hardpan_git::{Index, ObjectId, TreeEntry};

use super::dependent_file::{DependentFile, StaysStaged};
use super::refs::object_in;
use super::{Presence, Repository};
use crate::text::LARGEST_TEXT;

/// What git keeps while an operation is under way, with the operation's name. A rebase comes first,
/// since it picks and merges too.
const OPERATIONS: [(&str, &str); 7] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply/applying", "`git am`"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "series of picks"),
];

impl Repository<'_> {
    /// The operation that a run has left unfinished in its working tree.
    pub(crate) fn unfinished(&self) -> Option<&'static str> {
        let manifest = &self.review.stage.manifest;
        let git_folder = self.own_git_folder();
        let found = OPERATIONS.iter().find(|(name, _)| {
            let path = git_folder.join(name);
            manifest.entries.get(&path).is_some_and(|entry| entry.staged.is_some())
                || manifest.refs.get(&path).is_some_and(|change| change.staged.is_some())
        });
        let has_conflicts = || self.own_index().is_some_and(|index| index.has_unmerged());
        // `git stash pop` and `git checkout --merge` leave nothing but the index.
        found.map(|(_, operation)| *operation).or_else(|| has_conflicts().then_some("merge"))
    }

    fn own_index(&self) -> Option<Index> {
        let path = self.own_git_folder().join("index");
        self.review.item_at(&path)?;
        self.index(self.staged_file(&path))
    }

    /// The staged files that have conflict markers, and those that git checked out from elsewhere.
    pub(crate) fn dependent_files(&self) -> Vec<DependentFile> {
        if self.presence == Presence::Deleted {
            return Vec::new();
        }
        let git_folder = self.own_git_folder();
        let operation = self.unfinished().map(|operation| format!("an unfinished {operation}"));
        let cause =
            operation.or_else(|| self.has_gone_elsewhere().then(|| "another commit".to_owned()));
        let is_on_another_branch = self.presence == Presence::Both
            && (self.review.stage.manifest.refs.contains(&git_folder.join("HEAD"))
                || self.has_switched(git_folder));
        let stashed = self.stashed_files();
        if cause.is_none() && !is_on_another_branch && stashed.is_empty() {
            return Vec::new();
        }
        let path = git_folder.join("index");
        // A corrupt index is never adopted, and says nothing of the files.
        let Some(index) = self.index(self.staged_file(&path)) else { return Vec::new() };
        let mut dependent_files = Vec::new();
        for (name, committed) in &stashed {
            let by_version = self.tie(&index, name, "a stash");
            dependent_files
                .extend(by_version.or_else(|| self.tie_of_stashed_edit(name, *committed)));
        }
        let Some(base) = self.base_index(&path).filter(|_| cause.is_some() || is_on_another_branch)
        else {
            return dependent_files;
        };
        for name in base.differences(&index) {
            let by_cause = cause.as_ref().and_then(|cause| self.tie(&index, name, cause));
            let by_branch = || {
                let item =
                    self.review.item_at(&self.working_tree().join(OsStr::from_bytes(name)))?;
                let reason = "it was made on other commits than the live files have".to_owned();
                Some(DependentFile { item, reason, stays_staged: StaysStaged::InConflict })
            };
            dependent_files.extend(by_cause.or_else(by_branch));
        }
        dependent_files
    }

    fn tie(&self, index: &Index, name: &[u8], cause: &str) -> Option<DependentFile> {
        let review = self.review;
        let path = self.working_tree().join(OsStr::from_bytes(name));
        let item = review.item_at(&path)?;
        if index.is_unmerged(name) {
            review.entry(item).staged?;
            // A file that is too large to look at may have them.
            let content = review.staged().read(&path, LARGEST_TEXT);
            let reason = format!("it has the conflict markers of {cause}");
            let tie = DependentFile { item, reason, stays_staged: StaysStaged::Always };
            return content.is_none_or(|content| has_markers(&content)).then_some(tie);
        }
        let version = index.entry(name);
        let is_gits = version.is_none_or(|version| self.objects().is_live(&version.id))
            && self.is_version(&review.tree, &path, version);
        let reason = format!("this version belongs to {cause}");
        is_gits.then_some(DependentFile { item, reason, stays_staged: StaysStaged::UnlessNamed })
    }

    /// For a stashed file that the run found with an edit of the user's, which only the stash may have now.
    fn tie_of_stashed_edit(
        &self,
        name: &[u8],
        committed: Option<TreeEntry>,
    ) -> Option<DependentFile> {
        let item = self.review.item_at(&self.working_tree().join(OsStr::from_bytes(name)))?;
        self.review.entry(item).base.stat?;
        let base = self.base_id(item, LARGEST_TEXT);
        let was_committed = committed.is_some_and(|version| base == Some(version.id));
        let reason = "the run has put your uncommitted edit in a stash".to_owned();
        (!was_committed).then_some(DependentFile {
            item,
            reason,
            stays_staged: StaysStaged::UnlessNamed,
        })
    }

    /// The files whose content a run has put away in a stash, each with its committed version if it is tracked.
    fn stashed_files(&self) -> Vec<(Vec<u8>, Option<TreeEntry>)> {
        let mut names = Vec::new();
        for stash in self.new_stashes() {
            let parents = self.objects().parents(stash);
            let untracked = parents.get(2).map(|&files| (None, files));
            for (old, new) in [(parents.first().copied(), stash)].into_iter().chain(untracked) {
                // A stash that cannot be read is never adopted.
                let _ = self
                    .objects()
                    .compare(old, new, |name, committed, _| names.push((name.to_vec(), committed)));
            }
        }
        names
    }

    /// The commit that the run found checked out, if it has moved on from there.
    pub(super) fn commit_at_start(&self, git_folder: &Path) -> Option<ObjectId> {
        let live = self.live_refs();
        let changes = &self.review.stage.manifest.refs;
        let head = self.notes.checkouts.get(git_folder).and_then(|checkout| checkout.head.as_ref());
        let Some(branch) = live.branch_in(head) else { return object_in(head) };
        match changes.get(&branch) {
            Some(change) => object_in(change.base.as_ref()),
            // A branch that the run left alone may have gained live commits, which the run never had.
            None if !changes.contains(&git_folder.join("HEAD")) => None,
            None => {
                let missed = self
                    .notes
                    .checkouts
                    .get(git_folder)
                    .and_then(|checkout| checkout.missed.first());
                missed.map(|missed| missed.since.0).or_else(|| object_in(live.get(&branch)))
            }
        }
    }

    /// Whether the run ended on a commit that lacks the one it began on.
    pub(super) fn has_gone_elsewhere(&self) -> bool {
        let git_folder = self.own_git_folder();
        let commits = self.commit_at_start(git_folder).zip(self.staged_commit(git_folder));
        commits.is_some_and(|(began, ended)| !self.objects().contains(ended, began))
    }
}

fn has_markers(content: &[u8]) -> bool {
    content.lines().any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
}
