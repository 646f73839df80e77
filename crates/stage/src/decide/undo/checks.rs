//! The checks that keep an undo from destroying what was done after the adoption.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_git::refs::{self, Target};
use hardpan_host::{LARGE_FILE, SMALL_FILE};

use crate::decide::transaction::{Step, Transaction};
use crate::error::{At, Error, Result};
use crate::files::{Digest, Tree, as_joined_index, is_named_as_index};
use crate::git;
use crate::open_files::first_in_use;
use crate::project::Project;

/// Checks that a step's path still has the content that the step left there. Returns the
/// [`Digest::of_stats`] of what is there, if anything is.
pub(super) fn check_unedited(live: &Tree, step: &Step) -> Result<Option<Digest>> {
    let path = &step.path;

    // The `stat` is read before the content, so that the swap notices an edit between the two.
    let stats = Digest::of_stats_if_present(live, path).at("look at", path)?;
    let content = if stats.is_some() {
        Some(Digest::of_tree(live, path, path).at("look at", path)?)
    } else if step.has_old_version() && step.has_new_version {
        // `git gc` moves a loose ref to `packed-refs`. The old loose one would override that again.
        digest_of_packed_ref(live, path)
    } else {
        None
    };

    let adopted_content = step.new_version.map(|new| new.content);
    let is_as_adopted = content == adopted_content
        || digest_of_joined_index(live, path).is_some_and(|joined| Some(joined) == adopted_content);
    if !is_as_adopted || !live.has_parent_folder(path) {
        return Err(Error::Edited(path.clone()));
    }
    Ok(stats)
}

/// Returns the digest that the index at `path` would have as one file. Git may have split it since.
fn digest_of_joined_index(live: &Tree, path: &Path) -> Option<Digest> {
    let stat = live.stat_if_visible(path).filter(|_| is_named_as_index(path))?;
    let index = as_joined_index(path, &live.read_if_readable(path, LARGE_FILE)?, &[live])?;
    Some(Digest::of_lone_file(Digest::of_index(&index), stat.unlocked_mode()))
}

/// Returns the digest that `path` would have as a loose ref, if `packed-refs` has that ref.
///
/// Any failure gives `None`, for which the undo is refused.
fn digest_of_packed_ref(live: &Tree, path: &Path) -> Option<Digest> {
    let refs_folder = path.ancestors().filter(|folder| folder.ends_with("refs")).last()?;
    let git_folder = refs_folder.parent()?;
    let name = path.strip_prefix(git_folder).ok()?.as_os_str().as_bytes();

    let packed = live.read_if_readable(&git_folder.join("packed-refs"), u64::MAX)?;
    let id = *refs::unpack(&packed)?.get(name)?;
    let mode = live.stat_if_visible(&git_folder.join("HEAD"))?.mode;
    let content = Digest::of_bytes(path, &Target::Object(id).render());
    Some(Digest::of_lone_file(content, mode))
}

/// Checks that no program is writing to a file at or in `path`.
pub(super) fn check_not_in_use(project: &Project, live: &Tree, path: &Path) -> Result<()> {
    match first_in_use(project, live, path).at("look at", path)? {
        Some((file, conflict)) => Err(Error::InUse(file, conflict.to_string())),
        None => Ok(()),
    }
}

/// Checks that no branch of an adoption has been checked out since. Taking it back would leave that
/// working tree with the files of another commit, or on no commit at all.
pub(super) fn check_checkouts(live: &Tree, committed: &Transaction) -> Result<()> {
    for step in &committed.steps {
        let Some(common_folder) = repository_of_branch(&step.path) else { continue };
        let mut git_folders =
            git::git_folders(live, common_folder).at("list the working trees of", common_folder)?;

        // A bare repository's own `HEAD` has nothing checked out. If that cannot be told, it may have.
        if hardpan_git::is_bare(common_folder).unwrap_or(false) {
            git_folders.retain(|folder| folder != common_folder);
        }

        for git_folder in git_folders {
            let head = git_folder.join("HEAD");
            let Some(branch) = checked_out_branch(live, &head)? else { continue };
            if !common_folder.join(branch).starts_with(&step.path) {
                continue;
            }

            // If the adoption moved this working tree too, the checks of those steps cover it.
            let own_files = ["HEAD", "index", "logs/HEAD"].map(|name| git_folder.join(name));
            if !own_files.iter().any(|file| committed.covers(file)) {
                return Err(Error::Edited(head));
            }
        }
    }
    Ok(())
}

/// Returns the git directory whose `refs/heads` folder `path` is, or is in.
fn repository_of_branch(path: &Path) -> Option<&Path> {
    let heads = path.ancestors().find(|folder| folder.ends_with("refs/heads"))?;
    heads.parent()?.parent()
}

/// Reads the name of the ref that the file `head` points to, unless it is detached or missing.
fn checked_out_branch(live: &Tree, head: &Path) -> Result<Option<PathBuf>> {
    let Some(content) = live.read(head, SMALL_FILE).at("read", head)? else { return Ok(None) };
    match Target::parse(&content) {
        Some(Target::Symbolic(name)) => Ok(Some(OsStr::from_bytes(&name).into())),
        Some(Target::Object(_)) | None => Ok(None),
    }
}
