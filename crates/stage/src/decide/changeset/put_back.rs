//! Puts a changeset's entries back in their stage, which later runs may have changed.

use std::fs;
use std::io;
use std::path::Path;

use super::{Changeset, Disposition};
use crate::error::{At, Error, Result};
use crate::files::{Tree, open_live};
use crate::manifest::{Base, Entry, Manifest};
use crate::path_map::{PathMap, PathSet};
use crate::stage::{Stage, TREE, move_bases};

impl Changeset {
    /// Checks that putting the entries back would overwrite nothing that was staged since.
    pub(in crate::decide) fn check_put_back(&self, manifest: &Manifest) -> Result<()> {
        // What a later run did in a repository builds on the state without these changes.
        for folder in self.repositories.paths() {
            if manifest.repositories.contains(folder) {
                return Err(Error::Restaged(folder.to_owned()));
            }
        }
        for (path, (disposition, entry)) in self.entries.iter() {
            if !is_free_for_undo(manifest, path, *disposition, entry) {
                return Err(Error::Restaged(path.to_owned()));
            }
        }
        Ok(())
    }

    /// Removes the entries whose place something else has taken in `manifest`. Returns those among
    /// them that have content to lose, as a changeset of their own.
    pub(in crate::decide) fn split_off_overtaken(&mut self, manifest: &Manifest) -> Self {
        let original = Manifest {
            roots: self.roots.clone(),
            envelopes: self.envelopes.clone(),
            rules: self.rules.clone(),
            entries: self.entries.iter().map(|(path, (_, entry))| (path, entry.clone())).collect(),
            ..Manifest::default()
        };

        let mut overtaken = PathMap::default();
        for (path, entry) in original.entries.iter() {
            if !is_overtaken(manifest, path, entry) {
                continue;
            }
            if self.takes(path) && entry.is_staged_non_folder() {
                overtaken.insert(path, Disposition::Dropped);
            }
            self.entries.remove(path);
        }
        Self::new(&original, &overtaken, PathMap::default(), &PathSet::default())
    }

    /// Puts the entries back in the stage, with their content from the folder `store`.
    pub(in crate::decide) fn put_back(&self, stage: &mut Stage, store: &Path) -> Result<()> {
        let live = open_live()?;
        self.restore_entries(&mut stage.manifest, &live);
        self.restore_trimmed_entries(&mut stage.manifest);
        self.restore_records(&mut stage.manifest);
        stage.manifest.drop_dead_ends();

        // The manifest goes first. After a kill in the other order, a sweep would delete the content
        // that no entry stands for yet.
        fs::create_dir_all(&stage.folder).at("write to", &stage.folder)?;
        stage.mark_unswept().at("write to", &stage.folder)?;
        // An adoption into a branch has taken nothing out.
        if !stage.is_empty() {
            stage.save_manifest()?;
        }

        self.move_content_back(stage, store).at("move changes back to", &stage.folder)?;
        stage.sweep()
    }

    fn restore_entries(&self, manifest: &mut Manifest, live: &Tree) {
        for (path, (disposition, entry)) in self.entries.iter() {
            let is_listed = manifest.entries.contains(path);
            let mut entry = entry.clone();
            match disposition {
                Disposition::Ancestor if is_listed => continue,
                // The rest of its hunks have left the stage since, and its content with them.
                Disposition::PartlyAdopted if !is_listed => continue,
                Disposition::Adopted | Disposition::PartlyAdopted => {
                    refresh_base(&mut entry.base, live, path);
                }
                Disposition::Ancestor | Disposition::Dropped => {}
            }
            manifest.entries.insert(path, entry);
        }

        // A later run may have staged something in a folder that the adoption made. That folder is
        // the stage's own again, so there is no live identity for it to keep.
        for (path, entry) in manifest.entries.iter_mut() {
            if path.parent().is_some_and(|parent| self.made_live_folder(parent)) {
                entry.base.parent = None;
            }
        }
    }

    /// Whether the entry at `path` was adopted where there had been no live folder.
    fn made_live_folder(&self, path: &Path) -> bool {
        let Some((disposition, entry)) = self.entries.get(path) else { return false };
        *disposition == Disposition::Adopted && !entry.was_folder()
    }

    /// Restores all that a manifest has besides its entries.
    fn restore_records(&self, manifest: &mut Manifest) {
        manifest.roots.insert_all(&self.roots);
        manifest.envelopes.insert_all(&self.envelopes);
        manifest.rules.add_all(&self.rules);
        manifest.refs.insert_all(&self.refs);
        manifest.repositories.insert_all(&self.repositories);

        for (path, versions) in self.discarded.iter() {
            let Some(all) = manifest.discarded.remove(path) else { continue };
            let others = &all - versions;
            if !others.is_empty() {
                manifest.discarded.insert(path, others);
            }
        }
    }

    fn move_content_back(&self, stage: &Stage, store: &Path) -> io::Result<()> {
        let from = Tree::open_or_create(&store.join(TREE))?;
        let to = Tree::open_or_create(&stage.folder.join(TREE))?;

        // The stage may have a folder, with no content of its own, where a file or deletion returns.
        for (path, entry) in self.leaving() {
            if !entry.is_staged_folder() && to.has_folder(path) {
                to.remove(path)?;
            }
        }

        self.move_trimmed_back(&from, &to)?;
        self.move_content(&from, &to, &|_| false)?;
        move_bases(store, &stage.folder)
    }
}

/// Makes `base` describe the live path that an undo has restored.
///
/// That has its old content again, but as a new inode with new times, which would look like a conflict.
/// Where it cannot be seen, the base stays as it was, and the review reports that conflict.
fn refresh_base(base: &mut Base, live: &Tree, path: &Path) {
    if base.parent.is_some()
        && let Some(parent) = path.parent()
        && let Some(folder) = live.stat_if_visible(parent)
    {
        base.parent = Some(folder.identity());
    }
    if base.stat.is_some()
        && let Some(stat) = live.stat_if_visible(path)
    {
        base.stat = Some(stat);
    }
}

/// Whether an undo can put `entry` back at `path` without overwriting what `manifest` has there.
fn is_free_for_undo(
    manifest: &Manifest,
    path: &Path,
    disposition: Disposition,
    entry: &Entry,
) -> bool {
    let Some(current) = manifest.entries.get(path) else { return true };
    match disposition {
        Disposition::Ancestor => current.is_staged_folder() == entry.is_staged_folder(),
        Disposition::PartlyAdopted => match (current.staged, entry.staged) {
            (Some(now), Some(then)) => now.is_same_version(&then),
            _ => false,
        },
        Disposition::Adopted | Disposition::Dropped if current.is_unchanged_folder() => {
            entry.is_staged_folder() || !has_content_below(manifest, path)
        }
        // Two new folders of the same name just merge.
        Disposition::Adopted | Disposition::Dropped => {
            current.is_staged_folder() && entry.is_staged_folder() && current.base.stat.is_none()
        }
    }
}

/// Whether `manifest` has something else at or above `path`, where `entry` was set aside from.
fn is_overtaken(manifest: &Manifest, path: &Path, entry: &Entry) -> bool {
    let Some((nearest, current)) = manifest.entries.enclosing(path) else { return false };
    if nearest != path {
        return !current.is_staged_folder();
    }
    // An earlier try has put this very entry back.
    if current == entry {
        return false;
    }
    if !current.is_unchanged_folder() {
        return true;
    }
    !entry.is_staged_folder() && has_content_below(manifest, path)
}

/// Whether `manifest` adds or changes anything in `folder`, as opposed to only deleting there.
fn has_content_below(manifest: &Manifest, folder: &Path) -> bool {
    let mut below = manifest.entries.below(folder);
    below.any(|(_, entry)| entry.staged.is_some() && !entry.is_unchanged_folder())
}
