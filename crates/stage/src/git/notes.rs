//! What a stage records of a live repository, beside the changes to its files and refs.

use std::collections::{BTreeSet, HashSet};

use hardpan_git::{ObjectId, reflog};
use serde::{Deserialize, Serialize};

use crate::path_map::{PathMap, PathSet};
use crate::record::Bytes;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RepositoryRecord {
    pub(super) is_reftable: bool,
    /// By the folder that has each working tree's `HEAD`.
    pub(super) checkouts: PathMap<Checkout>,
    /// The changes to the list of stashes, and in a reftable repository to any reflog, by their refs.
    pub(super) logs: PathMap<LogChange>,
    /// Why the refs could not be read when a run ended. Then nothing of the repository is adopted.
    pub(super) damage: Option<String>,
}

/// The versions of a file that were discarded, each as its content and mode. `None` is a deletion.
pub(crate) type Discarded = BTreeSet<Option<(StoredId, u32)>>;

/// What a working tree had checked out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Checkout {
    /// The live `HEAD` that the staged index started from, if that is known.
    pub(super) head: Option<Vec<u8>>,
    /// The commit that the last run ended on.
    pub(super) commit: Option<StoredId>,
    pub(super) missed: Vec<Missed>,
}

/// Live commits that a run may have built on without seeing what they changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Missed {
    /// The commit whose files the run may have seen.
    pub(super) since: StoredId,
    /// The commit that was live when the run ended.
    pub(super) until: StoredId,
    /// The files and folders that this is true of, from the top of the working tree. `None` is all of them.
    pub(super) names: Option<PathSet>,
}

/// Lines of a reflog.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct LogChange {
    pub(super) added: Vec<Bytes>,
    pub(super) removed: Vec<Bytes>,
}

fn identities<'a>(lines: impl IntoIterator<Item = &'a Vec<u8>>) -> HashSet<&'a [u8]> {
    lines.into_iter().map(|line| reflog::identity(line)).collect()
}

impl LogChange {
    pub(super) fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }

    /// Adds what a run did, which saw the log `before` and left it as `after`.
    pub(super) fn extend(&mut self, before: &[Vec<u8>], after: &[Vec<u8>]) {
        let old = identities(before);
        let new = identities(after);
        let own = std::mem::take(&mut self.added);
        let was_own = identities(own.iter().map(|line| &line.0));
        for line in before {
            let identity = reflog::identity(line);
            if !new.contains(identity) && !was_own.contains(identity) {
                self.removed.push(Bytes(line.clone()));
            }
        }
        for line in after {
            let identity = reflog::identity(line);
            if was_own.contains(identity) || !old.contains(identity) {
                self.added.push(Bytes(line.clone()));
            }
        }
    }

    /// Whether it removes this line.
    pub(super) fn removes(&self) -> impl Fn(&[u8]) -> bool {
        let removed = identities(self.removed.iter().map(|line| &line.0));
        move |line| removed.contains(reflog::identity(line))
    }

    /// The lines that it adds and `log` lacks.
    pub(super) fn additions_to(&self, log: &[Vec<u8>]) -> Vec<Vec<u8>> {
        let known = identities(log);
        let new = self.added.iter().filter(|line| !known.contains(reflog::identity(&line.0)));
        new.map(|line| line.0.clone()).collect()
    }

    pub(super) fn applied_to(&self, log: &[Vec<u8>]) -> Vec<Vec<u8>> {
        let removes = self.removes();
        let kept = log.iter().filter(|line| !removes(line)).cloned();
        kept.chain(self.additions_to(log)).collect()
    }

    /// The objects that it moves its ref to.
    pub(super) fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.added.iter().filter_map(|line| reflog::object(&line.0))
    }
}

/// The name of a git object, stored in hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct StoredId(pub(crate) ObjectId);

impl From<StoredId> for String {
    fn from(id: StoredId) -> Self {
        id.0.to_string()
    }
}

impl TryFrom<String> for StoredId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        ObjectId::from_hex(text.as_bytes()).map(Self).map_err(|_| "that is no object's name")
    }
}
