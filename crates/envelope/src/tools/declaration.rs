//! One scope's declaration of a tool.

use std::collections::BTreeMap;
use std::time::Duration;

use super::parameter::Parameter;
use super::template::Template;
use crate::origin::Origin;

/// One scope's `[tools.NAME]`. A call has to keep to the bounds of every scope that declares its tool.
#[derive(Clone, Debug)]
pub struct Declaration {
    /// The tool's name.
    pub name: String,
    /// Where it was written.
    pub origin: Origin,
    /// What the tool is for, to be shown to a model.
    pub description: Option<String>,
    /// The tool's command, if hardpan is the one that runs it.
    pub command: Option<Template>,
    /// `max_calls`.
    pub rate: Option<Rate>,
    /// How long one call may take.
    pub time: Option<(Duration, Origin)>,
    /// The tool's parameters, by name.
    pub params: BTreeMap<String, Parameter>,
    /// `any_params`: whether parameters that are not declared are let through.
    pub takes_any_params: bool,
}

/// At most so many calls in any period of this length.
#[derive(Clone, Debug)]
pub struct Rate {
    /// The number of calls.
    pub most: u64,
    /// The length of the period.
    pub period: Duration,
    /// The rate as it was written, such as `20/h`.
    pub text: String,
    /// Where it was written.
    pub origin: Origin,
}
