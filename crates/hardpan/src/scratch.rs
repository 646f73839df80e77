//! A workspace for unit tests, with a home and a state folder of its own.

use std::fs;

use tempfile::TempDir;

use crate::workspace::Workspace;

/// An empty workspace, which is removed when this is dropped.
pub(crate) struct Scratch {
    pub(crate) workspace: Workspace,
    _folder: TempDir,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().join("home");
        let project = home.join("project");
        fs::create_dir_all(&project).unwrap();

        let environment = [("HOME".into(), home.into_os_string())];
        let system_envelope = folder.path().join("system/hardpan.toml");
        let workspace = Workspace::standalone(&project, environment, &system_envelope).unwrap();
        Self { workspace, _folder: folder }
    }

    /// Writes a file in the workspace's top folder.
    pub(crate) fn write(&self, name: &str, content: &str) {
        fs::write(self.workspace.path().join(name), content).unwrap();
    }
}
