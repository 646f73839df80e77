//! Mounting overlays: writable ones for stages and caches, and read-only ones that cut sockets off.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::io::Errno;

use super::mount::{FsOption, Mount, PLAIN, READ_ONLY};
use crate::open::{make_folder, make_folders, open_in, open_on_host, path_of};
use crate::plan::{Layer, Store};

/// The writable overlays of one view.
#[derive(Default)]
pub(super) struct Overlays<'plan> {
    shared: Vec<SharedOverlay<'plan>>,
    /// How many have been tried. Each needs a work folder of its own, which this numbers.
    count: usize,
}

/// One overlay that several nodes show parts of. An overlay is the dearest mount to make and remove.
struct SharedOverlay<'plan> {
    layer: &'plan Layer,
    /// The overlay's root, unless the kernel refused it, as it does for a folder with mounts below it.
    root: Option<OwnedFd>,
}

impl<'plan> Overlays<'plan> {
    /// A mount of the host's folder at `path`, with its writes going to `layer`.
    pub(super) fn writable(
        &mut self,
        tmpfs: BorrowedFd,
        path: &Path,
        layer: &'plan Layer,
    ) -> io::Result<Mount> {
        if let Some(top) = &layer.shared_from
            && let Ok(below_top) = path.strip_prefix(top)
        {
            let shared = self.shared_root(tmpfs, top, layer);
            if let Some(root) = shared {
                let folder = make_folders(root, below_top, &|_| 0o755)?;
                return Ok(Mount::bind(folder)?);
            }
        }
        self.mount(tmpfs, path, &layer.store)
    }

    /// The root of the overlay on `top` for `layer`. It is mounted when it is first asked for.
    fn shared_root(
        &mut self,
        tmpfs: BorrowedFd,
        top: &Path,
        layer: &'plan Layer,
    ) -> Option<&OwnedFd> {
        if !self.shared.iter().any(|shared| shared.layer == layer) {
            // After a refusal each node gets an overlay of its own, which reports its own error.
            let root = self.mount_in_tmpfs(tmpfs, top, &layer.store).ok();
            self.shared.push(SharedOverlay { layer, root });
        }
        self.shared.iter().find(|shared| shared.layer == layer)?.root.as_ref()
    }

    /// Mounts an overlay outside the view. Before Linux 6.15, only an attached mount can be bound elsewhere.
    fn mount_in_tmpfs(
        &mut self,
        tmpfs: BorrowedFd,
        path: &Path,
        store: &Store,
    ) -> io::Result<OwnedFd> {
        let overlay = self.mount(tmpfs, path, store)?;
        let name = format!("shared-{}", self.count);
        let mount_point = make_folder(tmpfs, Path::new(&name), 0o700)?;
        Ok(overlay.attach(mount_point)?)
    }

    fn mount(&mut self, tmpfs: BorrowedFd, path: &Path, store: &Store) -> io::Result<Mount> {
        self.count += 1;
        let store = match store {
            Store::Disk(folder) => open_on_host(folder)?,
            Store::Memory(name) => make_folder(tmpfs, Path::new(name), 0o700)?,
        };

        let lower = match open_on_host(path) {
            // A cache may be used for the first time inside a run.
            Err(Errno::NOENT) => empty_folder(tmpfs)?,
            opened => opened?,
        };
        // A stage may give the run some of its content as a layer above the host's.
        let staged =
            match open_in(&store, Path::new("lower")).and_then(|layer| open_in(layer, path)) {
                Err(Errno::NOENT) => None,
                opened => Some(opened?),
            };
        let lowers: Vec<String> = staged.iter().chain([&lower]).map(path_of).collect();
        let tree = make_folder(&store, Path::new("tree"), 0o700)?;
        let upper = make_folders(tree, path, &|folder| upper_mode(folder, path))?;
        // The kernel requires the work folder to be on the upper folder's mount.
        let work = Path::new("work").join(self.count.to_string());
        let work = make_folders(&store, &work, &|_| 0o700)?;

        let options = [
            FsOption::Value("lowerdir", &lowers.join(":")),
            FsOption::Value("upperdir", &path_of(&upper)),
            FsOption::Value("workdir", &path_of(&work)),
            // In a user namespace, an overlay cannot write the `trusted.*` attributes that it uses by default.
            FsOption::Flag("userxattr"),
            // Some kernels turn these on by default, and then forbid changing a layer between mounts.
            FsOption::Value("index", "off"),
            FsOption::Value("xino", "off"),
            // Otherwise unmounting syncs the store's whole file system.
            FsOption::Flag("volatile"),
        ];
        Ok(Mount::new("overlay", &options, PLAIN)?)
    }
}

/// The mode for the copy of `folder` in the upper layer of the overlay on `top`.
fn upper_mode(folder: &Path, top: &Path) -> u32 {
    // A folder that cannot be looked at, such as a cache that does not exist yet, gets the usual mode.
    let live_mode = folder.metadata().map_or(0o755, |live| live.mode() & 0o3777);
    // An overlay's root takes its mode from the upper folder. The folders above only lead there.
    if folder == top { live_mode } else { live_mode | 0o700 }
}

/// A read-only mount of `folder`, in which no socket can be connected to.
///
/// The kernel finds a listening socket by its inode, and an overlay has inodes of its own.
pub(super) fn read_only(tmpfs: BorrowedFd, folder: impl AsFd) -> io::Result<Mount> {
    // An overlay without an upper layer needs two lower ones.
    let empty = empty_folder(tmpfs)?;
    let layers = format!("{}:{}", path_of(&folder), path_of(&empty));
    let options = [FsOption::Value("lowerdir", &layers), FsOption::Flag("userxattr")];
    Ok(Mount::new("overlay", &options, READ_ONLY)?)
}

fn empty_folder(tmpfs: BorrowedFd) -> Result<OwnedFd, Errno> {
    make_folder(tmpfs, Path::new("empty"), 0o755)
}
