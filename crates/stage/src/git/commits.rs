//! The commits that a stage adds to a repository, for review.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_git::{ObjectId, TreeEntry};
use hardpan_host::LARGE_FILE;

use super::refs::object_in;
use super::{Presence, Repository, Role};
use crate::files::Tree;
use crate::patch::Blob;
use crate::patch::Patch;

/// The most commits that are listed for one repository.
const MOST_COMMITS: usize = 1000;
/// Past this much content in one repository's patches, further files are only named.
const MOST_SHOWN_BYTES: usize = 64 << 20;

/// A commit that is staged.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Commit {
    /// Its full name, in hex.
    pub id: String,
    /// Such as `A Tester <tester@example.com>`.
    pub author: String,
    /// The whole message.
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

impl Repository<'_> {
    pub(crate) fn commits(&self) -> Vec<Commit> {
        self.new_commits().into_iter().filter_map(|id| self.describe(id)).collect()
    }

    pub(crate) fn history(&self) -> History {
        let objects = self.objects();
        let mut budget = MOST_SHOWN_BYTES;
        let mut history = History::default();
        for id in self.new_commits() {
            let parents = objects.parents(id);
            let mut patches = Vec::new();
            // A commit that cannot be read whole is never adopted, and the conflict says why.
            let _ = objects.compare(parents.first().copied(), id, |name, old, new| {
                let is_merged_in =
                    parents.iter().skip(1).any(|&other| objects.entry_at(other, name) == new);
                if !is_merged_in {
                    patches.extend(self.patch(name, old, new, &mut budget));
                }
            });
            patches.sort_by(|one, other| one.header.cmp(&other.header));
            history.commits.extend(self.describe(id).map(|commit| (commit, patches)));
        }
        for (_, path, _) in self.members(Role::Index) {
            history.index.extend(self.index_patches(path, &mut budget));
        }
        history
    }

    fn describe(&self, id: ObjectId) -> Option<Commit> {
        let (author, message) = self.objects().author_and_message(id)?;
        Some(Commit { id: id.to_string(), author, message })
    }

    /// Those of every ref but the remote ones, which a fetch can move by thousands.
    fn new_commits(&self) -> Vec<ObjectId> {
        let mut tips = Vec::new();
        if self.presence == Presence::New {
            // Refs that cannot be read hold the repository, with that reason.
            let refs = self.new_refs().unwrap_or_default();
            let remotes = self.folder.join(super::REMOTES);
            let fetched =
                Vec::from_iter(refs.below(&remotes).filter_map(|(_, tip)| object_in(Some(tip))));
            tips.extend(refs.tips().into_iter().map(|tip| (tip, fetched.clone())));
        }
        let live = self.live_refs();
        for (path, change) in self.ref_changes() {
            let Some(tip) = object_in(change.staged.as_ref()) else { continue };
            if !self.is_remote(path) && !self.is_root_ref(path) {
                let base = object_in(change.base.as_ref()).filter(|_| self.is_branch(path));
                tips.push((
                    self.objects().peel(tip),
                    base.map_or_else(|| live.heads(), |base| vec![base]),
                ));
            }
        }
        tips.extend(self.new_stashes().into_iter().map(|stash| (stash, live.heads())));
        let mut seen = HashSet::new();
        let commits =
            tips.iter().flat_map(|(tip, known)| self.objects().commits_beyond(*tip, known));
        commits.filter(|&id| seen.insert(id)).take(MOST_COMMITS).collect()
    }

    fn index_patches(&self, path: &Path, budget: &mut usize) -> Vec<Patch> {
        let indexes = self.index(self.staged_file(path)).zip(self.base_index(path));
        let Some((staged, base)) = indexes else { return Vec::new() };
        let commit = path.parent().and_then(|git_folder| self.staged_commit(git_folder));
        let mut patches = Vec::new();
        for name in base.differences(&staged).into_iter().filter(|name| !staged.is_unmerged(name)) {
            let committed = commit.and_then(|commit| self.objects().entry_at(commit, name));
            patches.extend(self.patch(name, committed, staged.entry(name), budget));
        }
        patches
    }

    /// `None` if there is no change, or the file's own patch shows just this one.
    fn patch(
        &self,
        name: &[u8],
        old: Option<TreeEntry>,
        new: Option<TreeEntry>,
        budget: &mut usize,
    ) -> Option<Patch> {
        if old == new || self.is_shown(name, old, new) {
            return None;
        }
        let mut blob = |entry: TreeEntry| {
            let content = match () {
                () if entry.is_submodule() => {
                    Some(format!("Subproject commit {}\n", entry.id).into_bytes())
                }
                () if *budget == 0 => None,
                () => self.objects().blob(&entry.id),
            };
            *budget = budget.saturating_sub(content.as_ref().map_or(0, Vec::len));
            Blob { mode: entry.mode, content }
        };
        let old = old.map(&mut blob);
        let new = new.map(&mut blob);
        Some(Patch::of_blobs(name, old, new, self.format.hash))
    }

    fn is_shown(&self, name: &[u8], old: Option<TreeEntry>, new: Option<TreeEntry>) -> bool {
        let review = self.review;
        let path = self.working_tree().join(OsStr::from_bytes(name));
        let Some(item) = review.item_at(&path).filter(|&item| review.items[item].tree().is_none())
        else {
            return false;
        };
        let base = self.base_id(item, LARGE_FILE);
        base == old.map(|entry| entry.id) && self.is_version(&review.tree, &path, new)
    }

    /// Whether git would record the file at `path` in `tree` as `version`.
    pub(super) fn is_version(&self, tree: &Tree, path: &Path, version: Option<TreeEntry>) -> bool {
        let Some(version) = version else { return !tree.has(path) };
        let Ok(Some(stat)) = tree.stat(path) else { return false };
        let mode = match stat.kind {
            crate::Kind::Link => super::LINK,
            _ if stat.mode & 0o100 != 0 => 0o100_755,
            _ => 0o100_644,
        };
        let is_same =
            |content: Vec<u8>| hardpan_git::blob_id(self.format.hash, &content) == version.id;
        mode == version.mode
            && tree.read(path, crate::text::LARGEST_TEXT).ok().flatten().is_some_and(is_same)
    }
}
