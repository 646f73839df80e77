//! Guarded tool calls.
//!
//! The order is fixed: kill switch, state path, tool, parameters, rate, hash of the state before, the
//! action, hash after.

mod action;
mod asked;
mod replay;
pub(crate) mod state_paths;
mod targets;
mod verdict;

use std::path::PathBuf;
use std::time::SystemTime;

use hardpan_envelope::{Envelope, HostName, STATE};
use hardpan_state::Armed;
use serde_json::{Map, Value, json};

pub use self::action::Action;
pub use self::replay::{Difference, Replay};
use self::verdict::{Allowed, Doer};
use crate::receipts::{self, Intent, Urgency, merged};
use crate::{Error, Flags, Origin, Witness, Workspace};

const KIND: &str = "call";

/// A request to use a tool.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Call {
    /// The tool's name.
    pub tool: String,
    /// The one path that it may change, relative to the workspace.
    pub state: Option<PathBuf>,
    /// Its parameters.
    pub params: Map<String, Value>,
    /// Whether those were typed as text, so that each string is read as its declared type.
    pub is_text: bool,
    /// Where a relative path among them starts from, if not from the workspace.
    pub folder: Option<PathBuf>,
    /// What an agent's own tool would touch. A call that has these is judged by them, and needs no
    /// entry in `[tools]`.
    pub targets: Vec<Target>,
}

/// Something that an agent's own tool would touch.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Target {
    /// It would read this.
    Read(PathBuf),
    /// It would change this live file.
    Write(PathBuf),
    /// It would connect to this host and port.
    Fetch(HostName, u16),
}

impl Call {
    /// A call of `tool` with these parameters.
    pub fn new(tool: impl Into<String>, params: Map<String, Value>) -> Self {
        Self { tool: tool.into(), params, ..Self::default() }
    }
}

/// A tool that the envelope lists.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tool {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub description: Option<String>,
    /// Its command as written, if hardpan is the one that runs it.
    pub command: Option<Vec<String>>,
    /// Its parameters' bounds, as JSON Schema. A state path is among them, as `state`.
    pub schema: Value,
    /// Its limits on calls, as written.
    pub max_calls: Vec<String>,
    /// Where it is declared.
    pub origin: Origin,
}

/// A call that was allowed.
#[derive(Debug)]
#[non_exhaustive]
pub struct Called {
    /// The number of its first receipt.
    pub receipt: u64,
    /// The state path before and after.
    pub state: Option<(Witness, Witness)>,
    /// What its command did. With none, only its arguments were checked.
    pub action: Option<Action>,
}

/// Leave for somebody else to carry out a call. Only its arguments were checked.
#[derive(Debug)]
pub struct Admitted {
    /// The parameters as they were checked, which are the ones to use.
    pub params: Map<String, Value>,
    intent: Intent,
}

/// The envelope, read once, for judging calls. A denial is an [`Error`] of kind
/// [`Denied`](crate::ErrorKind::Denied), and a failure to judge is one of another kind.
#[derive(Clone)]
pub struct Guard {
    workspace: Workspace,
    envelope: Result<Envelope, Error>,
    /// What every receipt says: the front end, and the envelope's hash.
    heading: Value,
}

pub(crate) fn tools_in(envelope: &Envelope) -> Vec<Tool> {
    let paths = Vec::from_iter(envelope.grants.state_paths.iter().map(|entry| &entry.written));
    let describe = |tool: crate::tools::Tool| {
        let mut schema = tool.schema();
        if tool.needs_state() {
            schema["properties"][STATE] = json!({
                "type": "string",
                "enum": paths,
                "description": "The one path that this call may change.",
            });
            schema["required"]
                .as_array_mut()
                .into_iter()
                .for_each(|required| required.push(STATE.into()));
        }
        Tool {
            name: tool.name().to_owned(),
            description: tool.description().map(Into::into),
            command: tool.command().map(Into::into),
            max_calls: tool.rates().map(|rate| rate.text.clone()).collect(),
            origin: tool.origin().clone(),
            schema,
        }
    };
    crate::tools::Tool::all(envelope).map(describe).collect()
}

impl Workspace {
    /// Reads the envelope. If it cannot be used, each call fails, with a receipt that says so.
    /// Those also name the front end, `via`.
    pub fn guard(&self, flags: &Flags, via: &str) -> Guard {
        let envelope = self.trusted_envelope(flags);
        let heading =
            json!({ "via": via, "envelope": envelope.as_ref().ok().map(receipts::hash_of) });
        Guard { workspace: self.clone(), envelope, heading }
    }
}

impl Guard {
    pub(crate) fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub(crate) fn envelope(&self) -> Result<&Envelope, Error> {
        self.envelope.as_ref().map_err(Error::clone)
    }

    /// Whether a kill switch refuses work now.
    pub fn is_halted(&self) -> bool {
        self.workspace.arm().is_err()
    }

    /// The tools that the envelope lists.
    pub fn tools(&self) -> Result<Vec<Tool>, Error> {
        self.envelope().map(tools_in)
    }

    /// A call from JSON arguments that follow [`Tool::schema`].
    pub fn call_from(&self, tool: &str, mut params: Map<String, Value>) -> Call {
        let needs_state = self.envelope.as_ref().is_ok_and(|envelope| {
            crate::tools::Tool::find(envelope, tool).is_ok_and(|tool| tool.needs_state())
        });
        let state =
            params.get(STATE).and_then(Value::as_str).filter(|_| needs_state).map(PathBuf::from);
        params.retain(|name, _| state.is_none() || name != STATE);
        Call { state, ..Call::new(tool, params) }
    }

    /// Judges a call, and carries it out if its tool has a command.
    pub fn call(&self, call: &Call) -> Result<Called, Error> {
        self.recording(call, |fields| {
            let (switches, allowed) = self.allow(call, Doer::Hardpan, Counting::Counted)?;
            action::perform(&self.workspace, &allowed, &switches, fields)
        })
    }

    /// Gives the verdict alone: nothing is run or read, and the call counts towards no rate. Returns
    /// whether the tool has a command.
    pub fn dry_run(&self, call: &Call) -> Result<bool, Error> {
        self.recording(call, |fields| {
            fields["dry_run"] = true.into();
            let (_, allowed) = self.allow(call, Doer::Hardpan, Counting::Free)?;
            drop(self.workspace.intend(
                KIND,
                merged(fields.clone(), allowed.rule),
                Urgency::Cached,
            )?);
            Ok(allowed.command.is_some())
        })
    }

    /// Judges a call that a server will carry out. Tell [`Self::finish`] what came of it.
    pub fn admit(&self, call: &Call) -> Result<Admitted, Error> {
        self.admit_with(call, Urgency::Synced)
    }

    /// Judges a call that an agent will carry out, unseen. Its receipt is not synced.
    pub fn check(&self, call: &Call) -> Result<(), Error> {
        self.admit_with(call, Urgency::Cached).map(drop)
    }

    fn admit_with(&self, call: &Call, urgency: Urgency) -> Result<Admitted, Error> {
        self.recording(call, |fields| {
            fields["delegated"] = true.into();
            let (_, Allowed { params, rule, .. }) =
                self.allow(call, Doer::Other, Counting::Counted)?;
            let fields = merged(merged(fields.clone(), rule), only_checked());
            Ok(Admitted { params, intent: self.workspace.intend(KIND, fields, urgency)? })
        })
    }

    /// Records how an admitted call ended, in a word.
    pub fn finish(&self, admitted: &Admitted, end: &str) {
        self.workspace.conclude(&admitted.intent, Ok(json!({ "outcome": { "end": end } })));
    }

    /// Records a request that was too malformed to judge, and returns the error.
    pub fn reject(&self, error: Error) -> Error {
        self.workspace.refuse(KIND, self.heading.clone(), error)
    }

    /// Gives `judge` the fields of the call's first receipt, and writes that itself if `judge` fails
    /// without taking them.
    fn recording<T>(
        &self,
        call: &Call,
        judge: impl FnOnce(&mut Value) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut fields = merged(
            self.heading.clone(),
            json!({ "asked": asked::record(call, self.envelope.as_ref().ok()) }),
        );
        judge(&mut fields).map_err(|error| {
            if fields.is_null() { error } else { self.workspace.refuse(KIND, fields, error) }
        })
    }

    /// Every step up to the rate.
    fn allow(
        &self,
        call: &Call,
        doer: Doer,
        counting: Counting,
    ) -> Result<([Armed; 2], Allowed<'_>), Error> {
        let switches = self.workspace.arm()?;
        let allowed = verdict::judge(&self.workspace, self.envelope()?, (call, &[]), doer)?;
        if let Some(most) = allowed.rates.iter().map(|rate| rate.most).max() {
            let (tally, now) = (self.workspace.kept.tally(&call.tool)?, SystemTime::now());
            for rate in &allowed.rates {
                verdict::within_rate(&call.tool, rate, tally.wait(rate.most, rate.period, now)?)?;
            }
            if counting == Counting::Counted {
                tally.add(most, now)?;
            }
        }
        Ok((switches, allowed))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Counting {
    Counted,
    Free,
}

fn only_checked() -> Value {
    json!({ "protections": { "isolated": false, "note": "only its arguments were checked" } })
}
