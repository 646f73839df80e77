//! Parts: untrusted JavaScript with only the capabilities that its envelope lists.

mod host;
mod source;

use std::time::Instant;

use hardpan_envelope::Envelope;
use hardpan_floor::{CELL_STACK, Cell};
use hardpan_parts::{Event, EventTarget, Failure, Limit, Note, Refusal, Scope, Session, engine};
use hardpan_state::Hash;
use serde_json::{Map, Value, json};

use self::host::Host;
pub use self::source::Part;
use crate::receipts::{self, Intent, Urgency, list, text};
use crate::{Error, Guard};

const KIND: &str = "part";
/// What a part's process needs besides the engine's own heap.
const OVERHEAD: u64 = 64 << 20;

/// Never returns if this process was started to run a part.
pub(crate) fn serve_if_cell() {
    if let Some((socket, floor)) = Cell::enter() {
        engine::serve(socket, &floor.map_err(|error| error.to_string()), CELL_STACK);
    }
}

/// Where a part stands.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PartReport {
    /// What it has returned.
    pub result: Value,
    /// Its state.
    pub state: Map<String, Value>,
    /// The number of its newest drawing, and that drawing's sanitised HTML.
    pub drawing: Option<(u64, String)>,
    /// Its style sheets, which are safe only in a tree of their own that can load nothing.
    pub styles: Vec<String>,
    /// The events that it listens for.
    pub events: Vec<String>,
    /// Its different denials, caught or not.
    pub denials: Vec<Refusal>,
    /// Why it has ended, if it has failed.
    pub failure: Option<Failure>,
    /// The line that this came from, if that is known.
    pub line: Option<u32>,
}

impl PartReport {
    /// The exit code of `hardpan part run`.
    pub fn exit_code(&self) -> u8 {
        match self.failure {
            None => 0,
            Some(Failure::Denied(_) | Failure::Halted) => 3,
            Some(_) => 1,
        }
    }
}

/// A part that lives on between events, each of which has the whole of its limits. Dropping this ends it.
pub struct LivePart<'a> {
    host: Host<'a>,
    scope: Scope,
    cell: Cell,
    session: Option<Session>,
    failure: Option<Failure>,
    intent: Intent,
    state_before: String,
}

fn hash_of(state: &Map<String, Value>) -> String {
    Hash::of(json!(state).to_string().as_bytes()).to_string()
}

/// What every scope's entry for a part adds up to. `tools` are its tools if there is none.
fn scope_of(envelope: &Envelope, part: &Part) -> Scope {
    let (mut scope, entries) = (Scope::unlisted(&part.name), || {
        envelope.grants.parts.iter().filter(|entry| entry.name == part.name)
    });
    scope.is_listed = entries().next().is_some();
    scope.keys = entries().flat_map(|entry| entry.keys.clone()).collect();
    scope.tools = entries().flat_map(|entry| entry.tools.clone()).collect();
    if part.stands_in && !scope.is_listed {
        (scope.is_listed, scope.tools) = (
            true,
            crate::tools::Tool::all(envelope)
                .filter(|tool| tool.command().is_some())
                .map(|tool| tool.name().to_owned())
                .collect(),
        );
    }
    scope.time = entries().filter_map(|entry| entry.time).min().unwrap_or(scope.time);
    scope.time =
        envelope.restrictions.time.iter().fold(scope.time, |time, (limit, _)| time.min(*limit));
    scope.memory = entries().filter_map(|entry| entry.memory).min().unwrap_or(scope.memory);
    scope.calls = entries().filter_map(|entry| entry.calls).min().unwrap_or(scope.calls);
    scope
}

impl Guard {
    /// What a part would be allowed.
    pub fn scope_of(&self, part: &Part) -> Result<Scope, Error> {
        self.envelope().map(|envelope| scope_of(envelope, part))
    }

    /// Runs a part to its end, within one time limit. Each event is fed to it once what came before has
    /// finished. A part's own failure is in the report; an error means that it did not start.
    pub fn run_part(
        &self,
        part: &Part,
        events: &[(Event, EventTarget)],
        listener: impl FnMut(Note),
    ) -> Result<PartReport, Error> {
        let (mut live, mut events) = (self.open_part(part, listener)?, events.iter());
        while let Some(session) = live.session.as_mut().filter(|_| live.failure.is_none()) {
            // What is waiting with no timer can only be waiting for an event.
            let is_busy = session.is_waiting() && session.timer().is_some();
            match (!is_busy).then(|| events.next()).flatten() {
                Some((event, aim)) => live.turn(|session, host| session.dispatch(event, aim, host)),
                None if !session.is_waiting() && session.timer().is_none() => break,
                None => {
                    live.failure = session
                        .wait_for_timer(&mut live.host)
                        .err()
                        .map(|failure| live.explain(failure));
                    live.turn(Session::tick);
                }
            }
        }
        Ok(live.report())
    }

    /// Starts a part, and runs its program until that first has to wait.
    pub fn open_part<'a>(
        &'a self,
        part: &Part,
        listener: impl FnMut(Note) + 'a,
    ) -> Result<LivePart<'a>, Error> {
        let workspace = self.workspace();
        let mut fields = json!({ "asked": { "part": text(&part.name), "sha256": Hash::of(part.source.as_bytes()).to_string() } });
        let allowed = workspace.arm().and_then(|switches| Ok((switches, self.envelope()?)));
        let (switches, envelope) =
            allowed.map_err(|error| workspace.refuse(KIND, fields.clone(), error))?;
        let scope = scope_of(envelope, part);
        let (cell, socket) = Cell::start(scope.memory + OVERHEAD)?;
        let state_before =
            hash_of(&host::load(workspace, &scope)?.map(|(_, state)| state).unwrap_or_default());
        fields["envelope"] = receipts::hash_of(envelope).into();
        fields["asked"]["capabilities"] = json!({
            "listed": scope.is_listed,
            "keys": list(&scope.keys, text),
            "tools": list(&scope.tools, text),
        });
        let intent = workspace.intend(KIND, fields, Urgency::Cached)?;

        let mut host =
            Host { guard: self, switches, listener: Box::new(listener), receipt: intent.number };
        let session = Session::new(socket, scope.clone(), (&part.file, &part.source), &mut host);
        let mut live = LivePart {
            host,
            scope,
            cell,
            failure: session.as_ref().err().cloned(),
            session: session.ok(),
            intent,
            state_before,
        };
        live.renewed_turn(Session::start);
        Ok(live)
    }
}

impl LivePart<'_> {
    /// Holds the part's state, so that its turns in other processes do not mix with this one.
    fn turn(
        &mut self,
        take: impl FnOnce(&mut Session, &mut dyn hardpan_parts::Host) -> Result<(), Failure>,
    ) {
        let Some(session) = self.session.as_mut().filter(|_| self.failure.is_none()) else {
            return;
        };
        let (broken, waited) =
            (|error: Error| Failure::Broken(format!("{error}; {}", error.hint())), Instant::now());
        let result = host::load(self.host.guard.workspace(), &self.scope).map_err(broken).and_then(
            |stored| {
                session.extend(waited.elapsed());
                stored.iter().for_each(|(_, state)| session.state.clone_from(state));
                let result = take(session, &mut self.host);
                result.is_err().then(|| self.cell.end());
                // What it was allowed to write stands, even if it has failed since.
                let changed = stored.filter(|(_, state)| *state != session.state);
                changed
                    .map_or(Ok(()), |(slice, _)| slice.save(&json!(session.state).to_string()))
                    .map_err(|error| broken(error.into()))
                    .and(result)
            },
        );
        self.failure = result.err();
    }

    /// With no memory left, the engine cannot even reject a promise.
    fn explain(&self, failure: Failure) -> Failure {
        let is_full = || self.cell.peak_memory() >= Some(self.scope.memory);
        if failure == Failure::Unsettled && is_full() {
            Limit::Memory(self.scope.memory).into()
        } else {
            failure
        }
    }

    fn renewed_turn(
        &mut self,
        take: impl FnOnce(&mut Session, &mut dyn hardpan_parts::Host) -> Result<(), Failure>,
    ) {
        self.session.iter_mut().for_each(Session::renew);
        self.turn(take);
    }

    /// Gives it an event, unless it has failed.
    pub fn dispatch(&mut self, event: &Event, aim: &EventTarget) {
        self.renewed_turn(|session, host| session.dispatch(event, aim, host));
    }

    /// Runs its next timer if that is due, and heeds the kill switch. Call this some forty times a
    /// second. Returns whether anything happened.
    pub fn attend(&mut self) -> bool {
        let Some(session) = self.session.as_ref().filter(|_| self.failure.is_none()) else {
            return false;
        };
        let is_stuck =
            session.is_waiting() && session.timer().is_none() && session.events().next().is_none();
        match session.timer() {
            _ if hardpan_parts::Host::is_halted(&mut self.host) => {
                self.failure = Some(Failure::Halted)
            }
            _ if is_stuck => self.failure = Some(self.explain(Failure::Unsettled)),
            Some(due) if due <= Instant::now() => self.renewed_turn(Session::tick),
            _ => return false,
        }
        true
    }

    /// Where it stands now.
    pub fn report(&self) -> PartReport {
        let report = PartReport { failure: self.failure.clone(), ..PartReport::default() };
        let Some(session) = &self.session else { return report };
        PartReport {
            result: session.result.clone(),
            state: session.visible_state(),
            drawing: session.drawing().map(|(number, html)| (number, html.to_owned())),
            styles: session.styles.clone(),
            events: std::collections::BTreeSet::from_iter(session.events())
                .into_iter()
                .map(Into::into)
                .collect(),
            denials: session.denials.clone(),
            line: session.line,
            ..report
        }
    }
}

impl Drop for LivePart<'_> {
    fn drop(&mut self) {
        // A part's own words could repeat a secret that it gave to a tool.
        let end = match &self.failure {
            None => "done".to_owned(),
            Some(Failure::Thrown(_)) => "threw an error".to_owned(),
            Some(failure) => failure.to_string(),
        };
        let session = self.session.as_ref();
        let outcome = json!({
            "outcome": { "end": if self.failure.is_some() { "failed" } else { "done" }, "failure": self.failure.as_ref().map(|_| text(end)) },
            "protections": session.map(|session| json!({
                "isolated": true,
                "floor": "cell",
                "landlock_abi": session.landlock_abi,
                "seccomp": true,
            })),
            "state": { "before": self.state_before, "after": session.map(|session| hash_of(&session.state)) },
        });
        self.host.guard.workspace().conclude(&self.intent, Ok(outcome));
    }
}
