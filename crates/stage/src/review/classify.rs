//! Begins a review: asks the envelope about each changed path, and finds what each belongs to.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::unlisting::list_outdated;
use super::{Item, Review};
use crate::error::{At, Result};
use crate::files::{Kind, Tree, open_live};
use crate::git::{self, Repositories, Role};
use crate::ignored::Ignored;
use crate::manifest::Entry;
use crate::mark::{Judge, Level, Mark, RulesDigest, Subject};
use crate::path_map::PathMap;
use crate::stage::{Stage, StagedView};
use crate::text::DiffStyle;
use crate::unlisted::Listing;

/// The most that the envelope is shown of a file.
const LARGEST_JUDGED: u64 = 1 << 20;

impl Review {
    /// Sorts the stage's changes into ignored trees, repositories and the rest, and asks `judge`
    /// about each.
    pub fn new(stage: Stage, judge: Judge) -> Result<Self> {
        Self::over(stage, open_live()?, judge)
    }

    /// Does what [`Self::new`] does, and leaves a tree unlisted for as long as its `rules_digest` holds.
    pub fn keeping_unlisted(stage: Stage, judge: Judge, rules_digest: RulesDigest) -> Result<Self> {
        let mut review = Self::classify(stage, open_live()?, judge, Some(rules_digest))?;
        review.unlistable = review.trees_to_unlist(rules_digest);
        Ok(review)
    }

    /// Does what [`Self::new`] does, and takes `live` for the live files.
    pub(super) fn over(stage: Stage, live: Tree, judge: Judge) -> Result<Self> {
        Self::classify(stage, live, judge, None)
    }

    fn classify(
        mut stage: Stage,
        live: Tree,
        judge: Judge,
        rules_digest: Option<RulesDigest>,
    ) -> Result<Self> {
        let live = live.with_stat_cache();
        let project = stage.project.clone();
        let roots = stage.manifest.roots.clone();
        let ignored = Ignored::new(&project, &roots, &stage.manifest.envelopes);
        match rules_digest {
            Some(rules_digest) => list_outdated(&mut stage, &live, &ignored, rules_digest)?,
            None => stage.list(Listing::All)?,
        }

        // An empty stage has no tree, and nothing will be looked up in it.
        let tree = if stage.is_empty() { Tree::live() } else { stage.existing_tree() };
        let tree = tree.at("open", &stage.folder)?;

        let staged = StagedView { manifest: &stage.manifest, tree: &tree, live: &live };
        let repositories = Repositories::find(&staged);
        let items = Classifier { staged, ignored, repositories: &repositories, judge }.into_items();

        let mut review = Self {
            stage,
            tree,
            live,
            repositories,
            carried: HashMap::new(),
            items,
            hash: OnceCell::new(),
            dependencies: OnceCell::new(),
            rebased_bases: OnceCell::new(),
            repository_conflicts: RefCell::default(),
            unlistable: PathMap::default(),
            style: DiffStyle::default(),
            compared_repositories: None,
        };
        review.group_databases();
        review.hold_replaced_folders();
        review.hold_repositories(judge);
        Ok(review)
    }
}

struct Classifier<'a> {
    staged: StagedView<'a>,
    ignored: Ignored<'a>,
    repositories: &'a Repositories,
    judge: Judge<'a>,
}

impl Classifier<'_> {
    fn into_items(self) -> Vec<Item> {
        let mut items = Vec::new();
        for (path, entry) in self.staged.manifest.entries.iter() {
            if !entry.is_unchanged_folder() {
                items.push(self.item(path, entry));
            }
        }
        items
    }

    fn item(&self, path: &Path, entry: &Entry) -> Item {
        let is_folder = entry.staged.or(entry.base.stat).is_some_and(|stat| stat.is_folder());
        let ignored = self.ignored.top(path, is_folder);
        let mut mark = self.mark(path, entry);

        let mut is_only_touched = false;
        if ignored.is_some() {
            match mark.as_ref().map(|mark| mark.level) {
                // The files of an ignored tree are not listed, so there is nothing to point out.
                Some(Level::Flagged) => mark = None,
                // An ignored tree keeps such a file for its build tool's sake. It grants nothing new.
                Some(Level::Held) if self.staged.is_same_as_live(path, entry) => {
                    mark = None;
                    is_only_touched = true;
                }
                Some(Level::Held | Level::Denied) | None => {}
            }
        }

        // An ignored path must not come along with a repository that it happens to be in.
        let repository =
            if ignored.is_none() { self.repository_of(path, entry, mark.as_ref()) } else { None };
        Item { path: path.to_owned(), ignored, repository, database: None, mark, is_only_touched }
    }

    /// Asks the envelope for its verdict on one change.
    fn mark(&self, path: &Path, entry: &Entry) -> Option<Mark> {
        let staged = &self.staged;
        let subject = Subject {
            path,
            before: entry.base.stat.map(|base| base.kind),
            after: entry.staged.map(|staged| staged.kind),
            is_mode_changed: entry.changes_mode(),
            exists_after: &|other| staged.stat(other).is_some(),
            new_content: &|| staged.read(path, LARGEST_JUDGED),
            old_content: &|| staged.live.read_if_readable(path, LARGEST_JUDGED),
        };
        let mark = (self.judge)(&subject)?;

        // A folder that only comes or goes with its content has no verdict of its own.
        if mark.whole.is_none() && staged.manifest.is_implied(path, entry) {
            return None;
        }
        Some(mark)
    }

    /// Returns the git directory that `path` is adopted with.
    fn repository_of(&self, path: &Path, entry: &Entry, mark: Option<&Mark>) -> Option<Rc<Path>> {
        let folder = self.repositories.enclosing(path)?;
        let role = git::role(&folder, path);

        if let Some(mark) = mark {
            // A marked path that only lies among git's files must not come along with them unnoticed.
            let is_link = entry.staged.is_some_and(|staged| staged.kind == Kind::Link);
            let is_gits_own = !is_link && git::is_named_by_git(&folder, path);
            if !is_gits_own || !spreads_to_repository(mark, role) {
                return None;
            }
        }
        // The config and hooks of a live repository are reviewed as ordinary files.
        if role == Role::Settings && self.repositories.is_on_both_sides(&folder) {
            return None;
        }
        Some(folder)
    }
}

/// Whether a marked file of git's stays with its repository, which then gets the mark. Otherwise the
/// file is reviewed alone.
///
/// Refs, reflogs and indexes name objects. If any went live without those, git would be broken.
fn spreads_to_repository(mark: &Mark, role: Role) -> bool {
    // Such a path is part of something else, such as a plug-in's folder.
    if mark.whole.is_some() || mark.is_set_aside {
        return false;
    }
    match role {
        Role::Object => mark.level.is_withheld(),
        // One that is denied never goes live, and the rest is sound without it.
        Role::Ref | Role::PackedRefs | Role::Reftable | Role::Reflog | Role::Index => {
            mark.level == Level::Held
        }
        Role::Temporary | Role::LastCommand | Role::Settings | Role::Other => false,
    }
}
