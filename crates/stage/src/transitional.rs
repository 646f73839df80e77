//! Former names, for callers that still use them.

use std::path::Path;

use crate::error::Result;
use crate::stage::Stage;

impl Stage {
    /// Calls [`Self::begin_run`].
    pub fn begin(&self, start: &mut crate::Start, covered: &[&Path]) -> Result<()> {
        self.begin_run(start, covered)
    }

    /// Calls [`Self::end_run`].
    pub fn end(
        &mut self,
        start: &crate::Start,
        more_rules: &dyn Fn() -> serde_json::Value,
    ) -> Result<(Vec<crate::Written>, bool)> {
        let writes = self.end_run(start, more_rules)?;
        Ok((writes.census, writes.has_changed_stage))
    }
}

impl crate::Journals {
    /// Calls [`Self::discard_selected`].
    pub fn discard(
        &self,
        review: crate::Review,
        selection: &crate::Selection,
    ) -> Result<(Vec<crate::Change>, Vec<std::path::PathBuf>)> {
        let discard = self.discard_selected(review, selection)?;
        Ok((discard.changes, discard.carriers))
    }

    /// Calls [`Self::undo_journal`].
    pub fn undo(
        &self,
        last: (u64, crate::Decision),
        stage: Stage,
        progress: crate::Progress,
    ) -> Result<Vec<std::path::PathBuf>> {
        self.undo_journal(last.0, last.1, stage, progress)
    }
}
