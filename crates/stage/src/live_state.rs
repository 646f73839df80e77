//! Whether the live side of a change has moved since it was staged.

use std::path::Path;

use crate::files::is_same;
use crate::files::{Digest, FileStat};
use crate::manifest::{Conflict, Entry};
use crate::stage::StagedView;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LiveState {
    Clean,
    /// The live side already is as the change would make it.
    AlreadyApplied,
    Conflict(Conflict),
}

impl StagedView<'_> {
    pub(crate) fn live_state(&self, path: &Path, entry: &Entry) -> LiveState {
        let Ok(live) = self.live.stat(path) else {
            return LiveState::Conflict(Conflict::Unreadable);
        };
        let Some(conflict) = entry
            .base
            .conflict
            .or_else(|| self.above(path, entry))
            .or_else(|| self.own(path, entry, live))
        else {
            return LiveState::Clean;
        };
        let is_done = match (entry.staged, live) {
            // A folder that is missing may only be elsewhere, and come back with what is to be deleted.
            (None, None) => {
                !entry.was_folder()
                    && path.parent().is_some_and(|parent| self.live.has_folder(parent))
            }
            (Some(staged), Some(live)) if conflict != Conflict::TooDeep => {
                is_same(path, (self.tree, &staged), (self.live, &live)).unwrap_or(false)
            }
            _ => false,
        };
        if is_done { LiveState::AlreadyApplied } else { LiveState::Conflict(conflict) }
    }

    /// Whether the entry is a file or link with the live one's mode and content.
    pub(crate) fn is_as_live(&self, path: &Path, entry: &Entry) -> bool {
        let sides = entry
            .staged
            .filter(|staged| !staged.is_folder())
            .zip(self.live.stat(path).ok().flatten());
        sides.is_some_and(|(staged, live)| {
            is_same(path, (self.tree, &staged), (self.live, &live)).unwrap_or(false)
        })
    }

    fn above(&self, path: &Path, entry: &Entry) -> Option<Conflict> {
        let parent = path.parent()?;
        let is_intact = match entry.base.parent {
            Some(identity) => {
                matches!(self.live.stat(parent), Ok(Some(live)) if live.is_folder() && live.identity() == identity)
            }
            None => match self.manifest.entries.get(parent) {
                Some(above) if above.is_unchanged_folder() => self.live.has_folder(parent),
                Some(made) => !matches!(self.live_state(parent, made), LiveState::Conflict(_)),
                None => true,
            },
        };
        (!is_intact).then_some(Conflict::Folder)
    }

    fn own(&self, path: &Path, entry: &Entry, live: Option<FileStat>) -> Option<Conflict> {
        let (base, live) = match (entry.base.stat, live) {
            (None, None) => return None,
            (Some(_), None) => return Some(Conflict::Deleted),
            // Two new folders of the same name just merge.
            (None, Some(live)) => {
                return (!live.is_folder() || !entry.is_staged_folder())
                    .then_some(Conflict::Created);
            }
            (Some(base), Some(live)) => (base, live),
        };
        let is_unchanged = (base.kind, base.mode) == (live.kind, live.mode)
            && match base.is_folder() {
                true => base.identity() == live.identity(),
                false => {
                    base == live
                        || entry.base.digest.is_some_and(|digest| {
                            Digest::of(self.live, path, &live).is_ok_and(|now| now == digest)
                        })
                }
            };
        (!is_unchanged).then_some(Conflict::Changed)
    }
}
