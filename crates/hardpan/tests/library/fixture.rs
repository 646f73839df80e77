//! A scratch home with a project in it.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use hardpan::Workspace;

pub struct Fixture {
    _scratch: tempfile::TempDir,
    /// The folder that holds everything of this fixture.
    pub top: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
    /// The caller's variables, for the workspaces that are opened from now on.
    pub environment: Vec<(OsString, OsString)>,
}

impl Fixture {
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        let home = top.join("home");
        let project = home.join("src/project");
        fs::create_dir_all(&project).unwrap();

        let environment =
            vec![("HOME".into(), home.clone().into()), ("PATH".into(), "/usr/bin:/bin".into())];
        Self { _scratch: scratch, top, home, project, environment }
    }

    /// Makes the project a repository that tracks the file `numbers`.
    pub fn with_repository(self) -> Self {
        self.write("numbers", "1\n");
        for arguments in [["init", "-q"], ["add", "numbers"]] {
            let status = Command::new("git")
                .args(arguments)
                .current_dir(&self.project)
                .env_clear()
                .envs(self.environment.clone())
                .env("PATH", std::env::var_os("PATH").unwrap())
                .status()
                .unwrap();
            assert!(status.success());
        }
        self
    }

    /// The full path for one that starts from the project, or from `~`.
    pub fn path(&self, path: &str) -> PathBuf {
        match path.strip_prefix("~/") {
            Some(rest) => self.home.join(rest),
            None => self.project.join(path),
        }
    }

    /// Writes a file, and makes the folders above it.
    pub fn write(&self, path: &str, content: &str) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Opens the project as a caller in its folder would.
    pub fn workspace(&self) -> Workspace {
        Workspace::find(&self.project, self.environment.clone()).unwrap()
    }

    /// Writes the project's envelope, and trusts it.
    pub fn envelope(&self, text: &str) {
        self.write("hardpan.toml", text);
        let workspace = self.workspace();
        for untrusted in workspace.untrusted().unwrap() {
            workspace.trust(&untrusted).unwrap();
        }
    }
}
