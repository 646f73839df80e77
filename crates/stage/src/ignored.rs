//! Finds which staged paths the live ignore rules cover.
//!
//! A run's own rules do not count, or it could keep its work out of the review.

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
use crate::project::Project;

/// The workspace, or a live repository in a staged folder. Its rules and index are read on first use.
pub(crate) struct WorkingTree {
    top: PathBuf,
    /// Its repository. A workspace has ignore rules even without one.
    pub(crate) repository: Option<Repository>,
    ignores: OnceCell<RefCell<Ignores>>,
    index: OnceCell<Option<Index>>,
}

impl WorkingTree {
    fn new(top: &Path, repository: Option<Repository>) -> Rc<Self> {
        Rc::new(Self {
            top: top.to_owned(),
            repository,
            ignores: OnceCell::new(),
            index: OnceCell::new(),
        })
    }

    /// Returns the live index, if there is one that can be read.
    ///
    /// Without it, a tracked file that a rule covers counts as ignored, and so merely stays staged.
    pub(crate) fn index(&self) -> Option<&Index> {
        let read = || {
            let file = self.repository.as_ref()?.git_folder.join("index");
            let live = Tree::live().ok()?;
            as_index(&file, &live.read_if_readable(&file, LARGE_FILE)?)
        };
        self.index.get_or_init(read).as_ref()
    }

    /// Returns `path`, which is in the working tree, relative to its top.
    pub(crate) fn name_of<'path>(&self, path: &'path Path) -> &'path Path {
        path.strip_prefix(&self.top).unwrap_or(path)
    }

    /// Whether the live index has `path`, or something in it.
    pub(crate) fn tracks(&self, path: &Path) -> bool {
        let name = self.name_of(path).as_os_str().as_bytes();
        self.index().is_some_and(|index| index.tracks(name))
    }
}

/// How git regards one path.
#[derive(Clone)]
enum Status {
    /// No working tree's rules apply to it.
    Outside,
    /// It is in this working tree, and no rule covers it.
    Included(Rc<WorkingTree>),
    /// A rule covers it, but this working tree tracks it or something in it.
    Tracked(Rc<WorkingTree>),
    /// It is, or is in, this ignored path.
    Ignored(Rc<Path>),
}

/// Answers which paths in some staged folders are ignored, and remembers its answers for folders.
pub(crate) struct Ignored<'a> {
    project: &'a Project,
    roots: &'a PathSet,
    folders: RefCell<HashMap<OsString, Status>>,
}

impl<'a> Ignored<'a> {
    pub(crate) fn new(project: &'a Project, roots: &'a PathSet) -> Self {
        Self { project, roots, folders: RefCell::default() }
    }

    /// Returns the outermost ignored path that `path` is or is in.
    pub(crate) fn top(&self, path: &Path, is_folder: bool) -> Option<Rc<Path>> {
        let status = if is_folder { self.of_folder(path) } else { self.by_rules(path, false) };
        match status {
            Status::Ignored(top) => Some(top),
            Status::Outside | Status::Included(_) | Status::Tracked(_) => None,
        }
    }

    /// Returns the working tree that `path` belongs to, unless it is in an ignored folder.
    pub(crate) fn working_tree(&self, path: &Path) -> Option<Rc<WorkingTree>> {
        match self.of_folder(path.parent()?) {
            Status::Included(tree) | Status::Tracked(tree) => Some(tree),
            Status::Outside | Status::Ignored(_) => None,
        }
    }

    fn of_folder(&self, folder: &Path) -> Status {
        if let Some(known) = self.folders.borrow().get(folder.as_os_str()) {
            return known.clone();
        }
        let status = self.of_new_folder(folder);
        self.folders.borrow_mut().insert(folder.into(), status.clone());
        status
    }

    fn of_new_folder(&self, folder: &Path) -> Status {
        if folder == self.project.workspace {
            return Status::Included(WorkingTree::new(folder, self.project.repository.clone()));
        }
        if !self.roots.covers(folder) {
            return Status::Outside;
        }

        let status = self.by_rules(folder, true);
        if matches!(status, Status::Ignored(_)) {
            return status;
        }
        match Repository::at(folder) {
            Ok(Some(nested)) => Status::Included(WorkingTree::new(folder, Some(nested))),
            // A repository that cannot be read counts as a plain folder, under the rules of the one above.
            Ok(None) | Err(_) => status,
        }
    }

    /// Applies the rules of the working tree that the folder of `path` is in.
    fn by_rules(&self, path: &Path, is_folder: bool) -> Status {
        let Some(parent) = path.parent() else { return Status::Outside };
        let tree = match self.of_folder(parent) {
            inherited @ (Status::Outside | Status::Ignored(_)) => return inherited,
            _ if path.ends_with(".git") => return Status::Outside,
            Status::Included(tree) if !self.has_rule_for(&tree, path, is_folder) => {
                return Status::Included(tree);
            }
            // In a folder that a rule covers, git ignores all that it does not track.
            Status::Included(tree) | Status::Tracked(tree) => tree,
        };
        if tree.tracks(path) { Status::Tracked(tree) } else { Status::Ignored(path.into()) }
    }

    fn has_rule_for(&self, tree: &WorkingTree, path: &Path, is_folder: bool) -> bool {
        let read = || RefCell::new(Ignores::new(&tree.top, &self.exclude_files(tree)));
        tree.ignores.get_or_init(read).borrow_mut().matches(path, is_folder)
    }

    /// Lists the files, other than `.gitignore`, whose rules apply to all of a working tree.
    fn exclude_files(&self, tree: &WorkingTree) -> Vec<PathBuf> {
        if tree.top == self.project.workspace {
            return (self.project.exclude_files)();
        }
        match &tree.repository {
            Some(nested) => vec![nested.common_folder.join("info/exclude")],
            None => Vec::new(),
        }
    }
}
