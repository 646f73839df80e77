//! Resolving paths on the host, keeping note of the links on the way.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{CWD, readlinkat_raw};
use rustix::io::Errno;

use crate::lookups::{Interest, note, noted};

/// The most symlinks that the kernel follows in one path.
pub(crate) const MOST_LINKS: usize = 40;
/// The most bytes that the kernel takes for a path.
pub const LONGEST_PATH: usize = 4096;
/// The most bytes that it takes for one name in a path.
const LONGEST_NAME: usize = 255;
/// Remembering each folder of a very long path would take the square of its length.
const LONGEST_REMEMBERED: usize = 512;

/// About as many paths as a view comes to remember.
const USUAL_PATHS: usize = 200;

/// Where a path leads.
#[derive(Clone, Debug)]
pub struct Resolved {
    /// An absolute path with no symlink, `.` or `..` in it. What is missing is taken as written.
    pub path: PathBuf,
    /// Whether it was seen to exist. If it was not, it may still be in the `closed` folder.
    pub exists: bool,
    /// The folder on the way in which a name could not be looked up.
    pub closed: Option<PathBuf>,
    /// Whether `path` is what it says: no symlink or length was past the kernel's limits.
    pub is_certain: bool,
    /// Each link that was followed, and its target as written.
    pub links: Vec<(PathBuf, PathBuf)>,
}

/// Follows symlinks as the kernel would, and keeps note of each.
///
/// It remembers the folders that it has been through, since the default view names some 250 paths in a
/// few folders. So it is for one moment, and does not see a later change.
#[derive(Clone, Debug, Default)]
pub struct Resolver {
    known: HashMap<OsString, Resolved>,
    remembers_files: bool,
    /// How many links are being followed.
    depth: usize,
}

impl Resolver {
    /// A resolver that also remembers each whole path that exists, for a caller that comes back to them.
    pub fn remembering_files() -> Self {
        Self { known: HashMap::with_capacity(USUAL_PATHS), remembers_files: true, depth: 0 }
    }

    /// Follows the symlinks in `path`, which must be absolute and need not exist.
    pub fn resolve(&mut self, path: &Path) -> Resolved {
        let bytes = path.as_os_str().as_bytes();
        if bytes.len() > LONGEST_PATH {
            let path = path.to_owned();
            return Resolved { path, exists: false, is_certain: false, ..Resolved::root() };
        }

        let (mut end, mut resolved) = self.longest_remembered(bytes);
        resolved.path.reserve(bytes.len() - end);
        for name in bytes[end..].split(|&byte| byte == b'/').skip(1) {
            resolved = match name {
                b"" | b"." => resolved,
                b".." => resolved.into_parent(),
                _ => self.look_up(resolved, OsStr::from_bytes(name)),
            };
            end += 1 + name.len();
            let may_come_again = end < bytes.len() || (self.remembers_files && resolved.exists);
            if may_come_again && end <= LONGEST_REMEMBERED && resolved.is_certain {
                self.known.insert(OsStr::from_bytes(&bytes[..end]).to_owned(), resolved.clone());
            }
        }
        resolved
    }

    /// The length of the longest start of `path` that has been resolved before, and where it leads.
    fn longest_remembered(&self, path: &[u8]) -> (usize, Resolved) {
        let searched = path.len().min(LONGEST_REMEMBERED + 1);
        let slashes = (0..searched).rev().filter(|&at| path[at] == b'/');
        for end in self.remembers_files.then_some(path.len()).into_iter().chain(slashes) {
            if let Some(resolved) = self.known.get(OsStr::from_bytes(&path[..end])) {
                return (end, resolved.clone());
            }
        }
        (0, Resolved::root())
    }

    /// Goes from a folder to its entry `name`.
    fn look_up(&mut self, mut resolved: Resolved, name: &OsStr) -> Resolved {
        resolved.path.push(name);
        if !resolved.exists {
            return resolved;
        }
        note(&resolved.path, Interest::Name);
        // One `readlink` tells all three apart: a symlink, something else, and nothing.
        match read_link(&resolved.path) {
            Ok(target) => return self.follow(resolved, &target),
            Err(Errno::INVAL) => {}
            Err(Errno::NOENT | Errno::NOTDIR) => resolved.exists = false,
            Err(_) if name.len() > LONGEST_NAME => resolved.exists = false,
            Err(_) => {
                resolved.exists = false;
                resolved.closed = resolved.path.parent().map(Path::to_owned);
            }
        }
        resolved
    }

    /// Goes from the symlink `link` to its `target`. Past the kernel's limit, it stops at the symlink.
    fn follow(&mut self, link: Resolved, target: &Path) -> Resolved {
        let give_up = |link| Resolved { exists: false, is_certain: false, ..link };
        if self.depth >= MOST_LINKS {
            return give_up(link);
        }
        self.depth += 1;
        let onward = self.resolve(&link.path.with_file_name("").join(target));
        self.depth -= 1;
        if link.links.len() + onward.links.len() >= MOST_LINKS {
            return give_up(link);
        }

        let mut links = link.links;
        links.push((link.path, target.to_owned()));
        links.extend(onward.links);
        Resolved { links, ..onward }
    }
}

/// Most paths are no symlink, so this allocates only for one that is. Its buffer stays out of the frames
/// of a chain of links.
#[inline(never)]
fn read_link(path: &Path) -> Result<PathBuf, Errno> {
    let mut buffer = [MaybeUninit::uninit(); LONGEST_PATH];
    let (target, _) = readlinkat_raw(CWD, path, &mut buffer)?;
    Ok(OsStr::from_bytes(target).into())
}

impl Resolved {
    fn root() -> Self {
        let path = PathBuf::from("/");
        Self { path, exists: true, closed: None, is_certain: true, links: Vec::new() }
    }

    /// Goes to `..`.
    fn into_parent(mut self) -> Self {
        self.path.pop();
        // Programs that tidy a path first get back out of a missing folder, to real symlinks.
        if !self.exists && self.is_certain {
            self.exists = noted(&self.path).exists();
        }
        if self.exists {
            self.closed = None;
        }
        self
    }

    /// Whether a symlink in `tree` led out of it.
    pub fn leaves(&self, tree: &Path) -> bool {
        self.links.iter().any(|(link, _)| link.starts_with(tree)) && !self.path.starts_with(tree)
    }
}

/// Whether `path` is `folder` or is in it. For [resolved](Resolved) paths this is `Path::starts_with`, but
/// several times quicker.
pub fn encloses(folder: &Path, path: &Path) -> bool {
    let folder = folder.as_os_str().as_bytes();
    match path.as_os_str().as_bytes().strip_prefix(folder) {
        Some([] | [b'/', ..]) => true,
        Some(_) => folder == b"/",
        None => false,
    }
}

/// `path` with each `..` removing the name before it. No symlink is followed.
pub fn normalized(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            normalized.pop();
        } else {
            normalized.push(component);
        }
    }
    normalized
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_parent_is_taken_after_the_link_before_it() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        std::fs::create_dir_all(top.join("a/b")).unwrap();
        symlink("a/b", top.join("link")).unwrap();
        symlink("loop", top.join("loop")).unwrap();
        let resolved = Resolver::default().resolve(&top.join("link/../new"));
        assert_eq!((resolved.path, resolved.exists), (top.join("a/new"), false));
        assert_eq!(resolved.links, [(top.join("link"), "a/b".into())]);
        assert!(!Resolver::default().resolve(&top.join("loop")).exists);
    }

    #[test]
    fn a_chain_of_the_longest_links_needs_little_stack() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        std::fs::create_dir(top.join("30")).unwrap();
        for number in 0..30 {
            let target = format!("{}{}", number + 1, "/.".repeat(1900));
            symlink(target, top.join(number.to_string())).unwrap();
        }
        let resolved = Resolver::default().resolve(&top.join("0"));
        assert_eq!((resolved.path, resolved.exists), (top.join("30"), true));
    }
}
