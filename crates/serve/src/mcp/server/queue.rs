//! The calls that have yet to be answered: which may start, and what the client hears of them meanwhile.

use std::collections::VecDeque;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};

use hardpan::calls::Cancellation;
use serde::Serialize;
use serde_json::Value;

use crate::mcp::client::{Client, Reply};
use crate::mcp::id::Id;
use crate::mcp::jsonrpc::{INTERNAL_ERROR, Request, to_json};
use crate::mcp::tools::{Asked, refuse_for_lack_of_room};
use crate::mcp::{MOST_WAITING, MOST_WAITING_BYTES};

/// The most calls that run at once. Each has a thread and a sandbox.
const MOST_RUNNING: usize = 64;
/// How many of the waiting calls are looked at for one that can start.
const LOOK_AHEAD: usize = 128;
/// How long a call goes without a word of progress.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Queue {
    /// The oldest first.
    waiting: VecDeque<Waiting>,
    waiting_bytes: usize,
    running: Vec<Running>,
}

/// What is kept of a call from its request to its answer.
struct OpenCall {
    reply: Reply,
    /// Its state path as the client wrote it. That only sets the order, since the guard has the locks.
    state: Option<PathBuf>,
    progress: Option<Progress>,
}

struct Waiting {
    call: OpenCall,
    asked: Asked,
    size: usize,
}

struct Running {
    call: OpenCall,
    cancellation: Cancellation,
}

/// A call whose turn has come. Hand its id to [`Queue::finish`] when it is over.
pub(super) struct Turn {
    pub(super) id: Id,
    pub(super) asked: Asked,
    pub(super) cancellation: Cancellation,
}

impl Queue {
    /// Puts a call at the end, or refuses it if too many wait.
    pub(super) fn push(&mut self, request: &Request, asked: Asked, reply: Reply) {
        let size = request.size;
        if self.waiting.len() >= MOST_WAITING || self.waiting_bytes + size > MOST_WAITING_BYTES {
            refuse_for_lack_of_room(reply);
            return;
        }

        let state = asked.arguments.get("state").and_then(Value::as_str).map(without_dots);
        let call = OpenCall { reply, state, progress: Progress::asked_by(request) };
        self.waiting.push_back(Waiting { call, asked, size });
        self.waiting_bytes += size;
    }

    /// Takes the oldest call that can start, and counts it as running.
    pub(super) fn next_turn(&mut self) -> Option<Turn> {
        loop {
            let Waiting { call, asked, .. } = self.remove_waiting(self.first_ready()?);
            match Cancellation::new() {
                Ok(cancellation) => {
                    let id = call.reply.id().clone();
                    self.running.push(Running { call, cancellation: cancellation.clone() });
                    return Some(Turn { id, asked, cancellation });
                }
                Err(error) => call.reply.reject(INTERNAL_ERROR, error),
            }
        }
    }

    /// A call waits for each earlier one whose state path overlaps its own. Left to race for the lock,
    /// they would change the state in any order.
    fn first_ready(&self) -> Option<usize> {
        if self.running.len() >= MOST_RUNNING {
            return None;
        }

        let running = self.running.iter().filter_map(|running| running.call.state.as_deref());
        let mut taken: Vec<&Path> = running.collect();
        for (index, waiting) in self.waiting.iter().take(LOOK_AHEAD).enumerate() {
            let Some(state) = waiting.call.state.as_deref() else { return Some(index) };
            if taken.contains(&state) {
                continue;
            }
            if !taken.iter().any(|other| other.starts_with(state) || state.starts_with(other)) {
                return Some(index);
            }
            taken.push(state);
        }
        None
    }

    fn remove_waiting(&mut self, index: usize) -> Waiting {
        let waiting = self.waiting.remove(index).expect("the index was found in the queue");
        self.waiting_bytes -= waiting.size;
        waiting
    }

    /// Ends a call's turn, and with that its progress.
    pub(super) fn finish(&mut self, id: &Id) -> Reply {
        let index = self.running.iter().position(|running| running.call.reply.id() == id);
        self.running.swap_remove(index.expect("a turn is finished once")).call.reply
    }

    /// Stops a call, or drops it if it still waits. One that has been answered is past cancelling.
    pub(super) fn cancel(&mut self, id: &Id) {
        if let Some(running) = self.running.iter_mut().find(|each| each.call.reply.id() == id) {
            running.cancellation.cancel();
            running.call.progress = None;
        } else if let Some(index) = self.waiting.iter().position(|each| each.call.reply.id() == id)
        {
            self.remove_waiting(index).call.reply.withdraw();
        }
    }

    /// Tells the client of each call that has been quiet for long enough.
    pub(super) fn send_progress(&mut self, client: &Client) {
        let running = self.running.iter_mut().map(|each| (&mut each.call, "running"));
        let waiting = self.waiting.iter_mut().map(|each| (&mut each.call, "waiting its turn"));
        for (call, message) in running.chain(waiting) {
            if let Some(progress) = &mut call.progress {
                progress.send_if_due(client, message);
            }
        }
    }
}

fn without_dots(path: &str) -> PathBuf {
    Path::new(path).components().filter(|component| *component != Component::CurDir).collect()
}

/// A client's wish to hear that its call is alive. Nothing says how far a command has got, so the
/// notifications are just counted.
struct Progress {
    token: Value,
    count: u64,
    quiet_since: Instant,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ProgressParams<'a> {
    progress_token: &'a Value,
    progress: u64,
    message: &'a str,
}

impl Progress {
    fn asked_by(request: &Request) -> Option<Self> {
        let token = request.meta("progressToken")?;
        let is_usable = token.is_string() || token.is_number();
        is_usable.then(|| Self { token: token.clone(), count: 0, quiet_since: Instant::now() })
    }

    fn send_if_due(&mut self, client: &Client, message: &str) {
        if self.quiet_since.elapsed() < PROGRESS_INTERVAL {
            return;
        }
        self.count += 1;
        self.quiet_since = Instant::now();

        let params = ProgressParams { progress_token: &self.token, progress: self.count, message };
        client.send(None, "notifications/progress", Some(&to_json(&params)));
    }
}
