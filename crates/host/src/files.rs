//! Reading the host's own files, so that "it is not there" and "I could not look" stay apart.

use std::fs::{File, FileType};
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, Mode, OFlags};

use crate::symlinks::MOST_LINKS;

use crate::lookups::{Interest, note, noted};

/// The most that [`read_small`] reads.
pub const SMALL_FILE: u64 = 1 << 20;
/// The most that is read of an index, a reflog, a reftable or `packed-refs`.
pub const LARGE_FILE: u64 = 512 << 20;

/// A path at which something is, or may be, and which could not be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub struct Unreadable {
    /// The file or folder.
    pub path: PathBuf,
    /// What went wrong.
    pub cause: io::Error,
}

impl Unreadable {
    /// `path` could not be read because of `cause`.
    pub fn new(path: &Path, cause: impl Into<io::Error>) -> Self {
        Self { path: path.to_owned(), cause: cause.into() }
    }

    /// Whether another user keeps the caller out. Then neither a run nor any of the caller's own
    /// programs can get at what is there, and it is safe to go on as if it were absent.
    ///
    /// That is not so for what the caller owns, since `chmod` opens it, nor for a folder that can be
    /// entered, since a name in it can be guessed.
    pub fn is_out_of_reach(&self) -> bool {
        self.cause.kind() == ErrorKind::PermissionDenied && Self::keeps_out(&self.barrier())
    }

    /// The file or folder that refused: the path itself, or a folder on the way to it.
    pub fn barrier(&self) -> PathBuf {
        barrier_on(&self.path).unwrap_or_else(|| self.path.clone())
    }

    /// Whether `path` is another user's, and the caller cannot read that file or enter that folder.
    pub fn keeps_out(path: &Path) -> bool {
        path.symlink_metadata().is_ok_and(|found| {
            let is_own = found.uid() == rustix::process::geteuid().as_raw();
            let wanted = if found.is_dir() { Access::EXEC_OK } else { Access::READ_OK };
            !is_own && rustix::fs::access(path, wanted) == Err(rustix::io::Errno::ACCESS)
        })
    }
}

/// The last thing on the way to `path` that can be looked at, which is what refused to go further.
/// It is `None` if the way changes meanwhile, and the caller then blames `path` itself.
fn barrier_on(path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let (last, found) =
            path.ancestors().find_map(|above| Some((above, above.symlink_metadata().ok()?)))?;
        if !found.is_symlink() {
            return Some(last.to_owned());
        }
        let mut onward = last.parent()?.join(last.read_link().ok()?);
        onward.extend(path.strip_prefix(last).ok()?);
        path = onward;
    }
    None
}

/// A path by which this process can reach an open file or folder. It passes no symlink of the host's.
pub fn path_of(opened: &impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", opened.as_fd().as_raw_fd()).into()
}

/// Whether the error proves that nothing is at the path.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Removes the file at `path`, if there is one.
pub fn remove_if_present(path: &Path) -> io::Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if is_absent(&error) => Ok(()),
        removed => removed,
    }
}

/// What a look at `path` found, or `None` if nothing is there or it is
/// [out of reach](Unreadable::is_out_of_reach).
pub fn if_present<T>(path: &Path, found: io::Result<T>) -> Result<Option<T>, Unreadable> {
    note(path, Interest::Itself);
    match found {
        Ok(found) => Ok(Some(found)),
        Err(cause) if is_absent(&cause) => Ok(None),
        Err(cause) => {
            let unreadable = Unreadable::new(path, cause);
            if unreadable.is_out_of_reach() { Ok(None) } else { Err(unreadable) }
        }
    }
}

/// A live file of at most `most` bytes, or `None` if there is none that a program of the caller's
/// could read: the path is absent or out of reach, or a folder or `/dev/null` is there.
pub fn read_if_present(path: &Path, most: u64) -> Result<Option<Vec<u8>>, Unreadable> {
    let has_no_content = |found: std::fs::Metadata| {
        let is_null =
            found.file_type().is_char_device() && found.rdev() == rustix::fs::makedev(1, 3);
        is_null || found.is_dir()
    };
    match read_at_most(path, most) {
        Err(error) if !is_absent(&error) && path.metadata().is_ok_and(has_no_content) => Ok(None),
        read => if_present(path, read),
    }
}

/// Up to `most` of a folder's entries, in no order. One that goes while it is listed is left out.
pub fn first_entries(folder: &Path, most: usize) -> io::Result<Vec<(PathBuf, FileType)>> {
    let mut entries = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        match entry.file_type() {
            Ok(kind) => entries.push((entry.path(), kind)),
            Err(error) if is_absent(&error) => {}
            Err(error) => return Err(error),
        }
        if entries.len() == most {
            break;
        }
    }
    Ok(entries)
}

/// Reads a live settings file of at most 1 MiB. It never waits on a FIFO or reads from a device.
pub fn read_small(path: &Path) -> io::Result<Vec<u8>> {
    read_at_most(path, SMALL_FILE)
}

/// Up to the first `most` bytes of a live file. It never waits on a FIFO.
pub fn read_start(path: &Path, most: usize) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = rustix::fs::open(noted(path), flags, Mode::empty())?;
    let mut start = vec![0; most];
    // Only a regular file can be read at an offset, and it gives all that it has in one call.
    let length = rustix::io::pread(file, &mut start, 0)?;
    start.truncate(length);
    Ok(start)
}

fn read_at_most(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let too_large = || {
        let message = format!("it is larger than {} MiB", most >> 20);
        io::Error::new(ErrorKind::FileTooLarge, message)
    };
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(noted(path), flags, Mode::empty())?);
    let found = file.metadata()?;
    if !found.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if found.len() > most {
        return Err(too_large());
    }
    let mut content = Vec::with_capacity(found.len() as usize + 1);
    // The file may have grown since its size was taken.
    file.take(most + 1).read_to_end(&mut content)?;
    if content.len() as u64 > most {
        return Err(too_large());
    }
    Ok(content)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_has_no_content_counts_as_absent() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path();
        std::fs::write(top.join("file"), "12345").unwrap();
        std::os::unix::fs::symlink("loop", top.join("loop")).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, top.join("fifo"), Mode::RWXU).unwrap();
        assert_eq!(read_if_present(&top.join("file"), 5).unwrap().unwrap(), b"12345");
        for name in ["missing", "file/below", ".", "/dev/null"] {
            assert_eq!(read_if_present(&top.join(name), 5).unwrap(), None, "{name}");
        }
        for name in ["file", "loop", "fifo"] {
            assert_eq!(read_if_present(&top.join(name), 4).unwrap_err().path, top.join(name));
        }
    }
}
