//! The part of a stage that one decision concerns.
//!
//! A changeset is stored before the stage is changed. `take_out` then moves its entries and their
//! content from the stage to another folder, and `put_back` returns them. Doing either twice is
//! harmless, so recovery can simply do it again.

mod content;
mod put_back;
mod take_out;
mod trimmed;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::git::{Discarded, RepositoryRecord};
use crate::manifest::{Entry, Manifest, RefChange};
use crate::path_map::{PathMap, PathSet};
use crate::record::Bytes;
use crate::rules::Rules;

/// The name of a changeset's record, in a journal or in a stage's `aside` folder.
pub(super) const CHANGESET: &str = "handover";

/// What a decision does with an entry of the manifest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Disposition {
    /// It leaves the stage, and replaces exactly its base.
    #[serde(rename = "adopted")]
    Adopted,
    /// It leaves the stage in any other way: it is discarded, merged or forced, or is live already.
    #[serde(rename = "dropped")]
    Dropped,
    /// Some of its hunks are adopted, and it stays for the others.
    #[serde(rename = "split")]
    PartlyAdopted,
    /// It stays, and is listed because something in it leaves.
    #[serde(rename = "above")]
    Ancestor,
}

impl Disposition {
    fn leaves_stage(self) -> bool {
        match self {
            Self::Adopted | Self::Dropped => true,
            Self::PartlyAdopted | Self::Ancestor => false,
        }
    }
}

/// The part of a manifest that a decision concerns, as it was before the decision.
///
/// Each field is what the [`Manifest`] has under the same name.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Changeset {
    #[serde(rename = "roots")]
    roots: PathSet,
    #[serde(rename = "envelopes")]
    envelopes: PathSet,
    #[serde(rename = "rules", default)]
    rules: Rules,
    #[serde(rename = "entries")]
    entries: PathMap<(Disposition, Entry)>,
    #[serde(rename = "refs")]
    refs: PathMap<RefChange>,
    #[serde(rename = "notes", default)]
    repositories: PathMap<RepositoryRecord>,
    /// Unlike the other fields, this is what the decision adds to the manifest.
    #[serde(rename = "discarded", default)]
    pub(super) discarded: PathMap<Discarded>,
    /// The files of which only some hunks are discarded, each with what is left of it.
    #[serde(rename = "trimmed", default, skip_serializing_if = "PathMap::is_empty")]
    trimmed: PathMap<(Entry, Bytes)>,
}

impl Changeset {
    /// Takes from `manifest` the entries that have a disposition, the folders above them, and the
    /// records of these `repositories`. `refs` are the changes to refs that leave with them.
    pub(super) fn new(
        manifest: &Manifest,
        dispositions: &PathMap<Disposition>,
        refs: PathMap<RefChange>,
        repositories: &PathSet,
    ) -> Self {
        let entries = manifest.entries.iter().filter_map(|(path, entry)| {
            let disposition = match dispositions.get(path) {
                Some(&disposition) => disposition,
                None if dispositions.has_below(path) => Disposition::Ancestor,
                None => return None,
            };
            Some((path, (disposition, entry.clone())))
        });

        let mut records = manifest.repositories.clone();
        records.retain(|folder, _| repositories.contains(folder));

        Self {
            roots: manifest.roots.clone(),
            envelopes: manifest.envelopes.clone(),
            rules: manifest.rules.clone(),
            entries: entries.collect(),
            refs,
            repositories: records,
            discarded: PathMap::default(),
            trimmed: PathMap::default(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.trimmed.is_empty()
    }

    /// Whether the entry at `path` leaves the stage.
    pub(super) fn takes(&self, path: &Path) -> bool {
        self.entries.get(path).is_some_and(|(disposition, _)| disposition.leaves_stage())
    }

    /// Iterates over the entries that leave the stage.
    fn leaving(&self) -> impl Iterator<Item = (&Path, &Entry)> {
        self.entries
            .iter()
            .filter(|(_, (disposition, _))| disposition.leaves_stage())
            .map(|(path, (_, entry))| (path, entry))
    }

    pub(super) fn leaving_paths(&self) -> Vec<PathBuf> {
        self.leaving().map(|(path, _)| path.to_owned()).collect()
    }

    /// Adds up the sizes of the files that leave, and of those that they replace.
    pub(super) fn bytes(&self) -> u64 {
        let mut bytes = 0;
        for (_, entry) in self.leaving() {
            bytes += entry.staged.map_or(0, |staged| staged.size);
            bytes += entry.base.stat.map_or(0, |base| base.size);
        }
        bytes
    }

    /// Makes the manifest of a new stage that holds just the entries that leave.
    pub(super) fn into_manifest(self) -> Manifest {
        let mut entries = PathMap::default();
        for (path, (disposition, entry)) in self.entries.iter() {
            // A change to the mode of a live folder above stays with the first stage.
            let entry = match entry.base.stat {
                Some(live) if *disposition == Disposition::Ancestor && live.is_folder() => {
                    Entry::unchanged_folder(live)
                }
                _ => entry.clone(),
            };
            entries.insert(path, entry);
        }
        Manifest {
            roots: self.roots,
            envelopes: self.envelopes,
            rules: self.rules,
            entries,
            refs: self.refs,
            repositories: self.repositories,
            ..Manifest::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::tests::assert_round_trip;

    #[test]
    fn a_changeset_keeps_its_stored_names() {
        assert_round_trip::<Changeset>(
            r#"{
                "roots": [["/w", null]], "envelopes": [], "rules": [],
                "entries": [
                    ["/w", ["above", {"staged": null, "base": {}}]],
                    ["/w/a", ["adopted", {"staged": null, "base": {}}]],
                    ["/w/b", ["dropped", {"staged": null, "base": {}}]],
                    ["/w/c", ["split", {"staged": null, "base": {}}]]
                ],
                "refs": [], "notes": [], "discarded": []
            }"#,
        );
    }
}
