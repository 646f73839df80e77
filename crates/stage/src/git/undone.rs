//! Finds live work that a staged commit would take back without the run ever having seen it.
//!
//! A commit can have the live tip as its parent and still hold older files: those that an earlier run
//! staged, or an index that was copied before the live commit was made.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use hardpan_git::{ObjectId, TreeEntry};

use super::Repository;
use super::notes::{Missed, StoredId};
use crate::path_map::PathSet;
use crate::text;

/// How many of the missed commits are tried as the one that a staged commit builds on.
const MOST_MISSED: usize = 200;

/// Paths from the top of a working tree.
pub(super) type Names = BTreeSet<Vec<u8>>;

/// How a live commit that was missed changed one file.
struct Edit {
    name: Vec<u8>,
    before: Option<TreeEntry>,
    after: Option<TreeEntry>,
}

impl Repository<'_> {
    /// The files in which the staged commit `tip` undoes missed work. `base` is the commit that it
    /// would take the place of.
    pub(super) fn undone_by_commit(&self, tip: ObjectId, base: Option<ObjectId>) -> Names {
        let objects = self.objects();
        let mut names = Names::new();
        for missed in self.notes.checkouts.iter().flat_map(|(_, checkout)| &checkout.missed) {
            // A ref that is set to a commit which the run saw is no staged commit.
            if objects.contains(missed.since.0, tip) {
                continue;
            }
            let mut passed = vec![missed.until.0];
            passed.extend(objects.commits_beyond(missed.until.0, &[missed.since.0]));
            passed.truncate(MOST_MISSED);
            let Some(built_on) = passed.into_iter().find(|&commit| objects.contains(tip, commit))
            else {
                continue;
            };
            for edit in self.edits(missed, built_on) {
                let version = objects.entry_at(tip, &edit.name);
                let is_as_it_is =
                    base.is_some_and(|base| objects.entry_at(base, &edit.name) == version);
                if !is_as_it_is && !self.keeps(version, &edit) {
                    names.insert(edit.name);
                }
            }
        }
        names
    }

    /// The files in which `merged`, the index that `git_folder` would get, undoes missed work.
    pub(super) fn undone_by_index(&self, git_folder: &Path, merged: Option<Vec<u8>>) -> Names {
        let mut missed = self
            .notes
            .checkouts
            .get(git_folder)
            .map(|checkout| checkout.missed.clone())
            .unwrap_or_default();
        missed.extend(self.committed_since(git_folder));
        if missed.is_empty() {
            return Names::new();
        }
        let path = git_folder.join("index");
        let staged = self.index(merged.or_else(|| self.staged_file(&path)));
        // An index that cannot be read is a conflict already.
        let Some((staged, live)) = staged.zip(self.index(self.live_file(&path))) else {
            return Names::new();
        };
        let mut edits =
            Vec::from_iter(missed.iter().flat_map(|missed| self.edits(missed, missed.until.0)));
        // What was added live, and not committed, is just as unseen.
        let head = self.live_refs().commit_of(git_folder);
        for name in missed.iter().flat_map(|missed| &missed.names).flat_map(PathSet::paths) {
            let name = name.as_os_str().as_bytes();
            let before = head.and_then(|head| self.objects().entry_at(head, name));
            let after = live.entry(name).filter(|after| Some(*after) != before);
            edits.extend(after.map(|_| Edit { name: name.to_vec(), before, after }));
        }
        let undone = edits.into_iter().filter(|edit| {
            let version = staged.entry(&edit.name);
            version != live.entry(&edit.name) && !self.keeps(version, edit)
        });
        undone.map(|edit| edit.name).collect()
    }

    /// The live commits since the last run, unless the stage moves that working tree to commits of its own.
    fn committed_since(&self, git_folder: &Path) -> Option<Missed> {
        let live = self.live_refs();
        let changes = &self.review.stage.manifest.refs;
        let head = git_folder.join("HEAD");
        let is_moved = changes.contains(&head)
            || live.branch_of(git_folder).is_some_and(|branch| changes.contains(&branch));
        let since = self.notes.checkouts.get(git_folder)?.commit?;
        let until = StoredId(live.commit_of(git_folder)?);
        (!is_moved && since != until).then_some(Missed { since, until, names: None })
    }

    /// The files that were in the index when the run began, which it has committed, and which have been
    /// taken out of the live index since.
    pub(super) fn withdrawn(&self, git_folder: &Path) -> Names {
        let path = git_folder.join("index");
        let commits = self.live_refs().commit_of(git_folder).zip(self.staged_commit(git_folder));
        let Some((live_commit, staged_commit)) =
            commits.filter(|(live, staged)| !self.objects().contains(*live, *staged))
        else {
            return Names::new();
        };
        let base = self.base_index(&path);
        let Some((base, live)) = base.zip(self.index(self.live_file(&path))) else {
            return Names::new();
        };
        let began_on = self.commit_at_start(git_folder);
        let in_commit = |commit, name| self.objects().entry_at(commit, name);
        let withdrawn = base.differences(&live).into_iter().filter(|name| {
            base.entry(name) == in_commit(staged_commit, name)
                && live.entry(name) == in_commit(live_commit, name)
                && began_on.is_some_and(|commit| live.entry(name) == in_commit(commit, name))
        });
        withdrawn.map(<[u8]>::to_vec).collect()
    }

    /// What changed from the commit whose files the run saw, up to `commit`.
    fn edits(&self, missed: &Missed, commit: ObjectId) -> Vec<Edit> {
        let mut edits = Vec::new();
        let is_missed = |name: &[u8]| {
            let name = Path::new(std::ffi::OsStr::from_bytes(name));
            missed.names.as_ref().is_none_or(|names| names.enclosing(name).is_some())
        };
        // If the earlier commit has been pruned, every file counts as changed. A later one that cannot
        // be read fails the check of the repository.
        let _ = self.objects().compare(Some(missed.since.0), commit, |name, before, after| {
            if is_missed(name) {
                edits.push(Edit { name: name.to_vec(), before, after });
            }
        });
        edits
    }

    /// Whether `version` of a file has what `edit` did to it.
    fn keeps(&self, version: Option<TreeEntry>, edit: &Edit) -> bool {
        let Some((version, after)) = version.zip(edit.after) else { return version == edit.after };
        let is_remoded = edit.before.is_some_and(|before| before.mode != after.mode);
        if is_remoded && version.mode != after.mode {
            return false;
        }
        if version.id == after.id || edit.before.is_some_and(|before| before.id == after.id) {
            return true;
        }
        let blob = |entry: TreeEntry| self.objects().blob(&entry.id);
        let sides = (edit.before.map_or(Some(Vec::new()), blob), blob(after), blob(version));
        let (Some(before), Some(after), Some(version)) = sides else { return false };
        match text::merge(&before, &after, &version) {
            Some(merged) => merged == version,
            None => text::is_text(&after) && has_same_lines_changed(&before, &after, &version),
        }
    }
}

/// Whether `version` has every line that `after` gained, and none that it lost. This covers an edit
/// right beside the live one, which does not merge.
fn has_same_lines_changed(before: &[u8], after: &[u8], version: &[u8]) -> bool {
    let mut counts = HashMap::<&[u8], [usize; 3]>::new();
    for (side, content) in [before, after, version].into_iter().enumerate() {
        for line in content.lines_with_terminator() {
            counts.entry(line).or_default()[side] += 1;
        }
    }
    let mut changed = counts.into_values().filter(|[before, after, _]| before != after).peekable();
    changed.peek().is_some()
        && changed.all(
            |[before, after, version]| {
                if after > before { version >= after } else { version <= after }
            },
        )
}
