//! A stage's changes, as a person decides on them.
//!
//! A review has one [`Item`] for each path that a stage changes, and everything refers to an item by its
//! index. `classify` makes the items, and `holds` spreads the envelope's marks among them. `fold` then
//! groups them into the changes that a person reads, and `selection` and `adoptable` pick those that a
//! command applies to.

mod adoptable;
mod catch_up;
pub(crate) mod change;
mod classify;
mod compare;
mod databases;
mod dependencies;
pub(crate) mod export;
mod fold;
mod holds;
mod new_folders;
mod obstacles;
mod patches;
mod rebase;
mod renames;
pub(crate) mod selection;
pub(crate) mod staleness;
mod unlisting;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use self::change::Change;
use crate::files::Tree;
use crate::git::{Commit, DependentFile, RebasedBase, Repositories};
use crate::live_state::LiveState;
use crate::manifest::Entry;
use crate::mark::{CarriedPath, Level, Mark};
use crate::obstacle::Obstacle;
use crate::path_map::PathMap;
use crate::stage::{Stage, StagedView};
use crate::text::DiffStyle;

/// A stage, compared with the live files.
pub struct Review {
    pub(crate) stage: Stage,
    /// The staged content.
    pub(crate) tree: Tree,
    /// The live files. Each `stat` is read once, so all checks are against the same version.
    pub(crate) live: Tree,
    /// The git directories that the stage has something in.
    pub(crate) repositories: Repositories,
    /// The paths that hold each held repository. The list is empty if no path can release it.
    pub(crate) carried: HashMap<Rc<Path>, Vec<CarriedPath>>,
    /// The changed paths, in the manifest's order.
    pub(crate) items: Vec<Item>,
    /// The hash function of the workspace's repository, which patches name content by.
    hash: OnceCell<hardpan_git::Hash>,
    /// The files that depend on a repository, by item.
    dependencies: OnceCell<HashMap<usize, Dependency>>,
    /// The files whose base a rebase has moved, by item.
    rebased_bases: OnceCell<HashMap<usize, RebasedBase>>,
    /// The conflict, or the lack of one, of each repository that has been assessed.
    repository_conflicts: RefCell<HashMap<PathBuf, Option<Obstacle>>>,
    /// The ignored trees that are worth unlisting, each with the digest of the rules that it was judged by.
    unlistable: PathMap<String>,
    pub(crate) style: DiffStyle,
    /// If this compares two stages, how their repositories differ, with the commits that are new in each.
    compared_repositories: Option<Vec<(Change, Vec<Commit>)>>,
}

/// One staged path that differs from its base.
pub(crate) struct Item {
    pub(crate) path: PathBuf,
    /// The outermost ignored path that it is or is in.
    pub(crate) ignored: Option<Rc<Path>>,
    /// The git directory that it is adopted with.
    pub(crate) repository: Option<Rc<Path>>,
    /// The database that it is one of several staged files of, or a side file of.
    database: Option<Rc<Path>>,
    mark: Option<Mark>,
    /// Whether it would be held, but only its time has changed.
    is_only_touched: bool,
}

/// A staged file that should not go live without a repository.
pub(crate) struct Dependency {
    pub(crate) file: DependentFile,
    /// That repository's git directory.
    pub(crate) repository: Rc<Path>,
    /// Whether a plain adoption would leave the file staged with its repository.
    is_blocked: bool,
}

impl Item {
    /// Returns the folder that the item is shown and decided with, if there is one.
    pub(crate) fn tree(&self) -> Option<&Path> {
        if let Some(ignored) = &self.ignored {
            return Some(ignored);
        }
        self.mark.as_ref()?.whole.as_deref()
    }

    fn level(&self) -> Option<Level> {
        self.mark.as_ref().map(|mark| mark.level)
    }

    /// Whether a plain adoption leaves the item staged because of its mark.
    pub(crate) fn is_withheld(&self) -> bool {
        self.level().is_some_and(Level::is_withheld)
    }

    /// Whether later runs are kept from seeing the item.
    pub(crate) fn is_set_aside(&self) -> bool {
        self.mark.as_ref().is_some_and(|mark| mark.is_set_aside)
    }
}

impl Review {
    /// The stage under review.
    pub fn stage(&self) -> &Stage {
        &self.stage
    }

    /// Ends the review, and gives the stage back.
    pub fn into_stage(self) -> Stage {
        self.stage
    }

    /// Returns the live files with the stage's changes on top.
    pub(crate) fn staged(&self) -> StagedView<'_> {
        StagedView { manifest: &self.stage.manifest, tree: &self.tree, live: &self.live }
    }

    pub(crate) fn path(&self, item: usize) -> &Path {
        &self.items[item].path
    }

    pub(crate) fn entry(&self, item: usize) -> &Entry {
        self.stage.manifest.entries.get(self.path(item)).expect("each item has an entry")
    }

    pub(crate) fn item_at(&self, path: &Path) -> Option<usize> {
        self.items.binary_search_by(|item| item.path.as_path().cmp(path)).ok()
    }

    /// Returns the items at and below `path`, which are next to each other.
    pub(crate) fn items_within(&self, path: &Path) -> Range<usize> {
        let first = self.items.partition_point(|item| *item.path < *path);
        let count = self.items[first..].partition_point(|item| item.path.starts_with(path));
        first..first + count
    }

    /// Lists the git directories that have changes.
    pub(crate) fn changed_repositories(&self) -> BTreeSet<Rc<Path>> {
        self.items.iter().filter_map(|item| item.repository.clone()).collect()
    }

    pub(crate) fn live_state(&self, item: usize) -> LiveState {
        let recorded = self.staged().live_state(self.path(item), self.entry(item));
        self.live_state_after_rebase(item, recorded)
    }

    /// Says why an item has its mark.
    pub(crate) fn reason_of_mark(&self, item: usize) -> String {
        self.items[item].mark.as_ref().map(|mark| mark.reason.clone()).unwrap_or_default()
    }

    /// Whether the item is a folder that comes or goes only with what is in it.
    pub(crate) fn is_implied(&self, item: usize) -> bool {
        self.stage.manifest.is_implied(self.path(item), self.entry(item))
    }

    /// Reads what the run changed: the saved base, or else the live file if it has at most `most` bytes.
    pub(crate) fn old_content(&self, item: usize, most: u64) -> Option<Vec<u8>> {
        self.saved_base(item).or_else(|| self.live.read_if_readable(self.path(item), most))
    }

    /// Reads what an item was made from, if that was kept, with any live commits that it was rebased over.
    fn saved_base(&self, item: usize) -> Option<Vec<u8>> {
        let rebased = self.rebased_base(item).and_then(|base| base.content.clone());
        rebased.or_else(|| self.stage.saved_base(self.path(item), &self.entry(item).base))
    }

    /// Returns `path` as messages and patches name it: relative to the workspace, if it is in there.
    fn relative<'path>(&self, path: &'path Path) -> &'path Path {
        path.strip_prefix(&self.stage.project.workspace).unwrap_or(path)
    }
}
