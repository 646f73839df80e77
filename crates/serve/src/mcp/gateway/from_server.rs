//! Passing the server's messages to the client, once what they ask of it has been judged.
//!
//! A result's text is passed on as it is, so that it keeps its numbers and may be of any depth. The message
//! around it is rebuilt, so the client cannot take it for another kind than the gateway did.

use std::io::PipeReader;

use serde_json::Value;

use super::listing;
use super::rounds::{MOST_ROUNDS, OpenCall};
use super::server_requests::{InputRequests, OpenRequest};
use super::session::Session;
use super::traffic::{Pending, SERVER_ENDED};
use crate::mcp::client::Reply;
use crate::mcp::id::Id;
use crate::mcp::jsonrpc::{
    Answer, INTERNAL_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, cancelled_by, check_syntax, to_json,
};
use crate::mcp::list_watch::LIST_CHANGED;
use crate::mcp::tools::{ToolResult, explained};
use crate::outline::{self, Members};
use crate::strict_json::without_byte_order_mark;
use crate::wire::{LineReader, TooLong};

/// Passes the server's messages on until its stream ends, and then fails what it has not answered.
pub(super) fn relay(session: &Session, from_server: PipeReader) {
    for line in LineReader::new(from_server) {
        match line {
            Ok(line) => handle_line(session, without_byte_order_mark(&line)),
            Err(TooLong(skeleton)) => handle_too_long(session, &skeleton.members()),
        }
    }
    session.traffic.end_server();
    fail_all(session, SERVER_ENDED);
}

fn fail_all(session: &Session, reason: &str) {
    for pending in session.traffic.take_all_pending() {
        session.fail(pending, reason);
    }
}

fn handle_too_long(session: &Session, members: &Members) {
    let reason = "the server sent a message that is too long";
    if members.has("id") || members.has("method") {
        handle_unusable(session, members, reason);
    } else {
        // Nothing says which request it answers.
        fail_all(session, reason);
    }
}

/// Tells whoever waits on a message that it cannot be passed on. Nobody waits on a server's banner.
fn handle_unusable(session: &Session, members: &Members, reason: &str) {
    let Some(id) = members.get("id") else { return };
    // The id is sent back as it is written, so it has to be JSON even if the message is none.
    let Some(id) = check_syntax(id).ok().and(Id::read(id)) else { return };

    if members.get("method").is_some() {
        session.traffic.answer_server(id, Answer::error(INVALID_REQUEST, reason));
    } else if let Some(pending) = session.traffic.take_pending(&id) {
        session.fail(pending, reason);
    }
}

fn handle_line(session: &Session, line: &[u8]) {
    if check_syntax(line).is_err() {
        handle_unusable(session, &Members::of(line), "the server sent a message that is not JSON");
    } else if let Some(batch) = outline::items(line) {
        for message in batch {
            handle_message(session, &Members::of(message));
        }
    } else {
        handle_message(session, &Members::of(line));
    }
}

fn handle_message(session: &Session, members: &Members) {
    let id = members.get("id").and_then(Id::read);
    let method = members.get("method").and_then(outline::string);
    let params = members.get("params");
    match (id, method) {
        (Some(id), Some(method)) => handle_request(session, OpenRequest { id, method }, params),
        (None, Some(method)) => handle_notification(session, &method, params),
        (Some(id), None) if let Some(answer) = Answer::among(members) => {
            handle_response(session, &id, answer);
        }
        (_, None) => handle_unusable(session, members, "the server sent a malformed message"),
    }
}

fn handle_request(session: &Session, request: OpenRequest, params: Option<&[u8]>) {
    // Only this thread adds requests, so the room is still there after the verdict.
    if !session.server_requests().has_room_for(&request.id) {
        let reason = "that id cannot be used, or too many requests are under way";
        session.traffic.answer_server(request.id, Answer::error(INVALID_REQUEST, reason));
        return;
    }

    let methods = std::slice::from_ref(&request.method);
    if let Err(error) = session.guard.admit_server_requests(methods, None) {
        // A client without the capability would answer with this code.
        let answer = Answer::error(METHOD_NOT_FOUND, &explained("this request", &error));
        session.traffic.answer_server(request.id, answer);
        return;
    }

    let id = request.id.relayed();
    let method = request.method.clone();
    session.server_requests().insert(request);
    session.client.send(Some(&id), &method, params);
}

fn handle_notification(session: &Session, method: &str, params: Option<&[u8]>) {
    // Some clients carry out a request that has no id.
    if !method.starts_with("notifications/") {
        return;
    }
    if method == LIST_CHANGED {
        session.defaults().forget();
    }
    if let Some(id) = cancelled_by(method, params) {
        let _cancelled = session.server_requests().take(&id.relayed());
    }

    // News of a task says what input the task needs. A denial has its receipt, and nobody to answer.
    let requests = InputRequests::among(&params.map(Members::of).unwrap_or_default());
    if session.guard.admit_server_requests(&requests.methods, None).is_ok() {
        session.client.send(None, method, params);
    }
}

fn handle_response(session: &Session, id: &Id, answer: Answer) {
    match session.traffic.take_pending(id) {
        Some(Pending::Call(reply, call)) => answer_call(session, reply, call, &answer),
        Some(Pending::Other(reply, method)) => answer_other(session, reply, &method, answer),
        Some(Pending::Own(answers)) => {
            // It fails only if the wait has just been given up.
            let _ = answers.send(answer);
        }
        // The request has been cancelled, or was never made.
        None => {}
    }
}

fn answer_call(session: &Session, reply: Reply, call: OpenCall, answer: &Answer) {
    let guard = &session.guard;
    let result = match answer {
        Answer::Result(result) => Some(Members::of(result)),
        Answer::Error(_) => None,
    };
    let text_of = |key| result.as_ref()?.get(key).and_then(outline::string);
    let wants_a_round = text_of("resultType").is_some_and(|kind| kind == "input_required");

    if wants_a_round && call.rounds >= MOST_ROUNDS {
        guard.finish(&call.admitted, "failed");
        let text = format!("hardpan ended this call: the server wants over {MOST_ROUNDS} rounds");
        reply.result(&ToolResult::new(vec![text], true));
        return;
    }

    let requests = InputRequests::in_answer(answer);
    if let Err(error) = guard.admit_server_requests(&requests.methods, Some(&call.admitted)) {
        guard.finish(&call.admitted, "denied");
        reply.result(&ToolResult::new(vec![explained("the server's request", &error)], true));
        return;
    }

    // The client may act on the answer at once, so the call is suspended or logged first.
    if wants_a_round {
        session.rounds().suspend(guard, call, requests, text_of("requestState").as_deref());
    } else {
        let has_succeeded = result.is_some_and(|result| result.get("isError") != Some(b"true"));
        guard.finish(&call.admitted, if has_succeeded { "answered" } else { "failed" });
    }
    reply.send(answer);
}

fn answer_other(session: &Session, reply: Reply, method: &str, answer: Answer) {
    // The result of `tasks/get` says what input a task needs.
    let requests = InputRequests::in_answer(&answer);
    if let Err(error) = session.guard.admit_server_requests(&requests.methods, None) {
        reply.error(INTERNAL_ERROR, &explained("the server's request", &error));
        return;
    }

    let Answer::Result(result) = answer else { return reply.send(&answer) };
    let mut result: Value = match serde_json::from_slice(&result) {
        Ok(result) => result,
        Err(error) => {
            let reason = format!("the server's answer cannot be read: {error}");
            return reply.error(INTERNAL_ERROR, &reason);
        }
    };
    match listing::filter(session, method, &mut result) {
        Ok(()) => reply.send(&Answer::Result(to_json(&result))),
        Err(error) => reply.error(INTERNAL_ERROR, &explained("this request", &error)),
    }
}
