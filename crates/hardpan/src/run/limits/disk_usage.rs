//! Measuring what a run has stored on disk, while it goes on writing there.
//!
//! The run chooses the modes and the depth of its folders, and can swap one for a link at any moment.
//! So each is reached through a handle on its parent, and one that shuts out its owner is opened for
//! as long as it takes to list it. A walk by path could do neither.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hardpan_host::path_of;
use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags};
use rustix::io::Errno;

/// The unit of `st_blocks`, whatever the file system's own block size is.
const BLOCK: u64 = 512;
/// `O_PATH` gives a handle even on a folder that cannot be read.
const HANDLE: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);
/// A folder keeps its handle while folders in it wait. More would starve the relay of descriptors.
const MOST_HANDLES: usize = 300;

/// What a measurement does with a folder that its owner cannot list or enter.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ClosedFolders {
    /// Leave out what is in it, so the result may be too small.
    Skip,
    /// Change its mode for a moment.
    Open,
}

/// The bytes that are stored in `tops`.
pub(super) fn measure(tops: &[PathBuf], closed: ClosedFolders) -> io::Result<u64> {
    let mut measurement = Measurement { closed, blocks: 0, levels: Vec::new() };
    for top in tops {
        measurement.add_tree(top)?;
    }
    Ok(measurement.blocks * BLOCK)
}

struct Measurement {
    closed: ClosedFolders,
    blocks: u64,
    /// The folders on the way down that have folders yet to be measured, each with their names.
    levels: Vec<(Rc<OwnedFd>, Vec<CString>)>,
}

impl Measurement {
    fn add_tree(&mut self, top: &Path) -> io::Result<()> {
        self.add_folder(fs::open(top, HANDLE, Mode::empty())?)?;
        while let Some((parent, mut names)) = self.levels.pop() {
            let Some(name) = names.pop() else { continue };
            if !names.is_empty() {
                self.levels.push((parent.clone(), names));
            }
            if self.levels.len() > MOST_HANDLES {
                return Err(io::Error::other("its folders are nested too deeply"));
            }
            let open = || fs::openat(&parent, &name, HANDLE | OFlags::NOFOLLOW, Mode::empty());
            if let Some(folder) = self.with_access(&parent, open)? {
                self.add_folder(folder)?;
            }
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: OwnedFd) -> io::Result<()> {
        if let Some((blocks, names)) = self.with_access(&folder, || list(&folder))? {
            self.blocks += blocks;
            self.levels.push((Rc::new(folder), names));
        }
        Ok(())
    }

    /// Does something that needs access to `folder`. `None` if that is skipped, or its object has gone.
    fn with_access<T>(
        &self,
        folder: &OwnedFd,
        work: impl Fn() -> Result<T, Errno>,
    ) -> io::Result<Option<T>> {
        let result = match work() {
            Err(Errno::ACCESS) if self.closed == ClosedFolders::Skip => return Ok(None),
            Err(Errno::ACCESS) => while_open(folder, work),
            result => result,
        };
        match result {
            Ok(done) => Ok(Some(done)),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            Err(errno) => Err(errno.into()),
        }
    }
}

/// Does `work` while the owner can list and enter `folder`, and then puts its mode back.
fn while_open<T>(folder: &OwnedFd, work: impl Fn() -> Result<T, Errno>) -> Result<T, Errno> {
    let mode_now = || fs::fstat(folder).map(|found| Mode::from_raw_mode(found.st_mode));
    let closed = mode_now()?;
    // The sticky bit tells this mode from one that the run sets meanwhile, which has to stay.
    let open = closed | Mode::RUSR | Mode::XUSR | Mode::SVTX;
    fs::chmod(path_of(folder), open)?;
    let result = work();
    if mode_now()? == open {
        fs::chmod(path_of(folder), closed)?;
    }
    result
}

/// The blocks that a folder's entries take, and the names of the folders among them.
fn list(folder: &OwnedFd) -> Result<(u64, Vec<CString>), Errno> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let mut blocks = 0;
    let mut folders = Vec::new();
    for entry in Dir::new(fs::openat(folder, c".", flags, Mode::empty())?)? {
        let entry = entry?;
        let name: &CStr = entry.file_name();
        if name == c"." || name == c".." {
            continue;
        }
        let found = match fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => continue,
            found => found?,
        };
        let taken = found.st_blocks.unsigned_abs();
        if FileType::from_raw_mode(found.st_mode).is_dir() {
            blocks += taken;
            folders.push(name.to_owned());
        } else {
            // Each name of a file counts for its share.
            blocks += taken.div_ceil((found.st_nlink as u64).max(1));
        }
    }
    Ok((blocks, folders))
}
