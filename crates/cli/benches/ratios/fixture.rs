//! A scratch workspace and state folder, with the user's own home and toolchains or with a furnished one.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const FURNISH: &str = include_str!("../../tests/cli/machine/furnish.sh");

pub struct Fixture {
    scratch: tempfile::TempDir,
    workspace: PathBuf,
    state: tempfile::TempDir,
    /// The whole environment, if it is not the user's own.
    environment: Option<Vec<(String, String)>>,
}

/// A script that makes this many small files, a hundred to a folder.
pub fn make_files(count: impl Display) -> String {
    let each = "os.makedirs(f\"d{n // 100}\", exist_ok=True); open(f\"d{n // 100}/f{n}\", \"w\").write(f\"{n}\" * 50)";
    format!("python3 -c 'import os, sys\nfor n in range(int(sys.argv[1])): {each}' {count}")
}

/// A script that commits all files into one pack, as a clone has them, with no hooks.
pub const COMMIT_ALL: &str = "git config gc.auto 0; git -c core.bigFileThreshold=1 add .
git -c user.name=b -c user.email=b@example.com commit -qm all --no-verify --allow-empty";

/// A script that does what [`Fixture::stage`] does.
pub fn staged(script: &str) -> String {
    let quoted = script.replace('\'', r"'\''");
    format!(r#"said=$(hardpan run -- sh -ec '{quoted}' 2>&1) || {{ echo "$said" >&2; exit 1; }}"#)
}

/// What a run could leave behind on the machine.
#[derive(Debug, PartialEq)]
pub struct Leftovers {
    mounts: String,
    hardpan_processes: usize,
}

impl Leftovers {
    pub fn look() -> Self {
        // An exited run's pid 1 may take a moment to go.
        std::thread::sleep(Duration::from_secs(3));

        let mut hardpan_processes = 0;
        for entry in std::fs::read_dir("/proc").expect("/proc is mounted") {
            let comm = entry.expect("/proc can be listed").path().join("comm");
            // An entry without a `comm` is no process, or has exited since it was listed.
            if std::fs::read(comm).is_ok_and(|name| name == b"hardpan\n") {
                hardpan_processes += 1;
            }
        }
        let mounts = std::fs::read_to_string("/proc/self/mounts").expect("/proc is mounted");
        Self { mounts, hardpan_processes }
    }
}

pub fn on_path(name: &str) -> Option<PathBuf> {
    let search = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&search).map(|folder| folder.join(name)).find(|path| path.is_file())
}

impl Fixture {
    pub fn new() -> Self {
        let scratch = tempfile::tempdir_in("/var/tmp").expect("a scratch folder");
        let workspace = scratch.path().join("workspace");
        std::fs::create_dir(&workspace).expect("a workspace");
        Self {
            state: tempfile::tempdir_in(scratch.path()).expect("a state folder"),
            scratch,
            workspace,
            environment: None,
        }
    }

    /// A project in the home that the tests furnish, with the variables of that home's developer.
    pub fn furnished() -> Self {
        let mut fixture = Self::new();
        let home = fixture.furnished_home();
        let listing = fixture.scratch().join("variables");
        fixture.workspace = home.join("src/project");
        std::fs::create_dir_all(&fixture.workspace).expect("a workspace");

        let search_path = std::env::var("PATH").expect("PATH is set");
        fixture.environment =
            Some(vec![("HOME".into(), home.display().to_string()), ("PATH".into(), search_path)]);
        // mise keeps its trust in the state folder, so that is the one that hardpan is given.
        fixture.shell(&format!("{FURNISH}\nenv > {}", listing.display()));

        let variables = std::fs::read_to_string(listing).expect("the script has listed them");
        let pairs = variables.lines().filter_map(|line| line.split_once('='));
        fixture.environment =
            Some(pairs.map(|(name, value)| (name.into(), value.into())).collect());
        fixture
    }

    /// The same, but `node` is the machine's. The one that mise pins in that home only prints a version.
    pub fn furnished_with_node() -> Self {
        let fixture = Self::furnished();
        fixture.shell("cd ~/.local/share/mise; rm -r shims/node installs/node");
        fixture
    }

    pub fn with_files(count: usize) -> Self {
        let fixture = Self::new();
        fixture.shell(&format!("{}; sync", make_files(count)));
        fixture
    }

    /// Sets a variable for every later command in a furnished home.
    pub fn set_variable(&mut self, name: &str, value: &str) {
        let value = self.fill(value);
        let environment = self.environment.as_mut().expect("the home is furnished");
        environment.push((name.to_owned(), value));
    }

    /// Puts the state folder on a tmpfs, where syncing costs nothing.
    pub fn with_state_in_memory(mut self) -> Self {
        self.state = tempfile::tempdir_in("/dev/shm").expect("a state folder");
        self
    }

    /// The binary to measure. `HARDPAN` names another build, or a copy that another user can reach.
    fn hardpan() -> PathBuf {
        std::env::var_os("HARDPAN").unwrap_or(env!("CARGO_BIN_EXE_hardpan").into()).into()
    }

    /// Puts the paths in place of `{workspace}` and `{home}`.
    fn fill(&self, text: &str) -> String {
        text.replace("{workspace}", &self.workspace.to_string_lossy())
            .replace("{home}", &self.furnished_home().to_string_lossy())
    }

    /// The words of `line`, with its program's full path, so that no contender pays for a search.
    pub fn words(&self, line: &str) -> Vec<String> {
        let mut words: Vec<_> = line.split_whitespace().map(|word| self.fill(word)).collect();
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
        if let Some(environment) = &self.environment {
            command.env_clear().envs(environment.iter().cloned());
        }
        // Cargo's library path would slow down only the contenders that are linked dynamically.
        command.env("XDG_STATE_HOME", self.state.path()).env_remove("LD_LIBRARY_PATH");
        command
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    fn furnished_home(&self) -> PathBuf {
        self.scratch().join("home")
    }

    /// What [`Fixture::shell`] prints for this script.
    pub fn printed_by(&self, script: &str) -> String {
        let file = self.scratch().join("printed");
        self.shell(&format!("exec > '{}'\n{script}", file.display()));
        std::fs::read_to_string(file).expect("the script has written it")
    }

    /// Runs a script in a run that keeps its stage. hardpan's summary is shown only if it fails.
    pub fn stage(&self, script: &str) {
        self.shell(&staged(script));
    }

    /// How long [`Fixture::shell`] takes for this script.
    pub fn timed(&self, script: &str) -> Duration {
        let start = Instant::now();
        self.shell(script);
        start.elapsed()
    }

    /// Runs a script that has to succeed. In it, `hardpan` is the binary that is being measured.
    pub fn shell(&self, script: &str) {
        let script = format!(
            "export HARDPAN='{}'; hardpan() {{ \"$HARDPAN\" \"$@\"; }}\n{script}",
            Self::hardpan().display()
        );
        let status = self.command(&["/bin/sh".into(), "-ec".into(), script.clone()]).status();
        assert!(status.is_ok_and(|status| status.success()), "failed: {script}");
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.shell("hardpan clean --all");
    }
}
