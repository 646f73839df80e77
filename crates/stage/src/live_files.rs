//! Reads live files from outside a run, for a caller that checks whether they have changed.

use std::collections::BTreeMap;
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

fn see(live: &Tree, path: &Path, stat: &FileStat) -> io::Result<Seen> {
    let mut hasher = Sha256::new();
    match stat.kind {
        Kind::Link => hasher.update(live.read_link(path)?.as_os_str().as_bytes()),
        Kind::File => {
            let (mut file, mut buffer) =
                (live.open(path)?, vec![0; stat.size.clamp(1, 1 << 18) as usize]);
            while let length @ 1.. = file.read(&mut buffer)? {
                hasher.update(&buffer[..length]);
            }
        }
        _ => {}
    }
    let FileStat { kind, mode, size, inode, modified, changed, .. } = *stat;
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
pub fn read_live(path: &Path) -> Result<BTreeMap<PathBuf, Seen>> {
    let (live, mut seen) = (Tree::live().at("open", Path::new("/"))?, BTreeMap::new());
    let mut note = |inside: &Path, stat: &FileStat| match see(&live, inside, stat) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        found => found.map(|found| _ = seen.insert(inside.to_owned(), found)),
    };
    live.walk(path, &mut note).at("read", path)?;
    Ok(seen)
}
