//! The record of what a stage holds.
//!
//! Between runs the manifest is the truth. The stage's tree only supplies content: it has no
//! whiteouts, and nothing in it shuts out its owner. That makes it the same for both methods of
//! staging, and lets a review read it without walking or changing anything. Only in an
//! [unlisted](crate::unlisted) folder does the tree itself say what is staged.

mod conflict;
mod unlisted;

use std::path::Path;

use serde::{Deserialize, Serialize};

pub use self::conflict::Conflict;
pub(crate) use self::unlisted::{Unlisted, UnlistedTrees};
use crate::files::{Digest, FileStat};
use crate::git::{Discarded, RepositoryRecord, StoredId};
use crate::path_map::{PathMap, PathSet};
use crate::rules::Rules;

/// Every change in a stage, with the live version that it was made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The folders that runs were given to stage. Every entry is at or in one.
    #[serde(rename = "roots")]
    pub(crate) roots: PathSet,
    /// The files that runs were given as `--envelope`. Their rules still apply at adoption.
    #[serde(rename = "envelopes")]
    pub(crate) envelopes: PathSet,
    /// The rules that the changes were made under.
    #[serde(rename = "rules", default)]
    pub(crate) rules: Rules,
    /// Each change, and each folder between it and its root.
    #[serde(rename = "entries")]
    pub(crate) entries: PathMap<Entry>,
    /// What the entries do to the refs of live repositories, by the path that each has as a file.
    #[serde(rename = "refs")]
    pub(crate) refs: PathMap<RefChange>,
    /// What else is known of each live repository that has changes, by git directory.
    #[serde(rename = "notes", default)]
    pub(crate) repositories: PathMap<RepositoryRecord>,
    /// The files whose change was discarded while staged commits or an index still had it.
    #[serde(rename = "discarded", default)]
    pub(crate) discarded: PathMap<Discarded>,
    /// The new folders of ignored trees whose content has no entries.
    #[serde(rename = "unlisted", default, skip_serializing_if = "PathMap::is_empty")]
    pub(crate) unlisted: UnlistedTrees,
}

/// The two sides of one path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// What the stage has at the path, or `None` if it deletes the path.
    #[serde(rename = "staged")]
    pub(crate) staged: Option<FileStat>,
    #[serde(rename = "base")]
    pub(crate) base: Base,
}

/// The live side of a path, as the run that first staged it found it. Conflicts are found by
/// comparing this with what is live now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Base {
    /// What was at the path, or `None` if it was free.
    #[serde(rename = "facts", skip_serializing_if = "Option::is_none")]
    pub(crate) stat: Option<FileStat>,
    /// The [identity](FileStat::identity) of the folder that it was in, unless a run made that folder.
    #[serde(rename = "parent", skip_serializing_if = "Option::is_none")]
    pub(crate) parent: Option<u64>,
    /// The digest of its content, where that was worth reading.
    #[serde(rename = "digest", skip_serializing_if = "Option::is_none")]
    pub(crate) digest: Option<Digest>,
    /// Why the other fields cannot be relied on, if they cannot. Then the change is a conflict from the start.
    #[serde(rename = "doubt", skip_serializing_if = "Option::is_none")]
    pub(crate) conflict: Option<Conflict>,
    /// The commit that its working tree had checked out.
    #[serde(rename = "commit", skip_serializing_if = "Option::is_none")]
    pub(crate) commit: Option<StoredId>,
}

/// A change to one git ref. Each value is the content that the ref has as a file, or `None` if there
/// is no such ref.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RefChange {
    /// The value that the run started from.
    #[serde(rename = "base")]
    pub(crate) base: Option<Vec<u8>>,
    /// Whether the run may not have known of `base`. Then only a branch that builds on it can replace it.
    #[serde(rename = "doubted")]
    pub(crate) is_base_uncertain: bool,
    /// The value that the run left.
    #[serde(rename = "staged")]
    pub(crate) staged: Option<Vec<u8>>,
}

impl Entry {
    /// Makes the entry for a live folder that is to stay as it is.
    pub(crate) fn unchanged_folder(live: FileStat) -> Self {
        Self { staged: Some(live), base: Base { stat: Some(live), ..Base::default() } }
    }

    /// Whether this is an unchanged folder, which is listed only for what is in it.
    pub(crate) fn is_unchanged_folder(&self) -> bool {
        // What is in a folder past the limits is not listed, so the folder stands for that change.
        self.is_staged_folder()
            && self.was_folder()
            && !self.changes_mode()
            && self.base.conflict != Some(Conflict::TooDeep)
    }

    /// Whether the path exists on both sides, with different modes.
    pub(crate) fn changes_mode(&self) -> bool {
        let (Some(base), Some(staged)) = (self.base.stat, self.staged) else { return false };
        base.mode != staged.mode
    }

    pub(crate) fn is_staged_folder(&self) -> bool {
        self.staged.is_some_and(|staged| staged.is_folder())
    }

    /// Whether the stage has a regular file at the path.
    pub(crate) fn is_staged_file(&self) -> bool {
        self.staged.is_some_and(|staged| staged.is_file())
    }

    /// Whether the stage has a file, symlink or FIFO at the path.
    pub(crate) fn is_staged_non_folder(&self) -> bool {
        self.staged.is_some_and(|staged| !staged.is_folder())
    }

    /// Whether the staged path shuts out its owner.
    pub(crate) fn is_locked(&self) -> bool {
        self.staged.is_some_and(|staged| staged.locked_mode().is_some())
    }

    /// Whether the path is new, and in no conflict from the start.
    pub(crate) fn is_plain_addition(&self) -> bool {
        self.staged.is_some() && self.base.stat.is_none() && self.base.conflict.is_none()
    }

    /// Whether the base is a folder.
    pub(crate) fn was_folder(&self) -> bool {
        self.base.stat.is_some_and(|base| base.is_folder())
    }
}

impl Manifest {
    /// Adds up the sizes of the staged regular files.
    pub(crate) fn size_of_files(&self) -> u64 {
        let staged = self.entries.iter().filter_map(|(_, entry)| entry.staged);
        let listed: u64 = staged.filter(FileStat::is_file).map(|file| file.size).sum();
        let unlisted: u64 = self.unlisted.iter().map(|(_, tree)| tree.bytes).sum();
        listed + unlisted
    }

    /// Whether anything is staged in `folder`, with an entry or without.
    pub(crate) fn has_content(&self, folder: &Path) -> bool {
        self.entries.has_below(folder) || self.unlisted.has_folder(folder)
    }

    /// Drops the entries in these `folders` of the ignored tree `top`, and keeps their sum. `rules` is the
    /// digest of the rules that have held none of them.
    pub(crate) fn unlist(&mut self, top: &Path, folders: &PathSet, rules: &str) {
        let mut tree = self.unlisted.remove(top).unwrap_or_default();
        self.entries.retain(|path, entry| {
            let is_inside = path.parent().is_some_and(|parent| folders.covers(parent));
            if let Some(staged) = entry.staged.filter(|_| is_inside) {
                tree.add(&staged);
            }
            !is_inside
        });
        tree.folders.retain(|folder, ()| !folders.covers(folder));
        tree.folders.insert_all(folders);
        tree.rules = rules.to_owned();
        self.unlisted.insert(top, tree);
    }

    /// Returns the entry at `path`, unless that is only listed for what is in it.
    pub(crate) fn change_at(&self, path: &Path) -> Option<&Entry> {
        self.entries.get(path).filter(|entry| !entry.is_unchanged_folder())
    }

    /// Lists the changes to the refs of the repository at `folder`, without those of its submodules.
    pub(crate) fn ref_changes_of(&self, folder: &Path) -> Vec<(&Path, &RefChange)> {
        let is_own = |path: &Path| {
            self.repositories.enclosing(path).is_some_and(|(owner, _)| owner == folder)
        };
        self.refs.below(folder).filter(|(path, _)| is_own(path)).collect()
    }

    /// Forgets all that is staged at and in `top`.
    pub(crate) fn remove_tree(&mut self, top: &Path) {
        self.entries.remove_within(top);
        self.refs.remove_within(top);
        self.repositories.remove_within(top);
        self.unlisted.remove_within(top);
    }

    /// Returns a copy that has nothing at or in these `trees`.
    pub(crate) fn without(&self, trees: &PathSet) -> Self {
        let mut copy = Self {
            roots: self.roots.clone(),
            envelopes: self.envelopes.clone(),
            rules: self.rules.clone(),
            entries: self.entries.without(trees),
            refs: self.refs.without(trees),
            repositories: self.repositories.without(trees),
            discarded: self.discarded.clone(),
            unlisted: self.unlisted.clone(),
        };
        copy.drop_dead_ends();
        copy
    }

    /// Whether the nearest entry at or above `path` is a deletion, or anything but a folder. Then a run
    /// sees no live folder at `path`.
    pub(crate) fn hides_folder(&self, path: &Path) -> bool {
        self.entries.enclosing(path).is_some_and(|(_, entry)| !entry.is_staged_folder())
    }

    /// Whether the entry at `path` adds or removes a folder only because of what is in it.
    pub(crate) fn is_implied(&self, path: &Path, entry: &Entry) -> bool {
        (entry.staged.is_none() || entry.base.stat.is_none()) && self.has_content(path)
    }

    /// Drops the unchanged folders that lead to no change, and the roots that hold none.
    pub(crate) fn drop_dead_ends(&mut self) {
        // Going backwards, a folder comes straight after the first entry in it that is kept.
        let mut dead_ends = Vec::new();
        let mut last_kept: Option<&Path> = None;
        for (path, entry) in self.entries.iter().rev() {
            let has_kept_child = last_kept.and_then(Path::parent) == Some(path);
            if entry.is_unchanged_folder() && !has_kept_child {
                dead_ends.push(path.to_owned());
            } else {
                last_kept = Some(path);
            }
        }

        for path in dead_ends {
            self.entries.remove(&path);
        }
        self.roots.retain(|root, ()| self.entries.contains(root));
        self.unlisted.retain(|_, tree| {
            tree.folders.retain(|folder, ()| self.entries.contains(folder));
            !tree.folders.is_empty()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::tests::assert_round_trip;

    #[test]
    fn a_manifest_keeps_its_stored_names() {
        assert_round_trip::<Manifest>(
            r#"{
                "roots": [["/w", null]], "envelopes": [[[47, 255], null]], "rules": [{"version": 1}],
                "entries": [["/w/a", {"staged": null, "base": {
                    "facts": {"kind": "file", "mode": 420, "size": 1, "inode": 2, "born": 3, "modified": 4, "changed": 5},
                    "parent": 6,
                    "digest": "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
                    "doubt": "too-deep",
                    "commit": "0123456789abcdef0123456789abcdef01234567"
                }}]],
                "refs": [["/w/.git/HEAD", {"base": [97], "doubted": true, "staged": null}]],
                "notes": [], "discarded": [],
                "unlisted": [["/w/b", {"folders": [["/w/b/c", null]], "files": 1, "bytes": 2, "rules": "ab"}]]
            }"#,
        );
    }
}
