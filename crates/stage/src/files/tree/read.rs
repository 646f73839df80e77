//! Reads the files, symlinks and attributes of a tree.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use hardpan_host::path_of;
use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;

use super::Tree;
use crate::error::naming;
use crate::files::stat::Kind;

impl Tree {
    /// Opens a file that the caller has seen to be a regular one, for reading.
    pub(crate) fn open(&self, path: &Path) -> io::Result<File> {
        // It may have been swapped since. With these flags a FIFO does not make the open wait, and a
        // terminal does not become ours. Either is then refused before anything is read.
        let flags =
            OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let at = self.open_parent(path)?;
        let file = File::from(fs::openat(&*at.folder, at.name, flags, Mode::empty())?);

        if !file.metadata()?.is_file() {
            return Err(Errno::INVAL.into());
        }
        Ok(file)
    }

    /// Reads a file's content or a symlink's target. Returns `None` for anything else, and for a file
    /// of more than `most` bytes.
    pub(crate) fn read(&self, path: &Path, most: u64) -> io::Result<Option<Vec<u8>>> {
        let Some(stat) = self.stat(path)? else { return Ok(None) };
        match stat.kind {
            Kind::File if stat.size <= most => {
                // The file may have grown since its size was taken.
                let mut content = Vec::with_capacity(stat.size as usize);
                self.open(path)?.take(most).read_to_end(&mut content)?;
                Ok(Some(content))
            }
            Kind::Link => Ok(Some(self.read_link(path)?.into_os_string().into_vec())),
            Kind::File | Kind::Folder | Kind::Fifo | Kind::Special => Ok(None),
        }
    }

    /// Reads as [`Self::read`] does, for a caller that treats a file which cannot be read like one
    /// that is too large: as having unknown content, which is never the same as empty.
    pub(crate) fn read_if_readable(&self, path: &Path, most: u64) -> Option<Vec<u8>> {
        self.read(path, most).unwrap_or(None)
    }

    /// Reads a regular file. Returns `None` only if nothing is there: anything that is not a file of
    /// at most `most` bytes is an error, whose message names the path.
    pub(crate) fn read_whole(&self, path: &Path, most: u64) -> io::Result<Option<Vec<u8>>> {
        let content = match self.stat(path) {
            Ok(None) => Ok(None),
            Ok(Some(stat)) if !stat.is_file() => Err(io::Error::other("it is not a file")),
            Ok(Some(stat)) if stat.size > most => Err(Errno::FBIG.into()),
            Ok(Some(_)) => self.read(path, most),
            Err(error) => Err(error),
        };
        content.map_err(naming(path))
    }

    pub(crate) fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        let at = self.open_parent(path)?;
        let target = fs::readlinkat(&*at.folder, at.name, Vec::new())?;
        Ok(OsString::from_vec(target.into_bytes()).into())
    }

    /// Reads an extended attribute of at most 256 bytes. A missing one is the error `ENODATA`.
    pub(crate) fn attribute(&self, path: &Path, name: &str) -> io::Result<Vec<u8>> {
        // There is no `getxattrat` before Linux 6.13, so the folder's handle is named through /proc.
        let at = self.open_parent(path)?;
        let through_handle = path_of(&at.folder).join(at.name);

        let mut value = [0; 256];
        let length = fs::lgetxattr(through_handle, name, &mut value)?;
        Ok(value[..length].to_vec())
    }
}
