//! The places that a run gets unasked so that ordinary tools work: the toolchains and caches in
//! `data/view.txt`, and the folders on `PATH`.

use std::path::Path;

use hardpan_envelope::Origin;
use hardpan_host::{Resolved, is_kernel_path};

use crate::builder::Builder;
use crate::defaults::{DefaultPlace, Defaults};
use crate::place::Access;
use crate::references::installation_prefix;

impl Builder<'_> {
    pub(crate) fn add_toolchains(&mut self, defaults: &Defaults) {
        for DefaultPlace { path, access, origin } in &defaults.toolchains {
            self.add_toolchain(path, access, origin);
        }
        for folder in self.host.search_path().filter(|folder| folder.is_absolute()) {
            self.add_folder_on_path(&folder);
        }
    }

    /// Makes a folder on `PATH` readable. If it is `/x/bin` and `/x/lib` exists, all of `/x` is.
    fn add_folder_on_path(&mut self, folder: &Path) {
        let origin = Origin::BuiltIn("it is on PATH");
        let resolved = self.resolver.resolve(folder);
        let access = self.view.access_at(&resolved.path);
        if resolved.links.is_empty() && *access == Access::System {
            return;
        }

        if !access.shows_host()
            && let Some(prefix) = installation_prefix(&resolved.path, &self.host.home)
        {
            self.add_toolchain(prefix, &Access::Read, &origin);
        }
        self.add_toolchain(folder, &Access::Read, &origin);
    }

    /// Adds a place that the user did not ask for, unless that could show or change too much.
    pub(super) fn add_toolchain(&mut self, path: &Path, access: &Access, origin: &Origin) {
        let resolved = self.resolver.resolve(path);
        // Under a wider grant, a run could open the closed folder and change the toolchain in it.
        if let Some(folder) = &resolved.closed
            && !folder.starts_with(&self.workspace.path)
        {
            self.write_protect_closed(folder, origin);
        }
        if !self.may_add_unasked(&resolved, access) {
            return;
        }

        let is_needed = self.needs_own_place(&resolved.path, access);
        self.view.put_links(&resolved, origin);
        if is_needed {
            self.put(resolved.path, access.clone(), origin);
        }
    }

    fn may_add_unasked(&self, resolved: &Resolved, access: &Access) -> bool {
        let path = &resolved.path;
        // Only a private folder can do without the host's, and only where its mount point can be made.
        let can_be_mounted = resolved.exists
            || (matches!(access, Access::Private { .. })
                && self.view.access_at(path).is_synthetic());
        if !can_be_mounted {
            return false;
        }
        // A variable such as `GOPATH=~` or `PATH=/` must not bring everything into the view.
        let is_too_wide = self.host.home.starts_with(path) || self.workspace.path.starts_with(path);
        let is_too_wide = is_too_wide || (access.shows_host() && self.is_a_shelf(path));
        !is_too_wide && !is_kernel_path(path) && self.find_escape(resolved).is_none()
    }

    fn is_a_shelf(&self, path: &Path) -> bool {
        self.shelves.iter().any(|shelf| shelf == path)
    }

    /// Whether a toolchain needs a place, given what the view has at its path so far.
    fn needs_own_place(&self, path: &Path, access: &Access) -> bool {
        // A grant for this very path is the user's choice, and the workspace is staged as a whole.
        if self.has_place(path) || path.starts_with(&self.workspace.path) {
            return false;
        }
        let enclosing = self.view.access_at(path);
        match access {
            Access::Private { .. } => matches!(enclosing, Access::Absent | Access::System),
            // A user who grants more than reading above a toolchain has not asked to change it.
            Access::Read => !matches!(enclosing, Access::System | Access::Read | Access::Scratch),
            Access::Cache | Access::Scratch => true,
            // No toolchain has any other access.
            _ => false,
        }
    }
}
