//! An entry of [`Sources`](crate::Sources): a pattern, how much it covers, and the source that it is.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use hardpan_host::glob::{folded_names, has_wildcard};
use serde::{Deserialize, Serialize};

use crate::change::FileKind;
use crate::matching::{Name, Relation, name_matches, relation};
use crate::source::Source;

/// What an entry covers at the path that it names. A symlink there always counts.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) enum Coverage {
    /// A file. A folder of that name is ordinary.
    File,
    /// A folder and what is in it. A file of that name is ordinary.
    Folder,
    /// A file, or a folder and what is in it.
    Tree,
    /// A file or a folder, without what is in it.
    Name,
    /// A folder whose very existence matters, and what is in it. It is decided on as one change.
    Whole,
}

impl Coverage {
    /// Whether the named path itself is covered. If its `kind` is not known, it is.
    pub(crate) fn covers_itself(self, kind: Option<FileKind>) -> bool {
        match self {
            Self::File => kind != Some(FileKind::Folder),
            Self::Folder => kind != Some(FileKind::File),
            Self::Tree | Self::Name | Self::Whole => true,
        }
    }

    fn covers_contents(self) -> bool {
        match self {
            Self::Folder | Self::Tree | Self::Whole => true,
            Self::File | Self::Name => false,
        }
    }
}

/// How a reader uses a place, which decides what is covered there and which symlinks are followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Usage {
    /// It may read the file, or anything in the folder.
    Tree,
    /// It is a folder on `PATH`. All of it is covered, but only its own entries are run.
    Programs,
    /// A shell sources it. That takes a file, so a glob such as `~/*` does not reach into a project.
    Script,
}

impl Usage {
    pub(crate) fn coverage(self) -> Coverage {
        match self {
            Self::Tree | Self::Programs => Coverage::Tree,
            Self::Script => Coverage::File,
        }
    }
}

/// A pattern, and the source that a path is if it matches.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    /// The pattern, with one glob for each name.
    pub(crate) globs: Vec<Name>,
    pub(crate) source: Rc<Source>,
    pub(crate) coverage: Coverage,
    /// Whether the reader ignores such a path inside installed dependencies, such as `node_modules`.
    pub(crate) skips_dependencies: bool,
    /// The extensions, with spaces between them, that a final `.*` in the pattern does not stand for.
    pub(crate) excluded_extensions: Option<&'static str>,
}

impl Entry {
    pub(crate) fn new(pattern: &Path, source: &Rc<Source>, coverage: Coverage) -> Self {
        Self {
            globs: folded_names(pattern),
            source: Rc::clone(source),
            coverage,
            skips_dependencies: false,
            excluded_extensions: None,
        }
    }

    /// Whether the path with these `names` and this `kind` relates to the entry as `wanted`.
    pub(crate) fn matches(&self, names: &[Name], kind: Option<FileKind>, wanted: Relation) -> bool {
        if relation(names, &self.globs) != Some(wanted) {
            return false;
        }
        match wanted {
            Relation::Above => true,
            Relation::Within if names.len() > self.globs.len() => self.coverage.covers_contents(),
            Relation::Within => {
                self.coverage.covers_itself(kind) && !self.has_excluded_extension(names)
            }
        }
    }

    fn has_excluded_extension(&self, names: &[Name]) -> bool {
        let Some(excluded) = self.excluded_extensions else { return false };
        let Some(name) = names.last() else { return false };
        let extension = name.rsplit(|&byte| byte == b'.').next();
        excluded.split_ascii_whitespace().any(|other| Some(other.as_bytes()) == extension)
    }
}

/// An entry of the catalogue, with its pattern as it is written there.
#[derive(Clone, Debug)]
pub(crate) struct Listed {
    /// Unlike the entry's globs this is not folded, so it can be looked up on disk.
    pub(crate) pattern: &'static str,
    pub(crate) entry: Entry,
}

/// The entries that match at any depth, indexed by their first name.
#[derive(Clone, Debug, Default)]
pub(crate) struct AnyDepth {
    by_first_name: HashMap<Name, Vec<Entry>>,
    /// Those whose first name has a wildcard.
    wildcards: Vec<Entry>,
}

impl AnyDepth {
    /// Adds an entry, whose pattern has to have at least one name.
    pub(crate) fn insert(&mut self, entry: Entry) {
        let first_name = &entry.globs[0];
        if has_wildcard(OsStr::from_bytes(first_name)) {
            self.wildcards.push(entry);
        } else {
            self.by_first_name.entry(first_name.clone()).or_default().push(entry);
        }
    }

    /// The entries whose first glob matches `name`.
    pub(crate) fn starting_with<'a>(&'a self, name: &[u8]) -> impl Iterator<Item = &'a Entry> {
        let literal = self.by_first_name.get(name).into_iter().flatten();
        let wildcards =
            self.wildcards.iter().filter(move |entry| name_matches(&entry.globs[0], name));
        literal.chain(wildcards)
    }

    pub(crate) fn any_starts_with(&self, name: &[u8]) -> bool {
        self.starting_with(name).next().is_some()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.by_first_name.values().flatten().chain(&self.wildcards)
    }
}
