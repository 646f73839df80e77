//! Keeping the conversations that an agent has put in folders whose names nobody knew at the start.
//!
//! The folder around them has other projects' conversations, so the run has a private one. What it
//! made there is copied out when it has ended.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use hardpan_envelope::{AgentPath, Envelope, Profile, Restriction, Role};
use hardpan_floor::Tmpfs;
use hardpan_stage::keep_home_files;
use hardpan_view::{View, repository_top};
use rustix::fs::FileType;

use super::private_copy::{PrivateCopy, new_matches};
use crate::error::Error;
use crate::notice::Notice;
use crate::workspace::Workspace;

impl Workspace {
    /// Makes live each new folder of a finished run that matches a pattern in a profile's history, and
    /// returns those folders.
    pub(crate) fn keep_new_history(
        &self,
        envelope: &Envelope,
        view: &View,
        tmpfs: &Tmpfs,
    ) -> Vec<PathBuf> {
        let mut kept = Vec::new();
        for profile in &envelope.grants.profiles {
            for entry in &profile.paths {
                if entry.is_pattern && matches!(entry.role, Role::History { .. }) {
                    kept.extend(self.keep_matches(profile, entry, view, tmpfs));
                }
            }
        }
        kept
    }

    fn keep_matches(
        &self,
        profile: &Profile,
        entry: &AgentPath,
        view: &View,
        tmpfs: &Tmpfs,
    ) -> Vec<PathBuf> {
        let pattern = entry.in_repository(repository_top(&self.host, &self.working_tree));
        let folders = new_matches(&pattern, &self.host, view, tmpfs).unwrap_or_else(|error| {
            self.notify(not_kept(&pattern.path, &error));
            Vec::new()
        });
        let dropped = profile.dropped_within(entry);
        let mut kept = Vec::new();
        for folder in folders {
            match keep_folder(&folder, &dropped, view, tmpfs) {
                Ok(true) => kept.push(folder),
                Ok(false) => {}
                Err(error) => self.notify(not_kept(&folder, &error)),
            }
        }
        kept
    }
}

/// Copies the regular files in the run's `folder` to the same path on the host, but for the `dropped`.
/// Returns whether it is a folder that may be kept.
fn keep_folder(folder: &Path, dropped: &[&Path], view: &View, tmpfs: &Tmpfs) -> io::Result<bool> {
    let is_protected = |path: &Path| {
        let keys = [Restriction::Hide, Restriction::DenyWrite, Restriction::Hold];
        keys.into_iter().any(|key| view.narrowing.rule(key, path).is_some())
    };
    let Some(copy) = PrivateCopy::of(folder, view, tmpfs)? else { return Ok(false) };
    let Some(written) = copy.open()? else { return Ok(false) };
    if written.file_type != FileType::Directory || is_protected(folder) {
        return Ok(false);
    }

    if let Some(parent) = folder.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
    }
    // This fails if the folder is live already. The run was not shown it, so it may be another project's.
    DirBuilder::new().mode(0o700).create(folder)?;
    let is_left_out = |path: &Path| dropped.contains(&path) || is_protected(&folder.join(path));
    keep_home_files(&written.path(), folder, &is_left_out).map_err(io::Error::other)?;
    Ok(true)
}

fn not_kept(folder: &Path, error: &io::Error) -> Notice {
    let message = format!("cannot save {}: {error}", folder.display());
    Notice::HistoryNotKept(Error::refused(message, "check that folder on the host"))
}
