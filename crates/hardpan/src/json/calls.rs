//! A call's report and a replay, as JSON.

use hardpan_protocol::calls as protocol;
use hardpan_protocol::receipts::output::{self, NewVerdict};

use super::outcome::end;
use crate::calls::{Called, Replay};

serialize_as!(Called => protocol::Called);
serialize_as!(Replay => output::Replay);

impl From<&Called> for protocol::Called {
    fn from(called: &Called) -> Self {
        let state = called.hashes.as_ref().map(|hashes| protocol::State {
            path: called.json.path(&hashes.path),
            before: hashes.before.clone(),
            after: hashes.after.clone(),
        });
        let action = called.action.as_ref().map(|action| protocol::Action {
            outcome: end(action.end),
            stdout: String::from_utf8_lossy(&action.stdout.bytes).into_owned(),
            stderr: String::from_utf8_lossy(&action.stderr.bytes).into_owned(),
            cut: action.stdout.is_cut || action.stderr.is_cut,
            strays: called.json.paths(&action.strays),
            dropped: action.dropped.clone(),
            failure: action.failure.clone(),
        });
        Self {
            verdict: protocol::Allowed::Allowed,
            receipt: called.receipt,
            isolated: action.is_some(),
            state,
            action,
            unseen: called.json.paths(&called.unseen),
        }
    }
}

impl From<&Replay> for output::Replay {
    fn from(replay: &Replay) -> Self {
        let differences = replay.differences.iter().map(|difference| {
            let now = match &difference.denial {
                Some(denial) => NewVerdict::Denied(denial.into()),
                None => NewVerdict::Allowed { verdict: protocol::Allowed::Allowed },
            };
            output::Difference { receipt: difference.receipt.fields.clone(), now }
        });
        Self {
            calls: replay.calls,
            differences: differences.collect(),
            uncertain: replay.uncertain.clone(),
        }
    }
}
