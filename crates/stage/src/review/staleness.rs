//! What a run on this stage would see that the live files have moved on from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Review;
use crate::git::Repository;
use crate::live_state::LiveState;
use crate::manifest::Conflict;

/// Where a stage hides newer live files.
#[derive(Debug, Default)]
pub struct Staleness {
    /// The git directories whose staged state is behind the live one.
    pub repositories: Vec<PathBuf>,
    /// The ignored trees that the host has since written to as well.
    pub trees: Vec<PathBuf>,
    /// The other staged paths whose live version has moved on.
    pub files: Vec<PathBuf>,
}

impl Review {
    /// Where this stage hides newer live files.
    pub fn staleness(&self) -> Staleness {
        let (mut repositories, mut trees, mut files) =
            (BTreeSet::new(), BTreeSet::<&Path>::new(), Vec::new());
        let entries = &self.stage.manifest.entries;
        for (index, item) in self.items.iter().enumerate() {
            let has_moved = || matches!(self.live_state(index), LiveState::Conflict(conflict) if conflict != Conflict::TooDeep);
            match (
                item.repository.as_deref(),
                item.ignored.as_deref().filter(|top| entries.has_below(top)),
            ) {
                (Some(top), _) => _ = repositories.insert(top),
                (_, Some(top)) if trees.contains(top) => {}
                // Nothing can have moved in a tree that the host still lacks.
                (_, Some(top))
                    if entries.get(top).is_some_and(|e| e.base.stat.is_none())
                        && !self.live.has(top) => {}
                (_, Some(top)) => {
                    let is_doubled =
                        self.entry(index).base.stat.is_none() && self.live.has(&item.path);
                    trees.extend((is_doubled || has_moved()).then_some(top));
                }
                _ => files
                    .extend((!self.is_implied(index) && has_moved()).then(|| item.path.clone())),
            }
        }
        repositories.retain(|top| Repository::new(self, top).assess().is_behind());
        let owned = |paths: BTreeSet<&Path>| paths.into_iter().map(Path::to_owned).collect();
        Staleness { repositories: owned(repositories), trees: owned(trees), files }
    }
}
