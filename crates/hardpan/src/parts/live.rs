//! A part's life, from its first receipt to its second.
//!
//! A part runs in *turns*: one for its program, and then one for each event and each timer. Its state is
//! locked and loaded before each turn, and saved after it.

use std::time::Instant;

use hardpan_floor::Worker;
use hardpan_parts::{Event, EventTarget, Failure, Host, Limit, Note, Scope, Session};
use hardpan_protocol::receipts::part::{
    Capabilities, PartAsked, PartEnd, PartOutcome, PartProtections, PartRequest, PartResult,
    StateHashes,
};
use serde_json::{Map, Value};

use super::host::PartHost;
use super::report::PartReport;
use super::scope::{check_not_denied, has_entry, scope_in, within};
use super::source::Part;
use super::state::{StoredState, to_json};
use super::worker;
use crate::Error;
use crate::calls::Guard;
use crate::inside::require_outside_a_run;
use crate::receipts::convert::{envelope_hash, sha256, text, texts};
use crate::receipts::{Durability, Intent};

/// A part that lives on between events, each of which has the whole of its limits. Dropping this ends it.
pub struct LivePart<'a> {
    host: PartHost<'a>,
    scope: Scope,
    /// The name that errors give the part's file.
    file: String,
    worker: Worker,
    /// `None` if the part failed before its engine was ready.
    session: Option<Session>,
    /// Once this is set, the part takes no further turn.
    failure: Option<Failure>,
    intent: Intent,
    /// The hash of the part's state before it started.
    state_before: String,
}

impl Guard {
    /// Runs a part to its end, within one time limit. Each event is fed to it once what came before has
    /// finished. A part's own failure is in the report; an error means that it did not start.
    pub fn run_part(
        &self,
        part: &Part,
        events: &[(Event, EventTarget)],
        listener: impl FnMut(Note),
    ) -> Result<PartReport, Error> {
        let mut live = self.open_part(part, listener)?;
        live.run_to_end(events);
        Ok(live.report())
    }

    /// Starts a part, and runs its program until that first has to wait. `listener` hears what it does.
    pub fn open_part<'a>(
        &'a self,
        part: &Part,
        listener: impl FnMut(Note) + 'a,
    ) -> Result<LivePart<'a>, Error> {
        let workspace = self.workspace();
        if workspace.is_in_run {
            require_outside_a_run()?;
        }
        let asked =
            PartAsked { part: text(&part.name), sha256: sha256(&part.source), capabilities: None };
        let mut request = PartRequest { asked, envelope: None };

        let refuse = |error| workspace.write_refusal(&request, error);
        let switches = self.watch_switches().map_err(refuse)?;
        let envelope = &self.envelope().map_err(refuse)?;
        check_not_denied(envelope, part).map_err(|denial| refuse(denial.into()))?;

        let scope = scope_in(envelope, part);
        let (worker, socket) = worker::start(&scope)?;
        let state_before = match StoredState::of(workspace, &scope)? {
            Some(stored) => state_hash(&stored.state),
            None => state_hash(&Map::new()),
        };

        request.envelope = Some(envelope_hash(envelope));
        request.asked.capabilities = Some(Capabilities {
            listed: scope.is_listed,
            keys: texts(&scope.keys),
            tools: texts(&scope.tools),
        });
        let intent = workspace.write_intent(&request, Durability::Cached)?;

        let listener = Box::new(listener);
        let mut live = LivePart {
            host: PartHost {
                guard: self,
                part: part.clone(),
                had_entry: has_entry(envelope, part),
                switches,
                listener,
                receipt: intent.number,
            },
            scope: scope.clone(),
            file: part.file.clone(),
            worker,
            session: None,
            failure: None,
            intent,
            state_before,
        };
        match Session::new(socket, scope, &part.file, &part.source, &mut live.host) {
            Ok(session) => live.session = Some(session),
            Err(failure) => live.failure = Some(failure),
        }
        live.renew_limits();
        live.take_turn(Session::start);
        Ok(live)
    }
}

impl LivePart<'_> {
    /// Gives the part an event, unless it has failed.
    pub fn dispatch(&mut self, event: &Event, target: &EventTarget) {
        self.renew_limits();
        self.take_turn(|session, host| session.dispatch(event, target, host));
    }

    /// Runs the part's next timer if that is due, and heeds the kill switch. Call this some forty times a
    /// second. Returns whether anything happened.
    pub fn attend(&mut self) -> bool {
        let Some(session) = self.running() else { return false };
        let timer = session.timer();
        let is_stuck = session.is_waiting() && timer.is_none() && session.events().next().is_none();

        if self.host.is_halted() {
            self.failure = Some(Failure::Halted);
        } else if is_stuck {
            self.failure = Some(self.explain(Failure::Unsettled));
        } else if timer.is_some_and(|due| due <= Instant::now()) {
            self.renew_limits();
            self.take_turn(Session::tick);
        } else {
            return false;
        }
        true
    }

    /// What the part has done so far.
    pub fn report(&self) -> PartReport {
        PartReport::new(&self.file, self.session.as_ref(), self.failure.clone())
    }

    /// The session, unless the part has failed.
    fn running(&self) -> Option<&Session> {
        if self.failure.is_some() { None } else { self.session.as_ref() }
    }

    fn renew_limits(&mut self) {
        if let Some(session) = &mut self.session {
            session.renew_limits();
        }
    }

    /// Feeds the part `events` and runs its timers, until it fails or nothing is left to do.
    fn run_to_end(&mut self, events: &[(Event, EventTarget)]) {
        let mut events = events.iter();
        while let Some(session) = self.running() {
            let is_waiting = session.is_waiting();
            let has_timer = session.timer().is_some();

            // What is waiting with no timer can only be waiting for an event.
            let is_ready_for_event = !(is_waiting && has_timer);
            let event = if is_ready_for_event { events.next() } else { None };

            if let Some((event, target)) = event {
                self.take_turn(|session, host| session.dispatch(event, target, host));
            } else if is_waiting || has_timer {
                self.run_next_timer();
            } else {
                break;
            }
        }
    }

    /// Waits for the next timer and runs it. A part that has none can never go on, and fails.
    fn run_next_timer(&mut self) {
        let Some(session) = &mut self.session else { return };
        match session.wait_for_timer(&mut self.host) {
            Ok(()) => self.take_turn(Session::tick),
            Err(failure) => self.failure = Some(self.explain(failure)),
        }
    }

    /// Takes one turn, unless the part has failed.
    fn take_turn(&mut self, turn: impl FnOnce(&mut Session, &mut dyn Host) -> Result<(), Failure>) {
        if self.failure.is_none() {
            self.failure = self.with_stored_state(turn).err();
        }
    }

    /// Holds the part's state around `turn`, so that its turns in other processes do not mix with this one.
    fn with_stored_state(
        &mut self,
        turn: impl FnOnce(&mut Session, &mut dyn Host) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let Some(session) = &mut self.session else { return Ok(()) };
        let broken = |error: Error| Failure::Broken(format!("{error}; {}", error.hint()));

        let wait_began = Instant::now();
        let stored = StoredState::of(self.host.guard.workspace(), &self.scope).map_err(broken)?;
        session.extend_deadline(wait_began.elapsed());
        if let Some(stored) = &stored {
            session.set_state(stored.state.clone());
        }

        // An envelope that cannot be used lists nothing. The next turn may find it mended.
        let now = self.host.current_scope().unwrap_or_else(|_| Scope::unlisted(&self.scope.name));
        session.set_capabilities(within(now, &self.scope));

        let result = turn(session, &mut self.host);
        if result.is_err() {
            self.worker.end();
        }

        // What it was allowed to write stands, even if it has failed since.
        if let Some(stored) = stored {
            stored.update(session.state()).map_err(broken)?;
        }
        result
    }

    /// Names the limit on memory if that is why the part is stuck: with none left, the engine cannot even
    /// reject a promise.
    fn explain(&self, failure: Failure) -> Failure {
        let limit = self.scope.memory;
        if failure == Failure::Unsettled
            && self.worker.peak_memory().is_some_and(|peak| peak >= limit)
        {
            return Limit::Memory(limit).into();
        }
        failure
    }

    /// What the part's second receipt says.
    fn outcome(&self) -> PartOutcome {
        let failure = self.failure.as_ref().map(|failure| match failure {
            // A part's own words could repeat a secret that it gave to a tool.
            Failure::Thrown(_) => text("threw an error"),
            failure => text(failure.to_string()),
        });
        let end = if failure.is_some() { PartResult::Failed } else { PartResult::Done };

        let protections = self.session.as_ref().map(|session| PartProtections {
            isolated: true,
            floor: "cell".to_owned(),
            landlock_abi: session.landlock_abi(),
            seccomp: true,
        });
        let state = StateHashes {
            before: self.state_before.clone(),
            after: self.session.as_ref().map(|session| state_hash(session.state())),
        };
        PartOutcome { outcome: PartEnd { end, failure }, protections, state }
    }
}

impl Drop for LivePart<'_> {
    fn drop(&mut self) {
        self.host.guard.workspace().write_outcome(&self.intent, Ok(self.outcome()));
    }
}

fn state_hash(state: &Map<String, Value>) -> String {
    sha256(to_json(state))
}
