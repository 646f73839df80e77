//! Looking at a checkpoint, and at how two states differ.

use std::path::PathBuf;

use hardpan_envelope::Flags;
use hardpan_stage::Listing;

use super::Review;
use crate::error::Error;
use crate::history::Reading;
use crate::workspace::Workspace;

/// A stage, as it is now or as it was.
#[derive(Clone, Copy, Debug)]
pub struct Side<'a> {
    /// The stage's name.
    pub stage: &'a str,
    /// The number or the label of one of its checkpoints. Without one, the stage is meant as it is now.
    pub checkpoint: Option<&'a str>,
}

impl<'a> Side<'a> {
    /// The old side for a look at `stage` that is `against` another stage, or `since` a checkpoint, or both.
    pub fn old(stage: &'a str, against: Option<&'a str>, since: Option<&'a str>) -> Option<Self> {
        let is_asked = against.is_some() || since.is_some();
        is_asked.then(|| Self { stage: against.unwrap_or(stage), checkpoint: since })
    }
}

impl Workspace {
    /// [Compares](Self::compare) two sides. With no `old` one, it looks at what adopting `new` would do.
    pub fn review_between(&self, old: Option<Side>, new: Side) -> Result<Review<'_>, Error> {
        match old {
            Some(old) => self.compare(old, new),
            None => self.review_side(new, Reading::AsAdopted),
        }
    }

    /// Does what [`Self::review_between`] does, for a caller that will ask for the changes at these `paths`
    /// or for all, and for no others. That is faster where the stage has a large ignored tree, which is then
    /// not looked into unless it is named.
    pub fn review_paths(
        &self,
        old: Option<Side>,
        new: Side,
        paths: &[PathBuf],
    ) -> Result<Review<'_>, Error> {
        if old.is_some() || new.checkpoint.is_some() {
            return self.review_between(old, new);
        }
        self.review_listing(new.stage, Listing::Named(&self.possible_paths(paths)))
    }

    /// Looks at what [`Self::decide_at`] would adopt.
    pub fn review_at(&self, stage: &str, checkpoint: &str) -> Result<Review<'_>, Error> {
        self.review_side(Side { stage, checkpoint: Some(checkpoint) }, Reading::AsAdopted)
    }

    /// Shows what turns the files that a run sees with `old` into those that it sees with `new`.
    ///
    /// The user's own edits count on both sides, and ignored trees on neither. No change of the result has
    /// an obstacle, and a repository's only says which refs differ and which commits are new.
    pub fn compare(&self, old: Side, new: Side) -> Result<Review<'_>, Error> {
        let old = self.review_side(old, Reading::AsSeen)?;
        let new = self.review_side(new, Reading::AsSeen)?;
        let temporary = self.temporary()?;
        let inner = new.inner.compared_with(&old.inner, &temporary.for_stage(&new.stage_name()))?;
        Ok(Review { workspace: self, inner, _temporary: Some(temporary) })
    }

    fn review_side(&self, side: Side, reading: Reading) -> Result<Review<'_>, Error> {
        let Some(checkpoint) = side.checkpoint else { return self.review(side.stage) };
        let named = self.find_checkpoint(side.stage, checkpoint)?;
        let temporary = self.temporary()?;
        let written =
            self.write_out(&named, reading, &temporary.for_stage(side.stage), &temporary)?;
        let inner = self.judge_to_look(written.stage, &Flags::default())?;
        Ok(Review { workspace: self, inner, _temporary: Some(temporary) })
    }
}
