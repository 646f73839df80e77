//! The steps of a verdict that depend on nothing but the call, the envelope and the files.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::tools::Arguments;
use hardpan_envelope::{Denial, Envelope, Rate};
use serde_json::{Map, Value};

use super::{Call, targets};
use crate::{Error, Origin, Workspace, receipts};

/// Who would carry a call out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Doer {
    Hardpan,
    Other,
}

/// A call that only its rate could still stop.
pub(super) struct Allowed<'a> {
    pub(super) envelope: &'a Envelope,
    pub(super) state: Option<(PathBuf, &'a Origin)>,
    pub(super) params: Map<String, Value>,
    pub(super) command: Option<Vec<OsString>>,
    pub(super) time: Option<(Duration, Origin)>,
    pub(super) rates: Vec<&'a Rate>,
    /// The rule that allows it, as a receipt's fields.
    pub(super) rule: Value,
}

/// `unseen` are further parameters, whose values are not known and are taken to be within bounds.
pub(super) fn judge<'a>(
    workspace: &Workspace,
    envelope: &'a Envelope,
    (call, unseen): (&Call, &[String]),
    doer: Doer,
) -> Result<Allowed<'a>, Error> {
    let (host, found) = (&*workspace.host, &workspace.found);
    if doer == Doer::Hardpan
        && let Some((_, error)) =
            crate::calls::state_paths::unsafe_state_paths(&envelope, host, found).into_iter().next()
    {
        return Err(error.into());
    }
    let state = call
        .state
        .as_ref()
        .map(|asked| crate::calls::state_paths::state_path(&envelope, asked, host, found))
        .transpose()?;
    let state = state.map(|(path, entry)| (path, &entry.origin));
    let mut allowed = Allowed {
        envelope,
        state,
        params: Map::new(),
        command: None,
        time: None,
        rates: Vec::new(),
        rule: Value::Null,
    };
    let tool = match (
        crate::tools::Tool::find(envelope, &call.tool),
        targets::judge(workspace, envelope, &call.targets)?,
    ) {
        (Err(_), Some(rule)) => return Ok(Allowed { rule, ..allowed }),
        (tool, _) => tool?,
    };
    let rule = format!("tools.{}", call.tool);
    if doer == Doer::Other && tool.command().is_some() {
        let message = format!("`{}` has a command, so only hardpan may carry it out", call.tool);
        let hint = "use `hardpan call`, or `hardpan mcp` with no server".to_owned();
        return Err(
            Denial::new(format!("{rule}.command"), tool.origin().clone(), message, hint).into()
        );
    }
    let base = call.folder.as_deref().unwrap_or(workspace.path());
    allowed.params =
        tool.check(Arguments { params: &call.params, unseen, is_text: call.is_text, base }, host)?;
    allowed.command =
        tool.arguments(&allowed.params, allowed.state.as_ref().map(|(path, _)| path.as_path()))?;
    Ok(Allowed {
        time: tool.time().cloned(),
        rates: tool.rates().collect(),
        rule: receipts::rule(&rule, tool.origin()),
        ..allowed
    })
}

/// `wait` is how long it is until the rate has room.
pub(super) fn within_rate(tool: &str, rate: &Rate, wait: Duration) -> Result<(), Denial> {
    if wait.is_zero() {
        return Ok(());
    }
    Err(Denial::new(
        format!("tools.{tool}.max_calls"),
        rate.origin.clone(),
        format!("`{tool}` has reached its limit of {}", rate.text),
        format!(
            "call again in {}",
            humantime::format_duration(Duration::from_secs(wait.as_secs().saturating_add(1)))
        ),
    ))
}
