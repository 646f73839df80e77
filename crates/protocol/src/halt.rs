//! The output of `hardpan halt` and `hardpan resume`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::Schema;

pub(crate) fn schemas() -> Vec<Schema> {
    vec![Schema::of::<Halted>("halt"), Schema::of::<Resumed>("resume")]
}

/// What came of throwing a kill switch.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Halted {
    /// Always true.
    pub halted: bool,
    /// Whether all running work was seen to be over.
    pub ended: bool,
}

/// What came of resetting a kill switch.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Resumed {
    /// Whether the switch had been thrown.
    pub resumed: bool,
    /// Whether the switch for every workspace is still thrown.
    pub halted: bool,
}
