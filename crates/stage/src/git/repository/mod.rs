//! One repository under review: what the stage does to it, and whether and how that can go live.
//!
//! This file has [`Repository`] and the ways to read its two sides. Each of the others adds the methods
//! for one question:
//!
//! | Question | File |
//! | --- | --- |
//! | What did each `HEAD` do? | `heads` |
//! | How many commits lie between two, and which files do they change? | `walks` |
//! | What does a review show? | `events`, `commits` |
//! | Do its commits have a held file? | `held_paths`, which goes through `versions` |
//! | Which staged files need it? | `dependent_files` |
//! | Does it conflict with live work? | `conflicts`, which also asks `checkout_conflicts` and `reverts` |
//! | Is it safe to write? | `live_checks`, `fsck` |
//! | What does an adoption write? | `adopt` |
//! | What does one into a new branch write? | `branch` |
//! | What is the way out of a conflict? | `conflict_branches`, `conflict_commands` |
//! | What would a rebase do, and what has one changed? | `rebase_plan`, `rebased` |
//! | Can its index follow the live one before a run? | `catch_up` |

mod adopt;
mod branch;
mod catch_up;
mod checkout_conflicts;
mod commits;
mod conflict_branches;
mod conflict_commands;
mod conflicts;
mod dependent_files;
mod events;
mod fsck;
mod heads;
mod held_paths;
mod live_checks;
mod rebase_plan;
mod rebased;
mod reverts;
mod versions;
mod walks;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bstr::ByteSlice;
use hardpan_git::{Conversion, Index, ObjectId, Objects, TreeEntry, blob_id, config};
use hardpan_host::{LARGE_FILE, SMALL_FILE};

pub use self::branch::{Branch, NewBranch};
pub use self::commits::{Commit, History};
pub(crate) use self::events::describe_commits;
pub use self::rebase_plan::{NoRebase, RebasePlan};
pub(crate) use self::rebased::RebasedBase;
use super::layout::{
    BRANCHES, REMOTES, Role, STASH, STASH_LOG, TABLE_LIST, git_folder_of, ref_name, role,
};
use super::objects::StagedObjects;
use super::record::{ReflogChange, RepositoryRecord};
use super::ref_files::{Format, RefFiles};
use super::refs::Refs;
use super::repositories::{GitDirectory, Presence};
use crate::Review;
use crate::files::{Kind, Tree};
use crate::ignored::WorkingTree;
use crate::manifest::{Entry, RefChange};
use crate::text::LARGEST_TEXT;

/// One repository under review.
pub(crate) struct Repository<'a> {
    review: &'a Review,
    common_folder: &'a Path,
    directory: &'a GitDirectory,
    format: Format,
    record: Cow<'a, RepositoryRecord>,
    /// The changed paths in its git directory that are adopted with it.
    files: Vec<GitFile<'a>>,
    /// Takes the place of live refs that cannot be read.
    no_refs: Refs,
    objects: OnceCell<StagedObjects<'a>>,
    working_tree: OnceCell<PathBuf>,
    /// The live settings and attributes of that working tree.
    attributes: OnceCell<Rc<WorkingTree>>,
}

/// A changed file or folder in a git directory.
#[derive(Clone, Copy)]
struct GitFile<'a> {
    /// Its place among the review's items.
    item: usize,
    path: &'a Path,
    entry: &'a Entry,
    role: Role,
}

impl<'a> Repository<'a> {
    /// The repository at `common_folder`, which has to be one that `review` has found.
    pub(crate) fn new(review: &'a Review, common_folder: &'a Path) -> Self {
        let directory = review.repositories.get(common_folder).expect("the review found it");
        let format = match directory.presence {
            Presence::New => staged_format(review, common_folder),
            // Reading the live refs meets the same error, and reports it.
            Presence::Both | Presence::Deleted => directory.live_format().unwrap_or_default(),
        };

        let mut files = Vec::new();
        for item in review.items_within(common_folder) {
            if review.items[item].repository.as_deref() == Some(common_folder) {
                let path = review.items[item].path.as_path();
                let role = role_in_format(review, common_folder, path, format);
                files.push(GitFile { item, path, entry: review.entry(item), role });
            }
        }

        let record = match review.stage.manifest.repositories.get(common_folder) {
            Some(record) => Cow::Borrowed(record),
            None => Cow::Owned(record_for_format_1(review, common_folder)),
        };
        Self {
            review,
            common_folder,
            directory,
            format,
            record,
            files,
            no_refs: Refs::default(),
            objects: OnceCell::new(),
            working_tree: OnceCell::new(),
            attributes: OnceCell::new(),
        }
    }

    fn presence(&self) -> Presence {
        self.directory.presence
    }

    fn files_with(&self, role: Role) -> impl Iterator<Item = GitFile<'a>> {
        self.files.iter().copied().filter(move |file| file.role == role)
    }

    /// `path` as it is from the common folder.
    fn relative<'path>(&self, path: &'path Path) -> &'path Path {
        path.strip_prefix(self.common_folder).unwrap_or(path)
    }
}

/// The refs of each side.
impl<'a> Repository<'a> {
    /// The changes to its own refs, by their paths.
    fn ref_changes(&self) -> impl Iterator<Item = (&'a Path, &'a RefChange)> {
        let Self { review, common_folder, .. } = *self;
        review.stage.manifest.refs.below(common_folder).filter(move |(path, _)| {
            let is_own = review.repositories.enclosing(path).as_deref() == Some(common_folder);
            // A loose ref that is ignored, denied or set aside is reviewed apart from its repository.
            is_own
                && review.item_at(path).is_none_or(|item| review.items[item].repository.is_some())
        })
    }

    /// The staged change to the ref at `path`.
    fn ref_change(&self, path: &Path) -> Option<&'a RefChange> {
        self.review.stage.manifest.refs.get(path)
    }

    fn has_ref_change(&self, path: &Path) -> bool {
        self.ref_change(path).is_some()
    }

    /// The live refs. If they cannot be read there are none, and [`Self::check_readable`] makes that
    /// a conflict.
    fn live_refs(&self) -> &Refs {
        self.try_live_refs().as_ref().unwrap_or(&self.no_refs)
    }

    fn try_live_refs(&self) -> &'a Result<Refs, String> {
        self.directory.live_refs.get_or_init(|| match self.presence() {
            Presence::Both => {
                let format = self.directory.live_format()?;
                self.read_live_refs(format).map_err(|error| error.to_string())
            }
            Presence::New | Presence::Deleted => Ok(Refs::default()),
        })
    }

    fn read_live_refs(&self, format: Format) -> io::Result<Refs> {
        let live = &self.review.live;
        // The tree remembers each answer, so the swap notices a packed ref that turns loose later.
        for (path, _) in self.ref_changes() {
            live.stat(path)?;
        }
        Refs::read_live(live, self.common_folder, format)
    }

    /// The refs of a repository that a run made. Such a one has no ref changes.
    fn refs_of_new_repository(&self) -> io::Result<Refs> {
        let files = RefFiles::read(&self.review.tree, self.common_folder, self.format)?;
        Refs::parse(&files, self.common_folder, self.format)
    }

    /// The stashes that the stage pushes.
    fn new_stashes(&self) -> Vec<ObjectId> {
        match self.record.reflogs.get(&self.common_folder.join(STASH)) {
            Some(change) => change.added_objects().collect(),
            None => Vec::new(),
        }
    }
}

/// The kinds of ref, told by their paths.
impl Repository<'_> {
    fn is_branch(&self, path: &Path) -> bool {
        path.starts_with(self.common_folder.join(BRANCHES))
    }

    /// Whether the ref is the `HEAD` of any working tree.
    fn is_head(&self, path: &Path) -> bool {
        ref_name(self.common_folder, path) == b"HEAD"
    }

    fn is_stash(&self, path: &Path) -> bool {
        path == self.common_folder.join(STASH)
    }

    /// Whether an everyday command checks the ref out: a branch, the stash or a `HEAD`.
    fn is_local(&self, path: &Path) -> bool {
        self.is_branch(path) || self.is_stash(path) || self.is_head(path)
    }

    /// Whether the ref records where a remote's branch is.
    fn is_remote(&self, path: &Path) -> bool {
        path.starts_with(self.common_folder.join(REMOTES))
    }

    /// Whether the ref is one that git keeps for itself, such as `ORIG_HEAD`. Only in a reftable
    /// repository are those refs, rather than plain files.
    fn is_pseudoref(&self, path: &Path) -> bool {
        !self.is_head(path) && hardpan_git::refs::is_root_name(ref_name(self.common_folder, path))
    }

    /// Whether a move of this ref can be somebody's own work, rather than a fetch or git's bookkeeping.
    fn can_hold_work(&self, path: &Path) -> bool {
        !self.is_remote(path) && !self.is_pseudoref(path)
    }

    /// A ref's name as a person says it, such as `main`, `tags/v1` or `worktree side`.
    fn short_name(&self, path: &Path) -> String {
        if self.is_head(path) {
            let git_folder = git_folder_of(self.common_folder, path);
            if git_folder == self.own_git_folder() {
                return "HEAD".to_owned();
            }
            return match git_folder.file_name() {
                Some(name) if git_folder != self.common_folder => {
                    format!("worktree {}", name.display())
                }
                Some(_) | None => "main worktree".to_owned(),
            };
        }
        let name = self.relative(path);
        let short = name.strip_prefix(BRANCHES).or_else(|_| name.strip_prefix("refs"));
        short.unwrap_or(name).to_string_lossy().into_owned()
    }
}

/// The working tree.
impl<'a> Repository<'a> {
    /// The workspace's repository, if this is it.
    fn as_workspace_repository(&self) -> Option<&'a hardpan_git::Repository> {
        let repository = self.review.stage.project.repository.as_ref()?;
        (repository.common_folder == self.common_folder).then_some(repository)
    }

    /// The git folder of the working tree that runs work in.
    fn own_git_folder(&self) -> &'a Path {
        match self.as_workspace_repository() {
            Some(repository) => &repository.git_folder,
            None => self.common_folder,
        }
    }

    /// Where its files are checked out. That is only a guess for a bare repository or a new submodule,
    /// which is enough for the permission sources that count at any depth.
    fn working_tree(&self) -> &Path {
        self.working_tree.get_or_init(|| {
            if let Some(repository) = self.as_workspace_repository() {
                return repository.worktree.clone();
            }
            // The user may have granted a git directory that is not known to be the workspace's.
            let workspace = &self.review.stage.project.workspace;
            if let Ok(Some(named)) = hardpan_git::Repository::named_at(workspace)
                && named.common_folder == self.common_folder
            {
                return named.worktree;
            }
            if self.common_folder.ends_with(".git") {
                return self.common_folder.with_file_name("");
            }
            let configured = configured_working_tree(self.common_folder);
            configured.unwrap_or_else(|| self.common_folder.with_extension("checkout"))
        })
    }

    /// How git treats the line endings of the file at `path`.
    fn conversion(&self, path: &Path) -> Conversion {
        let attributes = self.attributes.get_or_init(|| {
            let repository = hardpan_git::Repository {
                worktree: self.working_tree().to_owned(),
                git_folder: self.own_git_folder().to_owned(),
                common_folder: self.common_folder.to_owned(),
            };
            WorkingTree::new(&self.review.stage.project, self.working_tree(), Some(repository))
        });
        attributes.conversion(path)
    }

    /// The path of the file that a tree or the index calls `name`.
    fn path_of(&self, name: &[u8]) -> PathBuf {
        self.working_tree().join(OsStr::from_bytes(name))
    }
}

/// Objects, files and indexes.
impl<'a> Repository<'a> {
    /// The live and the staged objects.
    fn objects(&self) -> &Objects<'a> {
        &self.staged_objects().objects
    }

    fn staged_objects(&self) -> &StagedObjects<'a> {
        let Review { stage, tree, .. } = self.review;
        let has_live = self.presence() != Presence::New;
        self.objects.get_or_init(|| {
            let StagedObjects { objects, pack_fault } =
                StagedObjects::open(stage, tree, self.common_folder, self.format.hash, has_live);
            let objects = objects.with_cache(self.directory.object_cache.clone());
            StagedObjects { objects, pack_fault }
        })
    }

    fn first_parent(&self, commit: ObjectId) -> Option<ObjectId> {
        self.objects().parents(commit).first().copied()
    }

    /// The content of a file, with the stage's changes. One that cannot be read counts as missing here,
    /// and [`Self::fsck`] refuses such an index or reflog.
    fn staged_file(&self, path: &Path) -> Option<Vec<u8>> {
        self.review.staged().read(path, LARGE_FILE)
    }

    /// The content of a live file. One that cannot be read counts as missing here, and
    /// [`Self::check_readable`] stops the adoption.
    fn live_file(&self, path: &Path) -> Option<Vec<u8>> {
        self.review.live.read(path, LARGE_FILE).ok()?
    }

    /// The content that an item's change was made from. A new file has none.
    fn base_content(&self, item: usize, most: u64) -> Option<Vec<u8>> {
        self.review.entry(item).base.stat?;
        self.review.old_content(item, most)
    }

    /// Whether an item's change was made from `version`. That is `None` for a new file.
    fn is_made_from_version(&self, item: usize, version: Option<TreeEntry>, most: u64) -> bool {
        match (self.base_content(item, most), version) {
            (Some(content), Some(version)) => {
                self.is_stored_as(self.review.path(item), &content, version)
            }
            (None, None) => true,
            (Some(_), None) | (None, Some(_)) => false,
        }
    }

    /// Whether git would store this `content` of the file at `path` as the blob of `version`.
    fn is_stored_as(&self, path: &Path, content: &[u8], version: TreeEntry) -> bool {
        let has_its_id = |blob: &[u8]| blob_id(self.format.hash, blob) == version.id;
        // Git converts no symlink, nor a file that it has with CRLF already.
        has_its_id(content)
            || (!version.is_symlink()
                && content.contains(&b'\r')
                && has_its_id(&self.conversion(path).to_blob(content)))
    }

    /// Parses an index file, or gives `None` if it is corrupt. To git, a missing file is an empty index.
    fn parse_index(&self, path: &Path, content: Option<&[u8]>) -> Option<Index> {
        let Some(content) = content else { return Some(Index::empty(self.format.hash)) };
        let index = Index::parse(content, self.format.hash)?;
        Some(index.joined(|shared| self.staged_file(&path.with_file_name(shared))))
    }

    fn staged_index(&self, path: &Path) -> Option<Index> {
        self.parse_index(path, self.staged_file(path).as_deref())
    }

    fn live_index(&self, path: &Path) -> Option<Index> {
        self.parse_index(path, self.live_file(path).as_deref())
    }

    /// The index that the first run started from, or the live one if that was not saved. It is `None`
    /// if the stage does not change the index at `path`.
    fn base_index(&self, path: &Path) -> Option<Index> {
        let item = self.review.item_at(path)?;
        let index = self.parse_index(path, self.base_content(item, LARGE_FILE).as_deref())?;
        Some(self.with_rebased_entries(path, index))
    }

    /// Whether `git add` would record the file at `path` in `tree` as `version`. A `version` of `None`
    /// is a deletion. A file that cannot be read is no version.
    fn is_version(&self, tree: &Tree, path: &Path, version: Option<TreeEntry>) -> bool {
        let Some(version) = version else { return !tree.has(path) };
        let Ok(Some(stat)) = tree.stat(path) else { return false };

        // Of a file's mode, git records only the owner's execute bit.
        let mode = if stat.kind == Kind::Link {
            TreeEntry::SYMLINK
        } else if stat.mode & 0o100 != 0 {
            TreeEntry::EXECUTABLE
        } else {
            TreeEntry::FILE
        };
        if mode != version.mode {
            return false;
        }
        let Ok(Some(content)) = tree.read(path, LARGEST_TEXT) else { return false };
        self.is_stored_as(path, &content, version)
    }
}

/// The format of a repository that a run made. Without a config that parses, that is git's default.
fn staged_format(review: &Review, common_folder: &Path) -> Format {
    let content = review.staged().read(&common_folder.join("config"), SMALL_FILE);
    match content.and_then(|content| config::parse(&content)) {
        Some(settings) => Format::from_config(&settings),
        None => Format::default(),
    }
}

/// The role of `path` in a repository of this format, which uses only one kind of file for its refs.
fn role_in_format(review: &Review, common_folder: &Path, path: &Path, format: Format) -> Role {
    let has_stack = || {
        let list = git_folder_of(common_folder, path).join(TABLE_LIST);
        review.staged().stat(&list).is_some()
    };
    match role(common_folder, path) {
        // These are only stubs there, which keep older versions of git away.
        Role::Ref | Role::PackedRefs | Role::Reflog if format.is_reftable => Role::Other,
        Role::Reftable if !format.is_reftable || !has_stack() => Role::Other,
        role => role,
    }
}

/// The folder that a live submodule's `core.worktree` names, if that can be read and is there.
fn configured_working_tree(common_folder: &Path) -> Option<PathBuf> {
    let settings = config::read(&common_folder.join("config")).ok()?;
    let named = config::last(&settings, "core", "worktree")?;
    common_folder.join(OsStr::from_bytes(named)).canonicalize().ok()
}

/// Makes up the record that a stage in format 1 lacks. That format did keep the list of stashes from
/// before a run changed it.
fn record_for_format_1(review: &Review, common_folder: &Path) -> RepositoryRecord {
    let lines_of = |log: Option<Vec<u8>>| -> Vec<Vec<u8>> {
        log.unwrap_or_default().lines().map(<[u8]>::to_vec).collect()
    };
    let mut record = RepositoryRecord::default();
    let stash_log = common_folder.join(STASH_LOG);
    if let Some(entry) = review.stage.manifest.entries.get(&stash_log) {
        let before = lines_of(review.stage.saved_base(&stash_log, &entry.base));
        let after = lines_of(review.staged().read(&stash_log, LARGE_FILE));
        record.reflogs.insert(common_folder.join(STASH), ReflogChange::between(&before, &after));
    }
    record
}
