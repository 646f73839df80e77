//! The conditions of `includeIf`, as `git-config(1)` describes them.

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use hardpan_host::glob::{self, Budget};
use hardpan_host::lookups::noted;
use hardpan_host::{Host, Unreadable};

use crate::{Repository, head};

/// What matching one pattern may cost. One that costs more does not match.
const MOST_STEPS: u64 = 500_000;

/// What the conditions are asked about.
pub(crate) struct Conditions<'a> {
    pub(crate) host: &'a Host,
    pub(crate) repository: Option<&'a Repository>,
    /// The remotes' addresses, in all of the config.
    pub(crate) remote_urls: Vec<Vec<u8>>,
}

impl Conditions<'_> {
    /// Whether `condition`, which is written in `file`, holds. One that git does not know is false.
    pub(crate) fn hold(&self, condition: &[u8], file: &Path) -> Result<bool, Unreadable> {
        if let Some(pattern) = condition.strip_prefix(b"hasconfig:remote.*.url:") {
            return Ok(self.remote_urls.iter().any(|url| matches(pattern, url)));
        }
        let Some(repository) = self.repository else { return Ok(false) };

        if let Some(pattern) = condition.strip_prefix(b"onbranch:") {
            let pattern = with_all_below(pattern.to_vec());
            return Ok(head::branch(repository)?.is_some_and(|branch| matches(&pattern, &branch)));
        }
        if let Some(pattern) = condition.strip_prefix(b"gitdir:") {
            let pattern = self.folder_pattern(pattern, file);
            return Ok(self.names_of(repository).iter().any(|name| matches(&pattern, name)));
        }
        if let Some(pattern) = condition.strip_prefix(b"gitdir/i:") {
            let pattern = self.folder_pattern(pattern, file).to_ascii_lowercase();
            let names = self.names_of(repository);
            return Ok(names.iter().any(|name| matches(&pattern, &name.to_ascii_lowercase())));
        }
        Ok(false)
    }

    /// The whole pattern that a `gitdir:` condition in `file` stands for.
    fn folder_pattern(&self, written: &[u8], file: &Path) -> Vec<u8> {
        let pattern = match written {
            [b'~', b'/', rest @ ..] => below(&self.host.home, rest),
            [b'.', b'/', rest @ ..] => {
                let file = self.host.resolve(file);
                below(file.parent().unwrap_or(&file), rest)
            }
            [b'/', ..] => written.to_vec(),
            _ => [b"**/", written].concat(),
        };
        with_all_below(pattern)
    }

    /// The paths by which git knows the git directory: the real one, and the one that it was reached by.
    fn names_of(&self, repository: &Repository) -> Vec<Vec<u8>> {
        let mut paths = vec![repository.git_folder.clone()];
        let typed_folder = self.host.path_in("PWD");
        let typed_top =
            typed_folder.filter(|folder| self.host.resolve(folder) == repository.worktree);
        let dot_git: PathBuf = typed_top.unwrap_or(&repository.worktree).join(".git");
        if noted(&dot_git).is_dir() {
            paths.push(dot_git);
        }
        paths.into_iter().map(|path| path.into_os_string().into_vec()).collect()
    }
}

/// The pattern for `rest` in `folder`, in which no character of `folder` is a wildcard.
fn below(folder: &Path, rest: &[u8]) -> Vec<u8> {
    let mut pattern = Vec::new();
    for name in folder.iter().filter(|name| *name != OsStr::new("/")) {
        pattern.push(b'/');
        for &byte in name.as_bytes() {
            if b"*?[\\".contains(&byte) {
                pattern.push(b'\\');
            }
            pattern.push(byte);
        }
    }
    pattern.push(b'/');
    pattern.extend(rest);
    pattern
}

/// A pattern that ends in a slash matches everything below that.
fn with_all_below(mut pattern: Vec<u8>) -> Vec<u8> {
    if pattern.ends_with(b"/") {
        pattern.extend(b"**");
    }
    pattern
}

fn matches(pattern: &[u8], text: &[u8]) -> bool {
    let names: Vec<_> = text.split(|&byte| byte == b'/').collect();
    glob::matches_names(&glob::split(pattern), &names, &Budget::of(MOST_STEPS))
}
