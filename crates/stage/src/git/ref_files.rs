//! Reads the files that hold a repository's refs, and keeps them as they were at that moment.

use std::io::{self, Read};
use std::path::Path;

use hardpan_git::reftable::table_names;
use hardpan_git::{Hash, config, hash_of};
use hardpan_host::LARGE_FILE;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::layout::{PACKED_REFS, REFTABLES, STASH_LOG, TABLE_LIST, git_folders, owner_of_table};
use crate::error::naming;
use crate::files::{FileStat, Kind, Tree};
use crate::overlay::is_opaque;
use crate::path_map::PathMap;
use crate::record::Bytes;
use crate::staging_method::StagingMethod;

/// The most bytes in a loose ref's file.
const LARGEST_REF: u64 = 4096;
/// How often the live files are read before a missing one is believed.
const MOST_TRIES: usize = 10;

/// How a repository stores its objects and refs, by its config.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Format {
    pub(super) hash: Hash,
    /// Whether refs are in reftables, rather than in loose files and `packed-refs`.
    pub(super) is_reftable: bool,
}

impl Format {
    pub(super) fn from_config(settings: &[config::Setting]) -> Self {
        let storage = config::last(settings, "extensions", "refstorage");
        Self { hash: hash_of(settings), is_reftable: storage == Some(b"reftable") }
    }

    pub(super) fn read_live(common_folder: &Path) -> io::Result<Self> {
        let settings = config::read(&common_folder.join("config")).map_err(io::Error::other)?;
        Ok(Self::from_config(&settings))
    }
}

/// The content of each file that holds refs, by its path. Those are the loose refs, `packed-refs` and
/// the stash's reflog, or else the reftables and their lists.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct RefFiles(PathMap<Bytes>);

impl RefFiles {
    /// Reads the files of a live repository.
    ///
    /// No lock is taken, so git may pack refs or compact tables meanwhile, and delete a file that has
    /// just been listed. Then this starts again.
    pub(super) fn read_live(live: &Tree, common_folder: &Path, format: Format) -> io::Result<Self> {
        for _ in 1..MOST_TRIES {
            match Self::read(live, common_folder, format) {
                Ok(files) if files.lacks_a_table() => {}
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                result => return result,
            }
        }
        Self::read(live, common_folder, format)
    }

    /// Reads the files that `tree` has of a repository, once.
    pub(super) fn read(tree: &Tree, common_folder: &Path, format: Format) -> io::Result<Self> {
        let mut files = Self::default();
        for git_folder in git_folders(tree, common_folder)? {
            if format.is_reftable {
                files.add_tables(tree, &git_folder)?;
            } else {
                files.add_loose_refs(tree, &git_folder)?;
            }
        }
        if !format.is_reftable {
            // Git packs a ref before it removes the loose one, so in this order none is missed.
            files.add_file(tree, &common_folder.join(PACKED_REFS), LARGE_FILE)?;
            files.add_file(tree, &common_folder.join(STASH_LOG), LARGE_FILE)?;
        }
        Ok(files)
    }

    /// The files that a run sees, if these are the live ones and `tree` is the stage's.
    pub(super) fn as_seen_by_run(
        &self,
        tree: &Tree,
        method: StagingMethod,
        common_folder: &Path,
        format: Format,
    ) -> io::Result<Self> {
        match method {
            // The tree has a copy of everything.
            StagingMethod::Copy => Self::read(tree, common_folder, format),
            // The tree is the upper layer, and has only what differs.
            StagingMethod::Overlay => {
                let mut seen = self.clone();
                seen.remove_covered(tree, Path::new("/"))?;
                for (path, content) in Self::read(tree, common_folder, format)?.iter() {
                    seen.0.insert(path, Bytes(content.to_vec()));
                }
                Ok(seen)
            }
        }
    }

    pub(super) fn get(&self, path: &Path) -> Option<&[u8]> {
        self.0.get(path).map(|content| &content.0[..])
    }

    /// Gives the file at `path` this content, or with `None` removes it.
    pub(super) fn set(&mut self, path: &Path, content: Option<Vec<u8>>) {
        match content {
            Some(content) => self.0.insert(path, Bytes(content)),
            None => drop(self.0.remove(path)),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.0.iter().map(|(path, content)| (path, &content.0[..]))
    }

    /// Each folder that has a stack of reftables, with the content of its `tables.list`.
    pub(super) fn table_lists(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        let lists = self.iter().filter(|(path, _)| path.ends_with(TABLE_LIST));
        lists.filter_map(|(path, list)| Some((owner_of_table(path)?, list)))
    }

    /// Whether a list names a table that was not there to be read.
    fn lacks_a_table(&self) -> bool {
        self.table_lists().any(|(git_folder, list)| {
            let is_missing = |name| !self.0.contains(&git_folder.join(REFTABLES).join(name));
            // Reading has failed already on a list that does not parse.
            table_names(list).is_ok_and(|names| names.into_iter().any(is_missing))
        })
    }

    /// Adds the file at `path`, if there is a regular file.
    fn add_file(&mut self, tree: &Tree, path: &Path, most: u64) -> io::Result<()> {
        let is_file = tree.stat(path)?.is_some_and(|stat| stat.kind == Kind::File);
        if is_file && let Some(content) = tree.read_whole(path, most)? {
            self.0.insert(path, Bytes(content));
        }
        Ok(())
    }

    fn add_loose_refs(&mut self, tree: &Tree, git_folder: &Path) -> io::Result<()> {
        self.add_file(tree, &git_folder.join("HEAD"), LARGEST_REF)?;

        let refs_folder = git_folder.join("refs");
        let mut loose_refs = Vec::new();
        let walked = tree.walk(&refs_folder, &mut |path, stat| {
            // Git takes neither a hidden file nor a lock for a ref.
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            let is_skipped = name.starts_with(b".") || name.ends_with(b".lock");
            if !stat.is_folder() && !is_skipped {
                loose_refs.push((path.to_owned(), *stat));
            }
            Ok(())
        });
        walked.map_err(naming(&refs_folder))?;

        for (path, stat) in loose_refs {
            if stat.kind == Kind::File
                && let Some(content) = read_loose_ref(tree, &path, stat).map_err(naming(&path))?
            {
                self.0.insert(path, Bytes(content));
            }
        }
        Ok(())
    }

    fn add_tables(&mut self, tree: &Tree, git_folder: &Path) -> io::Result<()> {
        let list_path = git_folder.join(TABLE_LIST);
        self.add_file(tree, &list_path, LARGE_FILE)?;

        let list = self.get(&list_path).unwrap_or_default();
        for name in table_names(list).map_err(io::Error::other)? {
            self.add_file(tree, &git_folder.join(REFTABLES).join(name), LARGE_FILE)?;
        }
        Ok(())
    }

    /// Removes the files at and below `path` that the overlay's `upper` layer deletes or replaces.
    fn remove_covered(&mut self, upper: &Tree, path: &Path) -> io::Result<()> {
        let Some(stat) = upper.stat(path)? else { return Ok(()) };

        // An overlay merges only a folder with a folder, and only if the upper one is not opaque.
        // Anything else, a whiteout included, hides all that the lower layer has there.
        if !stat.is_folder() || is_opaque(upper, path) || self.0.contains(path) {
            self.0.remove_within(path);
            return Ok(());
        }

        for child in upper.children(path)? {
            let leads_to_a_file = self.0.within(&child).next().is_some();
            if leads_to_a_file {
                self.remove_covered(upper, &child)?;
            }
        }
        Ok(())
    }
}

/// Reads the file that a walk has found at `path`, unless it is gone by now. There can be tens of
/// thousands, so this does not look at the path again first.
fn read_loose_ref(tree: &Tree, path: &Path, stat: FileStat) -> io::Result<Option<Vec<u8>>> {
    if stat.size > LARGEST_REF {
        return Err(Errno::FBIG.into());
    }
    let file = match tree.open(path) {
        Ok(file) => file,
        // Git has deleted the ref, or packed it. `packed-refs` is read afterwards.
        Err(_) if matches!(tree.stat(path), Ok(None)) => return Ok(None),
        Err(error) => return Err(error),
    };
    let mut content = Vec::with_capacity(stat.size as usize + 1);
    file.take(LARGEST_REF).read_to_end(&mut content)?;
    Ok(Some(content))
}
