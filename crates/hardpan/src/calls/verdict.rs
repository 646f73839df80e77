//! The steps of a verdict that depend on nothing but the call, the envelope and the files.
//!
//! The kill switch and the rates are left to the caller, so that a replay can use these steps too.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use hardpan_envelope::{Denial, Envelope, Origin, Rate};
use hardpan_protocol::error::Rule;
use serde_json::{Map, Value};

use super::request::Call;
use super::state_paths::{self, AllowedState};
use super::targets;
use crate::gate::Witness;
use crate::receipts::convert;
use crate::tools::{Arguments, Tool};
use crate::{Error, Workspace};

/// Who would carry a call out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Executor {
    /// hardpan runs the tool's command, if it has one.
    Hardpan,
    /// An MCP server does it, and would choose the value of a parameter that is left out.
    Server,
    /// An agent does it.
    Other,
}

/// A call that only its rates could still stop.
pub(super) struct Allowed<'a> {
    pub(super) envelope: &'a Envelope,
    pub(super) state: Option<AllowedState<'a>>,
    /// The parameters with their declared types, and with paths resolved.
    pub(super) params: Map<String, Value>,
    /// The tool's command, with the parameters put in.
    pub(super) command: Option<Vec<OsString>>,
    /// The tool's own time limit, and where that was written.
    pub(super) time_limit: Option<(Duration, Origin)>,
    pub(super) rates: Vec<&'a Rate>,
    /// The rule that allows the call.
    pub(super) rule: Rule,
}

impl Allowed<'_> {
    /// The call's state path, with links followed.
    pub(super) fn state_path(&self) -> Option<&Path> {
        self.state.as_ref().map(|state| state.path.as_path())
    }

    /// Reads what is at the call's state path now, if it has one.
    pub(super) fn witness_state(&self) -> Result<Option<Witness>, Error> {
        let Some(path) = self.state_path() else { return Ok(None) };
        Ok(Some(Witness::of(path)?))
    }
}

/// Judges a call's state path, targets, tool and parameters.
///
/// `unseen` names further parameters, whose values are not known and are taken to be within bounds.
pub(super) fn judge<'a>(
    workspace: &Workspace,
    envelope: &'a Envelope,
    call: &Call,
    unseen: &[String],
    executor: Executor,
) -> Result<Allowed<'a>, Error> {
    // Only a call that hardpan carries out is given a state path to change.
    if executor == Executor::Hardpan {
        state_paths::require_safe_list(workspace, envelope)?;
    }
    let state = match &call.state {
        Some(asked) => Some(state_paths::judge(workspace, envelope, asked)?),
        None => None,
    };

    Tool::check_not_denied(envelope, &call.tool)?;
    let targets_rule = targets::judge(workspace, envelope, &call.targets)?;
    let arguments = Arguments {
        params: &call.params,
        unseen,
        is_text: call.is_text,
        base: call.folder.as_deref().unwrap_or(workspace.path()),
    };
    let tool = match Tool::find(envelope, &call.tool) {
        Ok(tool) => tool,
        Err(not_listed) => {
            // An agent's own tool needs no entry, since all that it would touch is allowed.
            let Some(rule) = targets_rule else { return Err(not_listed.into()) };
            let rates = Tool::check_unlisted(envelope, &call.tool, arguments, &workspace.host)?;
            return Ok(Allowed {
                envelope,
                state,
                params: Map::new(),
                command: None,
                time_limit: None,
                rates,
                rule,
            });
        }
    };
    if executor != Executor::Hardpan && tool.command().is_some() {
        return Err(only_hardpan_may_run(&tool).into());
    }

    let params = tool.check(arguments, &workspace.host)?;
    if executor == Executor::Server {
        tool.require_bounded(arguments)?;
    }
    let command = tool.arguments(&params, state.as_ref().map(|state| state.path.as_path()))?;

    Ok(Allowed {
        envelope,
        state,
        params,
        command,
        time_limit: tool.time().cloned(),
        rates: tool.rates().collect(),
        rule: convert::rule(&format!("tools.{}", call.tool), tool.origin()),
    })
}

fn only_hardpan_may_run(tool: &Tool) -> Denial {
    let name = tool.name();
    Denial::new(
        format!("tools.{name}.command"),
        tool.origin().clone(),
        format!("`{name}` has a command, so only hardpan may carry it out"),
        "use `hardpan call`, or `hardpan mcp` with no server".to_owned(),
    )
}
