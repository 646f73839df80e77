//! Taking a survey: walking a live folder, and recording each path that could be a source.
//!
//! This does not use [`hardpan_host::walk`]. It carries what it knows of each folder down to the entries,
//! and its visitor needs each entry's inode number, so that most entries cost no system call.

use std::fs::{self, DirEntry};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_host::glob::{fold, folded_names};
use hardpan_host::is_absent;

use super::Survey;
use crate::files::{can_enter, may_exist};
use crate::matching::{Name, Relation, relation};
use crate::source::Source;
use crate::sources::Sources;

/// A folder that a survey has yet to list.
struct Folder {
    path: PathBuf,
    /// Whether some pattern starts at or above it, so that anything in it may be a source.
    may_be_in_source: bool,
    /// Whether it is in a source that a run cannot write to, whose content is not worth hashing.
    is_write_protected: bool,
}

impl Sources {
    /// Adds the sources at and below `root` to `survey`, following no symlink. `visit` is shown each
    /// entry, and returns whether it is to be surveyed.
    pub fn survey(
        &self,
        root: &Path,
        survey: &mut Survey,
        visit: &mut dyn FnMut(&DirEntry) -> bool,
    ) {
        if self.may_be_source(root) {
            survey.record(root, true);
        }
        let starts_pattern = |name: &Name| self.any_depth.any_starts_with(name);
        let may_be_in_source =
            folded_names(root).iter().any(starts_pattern) || self.at(root).is_some();

        let mut pending =
            vec![Folder { path: root.to_owned(), may_be_in_source, is_write_protected: false }];
        while let Some(folder) = pending.pop() {
            let mut entries = match read_folder(&folder.path) {
                Ok(entries) => entries,
                Err(error) if is_absent(&error) => continue,
                Err(_) => {
                    survey.record_unreadable(&folder.path);
                    continue;
                }
            };
            entries.retain(|entry| visit(entry));
            let subfolders = self.survey_entries(&folder, &entries, survey);
            pending.extend(subfolders);
        }
    }

    /// Records those of a folder's entries that could be sources, and returns the folders among them.
    fn survey_entries(
        &self,
        folder: &Folder,
        entries: &[DirEntry],
        survey: &mut Survey,
    ) -> Vec<Folder> {
        let mut names = folded_names(&folder.path);
        let folder_has_places = self.is_related_to_a_place(&names);

        let mut subfolders = Vec::new();
        for entry in entries {
            let name = fold(entry.file_name().as_bytes());
            let is_dot_git = name == b".git";
            let may_be_in_source = folder.may_be_in_source || self.starts_a_pattern(&name);
            names.push(name);
            let has_places = folder_has_places && self.is_related_to_a_place(&names);
            names.pop();

            // Most paths fail these cheap tests, and need no closer look.
            let is_candidate =
                may_be_in_source || has_places || is_dot_git || !self.blind_spots.is_empty();
            if is_candidate && self.may_be_source(&entry.path()) {
                survey.record(&entry.path(), !folder.is_write_protected);
            }

            // An entry whose type cannot be found out is tried as a folder.
            if entry.file_type().map_or(true, |file_type| file_type.is_dir()) {
                let path = entry.path();
                let is_write_protected =
                    folder.is_write_protected || (has_places && self.present.contains_key(&path));
                subfolders.push(Folder { path, may_be_in_source, is_write_protected });
            }
        }
        subfolders
    }

    /// Whether an entry at any depth, or one for git directories, starts with this folded name.
    fn starts_a_pattern(&self, name: &[u8]) -> bool {
        self.any_depth.any_starts_with(name)
            || self.in_git.iter().any(|listed| listed.entry.globs[0] == name)
    }

    /// Whether the path with these names is in a place, or is on the way to one.
    fn is_related_to_a_place(&self, names: &[Name]) -> bool {
        self.places.iter().any(|place| relation(names, &place.globs).is_some())
    }

    /// Whether some change to `path` could be held.
    fn may_be_source(&self, path: &Path) -> bool {
        let names = folded_names(path);
        let relates_as = |wanted| {
            self.git_entry(path, &names, &may_exist, wanted).is_some()
                || self.strictest_match(&names, None, wanted).is_some_and(Source::is_held)
        };
        relates_as(Relation::Within)
            || names.last().is_some_and(|name| name == b".git")
            || self.blind_spot_at(path).is_some()
            || (relates_as(Relation::Above) && path.is_symlink())
    }
}

/// A folder's entries. It is an error if the folder lets their names be read, and nothing else.
fn read_folder(folder: &Path) -> io::Result<Vec<DirEntry>> {
    let entries: Vec<_> = fs::read_dir(folder)?.collect::<io::Result<_>>()?;
    if !entries.is_empty() && !can_enter(folder) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    Ok(entries)
}
