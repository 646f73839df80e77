//! Finds the live files that a program is writing to.
//!
//! Replacing one would leave that program writing to a file that no longer has a name.

use std::io;
use std::path::{Path, PathBuf};

use crate::files::{Tree, sqlite};
use crate::manifest::Conflict;
use crate::project::Project;

/// How a live file is being used.
pub(crate) struct FileUse {
    /// Why the file cannot safely be replaced, if it cannot.
    pub(crate) conflict: Option<Conflict>,
    /// Whether it is a SQLite database, or cannot be read and is named like one.
    pub(crate) is_database: bool,
}

impl FileUse {
    pub(crate) fn of(project: &Project, live: &Tree, path: &Path) -> Self {
        if !live.has_file(path) {
            return Self { conflict: None, is_database: false };
        }
        let opened = live.open(path);
        let is_database = match &opened {
            Ok(file) => sqlite::has_magic(file),
            Err(_) => is_named_as_database(path),
        };

        let conflict = match opened.and_then(project.has_writers) {
            Ok(true) => Some(Conflict::Open),
            Ok(false) => None,
            // The kernel gives no lease on another user's file, or on some file systems. Only a database
            // is so likely to be open that this is worth a conflict.
            Err(_) if is_database => Some(Conflict::MayBeOpen),
            Err(_) => None,
        };
        Self { conflict, is_database }
    }
}

fn is_named_as_database(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ending == "db" || ending == "sqlite" || ending == "sqlite3")
}

/// Finds the first file at or in `top` that a program may be writing to, and the conflict that this is.
pub(crate) fn first_in_use(
    project: &Project,
    live: &Tree,
    top: &Path,
) -> io::Result<Option<(PathBuf, Conflict)>> {
    let mut first = None;
    live.walk(top, &mut |path, _| {
        if first.is_none()
            && let Some(conflict) = FileUse::of(project, live, path).conflict
        {
            first = Some((path.to_owned(), conflict));
        }
        Ok(())
    })?;
    Ok(first)
}

/// Whether the kernel says that a program has a file at or in `top` open for writing.
pub(crate) fn is_open(project: &Project, live: &Tree, top: &Path) -> io::Result<bool> {
    let first = first_in_use(project, live, top)?;
    Ok(first.is_some_and(|(_, conflict)| conflict == Conflict::Open))
}
