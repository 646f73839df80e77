//! Discarding when a run has filled the disk that holds its stage.
//!
//! A discard normally keeps what it drops, for `undo`, and that takes a little room. So on a full disk
//! the largest files are first dropped for good.

use std::path::{Path, PathBuf};

use hardpan_envelope::Flags;
use hardpan_stage::{Change, Listing};

use crate::error::Error;
use crate::notice::Notice;
use crate::workspace::Workspace;

impl Workspace {
    /// Discards the changes at `paths`, or all of them, after `error` has shown that there is no room
    /// to do so. The caller holds the locks of the journals and of the stage in `folder`.
    pub(super) fn discard_on_full_disk(
        &self,
        folder: &Path,
        paths: &[PathBuf],
        error: Error,
    ) -> Result<Vec<Change>, Error> {
        let stage = self.open_locked_stage(folder, Listing::All)?.stage;
        let review = self.judge(stage, &Flags::default())?;
        let selection = review.select(paths)?;
        let changes = review.changes(&selection);

        let emptied = review.empty_largest(&selection)?;
        if emptied.is_empty() {
            return Err(error.with_hint(
                "nothing was discarded; free some space, with `hardpan clean --all` or by discarding something larger",
            ));
        }
        self.notify(Notice::Forfeited(emptied.clone()));

        // These get a journal of their own, which is forgotten so that `undo` cannot bring them back empty.
        let forfeited = self.discard_if_still_staged(folder, &emptied)?;
        if !forfeited.is_empty() {
            self.journals().forget_last()?;
        }

        self.discard_if_still_staged(folder, paths)?;
        Ok(changes)
    }

    /// Discards those of `paths` that still have changes, or everything if `paths` is empty.
    fn discard_if_still_staged(
        &self,
        folder: &Path,
        paths: &[PathBuf],
    ) -> Result<Vec<Change>, Error> {
        let stage = self.open_stage(folder, Listing::All)?;
        let review = self.judge(stage, &Flags::default())?;

        let mut staged = paths.to_vec();
        staged.retain(|path| review.has_changes_at(path));
        // Passing on an empty list would select everything.
        if staged.is_empty() && !paths.is_empty() {
            return Ok(Vec::new());
        }

        let selection = review.select(&staged)?;
        self.discard(review, &selection, &staged)
    }
}
