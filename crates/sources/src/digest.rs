//! A digest of the sources that bear on one folder, by which a verdict on its content can be kept.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use hardpan_host::glob::folded_names;

use crate::entry::Entry;
use crate::matching::relation;
use crate::sources::Sources;

impl Sources {
    /// Feeds `hasher` all that [`Self::judge_change`] goes by for a path in `folder`. The order in which
    /// the sources were found does not count, and nor does one that was found twice.
    pub fn hash_rules_in(&self, folder: &Path, hasher: &mut impl Hasher) {
        let names = folded_names(folder);
        let places = self.places.iter().filter(|entry| relation(&names, &entry.globs).is_some());
        hashes_of(places).hash(hasher);
        hashes_of(self.any_depth.iter()).hash(hasher);
        hashes_of(self.in_git.iter().map(|listed| &listed.entry)).hash(hasher);

        let blind_spots = self.blind_spots.iter().map(|spot| &spot.folder);
        BTreeSet::from_iter(blind_spots).hash(hasher);
        self.checkout_folders.hash(hasher);
        self.workspace.hash(hasher);
    }
}

fn hashes_of<'a>(entries: impl Iterator<Item = &'a Entry>) -> BTreeSet<u64> {
    let hash_of = |entry: &Entry| {
        let Entry { globs, source, coverage, skips_dependencies, excluded_extensions } = entry;
        let mut hasher = DefaultHasher::new();
        (globs, source.handling, coverage, skips_dependencies, excluded_extensions)
            .hash(&mut hasher);
        hasher.finish()
    };
    entries.map(hash_of).collect()
}
