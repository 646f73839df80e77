//! A folder that stands for `/`: the live root, or a stage's mirror of it.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::hash::BuildHasher;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags, RenameFlags, ResolveFlags};
use rustix::io::Errno;

use super::{FileStat, Kind};
use crate::error::naming;

const MOST_DEPTH: usize = 256;
/// Leaves room for a name within the kernel's 4,096.
const LONGEST_FOLDER: usize = 3700;

/// Whether what is in this folder is past the limits on nesting.
pub(crate) fn is_too_deep(folder: &Path) -> bool {
    folder.as_os_str().len() > LONGEST_FOLDER || folder.iter().count() > MOST_DEPTH
}

/// Whether a path leads nowhere, also because something above it is a file or a link.
fn means_absent(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}

/// Takes absolute paths, and follows no link in them.
pub(crate) struct Tree {
    top: Rc<OwnedFd>,
    /// Work goes folder by folder, so most paths have the same parent as the one before.
    last_folder: RefCell<Option<(PathBuf, Rc<OwnedFd>)>>,
    seen: Option<RefCell<Seen>>,
}

/// The first answer that [`Tree::stat`] gave for each path.
#[derive(Default)]
struct Seen {
    present: HashMap<Box<OsStr>, FileStat>,
    /// Only the paths' hashes, under `present`'s random key, since every new file adds one.
    absent: HashSet<u64>,
}

impl Seen {
    fn get(&self, path: &Path) -> Option<Option<FileStat>> {
        let is_absent = || self.absent.contains(&self.present.hasher().hash_one(path.as_os_str()));
        self.present
            .get(path.as_os_str())
            .map(|&stat| Some(stat))
            .or_else(|| is_absent().then_some(None))
    }

    fn insert(&mut self, path: &Path, stat: Option<FileStat>) {
        match stat {
            Some(stat) => _ = self.present.insert(path.as_os_str().into(), stat),
            None => _ = self.absent.insert(self.present.hasher().hash_one(path.as_os_str())),
        }
    }
}

/// A name in an open folder.
pub(crate) struct NameInFolder<'path> {
    pub(crate) folder: Rc<OwnedFd>,
    pub(crate) name: &'path OsStr,
}

impl Tree {
    pub(crate) fn live() -> io::Result<Self> {
        Self::at(Path::new("/"))
    }

    /// `top` itself is trusted, and may lead through links.
    pub(crate) fn at(top: &Path) -> io::Result<Self> {
        let top = fs::open(top, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self { top: Rc::new(top), last_folder: RefCell::default(), seen: None })
    }

    /// As [`Self::at`], making the folder if it is missing.
    pub(crate) fn open_or_create(top: &Path) -> io::Result<Self> {
        Self::at(top).or_else(|_| std::fs::create_dir_all(top).and_then(|()| Self::at(top)))
    }

    /// Makes [`Self::stat`] repeat its first answer for a path, so that what was checked for
    /// conflicts is exactly what an adoption expects to replace.
    pub(crate) fn remembering(self) -> Self {
        Self { seen: Some(RefCell::default()), ..self }
    }

    fn folder(&self, path: &Path) -> io::Result<Rc<OwnedFd>> {
        let relative = path.strip_prefix("/").map_err(|_| Errno::INVAL)?;
        if relative.as_os_str().is_empty() {
            self.last_folder.take();
            return Ok(self.top.clone());
        }
        if let Some((last, folder)) = &*self.last_folder.borrow()
            && last.as_os_str() == path.as_os_str()
        {
            return Ok(folder.clone());
        }
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let resolve = ResolveFlags::NO_SYMLINKS | ResolveFlags::BENEATH;
        let folder = Rc::new(fs::openat2(&*self.top, relative, flags, Mode::empty(), resolve)?);
        self.last_folder.replace(Some((path.to_owned(), folder.clone())));
        Ok(folder)
    }

    pub(crate) fn open_parent<'path>(&self, path: &'path Path) -> io::Result<NameInFolder<'path>> {
        let (parent, name) = path.parent().zip(path.file_name()).unwrap_or((path, OsStr::new(".")));
        Ok(NameInFolder { folder: self.folder(parent)?, name })
    }

    /// `None` if nothing is there, also because something above it is not a folder.
    pub(crate) fn stat(&self, path: &Path) -> io::Result<Option<FileStat>> {
        if let Some(seen) = &self.seen
            && let Some(stat) = seen.borrow().get(path)
        {
            return Ok(stat);
        }
        let stat = match self
            .open_parent(path)
            .and_then(|open_parent| FileStat::of(&*open_parent.folder, open_parent.name))
        {
            Err(error) if means_absent(&error) => None,
            found => Some(found?),
        };
        if let Some(seen) = &self.seen {
            seen.borrow_mut().insert(path, stat);
        }
        Ok(stat)
    }

    /// Whether something can be seen there.
    pub(crate) fn has(&self, path: &Path) -> bool {
        matches!(self.stat(path), Ok(Some(_)))
    }

    /// Whether a folder can be seen there.
    pub(crate) fn has_folder(&self, path: &Path) -> bool {
        self.stat(path).is_ok_and(|found| found.is_some_and(|found| found.is_folder()))
    }

    pub(crate) fn open_folder(&self, path: &Path) -> io::Result<OwnedFd> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(fs::openat(&*self.folder(path)?, ".", flags, Mode::empty())?)
    }

    /// The paths in a folder, sorted.
    pub(crate) fn children(&self, path: &Path) -> io::Result<Vec<PathBuf>> {
        let mut names = Vec::new();
        for entry in Dir::new(self.open_folder(path)?)? {
            names.push(entry?.file_name().to_bytes().to_vec());
        }
        names.retain(|name| name != b"." && name != b"..");
        names.sort_unstable();
        Ok(names.iter().map(|name| path.join(OsStr::from_bytes(name))).collect())
    }

    /// Calls `visit` for `path` and everything in it, each folder before its children.
    pub(crate) fn walk(
        &self,
        path: &Path,
        visit: &mut dyn FnMut(&Path, &FileStat) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some(stat) = self.stat(path)? else { return Ok(()) };
        visit(path, &stat)?;
        for child in if stat.is_folder() { self.children(path)? } else { Vec::new() } {
            if is_too_deep(path) {
                return Err(Errno::NAMETOOLONG.into());
            }
            self.walk(&child, visit)?;
        }
        Ok(())
    }

    /// Opens a regular file for reading. Callers have seen that it is one; if it has been swapped
    /// since, the open still does not wait, and nothing is read.
    pub(crate) fn open(&self, path: &Path) -> io::Result<File> {
        let open_parent = self.open_parent(path)?;
        let flags =
            OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file =
            File::from(fs::openat(&*open_parent.folder, open_parent.name, flags, Mode::empty())?);
        if file.metadata()?.is_file() { Ok(file) } else { Err(Errno::INVAL.into()) }
    }

    /// Makes a new file that only its owner can open.
    pub(crate) fn create(&self, path: &Path) -> io::Result<File> {
        let open_parent = self.open_parent(path)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(fs::openat(&*open_parent.folder, open_parent.name, flags, Mode::RUSR | Mode::WUSR)?
            .into())
    }

    /// A file's content or a link's target. `None` for anything else, or past `most` bytes.
    pub(crate) fn read(&self, path: &Path, most: u64) -> io::Result<Option<Vec<u8>>> {
        match self.stat(path)? {
            Some(FileStat { kind: Kind::File, size, .. }) if size <= most => {
                let mut content = Vec::with_capacity(size as usize);
                self.open(path)?.take(most).read_to_end(&mut content)?;
                Ok(Some(content))
            }
            Some(FileStat { kind: Kind::Link, .. }) => {
                Ok(Some(self.read_link(path)?.into_os_string().into_vec()))
            }
            _ => Ok(None),
        }
    }

    /// A regular file's content. `None` only if nothing is there, and an error names the file.
    pub(crate) fn read_whole(&self, path: &Path, most: u64) -> io::Result<Option<Vec<u8>>> {
        let read = || match self.stat(path)? {
            None => Ok(None),
            Some(stat) if stat.kind != Kind::File => Err(io::Error::other("it is not a file")),
            Some(stat) if stat.size > most => Err(Errno::FBIG.into()),
            Some(_) => self.read(path, most),
        };
        read().map_err(naming(path))
    }

    pub(crate) fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        let open_parent = self.open_parent(path)?;
        Ok(OsStr::from_bytes(
            fs::readlinkat(&*open_parent.folder, open_parent.name, Vec::new())?.as_bytes(),
        )
        .into())
    }

    /// Makes a folder with exactly this mode, whatever the umask.
    pub(crate) fn make_folder(&self, path: &Path, mode: u32) -> io::Result<()> {
        let open_parent = self.open_parent(path)?;
        fs::mkdirat(&*open_parent.folder, open_parent.name, Mode::RWXU)?;
        self.set_mode(path, mode)
    }

    /// Makes the folder and those above it where they are missing, with the modes of `model`'s.
    pub(crate) fn make_folders(&self, path: &Path, model: &Tree) -> io::Result<()> {
        if let Some(parent) = path.parent().filter(|_| !self.has(path)) {
            self.make_folders(parent, model)?;
            let modelled = model.stat(path).ok().flatten().filter(FileStat::is_folder);
            self.make_folder(path, modelled.map_or(0o755, |stat| stat.open_mode()))?;
        }
        Ok(())
    }

    /// Makes a FIFO, or the device that marks a deletion.
    pub(crate) fn make_node(&self, path: &Path, kind: FileType) -> io::Result<()> {
        let open_parent = self.open_parent(path)?;
        Ok(fs::mknodat(&*open_parent.folder, open_parent.name, kind, Mode::empty(), 0)?)
    }

    /// Keeps a folder's set-gid bit, which it inherits rather than being given.
    pub(crate) fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        let open_parent = self.open_parent(path)?;
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let handle = fs::openat(&*open_parent.folder, open_parent.name, flags, Mode::empty())?;
        let before = fs::fstat(&handle)?.st_mode;
        let inherited = match FileType::from_raw_mode(before) {
            FileType::Symlink => return Ok(()),
            FileType::Directory => before & Mode::SGID.bits(),
            _ => 0,
        };
        // `chmod` by name would follow a link that had just been put there.
        let name = format!("/proc/self/fd/{}", handle.as_raw_fd());
        Ok(fs::chmod(name, Mode::from_raw_mode(mode | inherited))?)
    }

    /// Whether a file or folder has this extended attribute, with this value if one is given.
    pub(crate) fn has_attribute(&self, path: &Path, name: &str, value: Option<&[u8]>) -> bool {
        let Ok(open_parent) = self.open_parent(path) else { return false };
        let path = Path::new(&format!("/proc/self/fd/{}", open_parent.folder.as_raw_fd()))
            .join(open_parent.name);
        let mut buffer = [0; 256];
        fs::lgetxattr(path, name, &mut buffer)
            .is_ok_and(|length| value.is_none_or(|value| buffer[..length] == *value))
    }

    pub(crate) fn rename(
        &self,
        from: &Path,
        other: &Tree,
        to: &Path,
        flags: RenameFlags,
    ) -> io::Result<()> {
        // Looking these up leaves only their parents open, which a rename does not move.
        let (from, to) = (self.open_parent(from)?, other.open_parent(to)?);
        Ok(match flags.is_empty() {
            true => fs::renameat(&*from.folder, from.name, &*to.folder, to.name),
            false => fs::renameat_with(&*from.folder, from.name, &*to.folder, to.name, flags),
        }?)
    }

    pub(crate) fn link(&self, from: &Path, other: &Tree, to: &Path) -> io::Result<()> {
        let (from, to) = (self.open_parent(from)?, other.open_parent(to)?);
        Ok(fs::linkat(&*from.folder, from.name, &*to.folder, to.name, AtFlags::empty())?)
    }

    /// Removes whatever is at `path`, with all that is in it.
    pub(crate) fn remove(&self, path: &Path) -> io::Result<()> {
        match self.open_parent(path) {
            Ok(open_parent) => super::remove::remove_in(&*open_parent.folder, open_parent.name),
            Err(error) if means_absent(&error) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
