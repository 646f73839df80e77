//! What a run that is going has been given since its start.
//!
//! A stage's manifest and its run's start describe the moment at which the run began. Live edits then
//! flow in, and changes are adopted or discarded, so each path comes to have a base of its own. The
//! baseline has those bases. Where it has a path, it overrides the manifest and the start's time.
//!
//! It is kept in the stage's `flow` folder, as a `log` that the run's hardpan and other commands append
//! to under one `lock`. Nothing in it is synced, so after a reboot it is ignored. Without it a scan is
//! only more wary: it reports conflicts, and loses nothing.

mod lock;
mod log;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::lock::FlowLock;
pub(crate) use self::log::Log;
use crate::files::{FileStat, Kind};
use crate::flow_note::FlowNote;
use crate::git::{Discarded, RepositoryRecord, StartingRefs};
use crate::manifest::{Base, RefChange};
use crate::path_map::PathMap;
use crate::record;
use crate::rules::Rules;

/// All that has been recorded since a run began.
#[derive(Default)]
pub(crate) struct Baseline {
    pub(crate) paths: PathMap<Given>,
    /// The state of the repositories, once it differs from that at the start.
    pub(crate) git: Option<GitState>,
    /// What the run wrote that has been adopted or discarded since, for its census.
    pub(crate) decided: PathMap<DecidedWrite>,
    /// The rules that the run has come under since its start.
    pub(crate) rules: Rules,
    pub(crate) notes: Vec<FlowNote>,
    /// Whether an undo has put an end to adopting as the run goes.
    pub(crate) has_stopped_syncing: bool,
}

/// The version of one path that the run was last given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Given {
    /// That version. Whatever else the run has there is its change.
    #[serde(rename = "base")]
    pub(crate) base: Base,
    /// The file in the stage's tree that is known to be that version, if there is one.
    #[serde(rename = "copy", default, skip_serializing_if = "Option::is_none")]
    pub(crate) copy: Option<FileStat>,
    /// Whether this is a folder that hides the live one. The run was then shown only those paths in it
    /// that the baseline has.
    #[serde(rename = "complete", default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_complete: bool,
    #[serde(rename = "standing")]
    pub(crate) standing: Standing,
}

/// How a given version relates to the live one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Standing {
    /// It was the live one when it was recorded.
    #[default]
    #[serde(rename = "current")]
    Current,
    /// The live one has moved on, and clashes with the run's change.
    #[serde(rename = "behind")]
    Behind,
    /// It is the run's own, which has been adopted or discarded. The live one has yet to flow in.
    #[serde(rename = "decided")]
    Decided,
}

/// What a manifest and a start say of repositories, as of a later moment.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct GitState {
    #[serde(rename = "pins")]
    pub(crate) starting_refs: StartingRefs,
    #[serde(rename = "refs")]
    pub(crate) refs: PathMap<RefChange>,
    #[serde(rename = "notes")]
    pub(crate) repositories: PathMap<RepositoryRecord>,
    #[serde(rename = "discarded")]
    pub(crate) discarded: PathMap<Discarded>,
}

/// A write of the run's that has left the stage.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DecidedWrite {
    #[serde(rename = "kind")]
    pub(crate) kind: Option<Kind>,
    #[serde(rename = "existed")]
    pub(crate) existed: bool,
}

/// One addition to a baseline, which is one line of its log.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Update {
    #[serde(rename = "path")]
    Path(#[serde(with = "record::path")] PathBuf, Given),
    #[serde(rename = "git")]
    Git(GitState),
    #[serde(rename = "decided")]
    Decided(#[serde(with = "record::path")] PathBuf, DecidedWrite),
    #[serde(rename = "rules")]
    Rules(Value),
    #[serde(rename = "note")]
    Note(FlowNote),
    /// The notes about this path no longer hold.
    #[serde(rename = "mended")]
    Mended(#[serde(with = "record::path")] PathBuf),
    #[serde(rename = "stop-syncing")]
    StopSyncing,
}

impl Given {
    /// Describes a version of which only the `stat` is known. `None` is a free path.
    pub(crate) fn of(stat: Option<FileStat>) -> Self {
        Self::based_on(Base { stat, ..Base::default() })
    }

    pub(crate) fn based_on(base: Base) -> Self {
        Self { base, ..Self::default() }
    }

    pub(crate) fn is_folder(&self) -> bool {
        self.base.stat.is_some_and(|stat| stat.is_folder())
    }

    /// Whether `stat` alone shows that what the stage's tree has is this version. That is never so of a
    /// folder, whose `stat` does not show a write to a file in it.
    pub(crate) fn is_untouched(&self, staged: Option<FileStat>) -> bool {
        match (self.copy, staged) {
            (_, None) => self.base.stat.is_none(),
            (None, Some(_)) => false,
            (Some(copy), Some(staged)) => copy.is_untouched(&staged),
        }
    }
}

impl Baseline {
    /// Whether nothing has been recorded that a scan goes by.
    pub(crate) fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.git.is_none()
    }

    /// Whether `path` is in a folder that hides the live one.
    pub(crate) fn is_in_complete_folder(&self, path: &Path) -> bool {
        let mut above = path.ancestors().skip(1);
        above.any(|folder| self.paths.get(folder).is_some_and(|given| given.is_complete))
    }

    fn apply(&mut self, update: Update) {
        match update {
            Update::Path(path, given) => self.paths.insert(path, given),
            Update::Git(git) => self.git = Some(git),
            // The census says whether the path existed before the run, which only the first knows.
            Update::Decided(path, write) => {
                let existed = self.decided.get(&path).map_or(write.existed, |first| first.existed);
                self.decided.insert(path, DecidedWrite { existed, ..write });
            }
            Update::Rules(rules) => self.rules.add(rules),
            Update::Note(note) => self.notes.push(note),
            Update::Mended(path) => self.notes.retain(|note| note.path != path),
            Update::StopSyncing => self.has_stopped_syncing = true,
        }
    }

    /// Lists the updates that turn an empty baseline into this one.
    fn to_updates(&self) -> Vec<Update> {
        let mut updates = Vec::new();
        for (path, given) in self.paths.iter() {
            updates.push(Update::Path(path.to_owned(), given.clone()));
        }
        for (path, write) in self.decided.iter() {
            updates.push(Update::Decided(path.to_owned(), *write));
        }
        updates.extend(self.git.clone().map(Update::Git));
        updates.extend(self.rules.iter().cloned().map(Update::Rules));
        updates.extend(self.notes.iter().cloned().map(Update::Note));
        if self.has_stopped_syncing {
            updates.push(Update::StopSyncing);
        }
        updates
    }
}
