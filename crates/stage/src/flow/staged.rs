//! Says what a run has at a path, and whether that is its own change or only what it was given.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::Flow;
use crate::baseline::Given;
use crate::files::{Digest, FileStat, Kind, could_be_same};
use crate::overlay;

/// What the stage's tree makes of a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Staged {
    /// It leaves the path to an overlay's lower layer, which is the live files.
    Lower,
    Absent,
    Present(FileStat),
}

/// One path, as the run has it.
pub(super) struct RunsVersion {
    /// What the run sees there. An overlay may remember a live file that is gone.
    pub(super) shown: Option<FileStat>,
    pub(super) staged: Staged,
    pub(super) given: Option<Given>,
}

impl Staged {
    pub(super) fn stat(self) -> Option<FileStat> {
        match self {
            Self::Present(stat) => Some(stat),
            Self::Lower | Self::Absent => None,
        }
    }

    pub(super) fn is_folder(self) -> bool {
        self.stat().is_some_and(|stat| stat.is_folder())
    }
}

impl Flow<'_> {
    pub(super) fn runs_version(&self, path: &Path) -> io::Result<RunsVersion> {
        // In this order, a write between the two looks makes the file differ from what was shown.
        let shown = self.view.stat(path)?;
        Ok(RunsVersion { shown, staged: self.staged(path)?, given: self.given(path) })
    }

    /// Says what the stage's tree makes of `path`.
    pub(super) fn staged(&self, path: &Path) -> io::Result<Staged> {
        match self.tree.stat(path)? {
            // A whiteout is a deletion, and a socket is never staged.
            Some(stat) if stat.kind == Kind::Special => return Ok(Staged::Absent),
            Some(stat) => return Ok(Staged::Present(stat)),
            None if !self.has_overlay() => return Ok(Staged::Absent),
            None => {}
        }
        for folder in path.ancestors().skip(1).take_while(|folder| self.roots.covers(folder)) {
            if let Some(stat) = self.tree.stat(folder)?
                && (!stat.is_folder() || overlay::is_opaque(&self.tree, folder))
            {
                return Ok(Staged::Absent);
            }
        }
        Ok(Staged::Lower)
    }

    /// Whether the run has just the version of `path` that it was `given`. What is in a folder does not count.
    pub(super) fn is_untouched(
        &self,
        path: &Path,
        given: Option<&Given>,
        staged: Staged,
    ) -> io::Result<bool> {
        let Some(given) = given else {
            let has_live_mode = |stat: FileStat| {
                self.live.stat_if_visible(path).is_none_or(|live| live.mode == stat.mode)
            };
            return Ok(staged == Staged::Lower
                || staged.is_folder() && staged.stat().is_some_and(has_live_mode));
        };
        let (Staged::Present(stat), Some(base)) = (staged, given.base.stat) else {
            return Ok(staged == Staged::Lower || given.is_untouched(staged.stat()));
        };
        if given.is_untouched(Some(stat)) || self.was_only_linked(path, given, &stat) {
            return Ok(true);
        }
        if given.base.conflict.is_some() || !could_be_same(path, &stat, &base) {
            return Ok(false);
        }
        match given.base.digest {
            Some(digest) => Ok(Digest::of(&self.tree, path, &stat)? == digest),
            None => Ok(stat.is_folder()),
        }
    }

    /// Whether the run has only given its copy another name. That moves its ctime, with no event for `path`.
    fn was_only_linked(&self, path: &Path, given: &Given, staged: &FileStat) -> bool {
        let has_other_name = || {
            self.tree.open(path).and_then(|file| file.metadata()).is_ok_and(|file| file.nlink() > 1)
        };
        given.base.digest.is_none()
            && given.copy.is_some_and(|copy| copy.is_same_version(staged))
            && has_other_name()
    }
}
