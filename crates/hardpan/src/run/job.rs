//! What goes to the floor and what comes back, for a run, a tool's call or a gate's leg.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

use hardpan_egress::Interception;
use hardpan_envelope::Envelope;
use hardpan_floor::{Tmpfs, TracedAccess};
use hardpan_stage::Stage;
use hardpan_state::{Lock, SwitchHandle};
use hardpan_view::View;

use super::control::socket::ControlSocket;
use super::report::{Report, Started};
use super::request::Run;
use crate::broker::socket::BrokerSocket;
use crate::error::Error;

/// A command that has been allowed, and whose first receipt is written.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub(crate) run: &'a Run,
    /// A name that no other job has, for the folders that are made for it alone.
    pub(crate) name: &'a str,
    pub(crate) envelope: &'a Envelope,
    pub(crate) view: &'a View,
    /// Its secrets and its CA, if it has a secret or a request rule.
    pub(crate) interception: Option<&'a Arc<Interception>>,
    /// The kill switches that end it.
    pub(crate) switches: &'a [SwitchHandle],
    /// The number of its first receipt.
    pub(crate) receipt: u64,
    /// Whether hardpan made the command, for a call or a leg. The paths in it are then known to be
    /// paths, and it gets no cache layer that other runs have written to.
    pub(crate) is_made_by_hardpan: bool,
    /// Its control socket, if commands can join it. None can join a call or a leg.
    pub(crate) control: Option<&'a ControlSocket>,
    /// Its broker's socket, if its commands can make calls.
    pub(crate) broker: Option<&'a BrokerSocket>,
    /// What it begins with.
    pub(crate) first: First<'a>,
    /// What a gate wants to know of it, if it is a leg.
    pub(crate) leg: Option<LegWatch<'a>>,
}

/// What the floor is to notice of a gate's leg.
#[derive(Clone, Copy)]
pub(crate) struct LegWatch<'a> {
    /// The file of which to hash each version that the leg opens.
    pub(crate) subject: Option<&'a Path>,
    /// The file in which its sandbox notes when it begins and ends, even if hardpan has been killed.
    pub(crate) life_mark: Option<BorrowedFd<'a>>,
}

/// What a job's sandbox begins with.
#[derive(Clone, Copy)]
pub(crate) enum First<'a> {
    /// The command of its [`Run`], with which it ends.
    Command,
    /// Nothing. This is called once commands can join it.
    Nothing(&'a dyn Fn(&Started)),
}

/// A stage, and the lock that keeps every other process from it.
pub(crate) type LockedStage = (Stage, Lock);

/// What is left of a job once its stores are closed.
pub(crate) struct Executed<T> {
    /// What the caller took from the [`Finished`] job, or why it has none.
    pub(crate) result: Result<T, Error>,
    /// The job's stage, with its writes taken in. It comes back even if the job failed.
    pub(crate) stage: Result<Option<LockedStage>, Error>,
}

/// A job whose processes are all gone, and what it left. Dropping this drops what is in memory.
pub(crate) struct Finished {
    pub(crate) report: Report,
    /// Its private folders, and its writes if those were staged in memory.
    pub(crate) tmpfs: Tmpfs,
    /// The folder that took its staged writes.
    pub(crate) store: Option<OwnedFd>,
    /// Its private home, unless the envelope put something else there.
    pub(crate) home: Option<OwnedFd>,
    /// What was traced of it.
    pub(crate) accesses: Vec<TracedAccess>,
    /// The names of the processes that were told to end, such as at its time limit.
    pub(crate) terminated: Vec<String>,
}
