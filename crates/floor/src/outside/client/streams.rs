//! Deciding what a joined command gets in the place of each of its client's streams.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::fs::{FileType, Stat, fstat, makedev};
use rustix::io::Errno;
use rustix::termios::isatty;

use super::input::InputRelay;
use super::output::{OutputRelay, Sink};
use crate::outside::capture;
use crate::pipes::is_unnamed_pipe;

/// The command's three streams. `None` stands for the sandbox's own `/dev/null`.
pub(super) type CommandsEnds = [Option<OwnedFd>; 3];

/// The client's side of the streams that are relayed through pipes.
#[derive(Default)]
pub(super) struct Relays<'a> {
    pub(super) stdin: Option<InputRelay<'a>>,
    pub(super) stdout: Option<OutputRelay<'a>>,
    pub(super) stderr: Option<OutputRelay<'a>>,
}

impl<'a> Relays<'a> {
    /// Gives the command `input`, and keeps up to `limit` bytes of its output and of its errors.
    pub(super) fn in_memory(
        input: Option<&[u8]>,
        limit: usize,
    ) -> io::Result<(Self, CommandsEnds)> {
        let input = input.map(capture::sealed_input).transpose()?;
        let (stdout, output) = OutputRelay::open(Sink::Memory(limit))?;
        let (stderr, errors) = OutputRelay::open(Sink::Memory(limit))?;
        let relays = Self { stdin: None, stdout: Some(stdout), stderr: Some(stderr) };
        Ok((relays, [input, Some(output), Some(errors)]))
    }

    /// Connects the command to these descriptors 0, 1 and 2. A terminal is passed on as it is, for
    /// the session leader to replace by a pty.
    pub(super) fn to(streams: [BorrowedFd<'a>; 3]) -> io::Result<(Self, CommandsEnds)> {
        let [stdin, stdout, stderr] = streams;
        let mut relays = Self::default();
        let input = connect_input(stdin, &mut relays.stdin)?;
        let output = connect_output(stdout, &mut relays.stdout)?;

        // After `2>&1`, only one pipe keeps the two in the order in which they were written.
        let errors = if is_same_file(&fstat(stdout)?, &fstat(stderr)?) {
            output.as_ref().map(OwnedFd::try_clone).transpose()?
        } else {
            connect_output(stderr, &mut relays.stderr)?
        };
        Ok((relays, [input, output, errors]))
    }

    pub(super) fn outputs(&mut self) -> impl Iterator<Item = &mut OutputRelay<'a>> {
        self.stdout.iter_mut().chain(&mut self.stderr)
    }
}

fn connect_input<'a>(
    stream: BorrowedFd<'a>,
    relay: &mut Option<InputRelay<'a>>,
) -> io::Result<Option<OwnedFd>> {
    let stat = stat_unless_folder(stream)?;
    if is_null(&stat) {
        return Ok(None);
    }
    // What a relay read ahead from these could not be given back, and none is a file of the user's.
    let is_socket = FileType::from_raw_mode(stat.st_mode).is_socket();
    let is_pipe = is_unnamed_pipe(stream)?;
    if is_socket || is_pipe || isatty(stream) {
        return Ok(Some(stream.try_clone_to_owned()?));
    }

    let (opened, commands_end) = InputRelay::open(stream)?;
    *relay = Some(opened);
    Ok(Some(commands_end))
}

fn connect_output<'a>(
    stream: BorrowedFd<'a>,
    relay: &mut Option<OutputRelay<'a>>,
) -> io::Result<Option<OwnedFd>> {
    let stat = stat_unless_folder(stream)?;
    if is_null(&stat) {
        return Ok(None);
    }
    if isatty(stream) {
        return Ok(Some(stream.try_clone_to_owned()?));
    }

    let is_file = FileType::from_raw_mode(stat.st_mode).is_file();
    let sink = if is_file { Sink::File(stream) } else { Sink::Stream(stream) };
    let (opened, commands_end) = OutputRelay::open(sink)?;
    *relay = Some(opened);
    Ok(Some(commands_end))
}

/// A folder is refused, as it is for a sandbox's first command.
fn stat_unless_folder(stream: BorrowedFd) -> Result<Stat, Errno> {
    let stat = fstat(stream)?;
    if FileType::from_raw_mode(stat.st_mode).is_dir() { Err(Errno::ISDIR) } else { Ok(stat) }
}

/// An empty pipe would not do for `/dev/null`: programs such as ripgrep search a pipe that they are given.
fn is_null(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode).is_char_device() && stat.st_rdev == makedev(1, 3)
}

fn is_same_file(one: &Stat, other: &Stat) -> bool {
    one.st_dev == other.st_dev && one.st_ino == other.st_ino
}
