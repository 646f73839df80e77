//! A repository's refs at one moment, whichever way git stores them.
//!
//! Each ref is known by the path and the content that it would have as a loose file. So no other code
//! has to tell a loose ref from a packed one, or from one in a reftable.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hardpan_git::reflog::LogEntry;
use hardpan_git::refs::{self, Target};
use hardpan_git::reftable::{Stack, Table, table_names};
use hardpan_git::{Hash, ObjectId};

use super::layout::{BRANCHES, PACKED_REFS, REFTABLES, STASH, STASH_LOG, git_folder_of, ref_name};
use super::ref_files::{Format, RefFiles};
use crate::files::Tree;
use crate::manifest::RefChange;
use crate::path_map::PathMap;

/// The object that a ref with this value names. A missing, symbolic or malformed ref names none.
pub(super) fn object_in(value: Option<&Vec<u8>>) -> Option<ObjectId> {
    Target::parse(value?)?.object()
}

impl RefChange {
    /// The object that the ref named when the run started.
    pub(super) fn base_object(&self) -> Option<ObjectId> {
        object_in(self.base.as_ref())
    }

    /// The object that the ref names in the stage.
    pub(super) fn staged_object(&self) -> Option<ObjectId> {
        object_in(self.staged.as_ref())
    }
}

/// All refs of one repository, with those of each of its working trees.
#[derive(Default)]
pub(super) struct Refs {
    common_folder: PathBuf,
    branches_folder: PathBuf,
    /// The value of each ref, by its path.
    values: PathMap<Vec<u8>>,
    /// In a reftable repository, the stack of each git folder.
    stacks: PathMap<Stack>,
    /// In any other repository, the content of the stash's reflog.
    stash_log: Vec<u8>,
}

impl Refs {
    pub(super) fn none(common_folder: &Path) -> Self {
        Self {
            common_folder: common_folder.to_owned(),
            branches_folder: common_folder.join(BRANCHES),
            ..Self::default()
        }
    }

    pub(super) fn read_live(live: &Tree, common_folder: &Path, format: Format) -> io::Result<Self> {
        let files = RefFiles::read_live(live, common_folder, format)?;
        Self::parse(&files, common_folder, format)
    }

    pub(super) fn parse(
        files: &RefFiles,
        common_folder: &Path,
        format: Format,
    ) -> io::Result<Self> {
        let mut parsed = Self::none(common_folder);
        if format.is_reftable {
            parsed.add_stacks(files, format.hash)?;
        } else {
            parsed.add_packed_and_loose(files)?;
        }
        Ok(parsed)
    }

    fn add_packed_and_loose(&mut self, files: &RefFiles) -> io::Result<()> {
        let packed_path = self.common_folder.join(PACKED_REFS);
        let packed = refs::unpack(files.get(&packed_path).unwrap_or_default())
            .ok_or_else(|| io::Error::other("packed-refs is corrupt"))?;
        // Collecting what is sorted takes a fraction of the time of inserting each.
        let as_loose = |(name, id)| {
            (self.common_folder.join(OsStr::from_bytes(name)), Target::Object(id).render())
        };
        self.values = packed.into_iter().map(as_loose).collect();

        // A loose ref overrides a packed one of the same name.
        let stash_log_path = self.common_folder.join(STASH_LOG);
        for (path, content) in files.iter() {
            if path == stash_log_path {
                self.stash_log = content.to_vec();
            } else if path != packed_path {
                self.values.insert(path, content.to_vec());
            }
        }
        Ok(())
    }

    fn add_stacks(&mut self, files: &RefFiles, hash: Hash) -> io::Result<()> {
        for (git_folder, list) in files.table_lists() {
            let stack = parse_stack(files, git_folder, list, hash)?;
            for (name, record) in &stack.refs {
                if let Some(target) = &record.target {
                    self.values.insert(git_folder.join(OsStr::from_bytes(name)), target.render());
                }
            }
            self.stacks.insert(git_folder, stack);
        }
        if !self.stacks.contains(&self.common_folder) {
            return Err(io::Error::other("its list of reftables is missing"));
        }
        Ok(())
    }

    /// The value of the ref at `path`.
    pub(super) fn get(&self, path: &Path) -> Option<&Vec<u8>> {
        self.values.get(path)
    }

    /// The object that the ref at `path` names itself, not by way of another ref.
    pub(super) fn object_at(&self, path: &Path) -> Option<ObjectId> {
        object_in(self.get(path))
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.values.paths()
    }

    /// The paths of the refs in `folder`, at any depth.
    pub(super) fn paths_below(&self, folder: &Path) -> impl Iterator<Item = &Path> {
        self.values.below(folder).map(|(path, _)| path)
    }

    /// The objects that the refs under a prefix such as `refs/heads` name.
    pub(super) fn objects_under(&self, prefix: &str) -> Vec<ObjectId> {
        let folder = self.common_folder.join(prefix);
        self.values.below(&folder).filter_map(|(_, value)| object_in(Some(value))).collect()
    }

    /// The git folder of each working tree, the main one last.
    pub(super) fn git_folders(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for path in self.paths_below(&self.common_folder.join("worktrees")) {
            if ref_name(&self.common_folder, path) == b"HEAD" {
                folders.push(git_folder_of(&self.common_folder, path).to_owned());
            }
        }
        folders.push(self.common_folder.clone());
        folders
    }

    /// The path of the branch that a `HEAD` with this value names. A detached one names none.
    pub(super) fn branch_named_by(&self, head: Option<&Vec<u8>>) -> Option<PathBuf> {
        match Target::parse(head?)? {
            Target::Symbolic(name) => Some(self.common_folder.join(OsStr::from_bytes(&name))),
            Target::Object(_) => None,
        }
    }

    /// The path of the branch that a working tree has checked out.
    pub(super) fn head_branch(&self, git_folder: &Path) -> Option<PathBuf> {
        self.branch_named_by(self.get(&git_folder.join("HEAD")))
    }

    /// Whether a working tree has the branch at `path` checked out.
    pub(super) fn is_checked_out(&self, git_folder: &Path, path: &Path) -> bool {
        self.head_branch(git_folder).as_deref() == Some(path)
    }

    /// The commit that a working tree has checked out.
    pub(super) fn head_commit(&self, git_folder: &Path) -> Option<ObjectId> {
        match self.head_branch(git_folder) {
            Some(branch) => self.object_at(&branch),
            None => self.object_at(&git_folder.join("HEAD")),
        }
    }

    /// The commits that the working trees have checked out, the main one's last.
    pub(super) fn head_commits(&self) -> Vec<ObjectId> {
        self.git_folders().iter().filter_map(|git_folder| self.head_commit(git_folder)).collect()
    }

    /// The commits that the working trees have checked out, and then the tips of the branches.
    pub(super) fn local_tips(&self) -> Vec<ObjectId> {
        self.lazy_local_tips().collect()
    }

    /// The same as [`Self::local_tips`], for a caller that needs only the first few.
    pub(super) fn lazy_local_tips(&self) -> impl Iterator<Item = ObjectId> {
        let branches = self.values.below(&self.branches_folder);
        let branch_tips = branches.filter_map(|(_, value)| object_in(Some(value)));
        self.head_commits().into_iter().chain(branch_tips)
    }

    /// A git folder's stack of reftables.
    pub(super) fn stack(&self, git_folder: &Path) -> Option<&Stack> {
        self.stacks.get(git_folder)
    }

    /// The paths of the refs whose reflog is known here: all in a reftable, and otherwise only the
    /// stash. The other reflogs are files of their own.
    pub(super) fn paths_with_reflog(&self) -> Vec<PathBuf> {
        let mut paths = vec![self.common_folder.join(STASH)];
        for (git_folder, stack) in self.stacks.iter() {
            paths.extend(stack.logs.keys().map(|name| git_folder.join(OsStr::from_bytes(name))));
        }
        paths
    }

    /// The lines of the reflog of one of [`Self::paths_with_reflog`], the oldest first.
    pub(super) fn reflog(&self, path: &Path) -> Vec<Vec<u8>> {
        if self.stacks.is_empty() && path == self.common_folder.join(STASH) {
            return self.stash_log.lines().map(<[u8]>::to_vec).collect();
        }
        let Some(stack) = self.stack(git_folder_of(&self.common_folder, path)) else {
            return Vec::new();
        };
        match stack.logs.get(ref_name(&self.common_folder, path)) {
            Some(entries) => entries.values().map(LogEntry::line).collect(),
            None => Vec::new(),
        }
    }
}

/// Parses the tables that `list`, the `tables.list` of `git_folder`, names.
fn parse_stack(files: &RefFiles, git_folder: &Path, list: &[u8], hash: Hash) -> io::Result<Stack> {
    let mut stack = Stack::default();
    for name in table_names(list).map_err(io::Error::other)? {
        let Some(content) = files.get(&git_folder.join(REFTABLES).join(&name)) else {
            return Err(io::Error::other(format!("the reftable {name} is missing")));
        };
        stack.push(Table::parse(content, hash).map_err(io::Error::other)?);
    }

    // As a path, any other name could lead out of the git directory. Such a ref is left as it is.
    let is_safe = |name: &[u8]| refs::is_valid_name(name) || refs::is_root_name(name);
    stack.refs.retain(|name, _| is_safe(name));
    stack.logs.retain(|name, _| is_safe(name));
    Ok(stack)
}
