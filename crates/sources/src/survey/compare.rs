//! Reading surveys: which sources one has, and which have changed between two.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{FileState, Survey};
use crate::change::{FileKind, PathChange};
use crate::files::{can_enter, is_owned_by_caller, may_exist};
use crate::judge::git::POINTER;
use crate::source::Source;
use crate::sources::Sources;

const UNREADABLE: Source =
    Source::held("hardpan", "cannot look into this folder for permission sources");

impl Sources {
    /// The sources that a survey found. A folder that is one stands for all that is in it.
    pub fn found_by<'a>(&self, survey: &'a Survey) -> Vec<(&'a Path, Source)> {
        let mut found: Vec<(&Path, Source)> = Vec::new();
        for (path, state) in &survey.states {
            // The paths are sorted, so what is in a folder comes right after it.
            if found.last().is_some_and(|(folder, _)| path.starts_with(folder)) {
                continue;
            }
            if let Some(source) = self.surveyed_source(path, state) {
                found.push((path, source));
            }
        }
        found
    }

    fn surveyed_source(&self, path: &Path, state: &FileState) -> Option<Source> {
        if path.ends_with(".git") && state.kind != FileKind::Folder {
            return Some(POINTER);
        }
        if let Some(source) = self.at(path) {
            return Some(source);
        }
        (state.is_unreadable && is_owned_by_caller(path)).then_some(UNREADABLE)
    }

    /// The held sources that differ between two surveys.
    pub fn changed_between(&self, before: &Survey, after: &Survey) -> Vec<(PathBuf, Source)> {
        let paths: BTreeSet<_> = before.states.keys().chain(after.states.keys()).collect();
        let mut changed = Vec::new();
        for path in paths {
            let old = before.states.get(path);
            let new = after.states.get(path);
            if let Some(source) = self.judge_difference(path, old, new) {
                changed.push((path.clone(), source));
            }
        }
        changed
    }

    /// The held source that has changed at `path`, if one has.
    fn judge_difference(
        &self,
        path: &Path,
        old: Option<&FileState>,
        new: Option<&FileState>,
    ) -> Option<Source> {
        if new.is_some_and(|state| state.is_unreadable) {
            // A run can write in a folder that it cannot list, and leave no trace on the folder.
            let may_differ = old != new || (is_owned_by_caller(path) && can_enter(path));
            return may_differ.then_some(UNREADABLE);
        }

        let mut is_mode_changed = false;
        if let (Some(old), Some(new)) = (old, new) {
            if old.is_unchanged_in(new) {
                return None;
            }
            is_mode_changed = old.mode != new.mode;
        }
        let change = PathChange {
            path,
            before: old.map(|state| state.kind),
            after: new.map(|state| state.kind),
            is_mode_changed,
            exists_after: &may_exist,
            new_content: &|| new?.config.clone(),
            old_content: &|| old?.config.clone(),
        };

        // A folder's ctime changes with its entries, and each of those is reported by itself.
        if change.involves_only(FileKind::Folder) && !is_mode_changed {
            return None;
        }
        let source = self.judge_change(&change)?.source;
        source.is_held().then_some(source)
    }
}
