//! Telling whether two files, or two trees, are the same.

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_git::{Hash, Index};
use hardpan_host::LARGE_FILE;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::copy::each_chunk;
use super::{FileStat, Kind, Tree};

const BLOCK: usize = 4096;

/// A SHA-256 of what a file means. Blocks of zeroes are skipped, so that a sparse file is quick, and
/// a git index counts without its cached stat data, which `git status` rewrites.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Digest([u8; 32]);

fn add_blocks(hasher: &mut Sha256, offset: u64, content: &[u8]) {
    for (block, start) in content.chunks(BLOCK).zip((offset..).step_by(BLOCK)) {
        if *block != [0; BLOCK][..block.len()] {
            hasher.update(start.to_le_bytes());
            hasher.update(block);
        }
    }
}

/// The index in `content`, if `path` is named like one and it is one.
pub(crate) fn as_index(path: &Path, content: &[u8]) -> Option<Index> {
    let hashes =
        if path.ends_with("index") && content.starts_with(b"DIRC") { Hash::all() } else { &[] };
    hashes.iter().find_map(|&hash| Index::parse(content, hash))
}

impl Digest {
    pub(crate) fn of_bytes(path: &Path, content: &[u8]) -> Self {
        let mut hasher = Sha256::new();
        match as_index(path, content) {
            // No file is this long.
            Some(index) => hasher.update([&u64::MAX.to_le_bytes()[..], &index.identity()].concat()),
            None => {
                hasher.update((content.len() as u64).to_le_bytes());
                add_blocks(&mut hasher, 0, content);
            }
        }
        Self(hasher.finalize().into())
    }

    fn of_file(file: &File, size: u64) -> io::Result<Self> {
        let mut hasher = Sha256::new_with_prefix(size.to_le_bytes());
        each_chunk(file, size, |offset, chunk| {
            add_blocks(&mut hasher, offset, chunk);
            Ok(())
        })?;
        Ok(Self(hasher.finalize().into()))
    }

    /// Of a file's content or a link's target.
    pub(crate) fn of(tree: &Tree, path: &Path, stat: &FileStat) -> io::Result<Self> {
        if stat.kind == Kind::File && !(path.ends_with("index") && stat.size <= LARGE_FILE) {
            return Self::of_file(&tree.open(path)?, stat.size);
        }
        Ok(Self::of_bytes(path, &tree.read(path, LARGE_FILE)?.unwrap_or_default()))
    }

    /// Of the names, kinds, modes and content at and below `path`. `name` is what `path` counts as
    /// being called, for one that is still under a temporary name.
    pub(crate) fn of_tree(tree: &Tree, path: &Path, name: &Path) -> io::Result<Self> {
        Self::of_each(tree, path, &|inside, stat| match stat.kind {
            Kind::File if inside == path && name.ends_with("index") && stat.size <= LARGE_FILE => {
                Ok(Self::of_bytes(name, &tree.read(path, LARGE_FILE)?.unwrap_or_default()).0.into())
            }
            Kind::File | Kind::Link => Ok(Self::of(tree, inside, stat)?.0.into()),
            _ => Ok(Vec::new()),
        })
    }

    /// What [`Self::of_tree`] would give for a file with this content and mode.
    pub(crate) fn of_lone_file(path: &Path, content: &[u8], mode: u32) -> Self {
        let described =
            [&[0, Kind::File as u8][..], &mode.to_le_bytes(), &Self::of_bytes(path, content).0];
        Self(Sha256::digest(described.concat()).into())
    }

    /// Of what `stat` says at and below `path`. It survives a rename, and no ordinary write.
    pub(crate) fn of_versions(tree: &Tree, path: &Path) -> io::Result<Self> {
        Self::of_each(tree, path, &|_, stat| {
            let written = if stat.is_folder() { [0, 0] } else { [stat.size, stat.modified as u64] };
            Ok([stat.inode, written[0], written[1]].map(u64::to_le_bytes).concat())
        })
    }

    /// The same, or `None` if nothing is there.
    pub(crate) fn of_versions_if_present(tree: &Tree, path: &Path) -> io::Result<Option<Self>> {
        tree.stat(path)?.map(|_| Self::of_versions(tree, path)).transpose()
    }

    fn of_each(
        tree: &Tree,
        path: &Path,
        detail: &dyn Fn(&Path, &FileStat) -> io::Result<Vec<u8>>,
    ) -> io::Result<Self> {
        let mut hasher = Sha256::new();
        tree.walk(path, &mut |inside, stat| {
            hasher.update(&inside.as_os_str().as_bytes()[path.as_os_str().len()..]);
            hasher.update([0, stat.kind as u8]);
            hasher.update(stat.open_mode().to_le_bytes());
            hasher.update(detail(inside, stat)?);
            Ok(())
        })?;
        Ok(Self(hasher.finalize().into()))
    }
}

/// Writes `bytes` as lowercase hexadecimal digits.
pub fn hex(bytes: &[u8]) -> String {
    let digit = |half: u8| char::from(b"0123456789abcdef"[usize::from(half)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        hex(&digest.0)
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let byte = |at: usize| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
        let bytes: Option<Vec<u8>> = (0..text.len()).step_by(2).map(byte).collect();
        bytes.and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or("a digest is 64 hex digits")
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
