//! Finds live work that a staged commit or index would revert, without the run ever having seen it.
//!
//! A commit can have the live tip as its parent and still hold older files: those that an earlier run
//! staged, or an index that was copied before the live commit was made. To git that is a plain
//! fast-forward. So for each live commit that a run may have missed, this checks that the staged version
//! of each file still has that commit's edit.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use hardpan_git::{Index, ObjectId, TreeEntry};

use super::Repository;
use crate::git::record::{MissedCommits, StoredId};
use crate::text;

/// How many of the missed commits are tried as the one that a staged commit builds on.
const MOST_MISSED: usize = 200;

/// Paths from the top of a working tree.
pub(super) type FileNames = BTreeSet<Vec<u8>>;

/// How live work that a run missed has changed one file. `None` means that there is no such file.
pub(super) struct LiveEdit {
    pub(super) name: Vec<u8>,
    pub(super) before: Option<TreeEntry>,
    pub(super) after: Option<TreeEntry>,
}

impl Repository<'_> {
    /// The files in which the staged commit `tip` reverts missed work. `replaced` is the commit that it
    /// would take the place of.
    pub(super) fn reverted_by_commit(
        &self,
        tip: ObjectId,
        replaced: Option<ObjectId>,
    ) -> FileNames {
        let objects = self.objects();
        let mut names = FileNames::new();
        for missed in self.record.checkouts.iter().flat_map(|(_, checkout)| &checkout.missed) {
            let Some(built_on) = self.newest_missed_ancestor(tip, missed) else { continue };
            for edit in self.live_edits(missed, built_on) {
                let version = objects.entry_at(tip, &edit.name);
                // If the ref has this version already, the adoption does not change the file.
                let is_unchanged =
                    replaced.is_some_and(|commit| objects.entry_at(commit, &edit.name) == version);
                if !is_unchanged && self.reverts_edit(version, &edit) {
                    names.insert(edit.name);
                }
            }
        }
        names
    }

    /// The newest of the `missed` commits that `tip` builds on. A commit that `tip` does not build on
    /// is not reverted, but only still to be merged.
    fn newest_missed_ancestor(&self, tip: ObjectId, missed: &MissedCommits) -> Option<ObjectId> {
        let objects = self.objects();
        // A ref that is set to a commit which the run saw is no staged commit.
        if self.contains(missed.since.0, tip) {
            return None;
        }
        // `until` is listed on its own too, since a live reset can have taken it back behind `since`.
        let mut candidates = vec![missed.until.0];
        candidates.extend(objects.commits_beyond(missed.until.0, &[missed.since.0]));
        candidates.into_iter().take(MOST_MISSED).find(|&commit| self.contains(tip, commit))
    }

    /// The files in which the index that `git_folder` would get reverts missed work. That index is the
    /// `merged` one if there is one, and otherwise the staged one.
    pub(super) fn reverted_by_index(&self, git_folder: &Path, merged: Option<&[u8]>) -> FileNames {
        let mut names = FileNames::new();
        let Some(checkout) = self.checkout(git_folder) else { return names };
        let mut all_missed = checkout.missed.clone();
        if let Some(missed) = self.live_commits_since_last_run(git_folder) {
            all_missed.push(missed);
        }
        if all_missed.is_empty() {
            return names;
        }

        let path = git_folder.join("index");
        let adopted = if merged.is_some() {
            self.parse_index(&path, merged)
        } else {
            self.staged_index(&path)
        };
        // An index that cannot be read is a conflict already.
        let Some(adopted) = adopted else { return names };
        let Some(live) = self.live_index(&path) else { return names };

        for missed in &all_missed {
            let mut edits = self.live_edits(missed, missed.until.0);
            edits.extend(self.uncommitted_live_edits(missed, git_folder, &live));
            for edit in edits {
                let version = adopted.entry(&edit.name);
                let live_version = live.entry(&edit.name);
                if version != live_version
                    && !self.lacks_edit(live_version, &edit)
                    && self.reverts_edit(version, &edit)
                {
                    names.insert(edit.name);
                }
            }
        }
        names
    }

    /// The live commits since the last run, unless the stage moves that working tree to commits of its own.
    fn live_commits_since_last_run(&self, git_folder: &Path) -> Option<MissedCommits> {
        let live = self.live_refs();
        let is_moved_by_stage = self.has_ref_change(&git_folder.join("HEAD"))
            || live.head_branch(git_folder).is_some_and(|branch| self.has_ref_change(&branch));
        let since = self.final_commit(git_folder)?;
        let until = live.head_commit(git_folder)?;
        if is_moved_by_stage || since == until {
            return None;
        }
        Some(MissedCommits { since: StoredId(since), until: StoredId(until), names: None })
    }

    /// The files whose change was in the index when the run began, which the run has committed, and
    /// which have been taken out of the live index since, as by `git restore --staged`.
    pub(super) fn committed_despite_live_reset(&self, git_folder: &Path) -> FileNames {
        let objects = self.objects();
        let mut names = FileNames::new();
        let Some(live_commit) = self.live_refs().head_commit(git_folder) else { return names };
        let Some(staged_commit) = self.staged_commit(git_folder) else { return names };
        if self.contains(live_commit, staged_commit) {
            return names;
        }

        let path = git_folder.join("index");
        let Some(base_index) = self.base_index(&path) else { return names };
        let Some(live_index) = self.live_index(&path) else { return names };
        let Some(starting_commit) = self.commit_at_start(git_folder) else { return names };

        for name in base_index.differences(&live_index) {
            let is_committed_by_run =
                base_index.entry(name) == objects.entry_at(staged_commit, name);
            let live_version = live_index.entry(name);
            if is_committed_by_run
                && live_version == objects.entry_at(live_commit, name)
                && live_version == objects.entry_at(starting_commit, name)
            {
                names.insert(name.to_vec());
            }
        }
        names
    }

    /// What changed in the missed files, from the commit whose files the run saw up to `commit`.
    fn live_edits(&self, missed: &MissedCommits, commit: ObjectId) -> Vec<LiveEdit> {
        let is_missed = |name: &[u8]| match &missed.names {
            Some(names) => names.enclosing(Path::new(OsStr::from_bytes(name))).is_some(),
            None => true,
        };
        let mut edits = Vec::new();
        // If the earlier commit has been pruned, every file counts as changed. A later one that cannot
        // be read fails the check of the repository.
        let _ = self.objects().compare(Some(missed.since.0), commit, |name, before, after| {
            if is_missed(name) {
                edits.push(LiveEdit { name: name.to_vec(), before, after });
            }
        });
        edits
    }

    /// What has been added to the `live_index` in the missed files, and not committed. The run has not
    /// seen that either.
    fn uncommitted_live_edits(
        &self,
        missed: &MissedCommits,
        git_folder: &Path,
        live_index: &Index,
    ) -> Vec<LiveEdit> {
        let Some(names) = &missed.names else { return Vec::new() };
        let live_commit = self.live_refs().head_commit(git_folder);
        let mut edits = Vec::new();
        for name in names.paths() {
            let name = name.as_os_str().as_bytes();
            let before = live_commit.and_then(|commit| self.objects().entry_at(commit, name));
            let after = live_index.entry(name);
            if after.is_some() && after != before {
                edits.push(LiveEdit { name: name.to_vec(), before, after });
            }
        }
        edits
    }

    /// Whether `version` of a file takes `edit` back, with nobody having decided so.
    pub(super) fn reverts_edit(&self, version: Option<TreeEntry>, edit: &LiveEdit) -> bool {
        !self.keeps_edit(version, edit) && !self.resolves_conflict(version, edit)
    }

    /// Whether a rebase brought `edit` in, and `version` has something else than either side of it. Git
    /// stops at such a place, so whoever rebased has seen the edit, and chosen what to keep.
    fn resolves_conflict(&self, version: Option<TreeEntry>, edit: &LiveEdit) -> bool {
        if version == edit.before || !self.is_rebased_over(&edit.name, edit.after) {
            return false;
        }
        let (Some(before), Some(after), Some(version)) = (edit.before, edit.after, version) else {
            return true;
        };
        let Some([before, after, version]) = self.contents([before, after, version]) else {
            return false;
        };
        version != before && text::merge(&before, &after, &version).is_none()
    }

    /// Whether `version` of a file is sure to be without `edit`, as after a switch to a branch and back.
    fn lacks_edit(&self, version: Option<TreeEntry>, edit: &LiveEdit) -> bool {
        if version == edit.before {
            return true;
        }
        let (Some(before), Some(after), Some(version)) = (edit.before, edit.after, version) else {
            return false;
        };
        if before.mode != after.mode {
            return false;
        }
        let Some([before, after, version]) = self.contents([before, after, version]) else {
            return false;
        };
        // Taking the edit back changes nothing in a file that has no part of it.
        text::merge(&after, &before, &version).is_some_and(|merged| merged == version)
    }

    /// Whether `version` of a file has what `edit` did to it. If that cannot be told, it has not.
    fn keeps_edit(&self, version: Option<TreeEntry>, edit: &LiveEdit) -> bool {
        let (Some(version), Some(after)) = (version, edit.after) else {
            // One side deletes the file, so the other has to as well.
            return version == edit.after;
        };

        let is_mode_edited = edit.before.is_some_and(|before| before.mode != after.mode);
        if is_mode_edited && version.mode != after.mode {
            return false;
        }
        let is_content_edited = edit.before.is_none_or(|before| before.id != after.id);
        if !is_content_edited || version.id == after.id {
            return true;
        }

        let blob = |entry: TreeEntry| self.objects().blob(&entry.id);
        let before = match edit.before {
            Some(before) => blob(before),
            None => Some(Vec::new()),
        };
        let Some(before) = before else { return false };
        let Some(after) = blob(after) else { return false };
        let Some(version) = blob(version) else { return false };
        match text::merge(&before, &after, &version) {
            // Merging in an edit that is there already changes nothing.
            Some(merged) => merged == version,
            None => text::is_text(&after) && has_same_lines_changed(&before, &after, &version),
        }
    }

    /// Reads three versions of a file. Returns `None` unless each of them can be read.
    fn contents(&self, versions: [TreeEntry; 3]) -> Option<[Vec<u8>; 3]> {
        let [first, second, third] = versions.map(|version| self.objects().blob(&version.id));
        Some([first?, second?, third?])
    }
}

/// How often one line occurs in each of three versions of a file.
#[derive(Default)]
struct LineCount {
    before: usize,
    after: usize,
    version: usize,
}

/// Whether `version` has every line that `after` gained, and none that it lost. This covers an edit
/// right beside the live one, which does not merge.
fn has_same_lines_changed(before: &[u8], after: &[u8], version: &[u8]) -> bool {
    let mut counts = HashMap::<&[u8], LineCount>::new();
    for line in before.lines_with_terminator() {
        counts.entry(line).or_default().before += 1;
    }
    for line in after.lines_with_terminator() {
        counts.entry(line).or_default().after += 1;
    }
    for line in version.lines_with_terminator() {
        counts.entry(line).or_default().version += 1;
    }

    counts.retain(|_, count| count.before != count.after);
    let is_kept = |count: &LineCount| {
        let was_gained = count.after > count.before;
        if was_gained { count.version >= count.after } else { count.version <= count.after }
    };
    // An edit that only reorders lines cannot be found by counting them.
    !counts.is_empty() && counts.values().all(is_kept)
}
