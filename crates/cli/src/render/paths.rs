//! How paths are written for a person.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan::Workspace;
use hardpan::envelope::Origin;

use super::escape::escaped;

/// The folders that a shown path may start from.
#[derive(Clone)]
pub(crate) struct Paths {
    pub(super) workspace: PathBuf,
    current_folder: PathBuf,
    home: PathBuf,
}

impl Paths {
    pub(crate) fn of(workspace: &Workspace) -> Self {
        Self {
            workspace: workspace.path().into(),
            current_folder: workspace.folder().into(),
            home: workspace.home().into(),
        }
    }

    /// Returns `path` as it would be typed in the current folder, escaped.
    pub(crate) fn show(&self, path: &Path) -> String {
        let shown = if path.starts_with(&self.workspace) {
            self.relative_to_current_folder(path)
        } else if let Ok(rest) = path.strip_prefix(&self.home) {
            Path::new("~").join(rest)
        } else {
            path.to_owned()
        };
        escaped_name(&shown)
    }

    /// Returns `path` from the top of the workspace, or else in full, escaped.
    pub(super) fn show_from_top(&self, path: &Path) -> String {
        escaped_name(path.strip_prefix(&self.workspace).unwrap_or(path))
    }

    fn relative_to_current_folder(&self, path: &Path) -> PathBuf {
        let pairs = path.iter().zip(&self.current_folder);
        let common = pairs.take_while(|(one, other)| one == other).count();

        let mut relative = PathBuf::new();
        for _ in self.current_folder.iter().skip(common) {
            relative.push("..");
        }
        relative.extend(path.iter().skip(common));

        if relative.as_os_str().is_empty() { ".".into() } else { relative }
    }

    /// Says where a rule was written, and for a file, quotes the line.
    pub(crate) fn origin(&self, origin: &Origin) -> String {
        match origin {
            Origin::File(line) => {
                format!("{}:{}: {}", self.show(&line.file), line.number, line.text)
            }
            other => other.to_string(),
        }
    }
}

fn escaped_name(path: &Path) -> String {
    // A tab is harmless in a file's content, but in a name it would pass for spaces.
    escaped(path.as_os_str().as_bytes()).replace('\t', "\\t")
}
