//! Builds the plan's view out of mounts, and makes it the root.
//!
//! The root starts empty, and gets only what the plan names. A read-only copy of the host's root would
//! not do, since a socket still connects through a read-only mount.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{AtFlags, chownat, fstat};
use rustix::fs::{FileType, Mode, OFlags, mkdirat, openat, symlinkat};
use rustix::io::Errno;
use rustix::mount::{FsPickFlags, fspick};
use rustix::mount::{MountAttrFlags, MountPropagationFlags, UnmountFlags, mount_change, unmount};
use rustix::process::{fchdir, pivot_root, umask};

use super::bind_sources::BindSource;
use super::enter::KernelMounts;
use super::mount::{FsOption, Mount, PLAIN, READ_ONLY};
use super::overlays::{self, Overlays};
use crate::confine::landlock::{ABI_FOR_SOCKETS, Rights, Rule};
use crate::error::{Error, Step, errno_of};
use crate::open::{self, is_folder, open_in, open_on_host};
use crate::plan::{Layer, Node, NodeKind, Store};
use crate::sys::namespaces::{Depth, restrict_mount};
use crate::tmpfs::name_for_node;

/// Where the tmpfs is mounted while the view is built: a folder that always exists, and that no plan
/// takes from the host.
const TMPFS_MOUNT_POINT: &str = "/proc/fs";
/// The name, in the tmpfs, of the one file that covers every hidden file.
const MASK_NAME: &str = "mask";
/// Some tools take a file of size 0 for empty without opening it.
const MASK_CONTENT: &[u8] = b"hidden by hardpan\n";

/// One message carries only so many descriptors. Further overlays cannot be made to forget their names.
const MOST_STAGING_OVERLAYS: usize = 10;

/// A view that is being built, beside the host's root.
pub(super) struct RootBuilder<'plan> {
    /// One tmpfs behind the root and every frame, private folder and memory store.
    tmpfs: OwnedFd,
    root: OwnedFd,
    landlock_abi: u8,
    overlays: Overlays<'plan>,
    kernel_mounts: KernelMounts,
    /// The mounted nodes above the one being placed, outermost first.
    enclosing: Vec<&'plan Node>,
    /// The copies of those of them that get many bind mounts.
    bind_sources: Vec<BindSource<'plan>>,
    /// The folder that was last copied up for a mask. The next mask is often in it too.
    anchored: Option<&'plan Path>,
    /// The folders in the tmpfs that lead to the last node, outermost first. The next is often near it.
    open_folders: Vec<(&'plan Path, OwnedFd)>,
    /// The frames, which stay writable until everything in them is in place.
    frames: Vec<OwnedFd>,
    landlock_rules: Vec<Rule>,
    /// A context for reconfiguring each overlay that stages writes.
    staging_overlays: Vec<OwnedFd>,
}

/// What is left of a view once it is the root.
pub(super) struct Entered {
    pub(super) tmpfs: OwnedFd,
    pub(super) rules: Vec<Rule>,
    /// A context for reconfiguring each overlay that stages writes.
    pub(super) overlays: Vec<OwnedFd>,
}

impl<'plan> RootBuilder<'plan> {
    /// A root with nothing in it, in a tmpfs that holds at most `tmpfs_size` bytes.
    pub(super) fn empty(
        tmpfs_size: Option<u64>,
        landlock_abi: u8,
        kernel_mounts: KernelMounts,
    ) -> Result<Self, Error> {
        let (tmpfs, root) = without_umask(|| make_empty_root(tmpfs_size))
            .step("make an empty root")
            .map_err(Error::blaming_namespaces)?;
        Ok(Self {
            tmpfs,
            root,
            landlock_abi,
            overlays: Overlays::default(),
            kernel_mounts,
            enclosing: Vec::new(),
            bind_sources: Vec::new(),
            anchored: None,
            open_folders: Vec::new(),
            frames: Vec::new(),
            landlock_rules: Vec::new(),
            staging_overlays: Vec::new(),
        })
    }

    /// Places the `nodes`, apart from those that are `placed` already. Both are sorted, so each node is
    /// mounted on top of those above it.
    pub(super) fn place_all(&mut self, nodes: &'plan [Node], placed: &[Node]) -> Result<(), Error> {
        let mut placed = placed.iter().peekable();
        without_umask(|| {
            for (index, node) in nodes.iter().enumerate() {
                self.enclosing.retain(|above| node.path.starts_with(&above.path));
                if placed.next_if_eq(&node).is_some() {
                    self.enclosing.push(node);
                } else {
                    self.place(node).map_err(|error| error_for_node(index, node, &error))?;
                }
                self.prepare_binds(nodes, index).map_err(|error| error_for_step(node, &error))?;
            }
            self.enclosing.clear();
            self.bind_sources.clear();
            self.open_folders.clear();
            Ok(())
        })
    }

    /// Copies the mount of the node at `index`, if it has one that is to get many bind mounts.
    fn prepare_binds(&mut self, nodes: &'plan [Node], index: usize) -> io::Result<()> {
        let node = &nodes[index];
        self.bind_sources.retain(|source| node.path.starts_with(source.path));
        let is_mounted = self.enclosing.last().is_some_and(|last| last.path == node.path);
        if is_mounted && BindSource::is_needed(node, &nodes[index + 1..]) {
            let mounted = open_in(&self.root, &node.path)?;
            if is_folder(&mounted)? {
                self.bind_sources.push(BindSource::copy(&mounted, &node.path, &self.tmpfs)?);
            }
        }
        Ok(())
    }

    pub(super) fn tmpfs(&self) -> BorrowedFd<'_> {
        self.tmpfs.as_fd()
    }

    /// Makes the view the root, and drops the host's.
    pub(super) fn enter(mut self) -> Result<Entered, Error> {
        const STEP: &str = "leave the host's root";
        // Only the top of each is restricted, since writable mounts lie below. Otherwise a write to a
        // path that nothing grants could seem to work, and vanish with the tmpfs.
        for frame in self.frames.iter().chain([&self.root]) {
            restrict_mount(frame, READ_ONLY, Depth::TopOnly).step("make the root read-only")?;
        }

        fchdir(&self.root).step(STEP)?;
        // With "." twice, the old root ends up mounted on top of the new one, and needs no folder
        // there. The unmount then takes it away, with every mount below it. See pivot_root(2).
        pivot_root(".", ".").step(STEP)?;
        unmount(".", UnmountFlags::DETACH).step(STEP)?;

        self.landlock_rules.push(Rule { beneath: self.root, rights: Rights::Read });
        Ok(Entered {
            tmpfs: self.tmpfs,
            rules: self.landlock_rules,
            overlays: self.staging_overlays,
        })
    }

    fn place(&mut self, node: &'plan Node) -> io::Result<()> {
        let Some(mount) = self.mount_for(node)? else { return Ok(()) };

        let mounted = if self.is_in_tmpfs() {
            // A folder can be mounted only on a folder, and anything else only on a file.
            let kind = if is_folder(&mount)? { FileType::Directory } else { FileType::RegularFile };
            let mode = if kind.is_dir() { 0o700 } else { 0 };
            let (parent, name) = self.make_parent(&node.path)?;
            open::make(parent, name, kind, mode)?;
            mount.attach_in(parent, name)?
        } else {
            // Here the target is the host's or a stage's, so it must exist already.
            mount.attach(self.open_target(node)?)?
        };

        // Where the kernel has refused that overlay, the mount is the host's own, and needs no telling.
        let is_replaceable = node.kind == NodeKind::ReadReplaceable
            && fstat(&mounted)?.st_dev != fstat(open_on_host(&node.path)?)?.st_dev;
        if (is_staging_overlay(node) || is_replaceable)
            && self.staging_overlays.len() < MOST_STAGING_OVERLAYS
        {
            let flags = FsPickFlags::FSPICK_EMPTY_PATH | FsPickFlags::FSPICK_CLOEXEC;
            self.staging_overlays.push(fspick(&mounted, "", flags)?);
        }
        if node.kind == NodeKind::Frame {
            self.frames.push(mounted);
        } else if let Some(rights) = landlock_rights(&node.kind) {
            self.landlock_rules.push(Rule { beneath: mounted, rights });
        }
        self.enclosing.push(node);
        Ok(())
    }

    /// Makes the detached mount for a node. Returns `None` if the node needs no mount, either because
    /// it has been written straight into the tmpfs or because there is nothing for it to cover.
    fn mount_for(&mut self, node: &'plan Node) -> io::Result<Option<Mount>> {
        let path = &node.path;
        let mount = match &node.kind {
            NodeKind::Frame => self.empty_folder(path, 0o755)?,
            NodeKind::Private { mode } => self.empty_folder(path, *mode)?,
            NodeKind::Read => bind_from_host(path, READ_ONLY)?,
            NodeKind::Socket { source } => bind_from_host(source, READ_ONLY)?,
            NodeKind::ReadWithoutSockets | NodeKind::ReadReplaceable => {
                self.read_only_without_sockets(path)?
            }
            NodeKind::Write { source } => bind_from_host(source, PLAIN)?,
            NodeKind::Overlay(layer) => self.overlays.writable(self.tmpfs.as_fd(), path, layer)?,
            // A device takes writes on a read-only mount, but its owner cannot change its mode there.
            NodeKind::Device => bind_from_host(path, READ_ONLY - MountAttrFlags::MOUNT_ATTR_NODEV)?,
            NodeKind::Procfs => self.kernel_mounts.procfs.take().ok_or(Errno::EXIST)?,
            NodeKind::Sysfs => self.kernel_mounts.sysfs.take().ok_or(Errno::EXIST)?,
            NodeKind::Devpts => self.kernel_mounts.devpts.take().ok_or(Errno::EXIST)?,
            NodeKind::Link(target) => {
                if self.is_in_tmpfs() {
                    let (parent, name) = self.make_parent(path)?;
                    symlinkat(target, parent, name)?;
                }
                return Ok(None);
            }
            NodeKind::File(content) if self.is_in_tmpfs() => {
                let (parent, name) = self.make_parent(path)?;
                write_new(parent, name, 0o600, content)?;
                return Ok(None);
            }

            // The other kinds cover what the view has already.
            NodeKind::File(content) => {
                let Some(covered) = self.open_covered(node)? else { return Ok(None) };
                self.replacement_for(&covered, path, content)?.restricted(READ_ONLY)?
            }
            NodeKind::Mask => {
                let Some(covered) = self.open_covered(node)? else { return Ok(None) };
                self.anchor_in_overlay(node, &covered);
                self.mask_for(&covered, path)?.restricted(READ_ONLY)?
            }
            NodeKind::Replacement(content) => {
                self.make_file_in_memory(node)?;
                let Some(covered) = self.open_covered(node)? else { return Ok(None) };
                self.anchor_in_overlay(node, &covered);
                self.replacement_for(&covered, path, content)?.restricted(READ_ONLY)?
            }
            NodeKind::Freeze => {
                let Some(covered) = self.open_covered(node)? else { return Ok(None) };
                self.bind_again(path, covered)?.restricted(READ_ONLY)?
            }
            // The kernel answers EBUSY to renaming or removing a mount point.
            NodeKind::Pin => {
                let Some(covered) = self.open_covered(node)? else { return Ok(None) };
                self.bind_again(path, covered)?
            }
        };
        Ok(Some(mount))
    }

    /// A bind mount of `covered`, which is what the view has at `path`.
    fn bind_again(&self, path: &Path, covered: OwnedFd) -> io::Result<Mount> {
        // Only the copy of the nearest mount has the restrictions that the view has here.
        if let Some(source) = self.bind_sources.last()
            && self.enclosing.last().is_some_and(|above| above.path == source.path)
            && let Some(same) = source.open_same(path, &covered)?
        {
            return Ok(Mount::bind(same)?);
        }
        Ok(Mount::bind(covered)?)
    }

    /// A mount of a new folder in the tmpfs, for the node at `path`.
    fn empty_folder(&self, path: &Path, mode: u32) -> io::Result<Mount> {
        let name = name_for_node(path);
        mkdirat(&self.tmpfs, &name, Mode::from_raw_mode(mode))?;
        Ok(Mount::bind_in(&self.tmpfs, &name)?)
    }

    fn read_only_without_sockets(&self, path: &Path) -> io::Result<Mount> {
        let source = open_on_host(path)?;
        if self.landlock_abi < ABI_FOR_SOCKETS {
            // This fails for a file, or a folder with mounts below it, which cannot be an overlay's
            // layer, and on a host that allows no overlay. Such a path is shown through a plain bind
            // mount, in which sockets stay reachable. `docs/hosts.md` names that limit.
            if let Ok(overlay) = overlays::read_only(self.tmpfs.as_fd(), &source) {
                return Ok(overlay);
            }
        }
        Mount::bind(source)?.restricted(READ_ONLY)
    }

    /// Keeps a mask in a staged overlay at its path, even if a live folder above it is renamed.
    ///
    /// When an overlay meets a live folder under a new name, it moves what it remembers of the old name
    /// there, with the mounts. It does not if that folder has an upper half, so this copies it up.
    fn anchor_in_overlay(&mut self, node: &'plan Node, covered: &OwnedFd) {
        if !self.enclosing.last().is_some_and(|above| is_staging_overlay(above)) {
            return;
        }
        let parent = node.path.parent().filter(|_| is_folder(covered) == Ok(false));
        let folder = parent.unwrap_or(&node.path);
        if self.anchored == Some(folder) {
            return;
        }
        self.anchored = Some(folder);
        // Another user's folder cannot be copied up, and the mask is sound for as long as it stays in place.
        if let Ok(folder) = open_in(&self.root, folder) {
            let _ = chownat(folder, "", None, None, AtFlags::EMPTY_PATH);
        }
    }

    /// Makes an empty file for the node to cover, if there is none and the writes there go to memory.
    fn make_file_in_memory(&self, node: &Node) -> io::Result<()> {
        let is_in_memory = self.enclosing.last().is_some_and(|above| {
            matches!(&above.kind, NodeKind::Overlay(Layer { store: Store::Memory(_), .. }))
        });
        if is_in_memory && self.open_covered(node)?.is_none() {
            let (parent, name) = open::split(&node.path).ok_or(Errno::INVAL)?;
            write_new(open_in(&self.root, parent)?, name, 0, b"")?;
        }
        Ok(())
    }

    /// A mount that hides `covered`. Its mode is 0, and since the command has no capability, that
    /// stops uid 0 too.
    fn mask_for(&self, covered: &OwnedFd, path: &Path) -> io::Result<Mount> {
        if is_folder(covered)? {
            return self.empty_folder(path, 0);
        }
        let name = Path::new(MASK_NAME);
        match Mount::bind_in(&self.tmpfs, name) {
            Err(Errno::NOENT) => {
                write_new(&self.tmpfs, name, 0, MASK_CONTENT)?;
                Ok(Mount::bind_in(&self.tmpfs, name)?)
            }
            bound => Ok(bound?),
        }
    }

    /// A mount that shows `content` in place of `covered`. A folder cannot be covered by a file, so it
    /// is hidden instead.
    fn replacement_for(&self, covered: &OwnedFd, path: &Path, content: &[u8]) -> io::Result<Mount> {
        if is_folder(covered)? {
            return self.empty_folder(path, 0);
        }
        let name = name_for_node(path);
        write_new(&self.tmpfs, &name, 0o644, content)?;
        Ok(Mount::bind_in(&self.tmpfs, &name)?)
    }

    /// Opens what the view has at the node's path so far, or returns `None` if it has nothing there.
    fn open_covered(&self, node: &Node) -> Result<Option<OwnedFd>, Errno> {
        match self.open_target(node) {
            Ok(covered) => Ok(Some(covered)),
            // What a stage has deleted, or replaced with a symlink, no longer leads to the live file.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            Err(errno) => Err(errno),
        }
    }

    /// Opens the node's path in the view, to mount something on.
    fn open_target(&self, node: &Node) -> Result<OwnedFd, Errno> {
        // Only a pin can be on a symlink, and then it holds the link itself.
        if node.kind == NodeKind::Pin
            && let Some((parent, name)) = open::split(&node.path)
        {
            let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            return openat(open_in(&self.root, parent)?, name, flags, Mode::empty());
        }
        open_in(&self.root, &node.path)
    }

    /// Whether the node being placed lies in the tmpfs, where making files is harmless.
    fn is_in_tmpfs(&self) -> bool {
        match self.enclosing.last() {
            Some(above) => matches!(above.kind, NodeKind::Frame | NodeKind::Private { .. }),
            None => true,
        }
    }

    /// Makes the folders above `path` in the tmpfs. Returns the last of them, and the name in it.
    fn make_parent(&mut self, path: &'plan Path) -> io::Result<(&OwnedFd, &'plan Path)> {
        let (parent, name) = open::split(path).ok_or(Errno::INVAL)?;
        self.open_folders.retain(|(folder, _)| parent.starts_with(folder));

        // Nothing is made above the enclosing mount, where the host's folders may be.
        let top = self.enclosing.last().map_or(Path::new("/"), |above| &above.path);
        if !self.open_folders.last().is_some_and(|(folder, _)| folder.starts_with(top)) {
            self.open_folders.push((top, open_in(&self.root, top)?));
        }
        for (path, name) in open::steps_to(parent) {
            let (deepest, folder) = self.open_folders.last().ok_or(Errno::INVAL)?;
            if path.as_os_str().len() > deepest.as_os_str().len() {
                let folder = open::make_folder(folder, name, 0o755)?;
                self.open_folders.push((path, folder));
            }
        }
        let (_, folder) = self.open_folders.last().ok_or(Errno::INVAL)?;
        Ok((folder, name))
    }
}

/// Until this is called, the host's new mounts arrive here too, such as an automount that resolving a
/// grant sets off. One that came after its place was made would lack the view's restrictions.
pub(super) fn shut_out_new_mounts() -> Result<(), Error> {
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .step("mount in a namespace")
        .map_err(Error::blaming_namespaces)
}

/// The modes in this file are meant exactly. The command still gets the caller's umask.
fn without_umask<T>(work: impl FnOnce() -> T) -> T {
    let callers = umask(Mode::empty());
    let done = work();
    umask(callers);
    done
}

/// Whether a node is an overlay of its own. Those of the caches are shared.
fn is_staging_overlay(node: &Node) -> bool {
    matches!(&node.kind, NodeKind::Overlay(layer) if layer.shared_from.is_none())
}

/// The Landlock rule that a node needs. Reading needs none, as it is allowed from the view's root down.
fn landlock_rights(kind: &NodeKind) -> Option<Rights> {
    match kind {
        // Landlock walks up from each opened file until it has every right, so with reading it can stop here.
        NodeKind::Private { .. } | NodeKind::Overlay(_) => Some(Rights::ReadAndWrite),
        // This rule is on the host's own folder, so it also applies to paths outside the view. With
        // reading in it, a file that the view hides could be read by such a path.
        NodeKind::Write { .. } => Some(Rights::Write),
        NodeKind::Device | NodeKind::Devpts | NodeKind::Procfs => Some(Rights::WriteExisting),
        NodeKind::Socket { .. } => Some(Rights::Connect),
        NodeKind::Frame
        | NodeKind::Read
        | NodeKind::ReadWithoutSockets
        | NodeKind::ReadReplaceable
        | NodeKind::Freeze
        | NodeKind::Pin
        | NodeKind::Mask
        | NodeKind::Replacement(_)
        | NodeKind::File(_)
        | NodeKind::Link(_)
        | NodeKind::Sysfs => None,
    }
}

/// Mounts a tmpfs that holds at most `size` bytes. Returns it, and an empty root in it.
fn make_empty_root(size: Option<u64>) -> io::Result<(OwnedFd, OwnedFd)> {
    let size = size.map(|bytes| bytes.to_string());
    let mut options = vec![FsOption::Value("mode", "0700")];
    if let Some(size) = &size {
        options.push(FsOption::Value("size", size));
    }
    // Before Linux 6.15, only a mount that is attached somewhere can be the source of a bind mount.
    let tmpfs = Mount::new("tmpfs", &options, PLAIN)?;
    // This mount is below the host's root, so it goes with that. The sandbox then has no path to
    // the top of the tmpfs, where the stores' upper layers are.
    let tmpfs = tmpfs.attach(open_on_host(Path::new(TMPFS_MOUNT_POINT))?)?;

    // `pivot_root` takes only a mount point, so the folder is mounted on itself.
    let folder = open::make_folder(&tmpfs, Path::new("root"), 0o755)?;
    let root = Mount::bind(&folder)?.attach(&folder)?;
    Ok((tmpfs, root))
}

fn bind_from_host(path: &Path, restrictions: MountAttrFlags) -> io::Result<Mount> {
    // A bind mount starts with its source's flags, so what the host mounts read-only stays so.
    Mount::bind(open_on_host(path)?)?.restricted(restrictions)
}

fn write_new(folder: impl AsFd, name: &Path, mode: u32, content: &[u8]) -> io::Result<()> {
    // With O_EXCL, a symlink of that name is not followed.
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let file = openat(folder, name, flags, Mode::from_raw_mode(mode))?;
    File::from(file).write_all(content)
}

/// An overlay's failure has its own error, since the caller can fall back to another way of staging.
fn error_for_node(index: usize, node: &Node, error: &io::Error) -> Error {
    match node.kind {
        NodeKind::Overlay(_) => {
            let path = node.path.display().to_string();
            Error::Overlay { node: index, path, errno: errno_of(error) }
        }
        _ => error_for_step(node, error),
    }
}

fn error_for_step(node: &Node, error: &io::Error) -> Error {
    let step = format!("place {} in the run's view", node.path.display());
    Error::Step { step, errno: errno_of(error) }
}
