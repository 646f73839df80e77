//! Granting single paths, which need not exist, for a call's state or a gate's protected files.
//!
//! A file can be created, or replaced by rename, only if its folder takes writes. So the folder gets the
//! file's access. Each of the file's siblings then gets a place of its own, so that it keeps the access
//! that it had.

use std::collections::BTreeMap;
use std::fs::FileType;
use std::io;
use std::path::{Path, PathBuf};

use hardpan_envelope::{Error, Origin, Redirect, RedirectAccess};
use hardpan_host::{Unreadable, first_entries, is_kernel_path};

use crate::builder::Builder;
use crate::defaults::Defaults;
use crate::place::Access;
use crate::view::MAX_PLACES_PER_RULE;

const SIBLING: Origin = Origin::BuiltIn("only its neighbour is granted");

/// A path that a redirect grants. One that names a symlink grants both the symlink and its target.
struct Target<'a> {
    path: PathBuf,
    redirect: &'a Redirect,
}

/// What is done with a folder that holds a [`Target`].
struct Parent<'a> {
    /// The redirect whose access the folder gets.
    redirect: &'a Redirect,
    /// The access that the folder's other entries are to have.
    siblings: Access,
}

type Parents<'a> = BTreeMap<&'a Path, Parent<'a>>;

impl<'a> Builder<'a> {
    pub(crate) fn add_redirects(&mut self, defaults: &Defaults) -> Result<(), Error> {
        let targets = self.redirect_targets()?;

        let mut parents = Parents::new();
        for target in &targets {
            self.clear_target(target);
            if self.needs_parent(target, &targets) {
                self.plan_parent(target, defaults, &mut parents)?;
            }
        }

        for (folder, Parent { redirect, .. }) in &parents {
            self.put(folder.to_path_buf(), access_of(redirect), &redirect.origin);
        }
        for (folder, parent) in &parents {
            self.protect_siblings(folder, parent, &targets)
                .map_err(|error| error.at(&parent.redirect.origin))?;
        }
        Ok(())
    }

    /// Checks each redirect as a grant is checked, and returns the paths that they grant.
    fn redirect_targets(&mut self) -> Result<Vec<Target<'a>>, Error> {
        let mut targets = Vec::new();
        for redirect in &self.envelope.grants.redirects {
            self.admit_redirect(redirect).map_err(|error| error.at(&redirect.origin))?;
            for path in self.host.places_of(&redirect.path) {
                targets.push(Target { path, redirect });
            }
        }
        Ok(targets)
    }

    fn admit_redirect(&mut self, redirect: &Redirect) -> Result<(), Error> {
        let resolved = self.resolver.resolve(&redirect.path);
        // A staged redirect leaves the live file as it is, so it is checked as a `read` grant is.
        let live_access = match redirect.access {
            RedirectAccess::Read | RedirectAccess::Stage => Access::Read,
            RedirectAccess::Write => Access::Write,
        };
        self.refuse_own_files(&resolved, &live_access)?;
        self.refuse_escape(&resolved)?;
        if let Some(folder) = &resolved.closed {
            let cause = io::Error::from(io::ErrorKind::PermissionDenied);
            return Err(Unreadable::new(folder, cause).into());
        }
        self.view.put_links(&resolved, &redirect.origin);
        Ok(())
    }

    /// Removes the places that would override a redirect. In a stage, a read-only one gets its own.
    fn clear_target(&mut self, Target { path, redirect }: &Target) {
        self.view.remove_within(path, |_, place| place.access != Access::Stage);

        let is_staged = *self.view.access_at(path) == Access::Stage;
        let is_read_only = redirect.access == RedirectAccess::Read;
        if is_staged && is_read_only && path.exists() && !path.is_symlink() {
            self.put(path.clone(), Access::Read, &redirect.origin);
        }
    }

    /// Whether the folder above a target has to get the target's access.
    fn needs_parent(&self, target: &Target, targets: &[Target]) -> bool {
        let is_staged = *self.view.access_at(&target.path) == Access::Stage;
        let is_served_by_stage = match target.redirect.access {
            RedirectAccess::Read | RedirectAccess::Stage => is_staged,
            RedirectAccess::Write => false,
        };
        let is_inside_another = targets
            .iter()
            .any(|other| target.path != other.path && target.path.starts_with(&other.path));
        !is_served_by_stage && !is_inside_another
    }

    /// Decides what the nearest folder above a target gets, and what its other entries get.
    fn plan_parent<'t>(
        &mut self,
        target: &'t Target,
        defaults: &Defaults,
        parents: &mut Parents<'t>,
    ) -> Result<(), Error> {
        let redirect = target.redirect;
        let folder = nearest_folder_above(target)?;
        let is_secret = self.is_in_ungranted_secret(folder, defaults);

        // A secret is hidden in a later step, so the view does not show yet that it is out of reach.
        let siblings = if is_secret { Access::Absent } else { self.view.access_at(folder).clone() };
        let parent = parents.entry(folder).or_insert(Parent { redirect, siblings });

        let may_show_siblings = redirect.shows_neighbours
            && target.path.parent() == Some(folder)
            && !is_secret
            && !self.host.home.starts_with(folder)
            && !self.has_place(folder);
        if may_show_siblings && !parent.siblings.shows_host() {
            parent.siblings = Access::Read;
        }

        // A staged folder can hold read-only paths, but not the other way round.
        if parent.redirect.access == RedirectAccess::Read {
            parent.redirect = redirect;
        }
        Ok(())
    }

    /// Whether `folder` is in one of the well-known secrets, and no grant names that.
    fn is_in_ungranted_secret(&mut self, folder: &Path, defaults: &Defaults) -> bool {
        let (enclosing, place) = self.view.place_of(folder);
        for secret in &defaults.secrets {
            let secret = self.resolver.resolve(&secret.path).path;
            let is_granted = place.access.shows_host() && enclosing.starts_with(&secret);
            if folder.starts_with(&secret) && !is_granted {
                return true;
            }
        }
        false
    }

    /// Gives each other entry of a redirect's folder a place, so that it gains nothing by the redirect.
    fn protect_siblings(
        &mut self,
        folder: &Path,
        parent: &Parent,
        targets: &[Target],
    ) -> Result<(), Error> {
        // If the siblings may be read, and no write to them can be live, there is nothing to protect.
        if parent.siblings.shows_host() && !parent.is_live() {
            return Ok(());
        }

        let entries = first_entries(folder, MAX_PLACES_PER_RULE + 1)
            .map_err(|cause| Unreadable::new(folder, cause))?;
        if entries.len() > MAX_PLACES_PER_RULE {
            let message = format!(
                "{} has more than {MAX_PLACES_PER_RULE} other entries to protect",
                folder.display()
            );
            return Err(Error::new(message, "keep the file in a folder of its own"));
        }

        for (path, file_type) in entries {
            let is_target = targets.iter().any(|target| target.path == path);
            // A recreated symlink is no protection, now that the folder shows the host's own.
            let place = self.view.places.get(&path);
            let has_own_place = place.is_some_and(|place| !matches!(place.access, Access::Link(_)));
            if is_target || has_own_place {
                continue;
            }
            if let Some(access) = self.sibling_access(&path, file_type, parent) {
                self.put(path, access, &SIBLING);
            }
        }
        Ok(())
    }

    /// The access that keeps a sibling as it was, or `None` if it needs no place.
    fn sibling_access(&self, path: &Path, file_type: FileType, parent: &Parent) -> Option<Access> {
        // A symlink shows nothing by itself. It only has to be kept from being replaced live.
        if file_type.is_symlink() {
            return parent.is_live().then_some(Access::Pinned);
        }
        let access = if parent.siblings == Access::Stage && file_type.is_dir() {
            Access::Stage
        } else if parent.siblings.shows_host() {
            Access::WriteProtected
        } else if self.view.leads_to_a_place(path) {
            // A mask would also cut off the places below it.
            parent.siblings.clone()
        } else {
            Access::Hidden
        };
        Some(access)
    }
}

impl Parent<'_> {
    /// Whether writes in the folder are live at once.
    fn is_live(&self) -> bool {
        self.redirect.access == RedirectAccess::Write
    }
}

fn access_of(redirect: &Redirect) -> Access {
    match redirect.access {
        RedirectAccess::Read => Access::Read,
        RedirectAccess::Stage => Access::Stage,
        RedirectAccess::Write => Access::Write,
    }
}

/// The nearest folder above a target that exists. The root and the kernel's folders cannot be granted.
fn nearest_folder_above<'t>(target: &'t Target) -> Result<&'t Path, Error> {
    let nearest = target.path.ancestors().skip(1).find(|above| above.is_dir());
    match nearest {
        Some(folder) if folder != Path::new("/") && !is_kernel_path(folder) => Ok(folder),
        _ => {
            let message = format!("{} has no folder that can be shown", target.path.display());
            Err(Error::new(message, "create its folder first").at(&target.redirect.origin))
        }
    }
}
