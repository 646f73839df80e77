//! Finds the held and the discarded files that a repository's staged commits, stashes and indexes carry.
//!
//! Leaving a file out of an adoption would be no use if the next `git checkout` or `git stash pop` made
//! it. So such a repository is held too.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_git::TreeEntry;
use hardpan_git::refs::Target;

use super::Repository;
use super::versions::Version;
use crate::files::Kind;
use crate::git::layout::{Role, role};
use crate::git::record::{Discarded, StoredId, StoredVersion};
use crate::git::repositories::Presence;
use crate::mark::{CarriedPath, Judge, Subject};
use crate::path_map::PathMap;
use crate::text::LARGEST_TEXT;

/// How many live tips are asked whether they have a version of a held file already.
const MOST_LIVE_TIPS: usize = 50;

/// The versions that one held file has in the stage. `None` is a deletion.
#[derive(Default)]
struct HeldVersions {
    /// Those at a tip or in an index.
    at_tips: BTreeSet<Option<TreeEntry>>,
    /// Those in the commits on the way to a tip.
    on_the_way: BTreeSet<Option<TreeEntry>>,
}

impl Repository<'_> {
    /// The paths for which the repository is held. An error is a reason to hold it that adopting a
    /// path cannot lift.
    pub(crate) fn carried(&self, judge: Judge) -> Result<Vec<CarriedPath>, &'static str> {
        self.check_refs_hide_nothing()?;
        if self.presence() == Presence::Deleted {
            return Ok(Vec::new());
        }

        let mut held = BTreeMap::<Vec<u8>, HeldVersions>::new();
        let mut discarded = BTreeSet::new();
        let matters = |name: &[u8], mode| {
            let path = self.path_of(name);
            self.review.stage.manifest.discarded.contains(&path)
                || self.may_be_held(judge, &path, mode)
        };
        self.visit_versions(&matters, &mut |version| {
            let path = self.path_of(version.name);
            if self.is_held(judge, &path, &version) {
                let versions = held.entry(version.name.to_vec()).or_default();
                if version.is_final {
                    versions.at_tips.insert(version.entry);
                } else {
                    versions.on_the_way.insert(version.entry);
                }
            }
            if let Some(versions) = self.review.stage.manifest.discarded.get(&path)
                && versions.contains(&stored(version.entry))
            {
                discarded.insert(path);
            }
        })?;

        let mut carried = Vec::new();
        for path in discarded {
            carried.push(CarriedPath { path, follows: false, is_discarded: true });
        }
        for (name, versions) in &held {
            if !self.brings_nothing_new(name, versions) {
                let follows = self.ends_as_staged_file(name, versions);
                carried.push(CarriedPath {
                    path: self.path_of(name),
                    follows,
                    is_discarded: false,
                });
            }
        }
        for path in self.held_todo_lists() {
            carried.push(CarriedPath { path, follows: true, is_discarded: false });
        }
        Ok(carried)
    }

    /// The versions that the repository carries of the files that `is_discarded` picks, apart from
    /// those that are live or checked out.
    pub(crate) fn discarded(&self, is_discarded: &dyn Fn(&Path) -> bool) -> PathMap<Discarded> {
        let mut found = BTreeMap::<PathBuf, Discarded>::new();
        let matters = |name: &[u8], _mode| is_discarded(&self.path_of(name));
        // A repository that cannot be read is held for that.
        let _ = self.visit_versions(&matters, &mut |version| {
            let path = self.path_of(version.name);
            if is_discarded(&path) && !self.is_live_version(version.name, version.entry, 1) {
                found.entry(path).or_default().insert(stored(version.entry));
            }
        });
        found.into_iter().collect()
    }

    /// Checks that git would check out no other commits than those that are looked at here.
    fn check_refs_hide_nothing(&self) -> Result<(), &'static str> {
        let has_table =
            || self.files.iter().any(|file| role(self.common_folder, file.path) == Role::Reftable);
        if !self.format.is_reftable && has_table() {
            return Err(
                "it has a reftable that git does not use yet, whose commits could carry a held path",
            );
        }

        for (path, change) in self.ref_changes() {
            self.check_ref_hides_nothing(path, change.staged.as_ref())?;
        }
        // Refs that cannot be read hold the repository when its commits are listed.
        if self.presence() == Presence::New
            && let Ok(refs) = self.refs_of_new_repository()
        {
            for path in refs.paths() {
                self.check_ref_hides_nothing(path, refs.get(path))?;
            }
        }
        Ok(())
    }

    fn check_ref_hides_nothing(
        &self,
        path: &Path,
        value: Option<&Vec<u8>>,
    ) -> Result<(), &'static str> {
        if path.starts_with(self.common_folder.join("refs/replace")) {
            return Err(
                "git shows other commits in place of the real ones because of its refs/replace",
            );
        }
        // The commits of tags and remote branches are not looked at.
        if let Some(Target::Symbolic(target)) = value.and_then(|value| Target::parse(value))
            && self.is_local(path)
            && !target.starts_with(b"refs/heads/")
        {
            return Err("one of its branches stands for a ref that is not a branch");
        }
        Ok(())
    }

    /// Whether the envelope would hold this version, if it were staged as the file at `path`.
    fn is_held(&self, judge: Judge, path: &Path, version: &Version) -> bool {
        let has = |other: &Path| match other.strip_prefix(self.working_tree()) {
            Ok(name) => (version.has)(name.as_os_str().as_bytes()),
            Err(_) => false,
        };
        let content = || self.objects().blob(&version.entry?.id);
        let mode = version.entry.map(|entry| entry.mode);
        self.is_held_with(judge, path, mode, &has, &content)
    }

    /// Whether the envelope could hold any version of the file at `path` that has this `mode`. If it lets
    /// one pass without a look at its content or at the files beside it, it lets them all pass.
    fn may_be_held(&self, judge: Judge, path: &Path, mode: Option<u32>) -> bool {
        let has_looked = Cell::new(false);
        let has = |_: &Path| {
            has_looked.set(true);
            false
        };
        let content = || {
            has_looked.set(true);
            None
        };
        let is_held = self.is_held_with(judge, path, mode, &has, &content);
        is_held || has_looked.get()
    }

    /// Asks the envelope about the file at `path`. A deletion has no `mode`.
    fn is_held_with(
        &self,
        judge: Judge,
        path: &Path,
        mode: Option<u32>,
        exists_after: &dyn Fn(&Path) -> bool,
        new_content: &dyn Fn() -> Option<Vec<u8>>,
    ) -> bool {
        let after = match mode {
            // A checkout makes only an empty folder for a submodule.
            Some(TreeEntry::SUBMODULE) => return false,
            Some(TreeEntry::SYMLINK) => Some(Kind::Link),
            Some(_) => Some(Kind::File),
            None => None,
        };
        let subject = Subject {
            path,
            // A version is judged as a new file, or else as the deletion of one.
            before: after.is_none().then_some(Kind::File),
            after,
            is_mode_changed: false,
            exists_after,
            new_content,
            // Content that cannot be read is unknown to the judge, like that of a large file.
            old_content: &|| self.review.live.read(path, LARGEST_TEXT).ok()?,
        };
        judge(&subject).is_some_and(|mark| mark.level.is_withheld())
    }

    /// Whether the user has this version already: as the live file, or at one of the first `most_tips`
    /// live tips, of which the first is the commit that is checked out.
    fn is_live_version(&self, name: &[u8], version: Option<TreeEntry>, most_tips: usize) -> bool {
        if self.is_version(&self.review.live, &self.path_of(name), version) {
            return true;
        }
        // That some branch lacks a file does not make its deletion known.
        if version.is_none() {
            return false;
        }
        let live = self.live_refs();
        let own_tip = live.head_commit(self.own_git_folder());
        let tips = own_tip.into_iter().chain(live.lazy_local_tips());
        tips.take(most_tips).any(|tip| self.objects().entry_at(tip, name) == version)
    }

    /// Whether the versions of a held file widen nothing, because the user has them already.
    fn brings_nothing_new(&self, name: &[u8], versions: &HeldVersions) -> bool {
        let is_live = |version: &_| self.is_live_version(name, *version, MOST_LIVE_TIPS);
        if !versions.at_tips.iter().all(is_live) {
            return false;
        }
        // A later commit may have put the live version back. Then those on the way do not count.
        let path = self.path_of(name);
        let is_live_file = |version: &_| self.is_version(&self.review.live, &path, *version);
        versions.at_tips.iter().any(is_live_file) || versions.on_the_way.iter().all(is_live)
    }

    /// Whether every tip and index ends up with the staged file, or with a version that the user has.
    /// Then adopting the staged file is consent to all of them.
    fn ends_as_staged_file(&self, name: &[u8], versions: &HeldVersions) -> bool {
        let path = self.path_of(name);
        let is_file_staged = self.review.item_at(&path).is_some();
        let is_covered = |&version: &Option<TreeEntry>| {
            (is_file_staged && self.is_version(&self.review.tree, &path, version))
                || self.is_live_version(name, version, MOST_LIVE_TIPS)
        };
        !versions.at_tips.is_empty() && versions.at_tips.iter().all(is_covered)
    }

    /// The held files of an unfinished rebase or series of picks. One that is adopted without its todo
    /// list would end early, and drop the remaining commits.
    fn held_todo_lists(&self) -> Vec<PathBuf> {
        let is_in_operation = |path: &Path| {
            let Some(parent) = path.parent() else { return false };
            parent.ends_with("rebase-merge") || parent.ends_with("sequencer")
        };
        let items = &self.review.items[self.review.items_within(self.common_folder)];
        let held = items.iter().filter(|item| item.is_withheld() && is_in_operation(&item.path));
        held.map(|item| item.path.clone()).collect()
    }
}

fn stored(version: Option<TreeEntry>) -> StoredVersion {
    version.map(|entry| (StoredId(entry.id), entry.mode))
}
