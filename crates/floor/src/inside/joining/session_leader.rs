//! The parent of one joined command. It does for that command what the init process does for the first.
//!
//! The command needs a session of its own, to have a terminal of its own. It cannot lead that session
//! itself, since the kernel ignores Ctrl-Z for a job that has no parent in its session. A harness's
//! command has no terminal and no Ctrl-Z, so it does lead its session, and its parent can serve the next.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process_group, setsid, waitpid};

use super::{block_signals, files, release_streams};
use crate::error::{Error, Step};
use crate::inside::command::execute;
use crate::inside::job_control;
use crate::ipc::descriptors::{IncomingFds, OutgoingFds};
use crate::ipc::joining::{
    ClientReply, ClientRequest, ClientStreams, ClientTerminal, Join, Joins, Report, Reports,
    ToClient,
};
use crate::ipc::messages::Control;
use crate::outcome::End;
use crate::pipes::Pipe;
use crate::plan::{Command, FloorKind};
use crate::poll::{self, Interest};
use crate::procfs;
use crate::stdio::StandardStream;
use crate::sys::fork::fork_helper;
use crate::sys::signals::{self, FORWARDED_SIGNALS, SignalQueue};
use crate::terminal::pty::{Pty, PtyEnds};
use crate::terminal::settings::TerminalSettings;

const START_STEP: &str = "start a process in the run";

/// What a session leader has to know of its sandbox.
#[derive(Clone, Copy)]
pub(super) struct Surroundings {
    pub(super) init: Pid,
    pub(super) floor: FloorKind,
}

/// Takes the next request to join, and returns the channel for its session leader.
pub(super) fn receive_join(joins: &Joins) -> io::Result<Reports> {
    let (Join(reports), mut fds) = joins.receive()?.ok_or(Errno::PIPE)?;
    Ok(fds.take(&reports)?.into())
}

/// Forks a session leader, which takes its order from `reports`, and reports there.
pub(super) fn fork(reports: &Reports, surroundings: Surroundings) {
    let forked = fork_helper(reports.as_fd(), || run(reports, surroundings));
    if let Err(error) = forked {
        reports.send(&Some(Report::Failed(Error::in_step(START_STEP, error))));
    }
}

/// The life of a session leader, from its fork to the end of what its last command leaves behind.
fn run(reports: &Reports, surroundings: Surroundings) {
    let signals = match become_leader() {
        Ok(signals) => signals,
        Err(error) => {
            return reports.send(&Some(Report::Failed(Error::in_step(START_STEP, error))));
        }
    };
    while serve_order(reports, surroundings, &signals) {
        reports.send(&None);
    }
}

fn become_leader() -> io::Result<SignalQueue> {
    let signals = block_signals()?;
    setsid()?;
    rustix::thread::set_name(c"hardpan-exec")?;
    Ok(signals)
}

/// Serves one command. Returns whether another may follow.
fn serve_order(reports: &Reports, surroundings: Surroundings, signals: &SignalQueue) -> bool {
    let mut session = match Session::start(reports, surroundings, signals) {
        Ok(Some(session)) => session,
        Ok(None) => {
            reports.send(&Some(Report::CutShort));
            return false;
        }
        Err(error) => {
            reports.send(&Some(Report::Failed(error)));
            return false;
        }
    };

    let report = session.serve().unwrap_or_else(|error| {
        session.kill_job();
        Report::Failed(Error::lost(error))
    });
    let may_go_on = !session.is_job && matches!(report, Report::Ended(_));
    reports.send(&Some(report));

    // After an error here, leftover processes only find that nobody reads their output.
    let leftovers = session.let_client_go().unwrap_or_default();
    if leftovers.is_empty() {
        return may_go_on;
    }
    // So that they get neither SIGPIPE nor a full pipe. An error is as harmless as above.
    let _ = discard_until_closed(leftovers);
    false
}

/// A joined command that has started.
struct Session<'a> {
    /// The channel to the client, until that is gone.
    client: Option<ToClient>,
    /// The command, which leads a process group with this id.
    command: Pid,
    pty: Option<Pty>,
    /// Whether it is in this process's session. Otherwise it leads its own.
    is_job: bool,
    signals: &'a SignalQueue,
    init: Pid,
    /// Whether the init process has begun to end the sandbox.
    is_cut_short: bool,
    /// Whether the command has been killed because its own time was up.
    has_timed_out: bool,
}

impl<'a> Session<'a> {
    /// Waits for the order, and starts its command. Returns `None` if the sandbox begins to end first.
    fn start(
        reports: &Reports,
        surroundings: Surroundings,
        signals: &'a SignalQueue,
    ) -> Result<Option<Self>, Error> {
        let init = surroundings.init;
        if !wait_for_order(reports, signals, init).step(START_STEP)? {
            return Ok(None);
        }
        let received = reports.receive().step(START_STEP)?;
        let (order, mut fds) = received.ok_or(Errno::PIPE).step(START_STEP)?;
        let client = ToClient::from(fds.take(&order.client).step(START_STEP)?);
        let Taken { mut pty, pipes, is_job } =
            take_streams(&client, surroundings.floor).step("take the command's streams")?;

        // This process's copies of the pipes close on return, so that each ends with the command's.
        let ordered = Command { pipes, leads_session: !is_job, ..order.command.into_owned() };
        let command = match ordered.operation {
            Some(operation) => files::start(operation, &ordered)?,
            None => execute(&ordered, pty.as_ref().and_then(Pty::foreground_from_start))?,
        };

        let pty_leader = pty.as_mut().and_then(Pty::take_leader);
        let mut fds = OutgoingFds::default();
        let spawned = ClientReply::Spawned { pty_leader: fds.add_optional(pty_leader.as_ref()) };
        client.send_with(&spawned, &fds);

        Ok(Some(Self {
            client: Some(client),
            command,
            pty,
            is_job,
            signals,
            init,
            is_cut_short: false,
            has_timed_out: false,
        }))
    }

    /// Serves the client until the command ends.
    fn serve(&mut self) -> io::Result<Report> {
        release_streams()?;
        loop {
            let interests = [
                Interest::Read(self.signals.as_fd()),
                Interest::read_if_some(self.client.as_ref()),
            ];
            let [has_signal, has_request] = poll::wait(interests, None)?;
            if has_request {
                self.serve_request();
            }
            if has_signal && let Some(report) = self.check_command()? {
                return Ok(report);
            }
        }
    }

    fn serve_request(&mut self) {
        let Some(client) = &self.client else { return };
        match client.receive() {
            Ok(Some((ClientRequest::Control(control), _))) => {
                // This fails only if the command has just ended, or its terminal has hung up.
                let _ = job_control::apply(control, self.command, self.pty.as_ref());
            }
            Ok(Some((ClientRequest::KillSession { has_timed_out }, _))) => {
                self.has_timed_out = has_timed_out;
                self.kill_job();
                kill_rest_of_session(if self.is_job { getpid() } else { self.command });
            }
            // Nothing else is due now, so the client has died or is of no more use.
            _ => {
                self.kill_job();
                self.lose_client();
            }
        }
    }

    fn kill_job(&self) {
        // Each of these fails if its group has no member left.
        let kill = Control::SignalJob(Signal::KILL.as_raw());
        let _ = job_control::apply(kill, self.command, self.pty.as_ref());
        let _ = kill_process_group(self.command, Signal::KILL);
    }

    fn lose_client(&mut self) {
        self.client = None;
        // A client that was killed has left its terminal in raw mode.
        if let Some(pty) = &self.pty {
            pty.restore_callers_terminal();
        }
    }

    /// Tells the client if the command has stopped. Returns the report if it has ended.
    fn check_command(&mut self) -> io::Result<Option<Report>> {
        // Emptying the queue first means that no SIGCHLD is missed.
        self.read_signals();
        let changed = waitpid(Some(self.command), WaitOptions::NOHANG | WaitOptions::UNTRACED)?;
        let Some((_, status)) = changed else { return Ok(None) };

        if let Some(signal) = status.stopping_signal() {
            if let Some(client) = &self.client {
                client.send(&ClientReply::Stopped(signal));
            }
            return Ok(None);
        }

        // The init process signals a parent before its child, so its SIGTERM is here by now. A command
        // may catch that signal and exit with 0, and has still been cut short.
        self.read_signals();
        if self.is_cut_short {
            return Ok(Some(Report::CutShort));
        }
        let end = if self.has_timed_out { End::TimedOut } else { job_control::end_of(status) };
        Ok(Some(Report::Ended(end)))
    }

    fn read_signals(&mut self) {
        self.is_cut_short |= is_told_to_end(self.signals, self.init);
    }

    /// Tells the client of the end. Returns the outputs that leftover processes still have open.
    ///
    /// The pty's output ends only once this process has closed the follower too, as it does here.
    fn let_client_go(mut self) -> io::Result<Vec<OwnedFd>> {
        if let Some(pty) = &self.pty {
            pty.take_back();
        }
        let Some(client) = self.client.take() else { return Ok(Vec::new()) };
        client.send(&ClientReply::Ended);

        loop {
            match client.receive()? {
                Some((ClientRequest::Discard(outputs), mut fds)) => {
                    return fds.take_all(&outputs);
                }
                Some(_too_late) => {}
                None => {
                    self.lose_client();
                    return Ok(Vec::new());
                }
            }
        }
    }
}

/// Kills each process group of `session` but its leader's. Programs such as `timeout` leave their parent's.
fn kill_rest_of_session(session: Pid) {
    for pid in procfs::all_processes() {
        let Some(stat) = procfs::stat_if_readable(pid) else { continue };
        let group = stat.group.and_then(|group| Pid::from_raw(group.cast_signed()));
        if stat.session == Some(procfs::number_of(session))
            && let Some(group) = group.filter(|&group| group != session)
        {
            // This also reaches a child that is being born. It fails if the group has no member left.
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

/// Returns `true` once `reports` can be read, or `false` if the sandbox begins to end.
fn wait_for_order(reports: &Reports, signals: &SignalQueue, init: Pid) -> io::Result<bool> {
    loop {
        let interests = [Interest::Read(signals.as_fd()), Interest::Read(reports.as_fd())];
        let [has_signal, has_order] = poll::wait(interests, None)?;
        if has_signal && is_told_to_end(signals, init) {
            return Ok(false);
        }
        if has_order {
            return Ok(true);
        }
    }
}

/// Empties the queue, and returns whether it had a SIGTERM from the `init` process.
fn is_told_to_end(signals: &SignalQueue, init: Pid) -> bool {
    let mut is_told = false;
    while let Some((signal, sender)) = signals.next_with_sender() {
        is_told |= signal == Signal::TERM && sender == Some(init);
    }
    is_told
}

/// What a client has given, besides the standard streams.
struct Taken {
    pty: Option<Pty>,
    pipes: Vec<Pipe>,
    is_job: bool,
}

/// Makes the client's streams this process's own, with a new pty in the place of a terminal.
fn take_streams(client: &ToClient, floor: FloorKind) -> io::Result<Taken> {
    let (request, mut fds) = client.receive()?.ok_or(Errno::PIPE)?;
    let ClientRequest::Streams(ClientStreams { streams, terminal, is_job, pipes, ignored_signals }) =
        request
    else {
        return Err(Errno::PROTO.into());
    };

    for (stream, given) in StandardStream::ALL.into_iter().zip(&streams) {
        let file = match given {
            Some(given) => fds.take(given)?,
            None => rustix::fs::open("/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?,
        };
        stream.replace(file)?;
    }
    // Otherwise a run that was started in the background would leave every command deaf to Ctrl-C.
    for signal in FORWARDED_SIGNALS {
        signals::set_ignored(signal, ignored_signals.contains(&signal.as_raw()));
    }
    let pty = terminal.map(|terminal| make_pty(&terminal, &mut fds, floor)).transpose()?;
    Ok(Taken { pty, pipes: fds.take_pipes(&pipes)?, is_job })
}

fn make_pty(terminal: &ClientTerminal, fds: &mut IncomingFds, floor: FloorKind) -> io::Result<Pty> {
    let ends = match floor {
        FloorKind::Namespaces => PtyEnds::open()?,
        // Landlock keeps this process from the host's devpts, which has the user's other terminals.
        FloorKind::Landlock => PtyEnds {
            leader: fds.take(&terminal.spare_leader)?,
            follower: fds.take(&terminal.spare_follower)?,
        },
    };
    Pty::from_ends(ends, &TerminalSettings::of_client(terminal.usage)?)
}

/// Reads and drops all that comes from `outputs`, which are at most two pipes and a pty's leader.
fn discard_until_closed(mut outputs: Vec<OwnedFd>) -> io::Result<()> {
    while !outputs.is_empty() {
        let interests = [0, 1, 2].map(|index| Interest::read_if_some(outputs.get(index)));
        let is_ready = poll::wait(interests, None)?;
        // From the back, so that a removal moves none that is still to be read.
        for index in (0..outputs.len().min(is_ready.len())).rev() {
            if is_ready[index] && !discard_some(&outputs[index]) {
                outputs.remove(index);
            }
        }
    }
    Ok(())
}

/// Reads once. Returns whether more may come.
fn discard_some(output: &OwnedFd) -> bool {
    match rustix::io::read(output, &mut [0; 16 * 1024]) {
        Ok(1..) | Err(Errno::AGAIN | Errno::INTR) => true,
        // A pty's leader answers EIO where a pipe has its end.
        Ok(0) | Err(_) => false,
    }
}
