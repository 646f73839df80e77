//! What a server asks of the client: where in its messages such requests are, and which are unanswered.

use std::collections::HashMap;

use hardpan::calls::Guard;
use serde_json::Value;

use crate::mcp::id::Id;
use crate::mcp::jsonrpc::{Answer, CLIENT_CAPABILITIES, Request};
use crate::outline::{self, Members};

/// The client's capabilities that a server is told of only if they are granted.
const GRANTED_CAPABILITIES: [&str; 3] = ["sampling", "elicitation", "roots"];
/// The client's capability to answer by a task. The requests that poll one have no grant.
const TASKS_CAPABILITY: &str = "tasks";
/// The error by which a server of revision 2025-11-25 has the client send its user to a URL.
const URL_ELICITATION_REQUIRED: f64 = -32042.0;
/// The most requests of the server's that wait for the client.
const MOST_OPEN: usize = 1024;

/// Removes from a client's request the capabilities that the server may not use.
pub(super) fn withhold_capabilities(request: &mut Request, guard: &Guard) {
    if let Some(capabilities) = request.params.get_mut("capabilities") {
        withhold_from(capabilities, guard);
    }
    if let Some(meta) = request.params.get_mut("_meta")
        && let Some(capabilities) = meta.get_mut(CLIENT_CAPABILITIES)
    {
        withhold_from(capabilities, guard);
    }
}

fn withhold_from(capabilities: &mut Value, guard: &Guard) {
    let Some(capabilities) = capabilities.as_object_mut() else { return };
    capabilities.remove(TASKS_CAPABILITY);
    for name in GRANTED_CAPABILITIES {
        if capabilities.contains_key(name) && !guard.grants_server_requests(name) {
            capabilities.remove(name);
        }
    }
}

/// The requests that come inside another message.
#[derive(Default)]
pub(super) struct InputRequests {
    /// The keys that the client's answers go under.
    pub(super) keys: Vec<String>,
    pub(super) methods: Vec<String>,
}

impl InputRequests {
    /// Those in a result, or in a notification's parameters, however a client's parser would read them.
    pub(super) fn among(members: &Members) -> Self {
        let mut found = Self::default();
        for requests in members.any_case("inputRequests") {
            // An array is a mistake, which a client in JavaScript may still take for an object.
            for request in outline::items(requests).into_iter().flatten() {
                found.add_methods_of(request);
            }
            for (key, request) in Members::of(requests).iter() {
                found.keys.push(key.to_owned());
                found.add_methods_of(request);
            }
        }
        found
    }

    /// Those that an error stands for.
    fn in_error(error: &[u8]) -> Self {
        let is_elicitation = |code: &&[u8]| {
            serde_json::from_slice(code).is_ok_and(|code: f64| code == URL_ELICITATION_REQUIRED)
        };
        let mut found = Self::default();
        if Members::of(error).any_case("code").iter().any(is_elicitation) {
            found.methods.push("elicitation/create".to_owned());
        }
        found
    }

    pub(super) fn in_answer(answer: &Answer) -> Self {
        match answer {
            Answer::Result(result) => Self::among(&Members::of(result)),
            Answer::Error(error) => Self::in_error(error),
        }
    }

    /// A method that is missing or is no string counts as the empty one, which nothing grants.
    fn add_methods_of(&mut self, request: &[u8]) {
        let methods = Members::of(request).any_case("method");
        if methods.is_empty() {
            self.methods.push(String::new());
        }
        for method in methods {
            self.methods.push(outline::string(method).unwrap_or_default());
        }
    }
}

/// A request of the server's that the client has yet to answer.
pub(super) struct OpenRequest {
    /// The server's id for it.
    pub(super) id: Id,
    pub(super) method: String,
}

/// The requests that have been passed to the client, by the ids that it knows them by.
#[derive(Default)]
pub(super) struct OpenRequests(HashMap<Id, OpenRequest>);

impl OpenRequests {
    pub(super) fn has_room_for(&self, id: &Id) -> bool {
        self.0.len() < MOST_OPEN && !id.is_too_long() && !self.0.contains_key(&id.relayed())
    }

    pub(super) fn insert(&mut self, request: OpenRequest) {
        self.0.insert(request.id.relayed(), request);
    }

    pub(super) fn take(&mut self, relayed_id: &Id) -> Option<OpenRequest> {
        self.0.remove(relayed_id)
    }
}
