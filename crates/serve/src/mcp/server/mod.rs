//! An MCP server for the envelope's own tools.
//!
//! One thread reads the client, and answers everything but calls. A call waits in the [`queue`], and then
//! gets a thread of its own, so pings and cancellations are read however many there are.

mod queue;
mod results;
mod script;
mod typescript;

use std::io::{Read, Write};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, Scope};
use std::time::Duration;

use hardpan::Error;
use hardpan::calls::{Guard, TerminationDelay};
use serde_json::Value;

use self::queue::{Queue, Turn};
use self::results::{DISCOVERY, Empty, Handshake, ListedTool, ToolList, check_revision};
use super::SCRIPT_TOOL;
use super::client::{Client, Incoming, Reply};
use super::jsonrpc::{INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND, Request};
use super::list_watch::{self, ListWatch};
use super::names::Names;
use super::periodic::every;
use super::tools::{Asked, ToolResult, explained, refuse_call};

/// How often the calls are looked at for progress that is due.
const PROGRESS_PERIOD: Duration = Duration::from_millis(250);

/// Offers each tool that has a command, until the input ends and every call is over. It also offers
/// `run_script` if that is wanted, or has an entry under `[parts]`.
pub fn serve(
    guard: &Guard,
    wants_scripts: bool,
    input: impl Read,
    output: impl Write + Send + 'static,
) -> Result<(), Error> {
    let mut names = Names::default();
    names.learn(&guard.tools()?);
    let server = Server {
        guard,
        wants_scripts,
        client: Client::new(guard, output),
        names: Mutex::new(names),
        queue: Mutex::default(),
        list_watch: ListWatch::default(),
    };

    let client = &server.client;
    thread::scope(|scope| {
        let _progress = every(scope, PROGRESS_PERIOD, || server.queue().send_progress(client));
        let _watch = every(scope, list_watch::PERIOD, || server.list_watch.check(guard, client));
        thread::scope(|calls| {
            client.read(input, |incoming| {
                server.handle(incoming);
                server.start_calls(calls);
            });
        });
    });
    Ok(())
}

struct Server<'a> {
    guard: &'a Guard,
    wants_scripts: bool,
    client: Arc<Client>,
    names: Mutex<Names>,
    queue: Mutex<Queue>,
    list_watch: ListWatch,
}

impl Server<'_> {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect("no holder panics")
    }

    fn names(&self) -> MutexGuard<'_, Names> {
        self.names.lock().expect("no holder panics")
    }

    fn handle(&self, incoming: Incoming) {
        match incoming {
            Incoming::Request(request, reply) => self.handle_request(request, reply),
            Incoming::Notification(notification) => {
                if let Some(id) = &notification.cancels {
                    self.queue().cancel(id);
                }
            }
            // This server makes no requests of its own.
            Incoming::Response(_) => {}
        }
    }

    /// Queues a call, and answers anything else at once.
    fn handle_request(&self, mut request: Request, reply: Reply) {
        if let Err(answer) = check_revision(&request) {
            reply.send(&answer);
            return;
        }

        match request.method.as_str() {
            "tools/call" => match Asked::take_from(&mut request) {
                Ok(asked) => self.queue().push(&request, asked, reply),
                Err(error) => reply.reject(INVALID_PARAMS, error),
            },
            "tools/list" => self.answer_list(&request, reply),
            "server/discover" => reply.result(&DISCOVERY),
            "initialize" => self.shake_hands(&request, reply),
            "ping" => reply.result(&Empty {}),
            _ => reply.error(METHOD_NOT_FOUND, "hardpan offers only tools"),
        }
    }

    fn shake_hands(&self, request: &Request, reply: Reply) {
        if !request.params.get("protocolVersion").is_none_or(Value::is_string) {
            reply.error(INVALID_PARAMS, "`protocolVersion` has to be a string");
            return;
        }

        let handshake = Handshake::answering(request);
        self.client.set_revision(handshake.protocol_version);
        self.list_watch.note_handshake();
        reply.result(&handshake);
    }

    fn answer_list(&self, request: &Request, reply: Reply) {
        // Some clients ask for the first page with an empty cursor.
        if request.params.get("cursor").is_some_and(|cursor| !cursor.is_null() && cursor != "") {
            reply.error(INVALID_PARAMS, "the list has one page, so no cursor is valid");
            return;
        }
        match self.listed_tools() {
            Ok(tools) => reply.result(&ToolList::answering(request, tools)),
            Err(error) => reply.error(INTERNAL_ERROR, &explained("this request", &error)),
        }
    }

    fn listed_tools(&self) -> Result<Vec<ListedTool>, Error> {
        let mut tools = self.list_watch.list(self.guard)?;
        let has_scripts = self.has_scripts()?;

        let mut names = self.names();
        names.learn(&tools);
        tools.retain(|tool| tool.command.is_some());

        let offered = tools.iter().filter(|tool| !has_scripts || tool.name != SCRIPT_TOOL);
        let mut listed: Vec<_> = offered.map(|tool| ListedTool::of(tool, &names)).collect();
        if has_scripts {
            listed.push(script::describe(self.guard, &tools)?);
        }
        Ok(listed)
    }

    fn has_scripts(&self) -> Result<bool, Error> {
        Ok(self.wants_scripts || script::is_listed(self.guard)?)
    }

    /// Starts each call whose turn has come on a thread of `scope`, which does the same when it is done.
    fn start_calls<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        loop {
            let Some(turn) = self.queue().next_turn() else { return };
            let id = turn.id.clone();
            let started = thread::Builder::new().spawn_scoped(scope, move || {
                self.take_turn(turn);
                self.start_calls(scope);
            });

            if let Err(error) = started {
                let error = Error::refused(format!("cannot start a thread: {error}"), "call again");
                let reply = self.queue().finish(&id);
                reply.reject(INTERNAL_ERROR, error);
            }
        }
    }

    fn take_turn(&self, Turn { id, asked, cancellation }: Turn) {
        let _answered_despite_signals = TerminationDelay::begin();
        let result = self.carry_out(&self.guard.cancelled_by(&cancellation), asked);
        let reply = self.queue().finish(&id);
        match result {
            // If a cancellation came too late, the client is told that the call has had its effect.
            Ok(result) if !result.is_error() => reply.result(&result),
            _ if cancellation.is_cancelled() => drop(reply),
            Ok(result) => reply.result(&result),
            Err(error) => refuse_call(reply, &error),
        }
    }

    fn carry_out(&self, guard: &Guard, asked: Asked) -> Result<ToolResult, Error> {
        let Asked { tool, arguments } = self.names().restore(guard, asked)?;
        let call = guard.call_from(&tool, arguments);
        if tool == SCRIPT_TOOL && self.has_scripts().map_err(|error| guard.reject(error))? {
            return script::run(guard, &call);
        }
        Ok(ToolResult::of(&guard.call(&call)?))
    }
}
