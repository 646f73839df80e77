//! Reading a secret's value, outside the run. No error here has any of what was read.

use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use hardpan_envelope::{Error, Secret, SecretCommand, SecretSource, decode};
use hardpan_host::{Host, read_start};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, PidfdFlags, pidfd_open};

/// A shorter value would turn up by chance in what servers send, and be replaced there.
const SHORTEST_VALUE: usize = 8;
/// Servers take no longer header.
const LONGEST_VALUE: usize = 8 * 1024;
/// This leaves room for UTF-16, and shows whether there was more.
const MOST_READ: usize = 4 * LONGEST_VALUE;
/// A password manager may be waiting for its user.
const TIME_FOR_COMMAND: Duration = Duration::from_secs(60);

/// The value that `secret` has now.
pub(super) fn fetch(secret: &Secret, host: &Host) -> Result<String, Error> {
    let name = &secret.name;
    let refuse = |cause: String, hint: &str| {
        Error::new(format!("the secret {name} {cause}"), hint).at(&secret.origin)
    };
    let bytes = match &secret.source {
        SecretSource::Variable => {
            let hint =
                format!("export {name}, or give it a `command` or a `file` in `[secrets.{name}]`");
            let value =
                host.variable(name).ok_or_else(|| refuse("is not set".to_owned(), &hint))?;
            value.as_bytes().to_vec()
        }
        SecretSource::File(path) => read_start(path, MOST_READ).map_err(|error| {
            refuse(format!("cannot be read from {}: {error}", path.display()), "correct its `file`")
        })?,
        SecretSource::Command(command) => output_of(command, host).map_err(|error| {
            let hint = "run that command yourself to see why. hardpan keeps none of its output, and starts it with no shell";
            refuse(format!("did not come from `{}`: {error}", command.words[0]), hint)
        })?,
    };
    value_in(&bytes).map_err(|cause| refuse(cause, "give it the token alone, on one line"))
}

/// The value in `bytes`, without the line ending or byte order mark that it was saved with.
fn value_in(bytes: &[u8]) -> Result<String, String> {
    let too_long = || format!("has over {LONGEST_VALUE} characters");
    if bytes.len() >= MOST_READ {
        return Err(too_long());
    }
    let text = decode(bytes).map_err(|_| "is not text")?;
    let value = text.trim();
    if !value.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') {
        return Err("has several lines, or characters that no header can have".to_owned());
    }
    match value.len() {
        0 => Err("is empty".to_owned()),
        1..SHORTEST_VALUE => Err(format!("has fewer than {SHORTEST_VALUE} characters")),
        SHORTEST_VALUE..=LONGEST_VALUE => Ok(value.to_owned()),
        _ => Err(too_long()),
    }
}

/// What a command prints. Its errors are dropped, since they could quote the value. One that has to ask
/// its user does so on `/dev/tty`.
fn output_of(command: &SecretCommand, host: &Host) -> io::Result<Vec<u8>> {
    let (program, arguments) = command.words.split_first().expect("a command has a program");
    let mut child = Command::new(program)
        .args(arguments)
        .current_dir(&command.folder)
        .env_clear()
        .envs(&host.variables)
        .env("PWD", &command.folder)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;

    let output = read_until_exit(&mut child);
    if output.is_err() {
        child.kill()?;
    }
    let status = child.wait()?;
    let output = output?;
    if status.success() {
        Ok(output)
    } else {
        Err(io::Error::other(format!("it ended with {status}")))
    }
}

/// Reads until the command exits. It may leave an agent behind, which keeps the pipe open.
fn read_until_exit(child: &mut Child) -> io::Result<Vec<u8>> {
    let exit = pidfd_open(Pid::from_child(child), PidfdFlags::empty())?;
    let mut pipe = child.stdout.take().expect("its output is piped");
    let deadline = Instant::now() + TIME_FOR_COMMAND;
    let mut output = Vec::new();
    let mut is_pipe_open = true;

    while output.len() < MOST_READ {
        let mut polled = vec![PollFd::new(&exit, PollFlags::IN)];
        if is_pipe_open {
            polled.push(PollFd::new(&pipe, PollFlags::IN));
        }
        let left = deadline.saturating_duration_since(Instant::now());
        let left = Timespec::try_from(left).map_err(io::Error::other)?;
        if retry_on_intr(|| poll(&mut polled, Some(&left)))? == 0 {
            return Err(io::Error::other(format!("it took over {TIME_FOR_COMMAND:?}")));
        }
        let has_output = polled.get(1).is_some_and(|pipe| !pipe.revents().is_empty());
        if !has_output {
            return Ok(output);
        }

        let mut buffer = [0; 4096];
        let length = pipe.read(&mut buffer)?;
        output.extend(&buffer[..length]);
        is_pipe_open = length > 0;
    }
    Err(io::Error::other(format!("it printed over {LONGEST_VALUE} characters")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_reads_the_same_however_it_was_saved() {
        let utf16: Vec<u8> =
            "\u{feff}dummy-key\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [b"dummy-key", &b"\xef\xbb\xbfdummy-key\r\n"[..], b" dummy-key\n\n", &utf16] {
            assert_eq!(value_in(saved).unwrap(), "dummy-key");
        }
    }

    #[test]
    fn a_value_that_no_header_could_carry_is_refused() {
        assert!(value_in(&[b'a'; LONGEST_VALUE]).is_ok());
        for saved in [
            &b"\n"[..],
            b"7-bytes",
            b"dummy-key\nHost: other",
            b"dummy\0key",
            &[b'a'; LONGEST_VALUE + 1],
        ] {
            assert!(value_in(saved).is_err(), "{:.20}", saved.escape_ascii().to_string());
        }
    }
}
