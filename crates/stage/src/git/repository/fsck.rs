//! Checks what `git fsck` would, as far as the stage can have changed it, so that an adoption cannot
//! damage a live repository.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use hardpan_git::refs::{self, Target};
use hardpan_git::{Fault, ObjectId, has_git_shape, reflog};
use hardpan_host::LARGE_FILE;

use super::{GitFile, Repository};
use crate::files::{FileStat, Kind};
use crate::git::layout::{BRANCHES, Role, names_below};

/// The objects that the staged refs, indexes and reflogs name.
#[derive(Default)]
struct NeededObjects {
    /// These have to be there with all that they lead to.
    roots: Vec<ObjectId>,
    /// These only have to be there.
    blobs: Vec<ObjectId>,
}

impl Repository<'_> {
    /// The error says, as a clause, what would be wrong with the repository after an adoption.
    pub(super) fn fsck(&self) -> Result<(), String> {
        let staged = self.review.staged();
        if !has_git_shape(|name| staged.stat(&self.common_folder.join(name)).is_some()) {
            return Err("it is no longer a git directory".to_owned());
        }
        for &file in &self.files {
            if let Some(stat) = file.entry.staged
                && !self.is_usable_by_git(file, stat)
            {
                return Err(self.problem_with(file.path, "is not what git keeps there"));
            }
        }
        self.check_staged_objects().map_err(|fault| fault.to_string())?;

        let mut needed = NeededObjects::default();
        self.check_refs(&mut needed)?;
        self.check_indexes(&mut needed)?;
        needed.roots.extend(self.objects_in_new_reflog_lines()?);
        self.check_connectivity(needed)
    }

    fn problem_with(&self, path: &Path, problem: &str) -> String {
        format!("{} {problem}", self.relative(path).display())
    }

    /// Whether a staged path is the kind of thing that git expects there, and can be read. It is never
    /// a symlink or a special file.
    fn is_usable_by_git(&self, file: GitFile, stat: FileStat) -> bool {
        let names = names_below(self.common_folder, file.path);
        let must_be_folder = match (file.role, &names[..]) {
            (Role::Object, [b"objects"] | [b"objects", _]) | (Role::Ref, [b"refs"]) => true,
            (Role::Object | Role::Index | Role::PackedRefs, _) => false,
            (Role::Ref, [b"HEAD"] | [b"worktrees", _, b"HEAD"]) => false,
            // Anywhere else, git can have a file or a folder.
            _ => stat.is_folder(),
        };
        let expected_kind = if must_be_folder { Kind::Folder } else { Kind::File };
        let is_readable = stat.mode & 0o400 != 0;
        // Past this size, the checks that follow would take the file for a missing one.
        let is_too_large =
            matches!(file.role, Role::Index | Role::Reflog) && stat.size > LARGE_FILE;
        stat.kind == expected_kind && is_readable && !is_too_large
    }

    /// The staged content of a file, or `None` if the run has left no file there. One that cannot be
    /// read is an error, since it would pass every check as a missing one.
    fn content_to_check(&self, file: GitFile) -> Result<Option<Vec<u8>>, String> {
        let content = self.staged_file(file.path);
        if content.is_none() && file.entry.staged.is_some_and(|stat| stat.is_file()) {
            return Err(self.problem_with(file.path, "cannot be read"));
        }
        Ok(content)
    }

    /// Checks that each staged pack and loose object holds what its name says.
    fn check_staged_objects(&self) -> Result<(), Fault> {
        if let Some(fault) = &self.staged_objects().pack_fault {
            return Err(fault.clone());
        }
        let mut loose = Vec::new();
        for file in self.files_with(Role::Object).filter(|file| file.entry.staged.is_some()) {
            // The path of a pack does not spell an id.
            if let [b"objects", start, rest] = names_below(self.common_folder, file.path)[..]
                && let Ok(id) = ObjectId::from_hex(&[start, rest].concat())
            {
                loose.push(id);
            }
        }
        self.objects().verify(&loose)
    }

    fn check_refs(&self, needed: &mut NeededObjects) -> Result<(), String> {
        for (path, change) in self.ref_changes() {
            let Some(value) = &change.staged else { continue };
            // Git lets `ORIG_HEAD` and the like outlive their objects.
            if self.is_pseudoref(path) {
                continue;
            }

            let name = self.relative(path);
            // `refs/remotes/origin/HEAD` is an ordinary ref.
            let is_head = name.ends_with("HEAD") && !name.starts_with("refs");
            let has_valid_name = is_head
                || name.starts_with("worktrees")
                || refs::is_valid_name(name.as_os_str().as_bytes());
            let Some(target) = Target::parse(value).filter(|_| has_valid_name) else {
                return Err(self.problem_with(path, "is not a ref"));
            };

            match target {
                Target::Object(id) => {
                    let must_be_commit = is_head || name.starts_with(BRANCHES);
                    if must_be_commit && !self.objects().is_commit(&id) {
                        return Err(self.problem_with(path, "does not name a commit"));
                    }
                    needed.roots.push(id);
                }
                Target::Symbolic(target) => {
                    if is_head && !target.starts_with(b"refs/heads/") {
                        return Err(self.problem_with(path, "does not name a branch"));
                    }
                }
            }
        }
        Ok(())
    }

    fn check_indexes(&self, needed: &mut NeededObjects) -> Result<(), String> {
        for file in self.files_with(Role::Index) {
            let content = self.content_to_check(file)?;
            // Git cannot read a split index without its shared part.
            let index = self.parse_index(file.path, content.as_deref());
            let Some(index) = index.filter(|index| !index.is_split()) else {
                return Err(self.problem_with(file.path, "is corrupt"));
            };
            needed.roots.extend(index.cached_trees());
            for (_, entry) in index.entries() {
                if !entry.is_submodule() && !entry.id.is_null() {
                    needed.blobs.push(entry.id);
                }
            }
        }
        Ok(())
    }

    fn objects_in_new_reflog_lines(&self) -> Result<Vec<ObjectId>, String> {
        let mut ids = Vec::new();
        for file in self.files_with(Role::Reflog) {
            let staged = self.content_to_check(file)?.unwrap_or_default();
            let live = self.live_file(file.path).unwrap_or_default();
            // Git appends to a reflog. If the run has rewritten one, all of it counts as new.
            let new_lines = staged.strip_prefix(&live[..]).unwrap_or(&staged);
            ids.extend(reflog::objects(new_lines));
        }
        for (_, change) in self.record.reflogs.iter() {
            for line in &change.added {
                ids.extend(reflog::objects(&line.0));
            }
        }
        Ok(ids)
    }

    /// Checks that the `needed` objects are there, with all that they lead to.
    fn check_connectivity(&self, mut needed: NeededObjects) -> Result<(), String> {
        // A partial clone lacks objects on purpose, and fetches them when it needs them.
        if self.is_partial_clone() {
            return Ok(());
        }
        let objects = self.objects();

        // This file lists the commits whose parents a shallow clone does without.
        let shallow_path = self.common_folder.join("shallow");
        let mut shallow = HashSet::new();
        for line in self.staged_file(&shallow_path).unwrap_or_default().lines() {
            let id =
                ObjectId::from_hex(line).map_err(|_| "its list of shallow commits is corrupt")?;
            shallow.insert(id);
        }
        // Parents that the live repository did without are needed once it stops saying so. A live line
        // that is no id has excused none.
        for line in self.live_file(&shallow_path).unwrap_or_default().lines() {
            if let Ok(commit) = ObjectId::from_hex(line)
                && !shallow.contains(&commit)
            {
                needed.roots.extend(objects.parents(commit));
            }
        }

        objects.verify_reachable(needed.roots, &shallow).map_err(|fault| fault.to_string())?;
        for blob in &needed.blobs {
            objects.verify_present(blob).map_err(|fault| fault.to_string())?;
        }
        Ok(())
    }

    /// Whether the live repository has a pack from a remote that promises to supply missing objects.
    fn is_partial_clone(&self) -> bool {
        // If the folder cannot be listed, no missing object is excused.
        let Ok(packs) = self.review.live.children(&self.common_folder.join("objects/pack")) else {
            return false;
        };
        packs.iter().any(|pack| pack.extension().is_some_and(|extension| extension == "promisor"))
    }
}
