//! What came of a call that was allowed.

use std::path::{Path, PathBuf};

use hardpan_floor::{Captured, End};

use crate::gate::Witness;
use crate::json::Converter;
use crate::text::some_of;

/// The most paths or processes that one sentence about a call names.
pub(super) const MOST_NAMED: usize = 10;

/// A call that was allowed. It serialises as `hardpan call --json` prints it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Called {
    /// The number of the call's first receipt.
    pub receipt: u64,
    /// The state path before and after the call, if it has one. It is `None` inside a run.
    pub state: Option<(Witness, Witness)>,
    /// What the tool's command did. If it has none, only the call's arguments were checked.
    pub action: Option<Action>,
    /// For a call from inside a run: the paths that it has changed, and that the run does not see yet.
    pub unseen: Vec<PathBuf>,
    /// As much of `state` as the JSON has. This is all that a call from inside a run learns of it.
    pub(crate) hashes: Option<StateHashes>,
    pub(crate) json: Converter,
}

/// A state path, and the SHA-256 of what was there on each side of a call.
#[derive(Clone, Debug)]
pub(crate) struct StateHashes {
    pub(crate) path: PathBuf,
    pub(crate) before: Option<String>,
    pub(crate) after: Option<String>,
}

/// What a tool's command did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Action {
    /// How the command ended.
    pub end: End,
    /// Its standard output, up to 4 MiB.
    pub stdout: Captured,
    /// Its standard error, up to 4 MiB.
    pub stderr: Captured,
    /// What it changed besides its state path.
    pub strays: Vec<PathBuf>,
    /// The work that ended with its sandbox, in sentences: writes in home, and background processes.
    pub dropped: Vec<String>,
    /// Why the call failed, if it did. Then nothing live has changed.
    pub failure: Option<String>,
}

impl Called {
    pub(super) fn new(
        receipt: u64,
        state: Option<(Witness, Witness)>,
        action: Option<Action>,
        json: Converter,
    ) -> Self {
        let hashes = state.as_ref().map(|(before, after)| StateHashes {
            path: before.path().to_owned(),
            before: before.sha256(),
            after: after.sha256(),
        });
        Self { receipt, state, action, unseen: Vec::new(), hashes, json }
    }

    /// The live paths that the call has changed, each with the SHA-256 that it had.
    pub(crate) fn replaced(&self) -> Vec<(PathBuf, Option<String>)> {
        // If the call has failed, any difference is somebody else's.
        let (Some((before, after)), 0) = (&self.state, self.exit_code()) else { return Vec::new() };
        let with_hash =
            |path: &Path| (path.to_owned(), before.at(path).map(|old| old.sha256.clone()));
        before.differences(after).into_iter().map(with_hash).collect()
    }

    /// What the caller should hear of besides the tool's own output, in sentences.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks =
            self.action.as_ref().map_or_else(Vec::new, |action| action.dropped.clone());
        if !self.unseen.is_empty() {
            let named = some_of(MOST_NAMED, self.json.paths(&self.unseen).into_iter());
            remarks.push(format!(
                "the call has succeeded, but this run still sees another version of {named}. \
                 That happens if the run has it open for writing, or has changed it or removed its folder"
            ));
        }
        remarks
    }

    /// The exit code of `hardpan call`.
    pub fn exit_code(&self) -> u8 {
        match &self.action {
            Some(action) if action.end == End::Halted => 3,
            Some(action) if action.failure.is_some() => 1,
            Some(_) | None => 0,
        }
    }
}
