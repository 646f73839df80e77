//! The connection to an MCP client: reading its messages, and getting each answer to its request.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use hardpan::Error;
use hardpan::calls::Guard;
use hardpan::protocol::to_value;
use serde::Serialize;

use super::id::Id;
use super::jsonrpc::{
    Answer, INVALID_REQUEST, Malformed, Message, Notification, Request, Response, check_syntax,
    request_line, to_json,
};
use crate::LARGEST_MESSAGE;
use crate::outline::{self, Members};
use crate::strict_json::without_byte_order_mark;
use crate::wire::{LineReader, LineWriter, TooLong};

/// The one revision of MCP that has JSON-RPC's batches.
const BATCHING_REVISION: &str = "2025-03-26";
/// The most messages in a batch. Their answers are all kept until the last is there.
const LARGEST_BATCH: usize = 256;

/// A client's message that is well formed.
pub(super) enum Incoming {
    Request(Request, Reply),
    Notification(Notification),
    Response(Response),
}

pub(super) struct Client {
    /// Writes the receipt of each malformed message, since it may have been a call.
    guard: Guard,
    output: LineWriter,
    /// The ids of the requests that have yet to be answered.
    open_ids: Mutex<HashSet<Id>>,
    takes_batches: AtomicBool,
}

impl Client {
    pub(super) fn new(guard: &Guard, output: impl Write + Send + 'static) -> Arc<Self> {
        Arc::new(Self {
            guard: guard.clone(),
            output: LineWriter::new(output),
            open_ids: Mutex::default(),
            takes_batches: AtomicBool::new(false),
        })
    }

    /// Notes the revision that a handshake is in.
    pub(super) fn set_revision(&self, revision: &str) {
        self.takes_batches.store(revision == BATCHING_REVISION, Ordering::SeqCst);
    }

    /// Sends a request, or a notification if there is no `id`. `params` is JSON text.
    pub(super) fn send(&self, id: Option<&Id>, method: &str, params: Option<&[u8]>) {
        self.output.send(request_line(id, method, params));
    }

    /// Gives `handle` each message until `input` ends. Those that are malformed are answered here.
    pub(super) fn read(self: &Arc<Self>, input: impl Read, mut handle: impl FnMut(Incoming)) {
        for line in LineReader::new(input) {
            match line {
                Ok(line) => self.read_line(without_byte_order_mark(&line), &mut handle),
                Err(TooLong(skeleton)) => {
                    let reason = format!("a message may have at most {LARGEST_MESSAGE} bytes");
                    self.refuse(Malformed::invalid(&skeleton.members(), reason), None);
                }
            }
        }
    }

    fn read_line(self: &Arc<Self>, line: &[u8], handle: &mut impl FnMut(Incoming)) {
        if let Err(malformed) = check_syntax(line) {
            self.refuse(malformed, None);
            return;
        }
        let Some(items) = outline::items(line) else {
            self.read_message(line, None, handle);
            return;
        };

        let items: Vec<_> = items.collect();
        if !self.takes_batches.load(Ordering::SeqCst) {
            self.refuse_batch(&items, &format!("only revision {BATCHING_REVISION} has batches"));
        } else if !(1..=LARGEST_BATCH).contains(&items.len()) {
            self.refuse_batch(&items, &format!("a batch has 1 to {LARGEST_BATCH} messages"));
        } else {
            let batch = Arc::new(Batch { client: Arc::clone(self), responses: Mutex::default() });
            for item in items {
                self.read_message(item, Some(&batch), handle);
            }
        }
    }

    fn read_message(
        self: &Arc<Self>,
        json: &[u8],
        batch: Option<&Arc<Batch>>,
        handle: &mut impl FnMut(Incoming),
    ) {
        match Message::parse(json) {
            Ok(Message::Request(request)) => match self.reply_for(&request, batch) {
                Ok(reply) => handle(Incoming::Request(request, reply)),
                Err(malformed) => self.refuse(malformed, batch),
            },
            Ok(Message::Notification(notification)) => handle(Incoming::Notification(notification)),
            Ok(Message::Response(response)) => handle(Incoming::Response(response)),
            Err(malformed) => self.refuse(malformed, batch),
        }
    }

    fn reply_for(
        self: &Arc<Self>,
        request: &Request,
        batch: Option<&Arc<Batch>>,
    ) -> Result<Reply, Malformed> {
        let id = request.id.clone();
        let is_new = self.open_ids().insert(id.clone());
        if !is_new {
            let reason = "a request with that id is still under way".to_owned();
            return Err(Malformed { id: Some(id), code: INVALID_REQUEST, reason });
        }
        Ok(Reply {
            open_id: OpenId { client: Arc::clone(self), id },
            batch: batch.cloned(),
            has_result_type: request.revision().is_some(),
        })
    }

    fn refuse(&self, malformed: Malformed, batch: Option<&Arc<Batch>>) {
        let answer = self.rejection(malformed.code, malformed.reason);
        self.respond(answer.line(malformed.id.as_ref()), batch);
    }

    /// Answers each request of a batch on a line of its own, so that the client waits for none.
    fn refuse_batch(&self, items: &[&[u8]], reason: &str) {
        let answer = self.rejection(INVALID_REQUEST, reason.to_owned());
        let id_of = |item: &&[u8]| Malformed::invalid(&Members::of(item), reason).id;
        let ids: Vec<Id> = items.iter().filter_map(id_of).collect();
        if ids.is_empty() {
            self.output.send(answer.line(None));
        }
        for id in &ids {
            self.output.send(answer.line(Some(id)));
        }
    }

    fn rejection(&self, code: i32, reason: String) -> Answer {
        let error = self.guard.reject(Error::refused(reason, "send one plain request to a line"));
        Answer::error(code, &error.to_string())
    }

    fn respond(&self, response: Vec<u8>, batch: Option<&Arc<Batch>>) {
        match batch {
            Some(batch) => batch.responses.lock().expect("no holder panics").push(response),
            None => self.output.send(response),
        }
    }

    fn open_ids(&self) -> MutexGuard<'_, HashSet<Id>> {
        self.open_ids.lock().expect("no holder panics")
    }
}

/// The means to answer one request, once. Dropping it leaves the request unanswered, as a cancelled one is.
pub(super) struct Reply {
    open_id: OpenId,
    batch: Option<Arc<Batch>>,
    /// Whether the request is of a revision in which each result says its type.
    has_result_type: bool,
}

impl Reply {
    pub(super) fn id(&self) -> &Id {
        &self.open_id.id
    }

    /// Answers with this result, in the request's own revision.
    pub(super) fn result(self, result: &impl Serialize) {
        let mut result = to_value(result);
        if self.has_result_type {
            result["resultType"] = "complete".into();
        }
        self.send(&Answer::Result(to_json(&result)));
    }

    pub(super) fn error(self, code: i32, message: &str) {
        self.send(&Answer::error(code, message));
    }

    /// Answers a call that will not be judged with an error, and gives that a receipt.
    pub(super) fn reject(self, code: i32, error: Error) {
        let error = self.open_id.client.guard.reject(error);
        self.error(code, &format!("{error}; {}", error.hint()));
    }

    /// Leaves a call unanswered that was cancelled before it was judged, and gives that a receipt.
    pub(super) fn withdraw(self) {
        let error = Error::refused("the call was cancelled while it waited its turn", "call again");
        let _nobody_waits = self.open_id.client.guard.reject(error);
    }

    pub(super) fn send(self, answer: &Answer) {
        let response = answer.line(Some(self.id()));
        let client = Arc::clone(&self.open_id.client);
        // The client may use the id again as soon as it has the response.
        drop(self.open_id);
        client.respond(response, self.batch.as_ref());
    }
}

/// Keeps an id from being used for another request, until it is dropped.
struct OpenId {
    client: Arc<Client>,
    id: Id,
}

impl Drop for OpenId {
    fn drop(&mut self) {
        self.client.open_ids().remove(&self.id);
    }
}

/// The responses to a batch. They are sent together, once each of its replies has been used or dropped.
struct Batch {
    client: Arc<Client>,
    responses: Mutex<Vec<Vec<u8>>>,
}

impl Drop for Batch {
    fn drop(&mut self) {
        let responses = self.responses.get_mut().expect("no holder panics");
        if !responses.is_empty() {
            self.client.output.send([b"[", responses.join(&b',').as_slice(), b"]"].concat());
        }
    }
}
