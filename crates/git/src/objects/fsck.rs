//! Checks staged objects as `git fetch` would: that each is what its name says, and that none is missing.

use std::collections::HashSet;
use std::error::Error;
use std::fs::File;
use std::sync::atomic::AtomicBool;

use gix_object::{Data, Kind, TreeRef};
use gix_pack::Bundle;
use gix_utils::progress::Discard;

use super::headers::{Commit, tag_target};
use super::loose::LooseObject;
use super::packs::catching_panics;
use super::{Fault, MOST_BYTES, Object, Objects};
use crate::ObjectId;

impl Objects<'_> {
    /// Checks that each staged pack, and each of these loose objects, holds what it claims to.
    pub fn verify(&self, loose: &[ObjectId]) -> Result<(), Fault> {
        for id in loose {
            let file = (self.open_loose)(id).ok_or(Fault::Corrupt(*id))?;
            match self.is_sound_loose(id, file) {
                Ok(true) => {}
                Ok(false) | Err(_) => return Err(Fault::Corrupt(*id)),
            }
        }
        for pack in self.staged_packs.all() {
            self.verify_pack(pack)?;
        }
        Ok(())
    }

    fn is_sound_loose(&self, id: &ObjectId, file: File) -> Result<bool, Box<dyn Error>> {
        let mut loose = LooseObject::open(file)?;
        let is_sound = if loose.kind == Kind::Blob {
            // A blob has no structure to check, so one of any size can be hashed as a stream.
            let true_id = gix_object::compute_stream_hash(
                self.hash,
                loose.kind,
                &mut loose.content,
                loose.size,
                &mut Discard,
                &AtomicBool::new(false),
            )?;
            true_id == *id
        } else {
            let data = loose.read_at_most(MOST_BYTES)?;
            self.is_sound(id, &Object { kind: loose.kind, data })
        };
        // Git refuses an object that has more content than its header says.
        Ok(is_sound && loose.is_at_end()?)
    }

    fn verify_pack(&self, pack: &Bundle) -> Result<(), Fault> {
        let entries = catching_panics(|| {
            matches_its_index(pack).then(|| pack.index.iter().zip(0..).collect::<Vec<_>>())
        });
        let mut entries = entries.ok_or(Fault::CorruptPack)?;

        // In the pack's own order, a delta's base is still in the cache.
        entries.sort_by_key(|(entry, _)| entry.pack_offset);
        for (entry, position) in entries {
            let object = self.staged_packs.read(pack, position);
            if !object.is_some_and(|object| self.is_sound(&entry.oid, &object)) {
                return Err(Fault::Corrupt(entry.oid));
            }
        }
        Ok(())
    }

    /// Whether `object` hashes to `id`, and is well formed.
    fn is_sound(&self, id: &ObjectId, object: &Object) -> bool {
        let data = Data::new(&object.data, object.kind, self.hash);
        if data.verify_checksum(id).is_err() {
            return false;
        }
        // History that the live repository has is as sound as it was, old quirks included.
        self.is_well_formed(object) || self.is_live(id)
    }

    /// Whether git can read `object`. It reads trees that are out of order, as some old tools wrote them.
    fn is_well_formed(&self, object: &Object) -> bool {
        match object.kind {
            Kind::Commit => Commit::parse(&object.data, self.hash).is_some(),
            Kind::Tag => tag_target(&object.data, self.hash).is_some(),
            Kind::Tree => TreeRef::from_bytes(&object.data, self.hash).is_ok(),
            Kind::Blob => true,
        }
    }

    /// Checks that everything which `roots` lead to is there. What a live object leads to is taken
    /// to be live too. The `shallow` commits are those whose parents were left out on purpose.
    pub fn verify_reachable(
        &self,
        roots: Vec<ObjectId>,
        shallow: &HashSet<ObjectId>,
    ) -> Result<(), Fault> {
        let mut waiting = roots;
        let mut seen = HashSet::new();
        while let Some(id) = waiting.pop() {
            let is_new = seen.insert(id);
            if !is_new || self.is_known_to_be_live(&id) {
                continue;
            }

            let object = self.find(&id).ok_or(Fault::Missing(id))?;
            let data = &object.data;
            match object.kind {
                Kind::Commit => {
                    let commit = Commit::parse(data, self.hash).ok_or(Fault::Corrupt(id))?;
                    waiting.push(commit.tree);
                    if !shallow.contains(&id) {
                        waiting.extend(commit.parents);
                    }
                }
                Kind::Tag => waiting.push(tag_target(data, self.hash).ok_or(Fault::Corrupt(id))?),
                Kind::Tree => {
                    let tree =
                        TreeRef::from_bytes(data, self.hash).map_err(|_| Fault::Corrupt(id))?;
                    // A submodule's commit is in another repository.
                    for entry in tree.entries.iter().filter(|entry| !entry.mode.is_commit()) {
                        let child = entry.oid.to_owned();
                        if entry.mode.is_tree() {
                            waiting.push(child);
                        } else if !seen.contains(&child) {
                            // A blob leads nowhere, so it need not be read.
                            seen.insert(child);
                            self.verify_present(&child)?;
                        }
                    }
                }
                Kind::Blob => {}
            }
        }
        Ok(())
    }

    /// Checks that the object is there, without reading it.
    pub fn verify_present(&self, id: &ObjectId) -> Result<(), Fault> {
        let is_present = self.is_known_to_be_live(id) || self.is_staged(id) || self.is_live(id);
        if is_present { Ok(()) } else { Err(Fault::Missing(*id)) }
    }
}

/// Whether a pack and its index each have a true checksum, and belong together.
fn matches_its_index(bundle: &Bundle) -> bool {
    let Bundle { pack, index } = bundle;
    let never_stop = AtomicBool::new(false);
    if index.verify_checksum(&mut Discard, &never_stop).is_err() {
        return false;
    }
    let Ok(checksum) = pack.verify_checksum(&mut Discard, &never_stop) else { return false };
    checksum == index.pack_checksum() && pack.num_objects() == index.num_objects()
}
