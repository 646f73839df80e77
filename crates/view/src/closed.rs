//! Protecting folders that hardpan cannot look into.
//!
//! A run can open a folder of the user's with `chmod`, and can guess the names in one that only
//! refuses to be listed. So a rule that may have something to protect there covers the whole folder.

use std::path::{Path, PathBuf};

use hardpan_host::Unreadable;

use super::{Access, Builder};
use hardpan_envelope::{Error, Origin};

/// A folder that a rule covers whole, because hardpan could not look into it.
#[derive(Clone, Debug)]
pub struct Closed {
    /// The folder.
    pub path: PathBuf,
    /// Whether it is hidden. Otherwise it is read-only.
    pub is_hidden: bool,
    /// The rule.
    pub origin: Origin,
}

impl Builder<'_> {
    /// Hides a folder in which something may have to be hidden.
    pub(super) fn hide_closed(&mut self, folder: &Path, origin: &Origin) -> Result<(), Error> {
        if !self.view.access_at(folder).shows_host() || Unreadable::keeps_out(folder) {
            return Ok(());
        }
        if self.is_started_in(folder) {
            let message = format!("cannot look into {} for what to hide", folder.display());
            let hint = "open it with `chmod u+rx`, or name the paths without a glob";
            return Err(Error::new(message, hint).at(origin));
        }
        self.view.remove_within(folder, |_| true);
        self.put(folder.to_owned(), Access::Hidden, origin.clone());
        let closed = Closed { path: folder.to_owned(), is_hidden: true, origin: origin.clone() };
        self.view.closed.push(closed);
        Ok(())
    }

    /// Makes a folder read-only in which something may have to be. The grants in it stay as they are,
    /// since their paths are known.
    pub(super) fn freeze_closed(&mut self, folder: &Path, origin: &Origin) {
        let (top, place) = self.view.place_of(folder);
        if !place.access.takes_writes() {
            return;
        }
        let access = if top == folder { Access::Read } else { Access::Frozen };
        self.put(folder.to_owned(), access, origin.clone());
        // Nothing could be written in another user's closed folder anyway. It only cannot be moved now.
        if !Unreadable::keeps_out(folder) {
            let closed =
                Closed { path: folder.to_owned(), is_hidden: false, origin: origin.clone() };
            self.view.closed.push(closed);
        }
    }

    /// Whether the command needs `folder` to start at all.
    pub(super) fn is_started_in(&self, folder: &Path) -> bool {
        self.host.folder.starts_with(folder) || self.workspace.path.starts_with(folder)
    }
}
