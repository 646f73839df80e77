//! Adjusting the index that a run sees when a git hook starts it. The view has named git's own file.

use std::ffi::OsStr;
use std::path::Path;

use hardpan_stage::Stage;
use hardpan_view::{INDEX_VARIABLE, View};

use super::job::First;
use crate::workspace::Workspace;

impl Workspace {
    /// Points the run at a copy of the live index, if that is being committed and `stage` hides it.
    pub(super) fn adjust_hook_index(&self, view: &mut View, stage: Option<&Stage>, first: First) {
        let name = OsStr::new(INDEX_VARIABLE);
        let Some(index) = view.environment.get(name).map(Path::new) else { return };
        let Some(copy) = self.project.lent_index() else { return };
        if index.parent() != copy.parent() {
            return;
        }

        if matches!(first, First::Nothing(_)) {
            // This run outlasts the commit, and to git an index that is gone is an empty one.
            view.environment.remove(name);
        } else if index.ends_with("index") && stage.is_some_and(Stage::has_own_index) {
            view.environment.insert(name.to_owned(), copy.into());
        }
    }

    /// Whether [`Self::adjust_hook_index`] has promised the run that copy.
    pub(super) fn needs_live_index(&self, view: &View) -> bool {
        let Some(index) = view.environment.get(OsStr::new(INDEX_VARIABLE)) else { return false };
        self.project.lent_index().is_some_and(|copy| copy == *index)
    }
}
