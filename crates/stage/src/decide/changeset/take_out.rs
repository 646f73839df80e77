//! Takes a changeset's entries out of their stage.

use std::io;
use std::path::Path;

use super::{Changeset, Disposition};
use crate::error::{At, Result};
use crate::files::{Digest, FileStat, Tree, open_live};
use crate::manifest::{Entry, Manifest};
use crate::stage::{Stage, TREE, UNSWEPT, move_bases};
use crate::text::LARGEST_TEXT;

impl Changeset {
    /// Takes the entries out of the stage, and moves their content to the folder `store`.
    pub(in crate::decide) fn take_out(&self, stage: &mut Stage, store: &Path) -> Result<()> {
        let live = open_live()?;
        self.remove_from(&mut stage.manifest, &live);
        for (path, (disposition, _)) in self.entries.iter() {
            if *disposition == Disposition::PartlyAdopted {
                rebase_on_live(stage, &live, path).at("record the new base of", path)?;
            }
        }

        // The content goes before the new manifest is stored. After a kill in the other order, a sweep
        // would delete it from the stage, and `undo` would have nothing to put back.
        self.move_content_out(stage, store).at("move changes out of", &stage.folder)?;
        self.trim(stage, store).at("discard hunks in", &stage.folder)?;
        stage.commit(UNSWEPT)
    }

    fn remove_from(&self, manifest: &mut Manifest, live: &Tree) {
        manifest.entries.retain(|path, _| !self.takes(path));
        manifest.refs.retain(|path, _| !self.refs.contains(path));
        manifest.repositories.retain(|folder, _| !self.repositories.contains(folder));

        for (path, versions) in self.discarded.iter() {
            let earlier = manifest.discarded.remove(path).unwrap_or_default();
            manifest.discarded.insert(path, &earlier | versions);
        }

        // A manifest lists every folder above a change, so one that leaves may have to be listed again.
        for (path, entry) in self.leaving() {
            if !manifest.entries.has_below(path) {
                continue;
            }
            let candidates = [live.stat_if_visible(path), entry.base.stat, entry.staged];
            if let Some(folder) = candidates.into_iter().flatten().find(FileStat::is_folder) {
                manifest.entries.insert(path, Entry::unchanged_folder(folder));
            }
        }
        manifest.drop_dead_ends();
    }

    fn move_content_out(&self, stage: &Stage, store: &Path) -> io::Result<()> {
        stage.mark_unswept()?;

        let from = Tree::open_or_create(&stage.folder.join(TREE))?;
        let to = Tree::open_or_create(&store.join(TREE))?;
        self.move_content(&from, &to, &|folder| stage.manifest.entries.contains(folder))?;

        // A stage keeps all its bases until it is empty. Then the sweep would delete them. That may be
        // the work of a later decision, which need not be undone before this one.
        if stage.is_empty() {
            move_bases(&stage.folder, store)?;
        } else {
            let entries = self.leaving().map(|(path, entry)| (path, entry.clone())).collect();
            stage.share_bases(&Manifest { entries, ..Manifest::default() }, store)?;
        }
        Ok(())
    }
}

/// Makes the live file the base of its entry, now that it has some of the entry's hunks.
fn rebase_on_live(stage: &mut Stage, live: &Tree, path: &Path) -> io::Result<()> {
    let stat = live.stat(path)?;
    let content = live.read(path, LARGEST_TEXT)?.unwrap_or_default();
    let digest = Digest::of_bytes(path, &content);
    stage.save_base(digest, &content)?;

    if let Some(entry) = stage.manifest.entries.get_mut(path) {
        entry.base.stat = stat;
        entry.base.digest = Some(digest);
    }
    Ok(())
}
