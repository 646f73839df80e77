//! Writes a checkpoint out as a stage of its own.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use super::record::Checkpoint;
use super::snapshot::{LeftOut, Snapshot};
use super::{Timeline, with_folder};
use crate::error::{At, Error, Result};
use crate::files::{Copier, Digest, FileStat, Kind, Tree, Unsynced, mtime_of};
use crate::stage::{BASES, Stage};

/// A checkpoint, as a stage that no run has.
pub struct WrittenOut {
    /// That stage.
    pub stage: Stage,
    /// The paths that the checkpoint lacks.
    pub left_out: Vec<LeftOut>,
    /// The paths at which a replay has found that a later adoption cannot be taken back.
    pub built_on: Vec<PathBuf>,
}

impl Timeline {
    /// Makes a stage of `checkpoint` in `folder`, which has none. Each file is checked against its digest.
    pub fn write_out(&self, checkpoint: &Checkpoint, folder: &Path) -> Result<WrittenOut> {
        let _objects = self.hold_objects()?;
        let Snapshot { manifest, contents, left_out } = self.load(checkpoint.root)?;
        let left_out = left_out.iter().map(|(path, &why)| (path.to_owned(), why)).collect();

        let mut stage = Stage::read(folder, self.project.clone())?;
        stage.fill(manifest, &mut |tree, path, staged, unsynced| match contents.get(path) {
            Some(&digest) if staged.is_file() => {
                self.write_file(digest, tree, path, staged, unsynced)
            }
            Some(&digest) => {
                let target = self.read_object(digest)?;
                let target = Path::new(OsStr::from_bytes(&target));
                tree.make_symlink(path, target, &mtime_of(staged)).at("write out", path)
            }
            None if staged.kind == Kind::Fifo => {
                let made = tree.make_node(path, FileType::Fifo);
                made.and_then(|()| tree.set_mode(path, staged.mode)).at("write out", path)
            }
            None => Err(Error::Damaged(self.object_file(checkpoint.root))),
        })?;
        self.link_bases(&stage).at("keep the bases in", folder)?;
        Ok(WrittenOut { stage, left_out, built_on: Vec::new() })
    }

    fn write_file(
        &self,
        digest: Digest,
        tree: &Tree,
        path: &Path,
        staged: &FileStat,
        unsynced: &mut Unsynced,
    ) -> Result<()> {
        let object = self.object_file(digest);
        let objects = Tree::at(object.parent().unwrap_or(&object)).at("read", &object)?;
        let name = Path::new("/").join(String::from(digest));
        let mut copier = Copier { from: &objects, to: tree, unsynced };
        copier.copy_entry(&name, staged, path).at("write out", path)?;

        let digest_of = |copy: File| Digest::of_file(&copy, copy.metadata()?.len());
        if tree.open(path).and_then(digest_of).at("write out", path)? != digest {
            return Err(Error::Damaged(object));
        }
        Ok(())
    }

    /// Nothing writes to a base, and each is checked when it is read. So a stage can share the object.
    fn link_bases(&self, stage: &Stage) -> io::Result<()> {
        for (_, entry) in stage.manifest.entries.iter() {
            let Some(digest) = entry.base.digest else { continue };
            let object = self.object_file(digest);
            let base = stage.folder.join(BASES).join(String::from(digest));
            if object.exists() && !base.exists() {
                with_folder(&base, |base| fs::hard_link(&object, base))?;
            }
        }
        Ok(())
    }
}
