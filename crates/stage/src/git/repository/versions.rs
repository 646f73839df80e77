//! Goes through every version of a file that a repository's staged commits, stashes and indexes bring.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use hardpan_git::{Fault, Index, ObjectId, TreeEntry, reflog};

use super::Repository;
use crate::git::layout::{Role, STASH};
use crate::git::refs::object_in;
use crate::git::repositories::Presence;

/// In a new repository, commits past this many are looked at only as far as the tips' trees show them.
const MOST_NEW_COMMITS: usize = 2000;

const UNREADABLE_COMMITS: &str =
    "hardpan cannot read its commits, to see whether they carry a held path";
const PARTIAL_INDEX: &str =
    "hardpan cannot read all of its index, to see whether it carries a held path";

/// One file, as one commit or index has it.
pub(super) struct Version<'a> {
    /// The file's path from the top of the working tree.
    pub(super) name: &'a [u8],
    /// Its content and mode, or `None` if it is deleted there.
    pub(super) entry: Option<TreeEntry>,
    /// Whether it is at a tip or in an index, rather than in a commit on the way to a tip.
    pub(super) is_final: bool,
    /// Says whether the same commit or index has something under another name.
    pub(super) has: &'a dyn Fn(&[u8]) -> bool,
}

/// Two commits to compare. Without an `old` one, all files of the `new` one count.
#[derive(Clone, Copy)]
struct Diff {
    old: Option<ObjectId>,
    new: ObjectId,
}

/// The commits that the stage brings.
struct NewHistory {
    /// Each commit that an everyday command could check out, against the one that it replaces.
    tips: Vec<Diff>,
    /// Commits whose history is not the run's work.
    known: Vec<ObjectId>,
    /// How many of the commits on the way to the tips are looked at.
    most_commits: usize,
}

impl Repository<'_> {
    /// Calls `visit` for each version that differs from the one before it. The error says what could
    /// not be read.
    pub(super) fn visit_versions(
        &self,
        visit: &mut dyn FnMut(Version),
    ) -> Result<(), &'static str> {
        let NewHistory { mut tips, known, most_commits } = match self.presence() {
            Presence::New => self.history_of_new_repository().map_err(|_| UNREADABLE_COMMITS)?,
            Presence::Both | Presence::Deleted => self.history_of_live_repository(),
        };
        tips.extend(self.tips_of_unfinished_operations());
        for &tip in &tips {
            self.visit_diff(tip, true, visit)?;
        }

        let commits = tips.iter().flat_map(|tip| self.objects().commits_beyond(tip.new, &known));
        let commits: BTreeSet<_> = commits.take(most_commits).collect();
        for commit in commits {
            self.visit_diff(self.diff_with_parent(commit), false, visit)?;
        }

        for index in self.files_with(Role::Index) {
            self.visit_index(index.path, visit)?;
        }
        Ok(())
    }

    fn visit_diff(
        &self,
        diff: Diff,
        is_final: bool,
        visit: &mut dyn FnMut(Version),
    ) -> Result<(), &'static str> {
        let objects = self.objects();
        let has = &|name: &[u8]| objects.entry_at(diff.new, name).is_some();
        let compared = objects.compare(diff.old, diff.new, |name, _old, entry| {
            visit(Version { name, entry, is_final, has });
        });
        match compared {
            Ok(()) => Ok(()),
            Err(Fault::TooLarge | Fault::Ambiguous(_)) => Err(UNREADABLE_COMMITS),
            // A live repository refuses damage at adoption, and says what it is. A new one is adopted
            // without that check.
            Err(Fault::Missing(_) | Fault::Corrupt(_) | Fault::CorruptPack) => {
                match self.presence() {
                    Presence::Both | Presence::Deleted => Ok(()),
                    Presence::New => Err(UNREADABLE_COMMITS),
                }
            }
        }
    }

    /// Visits each entry in which the staged index at `path` differs from the live one.
    fn visit_index(&self, path: &Path, visit: &mut dyn FnMut(Version)) -> Result<(), &'static str> {
        // Git can take nothing from a corrupt index.
        let Some(staged) = self.staged_index(path) else { return Ok(()) };
        if staged.is_split() {
            return Err(PARTIAL_INDEX);
        }
        // Against a corrupt live index, every entry counts.
        let live = self.live_index(path).unwrap_or_else(|| Index::empty(self.format.hash));

        let has = &|name: &[u8]| staged.tracks(name);
        let changed = BTreeSet::from_iter(live.differences(&staged));
        // A sparse index has one entry for a whole folder.
        let is_folder =
            |index: &Index, name| index.entry(name).is_some_and(|entry| entry.is_tree());
        if changed.iter().any(|name| is_folder(&staged, name) || is_folder(&live, name)) {
            return Err(PARTIAL_INDEX);
        }
        for (name, entry) in staged.entries() {
            if changed.contains(name) {
                visit(Version { name, entry: Some(entry), is_final: true, has });
            }
        }
        for name in changed {
            if !staged.tracks(name) {
                visit(Version { name, entry: None, is_final: true, has });
            }
        }
        Ok(())
    }

    fn diff_with_parent(&self, commit: ObjectId) -> Diff {
        Diff { old: self.first_parent(commit), new: commit }
    }

    /// The commit that a new ref is compared with: the main working tree's, if that has one.
    fn last_live_head(&self) -> Option<ObjectId> {
        self.live_refs().head_commits().pop()
    }

    fn history_of_live_repository(&self) -> NewHistory {
        let live_head = self.last_live_head();
        let mut tips = Vec::new();
        for (path, change) in self.ref_changes() {
            if self.is_local(path)
                && let Some(new) = change.staged_object()
            {
                tips.push(Diff { old: change.base_object().or(live_head), new });
            }
        }
        for stash in self.new_stashes() {
            tips.push(self.diff_with_parent(stash));
        }
        NewHistory { tips, known: self.live_refs().local_tips(), most_commits: usize::MAX }
    }

    fn history_of_new_repository(&self) -> io::Result<NewHistory> {
        let refs = self.refs_of_new_repository()?;
        let mut tips = Vec::new();
        let mut known = Vec::new();
        for path in refs.paths() {
            let Some(id) = refs.object_at(path) else { continue };
            if self.is_local(path) {
                tips.push(Diff { old: None, new: id });
            } else if !self.is_pseudoref(path) {
                // A clone brings its remote branches and tags along.
                known.push(id);
            }
        }
        for line in refs.reflog(&self.common_folder.join(STASH)) {
            if let Some(stash) = reflog::object(&line) {
                tips.push(self.diff_with_parent(stash));
            }
        }
        Ok(NewHistory { tips, known, most_commits: MOST_NEW_COMMITS })
    }

    /// The commits that git checks out when an operation that is under way ends, or is given up.
    fn tips_of_unfinished_operations(&self) -> Vec<Diff> {
        let mut tips = Vec::new();
        // `--autostash` applies this stash at the end.
        for stash in self.commits_noted_in(&["autostash", "MERGE_AUTOSTASH"]) {
            tips.push(self.diff_with_parent(stash));
        }
        // `--abort` goes back to this commit.
        let live_head = self.last_live_head();
        for start in self.commits_noted_in(&["orig-head", "sequencer/head"]) {
            tips.push(Diff { old: live_head, new: start });
        }
        tips
    }

    /// The commits that are named by the staged files and refs whose paths have one of these `endings`.
    fn commits_noted_in(&self, endings: &[&str]) -> Vec<ObjectId> {
        let is_wanted = |path: &Path| endings.iter().any(|ending| path.ends_with(ending));
        let files = self.files_with(Role::Other).filter(|file| is_wanted(file.path));
        let in_files = files.filter_map(|file| object_in(self.staged_file(file.path).as_ref()));
        let refs = self.ref_changes().filter(|(path, _)| is_wanted(path));
        let in_refs = refs.filter_map(|(_, change)| change.staged_object());
        in_files.chain(in_refs).collect()
    }
}
