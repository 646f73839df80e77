//! Finding the changes that a run has made to its agent's settings.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use hardpan_envelope::{Envelope, MixedSettings, Role};
use hardpan_floor::Tmpfs;
use hardpan_host::read_if_present;
use hardpan_stage::PrivateWrite;
use hardpan_view::{Access, AgentFile, MAX_AGENT_FILE_SIZE, View};
use rustix::fs::FileType;

use super::private_copy::{Opened, PrivateCopy, new_matches, unreadable};
use crate::notice::Notice;
use crate::workspace::Workspace;

/// Each changed path, and what the run did to it.
type Changes = Vec<(PathBuf, PrivateWrite)>;

/// Where a finished run has left its copies of settings. The user hears of each that cannot be read.
pub(crate) struct WrittenSettings<'a> {
    pub(crate) workspace: &'a Workspace,
    pub(crate) envelope: &'a Envelope,
    pub(crate) view: &'a View,
    pub(crate) tmpfs: &'a Tmpfs,
    /// The store that took the writes to caches, and so to the folders of settings.
    pub(crate) caches: Option<OwnedFd>,
}

impl WrittenSettings<'_> {
    /// The changes to the files and folders that are settings as a whole.
    pub(crate) fn whole(&self) -> Changes {
        let mut changes = Vec::new();
        for file in self.files().filter(|file| file.mixed_settings.is_none()) {
            changes.extend(self.or_notify(&file.inside, self.changes_to(file)));
        }

        let paths = self.envelope.grants.profiles.iter().flat_map(|profile| &profile.paths);
        for pattern in paths.filter(|entry| entry.is_pattern && entry.role == Role::Settings) {
            let found = new_matches(pattern, &self.workspace.host, self.view, self.tmpfs);
            for path in self.or_notify(&pattern.path, found) {
                let file = AgentFile::new_settings(path, &pattern.origin);
                changes.extend(self.or_notify(&file.inside, self.changes_to(&file)));
            }
        }
        changes
    }

    /// The files that also have counters, each as it is live now with the run's changes to settings.
    pub(crate) fn mixed(&self) -> Changes {
        let mut changes = Vec::new();
        for file in self.files() {
            if let Some(settings) = &file.mixed_settings {
                changes.extend(self.or_notify(&file.inside, self.carry_over(file, settings)));
            }
        }
        changes
    }

    fn files(&self) -> impl Iterator<Item = &AgentFile> {
        self.view.agent_files.iter().filter(|file| file.role == Role::Settings)
    }

    fn or_notify<T>(&self, inside: &Path, found: io::Result<Vec<T>>) -> Vec<T> {
        found.unwrap_or_else(|error| {
            self.workspace.notify(Notice::SettingsNotStaged(unreadable(inside, &error)));
            Vec::new()
        })
    }

    fn changes_to(&self, file: &AgentFile) -> io::Result<Changes> {
        let place = self.view.places.get(&file.inside).map(|place| &place.access);
        match place {
            Some(Access::Scratch) => return self.changes_in_overlay(file),
            Some(Access::Settings(_)) => {}
            None if file.content.is_none() => {}
            // A later rule has taken the copy away.
            Some(_) | None => return Ok(Vec::new()),
        }

        let Some(copy) = PrivateCopy::of(&file.inside, self.view, self.tmpfs)? else {
            return Ok(Vec::new());
        };
        // Where the live file is a dotfile's symlink, only new content goes to what that leads to.
        let change = match copy.open()? {
            Some(opened) if opened.file_type == FileType::Directory => {
                return self.changes_in(file, &opened);
            }
            Some(opened) if opened.file_type == FileType::RegularFile => {
                let content = opened.read(MAX_AGENT_FILE_SIZE)?;
                if file.content.as_ref() == Some(&content) {
                    return Ok(Vec::new());
                }
                (file.live.clone(), PrivateWrite::File(content, mode_for(file, &opened)))
            }
            Some(opened) if opened.file_type == FileType::Symlink => {
                (file.inside.clone(), PrivateWrite::Link(opened.read_link()?))
            }
            Some(_) | None if file.content.is_none() => return Ok(Vec::new()),
            Some(_) | None => (file.inside.clone(), PrivateWrite::Removal),
        };
        Ok(vec![change])
    }

    /// The changes in a folder that exists live, and that the run saw through an overlay.
    fn changes_in_overlay(&self, folder: &AgentFile) -> io::Result<Changes> {
        let Some(caches) = &self.caches else { return Ok(Vec::new()) };
        let relative = folder.inside.strip_prefix("/").unwrap_or(&folder.inside);
        match Opened::beneath(caches, &Path::new("tree").join(relative))? {
            Some(upper) => self.changes_in(folder, &upper),
            // The kernel refused the overlay, so the folder was read-only.
            None => Ok(Vec::new()),
        }
    }

    fn changes_in(&self, folder: &AgentFile, written: &Opened) -> io::Result<Changes> {
        // What is at another place is only its mount point.
        let is_wanted = |path: &Path| folder.covers(path) && !self.view.places.contains_key(path);
        PrivateWrite::all_in(&written.path(), &folder.inside, &is_wanted).map_err(io::Error::other)
    }

    fn carry_over(&self, file: &AgentFile, settings: &MixedSettings) -> io::Result<Changes> {
        let copy = PrivateCopy::of(&file.inside, self.view, self.tmpfs)?;
        let Some(copy) = copy else { return Ok(Vec::new()) };
        let opened = copy.open()?.filter(|opened| opened.file_type == FileType::RegularFile);
        let Some(opened) = opened else { return Ok(Vec::new()) };
        let written = opened.read(MAX_AGENT_FILE_SIZE)?;
        if file.content.as_ref() == Some(&written) {
            return Ok(Vec::new());
        }

        let live = read_if_present(&file.live, MAX_AGENT_FILE_SIZE).map_err(io::Error::other)?;
        let carried = settings.carry_over(file.content.as_deref(), &written, live.as_deref());
        let Some(content) = carried.map_err(io::Error::other)? else { return Ok(Vec::new()) };
        Ok(vec![(file.live.clone(), PrivateWrite::File(content, mode_for(file, &opened)))])
    }
}

/// A file that is live keeps its mode, which the run's copy did not start with.
fn mode_for(file: &AgentFile, written: &Opened) -> u32 {
    // If it cannot be looked at, it counts as new.
    rustix::fs::stat(&file.live).map_or(written.mode, |live| live.st_mode & 0o777)
}
