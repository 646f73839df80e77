//! Works out the index that a run is to start from, if the user has committed or added since it was staged.
//!
//! A run finds its branch at the live commit unless it has moved it. With the older index, its next
//! commit would take back all that the user has committed meanwhile.

use std::path::PathBuf;

use super::Repository;
use crate::git::record::{RepositoryRecord, StoredId};
use crate::git::repositories::Presence;

/// A staged index, merged with the live one.
pub(crate) struct CaughtUpIndex {
    pub(crate) path: PathBuf,
    pub(crate) merged: Vec<u8>,
    /// The content of the live index, which is its new base.
    pub(crate) live: Vec<u8>,
    /// The repository's record, as it is to be with that index.
    pub(crate) record: RepositoryRecord,
}

impl Repository<'_> {
    /// Merges the live index into the staged one, unless that belongs to commits of the stage's own.
    pub(crate) fn caught_up_index(&self) -> Option<CaughtUpIndex> {
        let git_folder = self.own_git_folder();
        let path = git_folder.join("index");
        let branch = self.live_refs().head_branch(git_folder)?;
        let has_own_commits =
            self.has_ref_change(&git_folder.join("HEAD")) || self.has_ref_change(&branch);
        if self.presence() != Presence::Both || has_own_commits {
            return None;
        }

        let live = self.live_file(&path)?;
        let mut assessment = self.assess();
        // The merge has to be with the version that becomes the base.
        if assessment.conflict().is_some() || self.live_file(&path)? != live {
            return None;
        }
        let merged = assessment.merged_indexes.remove(path.as_path())?;

        let mut record = self.record.clone().into_owned();
        let checkout = record.checkouts.get_mut(git_folder)?;
        checkout.final_commit = self.live_refs().head_commit(git_folder).map(StoredId);
        Some(CaughtUpIndex { path, merged, live, record })
    }
}
