//! Stands between an MCP client and an existing server, which runs on the floor.
//!
//! The server never gets the client's bytes, only messages that were rebuilt from checked parts. So
//! no difference between two parsers can get a call past the check.
//!
//! | Thread | Job | File |
//! | --- | --- | --- |
//! | Reader | Puts the client's messages in line, so that it never waits for the server | [`traffic`] |
//! | Sender | Judges each when its turn comes, and passes it on | [`to_server`] |
//! | Receiver | Judges what the server asks for, and passes its answers back | [`from_server`] |

mod defaults;
mod from_server;
mod listing;
mod rounds;
mod schema;
mod server_requests;
mod session;
mod to_server;
mod traffic;

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use hardpan::calls::Guard;
use hardpan::run::{Destination, Report, Run, Streams};
use hardpan::{Error, Workspace};
use serde_json::Value;

use self::session::Session;
use super::client::Incoming;
use super::list_watch;
use super::periodic::every;
use crate::wire::LineReader;

/// How often the gateway looks whether a signal has asked it to end.
const SIGNAL_PERIOD: Duration = Duration::from_millis(200);

/// Runs `server` for the client at `input` and `output`. It returns when the server ends, which that should
/// once `input` does. Each line of the server's standard error goes to `on_stderr`.
///
/// A [signal that is caught](hardpan::calls::cancel_on_signals) stops a server that has a named stage.
pub fn gateway(
    workspace: &Workspace,
    mut server: Run,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
    on_stderr: impl FnMut(&[u8]) + Send,
) -> Result<Report, Error> {
    let guard = workspace.guard(&server.flags, "gateway").for_running_server()?;
    let session = Arc::new(Session::new(guard, output)?);

    let (server_stdin, to_server) = pipe()?;
    let (from_server, server_stdout) = pipe()?;
    let (errors_from_server, server_stderr) = pipe()?;
    let streams = [server_stdin.into(), server_stdout.into(), server_stderr.into()];
    server.streams = Streams::Given(Arc::new(streams));

    // Nothing can interrupt its read, so this thread is left behind if the server ends first.
    let shared = Arc::clone(&session);
    thread::spawn(move || {
        shared.client.read(input, |incoming| {
            note_revision(&shared, &incoming);
            shared.traffic.push(incoming);
        });
        shared.traffic.end_input();
    });

    let destination = server.destination.clone();
    let Session { guard, client, list_watch, .. } = &*session;
    let report = thread::scope(|scope| {
        let _watch = every(scope, list_watch::PERIOD, || list_watch.check(guard, client));
        let _stop =
            every(scope, SIGNAL_PERIOD, || stop_if_cancelled(workspace, guard, &destination));
        scope.spawn(|| to_server::relay(&session, to_server));
        scope.spawn(|| from_server::relay(&session, from_server));
        scope.spawn(|| relay_errors(errors_from_server, on_stderr));
        let report = workspace.run(&server);
        // This closes the last copies of the server's ends of the pipes, so that the threads finish.
        drop(server);
        report
    });
    session.rounds().abandon_all(guard);
    report
}

fn stop_if_cancelled(workspace: &Workspace, guard: &Guard, destination: &Destination) {
    if let Destination::Stage(stage) = destination
        && guard.is_cancelled()
    {
        // If the run has not begun yet, the next look tries again. Its own report has the result.
        let _ = workspace.stop(stage);
    }
}

/// The revision that the client asks for holds until the server has answered, which a batch may not wait for.
fn note_revision(session: &Session, incoming: &Incoming) {
    if let Incoming::Request(request, _) = incoming
        && request.method == "initialize"
        && let Some(Value::String(revision)) = request.params.get("protocolVersion")
    {
        session.client.set_revision(revision);
    }
}

fn pipe() -> Result<(PipeReader, PipeWriter), Error> {
    io::pipe()
        .map_err(|error| Error::refused(format!("cannot make a pipe: {error}"), "close some files"))
}

fn relay_errors(errors: PipeReader, mut on_stderr: impl FnMut(&[u8])) {
    // A line that is too long is left out. Nothing depends on this stream, and nobody would read it.
    for line in LineReader::new(errors).flatten() {
        on_stderr(&line);
    }
}
