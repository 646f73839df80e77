//! What a caller asks of a run.

use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hardpan_envelope::Flags;
use hardpan_stage::StagingMethod;

use super::pipes::Pipes;
use crate::DEFAULT_STAGE;

/// A command, and how to run it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// The program and its arguments. If there are none, the user's shell is run.
    pub command: Vec<OsString>,
    /// What it adds to the envelope.
    pub flags: Flags,
    /// Where its writes go.
    pub destination: Destination,
    /// How to stage its writes, as `--staging` says. The default is an overlay wherever that works, and else a copy.
    pub way: Option<StagingMethod>,
    /// Whether it sees the live files as they were at its start, which takes a copy. Otherwise live
    /// edits flow in.
    pub is_frozen: bool,
    /// Where its standard streams lead.
    pub streams: Streams,
    /// The pipes that it gets besides. It has no other descriptor of this process's.
    pub pipes: Pipes,
    /// The folder that it starts in, if not the caller's.
    pub folder: Option<PathBuf>,
    /// Whether to note what it tries and is not given, for the report's
    /// [`hints`](super::Report::hints). That slows it down.
    pub explains: bool,
    /// For a run with no command: how long it stays up while no joined command is running. By default
    /// it stays up until it is stopped.
    pub idle_timeout: Option<Duration>,
    /// If this is set, a connection to an unlisted host waits this long for [`allow`](crate::Workspace::allow).
    pub ask: Option<Duration>,
    /// If this is set, a [`Guard`](crate::calls::Guard) inside the run has its calls judged and carried
    /// out by this process, under the run's envelope.
    pub tools: Option<Tools>,
    /// Whether the report is to list what is [staged](super::Report::staged) even if the run has changed
    /// none of that. It is by default, and takes a review.
    pub lists_unchanged_stage: bool,
}

/// How a run reaches the envelope's tools.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Tools {
    /// The `hardpan` command, which the run is shown and its profile's agent starts as `hardpan mcp`. By
    /// default that is the one on the run's `PATH`.
    pub program: Option<PathBuf>,
}

impl Tools {
    /// For a program that is the `hardpan` command itself.
    pub fn of_this_program() -> Self {
        // Without /proc this program's path is not known, and the run has to find it on PATH.
        Self { program: std::env::current_exe().ok() }
    }
}

/// Where a run's standard streams lead.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Streams {
    /// They are this process's own. If it has one thread, it also passes its signals on to the run.
    Inherited,
    /// Its input is empty, and up to this many bytes of its output and of its errors are kept.
    Captured(usize),
    /// Its input is these bytes, and its output and errors are captured.
    Piped {
        /// What it reads, before the end of its input.
        input: Vec<u8>,
        /// How many bytes of its output, and of its errors, are kept.
        most_output: usize,
    },
    /// They are this input, output and error, such as pipes. None of them may be a terminal.
    Given(Arc<[OwnedFd; 3]>),
    /// As `Given`, for a reader that may stall. When a joined command ends, the output that these have not
    /// taken yet is not waited for, and is in the report.
    Followed(Arc<[OwnedFd; 3]>),
}

impl Streams {
    pub(super) fn for_floor(&self) -> hardpan_floor::Streams<'_> {
        match self {
            Self::Inherited => hardpan_floor::Streams::Inherited,
            Self::Captured(most) => hardpan_floor::Streams::Captured(*most),
            Self::Given(given) => hardpan_floor::Streams::Given(given.each_ref().map(AsFd::as_fd)),
            Self::Followed(given) => {
                hardpan_floor::Streams::Followed(given.each_ref().map(AsFd::as_fd))
            }
            Self::Piped { input, most_output } => {
                hardpan_floor::Streams::Piped { input, most_output: *most_output }
            }
        }
    }
}

/// Where a run's writes go.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Destination {
    /// They go to the stage of this name, whose earlier changes the run sees.
    Stage(String),
    /// They are dropped when the run ends.
    Dropped {
        /// Whether to list them first.
        census: bool,
    },
    /// They are adopted when the run ends, except for what is held or in conflict.
    Adopted,
    /// They go to the stage of this name, and are adopted from there as the run goes, except for what is
    /// held or in conflict. So the stage's earlier changes are seen, and are not adopted.
    Synced(String),
}

impl Destination {
    /// The name of the stage that keeps the writes, for a run that has been given `run_name`.
    pub(super) fn stage<'a>(&'a self, run_name: &'a str) -> Option<&'a str> {
        match self {
            Self::Stage(name) | Self::Synced(name) => Some(name),
            Self::Adopted => Some(run_name),
            Self::Dropped { .. } => None,
        }
    }

    /// Whether the writes outlast the run.
    pub(super) fn keeps_writes(&self) -> bool {
        match self {
            Self::Stage(_) | Self::Adopted | Self::Synced(_) => true,
            Self::Dropped { .. } => false,
        }
    }

    /// Whether the report lists what the run wrote.
    pub(super) fn takes_census(&self) -> bool {
        match self {
            Self::Stage(_) | Self::Adopted | Self::Synced(_) => true,
            Self::Dropped { census } => *census,
        }
    }
}

impl Run {
    /// A run of `command` on the default stage.
    pub fn new(command: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let command = command.into_iter().map(Into::into).collect();
        Self {
            command,
            flags: Flags::default(),
            destination: Destination::Stage(DEFAULT_STAGE.to_owned()),
            way: None,
            is_frozen: false,
            streams: Streams::Inherited,
            pipes: Pipes::default(),
            folder: None,
            explains: false,
            idle_timeout: None,
            ask: None,
            tools: None,
            lists_unchanged_stage: true,
        }
    }

    /// A run for [`Workspace::start`](crate::Workspace::start), on the default stage.
    pub fn without_command() -> Self {
        Self::new(Vec::<OsString>::new())
    }
}
