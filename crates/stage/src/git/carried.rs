//! Finds the held and the discarded paths that a repository's staged commits, stashes and index carry.
//!
//! Leaving a file out would be no use if the next `git checkout` or `git stash pop` made it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_git::TreeEntry;
use hardpan_git::refs::Target;

use super::versions::Version;
use super::{Discarded, LINK, Presence, Repository, Role, StoredId};
use crate::files::Kind;
use crate::mark::{CarriedPath, Judge, Subject};
use crate::path_map::PathMap;
use crate::text::LARGEST_TEXT;

/// How many live branches are asked whether they have a version already.
const MOST_KNOWN: usize = 50;

/// The versions that a path has. `None` is a deletion.
#[derive(Default)]
struct Versions {
    /// At a tip or in an index.
    last: BTreeSet<Option<TreeEntry>>,
    earlier: BTreeSet<Option<TreeEntry>>,
}

fn stored(entry: Option<TreeEntry>) -> Option<(StoredId, u32)> {
    entry.map(|entry| (StoredId(entry.id), entry.mode))
}

impl Repository<'_> {
    /// `Err` gives a reason to hold it that no path can settle.
    pub(crate) fn carried(&self, judge: Judge) -> Result<Vec<CarriedPath>, &'static str> {
        self.check_refs()?;
        if self.presence == Presence::Deleted || self.review.stage.is_running {
            return Ok(Vec::new());
        }
        let top = self.working_tree();
        let mut held = BTreeMap::<Vec<u8>, Versions>::new();
        let mut discarded = BTreeSet::new();
        self.versions(&mut |version| {
            let path = top.join(OsStr::from_bytes(version.name));
            let dropped = self.review.stage.manifest.discarded.get(&path);
            if self.is_held(judge, &top, &version) {
                let versions = held.entry(version.name.to_vec()).or_default();
                if version.is_last { &mut versions.last } else { &mut versions.earlier }
                    .insert(version.entry);
            }
            if dropped.is_some_and(|dropped| dropped.contains(&stored(version.entry))) {
                discarded.insert(path);
            }
        })?;
        let mut carried = Vec::new();
        for path in discarded {
            carried.push(CarriedPath { path, follows: false, is_discarded: true });
        }
        carried.extend(
            held.iter().filter_map(|(name, versions)| self.unsettled(&top, name, versions)),
        );
        // A rebase that is adopted without its list would end early, and drop the remaining commits.
        for item in &self.review.items[self.review.items_within(self.folder)] {
            let is_list =
                |parent: &Path| parent.ends_with("rebase-merge") || parent.ends_with("sequencer");
            if item.is_withheld() && item.path.parent().is_some_and(is_list) {
                carried.push(CarriedPath {
                    path: item.path.clone(),
                    follows: true,
                    is_discarded: false,
                });
            }
        }
        Ok(carried)
    }

    /// The versions that it carries of the files that `is_discarded` picks, apart from the live ones.
    pub(crate) fn discarded(&self, is_discarded: &dyn Fn(&Path) -> bool) -> PathMap<Discarded> {
        let top = self.working_tree();
        let mut found = BTreeMap::<PathBuf, Discarded>::new();
        // A repository that cannot be read is held for that.
        let _ = self.versions(&mut |version| {
            let path = top.join(OsStr::from_bytes(version.name));
            if is_discarded(&path) && !self.is_known(&path, version.name, version.entry, 1) {
                found.entry(path).or_default().insert(stored(version.entry));
            }
        });
        found.into_iter().collect()
    }

    fn check_refs(&self) -> Result<(), &'static str> {
        let is_table =
            |item: usize| super::role(self.folder, &self.review.items[item].path) == Role::Table;
        if !self.format.is_reftable && self.members.iter().any(|&(item, _)| is_table(item)) {
            return Err(
                "it has a reftable that git does not use yet, whose commits could carry a held path",
            );
        }
        // Refs that cannot be read hold the repository when its commits are listed.
        let new = if self.presence == Presence::New {
            self.new_refs().unwrap_or_default()
        } else {
            Default::default()
        };
        let changed = self.ref_changes().map(|(path, change)| (path, change.staged.as_ref()));
        for (path, content) in changed.chain(new.paths().map(|path| (path, new.get(path)))) {
            if path.starts_with(self.folder.join("refs/replace")) {
                return Err(
                    "git shows other commits in place of the real ones because of its refs/replace",
                );
            }
            if let Some(Target::Symbolic(name)) = content.and_then(|content| Target::parse(content))
                && self.is_local(path)
                && !name.starts_with(b"refs/heads/")
            {
                return Err("one of its branches stands for a ref that is not a branch");
            }
        }
        Ok(())
    }

    fn is_held(&self, judge: Judge, top: &Path, version: &Version) -> bool {
        let Version { name, entry, has, .. } = *version;
        let kind = |entry: TreeEntry| if entry.mode == LINK { Kind::Link } else { Kind::File };
        let path = top.join(OsStr::from_bytes(name));
        let subject = Subject {
            path: &path,
            before: entry.is_none().then_some(Kind::File),
            after: entry.map(kind),
            is_remoded: false,
            has: &|path| path.strip_prefix(top).is_ok_and(|name| has(name.as_os_str().as_bytes())),
            content: &|| self.objects().blob(&entry?.id),
            old_content: &|| self.review.live.read(&path, LARGEST_TEXT).ok()?,
        };
        !entry.is_some_and(|entry| entry.is_submodule())
            && judge(&subject).is_some_and(|mark| mark.level.is_withheld())
    }

    /// Whether the user has this version already: as the live file, or at one of the first `tips`.
    fn is_known(&self, path: &Path, name: &[u8], version: Option<TreeEntry>, tips: usize) -> bool {
        let live = self.live_refs();
        let mut known =
            live.commit_of(self.own_git_folder()).into_iter().chain(live.tips()).take(tips);
        self.is_version(&self.review.live, path, version)
            || version.is_some() && known.any(|tip| self.objects().entry_at(tip, name) == version)
    }

    /// `None` if the versions of a held path widen nothing.
    fn unsettled(&self, top: &Path, name: &[u8], versions: &Versions) -> Option<CarriedPath> {
        let review = self.review;
        let path = top.join(OsStr::from_bytes(name));
        let is_known =
            |version: &Option<TreeEntry>| self.is_known(&path, name, *version, MOST_KNOWN);
        let ends_live =
            versions.last.iter().any(|version| self.is_version(&review.live, &path, *version));
        if versions.last.iter().all(is_known)
            && (ends_live || versions.earlier.iter().all(is_known))
        {
            return None;
        }
        let is_staged = |version: &Option<TreeEntry>| {
            review.item_at(&path).is_some() && self.is_version(&review.tree, &path, *version)
        };
        let follows = !versions.last.is_empty()
            && versions.last.iter().all(|version| is_staged(version) || is_known(version));
        Some(CarriedPath { path, follows, is_discarded: false })
    }
}
