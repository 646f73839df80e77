//! A folder that stands for `/`: the live root, or a stage's mirror of it.
//!
//! Every operation opens its path's folder with `openat2`, which refuses symlinks on the way, and then
//! uses a call that does not follow the last name. So a symlink that a run has put anywhere, at any
//! moment, cannot lead an operation out of the tree.

mod layers;
mod read;
mod stat_cache;
mod walk;
mod write;

use std::cell::RefCell;
use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{self, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use self::layers::Layers;
pub(crate) use self::layers::OPAQUE;
use self::stat_cache::StatCache;
pub(crate) use self::walk::{Next, is_too_deep};
use super::stat::FileStat;
use crate::error::{At, Result};

/// Opens a folder only to name things in it, which needs no permission on the folder itself.
const FOLDER_HANDLE: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// A folder whose content is addressed by absolute paths, in which no symlink is followed.
pub(crate) struct Tree {
    top: Rc<OwnedFd>,
    /// Work goes folder by folder, so most paths have the same parent as the one before.
    last_folder: RefCell<Option<OpenFolder>>,
    stat_cache: Option<RefCell<StatCache>>,
    /// If this is an overlay's upper layer with another below it, the two.
    layers: Option<Box<Layers>>,
}

struct OpenFolder {
    path: PathBuf,
    handle: Rc<OwnedFd>,
}

/// A path in the form that the `*at` system calls take.
struct NameInFolder<'path> {
    folder: Rc<OwnedFd>,
    name: &'path OsStr,
}

/// Opens the live files as a tree.
pub(crate) fn open_live() -> Result<Tree> {
    Tree::live().at("open", Path::new("/"))
}

/// Whether a lookup failed because nothing is at the path. `ENOTDIR` means that a file is above it,
/// and `ELOOP` that a symlink is, which a tree does not follow.
fn means_absent(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}

impl Tree {
    /// Opens the live files.
    pub(crate) fn live() -> io::Result<Self> {
        Self::at(Path::new("/"))
    }

    /// Opens the folder `top`. That path itself is trusted, and may lead through symlinks.
    pub(crate) fn at(top: &Path) -> io::Result<Self> {
        let top = fs::open(top, FOLDER_HANDLE, Mode::empty())?;
        Ok(Self {
            top: Rc::new(top),
            last_folder: RefCell::default(),
            stat_cache: None,
            layers: None,
        })
    }

    /// Opens the folder `top`, and first makes it if it is missing.
    pub(crate) fn open_or_create(top: &Path) -> io::Result<Self> {
        // If the cause is anything but a missing folder, it comes up again below.
        if let Ok(tree) = Self::at(top) {
            return Ok(tree);
        }
        std::fs::create_dir_all(top)?;
        Self::at(top)
    }

    /// Makes [`Self::stat`] repeat its first answer for a path, so that what was checked for
    /// conflicts is exactly what an adoption expects to replace.
    pub(crate) fn with_stat_cache(self) -> Self {
        Self { stat_cache: Some(RefCell::default()), ..self }
    }

    /// Lets go of the folder that was used last, which may have been moved or replaced since.
    pub(crate) fn forget(&self) {
        self.last_folder.take();
        if let Some(layers) = &self.layers {
            layers.forget();
        }
    }

    fn folder_handle(&self, path: &Path) -> io::Result<Rc<OwnedFd>> {
        let relative = path.strip_prefix("/").map_err(|_| Errno::INVAL)?;

        // An operation at the top may move or remove the folder that is remembered.
        if relative.as_os_str().is_empty() {
            self.last_folder.take();
            return Ok(self.top.clone());
        }
        if let Some(last) = &*self.last_folder.borrow()
            && last.path.as_os_str() == path.as_os_str()
        {
            return Ok(last.handle.clone());
        }

        let resolve = ResolveFlags::NO_SYMLINKS | ResolveFlags::BENEATH;
        let handle =
            Rc::new(fs::openat2(&*self.top, relative, FOLDER_HANDLE, Mode::empty(), resolve)?);
        self.last_folder
            .replace(Some(OpenFolder { path: path.to_owned(), handle: handle.clone() }));
        Ok(handle)
    }

    /// Opens the folder that `path` is in. The top is `.` in itself.
    fn open_parent<'path>(&self, path: &'path Path) -> io::Result<NameInFolder<'path>> {
        if let Some(lower) = self.lower_showing(path) {
            return lower.open_parent(path);
        }
        let (parent, name) = match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => (parent, name),
            _ => (path, OsStr::new(".")),
        };
        Ok(NameInFolder { folder: self.folder_handle(parent)?, name })
    }

    /// Looks at `path`. Returns `None` if nothing is there, also because something above it is not a folder.
    pub(crate) fn stat(&self, path: &Path) -> io::Result<Option<FileStat>> {
        let Some(cache) = &self.stat_cache else { return self.stat_now(path) };
        if let Some(answer) = cache.borrow().get(path) {
            return Ok(answer);
        }
        let answer = self.stat_now(path)?;
        cache.borrow_mut().insert(path, answer);
        Ok(answer)
    }

    fn stat_now(&self, path: &Path) -> io::Result<Option<FileStat>> {
        match self.open_parent(path).and_then(|at| FileStat::of(&*at.folder, at.name)) {
            Ok(stat) => Ok(Some(stat)),
            Err(error) if means_absent(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Looks at `path`. Returns `None` unless a regular file is there.
    pub(crate) fn stat_file(&self, path: &Path) -> io::Result<Option<FileStat>> {
        Ok(self.stat(path)?.filter(FileStat::is_file))
    }

    /// Looks at `path`, for a caller that treats what cannot be looked at as absent.
    ///
    /// That hides no conflict: a change whose own live path cannot be looked at is
    /// [`Unreadable`](crate::Conflict::Unreadable), which not even `--force` adopts.
    pub(crate) fn stat_if_visible(&self, path: &Path) -> Option<FileStat> {
        self.stat(path).unwrap_or(None)
    }

    /// Whether something can be seen at `path`.
    pub(crate) fn has(&self, path: &Path) -> bool {
        self.stat_if_visible(path).is_some()
    }

    /// Whether a regular file can be seen at `path`.
    pub(crate) fn has_file(&self, path: &Path) -> bool {
        self.stat_if_visible(path).is_some_and(|stat| stat.is_file())
    }

    /// Whether a folder can be seen at `path`.
    pub(crate) fn has_folder(&self, path: &Path) -> bool {
        self.stat_if_visible(path).is_some_and(|stat| stat.is_folder())
    }

    /// Whether the folder that `path` would be in can be seen.
    pub(crate) fn has_parent_folder(&self, path: &Path) -> bool {
        path.parent().is_some_and(|parent| self.has_folder(parent))
    }
}
