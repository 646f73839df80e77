//! Git directories in a stage.
//!
//! A repository's refs, objects and index only make sense together, and two versions of the same
//! state need not have the same files. So these are shown and adopted by what they mean.

mod adopt;
mod assess;
mod carried;
mod checkouts;
mod commits;
mod dependent_file;
mod events;
mod notes;
mod ref_files;
mod refs;
mod repositories;
mod rescue;
mod resolution;
mod reversal;
mod roles;
mod scan;
mod skipped;
mod starting_refs;
mod store;
mod tables;
mod undone;
mod unfinished;
mod verify;
mod versions;
mod working_trees;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hardpan_git::{Fault, Index, ObjectId, Objects, config};
use hardpan_host::LARGE_FILE;

pub use self::commits::{Commit, History};
pub(crate) use self::dependent_file::{DependentFile, StaysStaged};
pub(crate) use self::notes::{Discarded, RepositoryRecord, StoredId};
pub(crate) use self::ref_files::git_folders;
use self::ref_files::{Format, STASH, STASH_LIST, TABLE_LIST};
use self::refs::{Refs, object_in, split};
pub(crate) use self::repositories::{Presence, Repositories};
pub use self::resolution::Resolution;
pub(crate) use self::reversal::ReftableUndo;
pub(crate) use self::roles::{Role, role};
pub(crate) use self::scan::{migrate, scan_repositories};
pub(crate) use self::skipped::{set_skipped, to_skip};
pub(crate) use self::starting_refs::{StartingCommits, StartingRefs};
pub(crate) use self::tables::copy_stacks;
use crate::Review;
use crate::manifest::{Entry, RefChange};

const REMOTES: &str = "refs/remotes";
/// Git's mode for a symlink.
const LINK: u32 = 0o120_000;

/// One git directory under review.
pub(crate) struct Repository<'a> {
    review: &'a Review,
    folder: &'a Path,
    presence: Presence,
    format: Format,
    notes: Cow<'a, RepositoryRecord>,
    /// Its lines in the review, with the role of each.
    members: Vec<(usize, Role)>,
    objects: OnceCell<(Objects<'a>, Result<(), Fault>)>,
    working_tree: OnceCell<PathBuf>,
}

impl<'a> Repository<'a> {
    pub(crate) fn new(review: &'a Review, folder: &'a Path) -> Self {
        let presence = review.repositories.0.get(folder).expect("the review found it").presence;
        let format = match presence {
            Presence::New => {
                let file = review.staged().read(&folder.join("config"), hardpan_host::SMALL_FILE);
                file.and_then(|file| config::parse(&file)).map(|settings| Format::of(&settings))
            }
            // Reading the live refs meets the same error, and reports it.
            Presence::Both | Presence::Deleted => Format::of_live(folder).ok(),
        };
        let format = format.unwrap_or_default();
        let mut members = Vec::new();
        for item in review.items_within(folder) {
            if review.items[item].repository.as_deref() == Some(folder) {
                members.push((item, role_in(review, folder, format, item)));
            }
        }
        let notes = review.stage.manifest.repositories.get(folder);
        let notes =
            notes.map_or_else(|| Cow::Owned(notes_of_format_1(review, folder)), Cow::Borrowed);
        let (objects, working_tree) = Default::default();
        Self { review, folder, presence, format, notes, members, objects, working_tree }
    }

    fn members(&self, wanted: Role) -> impl Iterator<Item = (usize, &'a Path, &'a Entry)> {
        let review = self.review;
        let members = self.members.iter().filter(move |(_, role)| *role == wanted);
        members.map(move |&(item, _)| (item, review.items[item].path.as_path(), review.entry(item)))
    }

    /// The changes to its own refs, by the path that each has as a file.
    fn ref_changes(&self) -> impl Iterator<Item = (&'a Path, &'a RefChange)> {
        let (review, folder) = (self.review, self.folder);
        let is_own = move |path: &Path| {
            review.repositories.enclosing(path).as_deref() == Some(folder)
                && review.item_at(path).is_none_or(|item| review.items[item].repository.is_some())
        };
        review.stage.manifest.refs.below(folder).filter(move |(path, _)| is_own(path))
    }

    /// The live refs. If they cannot be read there are none, and the repository is in conflict.
    fn live_refs(&self) -> &'a Refs {
        &self.load_live_refs().0
    }

    fn load_live_refs(&self) -> &'a (Refs, io::Result<()>) {
        let found = self.review.repositories.0.get(self.folder).expect("the review found it");
        let read = || {
            let live = &self.review.live;
            // The tree remembers each answer, so the swap notices a packed ref that turns loose later.
            for (path, _) in self.ref_changes() {
                live.stat(path)?;
            }
            Refs::live(live, self.folder, Format::of_live(self.folder)?)
        };
        found.live_refs.get_or_init(|| match self.presence {
            Presence::Both => {
                read().map_or_else(|error| (Refs::default(), Err(error)), |refs| (refs, Ok(())))
            }
            Presence::New | Presence::Deleted => (Refs::default(), Ok(())),
        })
    }

    /// The stashes that the stage pushes.
    fn new_stashes(&self) -> Vec<ObjectId> {
        let change = self.notes.logs.get(&self.folder.join(STASH));
        change.map(|change| change.objects().collect()).unwrap_or_default()
    }

    fn is_branch(&self, path: &Path) -> bool {
        path.starts_with(self.folder.join("refs/heads"))
    }

    /// Whether the ref records where a remote's branch is.
    fn is_remote(&self, path: &Path) -> bool {
        path.starts_with(self.folder.join(REMOTES))
    }

    /// Whether the ref is one of git's own notes, such as `ORIG_HEAD`. Only a reftable has those as refs.
    fn is_root_ref(&self, path: &Path) -> bool {
        let (_, name) = split(self.folder, path);
        name != b"HEAD" && hardpan_git::refs::is_root_name(name)
    }

    /// The workspace's repository, if this is it.
    fn own(&self) -> Option<&'a hardpan_git::Repository> {
        self.review.stage.project.repository.as_ref().filter(|own| own.common_folder == self.folder)
    }

    /// The folder with the `HEAD` and index of the working tree that runs work in.
    fn own_git_folder(&self) -> &'a Path {
        self.own().map_or(self.folder, |own| &own.git_folder)
    }

    /// Where its files are checked out. That is only a guess for a bare repository or a new submodule,
    /// which is enough for the sources that count at any depth.
    fn working_tree(&self) -> PathBuf {
        let of_submodule = || {
            let settings = config::read(&self.folder.join("config")).ok()?;
            let named = config::last(&settings, "core", "worktree")?;
            self.folder.join(named.to_path().ok()?).canonicalize().ok()
        };
        let find = || match self.own() {
            Some(own) => own.worktree.clone(),
            None if self.folder.ends_with(".git") => self.folder.with_file_name(""),
            None => of_submodule().unwrap_or_else(|| self.folder.with_extension("checkout")),
        };
        self.working_tree.get_or_init(find).clone()
    }

    /// The commit that a working tree has checked out in the stage.
    fn staged_commit(&self, git_folder: &Path) -> Option<ObjectId> {
        if self.presence == Presence::New {
            return self.new_refs().ok()?.commit_of(git_folder);
        }
        let live = self.live_refs();
        let value = |path: &Path| match self.review.stage.manifest.refs.get(path) {
            Some(change) => change.staged.as_ref(),
            None => live.get(path),
        };
        let noted = self.notes.checkouts.get(git_folder).and_then(|checkout| checkout.commit);
        let head = value(&git_folder.join("HEAD"));
        noted
            .map(|id| id.0)
            .or_else(|| object_in(live.branch_in(head).map_or(head, |branch| value(&branch))))
    }

    fn objects(&self) -> &Objects<'a> {
        &self.load_objects().0
    }

    /// The objects, and whether all staged packs could be opened.
    fn load_objects(&self) -> &(Objects<'a>, Result<(), Fault>) {
        let Review { stage, tree, .. } = self.review;
        let has_live = self.presence != Presence::New;
        self.objects
            .get_or_init(|| store::open(stage, tree, self.folder, self.format.hash, has_live))
    }

    /// The index at `path` that the first run started from, or else the live one.
    fn base_index(&self, path: &Path) -> Option<Index> {
        let item = self.review.item_at(path)?;
        self.index(self.base_content(item, LARGE_FILE))
    }

    /// The content that a line's change was made from. A new file has none.
    fn base_content(&self, item: usize, most: u64) -> Option<Vec<u8>> {
        self.review.entry(item).base.stat?;
        self.review.old_content(item, most)
    }

    /// The id that this content has as a blob.
    fn base_id(&self, item: usize, most: u64) -> Option<ObjectId> {
        let content = self.base_content(item, most)?;
        Some(hardpan_git::blob_id(self.format.hash, &content))
    }

    /// A missing file is an empty index. `None` if the file is not an index.
    fn index(&self, content: Option<Vec<u8>>) -> Option<Index> {
        content.map_or(Some(Index::empty(self.format.hash)), |content| {
            Index::parse(&content, self.format.hash)
        })
    }

    /// A file that cannot be read counts as missing here. [`Self::check_readable`] then stops the adoption.
    fn staged_file(&self, path: &Path) -> Option<Vec<u8>> {
        self.review.staged().read(path, LARGE_FILE)
    }

    fn live_file(&self, path: &Path) -> Option<Vec<u8>> {
        self.review.live.read(path, LARGE_FILE).ok()?
    }
}

/// The role of a line's path in a repository of this format.
fn role_in(review: &Review, folder: &Path, format: Format, item: usize) -> Role {
    let path = &review.items[item].path;
    let has_stack = || review.staged().stat(&split(folder, path).0.join(TABLE_LIST)).is_some();
    match role(folder, path) {
        // These are only stubs, which keep older versions of git away.
        Role::Ref | Role::PackedRefs | Role::Log if format.is_reftable => Role::State,
        Role::Table if !format.is_reftable || !has_stack() => Role::State,
        role => role,
    }
}

/// Format 1 has no notes, but it kept the list of stashes that a run changed.
fn notes_of_format_1(review: &Review, folder: &Path) -> RepositoryRecord {
    let mut notes = RepositoryRecord::default();
    let list = folder.join(STASH_LIST);
    if let Some(entry) = review.stage.manifest.entries.get(&list) {
        let lines = |log: Option<Vec<u8>>| {
            Vec::from_iter(log.unwrap_or_default().lines().map(<[u8]>::to_vec))
        };
        let before = lines(review.stage.saved_base(&list, entry));
        let mut change = notes::LogChange::default();
        change.extend(&before, &lines(review.staged().read(&list, LARGE_FILE)));
        notes.logs.insert(folder.join(STASH), change);
    }
    notes
}
