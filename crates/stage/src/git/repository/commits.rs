//! Lists the commits that a stage adds to a repository, with their patches.
//!
//! A commit can hold other content than the staged files do, so a review has to show it too.

use std::collections::HashSet;
use std::path::Path;
use std::rc::Rc;

use hardpan_git::{ObjectId, TreeEntry};
use hardpan_host::LARGE_FILE;

use super::Repository;
use crate::git::layout::{REMOTES, Role};
use crate::git::repositories::Presence;
use crate::patch::{Blob, Patch};

/// The most commits that are listed for one repository.
const MOST_COMMITS: usize = 1000;
/// Past this much content in one repository's patches, further files are only named.
const MOST_SHOWN_BYTES: usize = 64 << 20;

/// A commit that is staged.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Commit {
    /// Its full id, in hex.
    pub id: String,
    /// Its author, such as `A Tester <tester@example.com>`.
    pub author: String,
    /// Its whole message.
    pub message: String,
}

/// What a repository's staged commits and index change, beyond what the files' patches show.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct History {
    /// The new commits, each ref's newest first.
    pub commits: Vec<(Commit, Vec<Patch>)>,
    /// What has been added to the index, and not committed.
    pub index: Vec<Patch>,
}

/// The commits that `tip` leads to and `known` do not.
struct CommitRange {
    tip: ObjectId,
    known: Rc<[ObjectId]>,
}

impl Repository<'_> {
    /// The commits that the stage adds.
    pub(crate) fn commits(&self) -> Vec<Commit> {
        self.new_commits().into_iter().filter_map(|id| self.describe_commit(id)).collect()
    }

    /// The commits that the stage adds with their patches, and the patches of its indexes.
    pub(crate) fn history(&self) -> History {
        let mut bytes_left = MOST_SHOWN_BYTES;
        let mut history = History::default();
        for id in self.new_commits() {
            let patches = self.commit_patches(id, &mut bytes_left);
            if let Some(commit) = self.describe_commit(id) {
                history.commits.push((commit, patches));
            }
        }
        for index in self.files_with(Role::Index) {
            history.index.extend(self.index_patches(index.path, &mut bytes_left));
        }
        history
    }

    fn describe_commit(&self, id: ObjectId) -> Option<Commit> {
        let (author, message) = self.objects().author_and_message(id)?;
        Some(Commit { id: id.to_string(), author, message })
    }

    fn new_commits(&self) -> Vec<ObjectId> {
        let mut commits = Vec::new();
        let mut seen = HashSet::new();
        for alike in self.new_ranges().chunk_by(|one, other| one.known == other.known) {
            // Of thousands of new refs, most add no commit to the list. One walk finds those that do.
            let tips: Vec<_> = alike.iter().map(|range| range.tip).collect();
            let beyond = self.objects().commits_of_all_beyond(&tips, &alike[0].known);
            let mut unlisted: HashSet<_> = beyond.into_iter().collect();

            for range in alike {
                if !unlisted.contains(&range.tip) {
                    continue;
                }
                for id in self.objects().commits_beyond(range.tip, &range.known) {
                    unlisted.remove(&id);
                    let is_new = seen.insert(id);
                    if is_new {
                        commits.push(id);
                    }
                    if commits.len() == MOST_COMMITS {
                        return commits;
                    }
                }
            }
        }
        commits
    }

    /// What the stage adds to each ref but the remote ones, which a fetch can move by thousands.
    fn new_ranges(&self) -> Vec<CommitRange> {
        let mut ranges = Vec::new();
        // Refs that cannot be read hold the repository, with that reason.
        if self.presence() == Presence::New
            && let Ok(refs) = self.refs_of_new_repository()
        {
            let fetched: Rc<[_]> = refs.objects_under(REMOTES).into();
            for tip in refs.local_tips() {
                ranges.push(CommitRange { tip, known: fetched.clone() });
            }
        }

        let live_heads: Rc<[_]> = self.live_refs().head_commits().into();
        for (path, change) in self.ref_changes() {
            let Some(tip) = change.staged_object() else { continue };
            if !self.can_hold_work(path) {
                continue;
            }
            let known = match change.base_object() {
                Some(base) if self.is_branch(path) => Rc::from([base]),
                Some(_) | None => live_heads.clone(),
            };
            ranges.push(CommitRange { tip: self.objects().peel(tip), known });
        }
        for stash in self.new_stashes() {
            ranges.push(CommitRange { tip: stash, known: live_heads.clone() });
        }
        ranges
    }

    fn commit_patches(&self, commit: ObjectId, bytes_left: &mut usize) -> Vec<Patch> {
        let objects = self.objects();
        let parents = objects.parents(commit);
        let mut patches = Vec::new();
        // A commit that cannot be read whole is never adopted, and the conflict says why.
        let _ = objects.compare(parents.first().copied(), commit, |name, old, new| {
            // Like `git show`, this leaves out what a merge takes unchanged from another parent.
            let mut other_parents = parents.iter().skip(1);
            let is_merged_in = other_parents.any(|&other| objects.entry_at(other, name) == new);
            if !is_merged_in && let Some(patch) = self.patch(name, old, new, bytes_left) {
                patches.push(patch);
            }
        });
        patches.sort_by(|one, other| one.header.cmp(&other.header));
        patches
    }

    /// What `git diff --cached` would show in the stage, for the entries that runs have changed.
    fn index_patches(&self, path: &Path, bytes_left: &mut usize) -> Vec<Patch> {
        let Some(staged) = self.staged_index(path) else { return Vec::new() };
        let Some(base) = self.base_index(path) else { return Vec::new() };
        let commit = path.parent().and_then(|git_folder| self.staged_commit(git_folder));

        let mut patches = Vec::new();
        for name in base.differences(&staged) {
            if staged.is_unmerged(name) {
                continue;
            }
            let committed = commit.and_then(|commit| self.objects().entry_at(commit, name));
            if let Some(patch) = self.patch(name, committed, staged.entry(name), bytes_left) {
                patches.push(patch);
            }
        }
        patches
    }

    /// The patch from `old` to `new`. It is `None` if they are the same, or if the staged file's own
    /// patch shows just this change.
    fn patch(
        &self,
        name: &[u8],
        old: Option<TreeEntry>,
        new: Option<TreeEntry>,
        bytes_left: &mut usize,
    ) -> Option<Patch> {
        if old == new || self.is_shown_as_file(name, old, new) {
            return None;
        }
        let old = old.map(|entry| self.read_blob(entry, bytes_left));
        let new = new.map(|entry| self.read_blob(entry, bytes_left));
        Some(Patch::of_blobs(name, old, new, self.format.hash, self.review.style))
    }

    /// Reads one side of a patch, and takes its size off `bytes_left`.
    fn read_blob(&self, entry: TreeEntry, bytes_left: &mut usize) -> Blob {
        let content = if entry.is_submodule() {
            // This is how `git diff` shows one.
            Some(format!("Subproject commit {}\n", entry.id).into_bytes())
        } else if *bytes_left > 0 {
            self.objects().blob(&entry.id)
        } else {
            None
        };
        if let Some(content) = &content {
            *bytes_left = bytes_left.saturating_sub(content.len());
        }
        Blob { mode: entry.mode, content }
    }

    /// Whether the review has a patch of the file `name` that goes from `old` to `new`.
    fn is_shown_as_file(
        &self,
        name: &[u8],
        old: Option<TreeEntry>,
        new: Option<TreeEntry>,
    ) -> bool {
        let path = self.path_of(name);
        let Some(item) = self.review.item_at(&path) else { return false };
        // A file that is shown with its whole folder has no patch of its own.
        if self.review.items[item].tree().is_some() {
            return false;
        }
        self.is_made_from_version(item, old, LARGE_FILE)
            && self.is_version(&self.review.tree, &path, new)
    }
}
