//! The places that every run has: the system's files, private folders, and the workspace.

use std::path::Component;

use hardpan_envelope::{Floor, Origin};

use crate::builder::Builder;
use crate::defaults::{DefaultPlace, Defaults};
use crate::place::Access;

impl Builder<'_> {
    /// Adds `/usr`, `/etc`, the private home, `/tmp`, `/proc`, the basic devices and their like.
    pub(crate) fn add_system(&mut self, defaults: &Defaults) {
        for DefaultPlace { path, access, origin } in &defaults.system {
            // These are the run's own, whatever the host has at their paths.
            if matches!(access, Access::Link(_) | Access::Kernel) {
                self.put(path.clone(), access.clone(), origin);
                continue;
            }

            let resolved = self.resolver.resolve(path);
            let is_private = matches!(access, Access::Private { .. });
            if !resolved.exists && !is_private {
                continue;
            }

            // `/bin` is often a symlink into `/usr`, and then needs no mount of its own.
            let is_shown_already = !is_private && self.view.access_at(&resolved.path) == access;
            self.view.put_links(&resolved, origin);
            if !is_shown_already {
                self.put(resolved.path, access.clone(), origin);
            }
        }
    }

    /// Stages the workspace, and its git directory if that is elsewhere, as a linked worktree's is.
    pub(crate) fn add_workspace(&mut self) {
        let workspace = self.workspace;
        self.put(workspace.path.clone(), Access::Stage, &Origin::BuiltIn("the workspace"));

        let Some(repository) = &workspace.repository else { return };
        let git_folder = &repository.common_folder;
        // A git directory that is home, or is above it, would bring all of home into the view.
        if !git_folder.starts_with(&workspace.path) && !self.host.home.starts_with(git_folder) {
            let origin = Origin::BuiltIn("the workspace's git directory");
            self.put(git_folder.clone(), Access::Stage, &origin);
            // A `.git` that is a symlink may lead there through others.
            let dot_git = self.resolver.resolve(&workspace.path.join(".git"));
            self.view.put_links(&dot_git, &origin);
        }
    }

    /// Recreates the symlinks by which the caller has reached its folder. The command then has the same
    /// `PWD`, and a path that is spelled that way works.
    pub(crate) fn add_callers_path(&mut self) {
        let Some(named) = self.host.path_in("PWD").filter(|named| *named != self.host.folder)
        else {
            return;
        };
        let resolved = self.resolver.resolve(named);
        let is_usable = resolved.path == self.host.folder
            && self.envelope.floor != Floor::Landlock
            && self.hiding_rule(&resolved).is_none()
            && !named.components().any(|name| name == Component::ParentDir);
        if is_usable {
            self.view.put_links(
                &resolved,
                &Origin::BuiltIn("the caller came to the workspace this way"),
            );
            self.view.environment.insert("PWD".into(), named.into());
        }
    }

    /// Makes the folders between a private folder and the workspace read-only. A write to `../file` then
    /// fails, where it would otherwise succeed and vanish with the private home.
    pub(crate) fn seal_folders_above_workspace(&mut self) {
        let Some(parent) = self.workspace.path.parent() else { return };
        let (enclosing, place) = self.view.place_of(parent);
        if !matches!(place.access, Access::Private { .. }) {
            return;
        }
        let outermost = parent.ancestors().find(|folder| folder.parent() == Some(enclosing));
        if let Some(folder) = outermost {
            let origin = Origin::BuiltIn("it is above the workspace");
            self.put(folder.to_owned(), Access::Absent, &origin);
        }
    }
}
