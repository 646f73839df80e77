//! The kill switch: a file that is empty while work may go on.
//!
//! Running work keeps the file open, with a shared lock. So it can watch the switch with no way into
//! the state folder, and whoever throws the switch can tell when that work is gone. The watching is done
//! by the floor, which polls the open file with `fstat`.
//!
//! Work holds no switch of the workspaces above its own, since they may not exist yet. A halt up there
//! *trips* the switch of each workspace below, which ends the work and says nothing more.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hardpan_host::is_absent;
use rustix::fs::{Mode, OFlags};

use crate::error::{Error, failed};
use crate::folder::{State, WorkspaceState};

/// The first line of a thrown switch. The reason follows it.
const HEADER: &str = "# hardpan halt, format 1\n";
/// All that a tripped switch has in it. Extending an empty file gives the same byte.
const TRIPPED: &[u8] = b"\0";
/// The most bytes that are read of a thrown switch.
const LONGEST_READ: u64 = 4096;
/// How often a halt looks whether running work has let go of the switch.
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// The kill switch of one workspace, or of all.
#[derive(Clone, Debug)]
pub struct Switch {
    path: PathBuf,
    /// The workspace whose folder the file is in, which may have to be made first.
    workspace: Option<WorkspaceState>,
}

/// The open file of a switch that was not thrown. Work holds this for as long as a halt should end it.
#[derive(Debug)]
pub struct SwitchHandle(File);

/// Why a switch counts as thrown.
#[derive(Debug)]
pub enum Thrown {
    /// Somebody threw it, and gave this reason, which may be empty.
    For(String),
    /// The halt of a workspace above this one tripped it.
    Tripped,
    /// It cannot be read, so nobody can tell whether it was thrown.
    Unreadable(io::Error),
}

impl From<OwnedFd> for SwitchHandle {
    /// Takes a descriptor that is watched like a switch's file, as a cancellation's is.
    fn from(descriptor: OwnedFd) -> Self {
        Self(descriptor.into())
    }
}

impl AsFd for SwitchHandle {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl State {
    /// The switch for every workspace.
    pub fn switch(&self) -> Switch {
        Switch { path: self.path().join("switch"), workspace: None }
    }
}

impl WorkspaceState {
    /// The switch for this workspace alone.
    pub fn switch(&self) -> Switch {
        Switch { path: self.folder().join("switch"), workspace: Some(self.clone()) }
    }
}

impl Switch {
    /// The path of the switch's file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Opens the switch for work to hold while it runs, unless it is thrown.
    pub fn watch(&self) -> Result<SwitchHandle, Thrown> {
        let file = self.open_or_make(OFlags::RDONLY).map_err(Thrown::Unreadable)?;
        // A halt that looks for work holds the lock against this, for a moment. Where there are no locks
        // at all, a halt cannot take one either, and says that it has not seen the work end.
        while file.lock_shared().is_err_and(|error| error.kind() == ErrorKind::Interrupted) {}

        require_clear(&file)?;
        Ok(SwitchHandle(file))
    }

    /// Why the switch counts as thrown, if it does. Nothing is made or locked.
    pub fn thrown(&self) -> Option<Thrown> {
        match self.open(OFlags::RDONLY) {
            Ok(file) => require_clear(&file).err(),
            Err(error) if is_absent(&error) => None,
            Err(error) => Some(Thrown::Unreadable(error)),
        }
    }

    /// Throws the switch. That needs no free space, though on a full disk the reason may be lost.
    pub fn throw(&self, reason: &str) -> Result<(), Error> {
        // Something that is there and cannot be read counts as thrown already.
        let is_unreadable = matches!(self.thrown(), Some(Thrown::Unreadable(_)));
        if is_unreadable && self.path.symlink_metadata().is_ok() {
            return Ok(());
        }

        let content = format!("{HEADER}{reason}\n");
        let file = self.open_or_make(OFlags::WRONLY).map_err(failed("open", &self.path))?;
        // The size is what throws the switch, and extending a file takes no blocks.
        file.set_len(content.len() as u64).map_err(failed("write", &self.path))?;
        // If this fails, the switch is thrown without its reason.
        let _ = file.write_all_at(content.as_bytes(), 0);
        file.sync_all().map_err(failed("sync", &self.path))
    }

    /// Ends the work that holds the switch, for the halt of a workspace above. A switch that is thrown
    /// stays as it is.
    ///
    /// This is not synced: no work outlives a power failure, and the switch above refuses new work.
    pub fn trip(&self) -> Result<(), Error> {
        if self.thrown().is_some() {
            return Ok(());
        }
        let file = self.open_or_make(OFlags::WRONLY).map_err(failed("open", &self.path))?;
        // A write cannot shorten the file, and so cannot undo a halt that has come in meanwhile. On a full
        // disk, only setting the size works.
        let written = file.write_all_at(TRIPPED, 0).or_else(|_| file.set_len(TRIPPED.len() as u64));
        written.map_err(failed("write", &self.path))
    }

    /// Whether any work holds the switch now.
    pub fn has_work(&self) -> io::Result<bool> {
        let file = match self.open(OFlags::RDONLY) {
            Ok(file) => file,
            Err(error) if is_absent(&error) => return Ok(false),
            Err(error) => return Err(error),
        };
        match file.try_lock() {
            // Closing alone would not do, if another thread is starting a process.
            Ok(()) => file.unlock().map(|()| false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Waits until no work holds the switch. Returns whether that was seen by the `deadline`.
    pub fn wait_for_work(&self, deadline: Instant) -> bool {
        loop {
            match self.has_work() {
                Ok(false) => return true,
                Ok(true) if Instant::now() < deadline => std::thread::sleep(POLL_INTERVAL),
                // Without the file's lock there is no telling who has it open.
                Ok(true) | Err(_) => return false,
            }
        }
    }

    /// Lets work start again. Work that has not noticed the halt yet still ends, since its file is gone.
    pub fn reset(&self) -> Result<(), Error> {
        // A folder in the switch's place counts as thrown too.
        let removed = fs::remove_file(&self.path).or_else(|_| fs::remove_dir_all(&self.path));
        removed.map_err(failed("remove", &self.path))
    }

    fn open(&self, access: OFlags) -> io::Result<File> {
        // `NONBLOCK` keeps a FIFO in the switch's place from blocking the open.
        let flags = access | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(rustix::fs::open(&self.path, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    /// Opens the file, making it if it is missing.
    fn open_or_make(&self, access: OFlags) -> io::Result<File> {
        match self.open(access) {
            Err(error) if is_absent(&error) => {}
            opened => return opened,
        }

        // The workspace's record comes before its switch, so that a halt can list every switch that work
        // may hold.
        if let Some(workspace) = &self.workspace {
            workspace.make().map_err(io::Error::other)?;
        }
        self.open(access | OFlags::CREATE)
    }
}

/// Fails with the reason if the open file of a switch counts as thrown.
fn require_clear(file: &File) -> Result<(), Thrown> {
    let metadata = file.metadata().map_err(Thrown::Unreadable)?;
    if !metadata.is_file() || metadata.mode() & 0o400 == 0 {
        return Err(Thrown::Unreadable(io::Error::other("it is not a readable file")));
    }
    if metadata.len() == 0 {
        return Ok(());
    }

    let mut content = Vec::new();
    file.take(LONGEST_READ).read_to_end(&mut content).map_err(Thrown::Unreadable)?;
    if content == TRIPPED {
        return Err(Thrown::Tripped);
    }
    // After a full disk the file has no header, and so no reason.
    let reason = content.strip_prefix(HEADER.as_bytes()).unwrap_or_default();
    Err(Thrown::For(String::from_utf8_lossy(reason).trim().to_owned()))
}
