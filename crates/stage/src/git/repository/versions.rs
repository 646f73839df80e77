//! Goes through every version of a file that a repository's staged commits, stashes and indexes bring.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use hardpan_git::{Index, ObjectId, TreeEntry, reflog};

use super::Repository;
use super::walks::{Matters, NewHistory, Unreadable};
use crate::git::layout::{Role, STASH};
use crate::git::record::StoredId;
use crate::git::refs::object_in;
use crate::git::repositories::Presence;
use crate::git::walk_cache::{ChangedFile, Diff};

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

impl Repository<'_> {
    /// Calls `visit` for each version that differs from the one before it. Those that `matters` does not
    /// pick may be left out. The error says what could not be read.
    pub(super) fn visit_versions(
        &self,
        matters: Matters,
        visit: &mut dyn FnMut(Version),
    ) -> Result<(), &'static str> {
        let mut history = match self.presence() {
            Presence::New => self.history_of_new_repository().map_err(|_| UNREADABLE_COMMITS)?,
            Presence::Both | Presence::Deleted => self.history_of_live_repository(),
        };
        history.tips.extend(self.tips_of_unfinished_operations());

        let visited = self.with_changed_files(&history, matters, |files| {
            for file in &files.at_tips {
                self.visit_changed_file(file, true, visit);
            }
            for file in &files.on_the_way {
                self.visit_changed_file(file, false, visit);
            }
        });
        visited.map_err(|Unreadable| UNREADABLE_COMMITS)?;
        self.save_walks();

        for index in self.files_with(Role::Index) {
            self.visit_index(index.path, visit)?;
        }
        Ok(())
    }

    fn visit_changed_file(
        &self,
        file: &ChangedFile,
        is_final: bool,
        visit: &mut dyn FnMut(Version),
    ) {
        let has = &|name: &[u8]| self.objects().entry_at(file.diff.new.0, name).is_some();
        let entry = file.version.map(|(StoredId(id), mode)| TreeEntry { id, mode });
        visit(Version { name: &file.name.0, entry, is_final, has });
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

    /// The commit that a new ref is compared with: the main working tree's, if that has one.
    fn last_live_head(&self) -> Option<ObjectId> {
        self.live_refs().head_commits().pop()
    }

    fn history_of_live_repository(&self) -> NewHistory {
        let live_head = self.last_live_head();
        let mut tips = BTreeSet::new();
        for (path, change) in self.ref_changes() {
            if self.is_local(path)
                && let Some(new) = change.staged_object()
            {
                let old = change.base_object().or(live_head);
                tips.insert(Diff { old: old.map(StoredId), new: StoredId(new) });
            }
        }
        for stash in self.new_stashes() {
            tips.insert(self.diff_with_parent(stash));
        }
        NewHistory { tips, known: self.live_refs().local_tips(), most_commits: None }
    }

    fn history_of_new_repository(&self) -> io::Result<NewHistory> {
        let refs = self.refs_of_new_repository()?;
        let mut tips = BTreeSet::new();
        let mut known = Vec::new();
        for path in refs.paths() {
            let Some(id) = refs.object_at(path) else { continue };
            if self.is_local(path) {
                tips.insert(Diff { old: None, new: StoredId(id) });
            } else if !self.is_pseudoref(path) {
                // A clone brings its remote branches and tags along.
                known.push(id);
            }
        }
        for line in refs.reflog(&self.common_folder.join(STASH)) {
            if let Some(stash) = reflog::object(&line) {
                tips.insert(self.diff_with_parent(stash));
            }
        }
        Ok(NewHistory { tips, known, most_commits: Some(MOST_NEW_COMMITS) })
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
            tips.push(Diff { old: live_head.map(StoredId), new: StoredId(start) });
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
