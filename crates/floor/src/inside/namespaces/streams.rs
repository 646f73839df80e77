//! Protecting the files behind the standard streams, which lead past the view to the host's own mounts.
//!
//! Whoever owns a file can change its mode and times through any descriptor, even a read-only one,
//! and Landlock does not cover that. So input files and devices are opened again on read-only mounts.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{self, Dev, FileType, Mode, OFlags, SeekFrom, Stat, fcntl_getfl, fstat};
use rustix::io::Errno;
use rustix::process::getuid;
use rustix::termios::isatty;

use super::mount::{Mount, READ_ONLY};
use crate::error::{Error, Step};
use crate::open::{make, open_in, open_on_host, path_of};
use crate::stdio::StandardStream;

/// The standard streams that are reopened. Dropping this gives each input's offset back to the caller.
pub(super) struct ProtectedStreams {
    inputs: Vec<Input>,
    devices: Vec<Device>,
}

/// A stream that reads a regular file.
struct Input {
    stream: StandardStream,
    /// The caller's own descriptor for the file. It is closed on `exec`.
    original: OwnedFd,
}

/// A stream that is a character device, and not a terminal.
struct Device {
    stream: StandardStream,
    path: PathBuf,
    number: Dev,
}

impl ProtectedStreams {
    /// Reopens the input files, and notes the devices. Call this while the host's paths can be reached.
    pub(super) fn reopen_files(tmpfs: BorrowedFd) -> Result<Self, Error> {
        let mut streams = Self { inputs: Vec::new(), devices: Vec::new() };
        for stream in StandardStream::ALL {
            streams.protect(stream, tmpfs).step(&format!("pass on standard {}", stream.name()))?;
        }
        Ok(streams)
    }

    fn protect(&mut self, stream: StandardStream, tmpfs: BorrowedFd) -> io::Result<()> {
        let stat = fstat(stream)?;
        let is_read_only = fcntl_getfl(stream)? & OFlags::RWMODE == OFlags::RDONLY;
        // A deleted file or a memfd has no path to be found by, and no file of the user's to protect.
        let has_name = stat.st_nlink > 0;

        match FileType::from_raw_mode(stat.st_mode) {
            // `..` from it would lead through the host's whole tree.
            FileType::Directory => Err(Errno::ISDIR.into()),
            FileType::CharacterDevice if !isatty(stream) => {
                self.devices.push(Device {
                    stream,
                    path: host_path(stream)?,
                    number: stat.st_rdev,
                });
                Ok(())
            }
            FileType::RegularFile if is_read_only && has_name => {
                self.reopen_input(stream, &stat, tmpfs)
            }
            // A terminal is replaced by a pty, and an output file was handed over to be changed.
            _ => Ok(()),
        }
    }

    fn reopen_input(
        &mut self,
        stream: StandardStream,
        stat: &Stat,
        tmpfs: BorrowedFd,
    ) -> io::Result<()> {
        let path = host_path(stream)?;
        let reopened = match open_on_read_only_mount(stream, &path, stat, tmpfs) {
            Ok(reopened) => reopened,
            // A more privileged caller handed over a file that is not the user's to change.
            Err(_) if stat.st_uid != getuid().as_raw() => return Ok(()),
            Err(error) => return Err(error),
        };
        self.inputs.push(Input { stream, original: stream.as_fd().try_clone_to_owned()? });
        Ok(stream.replace(reopened)?)
    }

    /// Swaps each device for the same one in the view. Call this from inside the view.
    pub(super) fn reopen_devices(&self) -> Result<(), Error> {
        for device in &self.devices {
            // A device that the view lacks stays as the caller gave it.
            let is_in_view = fs::stat(&device.path).is_ok_and(|stat| stat.st_rdev == device.number);
            if is_in_view {
                device.reopen().step_at("pass on", &device.path)?;
            }
        }
        Ok(())
    }
}

impl Device {
    fn reopen(&self) -> Result<(), Errno> {
        let flags = fcntl_getfl(self.stream)? | OFlags::CLOEXEC;
        let reopened = fs::open(&self.path, flags, Mode::empty())?;
        // `dup2` clears close-on-exec on the stream itself.
        self.stream.replace(reopened)
    }
}

impl Drop for ProtectedStreams {
    fn drop(&mut self) {
        // The caller's next reader continues where the command stopped, as it would without a sandbox.
        // A file that cannot seek has no offset to give back.
        for input in &self.inputs {
            if let Ok(offset) = fs::tell(input.stream) {
                let _ = fs::seek(&input.original, SeekFrom::Start(offset));
            }
        }
    }
}

fn host_path(stream: StandardStream) -> io::Result<PathBuf> {
    std::fs::read_link(path_of(stream))
}

/// Opens the file at `path` again, at the offset that `stream` has.
fn open_on_read_only_mount(
    stream: StandardStream,
    path: &Path,
    stat: &Stat,
    tmpfs: BorrowedFd,
) -> io::Result<OwnedFd> {
    // The stream's own mount is in the caller's namespace, and cannot be bound from here. So the file
    // is found again by its path, which may have come to name another file.
    let source = open_on_host(path)?;
    let found = fstat(&source)?;
    if found.st_dev != stat.st_dev || found.st_ino != stat.st_ino {
        return Err(Errno::STALE.into());
    }

    let name = PathBuf::from(format!("stream-{}", stream.as_fd().as_raw_fd()));
    make(tmpfs, &name, FileType::RegularFile, 0o600)?;
    let mount_point = open_in(tmpfs, &name)?;
    let mounted = Mount::bind(source)?.restricted(READ_ONLY)?.attach(mount_point)?;

    // A descriptor belongs to the mount that it was opened on, so `fchmod` now gets EROFS.
    let reopened = fs::open(path_of(&mounted), OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
    fs::seek(&reopened, SeekFrom::Start(fs::tell(stream)?))?;
    Ok(reopened)
}
