//! The sources that the live settings in a project's folders lead to.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_git::Repository;
use hardpan_host::is_absent;

use super::commands::AGENT_SETTINGS;
use super::judge::Form;
use super::names::{fold, name_fits, name_of};
use super::places::Extent;
use super::reading::{EVERYWHERE, can_enter, entries_of};
use super::{Care, DEPENDENCIES, Source, Sources};
use hardpan_host::glob::has_wildcard;

const DIRENV: Source =
    Source::new(Care::Held, "direnv", "runs this outside the sandbox when you enter the folder");

/// Nobody starts a tool in a git directory or a dependency, so the sources there lead nowhere.
pub(super) fn is_entered(folder: &Path) -> bool {
    !folder.iter().any(|name| name == ".git" || DEPENDENCIES.contains(&name.as_bytes()))
}

fn folded_name(path: &Path) -> Vec<u8> {
    fold(name_of(path))
}

impl Sources {
    /// Looks in the folders of the roots, the shallowest first, until `most` entries have been seen.
    /// What this finds is not at a known place.
    pub fn explore(&mut self, most: usize) {
        let present = self.present.clone();
        let mut left = most;
        let mut folders = VecDeque::from(self.roots.clone());
        while let Some(folder) = folders.pop_front().filter(|_| left > 0) {
            let Ok(entries) = entries_of(&folder) else {
                // That finds what it can by name, and holds the rest.
                self.look_in(&folder);
                continue;
            };
            left = left.saturating_sub(entries.len());
            // Build tools and installers mark their own folders, in which nobody starts a tool.
            let is_mark =
                |path: &Path| path.ends_with("CACHEDIR.TAG") || path.ends_with("pyvenv.cfg");
            if entries.iter().any(|(path, _)| is_mark(path)) {
                continue;
            }
            if entries.iter().any(|(path, _)| self.may_lead_on(&folded_name(path))) {
                self.look_in(&folder);
            }
            let inside =
                entries.into_iter().filter(|(path, kind)| kind.is_dir() && is_entered(path));
            folders.extend(inside.map(|(path, _)| path));
        }
        self.present = present;
    }

    fn may_lead_on(&self, name: &[u8]) -> bool {
        name == b".git" || self.starting_with(name).any(|entry| entry.source.care >= Care::Held)
    }

    /// Adds what the live sources directly in `folder` lead to.
    pub fn look_in(&mut self, folder: &Path) {
        if !is_entered(folder) && folder != self.workspace
            || !self.visited.insert(folder.to_owned())
        {
            return;
        }
        self.add_relative_programs(folder);
        // Without a listing, every source is asked for by name. What that misses is in the folder.
        let names: Option<Vec<_>> = match entries_of(folder) {
            Ok(entries) => {
                let names = entries.iter().map(|(path, _)| folded_name(path));
                Some(names.filter(|name| self.may_lead_on(name)).collect())
            }
            Err(error) if is_absent(&error) => return,
            Err(error) => {
                // A folder above the project, such as `/home`, is often closed to listing.
                let is_inside =
                    self.roots.iter().chain([&self.workspace]).any(|top| folder.starts_with(top));
                if is_inside {
                    self.note_failure(folder, &error, folder);
                }
                if !can_enter(folder) {
                    return;
                }
                None
            }
        };
        if names.as_ref().is_some_and(Vec::is_empty) {
            return;
        }
        let may_have = |glob: &[u8]| match &names {
            Some(names) => names.iter().any(|name| name_fits(glob, name)),
            None => !has_wildcard(OsStr::from_bytes(glob)),
        };
        let candidates = self
            .written
            .iter()
            .filter(|(_, entry)| entry.source.care >= Care::Held && may_have(&entry.globs[0]));
        for (pattern, entry) in candidates.cloned().collect::<Vec<_>>() {
            // A closed `lib` or `.config` is an ordinary folder. A closed source holds everything.
            let first = folder.join(pattern.split('/').next().unwrap_or(pattern));
            for path in self.matching(folder, pattern, &first) {
                // A link that leads nowhere yet may come to lead to either form.
                let form = path.metadata().ok().map(|found| Form::of(&found));
                if entry.shape.covers_own(form) {
                    self.add_place(&path, &entry.source, Extent::Everything);
                }
            }
        }
        // The user's own hooks run in whichever project the agent was started in.
        let is_home = self.callers.iter().any(|caller| caller.home == folder);
        let project = if is_home { self.workspace.clone() } else { folder.to_owned() };
        for glob in AGENT_SETTINGS {
            let first = glob.split('/').next().unwrap_or(glob);
            if !may_have(first.as_bytes()) {
                continue;
            }
            for file in self.matching(folder, glob, Path::new(EVERYWHERE)) {
                self.add_agent_commands(&file, &project);
            }
        }
        self.add_sourced(vec![folder.join(".envrc")], folder, &DIRENV);
        if folder != self.workspace {
            match Repository::at(folder) {
                Ok(Some(nested)) => self.add_repository(&nested),
                Ok(None) => {}
                Err(error) => self.note_failure(&error.path, &error.cause, Path::new(EVERYWHERE)),
            }
        }
    }
}
