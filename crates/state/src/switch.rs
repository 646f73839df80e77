//! The kill switch: a file that is empty while work may go on.
//!
//! Running work keeps the file open, with a shared lock. So it can watch the switch with no way into
//! the state folder, and whoever throws the switch can tell when that work is gone. The watching is done
//! by the floor, which polls the open file with `fstat`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};

use crate::error::{Error, failed};
use crate::folder::{State, WorkspaceState};

/// The first line of a thrown switch. The reason follows it.
const HEADER: &str = "# hardpan halt, format 1\n";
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
        let file = self.open(OFlags::RDONLY).map_err(Thrown::Unreadable)?;
        // Only a halt that has found no work holds the lock against this. It has thrown the switch
        // first, so the check below refuses the work.
        let _ = file.try_lock_shared();

        let metadata = file.metadata().map_err(Thrown::Unreadable)?;
        if !metadata.is_file() || metadata.mode() & 0o400 == 0 {
            return Err(Thrown::Unreadable(io::Error::other("it is not a readable file")));
        }
        if metadata.len() > 0 {
            let reason = read_reason(file).map_err(Thrown::Unreadable)?;
            return Err(Thrown::For(reason));
        }
        Ok(SwitchHandle(file))
    }

    /// Throws the switch. That needs no free space, though on a full disk the reason may be lost.
    pub fn throw(&self, reason: &str) -> Result<(), Error> {
        // Something that is there and cannot be read counts as thrown already.
        let is_unreadable = matches!(self.watch(), Err(Thrown::Unreadable(_)));
        if is_unreadable && self.path.symlink_metadata().is_ok() {
            return Ok(());
        }

        let content = format!("{HEADER}{reason}\n");
        let file = self.open(OFlags::WRONLY).map_err(failed("open", &self.path))?;
        // The size is what throws the switch, and extending a file takes no blocks.
        file.set_len(content.len() as u64).map_err(failed("write", &self.path))?;
        // If this fails, the switch is thrown without its reason.
        let _ = file.write_all_at(content.as_bytes(), 0);
        file.sync_all().map_err(failed("sync", &self.path))
    }

    /// Waits until no work holds the switch. Returns whether that was seen within `timeout`.
    pub fn wait_for_work(&self, timeout: Duration) -> bool {
        // Without the file there is no telling who has it open.
        let Ok(file) = self.open(OFlags::RDONLY) else { return false };

        let start = Instant::now();
        while file.try_lock().is_err() {
            if start.elapsed() > timeout {
                return false;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        true
    }

    /// Lets work start again. Work that has not noticed the halt yet still ends, since its file is gone.
    pub fn reset(&self) -> Result<(), Error> {
        // A folder in the switch's place counts as thrown too.
        let removed = fs::remove_file(&self.path).or_else(|_| fs::remove_dir_all(&self.path));
        removed.map_err(failed("remove", &self.path))
    }

    /// Opens the file, making it if it is missing.
    fn open(&self, access: OFlags) -> io::Result<File> {
        // `NONBLOCK` keeps a FIFO in the switch's place from blocking the open.
        let flags = access | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let open = || rustix::fs::open(&self.path, flags, Mode::RUSR | Mode::WUSR);

        let errno = match open() {
            Ok(file) => return Ok(file.into()),
            Err(errno) => errno,
        };

        // A workspace's folder is made when it is first needed. If it cannot be, the open's own error
        // is the one that names the switch.
        let Some(workspace) = &self.workspace else { return Err(errno.into()) };
        workspace.make().map_err(|_| errno)?;
        Ok(open()?.into())
    }
}

/// The reason in a thrown switch. It is empty if the file has no header, as after a full disk.
fn read_reason(file: File) -> io::Result<String> {
    let mut content = Vec::new();
    file.take(LONGEST_READ).read_to_end(&mut content)?;

    let reason = content.strip_prefix(HEADER.as_bytes()).unwrap_or_default();
    Ok(String::from_utf8_lossy(reason).trim().to_owned())
}
