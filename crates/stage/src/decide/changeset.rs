//! Moving entries between a stage and a journal. Doing either twice is harmless.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::RenameFlags;
use serde::{Deserialize, Serialize};

use crate::error::{At, Result};
use crate::files::{Digest, FileStat, Tree, remove_all};
use crate::git::{Discarded, RepositoryRecord};
use crate::manifest::{Base, Entry, Manifest, RefChange};
use crate::path_map::{PathMap, PathSet, is_below};
use crate::record::{self, Durability};
use crate::rules::Rules;
use crate::stage::{BASES, MANIFEST, TREE, UNSWEPT, may_exist};
use crate::text::LARGEST_TEXT;
use crate::{Error, Stage};

/// What a decision does with an entry.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Disposition {
    /// It leaves, and replaces exactly its base.
    Adopted,
    /// It leaves in any other way.
    Dropped,
    /// Some of its hunks are adopted, and it stays for the others.
    Split,
    /// It stays. It is listed because something in it leaves.
    Above,
}

impl Disposition {
    fn leaves(self) -> bool {
        matches!(self, Self::Adopted | Self::Dropped)
    }
}

/// The part of a manifest that a decision concerns, as it was before.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Changeset {
    roots: PathSet,
    envelopes: PathSet,
    #[serde(default)]
    rules: Rules,
    entries: PathMap<(Disposition, Entry)>,
    refs: PathMap<RefChange>,
    #[serde(default)]
    notes: PathMap<RepositoryRecord>,
    /// What the decision adds to the manifest's list of that name.
    #[serde(default)]
    pub(super) discarded: PathMap<Discarded>,
}

impl Changeset {
    pub(super) fn new(
        manifest: &Manifest,
        dispositions: &PathMap<Disposition>,
        refs: PathMap<RefChange>,
        repositories: &PathSet,
    ) -> Self {
        let mut notes = manifest.repositories.clone();
        notes.retain(|folder, _| repositories.contains(folder));
        let concerned = manifest.entries.iter().filter_map(|(path, entry)| {
            let disposition = dispositions
                .get(path)
                .copied()
                .or_else(|| dispositions.has_below(path).then_some(Disposition::Above))?;
            Some((path, (disposition, entry.clone())))
        });
        Self {
            roots: manifest.roots.clone(),
            envelopes: manifest.envelopes.clone(),
            rules: manifest.rules.clone(),
            entries: concerned.collect(),
            refs,
            notes,
            discarded: PathMap::default(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn takes(&self, path: &Path) -> bool {
        self.entries.get(path).is_some_and(|(disposition, _)| disposition.leaves())
    }

    pub(super) fn leaving(&self) -> Vec<PathBuf> {
        self.entries.paths().filter(|path| self.takes(path)).map(Path::to_owned).collect()
    }

    /// The manifest of a stage that holds just the entries that leave.
    pub(super) fn into_manifest(self) -> Manifest {
        let entries =
            self.entries.iter().map(|(path, (disposition, entry))| match entry.base.stat {
                Some(live) if *disposition == Disposition::Above && live.is_folder() => {
                    (path, Entry::unchanged_folder(live))
                }
                _ => (path, entry.clone()),
            });
        Manifest {
            entries: entries.collect(),
            roots: self.roots,
            envelopes: self.envelopes,
            rules: self.rules,
            refs: self.refs,
            repositories: self.notes,
            discarded: PathMap::default(),
        }
    }

    /// The size of the files that leave, and of those they replace.
    pub(super) fn bytes(&self) -> u64 {
        let leaving = self.entries.iter().filter(|(_, (disposition, _))| disposition.leaves());
        leaving
            .flat_map(|(_, (_, entry))| [entry.staged, entry.base.stat])
            .flatten()
            .map(|stat| stat.size)
            .sum()
    }

    /// Takes the entries out of the stage, and moves their content to the folder `kept`.
    pub(super) fn take_out(&self, stage: &mut Stage, kept: &Path) -> Result<()> {
        let live = Tree::live().at("open", Path::new("/"))?;
        let manifest = &mut stage.manifest;
        manifest.entries.retain(|path, _| {
            self.entries.get(path).is_none_or(|(disposition, _)| !disposition.leaves())
        });
        manifest.refs.retain(|path, _| !self.refs.contains(path));
        manifest.repositories.retain(|folder, _| !self.notes.contains(folder));
        for (path, versions) in self.discarded.iter() {
            let earlier = manifest.discarded.remove(path).unwrap_or_default();
            manifest.discarded.insert(path, &earlier | versions);
        }
        for (path, (_, entry)) in
            self.entries.iter().filter(|(_, (disposition, _))| disposition.leaves())
        {
            if manifest.entries.has_below(path) {
                let folders = [live.stat(path).ok().flatten(), entry.base.stat, entry.staged];
                manifest.entries.extend(
                    folders
                        .into_iter()
                        .flatten()
                        .find(FileStat::is_folder)
                        .map(|folder| (path, Entry::unchanged_folder(folder))),
                );
            }
        }
        manifest.drop_dead_ends();
        for (path, _) in
            self.entries.iter().filter(|(_, (disposition, _))| *disposition == Disposition::Split)
        {
            rebase_on_live(stage, &live, path).at("record the new base of", path)?;
        }
        let hand_over = || {
            fs::write(stage.folder.join(UNSWEPT), "")?;
            let (from, to) = (
                Tree::open_or_create(&stage.folder.join(TREE))?,
                Tree::open_or_create(&kept.join(TREE))?,
            );
            self.transfer(&from, &to, &|folder| stage.manifest.entries.contains(folder))?;
            if stage.is_empty() { move_bases(&stage.folder, kept) } else { Ok(()) }
        };
        hand_over().at("move changes out of", &stage.folder)?;
        stage.commit(UNSWEPT)
    }

    /// Deletes the files that leave, whether they are still in the stage or in the folder `kept`.
    pub(super) fn delete_content(&self, stage: &Stage, kept: &Path) -> io::Result<()> {
        remove_all(&kept.join(TREE))?;
        let tree = match Tree::at(&stage.folder.join(TREE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            opened => opened?,
        };
        let files = self.entries.iter().filter(|(_, (disposition, entry))| {
            disposition.leaves() && entry.staged.is_some_and(|staged| !staged.is_folder())
        });
        files.map(|(path, _)| path).try_for_each(|path| tree.remove(path))
    }

    /// Splits off the entries whose place something else has taken in `manifest`.
    pub(super) fn yield_to(&mut self, manifest: &Manifest) -> Self {
        let all = Manifest {
            entries: self.entries.iter().map(|(path, (_, entry))| (path, entry.clone())).collect(),
            roots: self.roots.clone(),
            envelopes: self.envelopes.clone(),
            rules: self.rules.clone(),
            ..Manifest::default()
        };
        let mut yielded = PathMap::default();
        self.entries.retain(|path, (disposition, entry)| {
            let is_filled = || {
                manifest
                    .entries
                    .below(path)
                    .any(|(_, below)| below.staged.is_some() && !below.is_unchanged_folder())
            };
            let stays = match manifest.entries.enclosing(path) {
                Some((found, now)) if found == path && now == entry => true,
                Some((found, now)) if found == path => {
                    now.is_unchanged_folder() && (entry.is_staged_folder() || !is_filled())
                }
                Some((_, above)) => above.is_staged_folder(),
                None => true,
            };
            if !stays
                && disposition.leaves()
                && entry.staged.is_some_and(|staged| !staged.is_folder())
            {
                yielded.insert(path, Disposition::Dropped);
            }
            stays
        });
        Self::new(&all, &yielded, PathMap::default(), &PathSet::default())
    }

    /// Checks that putting the entries back would overwrite nothing that was staged since.
    pub(super) fn check_put_back(&self, manifest: &Manifest) -> Result<()> {
        // What a later run did in a repository builds on the state without these changes.
        if let Some(folder) =
            self.notes.paths().find(|folder| manifest.repositories.contains(folder))
        {
            return Err(Error::Restaged(folder.to_owned()));
        }
        for (path, (disposition, entry)) in self.entries.iter() {
            let is_free = match manifest.entries.get(path) {
                None => true,
                Some(now) if *disposition == Disposition::Above => {
                    now.is_staged_folder() == entry.is_staged_folder()
                }
                Some(now) if *disposition == Disposition::Split => now
                    .staged
                    .zip(entry.staged)
                    .is_some_and(|(now, then)| now.is_same_version(&then)),
                Some(now) if !now.is_unchanged_folder() => {
                    now.is_staged_folder() && entry.is_staged_folder() && now.base.stat.is_none()
                }
                Some(_) => {
                    entry.is_staged_folder()
                        || manifest
                            .entries
                            .below(path)
                            .all(|(_, below)| below.staged.is_none() || below.is_unchanged_folder())
                }
            };
            if !is_free {
                return Err(Error::Restaged(path.to_owned()));
            }
        }
        Ok(())
    }

    /// Puts the entries back in the stage, with their content from the folder `kept`.
    pub(super) fn put_back(&self, stage: &mut Stage, kept: &Path) -> Result<()> {
        let live = Tree::live().at("open", Path::new("/"))?;
        let found = |path: &Path| live.stat(path).ok().flatten();
        let manifest = &mut stage.manifest;
        for (path, (disposition, entry)) in self.entries.iter() {
            let mut entry = entry.clone();
            match disposition {
                Disposition::Above if manifest.entries.contains(path) => continue,
                Disposition::Split if !manifest.entries.contains(path) => continue,
                // The live files are as they were again, but as new inodes with new times.
                Disposition::Adopted | Disposition::Split => {
                    let parent = path.parent().and_then(found).map(|folder| folder.identity());
                    entry.base.parent = entry.base.parent.and(parent).or(entry.base.parent);
                    entry.base.stat = entry.base.stat.and(found(path)).or(entry.base.stat);
                }
                Disposition::Above | Disposition::Dropped => {}
            }
            manifest.entries.insert(path, entry);
        }
        let is_made = |path: &Path| {
            self.entries.get(path).is_some_and(|(disposition, entry)| {
                *disposition == Disposition::Adopted && !entry.was_folder()
            })
        };
        manifest.entries.retain(|path, entry| {
            entry.base.parent = entry.base.parent.filter(|_| !path.parent().is_some_and(is_made));
            true
        });
        manifest.roots.extend(self.roots.paths().map(|root| (root, ())));
        manifest.envelopes.extend(self.envelopes.paths().map(|file| (file, ())));
        manifest.rules.add_all(&self.rules);
        manifest.refs.extend(self.refs.iter().map(|(path, change)| (path, change.clone())));
        manifest
            .repositories
            .extend(self.notes.iter().map(|(folder, notes)| (folder, notes.clone())));
        for (path, versions) in self.discarded.iter() {
            let left = manifest.discarded.remove(path).map(|all| &all - versions);
            manifest
                .discarded
                .extend(left.filter(|left| !left.is_empty()).map(|left| (path, left)));
        }
        manifest.drop_dead_ends();
        // The manifest goes first, or a sweep could take the content for litter.
        fs::create_dir_all(&stage.folder)
            .and_then(|()| fs::write(stage.folder.join(UNSWEPT), ""))
            .at("write to", &stage.folder)?;
        record::save(&stage.folder.join(MANIFEST), &stage.manifest, Durability::Synced)?;
        let hand_back = || {
            let (from, to) = (
                Tree::open_or_create(&kept.join(TREE))?,
                Tree::open_or_create(&stage.folder.join(TREE))?,
            );
            for (path, _) in self.entries.iter().filter(|(path, (disposition, entry))| {
                disposition.leaves() && !entry.is_staged_folder() && to.has_folder(path)
            }) {
                to.remove(path)?;
            }
            self.transfer(&from, &to, &|_| false)?;
            move_bases(kept, &stage.folder)
        };
        hand_back().at("move changes back to", &stage.folder)?;
        crate::run::sweep(stage)
    }

    /// Moves the content of the entries that leave. A folder goes in one rename, unless it `stays`
    /// for other entries' sake or the other side has it already.
    fn transfer(&self, from: &Tree, to: &Tree, stays: &dyn Fn(&Path) -> bool) -> io::Result<()> {
        let mut moved = None;
        for (path, (disposition, entry)) in self.entries.iter() {
            let is_movable = if entry.is_staged_folder() {
                !stays(path)
            } else {
                disposition.leaves() && entry.staged.is_some()
            };
            if is_movable
                && !moved.is_some_and(|top| is_below(path, top))
                && from.has(path)
                && !to.has(path)
            {
                to.make_folders(path.parent().unwrap_or(path), from)?;
                from.rename(path, to, path, RenameFlags::empty())?;
                moved = Some(path);
            }
        }
        Ok(())
    }
}

/// Makes the live file the base of its entry.
fn rebase_on_live(stage: &mut Stage, live: &Tree, path: &Path) -> io::Result<()> {
    let (stat, content) = (live.stat(path)?, live.read(path, LARGEST_TEXT)?.unwrap_or_default());
    let digest = Digest::of_bytes(path, &content);
    stage.save_base(digest, &content)?;
    if let Some(entry) = stage.manifest.entries.get_mut(path) {
        entry.base = Base { stat, digest: Some(digest), ..entry.base };
    }
    Ok(())
}

fn move_bases(from: &Path, to: &Path) -> io::Result<()> {
    let (from, to) = (from.join(BASES), to.join(BASES));
    if !may_exist(&from) || fs::rename(&from, &to).is_ok() {
        return Ok(());
    }
    // The other side has some already.
    for base in fs::read_dir(&from)? {
        let base = base?;
        fs::rename(base.path(), to.join(base.file_name()))?;
    }
    Ok(())
}
