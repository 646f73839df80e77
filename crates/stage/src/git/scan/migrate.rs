//! Reads the reftable repositories of a stage that is in format 1.
//!
//! That format has a staged reftable as mere files. The changes to its refs are worked out here, as far
//! as they can be told without the values that the run started from.

use std::path::Path;

use super::FinishedRun;
use crate::Stage;
use crate::error::{At, Result};
use crate::files::Tree;
use crate::git::layout::TABLE_LIST;
use crate::git::starting_refs::StartingRefs;
use crate::manifest::Manifest;
use crate::staging_method::StagingMethod;

/// Scans each staged reftable repository that has no record yet. Returns whether that has changed the
/// stage's manifest.
pub(crate) fn migrate(stage: &mut Stage) -> Result<bool> {
    let Manifest { entries, repositories, .. } = &stage.manifest;
    let has_unscanned_stack = entries.iter().any(|(path, entry)| {
        path.ends_with(TABLE_LIST)
            && entry.base.stat.is_some()
            && repositories.enclosing(path).is_none()
    });
    if !has_unscanned_stack {
        return Ok(false);
    }

    let live = Tree::live().at("open", Path::new("/"))?;
    let tree = stage.tree()?;
    let run = FinishedRun {
        stage,
        tree: &tree,
        live: &live,
        starting_refs: &StartingRefs::default(),
        // Between runs the tree has only what differs from the live files, like an upper layer.
        method: StagingMethod::Overlay,
        start_time: i64::MAX,
    };
    let mut manifest = stage.manifest.clone();
    run.scan(&mut manifest, &|common_folder| {
        entries.contains(&common_folder.join(TABLE_LIST)) && !repositories.contains(common_folder)
    });

    let has_changed = manifest != stage.manifest;
    stage.manifest = manifest;
    Ok(has_changed)
}
