//! A glob over whole paths, such as `certs/**/*.key`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::case::folded_names;
use super::wildcards::{Budget, matches_name};
use crate::symlinks::Resolver;

/// A path that may have wildcards, with its literal start resolved on this host.
#[derive(Clone, Debug)]
pub struct Glob {
    /// Where the names before the first wildcard lead.
    pub start: PathBuf,
    /// The names from the first wildcard on. The last is never `**`.
    pub rest: Vec<OsString>,
    /// The symlinks on the way to `start`.
    pub links: Vec<PathBuf>,
}

impl Glob {
    /// Reads `glob` from the folder `base`, in which no character is a wildcard.
    pub fn new(base: &Path, glob: &Path, resolver: &mut Resolver) -> Self {
        // A path such as `app/[id]` that exists means itself.
        let means_itself = resolver.resolve(&base.join(glob)).exists;
        let literal_names = glob.iter().take_while(|name| means_itself || !has_wildcard(name));
        let literal: PathBuf = literal_names.clone().collect();
        let start = resolver.resolve(&base.join(literal));

        let mut rest: Vec<OsString> =
            glob.iter().skip(literal_names.count()).map(OsString::from).collect();
        rest.dedup_by(|later, earlier| later == "**" && earlier == "**");
        // A glob covers what is in a folder anyway, and this spares a mount for each file in it.
        rest.pop_if(|name| name == "**");

        let links = start.links.into_iter().map(|(link, _target)| link).collect();
        Self { start: start.path, rest, links }
    }

    /// The resolved start, with the wildcards after it.
    pub fn whole(&self) -> PathBuf {
        let mut whole = self.start.clone();
        whole.extend(&self.rest);
        whole
    }

    /// Whether it has no wildcard, and so names `start` alone.
    pub fn is_literal(&self) -> bool {
        self.rest.is_empty()
    }

    /// Whether it names `path` or a folder above it.
    pub fn covers(&self, path: &Path) -> bool {
        let Ok(below) = path.strip_prefix(&self.start) else {
            return false;
        };
        let names: Vec<&[u8]> = below.iter().map(OsStrExt::as_bytes).collect();
        let globs: Vec<&[u8]> = self.rest.iter().map(|name| name.as_bytes()).collect();
        starts_with(&names, &globs)
    }

    /// Whether it could name something in `folder`, at any depth.
    pub fn may_name_something_in(&self, folder: &Path) -> bool {
        let Ok(below) = folder.strip_prefix(&self.start) else {
            return self.start.starts_with(folder);
        };
        let mut globs = self.rest.iter().map(|glob| glob.as_bytes());
        for name in below {
            match globs.next() {
                Some(b"**") => return true,
                Some(glob) if matches(glob, name.as_bytes()) => {}
                Some(_) | None => return false,
            }
        }
        globs.next().is_some()
    }

    /// Whether it names `path` or a folder above it on a file system that ignores case.
    pub fn covers_in_any_case(&self, path: &Path) -> bool {
        let names = folded_names(path);
        let globs = folded_names(&self.whole());
        let names: Vec<&[u8]> = names.iter().map(Vec::as_slice).collect();
        let globs: Vec<&[u8]> = globs.iter().map(Vec::as_slice).collect();
        starts_with(&names, &globs)
    }
}

/// Whether a path or a name has a `*`, `?` or `[` in it.
pub fn has_wildcard(path: impl AsRef<Path>) -> bool {
    path.as_ref().as_os_str().as_bytes().iter().any(|byte| b"*?[".contains(byte))
}

/// Whether `glob` matches one name, or is that very name.
pub fn matches(glob: &[u8], name: &[u8]) -> bool {
    glob == name || matches_name(glob, name, &Budget::unlimited())
}

/// Whether the first of `names` match `globs`, in which `**` stands for any number of names.
pub fn starts_with(names: &[&[u8]], globs: &[&[u8]]) -> bool {
    let matches_at = |run: &[&[u8]], at: usize| {
        let Some(names) = names.get(at..at + run.len()) else {
            return false;
        };
        run.iter().zip(names).all(|(glob, name)| matches(glob, name))
    };

    let mut runs = globs.split(|glob| *glob == b"**");
    let first = runs.next().unwrap_or_default();
    if !matches_at(first, 0) {
        return false;
    }
    // Taking each run of globs at its first match leaves the most names for the later runs.
    let mut from = first.len();
    for run in runs {
        match (from..=names.len()).find(|&at| matches_at(run, at)) {
            Some(at) => from = at + run.len(),
            None => return false,
        }
    }
    true
}
