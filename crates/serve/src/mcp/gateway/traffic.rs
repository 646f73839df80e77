//! The messages that wait to go to the server, and the requests that it has yet to answer.

use std::collections::{HashMap, VecDeque};
use std::sync::mpsc::Sender;
use std::sync::{Condvar, Mutex, MutexGuard};

use super::rounds::OpenCall;
use crate::mcp::client::{Incoming, Reply};
use crate::mcp::id::Id;
use crate::mcp::jsonrpc::{Answer, INTERNAL_ERROR, Response};
use crate::mcp::tools::refuse_for_lack_of_room;
use crate::mcp::{MOST_WAITING, MOST_WAITING_BYTES};

/// A call waits while the server has this many requests to answer.
const MOST_AT_SERVER: usize = 1024;
/// Why a request fails once the server's output has ended.
pub(super) const SERVER_ENDED: &str = "the server has ended";

/// A message that waits to go to the server.
pub(super) enum Outgoing {
    /// It has yet to be judged.
    FromClient(Incoming),
    /// The gateway's own answer to a request of the server's.
    Own(Response),
}

/// A request that the server has yet to answer.
pub(super) enum Pending {
    Call(Reply, OpenCall),
    /// Any other of the client's, with its method.
    Other(Reply, String),
    /// One of the gateway's own, with the channel for its answer.
    Own(Sender<Answer>),
}

#[derive(Default)]
pub(super) struct Traffic {
    state: Mutex<State>,
    /// Wakes the thread that waits in [`Self::next`].
    has_changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The oldest first.
    waiting: VecDeque<Outgoing>,
    /// The calls that were first in `waiting` while the server had no room. Other messages pass them.
    held: VecDeque<Outgoing>,
    /// The size of all in `waiting` and `held`.
    bytes: usize,
    /// By the ids that the server knows them by.
    pending: HashMap<Id, Pending>,
    has_input_ended: bool,
    has_server_ended: bool,
}

impl Traffic {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    /// Puts a client's message in line. A cancellation takes its request out, if that is still there.
    pub(super) fn push(&self, incoming: Incoming) {
        if let Incoming::Notification(notification) = &incoming
            && let Some(id) = &notification.cancels
        {
            let withdrawn = self.state().remove_call(id);
            if let Some(reply) = withdrawn {
                reply.withdraw();
                return;
            }
        }
        self.push_outgoing(Outgoing::FromClient(incoming));
    }

    /// Puts in line the gateway's own answer to a request of the server's.
    pub(super) fn answer_server(&self, id: Id, answer: Answer) {
        self.push_outgoing(Outgoing::Own(Response { id, answer }));
    }

    fn push_outgoing(&self, message: Outgoing) {
        let mut state = self.state();
        let has_server_ended = state.has_server_ended;
        if !has_server_ended && state.has_room_for(&message) {
            state.bytes += message.size();
            state.waiting.push_back(message);
            self.has_changed.notify_one();
            return;
        }
        drop(state);

        match message.into_reply() {
            Some(reply) if has_server_ended => reply.error(INTERNAL_ERROR, SERVER_ENDED),
            Some(reply) => refuse_for_lack_of_room(reply),
            // The server has stopped reading, and only a request has anybody to tell.
            None => {}
        }
    }

    /// Says that the client will send no more.
    pub(super) fn end_input(&self) {
        self.state().has_input_ended = true;
        self.has_changed.notify_one();
    }

    /// Waits for the next message whose turn has come. Returns `None` once there will be none.
    pub(super) fn next(&self) -> Option<Outgoing> {
        let mut state = self.state();
        loop {
            if let Some(message) = state.pop_ready() {
                state.bytes -= message.size();
                return Some(message);
            }
            if state.has_server_ended || (state.has_input_ended && state.held.is_empty()) {
                return None;
            }
            state = self.has_changed.wait(state).expect("no holder panics");
        }
    }

    /// Notes a request that is about to go to the server under `id`. Returns it if the server has ended.
    pub(super) fn expect_answer(&self, id: Id, pending: Pending) -> Option<Pending> {
        let mut state = self.state();
        if state.has_server_ended {
            return Some(pending);
        }
        state.pending.insert(id, pending);
        None
    }

    /// Takes the request that the server knows by `id`, which makes room for another.
    pub(super) fn take_pending(&self, id: &Id) -> Option<Pending> {
        let pending = self.state().pending.remove(id);
        self.has_changed.notify_one();
        pending
    }

    pub(super) fn take_all_pending(&self) -> Vec<Pending> {
        let pending = std::mem::take(&mut self.state().pending);
        self.has_changed.notify_one();
        pending.into_values().collect()
    }

    /// Says that the server will answer no more. Each request that is in line, or comes later, fails.
    pub(super) fn end_server(&self) {
        let mut state = self.state();
        state.has_server_ended = true;
        let mut unsent = std::mem::take(&mut state.held);
        unsent.append(&mut state.waiting);
        drop(state);

        self.has_changed.notify_one();
        for reply in unsent.into_iter().filter_map(Outgoing::into_reply) {
            reply.error(INTERNAL_ERROR, SERVER_ENDED);
        }
    }
}

impl State {
    fn has_room_for(&self, message: &Outgoing) -> bool {
        // Calls leave as much room again for the rest, so that they never keep out a ping or a cancellation.
        let shares = if message.is_call() { 1 } else { 2 };
        let beyond_the_window = self.pending.len().saturating_sub(MOST_AT_SERVER);
        let count = self.waiting.len() + self.held.len() + beyond_the_window;
        count < shares * MOST_WAITING && self.bytes + message.size() <= shares * MOST_WAITING_BYTES
    }

    fn pop_ready(&mut self) -> Option<Outgoing> {
        let server_has_room = self.pending.len() < MOST_AT_SERVER;
        if server_has_room {
            return self.held.pop_front().or_else(|| self.waiting.pop_front());
        }
        loop {
            let message = self.waiting.pop_front()?;
            if !message.is_call() {
                return Some(message);
            }
            self.held.push_back(message);
        }
    }

    /// Takes the call with this id out of line.
    fn remove_call(&mut self, id: &Id) -> Option<Reply> {
        for line in [&mut self.held, &mut self.waiting] {
            if let Some(index) = line.iter().position(|message| message.call_id() == Some(id)) {
                let message = line.remove(index)?;
                self.bytes -= message.size();
                return message.into_reply();
            }
        }
        None
    }
}

impl Outgoing {
    /// The client's id for it, if it is a call.
    fn call_id(&self) -> Option<&Id> {
        let Self::FromClient(Incoming::Request(request, _)) = self else { return None };
        (request.method == "tools/call").then_some(&request.id)
    }

    fn is_call(&self) -> bool {
        self.call_id().is_some()
    }

    fn size(&self) -> usize {
        match self {
            Self::FromClient(Incoming::Request(request, _)) => request.size,
            Self::FromClient(Incoming::Notification(notification)) => notification.size,
            Self::FromClient(Incoming::Response(response)) | Self::Own(response) => {
                response.answer.json().len()
            }
        }
    }

    fn into_reply(self) -> Option<Reply> {
        let Self::FromClient(Incoming::Request(_, reply)) = self else { return None };
        Some(reply)
    }
}
