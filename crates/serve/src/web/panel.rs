//! The panels on the page. Each has a thread that fills it, and any number of browsers follow them all.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

use hardpan::parts::{Event, EventTarget};
use hardpan::protocol::to_value;
use serde::Serialize;

/// The most events that wait for one panel's thread.
const MOST_WAITING_EVENTS: usize = 256;

/// An event from a browser, and the element that it landed on.
pub(super) type PanelEvent = (Event, EventTarget);

/// What the panels' threads share with the browsers' connections.
pub(super) struct Panels {
    contents: Mutex<Vec<Content>>,
    changed: Condvar,
    event_queues: Vec<SyncSender<PanelEvent>>,
}

/// What one panel shows.
#[derive(Clone, Default)]
struct Content {
    /// How often it has changed. At 0, nothing is shown yet.
    version: u64,
    json: String,
}

/// One box on the page, as the thread that fills it has it.
pub(super) struct Panel<'a> {
    pub(super) panels: &'a Panels,
    /// The panel's place on the page, from 0.
    pub(super) index: usize,
    pub(super) events: Receiver<PanelEvent>,
}

impl Panel<'_> {
    /// Shows `view` in every browser. It has the fields of `View` in `page.js`, apart from `index`.
    pub(super) fn show(&self, view: impl Serialize) {
        let mut view = to_value(&view);
        view["index"] = self.index.into();
        let json = view.to_string();

        let mut contents = self.panels.contents();
        let content = &mut contents[self.index];
        if content.json != json {
            content.version += 1;
            content.json = json;
            self.panels.changed.notify_all();
        }
    }
}

impl Panels {
    /// Makes `count` empty panels, and the receiver of each one's events.
    pub(super) fn new(count: usize) -> (Self, Vec<Receiver<PanelEvent>>) {
        let (event_queues, receivers) =
            (0..count).map(|_| sync_channel(MOST_WAITING_EVENTS)).unzip();
        let contents = Mutex::new(vec![Content::default(); count]);
        (Self { contents, changed: Condvar::new(), event_queues }, receivers)
    }

    fn contents(&self) -> MutexGuard<'_, Vec<Content>> {
        self.contents.lock().expect("no holder panics")
    }

    /// Queues an event for the panel at `index`. Returns false if there is no such panel, or no room.
    pub(super) fn queue_event(&self, index: usize, event: PanelEvent) -> bool {
        let Some(queue) = self.event_queues.get(index) else { return false };
        queue.try_send(event).is_ok()
    }

    /// Starts following the panels, having seen none of them.
    pub(super) fn follow(&self) -> Follower<'_> {
        Follower { panels: self, seen_versions: vec![0; self.event_queues.len()] }
    }
}

/// One browser's knowledge of the panels.
pub(super) struct Follower<'a> {
    panels: &'a Panels,
    seen_versions: Vec<u64>,
}

impl Follower<'_> {
    /// The JSON of each panel that has changed since the last call. Waits up to `timeout` for there to be any.
    pub(super) fn wait_for_changes(&mut self, timeout: Duration) -> Vec<String> {
        let is_all_seen = |contents: &mut Vec<Content>| {
            contents.iter().map(|content| &content.version).eq(&self.seen_versions)
        };
        let waited =
            self.panels.changed.wait_timeout_while(self.panels.contents(), timeout, is_all_seen);
        let (contents, _timed_out) = waited.expect("no holder panics");

        let mut changes = Vec::new();
        for (content, seen) in contents.iter().zip(&mut self.seen_versions) {
            if content.version != *seen {
                *seen = content.version;
                changes.push(content.json.clone());
            }
        }
        changes
    }
}
