//! Keeps the commits and trees that have been read, since each question about history reads them again.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::headers::Commit;
use super::parsed_tree::ParsedTree;
use crate::ObjectId;

/// This many take about 50 MB.
const MOST_COMMITS: usize = 250_000;
const MOST_TREE_BYTES: usize = 16 << 20;

/// What has been read of one repository's objects. Several [`Objects`](super::Objects) can share it, if
/// they have the same live and staged objects.
#[derive(Default)]
pub struct ObjectCache {
    /// The commit that each id is or tags.
    commits: RefCell<HashMap<ObjectId, Rc<Commit>>>,
    trees: RefCell<HashMap<ObjectId, Rc<ParsedTree>>>,
    tree_bytes: Cell<usize>,
    missing: RefCell<BTreeSet<ObjectId>>,
    steps: Cell<usize>,
}

impl ObjectCache {
    /// The objects that were looked for, and could not be read. An id stands for its content, so an
    /// answer about history can change only when one of these turns up, or when another is lost.
    pub fn missing(&self) -> BTreeSet<ObjectId> {
        self.missing.borrow().clone()
    }

    /// How many commits, folders and changed files have been gone through, as a measure of work.
    pub fn steps(&self) -> usize {
        self.steps.get()
    }

    pub(super) fn add_steps(&self, steps: usize) {
        self.steps.set(self.steps.get() + steps);
    }

    pub(super) fn add_missing(&self, id: ObjectId) {
        self.missing.borrow_mut().insert(id);
    }

    pub(super) fn commit(&self, id: &ObjectId) -> Option<Rc<Commit>> {
        self.commits.borrow().get(id).cloned()
    }

    pub(super) fn add_commit(&self, id: ObjectId, commit: Rc<Commit>) {
        // Every walk starts from the newest commits, so those that came first are the ones to keep.
        let mut commits = self.commits.borrow_mut();
        if commits.len() < MOST_COMMITS {
            commits.insert(id, commit);
        }
    }

    pub(super) fn tree(&self, id: &ObjectId) -> Option<Rc<ParsedTree>> {
        self.trees.borrow().get(id).cloned()
    }

    pub(super) fn add_tree(&self, id: ObjectId, tree: Rc<ParsedTree>) {
        // A tree is needed again soon or never, so a full cache starts afresh. A large one does not count
        // in full, or two of them would push each other out at every lookup.
        let size = tree.size().min(MOST_TREE_BYTES / 8);
        let mut trees = self.trees.borrow_mut();
        if self.tree_bytes.get() + size > MOST_TREE_BYTES {
            trees.clear();
            self.tree_bytes.set(0);
        }
        self.tree_bytes.set(self.tree_bytes.get() + size);
        trees.insert(id, tree);
    }
}
