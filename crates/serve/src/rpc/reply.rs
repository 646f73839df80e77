//! Answering each request exactly once, and the errors that an answer can be.

use std::fmt::Display;
use std::io;
use std::sync::{Arc, Mutex};

use hardpan::protocol::error::Refusal;
use hardpan::protocol::rpc::{self, Done, ErrorData, ErrorKind, Notification, RequestId};
use hardpan::{Error, ErrorKind as Kind};
use serde::Serialize;

use super::backlog::Share;
use crate::wire::LineWriter;
use crate::{INTERNAL_ERROR, INVALID_PARAMS};

/// JSON-RPC leaves the codes from here down to the server.
const SERVER_ERROR: i32 = -32000;
/// The most characters of a message about a malformed request, which may quote it.
const LONGEST_REASON: usize = 500;

/// An error on its way to the client.
pub(super) struct Failure(Box<rpc::Error>);

impl Failure {
    pub(super) fn new(kind: ErrorKind, message: impl Display, hint: &str) -> Self {
        let code = if kind == ErrorKind::Internal { INTERNAL_ERROR } else { SERVER_ERROR };
        let data = ErrorData { kind, hint: hint.to_owned(), rule: None, origin: None, errno: None };
        Self(Box::new(rpc::Error { code, message: message.to_string(), data }))
    }

    /// The message itself is at fault, in the way that JSON-RPC's `code` stands for.
    pub(super) fn invalid(code: i32, reason: impl Display) -> Self {
        let reason: String = reason.to_string().chars().take(LONGEST_REASON).collect();
        let mut failure = Self::new(ErrorKind::Invalid, reason, "docs/rpc.md has the protocol");
        failure.0.code = code;
        failure
    }

    pub(super) fn bad_params(reason: impl Display) -> Self {
        Self::invalid(INVALID_PARAMS, reason)
    }

    pub(super) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "the request was cancelled", "nothing was done for it")
    }

    pub(super) fn with_errno(mut self, errno: rustix::io::Errno) -> Self {
        self.0.data.errno = Some(errno.raw_os_error());
        self
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            Kind::AfterTheCommand => ErrorKind::AfterTheCommand,
            Kind::Denied => ErrorKind::Denied,
            Kind::Conflict => ErrorKind::Conflict,
            Kind::NotExecutable => ErrorKind::NotExecutable,
            Kind::NotFound => ErrorKind::NotFound,
            Kind::Busy => ErrorKind::Busy,
            Kind::Untrusted => ErrorKind::Untrusted,
            Kind::NoRun => ErrorKind::NoRun,
            Kind::Unfinished => ErrorKind::Unfinished,
            Kind::File => ErrorKind::File,
            _ => ErrorKind::Refused,
        };
        let Refusal { rule, origin, message, next, .. } = Refusal::from(&error);
        let data = ErrorData { kind, hint: next, rule, origin, errno: error.errno() };
        Self(Box::new(rpc::Error { code: SERVER_ERROR, message, data }))
    }
}

/// The server's own system calls fail only when it has run out of something.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let message = format!("cannot make a thread or a pipe: {error}");
        Self::new(ErrorKind::Busy, message, "do less at once, or raise that limit")
    }
}

/// Where answers go.
#[derive(Clone)]
pub(super) enum Outlet {
    /// Each is a line of its own.
    Lines(Arc<LineWriter>),
    /// They go out as one array, once the last is there.
    Batch(Arc<Batch>),
}

/// The answers to one batch so far.
pub(super) struct Batch {
    output: Arc<LineWriter>,
    answers: Mutex<Vec<Vec<u8>>>,
}

impl Outlet {
    pub(super) fn batch(output: Arc<LineWriter>) -> Self {
        Self::Batch(Arc::new(Batch { output, answers: Mutex::default() }))
    }

    /// Sends an answer. It has no `id` if that of its request cannot be told.
    pub(super) fn answer(&self, id: Option<&RequestId>, result: Result<impl Serialize, Failure>) {
        let body = match result {
            Ok(result) => Body::Result(result),
            Err(Failure(error)) => Body::Error(error),
        };
        let line = line_of(&Answer { id, body });
        match self {
            Self::Lines(output) => output.send(line),
            Self::Batch(batch) => batch.answers.lock().expect("no holder panics").push(line),
        }
    }

    pub(super) fn refuse(&self, id: Option<&RequestId>, failure: Failure) {
        self.answer(id, Err::<(), _>(failure));
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        let answers = self.answers.get_mut().expect("no holder panics");
        // A batch of notifications gets nothing at all.
        if !answers.is_empty() {
            self.output.send([b"[", &answers.join(&b',')[..], b"]"].concat());
        }
    }
}

/// The answer that one request is owed. If this is dropped unsent, as in a panic, that is an error.
pub(super) struct Reply {
    outlet: Outlet,
    /// It is `None` for a notification, and once the answer has been sent.
    id: Option<RequestId>,
    /// What counts against the server's limits until the answer is out.
    _share: Share,
}

impl Reply {
    pub(super) fn new(outlet: Outlet, id: Option<RequestId>, share: Share) -> Self {
        Self { outlet, id, _share: share }
    }

    pub(super) fn id(&self) -> Option<&RequestId> {
        self.id.as_ref()
    }

    pub(super) fn send(mut self, result: Result<impl Serialize, Failure>) {
        if let Some(id) = self.id.take() {
            self.outlet.answer(Some(&id), result);
        }
    }

    pub(super) fn done(self, result: Result<(), Failure>) {
        self.send(result.map(|()| Done {}));
    }

    pub(super) fn refuse(self, failure: Failure) {
        self.send(Err::<(), _>(failure));
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        if let Some(id) = self.id.take() {
            let message = "hardpan has failed in this request";
            let hint = "its standard error says why";
            self.outlet.refuse(Some(&id), Failure::new(ErrorKind::Internal, message, hint));
        }
    }
}

pub(super) fn notify(output: &LineWriter, notification: &Notification) {
    output.send(line_of(notification));
}

#[derive(Serialize)]
struct Versioned<T> {
    jsonrpc: &'static str,
    #[serde(flatten)]
    message: T,
}

#[derive(Serialize)]
struct Answer<'a, T> {
    id: Option<&'a RequestId>,
    #[serde(flatten)]
    body: Body<T>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Body<T> {
    Result(T),
    Error(Box<rpc::Error>),
}

fn line_of(message: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(&Versioned { jsonrpc: "2.0", message })
        .expect("the keys of published JSON are strings")
}
