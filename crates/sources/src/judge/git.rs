//! Judging changes in and around git directories.
//!
//! Ordinary work with git writes to its config and its hooks folder all the time. So here it matters
//! what a change does, and not only where it is.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_git::has_git_shape;
use hardpan_host::{is_absent, read_small};

use super::git_config::is_harmless_change;
use crate::change::{FileKind, PathChange};
use crate::entry::Listed;
use crate::files::may_exist;
use crate::matching::Name;
use crate::source::Source;

/// A `.git` that is a file or a symlink.
pub(crate) const POINTER: Source =
    Source::held("git", "follows this to a repository, and runs that one's hooks");
pub(super) const WORKTREE: Source =
    Source::held("git", "would forget a worktree that still exists");
const COMPLETION: Source =
    Source::held("git", "would take this folder for a repository, and run what it already holds");

/// The names by which git recognises a git directory.
const MARKERS: [&str; 4] = ["HEAD", "objects", "refs", "commondir"];
/// What can make git run something, once the folder that holds it is a git directory.
const ACTIVE_CONTENT: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];

/// The catalogue's entries for git directories, by how ordinary work changes them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum GitFile {
    Hooks,
    Config,
    /// The link between a linked worktree and its repository.
    WorktreeLink,
    /// The state of a rebase or cherry-pick, which comes and goes.
    SequencerState,
    /// What ordinary work does not change.
    Other,
}

impl GitFile {
    pub(crate) fn of(listed: &Listed) -> Self {
        match listed.pattern.split('/').next() {
            Some("hooks") => Self::Hooks,
            Some("config" | "config.worktree") => Self::Config,
            Some("commondir" | "gitdir") => Self::WorktreeLink,
            Some("rebase-merge" | "sequencer") => Self::SequencerState,
            _ => Self::Other,
        }
    }
}

/// The source that a change to one of git's own files touches. `git_entry` is the entry that the path
/// matches in a git directory, if there is one.
pub(super) fn changed_git_file(
    change: &PathChange,
    names: &[Name],
    git_entry: Option<&Listed>,
) -> Option<Source> {
    let is_dot_git = names.last().is_some_and(|name| name == b".git");
    if is_dot_git && !change.involves_only(FileKind::Folder) {
        return Some(POINTER);
    }
    let listed = git_entry?;
    if is_ordinary_git_work(change, GitFile::of(listed)) {
        return None;
    }
    Some(Source::clone(&listed.entry.source))
}

fn is_ordinary_git_work(change: &PathChange, file: GitFile) -> bool {
    let is_plain = |kind| change.involves_only(kind) && !change.is_mode_changed;
    // A folder does nothing by itself. Each file in it is judged on its own.
    if is_plain(FileKind::Folder) {
        return true;
    }
    match file {
        // `git init` copies sample hooks, which git never runs.
        GitFile::Hooks => {
            is_plain(FileKind::File) && change.path.extension() == Some(OsStr::new("sample"))
        }
        GitFile::Config => change
            .contents()
            .is_some_and(|contents| is_harmless_change(&contents.old, &contents.new)),
        // `git worktree prune` removes the record of a worktree that is gone.
        GitFile::WorktreeLink => {
            change.is_removal() && change.path.parent().is_some_and(is_worktree_record)
        }
        // Finishing a rebase removes its state.
        GitFile::SequencerState => change.is_removal(),
        GitFile::Other => false,
    }
}

/// Whether `folder` is where a repository records a linked worktree: `worktrees/NAME`.
fn is_worktree_record(folder: &Path) -> bool {
    folder.parent().is_some_and(|parent| parent.ends_with("worktrees"))
}

/// The record of a worktree that still exists, if `change` is part of removing that record. Inside a run
/// the repository's other worktrees look deleted, so git prunes their records.
pub(super) fn removed_worktree_record<'a>(change: &PathChange<'a>) -> Option<&'a Path> {
    if !change.is_removal() {
        return None;
    }
    let mut records = change.path.ancestors().filter(|folder| is_worktree_record(folder));
    records.find(|record| {
        // `gitdir` has the path of the worktree's `.git` file.
        let gitdir = record.join("gitdir");
        let may_have_worktree = match read_small(&gitdir) {
            Ok(path) => {
                (change.exists_after)(&record.join(OsStr::from_bytes(path.trim_ascii_end())))
            }
            Err(error) => !is_absent(&error),
        };
        may_have_worktree && !(change.exists_after)(&gitdir)
    })
}

/// The source for a change that turns a live folder with hooks or a config into a git directory.
///
/// Those could otherwise be adopted as ordinary files first, and the rest of the git directory later.
pub(super) fn completed_repository(change: &PathChange) -> Option<Source> {
    if change.is_removal() {
        return None;
    }
    for path in change.path.ancestors().filter(|path| is_marker(path)) {
        let Some(folder) = path.parent() else { continue };
        let becomes_git_folder = may_exist(folder)
            && has_git_shape(|name| (change.exists_after)(&folder.join(name)))
            && !has_git_shape(|name| may_exist(&folder.join(name)));
        if becomes_git_folder
            && ACTIVE_CONTENT.iter().any(|name| may_be_harmful(&folder.join(name)))
        {
            return Some(COMPLETION);
        }
    }
    None
}

fn is_marker(path: &Path) -> bool {
    let Some(name) = path.file_name() else { return false };
    MARKERS.iter().any(|marker| name.eq_ignore_ascii_case(marker))
}

/// Whether anything is at `path` other than a config that has only harmless keys.
fn may_be_harmful(path: &Path) -> bool {
    may_exist(path) && !read_small(path).is_ok_and(|config| is_harmless_change(b"", &config))
}
