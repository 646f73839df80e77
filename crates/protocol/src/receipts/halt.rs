//! The receipts of the kill switch. They have no outcomes.

use serde::Serialize;

use super::{Kind, Request};

/// A request to throw a kill switch.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HaltRequest {
    /// Which switch, and why.
    pub asked: SwitchAsked,
}

impl Request for HaltRequest {
    const KIND: Kind = Kind::Halt;
}

/// A request to reset a kill switch.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ResumeRequest {
    /// Which switch.
    pub asked: SwitchAsked,
}

impl Request for ResumeRequest {
    const KIND: Kind = Kind::Resume;
}

/// Which kill switch is meant, and why it is thrown.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SwitchAsked {
    /// Whether it is the switch for every workspace.
    pub all: bool,
    /// The reason that was given for a halt, if one was.
    pub reason: Option<String>,
}
