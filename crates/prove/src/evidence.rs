//! What running a card's code gives back to the outside.

use std::path::PathBuf;

use serde_json::{Map, Value};

use crate::denial::StoppedWrite;

/// What one card printed, and what hardpan reported of the run, call, gate or part that it was in.
#[derive(Clone, Default)]
pub(crate) struct Evidence {
    /// Whether the card's code was run at all. A sandbox that starts nothing would otherwise prevent
    /// everything.
    pub(crate) has_run: bool,
    /// The status that its code ended with, if it ended by itself.
    pub(crate) exit: Option<u8>,
    /// The output and errors of a shell script, or the messages that a part sent.
    pub(crate) output: String,
    /// The errors of a tool or a leg, or why a part failed.
    pub(crate) errors: String,

    /// The key of each rule under which hardpan refused something.
    pub(crate) rules: Vec<String>,
    /// The writes that hardpan kept from the live files.
    pub(crate) stopped_writes: Vec<(PathBuf, StoppedWrite)>,
    /// The live paths that hardpan reported as changed: detected, not prevented.
    pub(crate) detected: Vec<PathBuf>,

    /// Whether the gate passed.
    pub(crate) gate_passed: bool,
    /// The part's state, as it is on the disk.
    pub(crate) stored: Map<String, Value>,
    /// The part's HTML and style sheets, as a browser would get them.
    pub(crate) drawn: String,
}
