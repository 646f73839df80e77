//! The one tmpfs behind a sandbox's private folders and memory stores, as the caller holds it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, ResolveFlags, fstatvfs, openat2};

use crate::plan::{Node, NodeKind};

/// The name, at the top of the tmpfs, of the file or folder that backs the view's node at `path`.
/// If two paths ever got the same name, making the second would fail.
pub(crate) fn name_for_node(path: &Path) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    path.hash(&mut hasher);
    hasher.finish().to_string().into()
}

/// A run's private folders and memory stores. They outlive the run, and are freed when this is
/// dropped. The run wrote all of it, so it is hostile input.
///
/// The Landlock-only floor has no mounts. It gets the default value, which holds nothing.
#[derive(Debug, Default)]
pub struct Tmpfs {
    root: Option<OwnedFd>,
    /// Where the private folders are in the view.
    private_folders: Vec<PathBuf>,
}

impl Tmpfs {
    pub(crate) fn new(root: OwnedFd, view: &[Node]) -> Self {
        let private = view.iter().filter(|node| matches!(node.kind, NodeKind::Private { .. }));
        Self { root: Some(root), private_folders: private.map(|node| node.path.clone()).collect() }
    }

    /// Opens the folder of the [`NodeKind::Private`] node at `path`.
    pub fn private_folder(&self, path: &Path) -> io::Result<OwnedFd> {
        let found = self.private_folders.iter().find(|folder| *folder == path);
        let folder = found.ok_or(io::ErrorKind::NotFound)?;
        self.open_folder(&name_for_node(folder))
    }

    /// Opens the [`Store::Memory`](crate::Store::Memory) of this name.
    pub fn store(&self, name: &str) -> io::Result<OwnedFd> {
        self.open_folder(Path::new(name))
    }

    /// How many bytes the tmpfs holds.
    pub fn used(&self) -> u64 {
        let Some(root) = &self.root else { return 0 };
        // A tmpfs answers from its counters, with no I/O that could fail. The kernel keeps it to
        // its size in any case.
        let Ok(space) = fstatvfs(root) else { return 0 };
        (space.f_blocks - space.f_bfree) * space.f_frsize
    }

    fn open_folder(&self, name: &Path) -> io::Result<OwnedFd> {
        let root = self.root.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(openat2(root, name, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
    }
}
