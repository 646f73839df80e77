//! Knows a hidden live file under another name.
//!
//! An editor that keeps a backup renames the file, and it is no less secret then. So each hidden file's
//! identity is noted. One that was made and renamed before the flow could look is found by the events of
//! its renames.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::RunView;
use crate::files::{FileStat, Tree, is_too_deep, rebased};
use crate::path_map::PathMap;

/// The live files that a run is not to see, whatever they are called now.
#[derive(Debug, Default)]
pub struct Secrets {
    identities: HashSet<u64>,
    /// Each path that has just been renamed from a place with something to hide, with its earlier names.
    former_names: PathMap<Vec<PathBuf>>,
}

impl Secrets {
    /// Notes what is at these hidden `paths` now. This comes before the run, and the flow only later.
    pub fn at<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Self {
        let mut secrets = Self::default();
        for path in paths {
            // What hardpan cannot look at, the flow cannot bring in.
            secrets.add(Tree::live().ok().and_then(|live| live.stat_if_visible(path)));
        }
        secrets
    }

    pub(super) fn add(&mut self, live: Option<FileStat>) {
        // Without a birth time, a file that merely got the same inode would pass for it.
        if let Some(live) = live.filter(|live| live.born != 0) {
            self.identities.insert(live.identity());
        }
    }

    pub(super) fn contains(&self, live: Option<FileStat>) -> bool {
        live.is_some_and(|live| self.identities.contains(&live.identity()))
    }

    /// Notes that the live `from` is now at `to`.
    pub(super) fn follow_rename(&mut self, from: &Path, to: &Path, run: &dyn RunView) {
        let mut names = self.names_of(from);
        let inside =
            Vec::from_iter(self.former_names.within(from).map(|(path, _)| path.to_owned()));
        for path in inside {
            let former = self.former_names.remove(&path).unwrap_or_default();
            self.former_names.insert(rebased(&path, from, to), former);
        }

        names.retain(|name| run.reach(name).is_hidden() || run.may_hide_in(name));
        if !names.is_empty() {
            self.former_names.insert(to, names);
        }
    }

    /// Notes the identity of each file that those renames have taken away from a hidden name.
    pub(super) fn identify_renamed(&mut self, live: &Tree, run: &dyn RunView) {
        live.forget();
        let mut due = Vec::from_iter(self.former_names.paths().map(Path::to_owned));
        while let Some(path) = due.pop() {
            let names = self.names_of(&path);
            if names.iter().any(|name| run.reach(name).is_hidden()) {
                self.add(live.stat_if_visible(&path));
            } else if names.iter().any(|name| run.may_hide_in(name)) && !is_too_deep(&path) {
                // It may be a file, or have moved on. A further event then says where to.
                due.extend(live.children(&path).unwrap_or_default());
            }
        }
    }

    /// Forgets the renames, once no event is left that could continue one.
    pub(super) fn forget_renames(&mut self) {
        self.former_names = PathMap::default();
    }

    /// Lists `path`, and the names that it had before it or a folder above it was renamed.
    fn names_of(&self, path: &Path) -> Vec<PathBuf> {
        let mut names = vec![path.to_owned()];
        for above in path.ancestors() {
            let former = self.former_names.get(above).into_iter().flatten();
            names.extend(former.map(|name| rebased(path, above, name)));
        }
        // Two files that are swapped back and forth must not make the list grow.
        names.sort();
        names.dedup();
        names
    }
}
