//! The way by which a reference was reached, and whether everything on that way is the user's own.

use std::path::{Path, PathBuf};

use hardpan_host::Resolved;

use crate::builder::Builder;
use crate::place::Access;
use crate::reference::ReferenceKind;

/// The files and folders of a git directory that can lead elsewhere. A clone brings none of them, and a
/// run's change to one is held.
const HELD_IN_GIT_FOLDER: [&str; 4] =
    ["config", "config.worktree", "hooks", "objects/info/alternates"];

/// The steps that lead to a reference.
#[derive(Clone, Debug)]
pub(crate) struct Trail {
    pub(super) kind: ReferenceKind,
    /// Variables, files and symlinks, first to last.
    pub(super) steps: Vec<PathBuf>,
    /// The first of them that a run or a cloned repository could have made.
    pub(super) untrusted: Option<PathBuf>,
    /// The first of them that is in another project, and is no permission source there. Whoever wrote that
    /// project, or a run in it, has chosen where it leads. So it may only lead within that checkout.
    pub(super) foreign: Option<PathBuf>,
}

impl Trail {
    /// A trail that starts at something of the caller's own.
    pub(crate) fn new(kind: ReferenceKind) -> Self {
        Self { kind, steps: Vec::new(), untrusted: None, foreign: None }
    }

    pub(super) fn from_variable(kind: ReferenceKind, name: impl std::fmt::Display) -> Self {
        Self { steps: vec![format!("${name}").into()], ..Self::new(kind) }
    }

    /// This trail, for a reference of another kind. Whatever a hook needs is part of that hook.
    pub(crate) fn to(&self, kind: ReferenceKind) -> Self {
        let kind = if self.is_hook() { ReferenceKind::Hook } else { kind };
        Self { kind, ..self.clone() }
    }

    pub(super) fn is_hook(&self) -> bool {
        self.kind == ReferenceKind::Hook
    }

    fn push(&mut self, step: &Path, is_untrusted: bool) {
        if self.steps.last().is_none_or(|last| last != step) {
            self.steps.push(step.to_owned());
        }
        if is_untrusted && self.untrusted.is_none() {
            self.untrusted = Some(step.to_owned());
        }
    }
}

impl Builder<'_> {
    /// Notes that `file` is read for `trail`, and returns whether that is the first time. A hook needs more
    /// of a script than `PATH` does, so it has a first time of its own.
    pub(super) fn is_first_visit(&mut self, file: &Path, trail: &Trail) -> bool {
        self.visited.insert((file.to_owned(), trail.is_hook()))
    }

    /// `trail`, going on through the symlinks that `resolved` has passed.
    pub(super) fn through_links(&mut self, trail: &Trail, resolved: &Resolved) -> Trail {
        let mut trail = trail.clone();
        for (link, _) in &resolved.links {
            // Such as `/bin`. They would only make every chain longer.
            if link.parent() == Some(Path::new("/")) {
                continue;
            }
            trail.push(link, self.could_a_run_write(link));
        }
        trail
    }

    /// `trail`, going on through the content of the file that `named` leads to.
    pub(crate) fn through_file(&mut self, trail: &Trail, named: &Path) -> Trail {
        let resolved = self.resolver.resolve(named);
        let mut trail = self.through_links(trail, &resolved);
        trail.push(&resolved.path, self.could_a_run_write(&resolved.path));
        trail
    }

    /// The same, for one of the user's own settings, to which a change is held wherever it is kept. So it
    /// still counts in a run on the user's dotfiles.
    pub(super) fn through_own_file(&mut self, trail: &Trail, named: &Path) -> Trail {
        let resolved = self.resolver.resolve(named);
        let mut trail = self.through_links(trail, &resolved);
        let is_linked_from_home = !resolved.links.is_empty() && !self.could_a_run_write(named);
        let is_untrusted = if is_linked_from_home {
            self.view.is_written_live(&resolved.path)
        } else {
            self.could_a_run_write(&resolved.path)
        };
        trail.push(&resolved.path, is_untrusted);
        trail
    }

    /// `trail`, for what is named by a `file` to which a change would not be held.
    pub(super) fn through_unheld(&mut self, trail: &Trail, file: &Path) -> Trail {
        let mut trail = trail.clone();
        if trail.foreign.is_none() && self.checkout_around(file).is_some() {
            trail.foreign = Some(file.to_owned());
        }
        trail
    }

    /// Whether a change that a run makes at `path` can become live without being adopted by name, or
    /// `path` can have come with the project.
    fn could_a_run_write(&mut self, path: &Path) -> bool {
        if self.view.is_written_live(path) {
            return true;
        }
        if self.is_held_in_git_folder(path) {
            return false;
        }
        // Whatever this run may do in the workspace, another may have staged it.
        if path.starts_with(&self.workspace.path) || *self.view.access_at(path) == Access::Stage {
            return true;
        }
        // A checkout around the workspace is part of the project, as that of a submodule's parent is.
        let is_above = path.parent().is_some_and(|folder| self.workspace.path.starts_with(folder));
        is_above && self.checkout_around(path).is_some()
    }

    fn is_held_in_git_folder(&self, path: &Path) -> bool {
        let Some(repository) = &self.workspace.repository else { return false };
        [&repository.git_folder, &repository.common_folder].into_iter().any(|folder| {
            let Ok(inside) = path.strip_prefix(folder) else { return false };
            HELD_IN_GIT_FOLDER.iter().any(|held| inside.starts_with(held))
        })
    }

    /// The first file or symlink on the way to `resolved` that is another project's, and leads out of that.
    pub(super) fn step_out_of_checkout(
        &mut self,
        trail: &Trail,
        resolved: &Resolved,
    ) -> Option<PathBuf> {
        let links = resolved.links.iter().map(|(link, _)| link);
        for step in trail.foreign.iter().chain(links) {
            if !self.is_held_in_git_folder(step)
                && let Some(top) = self.checkout_around(step)
                && !resolved.path.starts_with(top)
            {
                return Some(step.clone());
            }
        }
        None
    }

    /// The top of the git checkout that `path` is in. A folder that a run has written to counts as one.
    /// Home never does.
    fn checkout_around(&mut self, path: &Path) -> Option<PathBuf> {
        let folder = path.parent().filter(|folder| !self.host.home.starts_with(folder))?;
        if let Some(known) = self.checkouts.get(folder) {
            return known.clone();
        }
        let was_written = self.written.as_ref().is_some_and(|written| written.has(folder));
        let is_top = was_written || folder.join(".git").exists();
        let top = if is_top { Some(folder.to_owned()) } else { self.checkout_around(folder) };
        self.checkouts.insert(folder.to_owned(), top.clone());
        top
    }
}
