//! A stage's changes, as a person decides on them.

pub(crate) mod changes;
mod dependencies;
pub(crate) mod in_use;
mod marks;
mod patches;
mod renames;
pub(crate) mod selection;
pub(crate) mod staleness;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::Stage;
use crate::error::{At, Result};
use crate::files::{FileStat, Kind, Tree};
use crate::git::{self, DependentFile, Repositories, Role};
use crate::ignored::Ignored;
use crate::live_state::LiveState;
use crate::manifest::Entry;
use crate::mark::{CarriedPath, Judge, Level, Mark, Subject};
use crate::stage::{StagedView, TREE};
use crate::text::{self, LARGEST_TEXT};

/// The most that the envelope is shown of a file.
const LARGEST_JUDGED: u64 = 1 << 20;

/// One staged path that differs from its base.
pub(crate) struct Item {
    pub(crate) path: PathBuf,
    /// The outermost ignored path that it is or is in.
    pub(crate) ignored: Option<Rc<Path>>,
    /// The git directory that it is adopted with.
    pub(crate) repository: Option<Rc<Path>>,
    /// The database that it is one of several staged files of, or a side file of.
    pub(crate) database: Option<Rc<Path>>,
    pub(crate) mark: Option<Mark>,
    /// It would be held, but only its time has changed.
    pub(crate) is_touch: bool,
}

impl Item {
    /// The folder that it is shown and decided with.
    pub(crate) fn tree(&self) -> Option<&Path> {
        self.ignored.as_deref().or_else(|| self.mark.as_ref()?.whole.as_deref())
    }

    pub(crate) fn level(&self) -> Option<Level> {
        self.mark.as_ref().map(|mark| mark.level)
    }

    pub(crate) fn is_withheld(&self) -> bool {
        self.level() >= Some(Level::Held)
    }
}

/// By line.
pub(crate) type Dependencies = HashMap<usize, Dependency>;

pub(crate) struct Dependency {
    pub(crate) tie: DependentFile,
    pub(crate) repository: Rc<Path>,
    /// Whether a plain adoption would leave the file staged with its repository.
    is_stuck: bool,
}

/// A stage, compared with the live files.
pub struct Review {
    pub(crate) stage: Stage,
    pub(crate) tree: Tree,
    pub(crate) live: Tree,
    pub(crate) repositories: Repositories,
    /// What each held repository carries. It has nothing if no path can release it.
    pub(crate) carried: HashMap<Rc<Path>, Vec<CarriedPath>>,
    /// In the manifest's order.
    pub(crate) items: Vec<Item>,
    /// The hash function of the workspace's repository, which patches name content by.
    hash: OnceCell<hardpan_git::Hash>,
    dependent_files: OnceCell<Dependencies>,
}

impl Review {
    /// Sorts the stage's changes into ignored trees, repositories and the rest, and asks `judge`
    /// about each.
    pub fn new(stage: Stage, judge: Judge) -> Result<Self> {
        let live = Tree::live().at("open", Path::new("/"))?.remembering();
        // An empty stage has no tree, and nothing will be looked up in it.
        let tree = if stage.is_empty() { Tree::live() } else { Tree::at(&stage.folder.join(TREE)) };
        let tree = tree.at("open", &stage.folder)?;
        let manifest = &stage.manifest;
        let ignored = Ignored::new(&stage.project, &manifest.roots);
        let staged = StagedView { manifest, tree: &tree, live: &live };
        let (repositories, mut items) = (Repositories::find(&staged), Vec::new());
        for (path, entry) in
            manifest.entries.iter().filter(|(_, entry)| !entry.is_unchanged_folder())
        {
            let kind = |stat: Option<FileStat>| stat.map(|stat| stat.kind);
            let subject = Subject {
                path,
                before: kind(entry.base.stat),
                after: kind(entry.staged),
                is_remoded: entry
                    .base
                    .stat
                    .zip(entry.staged)
                    .is_some_and(|(before, after)| before.mode != after.mode),
                has: &|path| staged.stat(path).is_some(),
                content: &|| staged.read(path, LARGEST_JUDGED),
                old_content: &|| live.read(path, LARGEST_JUDGED).ok()?,
            };
            let ignored = ignored.top(path, subject.after.or(subject.before) == Some(Kind::Folder));
            // A folder that only comes or goes with its content has no verdict of its own.
            let is_implied = (subject.before.is_none() || subject.after.is_none())
                && manifest.entries.has_below(path);
            let mark = judge(&subject).filter(|mark| {
                (!is_implied || mark.whole.is_some())
                    && (ignored.is_none() || mark.level > Level::Flagged)
            });
            // An ignored tree keeps such a file for its build tool's sake. It grants nothing new.
            let is_touch = ignored.is_some()
                && mark.as_ref().is_some_and(|mark| mark.level == Level::Held)
                && staged.is_as_live(path, entry);
            let mark = mark.filter(|_| !is_touch);
            let repository = repositories.enclosing(path).filter(|folder| {
                ignored.is_none()
                    && mark.is_none()
                    && (git::role(folder, path) != Role::Settings
                        || !repositories.is_on_both_sides(folder))
            });
            items.push(Item {
                path: path.to_owned(),
                ignored,
                repository,
                database: None,
                mark,
                is_touch,
            });
        }
        drop(ignored);
        let mut review = Self {
            stage,
            tree,
            live,
            repositories,
            carried: HashMap::new(),
            items,
            hash: OnceCell::new(),
            dependent_files: OnceCell::new(),
        };
        review.group_databases();
        review.hold_replaced_folders();
        review.hold_repositories(judge);
        Ok(review)
    }

    /// The stage under review.
    pub fn stage(&self) -> &Stage {
        &self.stage
    }

    /// Ends the review.
    pub fn into_stage(self) -> Stage {
        self.stage
    }

    pub(crate) fn staged(&self) -> StagedView<'_> {
        StagedView { manifest: &self.stage.manifest, tree: &self.tree, live: &self.live }
    }

    pub(crate) fn entry(&self, item: usize) -> &Entry {
        self.stage.manifest.entries.get(&self.items[item].path).expect("each line has an entry")
    }

    pub(crate) fn item_at(&self, path: &Path) -> Option<usize> {
        self.items.binary_search_by(|item| item.path.as_path().cmp(path)).ok()
    }

    pub(crate) fn live_state(&self, item: usize) -> LiveState {
        self.staged().live_state(&self.items[item].path, self.entry(item))
    }

    /// Whether the line is a folder that comes or goes only with what is in it.
    pub(crate) fn is_implied(&self, item: usize) -> bool {
        let entry = self.entry(item);
        (entry.staged.is_none() || entry.base.stat.is_none())
            && self.stage.manifest.entries.has_below(&self.items[item].path)
    }

    /// What the run changed: the saved base, or else the live file.
    pub(crate) fn old_content(&self, item: usize, most: u64) -> Option<Vec<u8>> {
        let path = &self.items[item].path;
        self.stage.saved_base(path, self.entry(item)).or_else(|| self.live.read(path, most).ok()?)
    }

    /// The content and mode that take in both the live and the staged edit of a file.
    pub(crate) fn merged(&self, item: usize) -> Option<(Vec<u8>, u32)> {
        let (path, entry) = (&self.items[item].path, self.entry(item));
        let (base, staged, live) = (entry.base.stat?, entry.staged?, self.live.stat(path).ok()??);
        if [base, staged, live].iter().any(|stat| stat.kind != Kind::File) {
            return None;
        }
        let mode = match () {
            () if staged.mode == base.mode => live.mode,
            () if live.mode == base.mode || live.mode == staged.mode => staged.mode,
            () => return None,
        };
        let read = |tree: &Tree| tree.read(path, LARGEST_TEXT).ok()?;
        let content = text::merge(
            &self.stage.saved_base(path, entry)?,
            &read(&self.live)?,
            &read(&self.tree)?,
        )?;
        Some((content, mode))
    }
}
