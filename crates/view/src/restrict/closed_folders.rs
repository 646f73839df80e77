//! Protecting closed folders: those that hardpan cannot look into.
//!
//! A run can open a folder of the user's with `chmod`, and can guess the names in one that only refuses
//! to be listed. So a rule that may have something to protect there covers the whole folder.

use std::path::Path;

use hardpan_envelope::{Error, Origin};
use hardpan_host::Unreadable;

use crate::builder::Builder;
use crate::place::Access;
use crate::view::ClosedFolder;

impl Builder<'_> {
    /// Hides a closed folder in which something may have to be hidden.
    pub(crate) fn hide_closed(&mut self, folder: &Path, origin: &Origin) -> Result<(), Error> {
        // A run cannot `chmod` another user's folder, so it is as closed to the run as to hardpan.
        if !self.view.access_at(folder).shows_host() || Unreadable::keeps_out(folder) {
            return Ok(());
        }
        if self.is_started_in(folder) {
            let message = format!("cannot look into {} for what to hide", folder.display());
            let hint = "open it with `chmod u+rx`, or name the paths without a glob";
            return Err(Error::new(message, hint).at(origin));
        }

        self.view.remove_within(folder, |_, _| true);
        self.put(folder.to_owned(), Access::Hidden, origin);

        let path = folder.to_owned();
        self.view.closed.push(ClosedFolder { path, is_hidden: true, origin: origin.clone() });
        Ok(())
    }

    /// Write-protects a closed folder in which something may have to be read-only. The grants in it
    /// stay as they are, since their paths are known, and each rule is applied to those.
    pub(crate) fn write_protect_closed(&mut self, folder: &Path, origin: &Origin) {
        let (enclosing, place) = self.view.place_of(folder);
        if !place.access.takes_writes() {
            return;
        }
        // If the folder is itself the grant, no place around it shows it.
        let access = if enclosing == folder { Access::Read } else { Access::WriteProtected };
        self.put(folder.to_owned(), access, origin);

        // Nothing could be written in another user's closed folder anyway, so the user need not be told.
        // The place only keeps that folder from being moved.
        if !Unreadable::keeps_out(folder) {
            let path = folder.to_owned();
            self.view.closed.push(ClosedFolder { path, is_hidden: false, origin: origin.clone() });
        }
    }
}
