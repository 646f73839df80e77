//! The output of `hardpan halt` and `hardpan resume`.

use serde::Serialize;

#[cfg(test)]
use crate::schemas::Schema;

#[cfg(test)]
pub(crate) fn schemas() -> Vec<Schema> {
    vec![Schema::of::<Halted>("halt"), Schema::of::<Resumed>("resume")]
}

/// What came of throwing a kill switch.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Halted {
    /// Always true.
    pub halted: bool,
    /// Whether all work that the halt covers was seen to be over.
    pub ended: bool,
    /// Whether it has found work going on, and all of that has ended.
    pub stopped: bool,
    /// The absolute paths of the workspaces that it covers, whose work was not seen to be over.
    pub unended: Vec<String>,
    /// The absolute paths of the workspaces that it does not cover, in which work goes on.
    pub running_elsewhere: Vec<String>,
    /// What kept it from a workspace below or from the default state folder, for a person.
    pub failures: Vec<String>,
}

/// What came of resetting a kill switch.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Resumed {
    /// Whether the switch had been thrown.
    pub resumed: bool,
    /// Whether a halt is left: that of every workspace, or one in `still_halted`.
    pub halted: bool,
    /// The absolute paths of the workspaces above or below this one whose own halt is left. With `--all`,
    /// of any workspace.
    pub still_halted: Vec<String>,
}
