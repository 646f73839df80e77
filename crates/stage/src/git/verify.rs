//! The checks that keep an adoption from damaging a live repository.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hardpan_git::refs::{self, Target};
use hardpan_git::{ObjectId, has_git_shape, reflog};
use hardpan_host::LARGE_FILE;

use super::assess::Assessment;
use super::ref_files::TABLE_LIST;
use super::refs::split;
use super::working_trees::RESERVATIONS;
use super::{Repository, Role};
use crate::files::Kind;

impl Repository<'_> {
    /// What cannot be read must not count as empty, and be merged over.
    pub(super) fn check_readable(&self) -> Result<(), String> {
        let refuse =
            |error: &std::io::Error| format!("the live repository cannot be read: {error}");
        self.load_live_refs().1.as_ref().map_err(refuse)?;
        if self.review.stage.manifest.repositories.contains(self.folder)
            && self.notes.damage.is_none()
            && self.notes.is_reftable != self.format.is_reftable
        {
            return Err("the live repository has changed the format of its refs".to_owned());
        }
        let mut others = vec![self.folder.join("shallow")];
        for git_folder in self.live_refs().git_folders() {
            others.extend(RESERVATIONS.map(|(name, _)| git_folder.join(name)));
        }
        let merged = self.members(Role::Index).chain(self.members(Role::Log));
        let files = merged.filter(|(_, _, entry)| !entry.is_staged_folder() && !entry.was_folder());
        for path in files.map(|(_, path, _)| path).chain(others.iter().map(PathBuf::as_path)) {
            if !self.review.live.has_folder(path) {
                self.review.live.read_whole(path, LARGE_FILE).map_err(|error| refuse(&error))?;
            }
        }
        Ok(())
    }

    /// Git's own locks say that it is in the middle of changing these.
    pub(super) fn check_idle(&self, assessment: &Assessment) -> Result<(), String> {
        let refs = assessment.refs.iter().map(|(path, ..)| *path);
        let mut files = vec![self.folder.join("packed-refs"), self.folder.join(TABLE_LIST)];
        files.extend(refs.clone().map(|path| split(self.folder, path).0.join(TABLE_LIST)));
        files.extend(refs.map(Path::to_owned));
        files.extend(self.members(Role::Index).map(|(_, path, _)| path.to_owned()));
        for path in files {
            let lock = path.with_added_extension("lock");
            if self.review.live.has(&lock) {
                return Err(format!(
                    "git is at work there; adopt again when it is done, or if it has died, remove {}",
                    lock.display()
                ));
            }
        }
        Ok(())
    }

    /// Checks what `git fsck` would, as far as the stage can have changed it.
    pub(super) fn verify(&self, assessment: &Assessment) -> Result<(), String> {
        let review = self.review;
        let staged = self.review.staged();
        let named = |path: &Path, what: &str| {
            format!("{} {what}", path.strip_prefix(self.folder).unwrap_or(path).display())
        };
        if !has_git_shape(|name| staged.stat(&self.folder.join(name)).is_some()) {
            return Err("it is no longer a git directory".to_owned());
        }
        let mut loose = Vec::new();
        for &(item, role) in &self.members {
            let (path, Some(stat)) = (&review.items[item].path, review.entry(item).staged) else {
                continue;
            };
            let names: Vec<_> =
                path.iter().skip(self.folder.iter().count()).map(OsStrExt::as_bytes).collect();
            let is_folder = match role {
                Role::Object => names.len() < 3,
                Role::Index | Role::PackedRefs => false,
                Role::Ref
                    if matches!(names[..], [b"HEAD" | b"refs"] | [b"worktrees", _, b"HEAD"]) =>
                {
                    names == [b"refs"]
                }
                _ => stat.is_folder(),
            };
            if stat.kind != if is_folder { Kind::Folder } else { Kind::File }
                || stat.mode & 0o400 == 0
                || matches!(role, Role::Index | Role::Log) && stat.size > LARGE_FILE
            {
                return Err(named(path, "is not what git keeps there"));
            }
            if let (Role::Object, [_, start, rest]) = (role, &names[..]) {
                loose.extend(ObjectId::from_hex(&[*start, *rest].concat()));
            }
        }
        let (objects, opened) = self.load_objects();
        opened.clone().and_then(|()| objects.verify(&loose)).map_err(|fault| fault.to_string())?;

        let mut roots = Vec::new();
        let mut blobs = Vec::new();
        for &(path, change, _) in &assessment.refs {
            let name = path.strip_prefix(self.folder).unwrap_or(path);
            let Some(content) = change.staged.as_ref().filter(|_| !self.is_root_ref(path)) else {
                continue;
            };
            let is_head = name.ends_with("HEAD") && !name.starts_with("refs");
            let is_valid = is_head
                || name.starts_with("worktrees")
                || refs::is_valid_name(name.as_os_str().as_bytes());
            match Target::parse(content)
                .filter(|_| is_valid)
                .ok_or_else(|| named(path, "is not a ref"))?
            {
                Target::Object(id)
                    if (is_head || name.starts_with("refs/heads")) && !objects.is_commit(&id) =>
                {
                    return Err(named(path, "does not name a commit"));
                }
                Target::Symbolic(target) if is_head && !target.starts_with(b"refs/heads/") => {
                    return Err(named(path, "does not name a branch"));
                }
                target => roots.extend(target.object()),
            }
        }
        for (_, path, _) in self.members(Role::Index) {
            let index =
                self.index(self.staged_file(path)).ok_or_else(|| named(path, "is corrupt"))?;
            roots.extend(index.cached_trees());
            blobs.extend(
                index
                    .entries()
                    .filter(|(_, entry)| !entry.is_submodule() && !entry.id.is_null())
                    .map(|(_, entry)| entry.id),
            );
        }
        for (_, path, entry) in self.members(Role::Log) {
            let (log, live) = (
                self.staged_file(path).unwrap_or_default(),
                self.live_file(path).unwrap_or_default(),
            );
            roots.extend(reflog::objects(
                log.strip_prefix(&live[..]).filter(|_| entry.staged.is_some()).unwrap_or(&log),
            ));
        }
        let logged = self.notes.logs.iter().flat_map(|(_, change)| &change.added);
        roots.extend(logged.flat_map(|line| reflog::objects(&line.0)));
        // A partial clone lacks objects on purpose.
        let packs = review.live.children(&self.folder.join("objects/pack")).unwrap_or_default();
        if packs.iter().any(|pack| pack.extension().is_some_and(|end| end == "promisor")) {
            return Ok(());
        }
        let shallow = self.staged_file(&self.folder.join("shallow")).unwrap_or_default();
        let shallow: Option<Vec<_>> =
            shallow.lines().map(|line| ObjectId::from_hex(line).ok()).collect();
        let shallow = shallow.ok_or("its list of shallow commits is corrupt")?;
        // Parents that the live repository did without are needed once it stops saying so.
        let was_shallow = self.live_file(&self.folder.join("shallow")).unwrap_or_default();
        let deepened = was_shallow
            .lines()
            .filter_map(|line| ObjectId::from_hex(line).ok())
            .filter(|id| !shallow.contains(id));
        roots.extend(deepened.flat_map(|id| objects.parents(id)));
        let reachable = objects.verify_reachable(roots, &shallow);
        reachable
            .and_then(|()| blobs.iter().try_for_each(|id| objects.verify_present(id)))
            .map_err(|fault| fault.to_string())
    }
}
