//! The init process's part in joins: who answers them, and when that ends.

use std::io;
use std::os::fd::AsFd;

use rustix::process::{Pid, Signal, WaitStatus, getpid, kill_process};

use super::session_leader::{self, Surroundings};
use super::spawner;
use crate::ipc::joining::{Joins, Report};
use crate::plan::FloorKind;
use crate::poll::Interest;

/// The init process's end of the channel for joins.
pub(crate) struct JoinServer {
    joins: Joins,
    surroundings: Surroundings,
    state: State,
    /// Whether the first command has ended, so that the sandbox is about to.
    is_too_late: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Nobody reads the channel: the first command has yet to start, or the sandbox is ending.
    Closed,
    /// The init process forks the session leaders.
    Forking,
    /// This spawner forks them.
    Delegated(Pid),
    /// The spawner is gone, and the init process has to refuse.
    NoSpawner,
}

impl JoinServer {
    pub(crate) fn new(joins: Joins, floor: FloorKind) -> Self {
        let surroundings = Surroundings { init: getpid(), floor };
        Self { joins, surroundings, state: State::Closed, is_too_late: false }
    }

    /// Has the init process fork the session leaders. It must be confined as the first command is.
    pub(crate) fn open(&mut self) {
        self.state = State::Forking;
    }

    /// Leaves the joins to a spawner, which gets the restrictions of the calling thread.
    pub(crate) fn open_with_spawner(&mut self) -> io::Result<()> {
        self.state = State::Delegated(spawner::fork(&self.joins, self.surroundings)?);
        Ok(())
    }

    /// Takes an opening back, after the first command has failed to start. Another may follow it.
    pub(crate) fn undo_open(&mut self) {
        self.kill_spawner();
        self.state = State::Closed;
    }

    pub(crate) fn has_lost_spawner(&self) -> bool {
        self.state == State::NoSpawner
    }

    pub(crate) fn interest(&self) -> Interest<'_> {
        match self.state {
            State::Forking | State::NoSpawner => Interest::Read(self.joins.as_fd()),
            State::Closed | State::Delegated(_) => Interest::Nothing,
        }
    }

    /// Answers one request to join.
    pub(crate) fn serve_request(&mut self) {
        let Ok(reports) = session_leader::receive_join(&self.joins) else {
            // A channel that has ended is always readable. The sandbox goes on without it.
            self.close();
            return;
        };
        if self.is_too_late {
            reports.send(&Some(Report::CutShort));
        } else if self.state == State::Forking {
            session_leader::fork(&reports, self.surroundings);
        } else {
            reports.send(&Some(Report::NoSpawner));
        }
    }

    /// Takes note of a child that has stopped or ended, which may be the spawner.
    pub(crate) fn note_status(&mut self, pid: Pid, status: WaitStatus) {
        if self.state != State::Delegated(pid) {
            return;
        }
        if status.stopped() {
            // A child that has not been reaped can always be signalled.
            let _ = kill_process(pid, Signal::CONT);
        } else {
            self.state = State::NoSpawner;
        }
    }

    /// Starts no more commands. Those that are running may still end by themselves.
    pub(crate) fn refuse_more(&mut self) {
        self.is_too_late = true;
        self.kill_spawner();
    }

    fn kill_spawner(&self) {
        if let State::Delegated(spawner) = self.state {
            // A child that has not been reaped can always be signalled.
            let _ = kill_process(spawner, Signal::KILL);
        }
    }

    /// Tells the caller that the sandbox is ending. Call this before its processes are signalled.
    pub(crate) fn close(&mut self) {
        self.joins.shut_down();
        self.refuse_more();
        self.state = State::Closed;
    }
}
