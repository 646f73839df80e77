//! Whether a change is one to a permission source.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_git::has_git_shape;
use hardpan_host::{is_absent, read_small};

use super::git_config::is_harmless_change;
use super::names::{Fit, Names, fit, names_of};
use super::reading::may_exist;
use super::{Care, Shape, Source, Sources};

const fn git(reason: &'static str) -> Source {
    Source::new(Care::Held, "git", reason)
}

pub(super) const POINTER: Source = git("follows this to a repository, and runs that one's hooks");
const COMPLETION: Source =
    git("would take this folder for a repository, and run what it already holds");
const WORKTREE: Source = git("would forget a worktree that still exists");

/// What sort of thing is at a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// A regular file.
    File,
    /// A directory.
    Folder,
    /// A link, or anything else.
    Other,
}

impl Form {
    pub(super) fn of(found: &std::fs::Metadata) -> Self {
        if found.is_file() {
            Self::File
        } else if found.is_dir() {
            Self::Folder
        } else {
            Self::Other
        }
    }
}

/// A change to one path.
pub struct Edit<'a> {
    /// Where it is.
    pub path: &'a Path,
    /// What was there.
    pub before: Option<Form>,
    /// What is there afterwards.
    pub after: Option<Form>,
    /// Whether its mode changes.
    pub is_remoded: bool,
    /// Whether something is at a path afterwards.
    pub has: &'a dyn Fn(&Path) -> bool,
    /// The file's content afterwards, if it is small.
    pub content: &'a dyn Fn() -> Option<Vec<u8>>,
    /// The same before.
    pub old_content: &'a dyn Fn() -> Option<Vec<u8>>,
}

impl Edit<'_> {
    /// The form of what is at the path, unless that changes from one to another.
    fn form(&self) -> Option<Form> {
        match (self.before, self.after) {
            (Some(before), Some(after)) if before != after => None,
            (before, after) => before.or(after),
        }
    }

    /// The content before and after, if nothing else changes. What is missing is empty.
    fn contents(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        let read = |form, content: &dyn Fn() -> Option<Vec<u8>>| match form {
            None => Some(Vec::new()),
            Some(Form::File) => content(),
            Some(_) => None,
        };
        read(self.before, self.old_content)
            .zip(read(self.after, self.content))
            .filter(|_| !self.is_remoded)
    }
}

impl Sources {
    /// The source that an edit changes, if any. With it comes the folder that is decided on as a
    /// whole, if the path is only part of one.
    pub fn judge(&self, edit: &Edit) -> Option<(Source, Option<PathBuf>)> {
        let names = names_of(edit.path);
        if let Some(record) = removed_worktree(edit) {
            return Some((WORKTREE, Some(record.to_owned())));
        }
        let has = |path: &Path| (edit.has)(path) || may_exist(path);
        // A link can lead a reader anywhere, and a file in a folder's place hides what was in it.
        let redirects = [edit.before, edit.after].contains(&Some(Form::Other))
            || (edit.before, edit.after) == (Some(Form::Folder), Some(Form::File));
        let is_pointer = names.last().is_some_and(|name| name == b".git")
            && [edit.before, edit.after].iter().flatten().any(|form| *form != Form::Folder);
        let in_git = self.in_git_folder(edit.path, &names, &has, Fit::Within);
        let source = match in_git {
            _ if is_pointer => Some(POINTER),
            Some((source, pattern)) => {
                (!is_ordinary_git_work(edit, pattern)).then(|| source.clone())
            }
            None => None,
        };
        let named = self.named(&names, edit.form(), Fit::Within).filter(|source| {
            // The live repository's own files are known places too, and have been judged above.
            let is_judged = in_git.is_some_and(|(judged, _)| judged == *source);
            let is_only_in_git =
                source.care == Care::Flagged && names.iter().any(|name| name == b".git");
            let is_same_package = source.care == Care::Flagged
                && names.last().is_some_and(|name| name == b"package.json")
                && keeps_scripts(edit);
            !(is_judged || is_only_in_git || is_same_package)
        });
        let above = redirects.then(|| {
            let in_git =
                self.in_git_folder(edit.path, &names, &has, Fit::Above).map(|(source, _)| source);
            in_git
                .or_else(|| self.named(&names, None, Fit::Above))
                .filter(|source| source.care >= Care::Held)
        });
        let candidates = [
            source,
            named.cloned(),
            above.flatten().cloned(),
            completes_repository(edit).then_some(COMPLETION),
            self.unknown_at(edit.path).cloned(),
        ];
        let source = candidates.into_iter().flatten().rev().max_by_key(|source| source.care)?;
        let whole = self.whole_around(edit.path, &names, &source);
        Some((source, whole))
    }

    /// The folder that `path` is decided with. A source of its own in that folder is decided alone.
    fn whole_around(&self, path: &Path, names: &Names, source: &Source) -> Option<PathBuf> {
        let entry = self
            .places
            .iter()
            .find(|entry| entry.shape == Shape::Whole && entry.fits(names, None, Fit::Within))?;
        let depth = names.len() - entry.globs.len();
        let folder = path.ancestors().nth(depth)?;
        (depth == 0 || *entry.source == *source).then(|| folder.to_owned())
    }

    /// The source that `path` is in some git directory above it, and the pattern for that.
    pub(super) fn in_git_folder(
        &self,
        path: &Path,
        names: &Names,
        has: &dyn Fn(&Path) -> bool,
        wanted: Fit,
    ) -> Option<(&Source, &'static str)> {
        // From the innermost folder, since a submodule's directory is inside its parent's.
        (1..names.len()).rev().zip(path.ancestors().skip(1)).find_map(|(at, folder)| {
            let mut entries = self.in_git.iter().filter(|(_, entry)| entry.globs[0] == names[at]);
            let (pattern, entry) =
                entries.find(|(_, entry)| fit(&names[at..], &entry.globs) == Some(wanted))?;
            let is_git_folder =
                names[at - 1] == b".git" || has_git_shape(|name| has(&folder.join(name)));
            is_git_folder.then_some((&*entry.source, *pattern))
        })
    }
}

fn is_ordinary_git_work(edit: &Edit, pattern: &str) -> bool {
    let is_only = |form| {
        [edit.before, edit.after].iter().flatten().all(|found| *found == form) && !edit.is_remoded
    };
    match pattern {
        _ if is_only(Form::Folder) => true,
        "hooks" => is_only(Form::File) && edit.path.extension().is_some_and(|end| end == "sample"),
        "config" | "config.worktree" => {
            edit.contents().is_some_and(|(before, after)| is_harmless_change(&before, &after))
        }
        // Finishing a rebase, or pruning a worktree that is gone.
        "commondir" | "gitdir" => {
            edit.after.is_none()
                && edit.path.ancestors().nth(2).is_some_and(|above| above.ends_with("worktrees"))
        }
        _ => {
            edit.after.is_none()
                && (pattern.starts_with("rebase-merge") || pattern.starts_with("sequencer"))
        }
    }
}

/// Inside a run, the repository's other worktrees look deleted, so git prunes their records.
fn removed_worktree<'a>(edit: &Edit<'a>) -> Option<&'a Path> {
    let in_worktrees =
        |folder: &&Path| folder.parent().is_some_and(|parent| parent.ends_with("worktrees"));
    edit.path.ancestors().filter(|_| edit.after.is_none()).filter(in_worktrees).find(|record| {
        let pointer = record.join("gitdir");
        let has_worktree = match read_small(&pointer) {
            Ok(named) => (edit.has)(&record.join(OsStr::from_bytes(named.trim_ascii_end()))),
            Err(error) => !is_absent(&error),
        };
        has_worktree && !(edit.has)(&pointer)
    })
}

/// Hooks and config can be adopted as ordinary files first, and the rest of a git directory later.
fn completes_repository(edit: &Edit) -> bool {
    let is_shaping = |path: &&Path| {
        path.file_name().is_some_and(|name| {
            ["HEAD", "objects", "refs", "commondir"]
                .iter()
                .any(|part| name.eq_ignore_ascii_case(part))
        })
    };
    let folders = edit
        .path
        .ancestors()
        .filter(|_| edit.after.is_some())
        .filter(is_shaping)
        .filter_map(Path::parent);
    folders.filter(|folder| may_exist(folder)).any(|folder| {
        let is_harmful = |name| {
            may_exist(&folder.join(name))
                && !read_small(&folder.join(name))
                    .is_ok_and(|config| is_harmless_change(b"", &config))
        };
        has_git_shape(|name| (edit.has)(&folder.join(name)))
            && !has_git_shape(|name| may_exist(&folder.join(name)))
            && ["hooks", "config", "config.worktree", "commondir"].into_iter().any(is_harmful)
    })
}

/// Whether a `package.json` has the same scripts as before.
fn keeps_scripts(edit: &Edit) -> bool {
    let scripts = |content: &[u8]| match content {
        [] => Some(None),
        _ => serde_json::from_slice(content).ok().map(|mut package: serde_json::Value| {
            package.get_mut("scripts").map(serde_json::Value::take)
        }),
    };
    edit.contents().is_some_and(|(before, after)| {
        scripts(&after).is_some_and(|after| Some(after) == scripts(&before))
    })
}
