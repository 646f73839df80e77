//! What a caller asks for.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use crate::{DEFAULT_STAGE, Flags, StagingMethod};

/// A command, and how to run it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// The program and its arguments. If there are none, the user's shell.
    pub command: Vec<OsString>,
    /// What it adds to the envelope.
    pub flags: Flags,
    /// Where its writes go.
    pub destination: Destination,
    /// How to stage them. By default, by overlay wherever that works.
    pub way: Option<StagingMethod>,
    /// Where its standard streams lead.
    pub streams: Streams,
    /// The folder that it starts in, if not the caller's.
    pub folder: Option<PathBuf>,
    /// Whether to note what it tries and is not given, for [`hints`](crate::Report::hints). That slows it down.
    pub explains: bool,
}

/// Where a run's standard streams lead.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Streams {
    /// To this process's own. If it has one thread, it also passes its signals on to the run.
    Inherited,
    /// Its input is empty, and up to this many bytes of its output and of its errors are kept.
    Captured(usize),
    /// To this input, output and error, such as pipes. None of them may be a terminal.
    Given(Arc<[OwnedFd; 3]>),
}

/// Where a run's writes go.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Destination {
    /// To the stage of this name, whose earlier changes the run sees.
    Stage(String),
    /// Nowhere: they are dropped when it ends.
    Dropped {
        /// Whether to list them first.
        census: bool,
    },
    /// To the live files when it ends, except for what is held or in conflict.
    Adopted,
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
