//! What a part's session gets from hardpan: its tools, its stored state, its receipts and the kill switch.

use hardpan_parts::{Failure, Limit, Note, Refusal, Scope};
use hardpan_state::{Armed, Slice};
use serde_json::{Map, Value, json};

use crate::receipts::text;
use crate::{End, Error, Guard, Workspace, halt};

/// Each has a time limit of its own, so the part's does not bound them.
const MOST_TOOL_CALLS: u64 = 1000;

pub(super) struct Host<'a> {
    pub(super) guard: &'a Guard,
    pub(super) switches: [Armed; 2],
    pub(super) listener: Box<dyn FnMut(Note) + 'a>,
    pub(super) receipt: u64,
}

/// A part's state, and the lock on it.
type Stored = (Slice, Map<String, Value>);

/// `None` for a part that has no keys, and so stores nothing.
pub(super) fn load(workspace: &Workspace, scope: &Scope) -> Result<Option<Stored>, Error> {
    let Some(slice) =
        (!scope.keys.is_empty()).then(|| workspace.kept.slice(&scope.name)).transpose()?
    else {
        return Ok(None);
    };
    let damaged = |error| {
        Error::refused(
            format!("{} is damaged: {error}", slice.path().display()),
            "correct or remove it",
        )
    };
    let state =
        slice.load()?.map(|text| serde_json::from_str(&text)).transpose().map_err(damaged)?;
    Ok(Some((slice, state.unwrap_or_default())))
}

impl hardpan_parts::Host for Host<'_> {
    fn call(
        &mut self,
        tool: &str,
        params: Map<String, Value>,
        count: &mut u64,
    ) -> Result<Value, Failure> {
        *count += 1;
        if *count > MOST_TOOL_CALLS {
            return Err(Limit::Count(MOST_TOOL_CALLS as usize, "calls to tools").into());
        }
        let called = self.guard.call(&self.guard.call_from(tool, params)).map_err(|error| {
            match error.rule() {
                Some((halt::RULE, _)) => Failure::Halted,
                Some((rule, _)) => {
                    Failure::Denied(Refusal::new(rule.to_owned(), error.to_string()))
                }
                None => Failure::Thrown(format!("`{tool}` could not be called: {error}")),
            }
        })?;
        let Some(action) = called.action else { return Ok(Value::Null) };
        let [stdout, stderr] = [&action.stdout, &action.stderr]
            .map(|captured| String::from_utf8_lossy(&captured.bytes));
        match action.failure {
            _ if action.end == End::Halted => Err(Failure::Halted),
            Some(failure) => Err(Failure::Thrown(
                format!("`{tool}` failed: {failure}\n{stderr:.2000}").trim_end().to_owned(),
            )),
            None if action.stdout.is_cut => Err(Failure::Thrown(format!(
                "`{tool}` succeeded, but its output is too long to pass on"
            ))),
            None => Ok(serde_json::from_str(&stdout).unwrap_or_else(|_| stdout.into())),
        }
    }

    fn note(&mut self, note: Note) {
        // A tool's own denial has its receipt already.
        if let Note::Denied(Refusal { rule, message, .. }) = note
            && rule.starts_with("parts.")
        {
            let fields = json!({
                "during": self.receipt,
                "verdict": "denied",
                "rule": rule,
                "message": text(message),
            });
            self.guard.workspace().record_late(super::KIND, &fields);
        }
        (self.listener)(note);
    }

    fn is_halted(&mut self) -> bool {
        hardpan_floor::is_thrown(&self.switches.each_ref().map(std::os::fd::AsFd::as_fd))
    }
}
