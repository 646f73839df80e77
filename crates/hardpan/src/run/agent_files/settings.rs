//! Finding the changes that a run has made to its agent's settings.

use std::io;
use std::path::PathBuf;

use hardpan_envelope::Role;
use hardpan_floor::Tmpfs;
use hardpan_view::{AgentFile, MAX_AGENT_FILE_SIZE, View};

use super::private_copy::{PrivateCopy, unreadable};
use crate::notice::Notice;

/// The settings files that a finished run has changed, each as its live path and its new content.
/// `notify` hears of each one that cannot be read.
pub(crate) fn changed_settings(
    view: &View,
    tmpfs: &Tmpfs,
    notify: impl Fn(Notice),
) -> Vec<(PathBuf, Vec<u8>)> {
    let mut changed = Vec::new();
    for file in view.agent_files.iter().filter(|file| file.role == Role::Settings) {
        match read_copy(file, view, tmpfs) {
            Ok(Some(now)) if file.content.as_ref() != Some(&now) => {
                changed.push((file.live.clone(), now));
            }
            Ok(_) => {}
            Err(error) => notify(Notice::SettingsNotStaged(unreadable(file, &error))),
        }
    }
    changed
}

fn read_copy(file: &AgentFile, view: &View, tmpfs: &Tmpfs) -> io::Result<Option<Vec<u8>>> {
    match PrivateCopy::of(file, view, tmpfs)? {
        Some(copy) => copy.read(MAX_AGENT_FILE_SIZE),
        None => Ok(None),
    }
}
