//! Finds a git operation that a run left half done, and the staged files that make no sense without
//! their repository.
//!
//! Most staged files are the run's own edits, and can be adopted alone. But git writes files too: at a
//! switch of branch, a stash or a merge. Without the matching `HEAD` and index, those would look like
//! edits, and could overwrite the user's own.

use bstr::ByteSlice;
use hardpan_git::{Index, TreeEntry};

use super::Repository;
use crate::git::dependent_file::{DependentFile, StaysStaged};
use crate::git::repositories::Presence;
use crate::text::LARGEST_TEXT;

/// A git command that can stop halfway.
struct Operation {
    /// The path that is in the git folder while the operation is under way.
    marker: &'static str,
    /// What a message calls it.
    name: &'static str,
}

/// The first that matches counts. A rebase comes first, since it picks and merges too.
const OPERATIONS: [Operation; 7] = [
    Operation { marker: "rebase-merge", name: "rebase" },
    Operation { marker: "rebase-apply/applying", name: "`git am`" },
    Operation { marker: "rebase-apply", name: "rebase" },
    Operation { marker: "MERGE_HEAD", name: "merge" },
    Operation { marker: "CHERRY_PICK_HEAD", name: "cherry-pick" },
    Operation { marker: "REVERT_HEAD", name: "revert" },
    Operation { marker: "sequencer", name: "series of picks" },
];

/// A file whose content a run has put away in a stash.
struct StashedFile {
    name: Vec<u8>,
    /// The version that was committed then, if the file is tracked.
    committed: Option<TreeEntry>,
}

impl Repository<'_> {
    /// The name of the operation that a run has left unfinished in its working tree.
    pub(crate) fn unfinished(&self) -> Option<&'static str> {
        let git_folder = self.own_git_folder();
        for operation in &OPERATIONS {
            let marker = git_folder.join(operation.marker);
            let entry = self.review.stage.manifest.entries.get(&marker);
            let is_staged_file = entry.is_some_and(|entry| entry.staged.is_some());
            // In a reftable repository, `CHERRY_PICK_HEAD` and `REVERT_HEAD` are refs.
            let is_staged_ref =
                self.ref_change(&marker).is_some_and(|change| change.staged.is_some());
            if is_staged_file || is_staged_ref {
                return Some(operation.name);
            }
        }

        // `git stash pop` and `git checkout --merge` leave nothing but conflicts in the index.
        let index_path = git_folder.join("index");
        let has_conflicts = self.review.item_at(&index_path).is_some()
            && self.staged_index(&index_path).is_some_and(|index| index.has_unmerged());
        has_conflicts.then_some("merge")
    }

    /// The staged files that should not go live without this repository.
    pub(crate) fn dependent_files(&self) -> Vec<DependentFile> {
        if self.presence() == Presence::Deleted {
            return Vec::new();
        }
        let origin = self.origin_of_checked_out_files();
        let is_on_other_commits = origin.is_some() || self.is_on_another_branch();
        let stashed = self.stashed_files();
        if !is_on_other_commits && stashed.is_empty() {
            return Vec::new();
        }

        let index_path = self.own_git_folder().join("index");
        // A corrupt index is never adopted, and says nothing of the files.
        let Some(index) = self.staged_index(&index_path) else { return Vec::new() };

        let mut files = Vec::new();
        for file in &stashed {
            if let Some(written) = self.written_by_git(&index, &file.name, "a stash") {
                files.push(written);
            } else if let Some(edit) = self.replaces_stashed_edit(file) {
                files.push(edit);
            }
        }

        if is_on_other_commits && let Some(base) = self.base_index(&index_path) {
            for name in base.differences(&index) {
                if let Some(origin) = &origin
                    && let Some(written) = self.written_by_git(&index, name, origin)
                {
                    files.push(written);
                } else if let Some(item) = self.review.item_at(&self.path_of(name)) {
                    let reason = "it was made on other commits than the live files have".to_owned();
                    files.push(DependentFile {
                        item,
                        reason,
                        stays_staged: StaysStaged::InConflict,
                    });
                }
            }
        }
        files
    }

    /// What has made git write files that do not belong to the commit which the run began on, as a noun
    /// for a message.
    fn origin_of_checked_out_files(&self) -> Option<String> {
        if let Some(operation) = self.unfinished() {
            return Some(format!("an unfinished {operation}"));
        }
        self.has_run_left_its_commit().then(|| "another commit".to_owned())
    }

    /// Whether either side has switched branch.
    fn is_on_another_branch(&self) -> bool {
        let git_folder = self.own_git_folder();
        self.presence() == Presence::Both
            && (self.has_ref_change(&git_folder.join("HEAD")) || self.has_live_switched(git_folder))
    }

    /// The staged file `name`, if it is as git wrote it for `origin`, and not the run's own work.
    fn written_by_git(&self, index: &Index, name: &[u8], origin: &str) -> Option<DependentFile> {
        let review = self.review;
        let path = self.path_of(name);
        let item = review.item_at(&path)?;

        if index.is_unmerged(name) {
            let is_deleted = review.entry(item).staged.is_none();
            if is_deleted {
                return None;
            }
            // A file that is too large to look at may have markers.
            let content = review.staged().read(&path, LARGEST_TEXT);
            if content.is_some_and(|content| !has_conflict_markers(&content)) {
                return None;
            }
            let reason = format!("it has the conflict markers of {origin}");
            return Some(DependentFile { item, reason, stays_staged: StaysStaged::Always });
        }

        // Content that the live repository has no blob for is the run's own.
        let version = index.entry(name);
        let is_from_history = version.is_none_or(|version| self.objects().is_live(&version.id));
        if !is_from_history || !self.is_version(&review.tree, &path, version) {
            return None;
        }
        let reason = format!("this version belongs to {origin}");
        Some(DependentFile { item, reason, stays_staged: StaysStaged::UnlessNamed })
    }

    /// The staged file, if the run found it with an uncommitted edit that only the stash may have now.
    fn replaces_stashed_edit(&self, file: &StashedFile) -> Option<DependentFile> {
        let item = self.review.item_at(&self.path_of(&file.name))?;
        let is_new_file = self.review.entry(item).base.stat.is_none();
        if is_new_file {
            return None;
        }
        let was_unedited = file.committed.is_some()
            && self.is_made_from_version(item, file.committed, LARGEST_TEXT);
        if was_unedited {
            return None;
        }
        let reason = "the run has put your uncommitted edit in a stash".to_owned();
        Some(DependentFile { item, reason, stays_staged: StaysStaged::UnlessNamed })
    }

    fn stashed_files(&self) -> Vec<StashedFile> {
        let mut files = Vec::new();
        let mut add_differences = |old, new| {
            // A stash that cannot be read is never adopted.
            let _ = self.objects().compare(old, new, |name, committed, _stashed| {
                files.push(StashedFile { name: name.to_vec(), committed });
            });
        };
        for stash in self.new_stashes() {
            // A stash is a commit of the tracked files. Its parents are `HEAD`, a commit of the index,
            // and with `--include-untracked` one of the untracked files.
            let parents = self.objects().parents(stash);
            add_differences(parents.first().copied(), stash);
            if let [_head, _index, untracked, ..] = parents[..] {
                add_differences(None, untracked);
            }
        }
        files
    }
}

fn has_conflict_markers(content: &[u8]) -> bool {
    content.lines().any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
}
