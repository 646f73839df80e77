//! Unlocks paths for the length of a transaction, and gives them their modes at its end.
//!
//! A mode such as 0555 or 0000 shuts out even the owner, who could then neither rename in that folder
//! nor read that file. Each such mode is in the journal before it is changed, so a crash loses none.

use super::{ModeChange, Side, Transaction};
use crate::error::{At, Result};
use crate::files::Tree;

impl ModeChange {
    fn on(self, side: Side) -> Option<u32> {
        match side {
            Side::Before => self.before,
            Side::After => self.after,
        }
    }
}

impl Transaction {
    /// Gives the owner access to each path that has a mode on this side.
    pub(in crate::decide) fn unlock(&self, live: &Tree, side: Side) -> Result<()> {
        // A folder comes before what is in it, which cannot be reached until the folder is unlocked.
        for (path, change) in self.mode_changes.iter() {
            if change.on(side).is_some()
                && let Some(stat) = live.stat(path).at("open up", path)?
            {
                live.unlock(path, &stat).at("open up", path)?;
            }
        }
        Ok(())
    }

    /// Gives each path the mode that it has on this side.
    pub(super) fn set_modes(&self, live: &Tree, side: Side) -> Result<()> {
        // A folder comes after what is in it, which cannot be reached once the folder is locked.
        for (path, change) in self.mode_changes.iter().rev() {
            if let Some(mode) = change.on(side)
                && let Some(stat) = live.stat(path).at("look at", path)?
                && stat.mode != mode
            {
                live.set_mode(path, mode).at("set the mode of", path)?;
            }
        }
        Ok(())
    }
}
