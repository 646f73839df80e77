//! Reading and replacing a run's copy of an agent's file, which the run can swap for anything.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use hardpan_envelope::{AgentPath, Restriction};
use hardpan_floor::Tmpfs;
use hardpan_host::{Host, path_of};
use hardpan_stage::UntrustedFolder;
use hardpan_view::View;
use rustix::fs::{FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use crate::error::Error;

/// The run's copy of a file.
pub(super) struct PrivateCopy {
    /// The private folder that holds it.
    folder: OwnedFd,
    /// Its path from there.
    path: PathBuf,
}

impl PrivateCopy {
    /// `None` if the run has no private folder there, since a later rule took its place.
    pub(super) fn of(inside: &Path, view: &View, tmpfs: &Tmpfs) -> io::Result<Option<Self>> {
        let (top, _) = view.place_of(inside.parent().unwrap_or(inside));
        let Ok(path) = inside.strip_prefix(top) else {
            return Ok(None);
        };
        match tmpfs.private_folder(top) {
            Ok(folder) => Ok(Some(Self { folder, path: path.to_owned() })),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Its content, which may have at most `most` bytes. It is `None` if the run has removed the file,
    /// or put something else there.
    pub(super) fn read(&self, most: u64) -> io::Result<Option<Vec<u8>>> {
        match self.open()? {
            Some(opened) if opened.file_type == FileType::RegularFile => {
                opened.read(most).map(Some)
            }
            Some(_) | None => Ok(None),
        }
    }

    /// What the run has left there, if anything.
    pub(super) fn open(&self) -> io::Result<Option<Opened>> {
        Opened::beneath(&self.folder, &self.path)
    }

    /// Gives it this content in one step.
    pub(super) fn replace(&self, content: &[u8]) -> Result<(), Error> {
        let folder = UntrustedFolder::at(&path_of(&self.folder))?;
        folder.replace(&Path::new("/").join(&self.path), content)?;
        Ok(())
    }
}

/// A handle on something that a run has written.
pub(super) struct Opened {
    handle: OwnedFd,
    pub(super) file_type: FileType,
    /// Its permission bits.
    pub(super) mode: u32,
}

impl Opened {
    /// What is at the relative `path` in `folder`. It is `None` if nothing is, or a symlink is in the way.
    pub(super) fn beneath(folder: &OwnedFd, path: &Path) -> io::Result<Option<Self>> {
        // A symlink would be followed with hardpan's rights, to a file that the run cannot read.
        let resolve = ResolveFlags::NO_SYMLINKS | ResolveFlags::BENEATH;
        // `O_PATH` opens nothing, so a FIFO cannot make this wait.
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let handle = match rustix::fs::openat2(folder, path, flags, Mode::empty(), resolve) {
            Ok(handle) => handle,
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Ok(None),
            Err(errno) => return Err(errno.into()),
        };
        let mode = rustix::fs::fstat(&handle)?.st_mode;
        Ok(Some(Self { handle, file_type: FileType::from_raw_mode(mode), mode: mode & 0o777 }))
    }

    /// A path that opens the very file or folder that was checked.
    pub(super) fn path(&self) -> PathBuf {
        path_of(&self.handle)
    }

    /// The content of a regular file, which may have at most `most` bytes.
    pub(super) fn read(&self, most: u64) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        File::open(self.path())?.take(most + 1).read_to_end(&mut content)?;
        if content.len() as u64 > most {
            return Err(io::Error::other(format!("it is larger than {} MiB", most >> 20)));
        }
        Ok(content)
    }

    /// The target of a symlink.
    pub(super) fn read_link(&self) -> io::Result<PathBuf> {
        let target = rustix::fs::readlinkat(&self.handle, "", Vec::new())?;
        Ok(OsString::from_vec(target.into_bytes()).into())
    }
}

/// Whether the run has left other `content` in its private copy of a file than it was given.
pub(crate) fn has_changed_copy(inside: &Path, content: &[u8], view: &View, tmpfs: &Tmpfs) -> bool {
    let Ok(Some(copy)) = PrivateCopy::of(inside, view, tmpfs) else { return false };
    // What cannot be read within the old length has been changed.
    !copy.read(content.len() as u64).is_ok_and(|now| now.as_deref() == Some(content))
}

/// The paths in the run's private folders that match a `pattern`, and that the view did not put there.
pub(super) fn new_matches(
    pattern: &AgentPath,
    host: &Host,
    view: &View,
    tmpfs: &Tmpfs,
) -> io::Result<Vec<PathBuf>> {
    let folder = host.resolve(pattern.path.parent().unwrap_or(&pattern.path));
    // This stands for the folder itself, even if that is the top of a private one.
    let Some(mut copy) = PrivateCopy::of(&folder.join("any"), view, tmpfs)? else {
        return Ok(Vec::new());
    };
    copy.path.set_file_name(".");
    let Some(opened) = copy.open()? else { return Ok(Vec::new()) };

    let mut paths = Vec::new();
    for entry in std::fs::read_dir(opened.path())? {
        let name = entry?.file_name();
        let path = folder.join(&name);
        let is_hidden = view.narrowing.rule(Restriction::Hide, &path).is_some();
        if pattern.matches_name(&name) && !view.places.contains_key(&path) && !is_hidden {
            paths.push(path);
        }
    }
    Ok(paths)
}

/// The error for a run's copy at `inside` that cannot be read.
pub(super) fn unreadable(inside: &Path, error: &io::Error) -> Error {
    let message = format!("cannot read the run's {}: {error}", inside.display());
    Error::refused(message, "make that change outside a run")
}
