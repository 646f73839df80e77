//! A repository's live objects together with its staged ones.
//!
//! This file finds an object by its id, with `loose` and `packs` for the staged ones. `commits` walks
//! history and `trees` compares commits, and both keep what they have read in `cache`. `fsck` checks
//! staged objects before they go live. `write` makes new ones.
//!
//! Staged objects are hostile input. A lookup does not tell one that is damaged from one that is
//! missing: both give `None`. That is safe because nothing is adopted before it has passed
//! [`Objects::verify`] and [`Objects::verify_reachable`], which turn either into a [`Fault`].

mod cache;
mod commits;
mod fsck;
mod headers;
mod loose;
mod packs;
mod parsed_tree;
mod trees;
mod write;

use std::fs::File;
use std::path::Path;
use std::rc::Rc;

use gix_object::{Data, Exists, Find, Kind};

pub use self::cache::ObjectCache;
use self::loose::LooseObject;
use self::packs::Packs;
pub use self::write::{NewObjects, is_safe_in_tree};
use crate::{Hash, ObjectId};

/// The largest staged object that is read into memory. Loose blobs are checked as a stream, and
/// have no limit there.
const MOST_BYTES: usize = 512 << 20;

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
    /// The live objects, with the packs as they were last listed.
    live: Option<gix_odb::Handle>,
    /// The same, but this lists the packs again before it gives up, since `git gc` may have moved the
    /// object meanwhile. That is too slow to do for each staged object.
    live_relisting: Option<gix_odb::Handle>,
    open_loose: OpenLoose<'a>,
    staged_packs: Packs,
    cache: Rc<ObjectCache>,
}

impl<'a> Objects<'a> {
    /// Opens the live `objects` folder at `live`, which need not exist. `open_loose` supplies the
    /// staged loose objects.
    pub fn new(
        hash: Hash,
        live: &Path,
        open_loose: impl Fn(&ObjectId) -> Option<File> + 'a,
    ) -> Self {
        // If the folder cannot be opened, each object that is needed from it is found missing.
        let live_relisting = gix_odb::at(live, hash).ok();
        let mut live = live_relisting.clone();
        if let Some(live) = &mut live {
            live.refresh_never();
        }
        Self {
            hash,
            live,
            live_relisting,
            open_loose: Box::new(open_loose),
            staged_packs: Packs::new(),
            cache: Rc::default(),
        }
    }

    /// Keeps what it reads in `cache`, and takes from there what others have read.
    pub fn with_cache(self, cache: Rc<ObjectCache>) -> Self {
        Self { cache, ..self }
    }

    /// Adds a staged pack. No run may be writing to it, since it is mapped into memory.
    pub fn add_pack(&mut self, index: &File, pack: &File) -> Result<(), Fault> {
        self.staged_packs.add(index, pack, self.hash)
    }

    /// Whether the live repository has this object.
    pub fn is_live(&self, id: &ObjectId) -> bool {
        self.live_relisting.as_ref().is_some_and(|live| live.exists(id))
    }

    /// Like [`Self::is_live`], but quick, and it may overlook an object that has just been packed.
    fn is_known_to_be_live(&self, id: &ObjectId) -> bool {
        self.live.as_ref().is_some_and(|live| live.exists(id))
    }

    fn is_staged(&self, id: &ObjectId) -> bool {
        self.staged_packs.has(id) || (self.open_loose)(id).is_some()
    }

    /// Whether the object is there, and sound enough to be read.
    pub fn can_read(&self, id: &ObjectId) -> bool {
        self.find(id).is_some()
    }

    /// The content of the blob `id`.
    pub fn blob(&self, id: &ObjectId) -> Option<Vec<u8>> {
        let object = self.find(id)?;
        (object.kind == Kind::Blob).then_some(object.data)
    }

    fn find(&self, id: &ObjectId) -> Option<Object> {
        if let Some(object) = find_live(self.live.as_ref(), id) {
            return Some(object);
        }
        // Git knows the empty tree without storing it.
        if *id == self.hash.empty_tree() {
            return Some(Object { kind: Kind::Tree, data: Vec::new() });
        }

        let found = self.find_staged(id).or_else(|| find_live(self.live_relisting.as_ref(), id));
        if found.is_none() {
            self.cache.add_missing(*id);
        }
        found
    }

    fn find_staged(&self, id: &ObjectId) -> Option<Object> {
        let object = self.staged_packs.find(id).or_else(|| self.find_loose(id))?;
        // Without this check, staged trees and commits could form a cycle.
        let true_id = gix_object::compute_hash(self.hash, object.kind, &object.data).ok()?;
        (true_id == *id).then_some(object)
    }

    /// What the stage has in the loose file for `id`, which may be any other object.
    fn find_loose(&self, id: &ObjectId) -> Option<Object> {
        let file = (self.open_loose)(id)?;
        let mut loose = LooseObject::open(file).ok()?;
        let data = loose.read_at_most(MOST_BYTES).ok()?;
        Some(Object { kind: loose.kind, data })
    }
}

fn find_live(live: Option<&gix_odb::Handle>, id: &ObjectId) -> Option<Object> {
    let mut buffer = Vec::new();
    let found = live?.try_find(id, &mut buffer).ok()?;
    found.map(Object::from)
}

/// The id that git gives to a file with this content.
pub fn blob_id(hash: Hash, content: &[u8]) -> ObjectId {
    // Hashing fails only on content that is made for a SHA-1 collision. No object has the null id.
    gix_object::compute_hash(hash, Kind::Blob, content).unwrap_or(hash.null())
}
