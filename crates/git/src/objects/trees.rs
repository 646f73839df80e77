//! Looks up a path in a commit, and compares the trees of two commits.

use std::rc::Rc;

use super::parsed_tree::ParsedTree;
use super::{Fault, Objects};
use crate::ObjectId;
use crate::tree_entry::TreeEntry;

/// A few small trees can name billions of paths, so comparing two gives up past this many.
const MOST_PATHS: usize = 2_000_000;
const LONGEST_PATH: usize = 4096;

/// A folder that is still to be compared, with its tree on each side that has one.
struct FolderPair {
    /// The folder's path with a slash at its end, or nothing for the top level.
    prefix: Vec<u8>,
    old: Option<ObjectId>,
    new: Option<ObjectId>,
}

/// What two trees have under one name.
struct EntryPair<'a> {
    name: &'a [u8],
    old: Option<TreeEntry>,
    new: Option<TreeEntry>,
}

impl Objects<'_> {
    /// What a commit has at `path`.
    pub fn entry_at(&self, commit: ObjectId, path: &[u8]) -> Option<TreeEntry> {
        let mut entry = TreeEntry { id: self.commit(commit)?.tree, mode: TreeEntry::TREE };
        for name in path.split(|&byte| byte == b'/') {
            // Git can check nothing out from a corrupt tree.
            let children = self.entries_of(as_tree(Some(entry))).ok()?;
            entry = children.get(name)?;
        }
        Some(entry)
    }

    /// Calls `visit` for each file that differs between two commits, like `git diff-tree -r`. It gets
    /// the path, the old entry and the new one. If `old` is `None` or cannot be read, every file is new.
    pub fn compare(
        &self,
        old: Option<ObjectId>,
        new: ObjectId,
        mut visit: impl FnMut(&[u8], Option<TreeEntry>, Option<TreeEntry>),
    ) -> Result<(), Fault> {
        let tree_of = |id| self.commit(id).map(|commit| commit.tree);
        let new_top = tree_of(new).ok_or(Fault::Missing(new))?;
        let old_top = old.and_then(tree_of);

        let mut waiting = vec![FolderPair { prefix: Vec::new(), old: old_top, new: Some(new_top) }];
        let mut compared = 0;
        while let Some(folder) = waiting.pop() {
            let old_entries = self.entries_of(folder.old)?;
            let new_entries = self.entries_of(folder.new)?;
            compared += old_entries.len() + new_entries.len();
            self.cache.add_steps(1);
            if compared > MOST_PATHS || folder.prefix.len() > LONGEST_PATH {
                return Err(Fault::TooLarge);
            }

            // A name can be a file on one side and a folder on the other. Then both steps apply.
            for EntryPair { name, old, new } in differing_entries(&old_entries, &new_entries) {
                let path = [&folder.prefix[..], name].concat();
                if as_file(old) != as_file(new) {
                    self.cache.add_steps(1);
                    visit(&path, as_file(old), as_file(new));
                }
                if as_tree(old) != as_tree(new) {
                    let prefix = [&path[..], b"/"].concat();
                    waiting.push(FolderPair { prefix, old: as_tree(old), new: as_tree(new) });
                }
            }
        }
        Ok(())
    }

    pub(super) fn entries_of(&self, tree: Option<ObjectId>) -> Result<Rc<ParsedTree>, Fault> {
        let Some(id) = tree else { return Ok(Rc::default()) };
        if let Some(tree) = self.cache.tree(&id) {
            return Ok(tree);
        }
        // A partial clone lacks trees on purpose, which must not hide the others.
        let Some(object) = self.find(&id) else { return Ok(Rc::default()) };

        let tree = ParsedTree::parse(&object.data, self.hash).ok_or(Fault::Corrupt(id))?;
        // A new tree must not hide one entry from a review behind another.
        if tree.is_ambiguous && !self.is_live(&id) {
            return Err(Fault::Ambiguous(id));
        }
        let tree = Rc::new(tree);
        self.cache.add_tree(id, tree.clone());
        Ok(tree)
    }
}

/// The names whose entries differ: first those that the new tree has, then the deleted ones.
fn differing_entries<'a>(old_tree: &'a ParsedTree, new_tree: &'a ParsedTree) -> Vec<EntryPair<'a>> {
    let deletion = |(name, old)| EntryPair { name, old: Some(old), new: None };
    let mut pairs = Vec::new();
    let mut deleted = Vec::new();
    let mut old_entries = old_tree.iter().peekable();
    for (name, new) in new_tree.iter() {
        while let Some(passed) = old_entries.next_if(|(old_name, _)| *old_name < name) {
            deleted.push(deletion(passed));
        }
        let old = old_entries.next_if(|(old_name, _)| *old_name == name).map(|(_, old)| old);
        if old != Some(new) {
            pairs.push(EntryPair { name, old, new: Some(new) });
        }
    }
    pairs.extend(deleted);
    pairs.extend(old_entries.map(deletion));
    pairs
}

/// The entry, unless it is a folder.
fn as_file(entry: Option<TreeEntry>) -> Option<TreeEntry> {
    entry.filter(|entry| !entry.is_tree())
}

/// The entry's tree, if it is a folder.
fn as_tree(entry: Option<TreeEntry>) -> Option<ObjectId> {
    entry.filter(TreeEntry::is_tree).map(|entry| entry.id)
}
