//! The broker's side inside the run.

use std::io::{self, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use super::messages::{Answer, Request};
use crate::calls::{Call, Called, Tool};
use crate::inside::BROKER_IN_RUN;
use crate::{Error, ErrorKind};

/// How often a call that waits for its answer looks whether it has been cancelled.
const CHECK_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 25_000_000 };

pub(crate) fn tools() -> Result<Vec<Tool>, Error> {
    match ask(&Request::Tools {}, &|| false)?.0 {
        Answer::Tools(tools) => Ok(tools.into_iter().map(Into::into).collect()),
        other => Err(error_in(other)),
    }
}

pub(crate) fn dry_run(call: &Call) -> Result<bool, Error> {
    match ask(&Request::DryRun(call.into()), &|| false)?.0 {
        Answer::Allowed { has_command } => Ok(has_command),
        other => Err(error_in(other)),
    }
}

/// Makes a call. Once it `is_cancelled`, this still waits to hear whether that came in time.
pub(crate) fn call(call: &Call, is_cancelled: &dyn Fn() -> bool) -> Result<Called, Error> {
    match ask(&Request::Call(call.into()), is_cancelled)? {
        (Answer::Called(result), mut rest) => result.into_called(&mut rest).map_err(lost),
        (other, _) => Err(error_in(other)),
    }
}

/// Returns the answer, and the stream that has whatever follows it.
fn ask(
    request: &Request,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<(Answer, BufReader<UnixStream>), Error> {
    let line = request.to_line()?;
    let mut stream = UnixStream::connect(BROKER_IN_RUN).map_err(|error| {
        let message = format!("this is inside a run that cannot reach the tools: {error}");
        Error::refused(message, "the user can start the run with `--tools`")
    })?;
    // The broker stops reading a request that is too large, and its answer says so.
    let _ = stream.write_all(&line);

    wait_for_answer(&stream, is_cancelled).map_err(lost)?;
    let mut input = BufReader::new(stream);
    let answer = Answer::read(&mut input).map_err(lost)?;
    Ok((answer, input))
}

fn wait_for_answer(stream: &UnixStream, is_cancelled: &dyn Fn() -> bool) -> io::Result<()> {
    while !is_cancelled() {
        let polled = &mut [PollFd::new(stream, PollFlags::IN)];
        if retry_on_intr(|| poll(polled, Some(&CHECK_INTERVAL)))? > 0 {
            return Ok(());
        }
    }
    stream.shutdown(Shutdown::Write)
}

fn error_in(answer: Answer) -> Error {
    match answer {
        Answer::Refused(refusal) => refusal.into(),
        Answer::Tools(_) | Answer::Allowed { .. } | Answer::Called(_) => {
            lost(io::Error::other("it has answered another question"))
        }
    }
}

#[expect(clippy::needless_pass_by_value, reason = "it is passed to `map_err`")]
fn lost(error: io::Error) -> Error {
    let message = format!("the broker has not said what became of the call: {error}");
    Error::new(
        ErrorKind::Unfinished,
        message,
        "outside the run, `hardpan receipts` shows the call's outcome",
    )
}
