//! What a run wrote outside its staged folders, and is to be staged all the same: its agent's settings.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{Timespec, Timestamps, UTIME_NOW};
use rustix::io::Errno;

use crate::error::{At, Result};
use crate::files::{FileStat, Kind, Tree, is_too_deep, open_live};
use crate::overlay;

/// The most that is staged from one folder. It is all read into memory.
const MOST_BYTES: u64 = 64 << 20;

/// What a run did to one path.
#[derive(Debug)]
pub enum PrivateWrite {
    /// It wrote a file with this content and mode.
    File(Vec<u8>, u32),
    /// It made a symlink with this target.
    Link(PathBuf),
    /// It removed what was there.
    Removal,
}

impl PrivateWrite {
    /// Lists the writes in `written`, which is an overlay's upper folder over the folder `live`, or a
    /// private folder in place of a missing one. Each comes with its live path.
    ///
    /// Only the paths that `is_wanted` picks count. The run must have ended.
    pub fn all_in(
        written: &Path,
        live: &Path,
        is_wanted: &dyn Fn(&Path) -> bool,
    ) -> Result<Vec<(PathBuf, Self)>> {
        let mut reader = FolderReader {
            written: Tree::at(written).at("open the run's", live)?,
            live: open_live()?,
            is_wanted,
            bytes_left: MOST_BYTES,
            writes: Vec::new(),
        };
        reader.read_folder(Path::new("/"), live, false).at("read the run's", live)?;
        Ok(reader.writes)
    }

    /// Does the same at `path` in a stage's `tree`, which is an upper layer over `live`.
    pub(super) fn repeat_in(&self, tree: &Tree, live: &Tree, path: &Path) -> io::Result<()> {
        tree.make_parents(path, live)?;
        if tree.stat(path)?.is_some() {
            tree.remove(path)?;
        }
        match self {
            Self::File(content, mode) => {
                tree.create(path)?.write_all(content)?;
                tree.set_mode(path, *mode)
            }
            Self::Link(target) => {
                let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
                tree.make_symlink(
                    path,
                    target,
                    &Timestamps { last_access: now, last_modification: now },
                )
            }
            Self::Removal => overlay::make_whiteout(tree, path),
        }
    }
}

struct FolderReader<'a> {
    written: Tree,
    live: Tree,
    is_wanted: &'a dyn Fn(&Path) -> bool,
    bytes_left: u64,
    writes: Vec<(PathBuf, PrivateWrite)>,
}

impl FolderReader<'_> {
    /// Reads the written `folder`, whose live path is `live`. `is_in_new` says that a folder above it
    /// was removed and made again.
    fn read_folder(&mut self, folder: &Path, live: &Path, is_in_new: bool) -> io::Result<()> {
        if is_too_deep(live) {
            return Err(Errno::NAMETOOLONG.into());
        }
        let is_new = is_in_new || overlay::is_opaque(&self.written, folder);
        if is_new && self.live.has_folder(live) {
            for old in self.live.children(live)? {
                let path = folder.join(old.file_name().unwrap_or_default());
                if (self.is_wanted)(&old) && self.written.stat(&path)?.is_none() {
                    self.writes.push((old, PrivateWrite::Removal));
                }
            }
        }

        for path in self.written.children(folder)? {
            let live = live.join(path.file_name().unwrap_or_default());
            if !(self.is_wanted)(&live) {
                continue;
            }
            let Some(stat) = self.written.stat(&path)? else { continue };
            self.written.unlock(&path, &stat)?;
            let write = match stat.kind {
                Kind::Folder => {
                    self.read_folder(&path, &live, is_new)?;
                    continue;
                }
                Kind::File => {
                    PrivateWrite::File(self.read_file(&path, &stat)?, stat.unlocked_mode())
                }
                Kind::Link => PrivateWrite::Link(self.written.read_link(&path)?),
                // This is a whiteout, or else a socket or pipe, which is no setting.
                Kind::Special | Kind::Fifo if self.live.has(&live) => PrivateWrite::Removal,
                Kind::Special | Kind::Fifo => continue,
            };
            self.writes.push((live, write));
        }
        Ok(())
    }

    fn read_file(&mut self, path: &Path, stat: &FileStat) -> io::Result<Vec<u8>> {
        let Some(content) = self.written.read(path, self.bytes_left)? else {
            return Err(io::Error::other(format!(
                "it has over {} MiB of changes",
                MOST_BYTES >> 20
            )));
        };
        self.bytes_left -= stat.size;
        Ok(content)
    }
}
