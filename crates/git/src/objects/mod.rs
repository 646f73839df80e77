//! A repository's live objects together with its staged ones.
//!
//! This file finds an object by its id. `commits` walks history, `trees` compares commits, and
//! `fsck` checks staged objects before they go live. `write` makes new ones.
//!
//! Staged objects are hostile input. A lookup does not tell one that is damaged from one that is
//! missing: both give `None`. That is safe because nothing is adopted before it has passed
//! [`Objects::verify`] and [`Objects::verify_reachable`], which turn either into a [`Fault`].

mod commits;
mod fsck;
mod headers;
mod loose;
mod trees;
mod write;

use std::cell::RefCell;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use gix_object::{Data, Exists, Find, Kind};
use gix_pack::Bundle;
use gix_pack::cache::lru::MemoryCappedHashmap;
use hardpan_host::path_of;

use self::loose::LooseObject;
pub use self::write::{NewObjects, is_safe_in_tree};
use crate::{Hash, ObjectId};

/// The largest staged object that is read into memory. Loose blobs are checked as a stream, and
/// have no limit there.
const MOST_BYTES: usize = 512 << 20;
const DELTA_CACHE_BYTES: usize = 32 << 20;

/// Why git would call a repository corrupt.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    /// This object is needed, and is neither live nor staged.
    #[error("object {} is missing", .0.to_hex_with_len(12))]
    Missing(ObjectId),
    /// This staged object is unreadable, malformed or not what its name says.
    #[error("object {} is corrupt", .0.to_hex_with_len(12))]
    Corrupt(ObjectId),
    /// A staged pack is unreadable, or does not match its index.
    #[error("a pack is corrupt")]
    CorruptPack,
    /// This tree has two entries of one name, so it does not say what a checkout would make.
    #[error("tree {} has a name twice", .0.to_hex_with_len(12))]
    Ambiguous(ObjectId),
    /// A tree names too many paths to look at.
    #[error("a tree is too large")]
    TooLarge,
}

/// An object that has been read into memory.
struct Object {
    kind: Kind,
    data: Vec<u8>,
}

impl From<Data<'_>> for Object {
    fn from(borrowed: Data) -> Self {
        Self { kind: borrowed.kind, data: borrowed.data.to_vec() }
    }
}

/// Opens the file of a staged loose object, if there is one with this id.
type OpenLoose<'a> = Box<dyn Fn(&ObjectId) -> Option<File> + 'a>;

/// The object database of one repository.
///
/// It looks among the live objects first, so that a staged one cannot take the place of one of them.
pub struct Objects<'a> {
    hash: Hash,
    live: Option<gix_odb::Handle>,
    open_loose: OpenLoose<'a>,
    staged_packs: Vec<Bundle>,
    delta_cache: RefCell<MemoryCappedHashmap>,
}

impl<'a> Objects<'a> {
    /// Opens the live `objects` folder at `live`, which need not exist. `open_loose` supplies the
    /// staged loose objects.
    pub fn new(
        hash: Hash,
        live: &Path,
        open_loose: impl Fn(&ObjectId) -> Option<File> + 'a,
    ) -> Self {
        Self {
            hash,
            // If the folder cannot be opened, each object that is needed from it is found missing.
            live: gix_odb::at(live, hash).ok(),
            open_loose: Box::new(open_loose),
            staged_packs: Vec::new(),
            delta_cache: RefCell::new(MemoryCappedHashmap::new(DELTA_CACHE_BYTES)),
        }
    }

    /// Adds a staged pack. No run may be writing to it, since it is mapped into memory.
    pub fn add_pack(&mut self, index: &File, pack: &File) -> Result<(), Fault> {
        // gix opens packs by path. This path leads to the open file, past no staged symlink.
        let bundle = catching_panics(|| {
            let index = gix_pack::index::File::at(path_of(index), self.hash).ok()?;
            let mut pack = gix_pack::data::File::at(path_of(pack), self.hash).ok()?;
            // The delta cache tells packs apart by this number.
            pack.id = self.staged_packs.len() as u32;
            Some(Bundle { index, pack: pack.with_alloc_limit_bytes(Some(MOST_BYTES)) })
        });
        self.staged_packs.push(bundle.ok_or(Fault::CorruptPack)?);
        Ok(())
    }

    /// Whether the live repository has this object.
    pub fn is_live(&self, id: &ObjectId) -> bool {
        self.live.as_ref().is_some_and(|live| live.exists(id))
    }

    fn is_staged(&self, id: &ObjectId) -> bool {
        let is_packed = self.staged_packs.iter().any(|pack| position_in(pack, id).is_some());
        is_packed || (self.open_loose)(id).is_some()
    }

    /// The content of the blob `id`.
    pub fn blob(&self, id: &ObjectId) -> Option<Vec<u8>> {
        let object = self.find(id)?;
        (object.kind == Kind::Blob).then_some(object.data)
    }

    fn find(&self, id: &ObjectId) -> Option<Object> {
        if let Some(object) = self.find_live(id) {
            return Some(object);
        }
        // Git knows the empty tree without storing it.
        if *id == self.hash.empty_tree() {
            return Some(Object { kind: Kind::Tree, data: Vec::new() });
        }

        let object = self.find_staged(id)?;
        // Without this check, staged trees and commits could form a cycle.
        let true_id = gix_object::compute_hash(self.hash, object.kind, &object.data).ok()?;
        (true_id == *id).then_some(object)
    }

    fn find_live(&self, id: &ObjectId) -> Option<Object> {
        let mut buffer = Vec::new();
        let found = self.live.as_ref()?.try_find(id, &mut buffer).ok()?;
        found.map(Object::from)
    }

    /// What the stage has under the name `id`, which may be any other object.
    fn find_staged(&self, id: &ObjectId) -> Option<Object> {
        for pack in &self.staged_packs {
            if let Some(position) = position_in(pack, id)
                && let Some(object) = self.read_packed(pack, position)
            {
                return Some(object);
            }
        }

        let file = (self.open_loose)(id)?;
        let mut loose = LooseObject::open(file).ok()?;
        let data = loose.read_at_most(MOST_BYTES).ok()?;
        Some(Object { kind: loose.kind, data })
    }

    /// Reads the object that is at `position` in the index of `pack`.
    fn read_packed(&self, pack: &Bundle, position: u32) -> Option<Object> {
        catching_panics(|| {
            let mut buffer = Vec::new();
            let mut inflate = Default::default();
            let cache = &mut *self.delta_cache.borrow_mut();
            let (data, _location) =
                pack.get_object_by_index(position, &mut buffer, &mut inflate, cache).ok()?;
            Some(Object::from(data))
        })
    }
}

/// The id that git gives to a file with this content.
pub fn blob_id(hash: Hash, content: &[u8]) -> ObjectId {
    // Hashing fails only on content that is made for a SHA-1 collision. No object has the null id.
    gix_object::compute_hash(hash, Kind::Blob, content).unwrap_or(hash.null())
}

/// The position of `id` in the index of `pack`.
fn position_in(pack: &Bundle, id: &ObjectId) -> Option<u32> {
    catching_panics(|| pack.index.lookup(id))
}

/// Calls `read`, and gives `None` if it panics. The pack reader trusts its input in places, so a
/// panic there means a bad pack, and must not end the review.
fn catching_panics<T>(read: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(read)).ok()?
}
