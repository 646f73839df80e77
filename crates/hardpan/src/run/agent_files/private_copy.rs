//! Reading and replacing a run's copy of an agent's file, which the run can swap for anything.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use hardpan_floor::Tmpfs;
use hardpan_host::path_of;
use hardpan_stage::UntrustedFolder;
use hardpan_view::{AgentFile, View};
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
    pub(super) fn of(file: &AgentFile, view: &View, tmpfs: &Tmpfs) -> io::Result<Option<Self>> {
        let (top, _) = view.place_of(file.inside.parent().unwrap_or(&file.inside));
        let Ok(path) = file.inside.strip_prefix(top) else {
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
        // A symlink would be followed with hardpan's rights, to a file that the run cannot read.
        let resolve = ResolveFlags::NO_SYMLINKS | ResolveFlags::BENEATH;
        // `O_PATH` opens nothing, so a FIFO cannot make this wait.
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let opened = rustix::fs::openat2(&self.folder, &self.path, flags, Mode::empty(), resolve);
        let handle = match opened {
            Ok(handle) => handle,
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Ok(None),
            Err(errno) => return Err(errno.into()),
        };
        if !FileType::from_raw_mode(rustix::fs::fstat(&handle)?.st_mode).is_file() {
            return Ok(None);
        }

        // Going through the handle opens the very file that was checked.
        let mut content = Vec::new();
        File::open(path_of(&handle))?.take(most + 1).read_to_end(&mut content)?;
        if content.len() as u64 > most {
            return Err(io::Error::other(format!("it is larger than {} MiB", most >> 20)));
        }
        Ok(Some(content))
    }

    /// Gives it this content in one step.
    pub(super) fn replace(&self, content: &[u8]) -> Result<(), Error> {
        let folder = UntrustedFolder::at(&path_of(&self.folder))?;
        folder.replace(&Path::new("/").join(&self.path), content)?;
        Ok(())
    }
}

/// The error for a run's copy of `file` that cannot be read.
pub(super) fn unreadable(file: &AgentFile, error: &io::Error) -> Error {
    let message = format!("cannot read the run's {}: {error}", file.inside.display());
    Error::refused(message, "make that change outside a run")
}
