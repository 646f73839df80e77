//! Former names, for callers that still use them.

use std::path::Path;
use std::sync::Arc;

use crate::error::Result;
pub use crate::untrusted_folder::UntrustedFolder as Remains;
use crate::{Project, Stage};

impl Stage {
    /// Calls [`Self::open_read_only`].
    pub fn glimpse(folder: &Path, project: Arc<Project>) -> Result<Self> {
        Self::open_read_only(folder, project)
    }

    /// Calls [`Self::open_read_only_idle`].
    pub fn glimpse_idle(folder: &Path, project: Arc<Project>) -> Result<Self> {
        Self::open_read_only_idle(folder, project)
    }

    /// Calls [`Self::has_unfinished_work`].
    pub fn is_unsettled(folder: &Path) -> bool {
        Self::has_unfinished_work(folder)
    }
}
