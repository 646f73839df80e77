//! What a checkpoint holds, and how that is stored as objects.
//!
//! The entries of its manifest are cut into chunks where a path's hash says so. An edit then changes one
//! chunk, and adding or removing a path moves no other cut. So two checkpoints share all but a few
//! chunks, however many entries they have. The lists of chunks are cut in the same way.

use std::collections::HashSet;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Timeline;
use super::objects::NewObjects;
use crate::error::Result;
use crate::files::Digest;
use crate::manifest::{Entry, Manifest};
use crate::path_map::PathMap;
use crate::record::StoredPath;

/// How many entries a chunk has on average. That fills about one block of the disk.
const ENTRIES_PER_CHUNK: u8 = 8;
/// How many digests a list has on average.
const DIGESTS_PER_LIST: u8 = 32;
/// A run chooses its paths, and could keep them from ever ending a chunk.
const LONGEST_CHUNK: usize = 128;

/// A stage at one moment.
#[derive(Default)]
pub(super) struct Snapshot {
    /// Its manifest, without what is left out.
    pub(super) manifest: Manifest,
    /// The object of each staged file and symlink.
    pub(super) contents: PathMap<Digest>,
    pub(super) left_out: PathMap<Omission>,
}

/// Why a checkpoint lacks a path, with all that is in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Omission {
    /// It is an ignored tree.
    #[serde(rename = "ignored")]
    Ignored,
    /// It is too large for a checkpoint that nobody asked for, or is nested too deep.
    #[serde(rename = "large")]
    TooLarge,
    /// A run was writing to it, or had made it unreadable.
    #[serde(rename = "mid-write")]
    MidWrite,
    /// It is a held setting of an agent's, which is kept from the run that is going.
    #[serde(rename = "aside")]
    SetAside,
    /// It is in a folder that the run which is going does not stage.
    #[serde(rename = "elsewhere")]
    NotStaged,
    /// A later version has been adopted, and the user's own work builds on that.
    #[serde(rename = "built-on")]
    BuiltOn,
}

/// A path that could not be recorded or restored, and why.
pub type LeftOut = (PathBuf, Omission);

/// The object that a checkpoint is named by.
#[derive(Serialize, Deserialize)]
struct Root {
    #[serde(rename = "entries")]
    entries: Vec<Digest>,
    /// The rules are large, and seldom change.
    #[serde(rename = "rules")]
    rules: Digest,
    /// The manifest without those two.
    #[serde(rename = "rest")]
    rest: Digest,
    #[serde(rename = "left_out")]
    left_out: PathMap<Omission>,
}

/// A part of the list of entries.
#[derive(Serialize, Deserialize)]
enum Chunk {
    #[serde(rename = "entries")]
    Entries(Vec<StoredEntry>),
    #[serde(rename = "chunks")]
    Chunks(Vec<Digest>),
}

/// A path, its entry, and the object that has its staged content.
#[derive(Serialize, Deserialize)]
struct StoredEntry(StoredPath, Entry, Option<Digest>);

impl Snapshot {
    /// Drops all that the snapshot has at and in `top`.
    pub(super) fn leave_out(&mut self, top: &Path, why: Omission) {
        self.manifest.remove_tree(top);
        self.contents.remove_within(top);
        self.left_out.remove_within(top);
        self.left_out.insert(top, why);
    }

    /// Adds the objects that describe the snapshot, and returns the digest of its root.
    pub(super) fn store(&self, objects: &mut NewObjects) -> io::Result<Digest> {
        let entries = self.manifest.entries.iter().map(|(path, entry)| {
            StoredEntry(
                StoredPath(path.to_owned()),
                entry.clone(),
                self.contents.get(path).copied(),
            )
        });
        let ends_chunk = |StoredEntry(path, ..): &StoredEntry| {
            Digest::of_plain(path.0.as_os_str().as_bytes()).is_one_in(ENTRIES_PER_CHUNK)
        };
        let mut chunks = Vec::new();
        for entries in cut(entries, ends_chunk) {
            chunks.push(objects.add_json(&Chunk::Entries(entries))?);
        }
        while chunks.len() > usize::from(DIGESTS_PER_LIST) {
            let lists = cut(std::mem::take(&mut chunks), |chunk| chunk.is_one_in(DIGESTS_PER_LIST));
            for list in lists {
                chunks.push(objects.add_json(&Chunk::Chunks(list))?);
            }
        }

        // Only ignored trees have unlisted folders, and a snapshot leaves those out.
        let Manifest {
            roots,
            envelopes,
            rules,
            entries: _,
            refs,
            repositories,
            discarded,
            unlisted: _,
        } = &self.manifest;
        let rest = Manifest {
            roots: roots.clone(),
            envelopes: envelopes.clone(),
            refs: refs.clone(),
            repositories: repositories.clone(),
            discarded: discarded.clone(),
            ..Manifest::default()
        };
        let root = Root {
            entries: chunks,
            rules: objects.add_json(rules)?,
            rest: objects.add_json(&rest)?,
            left_out: self.left_out.clone(),
        };
        objects.add_json(&root)
    }
}

/// Cuts `items` into groups, each of which ends with an item that `is_last` picks. All but the last
/// have at least two.
fn cut<T>(items: impl IntoIterator<Item = T>, is_last: impl Fn(&T) -> bool) -> Vec<Vec<T>> {
    let mut groups = Vec::new();
    let mut group = Vec::new();
    for item in items {
        let ends_group = !group.is_empty() && is_last(&item);
        group.push(item);
        if ends_group || group.len() == LONGEST_CHUNK {
            groups.push(std::mem::take(&mut group));
        }
    }
    if !group.is_empty() {
        groups.push(group);
    }
    groups
}

impl Timeline {
    /// Reads the checkpoint with this `root`. The caller holds the objects.
    pub(super) fn load(&self, root: Digest) -> Result<Snapshot> {
        let Root { entries: mut chunks, rules, rest, left_out } = self.read_json(root)?;
        let manifest = Manifest { rules: self.read_json(rules)?, ..self.read_json(rest)? };
        let mut snapshot = Snapshot { manifest, contents: PathMap::default(), left_out };
        while let Some(chunk) = chunks.pop() {
            match self.read_json(chunk)? {
                Chunk::Chunks(more) => chunks.extend(more),
                Chunk::Entries(entries) => {
                    for StoredEntry(StoredPath(path), entry, content) in entries {
                        snapshot.contents.extend(content.map(|digest| (&path, digest)));
                        snapshot.manifest.entries.insert(path, entry);
                    }
                }
            }
        }
        Ok(snapshot)
    }

    /// Lists the objects that the checkpoint with this `root` needs, apart from the chunks in `known`
    /// and all that those need. A base that was not kept is listed too.
    pub(super) fn needed_by(&self, root: Digest, known: &Needed) -> Result<Needed> {
        let mut needed = Needed::default();
        if known.has_root(root) {
            return Ok(needed);
        }
        let Root { entries: mut chunks, rules, rest, .. } = self.read_json(root)?;
        needed.chunks.insert(root);
        needed.others.extend([rules, rest]);
        while let Some(chunk) = chunks.pop() {
            if known.chunks.contains(&chunk) {
                continue;
            }
            needed.chunks.insert(chunk);
            match self.read_json(chunk)? {
                Chunk::Chunks(more) => chunks.extend(more),
                Chunk::Entries(entries) => {
                    for StoredEntry(_, entry, content) in entries {
                        needed.others.extend(content.into_iter().chain(entry.base.digest));
                    }
                }
            }
        }
        needed.others.retain(|digest| !known.others.contains(digest));
        Ok(needed)
    }
}

/// Some objects that checkpoints need.
///
/// A run could stage a file with just the content of a chunk. That must not pass for a chunk whose
/// own needs have been listed, so the two are kept apart.
#[derive(Default)]
pub(super) struct Needed {
    chunks: HashSet<Digest>,
    others: HashSet<Digest>,
}

impl Needed {
    pub(super) fn iter(&self) -> impl Iterator<Item = Digest> {
        self.chunks.iter().chain(&self.others).copied()
    }

    pub(super) fn contains(&self, digest: Digest) -> bool {
        self.chunks.contains(&digest) || self.others.contains(&digest)
    }

    /// Whether the checkpoint with this `root` is one of those that need them.
    pub(super) fn has_root(&self, root: Digest) -> bool {
        self.chunks.contains(&root)
    }

    pub(super) fn add(&mut self, more: Self) {
        self.chunks.extend(more.chunks);
        self.others.extend(more.others);
    }
}
