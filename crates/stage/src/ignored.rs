//! Finds which staged paths the live ignore rules cover: git's, and the envelope's `ignore`.
//!
//! A run's own rules do not count, or it could keep its work out of the review.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use hardpan_git::{
    Conversion, Ignores, Index, LineEndings, Repository, WorktreeSettings, has_git_shape,
};
use hardpan_host::Host;
use hardpan_host::glob::Glob;

use crate::manifest::Manifest;
use crate::path_map::{PathSet, is_below};
use crate::project::Project;

/// The workspace, or a live repository in a staged folder. Its rules and index are read on first use.
pub(crate) struct WorkingTree {
    top: PathBuf,
    /// Its repository. A workspace has ignore rules even without one.
    pub(crate) repository: Option<Repository>,
    host: Arc<Host>,
    settings: OnceCell<WorktreeSettings>,
    ignores: OnceCell<RefCell<Ignores>>,
    line_endings: OnceCell<RefCell<LineEndings>>,
    index: OnceCell<Option<Index>>,
    /// The tracked paths in lower case, for a repository that ignores case.
    folded_paths: OnceCell<BTreeSet<Vec<u8>>>,
}

impl WorkingTree {
    pub(crate) fn new(project: &Project, top: &Path, repository: Option<Repository>) -> Rc<Self> {
        Rc::new(Self {
            top: top.to_owned(),
            repository,
            host: project.host.clone(),
            settings: OnceCell::new(),
            ignores: OnceCell::new(),
            line_endings: OnceCell::new(),
            index: OnceCell::new(),
            folded_paths: OnceCell::new(),
        })
    }

    fn settings(&self) -> &WorktreeSettings {
        let read = || WorktreeSettings::read(&self.host, &self.top, self.repository.as_ref());
        self.settings.get_or_init(read)
    }

    fn has_rule_for(&self, path: &Path, is_folder: bool) -> bool {
        let read = || RefCell::new(Ignores::new(&self.top, self.settings()));
        self.ignores.get_or_init(read).borrow_mut().matches(path, is_folder)
    }

    /// Returns how git treats the line endings of the file at `path`, by the live attributes.
    pub(crate) fn conversion(&self, path: &Path) -> Conversion {
        let read = || RefCell::new(LineEndings::new(&self.top, self.settings().clone()));
        self.line_endings.get_or_init(read).borrow_mut().conversion(path)
    }

    /// Returns the live index, if there is one that can be read.
    ///
    /// Without it, a tracked file that a rule covers counts as ignored, and so merely stays staged.
    pub(crate) fn index(&self) -> Option<&Index> {
        let read = || Index::read_live(self.repository.as_ref()?).ok()?;
        self.index.get_or_init(read).as_ref()
    }

    /// Returns `path`, which is in the working tree, relative to its top.
    pub(crate) fn name_of<'path>(&self, path: &'path Path) -> &'path Path {
        path.strip_prefix(&self.top).unwrap_or(path)
    }

    /// Whether the live index has `path`, or something in it.
    pub(crate) fn tracks(&self, path: &Path) -> bool {
        let name = self.name_of(path).as_os_str().as_bytes();
        let Some(index) = self.index() else { return false };
        if !self.settings().ignores_case {
            return index.tracks(name);
        }

        let fold = || index.entries().map(|(name, _)| name.to_ascii_lowercase()).collect();
        let paths = self.folded_paths.get_or_init(fold);
        let name = name.to_ascii_lowercase();
        let inside = [&name[..], b"/"].concat();
        let first_inside = paths.range(inside.clone()..).next();
        paths.contains(&name) || first_inside.is_some_and(|path| path.starts_with(&inside))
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
    /// The files that the runs were given as `--envelope`.
    envelopes: PathSet,
    /// The envelope's `ignore`.
    globs: OnceCell<Vec<Glob>>,
    folders: RefCell<HashMap<OsString, Status>>,
}

impl<'a> Ignored<'a> {
    pub(crate) fn new(project: &'a Project, roots: &'a PathSet, envelopes: &PathSet) -> Self {
        let envelopes = envelopes.clone();
        Self { project, roots, envelopes, globs: OnceCell::new(), folders: RefCell::default() }
    }

    /// Returns one that has yet to read the rules.
    pub(crate) fn afresh(&self) -> Self {
        Self::new(self.project, self.roots, &self.envelopes)
    }

    /// Returns the outermost ignored path that `path` is or is in.
    pub(crate) fn top(&self, path: &Path, is_folder: bool) -> Option<Rc<Path>> {
        let status = if is_folder { self.of_folder(path) } else { self.by_rules(path, false) };
        match status {
            Status::Ignored(top) => Some(top),
            Status::Outside | Status::Included(_) | Status::Tracked(_) => None,
        }
    }

    /// Whether `folder` is ignored, and the folder above it is not.
    pub(crate) fn is_top(&self, folder: &Path) -> bool {
        self.top(folder, true).is_some_and(|top| *top == *folder)
    }

    /// Lists the outermost ignored folders that `manifest` has staged.
    pub(crate) fn staged_trees(&self, manifest: &Manifest) -> PathSet {
        let mut trees = PathSet::default();
        let mut last = None;
        for (path, entry) in manifest.entries.iter() {
            let is_in_last = last.is_some_and(|top| is_below(path, top));
            if !is_in_last && entry.is_staged_folder() && self.is_top(path) {
                trees.insert(path, ());
                last = Some(path);
            }
        }
        trees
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
            let repository = self.project.repository.clone();
            return Status::Included(WorkingTree::new(self.project, folder, repository));
        }
        if !self.roots.covers(folder) {
            return Status::Outside;
        }

        let status = self.by_rules(folder, true);
        if matches!(status, Status::Ignored(_)) {
            return status;
        }
        match Repository::at(folder) {
            Ok(Some(nested)) => {
                Status::Included(WorkingTree::new(self.project, folder, Some(nested)))
            }
            // A repository that cannot be read counts as a plain folder, under the rules of the one above.
            Ok(None) | Err(_) => status,
        }
    }

    /// Applies the rules of the working tree that the folder of `path` is in.
    fn by_rules(&self, path: &Path, is_folder: bool) -> Status {
        let Some(parent) = path.parent() else { return Status::Outside };
        let tree = match self.of_folder(parent) {
            Status::Outside if self.roots.covers(parent) && self.is_in_envelope(path) => {
                return Status::Ignored(path.into());
            }
            inherited @ (Status::Outside | Status::Ignored(_)) => return inherited,
            _ if self.is_git_directory(path) => return Status::Outside,
            Status::Included(tree)
                if !tree.has_rule_for(path, is_folder) && !self.is_in_envelope(path) =>
            {
                return Status::Included(tree);
            }
            // In a folder that a rule covers, git ignores all that it does not track.
            Status::Included(tree) | Status::Tracked(tree) => tree,
        };
        if tree.tracks(path) { Status::Tracked(tree) } else { Status::Ignored(path.into()) }
    }

    fn is_git_directory(&self, path: &Path) -> bool {
        let own = self.project.repository.as_ref();
        path.ends_with(".git") || own.is_some_and(|own| own.common_folder == path)
    }

    /// Whether the envelope's `ignore` covers `path`. A git directory is adopted whole or not at all, so
    /// nothing in one is ignored.
    fn is_in_envelope(&self, path: &Path) -> bool {
        let read = || (self.project.ignored_by_envelope)(&Vec::from_iter(self.envelopes.paths()));
        let is_live_git_directory =
            |folder: &Path| has_git_shape(|name| folder.join(name).exists());
        self.globs.get_or_init(read).iter().any(|glob| glob.covers(path))
            && !path.ancestors().any(|at| self.is_git_directory(at) || is_live_git_directory(at))
    }
}
