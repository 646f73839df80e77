//! What came of a call that was allowed.

use std::path::PathBuf;

use hardpan_floor::{Captured, End};
use hardpan_protocol::calls as protocol;
use hardpan_stage::Witness;
use serde::{Serialize, Serializer};

use crate::json::{self, Converter};

/// A call that was allowed. It serialises as `hardpan call --json` prints it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Called {
    /// The number of the call's first receipt.
    pub receipt: u64,
    /// The state path before and after the call, if it has one.
    pub state: Option<(Witness, Witness)>,
    /// What the tool's command did. If it has none, only the call's arguments were checked.
    pub action: Option<Action>,
    pub(super) json: Converter,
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
    /// Why the call failed, if it did. Then nothing live has changed.
    pub failure: Option<String>,
}

impl Called {
    /// The exit code of `hardpan call`.
    pub fn exit_code(&self) -> u8 {
        match &self.action {
            Some(action) if action.end == End::Halted => 3,
            Some(action) if action.failure.is_some() => 1,
            Some(_) | None => 0,
        }
    }
}

impl From<&Called> for protocol::Called {
    fn from(called: &Called) -> Self {
        let state = called.state.as_ref().map(|(before, after)| protocol::State {
            path: called.json.path(before.path()),
            before: before.sha256(),
            after: after.sha256(),
        });
        let action = called.action.as_ref().map(|action| protocol::Action {
            outcome: json::end(action.end),
            stdout: String::from_utf8_lossy(&action.stdout.bytes).into_owned(),
            stderr: String::from_utf8_lossy(&action.stderr.bytes).into_owned(),
            cut: action.stdout.is_cut || action.stderr.is_cut,
            strays: called.json.paths(&action.strays),
            failure: action.failure.clone(),
        });
        Self {
            verdict: protocol::Allowed::Allowed,
            receipt: called.receipt,
            isolated: action.is_some(),
            state,
            action,
        }
    }
}

impl Serialize for Called {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        hardpan_protocol::to_value(&protocol::Called::from(self)).serialize(serializer)
    }
}
