//! A live path as it is seen from outside a run.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sha2::{Digest as _, Sha256};

use crate::error::{At, Result};
use crate::files::{FileStat, Kind, Tree, hex};

/// One file, folder or link.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Seen {
    /// What it is.
    pub kind: Kind,
    /// Its permission bits.
    pub mode: u32,
    /// The SHA-256 of a file's raw bytes, or of a link's target. For anything else, of nothing.
    pub sha256: String,
    /// Its length in bytes.
    pub size: u64,
    /// Its inode's number.
    pub inode: u64,
    /// In nanoseconds since 1970.
    pub mtime: i64,
    /// The same. Unlike `mtime`, it cannot be set back.
    pub ctime: i64,
}

/// A live path and everything in it, or its absence.
#[derive(Clone, Debug, PartialEq)]
pub struct Witness {
    top: PathBuf,
    seen: BTreeMap<PathBuf, Seen>,
}

fn see(live: &Tree, path: &Path, facts: &FileStat) -> io::Result<Seen> {
    let mut hasher = Sha256::new();
    match facts.kind {
        Kind::Link => hasher.update(live.read_link(path)?.as_os_str().as_bytes()),
        Kind::File => {
            let (mut file, mut buffer) =
                (live.open(path)?, vec![0; facts.size.clamp(1, 1 << 18) as usize]);
            while let length @ 1.. = file.read(&mut buffer)? {
                hasher.update(&buffer[..length]);
            }
        }
        _ => {}
    }
    let FileStat { kind, mode, size, inode, modified, changed, .. } = *facts;
    Ok(Seen {
        kind,
        mode,
        sha256: hex(&hasher.finalize()),
        size,
        inode,
        mtime: modified,
        ctime: changed,
    })
}

/// Reads `path`, which has no link before its last name.
pub fn witness(path: &Path) -> Result<Witness> {
    let (live, mut seen) = (Tree::live().at("open", Path::new("/"))?, BTreeMap::new());
    let mut note = |inside: &Path, facts: &FileStat| match see(&live, inside, facts) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        found => found.map(|found| _ = seen.insert(inside.to_owned(), found)),
    };
    live.walk(path, &mut note).at("read", path)?;
    Ok(Witness { top: path.to_owned(), seen })
}

impl Witness {
    /// The path that was read.
    pub fn path(&self) -> &Path {
        &self.top
    }

    /// What was at or below it, if anything was.
    pub fn at(&self, path: &Path) -> Option<&Seen> {
        self.seen.get(path)
    }

    /// A file's own. For a folder, that of each entry's relative path, a NUL, its hash and a newline, in
    /// the order of a sorted walk.
    pub fn sha256(&self) -> Option<String> {
        let top = self.at(&self.top)?;
        let mut hasher = Sha256::new();
        for (path, seen) in self.seen.iter().skip(1) {
            let name = path.strip_prefix(&self.top).unwrap_or(path).as_os_str().as_bytes();
            hasher.update([name, b"\0", seen.sha256.as_bytes(), b"\n"].concat());
        }
        Some(if top.kind == Kind::Folder { hex(&hasher.finalize()) } else { top.sha256.clone() })
    }

    /// The paths at which a later witness differs in any way.
    pub fn differences<'a>(&'a self, later: &'a Self) -> Vec<&'a Path> {
        let paths = BTreeSet::from_iter(self.seen.keys().chain(later.seen.keys()));
        paths
            .into_iter()
            .filter(|path| self.at(path) != later.at(path))
            .map(PathBuf::as_path)
            .collect()
    }
}
