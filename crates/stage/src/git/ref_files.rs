//! The files that hold a repository's refs, as they were at one moment.

use std::io;
use std::path::{Path, PathBuf};

use hardpan_git::reftable::table_names;
use hardpan_git::{Hash, config, hash_of};
use hardpan_host::LARGE_FILE;
use serde::{Deserialize, Serialize};

use crate::error::naming;
use crate::files::{Kind, Tree};
use crate::overlay::is_opaque;
use crate::path_map::PathMap;
use crate::record::Bytes;

pub(super) const TABLES: &str = "reftable";
pub(super) const TABLE_LIST: &str = "reftable/tables.list";
pub(super) const STASH: &str = "refs/stash";
pub(super) const STASH_LIST: &str = "logs/refs/stash";

const LARGEST_REF: u64 = 4096;
/// Git may pack refs or compact tables while they are being read.
const MOST_TRIES: usize = 10;

/// How a repository stores things, by its config.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Format {
    pub(super) hash: Hash,
    pub(super) is_reftable: bool,
}

impl Format {
    pub(super) fn of(settings: &[config::Setting]) -> Self {
        let storage = config::last(settings, "extensions", "refstorage");
        Self { hash: hash_of(settings), is_reftable: storage == Some(b"reftable") }
    }

    pub(super) fn of_live(folder: &Path) -> io::Result<Self> {
        let settings = config::read(&folder.join("config")).map_err(io::Error::other)?;
        Ok(Self::of(&settings))
    }
}

/// Loose refs, `packed-refs` and the list of stashes, or else reftables, by their paths.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct RefFiles(PathMap<Bytes>);

/// The folders in `tree` that can hold a working tree's `HEAD`: each linked one, and then `folder`.
pub(crate) fn git_folders(tree: &Tree, folder: &Path) -> io::Result<Vec<PathBuf>> {
    let linked = folder.join("worktrees");
    let mut folders = match tree.stat(&linked)? {
        Some(stat) if stat.is_folder() => tree.children(&linked).map_err(naming(&linked))?,
        _ => Vec::new(),
    };
    folders.push(folder.to_owned());
    Ok(folders)
}

impl RefFiles {
    /// Those of the live git directory `folder`.
    pub(super) fn live(live: &Tree, folder: &Path, format: Format) -> io::Result<Self> {
        for _ in 1..MOST_TRIES {
            match Self::read(live, folder, format) {
                Ok(files) if files.lacks_a_table() => {}
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                read => return read,
            }
        }
        Self::read(live, folder, format)
    }

    /// Those that `tree` has of the git directory `folder`.
    pub(super) fn read(tree: &Tree, folder: &Path, format: Format) -> io::Result<Self> {
        let mut files = Self::default();
        for git_folder in git_folders(tree, folder)? {
            if format.is_reftable {
                files.add_tables(tree, &git_folder)?;
            } else {
                files.add_loose_refs(tree, &git_folder)?;
            }
        }
        if !format.is_reftable {
            // Git packs a ref before it removes the loose one, so in this order none is missed.
            files.add(tree, &folder.join("packed-refs"), LARGE_FILE)?;
            files.add(tree, &folder.join(STASH_LIST), LARGE_FILE)?;
        }
        Ok(files)
    }

    /// What an overlay shows with these files below, and `upper` above.
    pub(super) fn under(&self, upper: &Tree, folder: &Path, format: Format) -> io::Result<Self> {
        let mut shown = self.clone();
        shown.remove_covered(upper, Path::new("/"))?;
        let above = Self::read(upper, folder, format)?;
        shown.0.extend(above.iter().map(|(path, content)| (path, Bytes(content.to_vec()))));
        Ok(shown)
    }

    pub(super) fn get(&self, path: &Path) -> Option<&[u8]> {
        self.0.get(path).map(|content| &content.0[..])
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.0.iter().map(|(path, content)| (path, &content.0[..]))
    }

    /// Each folder that has a stack of reftables, with its list of them.
    pub(super) fn table_lists(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        let lists = self.iter().filter(|(path, _)| path.ends_with(TABLE_LIST));
        lists.filter_map(|(path, list)| Some((path.parent()?.parent()?, list)))
    }

    fn lacks_a_table(&self) -> bool {
        self.table_lists().any(|(git_folder, list)| {
            let is_missing = |name| !self.0.contains(&git_folder.join(TABLES).join(name));
            table_names(list).is_ok_and(|names| names.into_iter().any(is_missing))
        })
    }

    fn add(&mut self, tree: &Tree, path: &Path, most: u64) -> io::Result<()> {
        if tree.stat(path)?.is_some_and(|stat| stat.kind == Kind::File) {
            let content = tree.read_whole(path, most)?;
            self.0.extend(content.map(|content| (path, Bytes(content))));
        }
        Ok(())
    }

    fn add_loose_refs(&mut self, tree: &Tree, git_folder: &Path) -> io::Result<()> {
        self.add(tree, &git_folder.join("HEAD"), LARGEST_REF)?;
        let folder = git_folder.join("refs");
        let mut loose = Vec::new();
        let walked = tree.walk(&folder, &mut |path, stat| {
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            let is_skipped = name.starts_with(b".") || name.ends_with(b".lock");
            loose.extend((!stat.is_folder() && !is_skipped).then(|| path.to_owned()));
            Ok(())
        });
        walked.map_err(naming(&folder))?;
        loose.iter().try_for_each(|path| self.add(tree, path, LARGEST_REF))
    }

    fn add_tables(&mut self, tree: &Tree, git_folder: &Path) -> io::Result<()> {
        let list = git_folder.join(TABLE_LIST);
        self.add(tree, &list, LARGE_FILE)?;
        let names = table_names(self.get(&list).unwrap_or_default()).map_err(io::Error::other)?;
        for name in names {
            self.add(tree, &git_folder.join(TABLES).join(name), LARGE_FILE)?;
        }
        Ok(())
    }

    /// Removes the files at and below `path` that `upper` deletes or replaces.
    fn remove_covered(&mut self, upper: &Tree, path: &Path) -> io::Result<()> {
        let Some(stat) = upper.stat(path)? else { return Ok(()) };
        if !stat.is_folder() || is_opaque(upper, path) || self.0.contains(path) {
            let covered = Vec::from_iter(self.0.within(path).map(|(path, _)| path.to_owned()));
            for path in covered {
                self.0.remove(&path);
            }
            return Ok(());
        }
        for child in upper.children(path)? {
            if self.0.within(&child).next().is_some() {
                self.remove_covered(upper, &child)?;
            }
        }
        Ok(())
    }
}
