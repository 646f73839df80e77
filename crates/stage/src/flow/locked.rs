//! Opens up read-only folders while a decision reaches the run, since the flow has no more rights than that.

use std::path::Path;

use super::Flow;
use crate::files::FileStat;

impl Flow<'_> {
    /// Lets the flow change `path` and what is in it, until [`Self::lock_again`].
    pub(super) fn unlock_around(&mut self, path: &Path) {
        for folder in path.parent().into_iter().chain([path]) {
            let shown = self.view.stat_if_visible(folder).filter(FileStat::is_folder);
            let Some(shown) = shown.filter(|shown| shown.locked_mode().is_some()) else { continue };
            // If this fails, so does what needs it, and the user is told of that.
            if self.view.unlock(folder, &shown).is_err() || self.unlocked.contains(folder) {
                continue;
            }
            // The mode that the run gave it has left the stage too.
            let wanted = if self.is_decided(folder) {
                self.live.stat_if_visible(folder)
            } else {
                Some(shown)
            };
            let wanted = wanted.filter(FileStat::is_folder);
            self.unlocked.extend(wanted.map(|wanted| (folder, wanted.mode)));
        }
    }

    /// Gives each folder in `unlocked` its mode, and returns whether that has succeeded.
    pub(super) fn lock_again(&mut self) -> bool {
        self.forget_folders();
        let mut has_succeeded = true;
        // A folder can be locked only after the folders in it.
        for (folder, &mode) in std::mem::take(&mut self.unlocked).iter().rev() {
            if self.view.has_folder(folder) {
                has_succeeded &= self.view.set_mode(folder, mode).is_ok();
            }
        }
        has_succeeded
    }
}
