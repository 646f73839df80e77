//! Shows what is in a change: a file's patch, or a repository's commits.

use std::os::unix::ffi::OsStrExt;

use hardpan_git::{Hash, config, hash_of};

use super::Review;
use super::change::Change;
use crate::git::{Commit, History, Repository};
use crate::patch::{LARGEST_SHOWN, Patch, Side};
use crate::text::{DiffStyle, LARGEST_TEXT};

impl Review {
    /// Sets how the patches that follow are made.
    pub fn set_style(&mut self, style: DiffStyle) {
        self.style = style;
    }

    /// Shows a change as a patch against the version that the run started from, or else the live one.
    ///
    /// Changing a path's kind takes two patches. A repository or a folded tree has none.
    pub fn patches(&self, change: &Change) -> Vec<Patch> {
        self.patches_in(self.style, change)
    }

    /// Makes those patches with [packed lines](DiffStyle::packs_lines), whatever the style is.
    pub fn packed_patches(&self, change: &Change) -> Vec<Patch> {
        self.patches_in(DiffStyle { packs_lines: true, ..self.style }, change)
    }

    /// Whether a change's size alone shows that its patch is a binary one, so that nothing has to be read.
    pub fn is_binary_by_size(&self, change: &Change) -> bool {
        if change.is_tree() || change.is_repository() {
            return false;
        }
        let entry = self.entry(change.first_item());
        let sizes = [entry.base.stat, entry.staged].into_iter().flatten().map(|stat| stat.size);
        sizes.max().is_some_and(|size| size > LARGEST_TEXT && size <= LARGEST_SHOWN)
    }

    fn patches_in(&self, style: DiffStyle, change: &Change) -> Vec<Patch> {
        if change.is_tree() || change.is_repository() {
            return Vec::new();
        }
        let item = change.first_item();
        let (old_item, new_item) = change.renamed_items().unwrap_or((item, item));
        let old = self.old_side(old_item);
        let new = self.new_side(new_item);

        let hash = self.hash();
        match (old.as_ref(), new.as_ref()) {
            (None, None) => Vec::new(),
            (Some(old), Some(new)) if old.stat.kind != new.stat.kind => {
                vec![
                    Patch::new(Some(old), None, hash, style),
                    Patch::new(None, Some(new), hash, style),
                ]
            }
            (old, new) => vec![Patch::new(old, new, hash, style)],
        }
    }

    /// Lists the commits that a repository's change adds. Any other change has none.
    pub fn commits(&self, change: &Change) -> Vec<Commit> {
        if self.is_comparison() {
            return self.compared_commits(change);
        }
        if !change.is_repository() {
            return Vec::new();
        }
        Repository::new(self, &change.path).commits()
    }

    /// Shows what a repository's new commits and its index change, beyond what the files' patches show.
    pub fn history(&self, change: &Change) -> History {
        if self.is_comparison() {
            let commits =
                self.compared_commits(change).into_iter().map(|commit| (commit, Vec::new()));
            return History { commits: commits.collect(), index: Vec::new() };
        }
        if !change.is_repository() {
            return History::default();
        }
        Repository::new(self, &change.path).history()
    }

    fn old_side(&self, item: usize) -> Option<Side> {
        let stat = self.entry(item).base.stat?;
        let content = self.old_content(item, LARGEST_SHOWN);
        Some(Side { name: self.name_in_patch(item), stat, content })
    }

    fn new_side(&self, item: usize) -> Option<Side> {
        let stat = self.entry(item).staged?;
        let content = self.tree.read_if_readable(self.path(item), LARGEST_SHOWN);
        Some(Side { name: self.name_in_patch(item), stat, content })
    }

    fn name_in_patch(&self, item: usize) -> Vec<u8> {
        self.relative(self.path(item)).as_os_str().as_bytes().to_vec()
    }

    /// Returns the hash function of the workspace's repository, or else git's default.
    fn hash(&self) -> Hash {
        *self.hash.get_or_init(|| {
            let Some(repository) = &self.stage.project.repository else { return Hash::default() };
            // The hash only names content in a patch's `index` line.
            match config::read(&repository.common_folder.join("config")) {
                Ok(settings) => hash_of(&settings),
                Err(_) => Hash::default(),
            }
        })
    }
}
