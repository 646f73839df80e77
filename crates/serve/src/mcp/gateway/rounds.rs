//! Calls that take several rounds.
//!
//! A server may answer a call with `input_required`. The client then sends the call again, with its answers
//! and the server's `requestState`. Those rounds are one call, with one intent and one outcome.
//!
//! The client's word is not taken for that. A request continues a call only if the server has asked for
//! one more round of just that tool with just those arguments, and each such wish is good for one request.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};

use hardpan::calls::{Admitted, Guard};
use serde_json::{Map, Value};

use super::server_requests::InputRequests;
use crate::mcp::tools::Asked;

/// The most rounds of one call. They count towards no rate, and a server might act in each.
pub(super) const MOST_ROUNDS: usize = 64;
/// The most calls that wait for their next round. A client need never send it.
const MOST_SUSPENDED: usize = 1024;

const REQUEST_STATE: &str = "requestState";
const INPUT_RESPONSES: &str = "inputResponses";

/// A call that has its intent, and no outcome yet.
pub(super) struct OpenCall {
    pub(super) admitted: Admitted,
    /// The digest of its tool and arguments.
    pub(super) digest: u64,
    /// How many of its rounds have gone to the server.
    pub(super) rounds: usize,
}

/// A call that waits for its next round.
pub(super) struct Suspended {
    pub(super) call: OpenCall,
    /// What the server has asked for.
    pub(super) requests: InputRequests,
    /// The digest of the server's `requestState`, if it gave one.
    state: Option<u64>,
}

#[derive(Default)]
pub(super) struct Rounds {
    /// The oldest first.
    suspended: VecDeque<Suspended>,
    /// Arguments can be large, so only digests are kept. With a random key, no client can make two agree.
    hasher: RandomState,
}

impl Rounds {
    pub(super) fn digest(&self, asked: &Asked) -> u64 {
        self.hasher.hash_one((&asked.tool, &asked.arguments))
    }

    /// Keeps a call for its next round. If there are too many, the oldest is given up.
    pub(super) fn suspend(
        &mut self,
        guard: &Guard,
        call: OpenCall,
        requests: InputRequests,
        state: Option<&str>,
    ) {
        if self.suspended.len() >= MOST_SUSPENDED
            && let Some(oldest) = self.suspended.pop_front()
        {
            guard.finish(&oldest.call.admitted, "abandoned");
        }
        let state = state.map(|state| self.hasher.hash_one(state));
        self.suspended.push_back(Suspended { call, requests, state });
    }

    /// Takes the call that a request with this digest and these `params` continues, if there is one.
    ///
    /// It removes from `params` whatever the server has not asked for. So a request that only claims to be
    /// a round becomes a new call, and brings no state that could hold arguments which were never judged.
    pub(super) fn resume(
        &mut self,
        digest: u64,
        params: &mut Map<String, Value>,
    ) -> Option<Suspended> {
        let Some(index) = self.position(digest, params) else {
            params.remove(REQUEST_STATE);
            params.remove(INPUT_RESPONSES);
            return None;
        };

        let suspended = self.suspended.remove(index)?;
        if let Some(Value::Object(responses)) = params.get_mut(INPUT_RESPONSES) {
            responses.retain(|key, _| suspended.requests.keys.contains(key));
        } else {
            params.remove(INPUT_RESPONSES);
        }
        Some(suspended)
    }

    fn position(&self, digest: u64, params: &Map<String, Value>) -> Option<usize> {
        let has_responses = params.get(INPUT_RESPONSES).is_some_and(Value::is_object);
        let state = match params.get(REQUEST_STATE) {
            Some(Value::String(state)) => Some(self.hasher.hash_one(state.as_str())),
            None | Some(Value::Null) if has_responses => None,
            _ => return None,
        };
        self.suspended.iter().position(|each| each.call.digest == digest && each.state == state)
    }

    /// Gives an outcome to each call whose next round never came.
    pub(super) fn abandon_all(&mut self, guard: &Guard) {
        for suspended in self.suspended.drain(..) {
            guard.finish(&suspended.call.admitted, "abandoned");
        }
    }
}
