//! Former names, until their users have moved.
#![allow(missing_docs)]

use crate::{Error, PartState, SwitchHandle, WorkspaceState};

pub type Armed = SwitchHandle;

impl WorkspaceState {
    pub fn slice(&self, part: &str) -> Result<PartState, Error> {
        self.part_state(part)
    }
}
