//! Makes, changes, moves and removes the paths of a tree.

use std::fs::File;
use std::io;
use std::path::Path;

use hardpan_host::path_of;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags, Timestamps};

use super::{Tree, means_absent};
use crate::files::remove::remove_in;
use crate::files::stat::FileStat;

impl Tree {
    /// Makes a new file that only its owner can open.
    pub(crate) fn create(&self, path: &Path) -> io::Result<File> {
        // With O_EXCL, the open fails on a symlink rather than following it.
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let at = self.open_parent(path)?;
        Ok(fs::openat(&*at.folder, at.name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    /// Makes a folder with exactly this mode, whatever the umask.
    pub(crate) fn make_folder(&self, path: &Path, mode: u32) -> io::Result<()> {
        let at = self.open_parent(path)?;
        fs::mkdirat(&*at.folder, at.name, Mode::RWXU)?;
        self.set_mode(path, mode)
    }

    /// Makes the folder `path` and those above it, where they are missing. Each gets the unlocked mode
    /// that it has in `model`, or else 0755.
    pub(crate) fn make_folders(&self, path: &Path, model: &Tree) -> io::Result<()> {
        let Some(parent) = path.parent() else { return Ok(()) };
        if self.has(path) {
            return Ok(());
        }
        self.make_folders(parent, model)?;

        let original = model.stat_if_visible(path).filter(FileStat::is_folder);
        self.make_folder(path, original.map_or(0o755, |stat| stat.unlocked_mode()))
    }

    /// Makes the missing folders above `path`, as [`Self::make_folders`] does.
    pub(crate) fn make_parents(&self, path: &Path, model: &Tree) -> io::Result<()> {
        match path.parent() {
            Some(parent) => self.make_folders(parent, model),
            None => Ok(()),
        }
    }

    /// Makes a FIFO, or a device with the number 0. Either has mode 0.
    pub(crate) fn make_node(&self, path: &Path, kind: FileType) -> io::Result<()> {
        let at = self.open_parent(path)?;
        Ok(fs::mknodat(&*at.folder, at.name, kind, Mode::empty(), 0)?)
    }

    /// Makes a symlink to `target`, and gives the symlink itself these times.
    pub(crate) fn make_symlink(
        &self,
        path: &Path,
        target: &Path,
        times: &Timestamps,
    ) -> io::Result<()> {
        let at = self.open_parent(path)?;
        fs::symlinkat(target, &*at.folder, at.name)?;
        Ok(fs::utimensat(&*at.folder, at.name, times, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// Sets the mode of anything but a symlink. A folder keeps its set-gid bit, which it inherits
    /// rather than being given.
    pub(crate) fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        // `chmod` by name would follow a symlink that had just been put there, so the inode is held first.
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let at = self.open_parent(path)?;
        let handle = fs::openat(&*at.folder, at.name, flags, Mode::empty())?;

        let old_mode = fs::fstat(&handle)?.st_mode;
        let inherited = match FileType::from_raw_mode(old_mode) {
            FileType::Symlink => return Ok(()),
            FileType::Directory => old_mode & Mode::SGID.bits(),
            _ => 0,
        };

        // `fchmod` refuses an O_PATH descriptor, and a locked file can be opened in no other way.
        Ok(fs::chmod(path_of(&handle), Mode::from_raw_mode(mode | inherited))?)
    }

    /// Gives the owner access to `path`, if its `stat` shows that it is locked.
    pub(crate) fn unlock(&self, path: &Path, stat: &FileStat) -> io::Result<()> {
        if stat.locked_mode().is_some() {
            self.set_mode(path, stat.unlocked_mode())?;
        }
        Ok(())
    }

    /// Renames `from` in this tree to `to` in the tree `other`.
    pub(crate) fn rename(
        &self,
        from: &Path,
        other: &Tree,
        to: &Path,
        flags: RenameFlags,
    ) -> io::Result<()> {
        // These lookups leave the trees remembering only the two parents, which a rename does not move.
        let from = self.open_parent(from)?;
        let to = other.open_parent(to)?;
        if flags.is_empty() {
            fs::renameat(&*from.folder, from.name, &*to.folder, to.name)?;
        } else {
            fs::renameat_with(&*from.folder, from.name, &*to.folder, to.name, flags)?;
        }
        Ok(())
    }

    /// Makes `to` in the tree `other` a hard link to `from` in this tree.
    pub(crate) fn link(&self, from: &Path, other: &Tree, to: &Path) -> io::Result<()> {
        let from = self.open_parent(from)?;
        let to = other.open_parent(to)?;
        Ok(fs::linkat(&*from.folder, from.name, &*to.folder, to.name, AtFlags::empty())?)
    }

    /// Opens an existing regular file for writing, without emptying it.
    pub(crate) fn open_for_writing(&self, path: &Path) -> io::Result<File> {
        let flags =
            OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let at = self.open_parent(path)?;
        let file = File::from(fs::openat(&*at.folder, at.name, flags, Mode::empty())?);
        if !file.metadata()?.is_file() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        Ok(file)
    }

    /// Has an overlay copy `path` up, by a change of nothing. No file watcher hears of that.
    pub(crate) fn copy_up(&self, path: &Path) -> io::Result<()> {
        let at = self.open_parent(path)?;
        Ok(fs::chownat(&*at.folder, at.name, None, None, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// Removes what is at `path`, unless that is a folder.
    pub(crate) fn unlink(&self, path: &Path) -> io::Result<()> {
        let at = self.open_parent(path)?;
        Ok(fs::unlinkat(&*at.folder, at.name, AtFlags::empty())?)
    }

    /// Removes the folder `path`, if it is empty.
    pub(crate) fn remove_empty_folder(&self, path: &Path) -> io::Result<()> {
        let at = self.open_parent(path)?;
        Ok(fs::unlinkat(&*at.folder, at.name, AtFlags::REMOVEDIR)?)
    }

    /// Removes whatever is at `path`, with all that is in it. A missing path is no error.
    pub(crate) fn remove(&self, path: &Path) -> io::Result<()> {
        match self.open_parent(path) {
            Ok(at) => remove_in(&*at.folder, at.name),
            Err(error) if means_absent(&error) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
