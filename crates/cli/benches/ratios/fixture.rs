//! A scratch workspace and state folder, with the user's own home and toolchains.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub struct Scene {
    scratch: tempfile::TempDir,
    workspace: PathBuf,
    state: tempfile::TempDir,
}

/// A script that makes this many small files, a hundred to a folder.
pub fn make_files(count: usize) -> String {
    let each = "os.makedirs(f\"d{n // 100}\", exist_ok=True); open(f\"d{n // 100}/f{n}\", \"w\").write(f\"{n}\" * 50)";
    format!("python3 -c 'import os\nfor n in range({count}): {each}'")
}

/// The mounts, and how many hardpans there are. An exited run's pid 1 may take a moment to go.
pub fn traces() -> (Option<String>, usize) {
    std::thread::sleep(Duration::from_secs(3));
    let processes = std::fs::read_dir("/proc").expect("it is mounted").flatten();
    let ours = processes.filter(|process| {
        std::fs::read(process.path().join("comm")).is_ok_and(|name| name == b"hardpan\n")
    });
    (std::fs::read_to_string("/proc/self/mounts").ok(), ours.count())
}

fn on_path(name: &str) -> Option<PathBuf> {
    let search = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&search).map(|folder| folder.join(name)).find(|path| path.is_file())
}

impl Scene {
    pub fn new() -> Self {
        let scratch = tempfile::tempdir_in("/var/tmp").expect("a scratch folder");
        let workspace = scratch.path().join("workspace");
        std::fs::create_dir(&workspace).expect("a workspace");
        Self {
            state: tempfile::tempdir_in(scratch.path()).expect("a state folder"),
            scratch,
            workspace,
        }
    }

    pub fn with_files(count: usize) -> Self {
        let scene = Self::new();
        scene.shell(&format!("{}; sync", make_files(count)));
        scene
    }

    pub fn can_run(&self, line: &str) -> bool {
        let succeeds = || {
            self.command(&self.words(line))
                .stderr(Stdio::null())
                .status()
                .is_ok_and(|status| status.success())
        };
        line.split(' ').next().and_then(on_path).is_some() && succeeds()
    }

    pub fn with_state_in_memory(mut self) -> Self {
        self.state = tempfile::tempdir_in("/dev/shm").expect("a state folder");
        self
    }

    /// `HARDPAN` names another build to measure, or this one where another user can reach it.
    fn hardpan() -> PathBuf {
        std::env::var_os("HARDPAN").unwrap_or(env!("CARGO_BIN_EXE_hardpan").into()).into()
    }

    /// The words of `line`, with its program's full path, so that no contender pays for a search.
    pub fn words(&self, line: &str) -> Vec<String> {
        let workspace = self.workspace.to_string_lossy();
        let mut words: Vec<_> =
            line.split_whitespace().map(|word| word.replace("{workspace}", &workspace)).collect();
        let found = if words[0] == "hardpan" { Some(Self::hardpan()) } else { on_path(&words[0]) };
        words[0] =
            found.unwrap_or_else(|| panic!("{} is not installed", words[0])).display().to_string();
        words
    }

    pub fn command(&self, words: &[String]) -> Command {
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir(&self.workspace)
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        // Cargo's library path would slow down only the contenders that are linked dynamically.
        command.env("XDG_STATE_HOME", self.state.path()).env_remove("LD_LIBRARY_PATH");
        command
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn timed(&self, script: &str) -> Duration {
        let start = Instant::now();
        self.shell(script);
        start.elapsed()
    }

    pub fn shell(&self, script: &str) {
        let script = format!(
            "export HARDPAN='{}'; hardpan() {{ \"$HARDPAN\" \"$@\"; }}\n{script}",
            Self::hardpan().display()
        );
        let status = self.command(&["/bin/sh".into(), "-ec".into(), script.clone()]).status();
        assert!(status.is_ok_and(|status| status.success()), "failed: {script}");
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        self.shell("hardpan clean --all");
    }
}
