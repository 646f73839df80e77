//! Turns a stage's tree into what a run is to see.

use std::path::Path;

use rustix::fs::FileType;

use super::{Start, fill};
use crate::error::{At, Result};
use crate::files::Tree;
use crate::manifest::Entry;
use crate::staging_method::StagingMethod;
use crate::{Stage, git};

pub(super) fn prepare_tree(stage: &Stage, start: &Start, covered: &[&Path]) -> Result<()> {
    let live = Tree::live().at("open", Path::new("/"))?;
    if stage.is_empty() && start.method == StagingMethod::Overlay {
        return git::copy_stacks(stage, &start.starting_refs, &live);
    }
    let (tree, entries) = (stage.tree()?, &stage.manifest.entries);
    match start.method {
        StagingMethod::Copy => fill::fill(stage, start, &tree, &live, covered)?,
        StagingMethod::Overlay => {
            let in_folder = |path: &Path| {
                path.parent()
                    .and_then(|parent| entries.get(parent))
                    .is_some_and(Entry::is_staged_folder)
            };
            for (path, _) in entries.iter().filter(|(_, entry)| entry.staged.is_none()) {
                // A mark with no live folder behind it would show up in listings.
                if start.roots.enclosing(path).is_some() && in_folder(path) && live.has(path) {
                    tree.make_node(path, FileType::CharacterDevice).at("mark as deleted", path)?;
                }
            }
        }
    }
    git::copy_stacks(stage, &start.starting_refs, &live)?;
    for (path, entry) in entries.iter().rev() {
        if let Some(mode) = entry.staged.and_then(|staged| staged.locked_mode())
            && start.roots.enclosing(path).is_some()
        {
            tree.set_mode(path, mode).at("set the mode of the staged", path)?;
        }
    }
    Ok(())
}
