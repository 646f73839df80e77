//! The client's event loop, from its first message to the command's end.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::io::Errno;
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::isatty;

use super::controls::{Controls, Watch};
use super::input::InputRelay;
use super::output::OutputRelay;
use super::streams::{CommandsEnds, Relays};
use crate::error::{Error, Step};
use crate::ipc::descriptors::OutgoingFds;
use crate::ipc::joining::{ClientReply, ClientRequest, ClientStreams, ClientTerminal, ToLeader};
use crate::outcome::Captured;
use crate::outside::foreground::Foreground;
use crate::outside::sandbox::Streams;
use crate::pipes::Pipe;
use crate::poll::{self, Interest};
use crate::sys::fork::SingleThreaded;
use crate::sys::signals::{self, FORWARDED_SIGNALS, SignalQueue};
use crate::terminal::pty::PtyEnds;
use crate::terminal::relay::{Relay, RelayEvents};
use crate::terminal::settings::TerminalSettings;

const STREAMS_STEP: &str = "pass on the standard streams";
const WATCH_STEP: &str = "watch the command";

/// The outside end of one joined command. Dropping this kills the command's job, and so does this
/// process's death.
pub struct Client<'a> {
    channel: ToLeader,
    relays: Relays<'a>,
    terminal: Option<TerminalSettings>,
    forwards_signals: bool,
    /// Whether its streams are [`Streams::Followed`].
    is_followed: bool,
}

/// What a client saw of its command. How that ended is for the sandbox's caller to say.
#[derive(Debug, Default)]
pub struct ClientOutcome {
    /// Whether the command is known to have been executed.
    pub has_started: bool,
    /// Whether it was killed because its time was up.
    pub has_timed_out: bool,
    /// Whether its session leader has failed to report a kill. The sandbox's caller is still waiting then.
    pub is_abandoned: bool,
    /// The standard output, if it was captured.
    pub stdout: Captured,
    /// The standard error, if it was captured.
    pub stderr: Captured,
}

impl<'a> Client<'a> {
    /// Makes the command's streams, and gives it `pipes` besides. Also returns the descriptor for
    /// [`PreparedJoin::run`](crate::PreparedJoin::run), of which this process must keep no copy.
    pub fn new(streams: Streams<'a>, pipes: &[Pipe]) -> Result<(Self, OwnedFd), Error> {
        let is_inherited = matches!(streams, Streams::Inherited);
        let terminal = if is_inherited { TerminalSettings::of_caller()? } else { None };
        let opened = match streams {
            Streams::Inherited => Relays::to([stdin(), stdout(), stderr()]),
            // No pty would take a terminal's place, so the command would hold the real one.
            Streams::Given(given) | Streams::Followed(given) if given.iter().any(isatty) => {
                Err(Errno::INVAL.into())
            }
            Streams::Given(given) | Streams::Followed(given) => Relays::to(given),
            Streams::Captured(limit) => Relays::in_memory(None, limit),
            Streams::Piped { input, most_output } => Relays::in_memory(Some(input), most_output),
        };
        let (relays, commands_ends) = opened.step(STREAMS_STEP)?;

        // A signal mask belongs to one thread, so with several, a signal could go to another.
        let forwards_signals = is_inherited && SingleThreaded::check().is_some();
        let (channel, leaders_end) = ToLeader::pair().step("make a socket")?;
        let is_followed = matches!(streams, Streams::Followed(_));
        let client = Self { channel, relays, terminal, forwards_signals, is_followed };
        client.send_streams(&commands_ends, pipes, is_inherited).step(STREAMS_STEP)?;
        Ok((client, leaders_end.into()))
    }

    /// Queues the first message, which the session leader finds when it starts.
    fn send_streams(
        &self,
        commands_ends: &CommandsEnds,
        pipes: &[Pipe],
        is_job: bool,
    ) -> io::Result<()> {
        let spare;
        let mut fds = OutgoingFds::default();
        let streams = commands_ends.each_ref().map(|end| fds.add_optional(end.as_ref()));
        let pipes = fds.add_pipes(pipes);

        let mut terminal = None;
        if let Some(settings) = &self.terminal {
            spare = PtyEnds::open()?;
            terminal = Some(ClientTerminal {
                usage: settings.usage(),
                spare_leader: fds.add(&spare.leader),
                spare_follower: fds.add(&spare.follower),
            });
        }

        let ignored = FORWARDED_SIGNALS.into_iter().filter(|&signal| signals::is_ignored(signal));
        let ignored_signals = ignored.map(rustix::process::Signal::as_raw).collect();
        let request = ClientRequest::Streams(ClientStreams {
            streams,
            terminal,
            is_job,
            pipes,
            ignored_signals,
        });
        self.channel.try_send_with(&request, &fds)
    }

    /// Serves the command until it ends, or is refused. Processes that it leaves behind are not
    /// waited for. After an error the command may have started. `on_start` is called once it has.
    pub fn wait(
        mut self,
        controls: Controls,
        on_start: impl FnOnce(),
    ) -> Result<ClientOutcome, Error> {
        let abandoned = ClientOutcome { is_abandoned: true, ..ClientOutcome::default() };
        let mut watch = Watch::begin(controls);
        if !watch.wait_for_reply(&self.channel).step(WATCH_STEP)? {
            return Ok(abandoned);
        }
        let first = self.channel.receive().step(WATCH_STEP)?;
        let Some((ClientReply::Spawned { pty_leader }, mut fds)) = first else {
            return Ok(ClientOutcome::default());
        };
        let pty_leader = fds.take_optional(pty_leader.as_ref()).step(WATCH_STEP)?;
        on_start();

        let pty_leader = match self.serve(pty_leader, &mut watch) {
            Err(error) if error.kind() == io::ErrorKind::TimedOut => return Ok(abandoned),
            served => served.step(WATCH_STEP)?,
        };
        let mut still_open = Vec::from_iter(pty_leader);
        for output in self.relays.outputs() {
            still_open.extend(output.take_rest().step(WATCH_STEP)?);
        }
        let mut fds = OutgoingFds::default();
        let discard =
            ClientRequest::Discard(still_open.iter().map(|output| fds.add(output)).collect());
        self.channel.send_with(&discard, &fds);

        Ok(ClientOutcome { has_timed_out: watch.has_timed_out, ..self.finish_streams()? })
    }

    /// Relays until the command has ended. Returns the pty's leader, with the terminal restored.
    fn serve(
        &mut self,
        pty_leader: Option<OwnedFd>,
        watch: &mut Watch,
    ) -> io::Result<Option<OwnedFd>> {
        // Until now a signal has ended this process, which may have been waiting for a run to start.
        let forwarded: &[_] = if self.forwards_signals { &FORWARDED_SIGNALS } else { &[] };
        let signals = SignalQueue::new(forwarded)?;

        let mut relay = None;
        if let (Some(terminal), Some(leader)) = (self.terminal.take(), pty_leader) {
            relay = Some(Relay::start(terminal, leader)?);
        }
        let mut foreground = Foreground {
            send: &|control| self.channel.send(&ClientRequest::Control(control)),
            signals: &signals,
            forwards_signals: self.forwards_signals,
            relay,
            is_suspending: false,
        };

        loop {
            let has_reply =
                wait_and_transfer(&self.channel, &mut foreground, &mut self.relays, watch)?;
            if !has_reply {
                if watch.has_given_up() {
                    return Err(io::ErrorKind::TimedOut.into());
                }
                watch.check_time(&self.channel);
                continue;
            }
            match self.channel.receive()? {
                Some((ClientReply::Stopped(signal), _)) => foreground.follow_stop(signal),
                Some((ClientReply::Spawned { .. }, _)) => return Err(Errno::PROTO.into()),
                Some((ClientReply::Ended, _)) | None => break,
            }
        }
        foreground.relay.take().map(Relay::leave).transpose()
    }

    /// Signals have their usual effect again here, so a reader that stalls cannot make this process deaf.
    fn finish_streams(mut self) -> Result<ClientOutcome, Error> {
        const OUTPUT_STEP: &str = "pass on the command's output";
        for output in self.relays.outputs() {
            if self.is_followed {
                output.keep_rest();
            }
            output.flush().step(OUTPUT_STEP)?;
        }
        if let Some(errno) = self.relays.outputs().find_map(|output| output.failure) {
            return Err(Error::in_step(OUTPUT_STEP, errno));
        }
        if let Some(input) = self.relays.stdin {
            input.finish().step("pass on the command's input")?;
        }

        let captured =
            |output: Option<OutputRelay>| output.map(|output| output.captured).unwrap_or_default();
        Ok(ClientOutcome {
            has_started: true,
            stdout: captured(self.relays.stdout),
            stderr: captured(self.relays.stderr),
            ..ClientOutcome::default()
        })
    }
}

/// Waits for something to do, and does it. Returns whether the session leader has a reply waiting.
fn wait_and_transfer(
    channel: &ToLeader,
    foreground: &mut Foreground,
    relays: &mut Relays,
    watch: &mut Watch,
) -> io::Result<bool> {
    let [keys, output, room] = foreground.terminal_interests();
    let interests = [
        Interest::Read(channel.as_fd()),
        Interest::Read(foreground.signals.as_fd()),
        relays.stdin.as_ref().map_or(Interest::Nothing, InputRelay::interest),
        relays.stdout.as_ref().map_or(Interest::Nothing, OutputRelay::interest),
        relays.stderr.as_ref().map_or(Interest::Nothing, OutputRelay::interest),
        keys,
        output,
        room,
        watch.interest(),
    ];
    let [reply, signal, stdin, stdout, stderr, keys, output, room, sent_signal] =
        poll::wait(interests, watch.deadline())?;

    if stdin && let Some(relay) = &mut relays.stdin {
        relay.transfer();
    }
    if stdout && let Some(relay) = &mut relays.stdout {
        relay.transfer();
    }
    if stderr && let Some(relay) = &mut relays.stderr {
        relay.transfer();
    }
    foreground.transfer(&RelayEvents { keys, output, room });
    if signal {
        foreground.forward_signal();
    }
    if sent_signal {
        watch.forward_signal(channel)?;
    }
    Ok(reply)
}
