//! Making paths read-only, for `deny_write`, and for `hold` and `reserved` under a `write` grant.

use std::path::PathBuf;

use hardpan_envelope::{Error, Origin, Pattern};
use hardpan_host::glob::Expansion;

use crate::builder::Builder;
use crate::place::Access;

impl Builder<'_> {
    /// Makes what one entry of `deny_write` matches read-only, under any grant.
    pub(super) fn apply_deny_write(
        &mut self,
        pattern: &Pattern,
        matches: Expansion,
    ) -> Result<(), Error> {
        for folder in &matches.closed {
            self.write_protect_closed(folder, &pattern.origin);
        }

        // Only what exists can be mounted over. In a stage, a new path is refused at adoption. Under
        // `write`, nothing could stop it.
        let glob = &pattern.glob;
        if matches.found.is_empty() && glob.is_literal() && self.view.is_under_write(&glob.start) {
            let message = format!(
                "{} does not exist, so it cannot be kept from a `write` grant",
                glob.start.display()
            );
            return Err(Error::new(message, "create it, or stage the folder above it instead"));
        }

        for path in matches.found {
            self.write_protect(path, &pattern.origin);
        }
        self.remove_missing_places(pattern);
        Ok(())
    }

    /// Makes what one entry of `hold` matches read-only, where it is under a `write` grant. A stage can
    /// hold a change, but a live one can only be kept from happening.
    pub(super) fn apply_hold(&mut self, pattern: &Pattern, matches: Expansion) {
        for folder in &matches.closed {
            if self.view.is_under_write(folder) {
                self.write_protect_closed(folder, &pattern.origin);
            }
        }
        for path in matches.found {
            for grant in self.view.paths_within(&path, |_, place| place.access == Access::Write) {
                self.put(grant, Access::Read, &pattern.origin);
            }
            if self.view.is_under_write(&path) {
                self.put(path, Access::WriteProtected, &pattern.origin);
            }
        }
    }

    /// Keeps a run's live writes from a reserved state path. A stage needs no mount, since a change there
    /// is never adopted. One would also keep the run from seeing what a call has done.
    pub(super) fn apply_reserved(&mut self, pattern: &Pattern) -> Result<(), Error> {
        let state = &pattern.glob.start;
        for grant in self.view.paths_within(state, |_, place| place.access.writes_live()) {
            self.put(grant, Access::Read, &pattern.origin);
        }
        if !state.parent().is_some_and(|folder| self.view.access_at(folder).writes_live()) {
            return Ok(());
        }

        // A call replaces a file by a rename, and the kernel then drops every mount on the old one.
        if !state.is_dir() {
            let message =
                format!("`reserved` cannot keep {} from a `write` grant", state.display());
            let hint = "stage its folder, or make the state path a folder that exists";
            return Err(Error::new(message, hint));
        }
        if self.view.access_at(state).writes_live() {
            self.put(state.clone(), Access::WriteProtected, &pattern.origin);
        }
        Ok(())
    }

    /// Makes a path read-only, with every grant in it.
    pub(super) fn write_protect(&mut self, path: PathBuf, origin: &Origin) {
        for grant in self.view.paths_within(&path, |_, place| place.access.takes_writes()) {
            // A cache that the host lacks has nothing to show, so it cannot be made read-only.
            let is_missing = matches!(grant.try_exists(), Ok(false));
            if !is_missing {
                self.put(grant, Access::Read, origin);
            }
        }
        if self.view.access_at(&path).takes_writes() {
            self.put(path, Access::WriteProtected, origin);
        }
    }
}
