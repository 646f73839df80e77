//! A call as its receipts have it, and the way back from a receipt to the call.

use std::path::PathBuf;

use hardpan_envelope::{Envelope, HostName};
use hardpan_floor::End;
use hardpan_protocol::receipts::bounded::{LONGEST_TEXT, List, Text};
use hardpan_protocol::receipts::call::{
    self as protocol, CallAsked, CallEnd, CallOutcome, RecoveredEnd, RecoveredOutcome, StateAfter,
    StateBefore,
};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::request::{Call, Target};
use super::transaction::Performed;
use crate::gate::Witness;
use crate::json;
use crate::receipts::convert::{text, texts};
use crate::receipts::runs;
use crate::tools::Tool;

/// The most parameters whose values are logged.
const MOST_PARAMS: usize = 32;

/// What a receipt says was asked. Secret and long values are left out, and their names listed as `unseen`.
pub(super) fn asked(call: &Call, envelope: Option<&Envelope>) -> CallAsked {
    let mut params = Map::new();
    let mut unseen = Vec::new();
    for (name, value) in &call.params {
        let is_logged = may_be_logged(call, name, envelope)
            && params.len() < MOST_PARAMS
            && name.len() + value.to_string().len() <= LONGEST_TEXT;
        if is_logged {
            params.insert(name.clone(), value.clone());
        } else {
            unseen.push(name);
        }
    }

    let targets = List::of(&call.targets, |target| match target {
        Target::Read(path) => protocol::Target::Read(text(path)),
        Target::Write(path) => protocol::Target::Write(text(path)),
        Target::Fetch(host, port) => protocol::Target::Fetch(format!("{host}:{port}")),
    });
    CallAsked {
        tool: text(&call.tool),
        params,
        unseen: texts(unseen),
        state: call.state.as_ref().map(text),
        folder: call.folder.as_ref().map(text),
        text: call.is_text,
        targets,
    }
}

/// Whether the value of the parameter `name` is known to be neither a secret nor a file's content.
fn may_be_logged(call: &Call, name: &str, envelope: Option<&Envelope>) -> bool {
    // With no envelope to say which are secret, all are.
    let Some(envelope) = envelope else { return false };

    // An agent's own tool is judged by its targets, and the rest of its parameters is the file's content.
    let is_judged_by_targets =
        !call.targets.is_empty() && Tool::find(envelope, &call.tool).is_err();
    !is_judged_by_targets && !Tool::is_secret(envelope, &call.tool, name)
}

pub(super) fn state_before(witness: &Witness) -> StateBefore {
    StateBefore { path: text(witness.path()), before: hash_and_times(witness) }
}

/// What the second receipt says of a call whose command has run.
pub(super) fn outcome(performed: &Performed) -> CallOutcome {
    let Performed { action, report, state_after } = performed;
    let outcome = CallEnd {
        end: json::end(action.end),
        failure: action.failure.as_ref().map(text),
        strays: texts(&action.strays),
        dropped: texts(&action.dropped),
        network: runs::network(report),
    };
    let state = state_after.as_ref().map(self::state_after);
    CallOutcome { outcome, protections: runs::protections(report), state }
}

/// What the second receipt says of a call whose hardpan was killed.
pub(super) fn recovered(failure: Option<String>, state: Option<&Witness>) -> RecoveredOutcome {
    // Only the change of a command that has succeeded is ever adopted.
    let end = if failure.is_some() { End::Stopped } else { End::Exited(0) };
    let outcome = RecoveredEnd { end: json::end(end), failure: failure.map(text), recovered: true };
    RecoveredOutcome { outcome, state: state.map(state_after) }
}

fn state_after(witness: &Witness) -> StateAfter {
    StateAfter { path: text(witness.path()), after: hash_and_times(witness) }
}

/// `None` if nothing is at the witnessed path.
fn hash_and_times(witness: &Witness) -> Option<protocol::Witness> {
    let seen = witness.at(witness.path())?;
    Some(protocol::Witness {
        sha256: witness.sha256(),
        size: seen.size,
        inode: seen.inode.to_string(),
        mtime: seen.mtime.to_string(),
        ctime: seen.ctime.to_string(),
    })
}

/// A past call, as far as its receipt has it.
pub(super) struct LoggedCall {
    pub(super) call: Call,
    /// The names of the parameters that are missing from `call`.
    pub(super) unseen: Vec<String>,
}

impl LoggedCall {
    /// Reads a receipt's `asked`. Returns `None` if that is damaged, or if more than the values of
    /// parameters was too long to log.
    pub(super) fn restore(asked: &Value) -> Option<Self> {
        let asked = CallAsked::deserialize(asked).ok()?;

        let mut call = Call::new(asked.tool.into_whole()?, asked.params);
        call.is_text = asked.text;
        if let Some(state) = asked.state {
            call.state = Some(restore_path(state)?);
        }
        if let Some(folder) = asked.folder {
            call.folder = Some(restore_path(folder)?);
        }
        for target in asked.targets.into_whole()? {
            call.targets.push(restore_target(target)?);
        }

        let unseen = asked.unseen.into_whole()?.into_iter().map(Text::into_whole);
        Some(Self { call, unseen: unseen.collect::<Option<_>>()? })
    }
}

fn restore_path(path: Text) -> Option<PathBuf> {
    path.into_whole().map(PathBuf::from)
}

fn restore_target(target: protocol::Target) -> Option<Target> {
    match target {
        protocol::Target::Read(path) => restore_path(path).map(Target::Read),
        protocol::Target::Write(path) => restore_path(path).map(Target::Write),
        protocol::Target::Fetch(address) => {
            let (host, port) = HostName::with_port(&address)?;
            Some(Target::Fetch(host, port?))
        }
    }
}
