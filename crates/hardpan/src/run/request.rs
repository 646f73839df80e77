//! What a caller asks of a run.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use hardpan_envelope::Flags;
use hardpan_stage::StagingMethod;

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
    /// Where its standard streams lead.
    pub streams: Streams,
    /// The folder that it starts in, if not the caller's.
    pub folder: Option<PathBuf>,
    /// Whether to note what it tries and is not given, for the report's
    /// [`hints`](super::Report::hints). That slows it down.
    pub explains: bool,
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
}

impl Destination {
    /// Whether the writes outlast the run.
    pub(super) fn keeps_writes(&self) -> bool {
        match self {
            Self::Stage(_) | Self::Adopted => true,
            Self::Dropped { .. } => false,
        }
    }

    /// Whether the report lists what the run wrote.
    pub(super) fn takes_census(&self) -> bool {
        match self {
            Self::Stage(_) | Self::Adopted => true,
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
            streams: Streams::Inherited,
            folder: None,
            explains: false,
        }
    }
}
