//! Resolving paths on the host, keeping note of the links on the way.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

// The kernel's limits.
const MOST_LINKS: usize = 40;
pub const LONGEST_PATH: usize = 4096;
const LONGEST_NAME: usize = 255;
/// Remembering each folder of a very long path would take the square of its length.
const LONGEST_REMEMBERED: usize = 512;

/// Where a path leads.
#[derive(Clone, Debug)]
pub struct Resolved {
    /// Absolute, with no link, `.` or `..` in it. What is missing is taken as written.
    pub path: PathBuf,
    /// It was seen to exist. If it was not, it may still be in the `closed` folder.
    pub exists: bool,
    /// The folder on the way in which a name could not be looked up.
    pub closed: Option<PathBuf>,
    /// `path` is what it says: no link or length was past the kernel's limits.
    pub is_certain: bool,
    /// Each link that was followed, and its target as written.
    pub links: Vec<(PathBuf, PathBuf)>,
}

/// Remembers the folders that it has been through: the default view names some 150 paths in a few.
#[derive(Clone, Debug, Default)]
pub struct Resolver {
    folders: HashMap<OsString, Resolved>,
    /// How many links are being followed.
    depth: usize,
}

impl Resolver {
    /// `path` must be absolute.
    pub fn resolve(&mut self, path: &Path) -> Resolved {
        let bytes = path.as_os_str().as_bytes();
        if bytes.len() > LONGEST_PATH {
            let path = path.to_owned();
            return Resolved { path, exists: false, is_certain: false, ..Resolved::root() };
        }
        let slashes = || (0..bytes.len()).filter(|&at| bytes[at] == b'/');
        let folder_to = |slash: usize| OsStr::from_bytes(&bytes[..slash]);
        let remembered = slashes()
            .rev()
            .filter(|&slash| slash <= LONGEST_REMEMBERED)
            .find_map(|slash| Some((slash, self.folders.get(folder_to(slash))?.clone())));
        let (mut end, mut resolved) = remembered.unwrap_or_else(|| (0, Resolved::root()));
        for name in bytes[end..].split(|&byte| byte == b'/').skip(1) {
            resolved = self.step(resolved, OsStr::from_bytes(name));
            end += 1 + name.len();
            if end < bytes.len() && end <= LONGEST_REMEMBERED && resolved.is_certain {
                self.folders.insert(folder_to(end).to_owned(), resolved.clone());
            }
        }
        resolved
    }

    fn step(&mut self, mut resolved: Resolved, name: &OsStr) -> Resolved {
        match name.as_bytes() {
            b"" | b"." => {}
            b".." => {
                resolved.path.pop();
                // Programs that tidy a path first get back out of a missing folder, to real links.
                resolved.exists = resolved.exists || resolved.is_certain && resolved.path.exists();
                if resolved.exists {
                    resolved.closed = None;
                }
            }
            _ => {
                resolved.path.push(name);
                match resolved.exists.then(|| rustix::fs::readlink(&resolved.path, Vec::new())) {
                    None | Some(Err(Errno::INVAL)) => {}
                    Some(Ok(target)) => {
                        return self
                            .follow(resolved, Path::new(OsStr::from_bytes(target.as_bytes())));
                    }
                    Some(Err(errno)) => {
                        let is_absent = matches!(errno, Errno::NOENT | Errno::NOTDIR)
                            || name.len() > LONGEST_NAME;
                        resolved.exists = false;
                        if !is_absent {
                            resolved.closed = resolved.path.parent().map(Path::to_owned);
                        }
                    }
                }
            }
        }
        resolved
    }

    fn follow(&mut self, mut link: Resolved, target: &Path) -> Resolved {
        self.depth += 1;
        let onward = (self.depth <= MOST_LINKS)
            .then(|| self.resolve(&link.path.with_file_name("").join(target)));
        self.depth -= 1;
        let Some(onward) =
            onward.filter(|onward| link.links.len() + onward.links.len() < MOST_LINKS)
        else {
            return Resolved { exists: false, is_certain: false, ..link };
        };
        link.links.push((link.path, target.to_owned()));
        link.links.extend(onward.links);
        Resolved { links: link.links, ..onward }
    }
}

impl Resolved {
    fn root() -> Self {
        let path = PathBuf::from("/");
        Self { path, exists: true, closed: None, is_certain: true, links: Vec::new() }
    }

    /// Whether a link in `tree` led out of it.
    pub fn leaves(&self, tree: &Path) -> bool {
        self.links.iter().any(|(link, _)| link.starts_with(tree)) && !self.path.starts_with(tree)
    }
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
