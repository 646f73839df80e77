//! A stage's packs, and which of them has an object.

use std::cell::{Cell, OnceCell, RefCell};
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

use gix_pack::Bundle;
use gix_pack::cache::lru::MemoryCappedHashmap;
use hardpan_host::path_of;

use super::{Fault, MOST_BYTES, Object};
use crate::{Hash, ObjectId};

const DELTA_CACHE_BYTES: usize = 32 << 20;
/// Up to this many packs, asking each of them is as quick as an index of them all.
const FEW_PACKS: usize = 4;

/// Each object's id with the number of a pack that lists it, sorted.
type JointIndex = Vec<(ObjectId, usize)>;

/// The staged packs of one repository.
pub(super) struct Packs {
    bundles: Vec<Bundle>,
    /// How many objects they claim to have.
    objects: usize,
    /// How often a pack has been asked for an object without the joint index.
    probes: Cell<usize>,
    /// It is `None` inside if one of the packs' indexes cannot be listed.
    joint_index: OnceCell<Option<JointIndex>>,
    delta_cache: RefCell<MemoryCappedHashmap>,
}

impl Packs {
    pub(super) fn new() -> Self {
        Self {
            bundles: Vec::new(),
            objects: 0,
            probes: Cell::new(0),
            joint_index: OnceCell::new(),
            delta_cache: RefCell::new(MemoryCappedHashmap::new(DELTA_CACHE_BYTES)),
        }
    }

    pub(super) fn add(&mut self, index: &File, pack: &File, hash: Hash) -> Result<(), Fault> {
        // gix opens packs by path. This path leads to the open file, past no staged symlink.
        let bundle = catching_panics(|| {
            let index = gix_pack::index::File::at(path_of(index), hash).ok()?;
            let mut pack = gix_pack::data::File::at(path_of(pack), hash).ok()?;
            // The delta cache tells packs apart by this number.
            pack.id = self.bundles.len() as u32;
            Some(Bundle { index, pack: pack.with_alloc_limit_bytes(Some(MOST_BYTES)) })
        });
        let bundle = bundle.ok_or(Fault::CorruptPack)?;

        self.objects += bundle.index.num_objects() as usize;
        self.bundles.push(bundle);
        self.joint_index.take();
        Ok(())
    }

    pub(super) fn all(&self) -> &[Bundle] {
        &self.bundles
    }

    /// Whether a pack's index lists `id`.
    pub(super) fn has(&self, id: &ObjectId) -> bool {
        self.candidates(id).into_iter().any(|pack| position_in(pack, id).is_some())
    }

    /// What the first pack that can give it has under the name `id`, which may be any other object.
    pub(super) fn find(&self, id: &ObjectId) -> Option<Object> {
        self.candidates(id).into_iter().find_map(|pack| self.read(pack, position_in(pack, id)?))
    }

    /// Reads the object that is at `position` in the index of `pack`.
    pub(super) fn read(&self, pack: &Bundle, position: u32) -> Option<Object> {
        catching_panics(|| {
            let mut buffer = Vec::new();
            let mut inflate = Default::default();
            let cache = &mut *self.delta_cache.borrow_mut();
            let (data, _location) =
                pack.get_object_by_index(position, &mut buffer, &mut inflate, cache).ok()?;
            Some(Object::from(data))
        })
    }

    /// The packs that may have `id`, in order. Each still has to be asked, as git would ask it, since
    /// a damaged index can list an object that its own lookup does not find.
    fn candidates(&self, id: &ObjectId) -> Vec<&Bundle> {
        let Some(joint_index) = self.joint_index() else {
            self.probes.set(self.probes.get() + self.bundles.len());
            return self.bundles.iter().collect();
        };
        let first = joint_index.partition_point(|(listed, _)| listed < id);
        let listings = joint_index[first..].iter().take_while(|(listed, _)| listed == id);
        listings.map(|&(_, number)| &self.bundles[number]).collect()
    }

    /// The joint index, once going without it has cost as much as making it does.
    fn joint_index(&self) -> Option<&JointIndex> {
        if self.bundles.len() <= FEW_PACKS || self.probes.get() < self.objects {
            return None;
        }
        self.joint_index.get_or_init(|| catching_panics(|| Some(self.list_all()))).as_ref()
    }

    fn list_all(&self) -> JointIndex {
        let mut listed = Vec::new();
        for (number, pack) in self.bundles.iter().enumerate() {
            listed.extend(pack.index.iter().map(|entry| (entry.oid, number)));
        }
        listed.sort_unstable();
        listed.dedup();
        listed
    }
}

/// The position of `id` in the index of `pack`.
fn position_in(pack: &Bundle, id: &ObjectId) -> Option<u32> {
    catching_panics(|| pack.index.lookup(id))
}

/// Calls `read`, and gives `None` if it panics. The pack reader trusts its input in places, so a
/// panic there means a bad pack, and must not end the review.
pub(super) fn catching_panics<T>(read: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(read)).ok()?
}
