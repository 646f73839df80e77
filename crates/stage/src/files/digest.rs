//! Tells whether two files, or two trees, are the same.
//!
//! Digests are stored in manifests and journals, so what goes into each is part of those formats.

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_git::{Hash, Index};
use hardpan_host::LARGE_FILE;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::sparse::each_chunk;
use super::stat::{FileStat, Kind};
use super::tree::Tree;

const BLOCK: usize = 4096;

/// A SHA-256 of what a file means. Blocks of zeroes are skipped, so that a sparse file is quick, and
/// a git index counts without its cached stat data, which `git status` rewrites.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Digest([u8; 32]);

/// Whether `path` has the name of a git index.
pub(crate) fn is_named_as_index(path: &Path) -> bool {
    path.ends_with("index")
}

/// Whether `path` has that name, and is in a `.git` folder.
pub(crate) fn is_gits_index(path: &Path) -> bool {
    is_named_as_index(path) && path.iter().any(|name| name == ".git")
}

/// Parses `content` as a git index, if `path` is named like one and it is one.
fn as_index(path: &Path, content: &[u8]) -> Option<Index> {
    if !is_named_as_index(path) || !content.starts_with(b"DIRC") {
        return None;
    }
    // An index does not say which hash function it uses.
    Hash::all().iter().find_map(|&hash| Index::parse(content, hash))
}

/// Does what [`as_index`] does, and joins a split index with its shared part, from any of `trees`.
pub(crate) fn as_joined_index(path: &Path, content: &[u8], trees: &[&Tree]) -> Option<Index> {
    let read_shared = |name: &str| {
        let shared = path.with_file_name(name);
        trees.iter().find_map(|tree| tree.read_if_readable(&shared, LARGE_FILE))
    };
    Some(as_index(path, content)?.joined(read_shared))
}

impl Digest {
    /// Digests `content`, as that of a file at `path`.
    pub(crate) fn of_bytes(path: &Path, content: &[u8]) -> Self {
        if let Some(index) = as_index(path, content) {
            return Self::of_index(&index);
        }
        Self::of_plain(content)
    }

    /// Digests `content` byte for byte, even if it is an index.
    pub(crate) fn of_plain(content: &[u8]) -> Self {
        let mut hasher = Sha256::new_with_prefix((content.len() as u64).to_le_bytes());
        add_blocks(&mut hasher, 0, content);
        Self(hasher.finalize().into())
    }

    /// Digests what an index says.
    pub(crate) fn of_index(index: &Index) -> Self {
        // No file is this long, so no other content gives the same digest.
        let mut hasher = Sha256::new_with_prefix(u64::MAX.to_le_bytes());
        hasher.update(index.identity());
        Self(hasher.finalize().into())
    }

    /// Whether it is one of those that make up one in `count` of all digests.
    pub(crate) fn is_one_in(self, count: u8) -> bool {
        self.0[0].is_multiple_of(count)
    }

    /// Digests a file as [`Self::of_plain`] would, without holding it in memory.
    pub(crate) fn of_file(file: &File, size: u64) -> io::Result<Self> {
        let mut hasher = Sha256::new_with_prefix(size.to_le_bytes());
        each_chunk(file, size, |offset, chunk| {
            add_blocks(&mut hasher, offset, chunk);
            Ok(())
        })?;
        Ok(Self(hasher.finalize().into()))
    }

    /// Digests a file's content or a symlink's target. Anything else counts as empty.
    pub(crate) fn of(tree: &Tree, path: &Path, stat: &FileStat) -> io::Result<Self> {
        if stat.is_file() && !may_be_index(path, stat) {
            return Self::of_file(&tree.open(path)?, stat.size);
        }
        let content = tree.read(path, LARGE_FILE)?.unwrap_or_default();
        Ok(Self::of_bytes(path, &content))
    }

    /// Digests the names, kinds, modes and content at and below `top`.
    ///
    /// `name` is what `top` counts as being called, for one that is still under a temporary name.
    pub(crate) fn of_tree(tree: &Tree, top: &Path, name: &Path) -> io::Result<Self> {
        Self::of_each(tree, top, &|path, stat| match stat.kind {
            Kind::File if path == top && may_be_index(name, stat) => {
                let content = tree.read(top, LARGE_FILE)?.unwrap_or_default();
                Ok(Self::of_bytes(name, &content).0.into())
            }
            Kind::File | Kind::Link => Ok(Self::of(tree, path, stat)?.0.into()),
            Kind::Folder | Kind::Fifo | Kind::Special => Ok(Vec::new()),
        })
    }

    /// Returns what [`Self::of_tree`] would give for a file with this digest of its content, and this mode.
    pub(crate) fn of_lone_file(content: Self, mode: u32) -> Self {
        let mut hasher = Sha256::new();
        add_entry(&mut hasher, b"", Kind::File, mode, &content.0);
        Self(hasher.finalize().into())
    }

    /// Digests what `stat` says at and below `top`. That survives a rename, and no ordinary write.
    pub(crate) fn of_stats(tree: &Tree, top: &Path) -> io::Result<Self> {
        Self::of_each(tree, top, &|_, stat| {
            // A folder's size and mtime only reflect its entries, which count for themselves.
            let numbers = if stat.is_folder() {
                [stat.inode, 0, 0]
            } else {
                [stat.inode, stat.size, stat.modified as u64]
            };
            Ok(numbers.map(u64::to_le_bytes).concat())
        })
    }

    /// Returns [`Self::of_stats`], or `None` if nothing is at `top`.
    pub(crate) fn of_stats_if_present(tree: &Tree, top: &Path) -> io::Result<Option<Self>> {
        if tree.stat(top)?.is_none() {
            return Ok(None);
        }
        Ok(Some(Self::of_stats(tree, top)?))
    }

    /// Digests each path at and below `top`: its name from there, its kind, its mode and its `detail`.
    fn of_each(
        tree: &Tree,
        top: &Path,
        detail: &dyn Fn(&Path, &FileStat) -> io::Result<Vec<u8>>,
    ) -> io::Result<Self> {
        let mut hasher = Sha256::new();
        tree.walk(top, &mut |path, stat| {
            let name = &path.as_os_str().as_bytes()[top.as_os_str().len()..];
            // A transaction unlocks paths as it goes, and that must not look like an edit.
            add_entry(&mut hasher, name, stat.kind, stat.unlocked_mode(), &detail(path, stat)?);
            Ok(())
        })?;
        Ok(Self(hasher.finalize().into()))
    }
}

/// Whether a file has to be read whole, to see whether it is a git index.
fn may_be_index(path: &Path, stat: &FileStat) -> bool {
    is_named_as_index(path) && stat.size <= LARGE_FILE
}

/// Hashes each block of `content` that is not all zeroes, with its position. `content` starts at `offset`.
fn add_blocks(hasher: &mut Sha256, offset: u64, content: &[u8]) {
    const ZEROES: [u8; BLOCK] = [0; BLOCK];
    for (index, block) in content.chunks(BLOCK).enumerate() {
        if *block != ZEROES[..block.len()] {
            let position = offset + (index * BLOCK) as u64;
            hasher.update(position.to_le_bytes());
            hasher.update(block);
        }
    }
}

/// Hashes one path of a tree.
fn add_entry(hasher: &mut Sha256, name: &[u8], kind: Kind, mode: u32, detail: &[u8]) {
    let kind: u8 = match kind {
        Kind::File => 0,
        Kind::Folder => 1,
        Kind::Link => 2,
        Kind::Fifo => 3,
        Kind::Special => 4,
    };
    hasher.update(name);
    hasher.update([b'\0', kind]);
    hasher.update(mode.to_le_bytes());
    hasher.update(detail);
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        hex::encode(digest.0)
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes).map_err(|_| "a digest is 64 hex digits")?;
        Ok(Self(bytes))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn holes_and_written_zeroes_are_the_same_content() {
        let mut content = vec![0; 1_000_001];
        content[300_000] = 1;
        let sparse = tempfile::tempfile().unwrap();
        sparse.write_all_at(&[1], 300_000).unwrap();
        sparse.set_len(1_000_001).unwrap();
        let digest = Digest::of_file(&sparse, 1_000_001).unwrap();
        assert_eq!(digest, Digest::of_bytes(Path::new("file"), &content));
        content.swap(300_000, 300_000 + BLOCK);
        assert_ne!(digest, Digest::of_bytes(Path::new("file"), &content));
    }
}
