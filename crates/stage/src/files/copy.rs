//! Copying files, without filling in their holes.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, SeekFrom, Timespec, Timestamps};
use rustix::io::Errno;

use super::{FileStat, Kind, Tree, Unsynced};

pub(super) const CHUNK: u64 = 128 * 1024;

/// Calls `visit` with each piece of the file that is not a hole, and its offset. Pieces start at
/// multiples of `CHUNK`.
pub(super) fn each_chunk(
    file: &File,
    size: u64,
    mut visit: impl FnMut(u64, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut buffer = vec![0; size.min(CHUNK) as usize];
    let mut offset = 0;
    while let Some(data) = next_data(file, offset..size)? {
        offset = data - data % CHUNK;
        let chunk = &mut buffer[..(size - offset).min(CHUNK) as usize];
        file.read_exact_at(chunk, offset)?;
        visit(offset, chunk)?;
        offset += chunk.len() as u64;
    }
    Ok(())
}

fn next_data(file: &File, within: Range<u64>) -> io::Result<Option<u64>> {
    if within.end - within.start <= CHUNK {
        return Ok((!within.is_empty()).then_some(within.start));
    }
    match fs::seek(file, SeekFrom::Data(within.start)) {
        Ok(data) => Ok(within.contains(&data).then_some(data)),
        Err(Errno::NXIO) => Ok(None),
        Err(Errno::INVAL) => Ok(Some(within.start)),
        Err(errno) => Err(errno.into()),
    }
}

/// Whether a copy may share the original's inode.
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
    pub(crate) unsynced: &'a mut Unsynced,
}

impl Copier<'_> {
    /// Copies one path that is as `facts` says. A folder is left empty.
    pub(crate) fn one(&mut self, source: &Path, stat: &FileStat, target: &Path) -> io::Result<()> {
        let modified = Timespec {
            tv_sec: stat.modified.div_euclid(1_000_000_000),
            tv_nsec: stat.modified.rem_euclid(1_000_000_000),
        };
        let times = Timestamps {
            last_access: Timespec { tv_sec: 0, tv_nsec: fs::UTIME_OMIT },
            last_modification: modified,
        };
        match stat.kind {
            Kind::File => {
                let (original, copy) = (self.from.open(source)?, self.to.create(target)?);
                let size = original.metadata()?.len();
                if size <= CHUNK || fs::ioctl_ficlone(&copy, &original).is_err() {
                    each_chunk(&original, size, |offset, chunk| copy.write_all_at(chunk, offset))?;
                    if size > CHUNK {
                        copy.set_len(size)?;
                    }
                }
                fs::fchmod(&copy, Mode::from_raw_mode(stat.mode))?;
                fs::futimens(&copy, &times)?;
                self.unsynced.add(copy)
            }
            Kind::Folder => {
                self.to.make_folder(target, stat.open_mode())?;
                self.unsynced.add(self.to.open_folder(target)?)
            }
            Kind::Link => {
                let open_parent = self.to.open_parent(target)?;
                fs::symlinkat(
                    self.from.read_link(source)?,
                    &*open_parent.folder,
                    open_parent.name,
                )?;
                Ok(fs::utimensat(
                    &*open_parent.folder,
                    open_parent.name,
                    &times,
                    AtFlags::SYMLINK_NOFOLLOW,
                )?)
            }
            Kind::Fifo => {
                self.to.make_node(target, FileType::Fifo)?;
                self.to.set_mode(target, stat.mode)
            }
            Kind::Special => Ok(()),
        }
    }

    /// Copies a path with everything in it.
    pub(crate) fn all(&mut self, source: &Path, target: &Path, linking: Linking) -> io::Result<()> {
        let (from, mut locked) = (self.from, Vec::new());
        from.walk(source, &mut |path, stat| {
            let copy = rebased(path, source, target);
            if linking == Linking::WherePossible
                && !stat.is_folder()
                && from.link(path, self.to, &copy).is_ok()
            {
                return Ok(());
            }
            self.one(path, stat, &copy)?;
            locked.extend(stat.locked_mode().filter(|_| stat.is_folder()).map(|mode| (copy, mode)));
            Ok(())
        })?;
        locked.iter().rev().try_for_each(|(folder, mode)| self.to.set_mode(folder, *mode))
    }
}

/// Where `path`, which is at or in `from`, is when `from` is moved to `to`.
pub(crate) fn rebased(path: &Path, from: &Path, to: &Path) -> std::path::PathBuf {
    to.iter().chain(path.iter().skip(from.iter().count())).collect()
}
