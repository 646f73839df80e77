//! Former names, until their users have moved.
#![allow(missing_docs)]

use std::time::{Duration, SystemTime};

use crate::{CallTimes, Error, PartState, Switch, SwitchHandle, Thrown, WorkspaceState};

pub type Armed = SwitchHandle;
pub type Slice = PartState;

impl WorkspaceState {
    pub fn slice(&self, part: &str) -> Result<PartState, Error> {
        self.part_state(part)
    }

    pub fn tally(&self, tool: &str) -> Result<CallTimes, Error> {
        self.call_times(tool)
    }
}

impl Switch {
    pub fn arm(&self) -> Result<SwitchHandle, Thrown> {
        self.watch()
    }
}

impl CallTimes {
    pub fn wait(&self, most: u64, period: Duration, now: SystemTime) -> Result<Duration, Error> {
        let Some(oldest) = self.nth_latest(most)? else { return Ok(Duration::ZERO) };
        Ok(period.saturating_sub(now.duration_since(oldest).unwrap_or_default()))
    }
}
