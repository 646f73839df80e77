//! Works out the bases of the index and the files, once a run has rebased its branch onto the live one.
//!
//! Their recorded bases are from before the live commits. Both sides have those commits' changes now, and
//! against the old bases that would look like two edits of the same lines.

use std::collections::BTreeMap;
use std::path::Path;

use hardpan_git::{Index, TreeEntry};

use super::Repository;
use super::reverts::LiveEdit;
use crate::git::record::Rebased;
use crate::text::{self, LARGEST_TEXT};

/// What a staged file counts as made from, after a rebase.
pub(crate) struct RebasedBase {
    /// The content, or `None` if the live commits delete the file.
    pub(crate) content: Option<Vec<u8>>,
    /// Whether the live file still is that version.
    pub(crate) is_live: bool,
}

impl Repository<'_> {
    /// The rebase of the branch that a working tree has checked out, if it has that on both sides.
    fn rebase_in(&self, git_folder: &Path) -> Option<Rebased> {
        if self.record.rebased.is_empty()
            || self.has_ref_change(&git_folder.join("HEAD"))
            || self.has_live_switched(git_folder)
        {
            return None;
        }
        let branch = self.live_refs().head_branch(git_folder)?;
        self.record.rebased.get(&branch).copied()
    }

    /// What the live commits did that a branch was rebased over.
    fn edits_in(&self, rebased: Rebased) -> Vec<LiveEdit> {
        let mut edits = Vec::new();
        // For what cannot be read the old bases stay, which at worst is a conflict.
        let _ =
            self.objects().compare(Some(rebased.from.0), rebased.onto.0, |name, before, after| {
                edits.push(LiveEdit { name: name.to_vec(), before, after });
            });
        edits
    }

    /// Whether a branch was rebased over live commits that gave the file `name` this `version`.
    pub(super) fn is_rebased_over(&self, name: &[u8], version: Option<TreeEntry>) -> bool {
        let objects = self.objects();
        self.record.rebased.iter().any(|(_, Rebased { from, onto })| {
            objects.entry_at(onto.0, name) == version && objects.entry_at(from.0, name) != version
        })
    }

    /// Adds to `base`, which the index at `path` was made from, the live commits that it was rebased over.
    pub(super) fn with_rebased_entries(&self, path: &Path, base: Index) -> Index {
        let Some(rebased) = path.parent().and_then(|git_folder| self.rebase_in(git_folder)) else {
            return base;
        };
        let edits = self.edits_in(rebased).into_iter().map(|edit| (edit.name, edit.after));
        base.with_entries(&BTreeMap::from_iter(edits))
    }

    /// Whether a rebase has given the staged index at `path` all that has changed in the live one.
    pub(super) fn is_rebased_on_live_index(&self, path: &Path) -> bool {
        let is_rebased = path.parent().is_some_and(|folder| self.rebase_in(folder).is_some());
        is_rebased && self.base_index(path).is_some_and(|base| Some(base) == self.live_index(path))
    }

    /// The new base of each staged file that a rebase has brought live commits into, by its item.
    pub(crate) fn rebased_bases(&self) -> Vec<(usize, RebasedBase)> {
        let git_folder = self.own_git_folder();
        let Some(rebased) = self.rebase_in(git_folder) else { return Vec::new() };
        let Some(tip) = self.staged_commit(git_folder) else { return Vec::new() };

        let mut bases = Vec::new();
        for edit in self.edits_in(rebased) {
            let Some(item) = self.review.item_at(&self.path_of(&edit.name)) else { continue };
            let committed = self.objects().entry_at(tip, &edit.name);
            if self.is_made_from(item, committed, &edit)
                && !self.reverts_edit(committed, &edit)
                && let Some(base) = self.base_with_edit(item, &edit)
            {
                bases.push((item, base));
            }
        }
        bases
    }

    /// Whether a staged file is the `committed` version, or that with further edits. Moving a branch
    /// does not have to touch the files, so it may also be from before the rebase.
    fn is_made_from(&self, item: usize, committed: Option<TreeEntry>, edit: &LiveEdit) -> bool {
        let review = self.review;
        let path = review.path(item);
        if self.is_version(&review.tree, path, committed) {
            return true;
        }
        let Some(before) = self.content_of(path, edit.before) else { return false };
        let Some(committed) = self.content_of(path, committed) else { return false };
        let Some(staged) = review.tree.read_if_readable(path, LARGEST_TEXT) else { return false };
        text::merge(&before, &committed, &staged).is_some_and(|merged| merged == staged)
    }

    /// The recorded base of a file with `edit` made to it. It is `None` if the recorded one has to do.
    fn base_with_edit(&self, item: usize, edit: &LiveEdit) -> Option<RebasedBase> {
        let review = self.review;
        let path = review.path(item);
        let entry = review.entry(item);
        if entry.was_folder() || entry.is_staged_folder() {
            return None;
        }

        let after = self.content_of(path, edit.after);
        let is_live = self.is_version(&review.live, path, edit.after);
        let Some(recorded) = review.stage.saved_base(path, &entry.base) else {
            // A new file has no base, and only that of text is kept.
            let is_new_on_both_sides = entry.base.stat.is_none() && edit.before.is_none();
            return (is_live || is_new_on_both_sides)
                .then_some(RebasedBase { content: after, is_live });
        };

        let before = self.content_of(path, edit.before);
        if before.as_ref() == Some(&recorded) {
            return Some(RebasedBase { content: after, is_live });
        }
        // The base had uncommitted edits, or is newer than some of the live commits.
        let merged = match (&before, &after) {
            (Some(before), Some(after)) => text::merge(before, after, &recorded),
            (None, _) | (_, None) => None,
        };
        match merged {
            Some(merged) if merged == recorded => None,
            Some(merged) if Some(&merged) != after.as_ref() => {
                Some(RebasedBase { content: Some(merged), is_live: false })
            }
            Some(_) => Some(RebasedBase { content: after, is_live }),
            None => is_live.then_some(RebasedBase { content: after, is_live }),
        }
    }

    /// The content of a version, with the line endings that the staged file at `path` has.
    fn content_of(&self, path: &Path, version: Option<TreeEntry>) -> Option<Vec<u8>> {
        let blob = self.objects().blob(&version?.id)?;
        let staged = self.review.staged().read(path, LARGEST_TEXT).unwrap_or_default();
        Some(self.conversion(path).to_file(blob, &[&staged]))
    }
}
