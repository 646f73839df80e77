//! `exec`: a command, from its parameters to its end.

use std::io;
use std::sync::Arc;
use std::thread::{Builder, scope};

use hardpan::json;
use hardpan::protocol::rpc::commands::{self as rpc, Ended, Stream};
use hardpan::protocol::rpc::{Bytes, Notification, RequestId};
use hardpan::run::{self, Exec, ExecReport};

use super::LARGEST_DATA;
use super::in_flight::Work;
use super::reply::{Failure, notify};
use super::sandboxes::Sandbox;
use super::streams::Streams;
use crate::wire::LineWriter;

const DEFAULT_MAX_OUTPUT: usize = 16 << 20;

/// Runs a command whose input and output are all in the request and its answer.
pub(super) fn exec(
    sandbox: &Sandbox,
    mut params: rpc::Exec,
    work: &Work,
) -> Result<Ended, Failure> {
    let most_output = params.max_output.unwrap_or(DEFAULT_MAX_OUTPUT);
    if most_output > LARGEST_DATA {
        let reason = format!("`max_output` is at most {} MiB; stream more", LARGEST_DATA >> 20);
        return Err(Failure::bad_params(reason));
    }
    let streams = match params.input.take() {
        Some(Bytes(input)) => run::Streams::Piped { input, most_output },
        None => run::Streams::Captured(most_output),
    };
    let exec = command_of(sandbox, params, streams, work)?;
    Ok(ended(sandbox.workspace.exec(&exec)?))
}

/// Runs the command of the request `id`, whose input and output go through `streams`.
pub(super) fn exec_streamed(
    sandbox: &Sandbox,
    params: rpc::Exec,
    work: &Work,
    id: &RequestId,
    output: &LineWriter,
) -> Result<Ended, Failure> {
    let streams = work.streams.as_ref().expect("a streamed command has them from its arrival");
    if params.input.is_some() || params.max_output.is_some() {
        return Err(Failure::bad_params("a streamed command has no `input` or `max_output`"));
    }
    let send = |stream, data| {
        notify(output, &Notification::Output { request: id.clone(), stream, data: Bytes(data) });
    };
    let mut report = with_pipes(streams, &send, |pipes| {
        let exec = command_of(sandbox, params, pipes, work)?;
        let on_start = || notify(output, &Notification::Started { request: id.clone() });
        Ok(sandbox.workspace.exec_with(&exec, on_start)?)
    })?;

    let rests = [(Stream::Stdout, &mut report.stdout), (Stream::Stderr, &mut report.stderr)];
    for (stream, rest) in rests {
        if !rest.bytes.is_empty() {
            streams.wait_for_window(stream);
            send(stream, std::mem::take(&mut rest.bytes));
        }
    }
    Ok(ended(report))
}

/// Calls `run` with three pipes, each of which a thread serves until it returns.
fn with_pipes(
    streams: &Streams,
    send: &(impl Fn(Stream, Vec<u8>) + Sync),
    run: impl FnOnce(run::Streams) -> Result<ExecReport, Failure>,
) -> Result<ExecReport, Failure> {
    let (stdin, feeding) = io::pipe()?;
    let (from_stdout, stdout) = io::pipe()?;
    let (from_stderr, stderr) = io::pipe()?;
    let (ended, running) = io::pipe()?;
    let pipes = run::Streams::Followed(Arc::new([stdin.into(), stdout.into(), stderr.into()]));

    scope(|scope| {
        let start_and_run = || {
            Builder::new().spawn_scoped(scope, || streams.feed(feeding, &ended))?;
            for (stream, pipe) in [(Stream::Stdout, from_stdout), (Stream::Stderr, from_stderr)] {
                let drain = move || streams.drain(stream, pipe, |data| send(stream, data));
                Builder::new().spawn_scoped(scope, drain)?;
            }
            run(pipes)
        };
        let result = start_and_run();
        // The pipes have been closed by now, so after these steps no thread has anything to wait for.
        drop(running);
        streams.end();
        result
    })
}

fn command_of(
    sandbox: &Sandbox,
    params: rpc::Exec,
    streams: run::Streams,
    work: &Work,
) -> Result<Exec, Failure> {
    if params.command.is_empty() {
        return Err(Failure::bad_params("`command` is empty"));
    }
    let mut exec = Exec::new(params.command);
    exec.stage = sandbox.stage.clone();
    exec.streams = streams;
    exec.folder = params.cwd;
    exec.variables =
        params.env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
    exec.timeout = params.timeout.map(|seconds| seconds.0);
    exec.signaller = Some(work.signaller()?);
    Ok(exec)
}

fn ended(report: ExecReport) -> Ended {
    Ended {
        exit_code: report.exit_code(),
        outcome: json::end(report.end),
        timed_out: report.has_timed_out,
        truncated: report.stdout.is_cut || report.stderr.is_cut,
        stdout: Bytes(report.stdout.bytes),
        stderr: Bytes(report.stderr.bytes),
        receipt: report.receipt,
    }
}
