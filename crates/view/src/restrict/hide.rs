//! Hiding files: the well-known secrets, hardpan's state folder, and what `hide` names.
//!
//! A path is hidden by giving it a place with [`Access::Hidden`], over which the floor mounts a mask that
//! fails to open. A path that no grant shows needs no mask, since it is not in the run's root at all.
//!
//! `hide` beats every grant. A well-known secret gives way to a grant that names it or a path in it.

use std::mem;
use std::path::{Path, PathBuf};

use hardpan_envelope::{Error, Origin, Pattern};
use hardpan_host::Resolved;
use hardpan_host::glob::Expansion;

use super::own_files::STATE_FOLDER_MODE;
use crate::builder::Builder;
use crate::place::{Access, Place};
use crate::secrets::may_open;

impl Builder<'_> {
    /// Hides what one entry of `hide` matches.
    pub(super) fn apply_hide(
        &mut self,
        pattern: &Pattern,
        matches: Expansion,
    ) -> Result<(), Error> {
        for folder in &matches.closed {
            self.hide_closed(folder, &pattern.origin)?;
        }
        for path in matches.found {
            self.hide_path(path, &pattern.origin)?;
        }
        self.remove_missing_places(pattern);
        Ok(())
    }

    fn hide_path(&mut self, path: PathBuf, origin: &Origin) -> Result<(), Error> {
        if self.is_started_in(&path) {
            let message =
                format!("{} is hidden, and the command would start in it", path.display());
            return Err(Error::new(message, "hide less, or start from another folder"));
        }
        self.protected.hidden.push(path.clone());

        // The grants at and below the path go. A private folder can stay, since it shows nothing of the
        // host's.
        self.view.remove_within(&path, |_, place| !place.access.is_synthetic());

        // If a place further up still shows the path, it is masked.
        let access = self.view.access_at(&path);
        if !access.is_synthetic() && *access != Access::Hidden {
            self.view.remove_within(&path, |_, _| true);
            self.put(path, Access::Hidden, origin);
        }
        Ok(())
    }

    /// Hides the secrets in `data/view.txt`, such as `~/.ssh`, and hardpan's own state.
    pub(crate) fn hide_secrets(&mut self) -> Result<(), Error> {
        for secret in mem::take(&mut self.secrets) {
            self.hide_unless_granted(secret.resolved, &Origin::BuiltIn(secret.holds))?;
        }

        // No grant can name a state folder, so these are always hidden.
        let origin = Origin::BuiltIn("it is hardpan's own state");
        for folder in self.host.state_folders() {
            let to_be_created = self.reserve_own_folder(&folder, STATE_FOLDER_MODE);
            let resolved = self.resolver.resolve(&folder);
            self.hide_unless_granted(resolved, &origin)?;
            if let Some(path) = to_be_created {
                self.put(path, Access::Hidden, &origin);
            }
        }
        Ok(())
    }

    /// Hides a secret that is only in the view because something above it is, as `~/.ssh` is under
    /// `read = ["~"]`.
    fn hide_unless_granted(&mut self, resolved: Resolved, origin: &Origin) -> Result<(), Error> {
        let links: Vec<_> = resolved.links.into_iter().map(|(link, _)| link).collect();
        self.pin_links(&links, origin);
        if let Some(folder) = &resolved.closed {
            return self.hide_closed(folder, origin);
        }
        if !resolved.exists {
            return Ok(());
        }
        let secret = resolved.path;

        // The user has chosen the workspace, and each place that is not built in.
        let workspace = &self.workspace.path;
        let is_granted = |path: &Path, place: &Place| {
            path == workspace || !matches!(place.origin, Origin::BuiltIn(_))
        };
        let has_grant_inside =
            self.view.places_within(&secret).any(|(path, place)| is_granted(path, place));

        // The built-in places inside the secret are removed, such as that of a toolchain which is kept
        // there. A place that hides a part of the secret is kept.
        self.view.remove_within(&secret, |path, place| {
            let conceals_part =
                path != secret && matches!(place.access, Access::Hidden | Access::Absent);
            !is_granted(path, place) && !conceals_part
        });

        // A mask costs a mount, so what the run could not open anyway, such as `/etc/shadow`, gets none.
        let needs_mask = !self.has_place(&secret)
            && self.view.access_at(&secret).shows_host()
            && may_open(&secret, self.user);
        if !needs_mask {
            return Ok(());
        }
        if has_grant_inside {
            // A mask would cut off that grant too. An empty folder leads to it and to nothing else.
            self.put(secret, Access::Absent, origin);
        } else {
            self.protected.hidden.push(secret.clone());
            self.put(secret, Access::Hidden, origin);
        }
        Ok(())
    }
}
