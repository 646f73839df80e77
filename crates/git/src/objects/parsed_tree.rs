//! A tree that has been parsed, with its entries in the order of their names.

use std::ops::Range;

use gix_object::TreeRefIter;

use crate::Hash;
use crate::tree_entry::TreeEntry;

/// The entries of one tree. Each name is there once.
#[derive(Default)]
pub(super) struct ParsedTree {
    /// All names, one after the other.
    names: Vec<u8>,
    /// Each entry, with the place of its name in `names`.
    entries: Vec<(Range<usize>, TreeEntry)>,
    /// Whether the object has two different entries of one name. The later one counts.
    pub(super) is_ambiguous: bool,
}

impl ParsedTree {
    /// Returns `None` if git could not read the tree either.
    pub(super) fn parse(data: &[u8], hash: Hash) -> Option<Self> {
        let mut names = Vec::new();
        let mut entries = Vec::new();
        for entry in TreeRefIter::from_bytes(data, hash) {
            let entry = entry.ok()?;
            let start = names.len();
            names.extend_from_slice(entry.filename);
            let mode = usual_mode(entry.mode.value().into());
            entries.push((start..names.len(), TreeEntry { id: entry.oid.to_owned(), mode }));
        }

        // Git's own order differs only for folders, and this sort is linear on what is nearly sorted.
        entries.sort_by_key(|(name, _)| &names[name.clone()]);
        let mut is_ambiguous = false;
        entries.dedup_by(|(name, later), (earlier_name, earlier)| {
            let is_repeated = names[name.clone()] == names[earlier_name.clone()];
            if is_repeated {
                is_ambiguous |= earlier != later;
                *earlier = *later;
            }
            is_repeated
        });
        Some(Self { names, entries, is_ambiguous })
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// About how many bytes of memory it takes.
    pub(super) fn size(&self) -> usize {
        size_of::<Self>() + self.names.len() + size_of_val(&self.entries[..])
    }

    pub(super) fn get(&self, name: &[u8]) -> Option<TreeEntry> {
        let found = self.entries.binary_search_by_key(&name, |(own, _)| &self.names[own.clone()]);
        Some(self.entries[found.ok()?].1)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&[u8], TreeEntry)> {
        self.entries.iter().map(|(name, entry)| (&self.names[name.clone()], *entry))
    }
}

/// The mode that git takes `stored` for. Its first versions stored others, such as 100664.
fn usual_mode(stored: u32) -> u32 {
    const TYPE_BITS: u32 = 0o170_000;
    const REGULAR: u32 = 0o100_000;
    match stored & TYPE_BITS {
        REGULAR if stored & 0o100 != 0 => TreeEntry::EXECUTABLE,
        REGULAR => TreeEntry::FILE,
        TreeEntry::SYMLINK => TreeEntry::SYMLINK,
        TreeEntry::TREE => TreeEntry::TREE,
        _ => TreeEntry::SUBMODULE,
    }
}
