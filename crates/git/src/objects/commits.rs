//! Reads commits and tags, and walks history.

use std::collections::{BinaryHeap, HashMap, HashSet};
use std::rc::Rc;

use bstr::ByteSlice;
use gix_object::Kind;

use super::headers::{Commit, author_and_message, tag_target};
use super::{Object, Objects};
use crate::ObjectId;

impl Objects<'_> {
    /// Follows `id` through any number of annotated tags. Returns the id at the end, and that object
    /// if it can be read.
    fn find_peeled(&self, mut id: ObjectId) -> (ObjectId, Option<Object>) {
        loop {
            let found = self.find(&id);
            if let Some(Object { kind: Kind::Tag, data }) = &found
                && let Some(target) = tag_target(data, self.hash)
            {
                id = target;
                continue;
            }
            return (id, found);
        }
    }

    /// The object that `id` tags, through any number of tags, or else `id` itself.
    pub fn peel(&self, id: ObjectId) -> ObjectId {
        let (peeled, _object) = self.find_peeled(id);
        peeled
    }

    /// The commit that `id` is or tags.
    pub(super) fn commit(&self, id: ObjectId) -> Option<Rc<Commit>> {
        self.cache.add_steps(1);
        if let Some(commit) = self.cache.commit(&id) {
            return Some(commit);
        }
        let (_, Some(Object { kind: Kind::Commit, data })) = self.find_peeled(id) else {
            return None;
        };
        let commit = Rc::new(Commit::parse(&data, self.hash)?);
        self.cache.add_commit(id, commit.clone());
        Some(commit)
    }

    /// Whether `id` is or tags a commit that can be read.
    pub fn leads_to_commit(&self, id: ObjectId) -> bool {
        self.commit(id).is_some()
    }

    /// A commit's author, as `Name <address>`, and its message.
    pub fn author_and_message(&self, id: ObjectId) -> Option<(String, String)> {
        let object = self.find(&id).filter(|object| object.kind == Kind::Commit)?;
        let (author, message) = author_and_message(&object.data);
        Some((author.as_bstr().to_string(), message.as_bstr().to_string()))
    }

    /// Whether `id` is a commit, as the tip of a branch has to be.
    pub fn is_commit(&self, id: &ObjectId) -> bool {
        self.find(id).is_some_and(|object| object.kind == Kind::Commit)
    }

    /// The parents of a commit, in order. One that cannot be read has none.
    pub fn parents(&self, id: ObjectId) -> Vec<ObjectId> {
        self.commit(id).map(|commit| commit.parents.clone()).unwrap_or_default()
    }

    /// The commits that `tip` leads to and `known` do not, like `git rev-list TIP --not KNOWN…`.
    ///
    /// With badly set clocks, it may list some that `known` lead to as well, but it never leaves one out.
    pub fn commits_beyond(&self, tip: ObjectId, known: &[ObjectId]) -> Vec<ObjectId> {
        self.commits_of_all_beyond(&[tip], known)
    }

    /// Does what [`Self::commits_beyond`] does for several `tips`, in one walk. The newest comes first.
    pub fn commits_of_all_beyond(&self, tips: &[ObjectId], known: &[ObjectId]) -> Vec<ObjectId> {
        if tips.is_empty() {
            return Vec::new();
        }
        let mut walk = RevWalk {
            objects: self,
            is_known: HashMap::new(),
            queue: BinaryHeap::new(),
            queued_unknown: 0,
        };
        for &id in known {
            walk.push(id, true);
        }
        for &tip in tips {
            walk.push(tip, false);
        }

        let mut found = Vec::new();
        let mut oldest_found = i64::MAX;
        while let Some(commit) = walk.pop() {
            if !commit.is_known {
                found.push(commit.id);
                oldest_found = oldest_found.min(commit.time);
            } else if commit.time < oldest_found && walk.queued_unknown == 0 {
                // All that is left is known, and too old to lead to a commit that was found.
                break;
            }
            for parent in commit.parents {
                walk.push(parent, commit.is_known);
            }
        }

        found.retain(|id| !walk.is_known[id]);
        found
    }

    /// Whether `descendant` is `ancestor` or builds on it, as `git branch --contains` asks.
    pub fn contains(&self, descendant: ObjectId, ancestor: ObjectId) -> bool {
        self.leads_to_commit(ancestor) && self.commits_beyond(ancestor, &[descendant]).is_empty()
    }

    /// The newest commit that both `one` and `other` are or build on, like `git merge-base`.
    pub fn merge_base(&self, one: ObjectId, other: ObjectId) -> Option<ObjectId> {
        let own = self.commits_beyond(one, &[other]);
        if own.is_empty() {
            return self.commit(one).map(|_| one);
        }
        let is_own: HashSet<_> = own.iter().collect();
        own.iter().flat_map(|&commit| self.parents(commit)).find(|parent| !is_own.contains(parent))
    }
}

/// A walk through history, from the newest commit to the oldest.
struct RevWalk<'a> {
    objects: &'a Objects<'a>,
    /// For each commit that has been reached, whether a known commit leads to it.
    is_known: HashMap<ObjectId, bool>,
    queue: BinaryHeap<QueuedCommit>,
    /// How many of the queued commits were not known when they were queued.
    queued_unknown: usize,
}

/// The fields are in the order that the queue sorts by: the newest commit comes out first, and of two
/// from the same second, a known one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct QueuedCommit {
    time: i64,
    is_known: bool,
    id: ObjectId,
    parents: Vec<ObjectId>,
}

impl RevWalk<'_> {
    fn push(&mut self, id: ObjectId, is_known: bool) {
        let needs_visit = match self.is_known.get(&id) {
            None => true,
            // A commit is visited again when it turns out to be known, to pass that on.
            Some(&was_known) => is_known && !was_known,
        };
        if !needs_visit {
            return;
        }

        self.is_known.insert(id, is_known);
        let Some(commit) = self.objects.commit(id) else { return };
        let parents = commit.parents.clone();
        self.queue.push(QueuedCommit { time: commit.time, is_known, id, parents });
        if !is_known {
            self.queued_unknown += 1;
        }
    }

    fn pop(&mut self) -> Option<QueuedCommit> {
        let commit = self.queue.pop()?;
        if !commit.is_known {
            self.queued_unknown -= 1;
        }
        Some(commit)
    }
}
