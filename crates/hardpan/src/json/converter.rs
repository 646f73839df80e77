//! Makes paths relative to the workspace, as published JSON has them.

use std::path::{Path, PathBuf};

use hardpan_protocol::path::{self, PathFields};

use crate::workspace::Workspace;

/// Converts one workspace's paths, changes and adoptions to their [`protocol`](crate::protocol) types.
///
/// The default one leaves every path as it is.
#[derive(Clone, Debug, Default)]
pub struct Converter {
    pub(crate) workspace: PathBuf,
}

impl Workspace {
    /// Returns the converter for this workspace's JSON.
    pub fn json(&self) -> Converter {
        Converter { workspace: self.path().to_owned() }
    }
}

impl Converter {
    /// Converts a path, to be relative to the workspace if it is inside.
    pub fn path(&self, path: &Path) -> PathFields {
        PathFields::new(path::relative_to(&self.workspace, path))
    }

    /// Converts a list of paths, which has only their text.
    pub fn paths(&self, paths: &[PathBuf]) -> Vec<String> {
        paths.iter().map(|path| self.path(path).path).collect()
    }
}
