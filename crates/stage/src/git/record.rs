//! What a stage's manifest stores about a live repository, beside the changes to its files and refs.
//!
//! The names of these fields are part of the stored format. To rename one, keep its stored name with
//! `#[serde(rename)]`.

use std::collections::{BTreeSet, HashSet};

use hardpan_git::{ObjectId, reflog};
use serde::{Deserialize, Serialize};

use crate::path_map::{PathMap, PathSet};
use crate::record::Bytes;

/// What runs have found out about one live repository.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RepositoryRecord {
    /// Whether its refs were in reftables when the last run ended.
    pub(super) is_reftable: bool,
    /// What each working tree had checked out, by its git folder.
    pub(super) checkouts: PathMap<Checkout>,
    /// The changes to reflogs, by the path of each one's ref. That is the stash's reflog, and in a
    /// reftable repository any other.
    #[serde(rename = "logs")]
    pub(super) reflogs: PathMap<ReflogChange>,
    /// Why the refs could not be read when a run ended. Then nothing of the repository is adopted.
    pub(super) damage: Option<String>,
    /// The staged branches that have been rebased onto the live ones, or merged with them, by their paths.
    #[serde(rename = "rebased", default, skip_serializing_if = "PathMap::is_empty")]
    pub(super) rebased: PathMap<Rebased>,
}

impl RepositoryRecord {
    pub(crate) fn is_damaged(&self) -> bool {
        self.damage.is_some()
    }

    /// Keeps in mind the live commits that the runs of an `earlier` record may have missed.
    pub(crate) fn add_missed_commits_of(&mut self, earlier: &Self) {
        for (git_folder, checkout) in self.checkouts.iter_mut() {
            let missed = earlier.checkouts.get(git_folder).map(|earlier| earlier.missed.clone());
            checkout.missed.extend(missed.unwrap_or_default());
        }
    }

    pub(crate) fn has_rebased(&self) -> bool {
        !self.rebased.is_empty()
    }
}

/// How the base of a staged branch has moved, when a run joined it with the live one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Rebased {
    /// The live commit that the branch was first built on. The staged files and index began from there.
    #[serde(rename = "from")]
    pub(super) from: StoredId,
    /// The live commit that it builds on now.
    #[serde(rename = "onto")]
    pub(super) onto: StoredId,
}

/// What one working tree had checked out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Checkout {
    /// The value of the live `HEAD` that the staged index started from, if that is known.
    #[serde(rename = "head")]
    pub(super) starting_head: Option<Vec<u8>>,
    /// The commit that the last run ended on.
    #[serde(rename = "commit")]
    pub(super) final_commit: Option<StoredId>,
    /// The live commits whose changes the runs may not have seen.
    pub(super) missed: Vec<MissedCommits>,
}

/// The live commits `since..until`, which a run may have built on without seeing what they changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct MissedCommits {
    /// The commit whose files the run may have seen.
    pub(super) since: StoredId,
    /// The commit that was live when the run ended.
    pub(super) until: StoredId,
    /// The files and folders that this is true of, from the top of the working tree. `None` stands for
    /// all of them.
    pub(super) names: Option<PathSet>,
}

/// The lines that runs have added to a reflog, and those that they have removed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ReflogChange {
    pub(super) added: Vec<Bytes>,
    pub(super) removed: Vec<Bytes>,
}

impl ReflogChange {
    /// The change that turns the reflog `before` into `after`.
    pub(super) fn between(before: &[Vec<u8>], after: &[Vec<u8>]) -> Self {
        let mut change = Self::default();
        change.add_run(before, after);
        change
    }

    pub(super) fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }

    /// Takes in what one more run did, which found the reflog as `before` and left it as `after`.
    pub(super) fn add_run(&mut self, before: &[Vec<u8>], after: &[Vec<u8>]) {
        let in_before = identities(before);
        let in_after = identities(after);
        let added_earlier = std::mem::take(&mut self.added);
        let added_earlier = identities(added_earlier.iter().map(|line| &line.0));

        for line in before {
            let identity = reflog::identity(line);
            // A line that an earlier run added was never live, so there is nothing to remove.
            if !in_after.contains(identity) && !added_earlier.contains(identity) {
                self.removed.push(Bytes(line.clone()));
            }
        }
        for line in after {
            let identity = reflog::identity(line);
            if added_earlier.contains(identity) || !in_before.contains(identity) {
                self.added.push(Bytes(line.clone()));
            }
        }
    }

    /// The [identity](reflog::identity) of each line that it removes.
    pub(super) fn removed_identities(&self) -> HashSet<&[u8]> {
        identities(self.removed.iter().map(|line| &line.0))
    }

    /// The lines that it adds and `log` lacks.
    pub(super) fn additions_to(&self, log: &[Vec<u8>]) -> Vec<Vec<u8>> {
        let known = identities(log);
        let new = self.added.iter().filter(|line| !known.contains(reflog::identity(&line.0)));
        new.map(|line| line.0.clone()).collect()
    }

    /// The lines of `log` once this change is made to it.
    pub(super) fn applied_to(&self, log: &[Vec<u8>]) -> Vec<Vec<u8>> {
        let removed = self.removed_identities();
        let kept = log.iter().filter(|line| !removed.contains(reflog::identity(line)));
        kept.cloned().chain(self.additions_to(log)).collect()
    }

    /// The objects that the added lines move the ref to.
    pub(super) fn added_objects(&self) -> impl Iterator<Item = ObjectId> {
        self.added.iter().filter_map(|line| reflog::object(&line.0))
    }
}

fn identities<'a>(lines: impl IntoIterator<Item = &'a Vec<u8>>) -> HashSet<&'a [u8]> {
    lines.into_iter().map(|line| reflog::identity(line)).collect()
}

/// One version of a file, as its blob and its mode. `None` is a deletion.
pub(super) type StoredVersion = Option<(StoredId, u32)>;

/// The versions of a file that were discarded.
pub(crate) type Discarded = BTreeSet<StoredVersion>;

/// The id of a git object, stored in hex.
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
