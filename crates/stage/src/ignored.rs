//! Which staged paths the live ignore rules cover. A run's own rules do not count, or it could keep
//! its work out of the review.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hardpan_git::{Ignores, Index, Repository};
use hardpan_host::LARGE_FILE;

use crate::files::{Tree, as_index};
use crate::path_map::PathSet;

/// The workspace that a stage belongs to.
pub struct Project {
    /// Its top.
    pub workspace: PathBuf,
    /// Its live repository.
    pub repository: Option<Repository>,
    /// Finds the files whose ignore rules apply to all of it, the weakest first.
    pub exclude_files: Box<dyn Fn() -> Vec<PathBuf> + Send + Sync>,
    /// Asks whether any process has a live file open for writing. An error means that it cannot be told.
    pub has_writers: fn(std::fs::File) -> std::io::Result<bool>,
}

/// The workspace, or a live repository in a staged folder.
pub(crate) struct WorkingTree {
    top: PathBuf,
    pub(crate) repository: Option<Repository>,
    ignores: OnceCell<RefCell<Ignores>>,
    index: OnceCell<Option<Index>>,
}

impl WorkingTree {
    /// The live index, and what it would call `path`.
    pub(crate) fn index_for<'path>(&self, path: &'path Path) -> Option<(&Index, &'path [u8])> {
        // Without an index, a tracked file that a rule covers counts as ignored, and so stays staged.
        let index = self.index.get_or_init(|| {
            let file = self.repository.as_ref()?.git_folder.join("index");
            as_index(&file, &Tree::live().ok()?.read(&file, LARGE_FILE).ok()??)
        });
        Some((index.as_ref()?, path.strip_prefix(&self.top).ok()?.as_os_str().as_bytes()))
    }

    /// `path`, which is in it, from its top.
    pub(crate) fn name_of<'path>(&self, path: &'path Path) -> &'path Path {
        path.strip_prefix(&self.top).unwrap_or(path)
    }

    pub(crate) fn tracks(&self, path: &Path) -> bool {
        self.index_for(path).is_some_and(|(index, name)| index.tracks(name))
    }
}

#[derive(Clone, Default)]
enum LiveState {
    /// No working tree's rules apply.
    #[default]
    Outside,
    Reviewed(Rc<WorkingTree>),
    /// A rule covers it, but it is tracked or holds something that is.
    Tracked(Rc<WorkingTree>),
    /// It is, or is in, this ignored path.
    Ignored(Rc<Path>),
}

pub(crate) struct Ignored<'a> {
    project: &'a Project,
    roots: &'a PathSet,
    folders: RefCell<HashMap<OsString, LiveState>>,
}

impl<'a> Ignored<'a> {
    pub(crate) fn new(project: &'a Project, roots: &'a PathSet) -> Self {
        Self { project, roots, folders: RefCell::default() }
    }

    /// The outermost ignored path that `path` is or is in.
    pub(crate) fn top(&self, path: &Path, is_folder: bool) -> Option<Rc<Path>> {
        match if is_folder { self.of_folder(path) } else { self.judge(path, false) } {
            LiveState::Ignored(top) => Some(top),
            _ => None,
        }
    }

    /// The working tree that `path` belongs to, unless it is in an ignored folder.
    pub(crate) fn working_tree(&self, path: &Path) -> Option<Rc<WorkingTree>> {
        match self.of_folder(path.parent()?) {
            LiveState::Reviewed(tree) | LiveState::Tracked(tree) => Some(tree),
            _ => None,
        }
    }

    fn of_folder(&self, folder: &Path) -> LiveState {
        if let Some(known) = self.folders.borrow().get(folder.as_os_str()) {
            return known.clone();
        }
        let working_tree = |repository| {
            let (ignores, index) = Default::default();
            LiveState::Reviewed(Rc::new(WorkingTree {
                top: folder.to_owned(),
                repository,
                ignores,
                index,
            }))
        };
        let live_state = if folder == self.project.workspace {
            working_tree(self.project.repository.clone())
        } else if self.roots.enclosing(folder).is_none() {
            LiveState::Outside
        } else {
            match self.judge(folder, true) {
                ignored @ LiveState::Ignored(_) => ignored,
                // One that cannot be read counts as a plain folder, under the rules of the one above.
                other => Repository::at(folder)
                    .unwrap_or_default()
                    .map_or(other, |nested| working_tree(Some(nested))),
            }
        };
        self.folders.borrow_mut().insert(folder.into(), live_state.clone());
        live_state
    }

    fn judge(&self, path: &Path, is_folder: bool) -> LiveState {
        let above = path.parent().map(|parent| self.of_folder(parent)).unwrap_or_default();
        let tree = match &above {
            LiveState::Outside | LiveState::Ignored(_) => return above,
            _ if path.ends_with(".git") => return LiveState::Outside,
            LiveState::Reviewed(tree)
                if !self.rules_of(tree).borrow_mut().names(path, is_folder) =>
            {
                return above;
            }
            LiveState::Reviewed(tree) | LiveState::Tracked(tree) => tree.clone(),
        };
        if tree.tracks(path) { LiveState::Tracked(tree) } else { LiveState::Ignored(path.into()) }
    }

    fn rules_of<'tree>(&self, tree: &'tree WorkingTree) -> &'tree RefCell<Ignores> {
        tree.ignores.get_or_init(|| {
            let excludes = match &tree.repository {
                _ if tree.top == self.project.workspace => (self.project.exclude_files)(),
                nested => Vec::from_iter(
                    nested.iter().map(|found| found.common_folder.join("info/exclude")),
                ),
            };
            RefCell::new(Ignores::new(&tree.top, &excludes))
        })
    }
}
