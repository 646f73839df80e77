//! Deciding whether a reference is followed, and showing what it leads to.
//!
//! Every reference goes through [`Builder::follow`], so that none can widen a run.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hardpan_envelope::Origin;
use hardpan_host::{Resolved, encloses, first_entries, is_kernel_path};

use super::trail::Trail;
use crate::builder::Builder;
use crate::credentials::detect::{holds_credentials, seems_to_hold_credentials};
use crate::place::Access;
use crate::reference::{Reference, Withheld};

/// The most references that a view follows. Each may be a mount.
const MAX_REFERENCES: usize = 1024;
/// The most steps in a chain. Scripts and imports can lead on for ever.
const MAX_STEPS: usize = 32;
/// The most entries of one folder that are looked at.
pub(super) const MAX_ENTRIES: usize = 4096;

/// What a reference has to lead to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Expected {
    /// An executable file.
    Program,
    /// A file that is run, whether or not it is executable.
    Script,
    /// A file that is only read. It is withheld if it seems to hold a credential.
    Data,
    /// A folder.
    Folder,
}

/// A path that a reference leads to, before it is judged.
pub(super) struct Target {
    pub(super) resolved: Resolved,
    /// The way to it, with its own symlinks.
    pub(super) trail: Trail,
    /// Whether it was seen to be of the very sort that is needed, such as a real Python. A symlink in a
    /// checkout may lead to that.
    pub(super) is_verified: bool,
}

impl Expected {
    fn admits(self, found: &Metadata) -> bool {
        match self {
            Self::Program => found.is_file() && found.mode() & 0o111 != 0,
            Self::Script | Self::Data => found.is_file(),
            Self::Folder => found.is_dir(),
        }
    }
}

impl Builder<'_> {
    /// Finds what `named` leads to. It is `None` if that is missing or of another type, in which case the
    /// reference is as broken outside a run.
    pub(super) fn find_target(
        &mut self,
        named: &Path,
        expected: Expected,
        trail: &Trail,
    ) -> Option<Target> {
        if !named.is_absolute() || trail.steps.len() > MAX_STEPS {
            return None;
        }
        let resolved = self.resolver.resolve(named);
        if !resolved.exists || is_kernel_path(&resolved.path) {
            return None;
        }
        if !resolved.path.metadata().is_ok_and(|found| expected.admits(&found)) {
            return None;
        }
        let trail = self.through_links(trail, &resolved);
        Some(Target { resolved, trail, is_verified: false })
    }

    /// Shows what `named` leads to, if it may be shown. Returns it if a run can read it.
    pub(super) fn follow_path(
        &mut self,
        named: &Path,
        expected: Expected,
        trail: &Trail,
    ) -> Option<Target> {
        let target = self.find_target(named, expected, trail)?;
        let top = target.resolved.path.clone();
        if expected == Expected::Data
            && !self.is_in_view(&top)
            && self.reason_to_withhold(&target, &top).is_none()
            && seems_to_hold_credentials(&top)
        {
            self.note(top, &target.trail, Some(Withheld::Credential));
            return None;
        }
        self.follow(&target, &top).then_some(target)
    }

    /// Shows `top`, which is the target or a folder that it needs, unless there is a reason not to. Returns
    /// whether a run can read it.
    pub(super) fn follow(&mut self, target: &Target, top: &Path) -> bool {
        if !self.admit(target, top) {
            return false;
        }
        let origin = Origin::BuiltIn(target.trail.kind.description());
        if !self.is_in_view(top) {
            // The host's own symlinks show there from now on.
            self.view.remove_within(top, |_, place| matches!(place.access, Access::Link(_)));
            self.put(top.to_owned(), Access::Read, &origin);
            self.note(top.to_owned(), &target.trail, None);
        }
        self.view.put_links(&target.resolved, &origin);
        true
    }

    /// Notes that a run goes without `target`, unless that is in view, or is one that a guard would name.
    pub(super) fn note_if_only_unshown(&mut self, target: &Target, reason: Withheld) {
        let path = target.resolved.path.clone();
        let is_guarded = matches!(
            self.reason_to_withhold(target, &path),
            Some(Withheld::Hidden(_) | Withheld::Secret(_))
        );
        if !is_guarded && !self.is_in_view(&path) {
            self.note(path, &target.trail, Some(reason));
        }
    }

    /// Whether `top` may be shown for `target`. If it may not, the view notes why.
    pub(super) fn admit(&mut self, target: &Target, top: &Path) -> bool {
        let Some(reason) = self.reason_to_withhold(target, top) else { return true };
        self.note(top.to_owned(), &target.trail, Some(reason));
        false
    }

    fn reason_to_withhold(&mut self, target: &Target, top: &Path) -> Option<Withheld> {
        let Target { resolved, trail, is_verified } = target;
        if let Some(origin) = self.hiding_rule(resolved) {
            return Some(Withheld::Hidden(origin.clone()));
        }
        if let Some(holds) = self.ungranted_secret_around(&resolved.path) {
            return Some(Withheld::Secret(holds));
        }
        if self.is_in_view(top) {
            return None;
        }

        if let Some(step) = &trail.untrusted {
            return Some(Withheld::Untrusted(step.clone()));
        }
        if !is_verified && let Some(step) = self.step_out_of_checkout(trail, resolved) {
            return Some(Withheld::Untrusted(step));
        }
        if self.is_too_wide(top) {
            return Some(Withheld::TooWide);
        }
        (self.view.references.len() >= MAX_REFERENCES).then_some(Withheld::TooMany)
    }

    /// Whether a run has something of the host's at `path` already, or a copy that stands for it.
    pub(super) fn is_in_view(&self, path: &Path) -> bool {
        let access = self.view.access_at(path);
        access.shows_host() || matches!(access, Access::Settings(_))
    }

    /// Whether showing the folder `top` would show far more than one reference can mean.
    pub(crate) fn is_too_wide(&self, top: &Path) -> bool {
        if encloses(top, &self.host.home) || encloses(top, &self.workspace.path) {
            return true;
        }
        if self.shelves.iter().any(|shelf| encloses(top, shelf)) {
            return true;
        }
        // Such as `/tmp`, or an agent's folder, of which a profile shows only a part.
        self.view.places_within(top).any(|(_, place)| {
            matches!(place.access, Access::Private { .. } | Access::Absent | Access::History)
        })
    }

    /// Hides what is private at the top of a folder that a reference has brought: a checkout's history,
    /// and files such as `.env` or a private key.
    pub(super) fn hide_private_parts(&mut self, folder: &Path) {
        let is_brought = |reference: &Reference| reference.path == folder;
        if !self.view.references.last().is_some_and(is_brought) {
            return;
        }
        // A folder that cannot be listed has no name that could be judged.
        let Ok(entries) = first_entries(folder, MAX_ENTRIES) else { return };
        let origin = Origin::BuiltIn("only its folder is referred to, and it may be private");
        for (path, file_type) in entries {
            let is_history = path.ends_with(".git") && !file_type.is_symlink();
            let is_private = is_history || (file_type.is_file() && holds_credentials(&path));
            if is_private && !self.view.leads_to_a_place(&path) {
                self.put(path, Access::Hidden, &origin);
            }
        }
    }

    /// Adds a reference to the view's list, unless that has the same verdict on the path already.
    pub(super) fn note(&mut self, path: PathBuf, trail: &Trail, withheld: Option<Withheld>) {
        let references = &mut self.view.references;
        let is_same = |known: &Reference| {
            known.path == path && known.kind == trail.kind && known.withheld == withheld
        };
        if references.len() < 2 * MAX_REFERENCES && !references.iter().any(is_same) {
            let chain = trail.steps.clone();
            references.push(Reference { path, kind: trail.kind, chain, withheld });
        }
    }
}
