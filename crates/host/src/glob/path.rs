//! A glob over whole paths, such as `certs/**/*.key`.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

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
    /// The names of `start` and of `rest`, kept since each changed path is asked about.
    names: OnceLock<Names>,
}

#[derive(Clone, Debug)]
struct Names {
    start: Vec<Vec<u8>>,
    rest: Vec<Vec<u8>>,
    /// Both together, [folded](super::fold).
    folded: Vec<Vec<u8>>,
}

/// A path that has been split into its names once, to be matched against many globs.
pub struct SplitPath<'a> {
    path: &'a Path,
    names: Vec<&'a [u8]>,
    folded: OnceCell<Vec<Vec<u8>>>,
}

impl<'a> SplitPath<'a> {
    /// Splits `path`.
    pub fn new(path: &'a Path) -> Self {
        Self { path, names: path.iter().map(OsStrExt::as_bytes).collect(), folded: OnceCell::new() }
    }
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
        Self { start: start.path, rest, links, names: OnceLock::new() }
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
        self.covers_split(&SplitPath::new(path))
    }

    /// Does what [`Self::covers`] does, for a path that is split already.
    pub fn covers_split(&self, path: &SplitPath) -> bool {
        let Names { start, rest, .. } = self.names();
        let Some((above, below)) = path.names.split_at_checked(start.len()) else { return false };
        // Globs mostly share the first names, and differ in the last.
        above.iter().rev().eq(start.iter().rev()) && starts_with(below, rest)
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
    pub fn covers_in_any_case(&self, path: &SplitPath) -> bool {
        let names = path.folded.get_or_init(|| folded_names(path.path));
        starts_with(names, &self.names().folded)
    }

    fn names(&self) -> &Names {
        self.names.get_or_init(|| Names {
            start: self.start.iter().map(|name| name.as_bytes().to_vec()).collect(),
            rest: self.rest.iter().map(|name| name.as_bytes().to_vec()).collect(),
            folded: folded_names(&self.whole()),
        })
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
pub fn starts_with<Name: AsRef<[u8]>, Part: AsRef<[u8]>>(names: &[Name], globs: &[Part]) -> bool {
    let matches_at = |run: &[Part], at: usize| {
        let Some(names) = names.get(at..at + run.len()) else {
            return false;
        };
        run.iter().zip(names).rev().all(|(glob, name)| matches(glob.as_ref(), name.as_ref()))
    };

    let mut runs = globs.split(|glob| glob.as_ref() == b"**");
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
