//! Copies files from one tree to another.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, FileType, Mode, Timespec, Timestamps};

use super::sparse::{CHUNK, each_chunk};
use super::stat::{FileStat, Kind, NANOSECONDS_PER_SECOND};
use super::tree::Tree;
use super::unsynced::Unsynced;

/// Whether a copy may be a hard link to the original.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Linking {
    Never,
    WherePossible,
}

/// Copies content, permission bits and modification times from one tree to another. Owners, set-id
/// bits and extended attributes are left behind.
pub(crate) struct Copier<'a> {
    pub(crate) from: &'a Tree,
    pub(crate) to: &'a Tree,
    /// Each new file and folder is added to this, for the caller to sync.
    pub(crate) unsynced: &'a mut Unsynced,
}

impl Copier<'_> {
    /// Copies the one path `source`, which is as `stat` says. A folder is left empty and unlocked, and
    /// a socket or device is left out.
    pub(crate) fn copy_entry(
        &mut self,
        source: &Path,
        stat: &FileStat,
        target: &Path,
    ) -> io::Result<()> {
        match stat.kind {
            Kind::File => {
                let original = self.from.open(source)?;
                let copy = self.to.create(target)?;
                copy_content(&original, &copy)?;
                fs::fchmod(&copy, Mode::from_raw_mode(stat.mode))?;
                fs::futimens(&copy, &mtime_of(stat))?;
                self.unsynced.add(copy)
            }
            Kind::Folder => {
                self.to.make_folder(target, stat.unlocked_mode())?;
                self.unsynced.add(self.to.open_folder(target)?)
            }
            Kind::Link => {
                let points_to = self.from.read_link(source)?;
                self.to.make_symlink(target, &points_to, &mtime_of(stat))
            }
            Kind::Fifo => {
                self.to.make_node(target, FileType::Fifo)?;
                self.to.set_mode(target, stat.mode)
            }
            Kind::Special => Ok(()),
        }
    }

    /// Gives the existing file at `path` the content, mode and mtime of the original, which is as `stat` says.
    pub(crate) fn copy_over(&mut self, path: &Path, stat: &FileStat) -> io::Result<()> {
        let original = self.from.open(path)?;
        self.to.set_mode(path, stat.mode | 0o200)?;
        let copy = self.to.open_for_writing(path)?;
        copy.set_len(0)?;
        copy_content(&original, &copy)?;
        fs::fchmod(&copy, Mode::from_raw_mode(stat.mode))?;
        fs::futimens(&copy, &mtime_of(stat))?;
        self.unsynced.add(copy)
    }

    /// Copies `source` with everything in it.
    pub(crate) fn copy_tree(
        &mut self,
        source: &Path,
        target: &Path,
        linking: Linking,
    ) -> io::Result<()> {
        let from = self.from;
        let mut locked_folders = Vec::new();
        from.walk(source, &mut |path, stat| {
            let copy = rebased(path, source, target);
            if linking == Linking::WherePossible && !stat.is_folder() {
                // A link fails across mounts, and for another user's file under
                // `fs.protected_hardlinks`. Whatever the cause, a copy will do.
                let linked = from.link(path, self.to, &copy);
                if linked.is_ok() {
                    return Ok(());
                }
            }

            self.copy_entry(path, stat, &copy)?;
            if stat.is_folder() && stat.locked_mode().is_some() {
                locked_folders.push((copy, stat.mode));
            }
            Ok(())
        })?;

        // A folder can be locked only once it is filled, and after the folders in it.
        for (folder, mode) in locked_folders.iter().rev() {
            self.to.set_mode(folder, *mode)?;
        }
        Ok(())
    }
}

/// Copies a file's content without filling in its holes.
pub(crate) fn copy_content(original: &File, copy: &File) -> io::Result<()> {
    let size = original.metadata()?.len();
    let is_large = size > CHUNK;

    // A reflink shares the blocks. Only some file systems make them, and only within themselves.
    if is_large {
        let cloned = fs::ioctl_ficlone(copy, original);
        if cloned.is_ok() {
            return Ok(());
        }
    }

    each_chunk(original, size, |offset, chunk| copy.write_all_at(chunk, offset))?;
    // A large file may end in a hole, which no write has reached.
    if is_large {
        copy.set_len(size)?;
    }
    Ok(())
}

/// Returns the times that set a file's mtime to that of `stat`, and leave its atime alone.
pub(crate) fn mtime_of(stat: &FileStat) -> Timestamps {
    Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: fs::UTIME_OMIT },
        last_modification: Timespec {
            tv_sec: stat.modified.div_euclid(NANOSECONDS_PER_SECOND),
            tv_nsec: stat.modified.rem_euclid(NANOSECONDS_PER_SECOND),
        },
    }
}

/// Returns where `path`, which is at or in `from`, is when `from` is moved to `to`.
pub(crate) fn rebased(path: &Path, from: &Path, to: &Path) -> PathBuf {
    let inside = path.iter().skip(from.iter().count());
    to.iter().chain(inside).collect()
}
