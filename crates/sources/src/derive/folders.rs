//! The sources that the live settings in a project's folders lead to, such as the script that an `.envrc`
//! sources, or the target of a `.claude` that is a symlink.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_git::Repository;
use hardpan_host::glob::{fold, has_wildcard};
use hardpan_host::lookups::{Interest, note, noted};
use hardpan_host::{is_absent, is_dependency};

use super::agent_settings::PROJECT_SETTINGS;
use super::reading::everywhere;
use crate::change::FileKind;
use crate::entry::Listed;
use crate::files::{can_enter, file_name, sorted_entries};
use crate::matching::{Name, name_matches};
use crate::source::Source;
use crate::sources::Sources;

const DIRENV: Source =
    Source::held("direnv", "runs this outside the sandbox when you enter the folder");

/// Build tools and installers mark their own folders with these. Nobody starts a tool in such a folder.
const GENERATED_FOLDER_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// Whether somebody might start a tool in `folder`. In a git directory or an installed dependency nobody
/// does, so the settings there lead nowhere.
pub(super) fn is_working_folder(folder: &Path) -> bool {
    !is_dependency(folder) && !folder.iter().any(|name| name == ".git")
}

/// What is known of the names in a folder that could be settings.
enum Candidates {
    /// These are all of them, folded.
    Listed(Vec<Name>),
    /// The folder can be entered but not listed, so each source has to be asked for by name.
    Unlisted,
}

impl Candidates {
    /// Whether it is worth looking for a name that matches `glob`.
    fn may_have(&self, glob: &[u8]) -> bool {
        match self {
            Self::Listed(names) => names.iter().any(|name| name_matches(glob, name)),
            Self::Unlisted => !has_wildcard(OsStr::from_bytes(glob)),
        }
    }
}

impl Sources {
    /// [Looks in](Self::look_in) the folders of the roots, the shallowest first, until `max_entries`
    /// entries have been seen. What this finds is not counted as [present](Self::present).
    pub fn explore(&mut self, max_entries: usize) {
        let present = self.present.clone();
        let mut entries_left = max_entries;
        let mut pending = VecDeque::from(self.roots.clone());

        while entries_left > 0
            && let Some(folder) = pending.pop_front()
        {
            note(&folder, Interest::Names);
            let Ok(entries) = sorted_entries(&folder) else {
                // That meets the same error. It finds what it can by name, and holds the rest.
                self.look_in(&folder);
                continue;
            };
            entries_left = entries_left.saturating_sub(entries.len());
            if entries.iter().any(|(path, _)| marks_generated_folder(path)) {
                continue;
            }

            if entries.iter().any(|(path, _)| self.may_be_settings(&fold(file_name(path)))) {
                self.look_in(&folder);
            }
            for (path, file_type) in entries {
                if file_type.is_dir() && is_working_folder(&path) {
                    pending.push_back(path);
                }
            }
        }
        self.present = present;
    }

    /// Adds what the live sources directly in `folder` lead to.
    pub fn look_in(&mut self, folder: &Path) {
        if !is_working_folder(folder) && folder != self.workspace {
            return;
        }
        let is_new = self.done.folders.insert(folder.to_owned());
        if !is_new {
            return;
        }

        self.add_relative_entries_from(folder);
        let Some(candidates) = self.candidates_in(folder) else { return };
        self.add_listed_sources_in(folder, &candidates);
        self.add_agent_settings_in(folder, &candidates);
        self.add_sourced(vec![folder.join(".envrc")], folder, &DIRENV);
        if folder != self.workspace {
            self.add_nested_repository(folder);
        }
    }

    /// Whether a file or folder with this folded name could lead to further sources.
    pub(crate) fn may_be_settings(&self, name: &[u8]) -> bool {
        name == b".git" || self.any_depth.starting_with(name).any(|entry| entry.source.is_held())
    }

    /// The names in `folder` that could be settings, or `None` if there is nothing to look for.
    fn candidates_in(&mut self, folder: &Path) -> Option<Candidates> {
        note(folder, Interest::Settings);
        let error = match sorted_entries(folder) {
            Ok(entries) => {
                let names = entries.iter().map(|(path, _)| fold(file_name(path)));
                let names: Vec<_> = names.filter(|name| self.may_be_settings(name)).collect();
                return (!names.is_empty()).then_some(Candidates::Listed(names));
            }
            Err(error) if is_absent(&error) => return None,
            Err(error) => error,
        };

        // Asking by name misses what only a wildcard matches, so the folder is held. But a folder above
        // the project, such as `/home`, is often closed to listing, and that is no reason for a hold.
        let is_in_project = folder.starts_with(&self.workspace)
            || self.roots.iter().any(|root| folder.starts_with(root));
        if is_in_project {
            self.note_failure(folder, &error, folder);
        }
        can_enter(folder).then_some(Candidates::Unlisted)
    }

    /// Adds the catalogue's held sources that exist in `folder` as places, which follows their symlinks.
    fn add_listed_sources_in(&mut self, folder: &Path, candidates: &Candidates) {
        let may_be_here = |listed: &&Listed| {
            listed.entry.source.is_held() && candidates.may_have(&listed.entry.globs[0])
        };
        let wanted: Vec<_> = self.listed.iter().filter(may_be_here).cloned().collect();

        for Listed { pattern, entry } in wanted {
            // A closed `lib` or `.config` on the way is an ordinary folder, so only it is held. If the
            // source itself is closed, `add_tree` holds everything.
            let blind_spot = folder.join(first_name(pattern));
            for path in self.expand_own_glob(folder, pattern, &blind_spot) {
                // A symlink that leads nowhere yet may come to lead to either kind.
                let kind = noted(&path).metadata().ok().map(|metadata| FileKind::of(&metadata));
                if entry.coverage.covers_itself(kind) {
                    self.add_tree(&path, &entry.source);
                }
            }
        }
    }

    fn add_agent_settings_in(&mut self, folder: &Path, candidates: &Candidates) {
        // The user's own hooks run in whichever project the agent was started in.
        let is_home = self.callers.iter().any(|caller| caller.home == folder);
        let project = if is_home { self.workspace.clone() } else { folder.to_owned() };

        for glob in PROJECT_SETTINGS {
            if !candidates.may_have(first_name(glob).as_bytes()) {
                continue;
            }
            for file in self.expand_own_glob(folder, glob, everywhere()) {
                self.add_agent_commands(&file, &project);
            }
        }
    }

    fn add_nested_repository(&mut self, folder: &Path) {
        match Repository::at(folder) {
            Ok(Some(repository)) => self.add_repository(&repository),
            Ok(None) => {}
            Err(error) => self.note_failure(&error.path, &error.cause, everywhere()),
        }
    }
}

fn marks_generated_folder(path: &Path) -> bool {
    let name = file_name(path);
    GENERATED_FOLDER_MARKERS.iter().any(|marker| name == marker.as_bytes())
}

fn first_name(pattern: &str) -> &str {
    pattern.split_once('/').map_or(pattern, |(first, _)| first)
}
