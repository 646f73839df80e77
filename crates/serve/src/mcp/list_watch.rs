//! Telling a client that the envelope's tools are no longer those that it has listed.
//!
//! Only a client that has shaken hands is told. One of the current revision is given lists that it may
//! not cache. Each call is judged by the envelope as it is then, whatever the client has heard.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use hardpan::Error;
use hardpan::calls::{Guard, Tool};

use super::client::Client;

/// How often [`ListWatch::check`] should be called.
pub(super) const PERIOD: Duration = Duration::from_secs(1);
/// The method of the notification that says that the list of tools has changed.
pub(super) const LIST_CHANGED: &str = "notifications/tools/list_changed";

#[derive(Default)]
pub(super) struct ListWatch(Mutex<Known>);

/// What the client knows.
#[derive(Default)]
struct Known {
    has_shaken_hands: bool,
    /// The [`summary`] of its last list, unless it has been told of a change since.
    list: Option<String>,
}

impl ListWatch {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().expect("no holder panics")
    }

    pub(super) fn note_handshake(&self) {
        self.known().has_shaken_hands = true;
    }

    /// Reads the envelope's tools for the answer to a `tools/list`.
    pub(super) fn list(&self, guard: &Guard) -> Result<Vec<Tool>, Error> {
        let mut known = self.known();
        let tools = guard.tools();
        if known.has_shaken_hands {
            known.list = Some(summary(&tools));
        }
        tools
    }

    /// Reads the envelope, and tells the client if its list is out of date.
    pub(super) fn check(&self, guard: &Guard, client: &Client) {
        let mut known = self.known();
        if known.list.as_ref().is_some_and(|list| *list != summary(&guard.tools())) {
            known.list = None;
            client.send(None, LIST_CHANGED, None);
        }
    }
}

/// All that a client is told of the tools. An envelope that cannot be used offers none.
fn summary(tools: &Result<Vec<Tool>, Error>) -> String {
    let Ok(tools) = tools else { return String::new() };
    let lines =
        tools.iter().map(|Tool { name, description, command, schema, max_calls, .. }| {
            format!("{name} {description:?} {} {schema} {max_calls:?}\n", command.is_some())
        });
    lines.collect()
}
