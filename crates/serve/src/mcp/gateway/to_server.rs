//! Judging the client's messages, and passing on those that are allowed.

use std::io::PipeWriter;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use hardpan::Error;
use hardpan::calls::Call;
use serde_json::{Map, Value};

use super::rounds::OpenCall;
use super::server_requests::withhold_capabilities;
use super::session::Session;
use super::traffic::{Outgoing, Pending, SERVER_ENDED};
use crate::mcp::client::{Incoming, Reply};
use crate::mcp::id::Id;
use crate::mcp::jsonrpc::{
    Answer, INVALID_PARAMS, METHOD_NOT_FOUND, Notification, Request, Response, request_line,
    to_json,
};
use crate::mcp::tools::{Asked, explained, refuse_call};
use crate::wire::LineWriter;

/// The methods that are passed on unjudged. Those of resources and prompts are left out: through them a
/// client could read what no tool may.
const PASSED_METHODS: [&str; 11] = [
    "initialize",
    "server/discover",
    "ping",
    "logging/setLevel",
    "subscriptions/listen",
    "tasks/get",
    "tasks/result",
    "tasks/list",
    "tasks/update",
    "tasks/cancel",
    "tools/list",
];
/// The parameters of `tools/call` that are passed on beside its name and arguments.
const PASSED_WITH_A_CALL: [&str; 4] = ["_meta", "inputResponses", "requestState", "task"];
/// How long a call waits for the server to list its tool's defaults.
const LISTING_PATIENCE: Duration = Duration::from_secs(5);

/// Passes on each message in its turn until there are no more, and then closes the server's input.
pub(super) fn relay(session: &Session, to_server: PipeWriter) {
    let mut sender = Sender { session, server: LineWriter::new(to_server), own_requests: 0 };
    while let Some(message) = session.traffic.next() {
        match message {
            Outgoing::FromClient(Incoming::Request(request, reply)) => {
                sender.pass_request(request, reply);
            }
            Outgoing::FromClient(Incoming::Notification(notification)) => {
                sender.pass_notification(notification);
            }
            Outgoing::FromClient(Incoming::Response(response)) => sender.pass_response(response),
            Outgoing::Own(Response { id, answer }) => sender.server.send(answer.line(Some(&id))),
        }
    }
}

struct Sender<'a> {
    session: &'a Session,
    server: LineWriter,
    /// How many requests the gateway has made for itself.
    own_requests: u64,
}

impl Sender<'_> {
    fn pass_request(&mut self, mut request: Request, reply: Reply) {
        withhold_capabilities(&mut request, &self.session.guard);
        if request.method == "tools/call" {
            self.pass_call(request, reply);
            return;
        }
        if !PASSED_METHODS.contains(&request.method.as_str()) {
            reply.error(METHOD_NOT_FOUND, "hardpan passes on only tools");
            return;
        }

        let pending = Pending::Other(reply, request.method.clone());
        self.send_request(&request.id.relayed(), &request.method, &request.params, pending);
    }

    fn send_request(&self, id: &Id, method: &str, params: &Map<String, Value>, pending: Pending) {
        let too_late = self.session.traffic.expect_answer(id.clone(), pending);
        match too_late {
            Some(pending) => self.session.fail(pending, SERVER_ENDED),
            None => self.server.send(request_line(Some(id), method, Some(&to_json(params)))),
        }
    }

    fn pass_call(&mut self, mut request: Request, reply: Reply) {
        let asked = match Asked::take_from(&mut request) {
            Ok(asked) => asked,
            Err(error) => return reply.reject(INVALID_PARAMS, error),
        };
        match self.admit(asked, &mut request.params) {
            Ok(call) => {
                let pending = Pending::Call(reply, call);
                self.send_request(&request.id.relayed(), &request.method, &request.params, pending);
            }
            Err(error) => refuse_call(reply, &error),
        }
    }

    /// Judges a call or its next round, and leaves in `params` exactly what was checked.
    fn admit(&mut self, asked: Asked, params: &mut Map<String, Value>) -> Result<OpenCall, Error> {
        let session = self.session;
        let asked = session.names().restore(&session.guard, asked)?;
        let digest = session.rounds().digest(&asked);

        let mut call = Call::new(asked.tool, asked.arguments);
        self.spell_out_defaults(&mut call, params.get("_meta"));

        params.retain(|name, _| PASSED_WITH_A_CALL.contains(&name.as_str()));
        let suspended = session.rounds().resume(digest, params);
        let mut open = match suspended {
            Some(suspended) => {
                let OpenCall { admitted, rounds, .. } = suspended.call;
                let admitted =
                    session.guard.readmit(admitted, &call, &suspended.requests.methods)?;
                OpenCall { admitted, digest, rounds: rounds + 1 }
            }
            None => OpenCall { admitted: session.guard.admit(&call)?, digest, rounds: 1 },
        };

        params.insert("name".to_owned(), call.tool.into());
        params.insert("arguments".to_owned(), std::mem::take(&mut open.admitted.params).into());
        Ok(open)
    }

    /// Gives each parameter with bounds that `call` leaves out the server's default, if that is within them.
    /// The guard denies a call that still lacks one, so whatever fails here only adds nothing.
    fn spell_out_defaults(&mut self, call: &mut Call, meta: Option<&Value>) {
        let guard = &self.session.guard;
        let Ok(bounded) = guard.usable_defaults(&call.tool, &Map::new()) else { return };
        let is_given = |name: &String| call.params.get(name).is_some_and(|value| !value.is_null());
        let left_out: Vec<String> = bounded.into_keys().filter(|name| !is_given(name)).collect();
        if left_out.is_empty() {
            return;
        }

        let Some(declared) = self.defaults_of(&call.tool, meta) else { return };
        let Ok(mut usable) = guard.usable_defaults(&call.tool, &declared) else { return };
        for name in left_out {
            if let Some(Some(default)) = usable.remove(&name) {
                call.params.insert(name, default);
            }
        }
    }

    /// The defaults that the server declares for `tool`. If the client has not listed it, the gateway does,
    /// in the revision that the call's `meta` names.
    fn defaults_of(&mut self, tool: &str, meta: Option<&Value>) -> Option<Map<String, Value>> {
        let mut params = Map::new();
        if let Some(Value::Object(meta)) = meta {
            let mut meta = meta.clone();
            meta.remove("progressToken");
            params.insert("_meta".to_owned(), meta.into());
        }

        let deadline = Instant::now() + LISTING_PATIENCE;
        let mut has_more_pages = true;
        loop {
            let known = self.session.defaults().of(tool);
            if known.is_some() || !has_more_pages {
                return known;
            }

            let page = self.list_tools(&params, deadline)?;
            let tools = self.session.guard.tools().ok()?;
            self.session.defaults().learn(&page, &tools);
            has_more_pages = page["nextCursor"].is_string();
            params.insert("cursor".to_owned(), page["nextCursor"].clone());
        }
    }

    /// Asks the server for one page of its tools. Returns `None` if no usable answer comes in time.
    fn list_tools(&mut self, params: &Map<String, Value>, deadline: Instant) -> Option<Value> {
        let patience = deadline.checked_duration_since(Instant::now())?;
        self.own_requests += 1;
        let id = Id::own(&format!("list-{}", self.own_requests));

        let (answers, answer) = mpsc::channel();
        self.send_request(&id, "tools/list", params, Pending::Own(answers));
        match answer.recv_timeout(patience) {
            Ok(Answer::Result(page)) => serde_json::from_slice(&page).ok(),
            Ok(Answer::Error(_)) => None,
            Err(_) => {
                let _given_up = self.session.traffic.take_pending(&id);
                None
            }
        }
    }

    fn pass_notification(&self, notification: Notification) {
        let Notification { method, mut params, cancels, .. } = notification;
        if let Some(id) = &cancels {
            self.give_up(id);
            params.insert("requestId".to_owned(), id.relayed_value());
        }

        let is_passed = match method.as_str() {
            "notifications/roots/list_changed" => {
                self.session.guard.grants_server_requests("roots")
            }
            // Some servers carry out a call that has no id.
            other => other.starts_with("notifications/"),
        };
        if is_passed {
            self.server.send(request_line(None, &method, Some(&to_json(&params))));
        }
    }

    /// Stops waiting for the answer to a request that the client has cancelled.
    fn give_up(&self, id: &Id) {
        let pending = self.session.traffic.take_pending(&id.relayed());
        if let Some(Pending::Call(_reply, call)) = pending {
            self.session.guard.finish(&call.admitted, "cancelled");
        }
    }

    /// Passes on the answer to a request that the server was allowed to make, and still would be.
    fn pass_response(&self, response: Response) {
        let Some(request) = self.session.server_requests().take(&response.id) else { return };
        let answer = match self.session.guard.confirm_server_request(&request.method) {
            Ok(()) => response.answer,
            Err(error) => Answer::error(METHOD_NOT_FOUND, &explained("this request", &error)),
        };
        self.server.send(answer.line(Some(&request.id)));
    }
}
