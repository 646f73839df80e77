//! One contender's day, in a home and a copy of the project that are its own.

use std::process::Stdio;
use std::time::{Duration, Instant};

use super::project::Project;
use crate::fixture::Fixture;
use crate::measure::Contender;
use crate::peers::Peer;

/// What the commands run under.
#[derive(Clone, Copy)]
pub enum Sandbox {
    None,
    /// One run for the whole day, which each command joins.
    Exec,
    /// A run for each command, all with the same stage.
    Run,
    Peer(&'static Peer),
}

impl Sandbox {
    /// What chooses it on the command line.
    pub fn word(&self) -> &str {
        match self {
            Self::None => "none",
            Self::Exec => "exec",
            Self::Run => "run",
            Self::Peer(peer) => peer.word,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "no sandbox",
            Self::Exec => "hardpan exec",
            Self::Run => "hardpan run",
            Self::Peer(peer) => peer.name,
        }
    }
}

pub struct Worker {
    pub sandbox: Sandbox,
    fixture: Fixture,
    /// The words that go before a script.
    shell: Vec<String>,
    is_started: bool,
    /// The time of `hardpan start` and `hardpan stop`.
    pub start_and_stop: Duration,
}

/// What a script printed, and how long that took.
pub struct Answer {
    pub stdout: String,
    pub time: Duration,
}

impl Worker {
    /// Fails with the reason if the sandbox is a peer that cannot run here.
    pub fn new(sandbox: Sandbox, project: &Project) -> Result<Self, String> {
        let mut fixture = Fixture::furnished_with_node();
        let prefix = match sandbox {
            Sandbox::None => String::new(),
            Sandbox::Exec => "hardpan exec --".to_owned(),
            Sandbox::Run => "hardpan run --".to_owned(),
            Sandbox::Peer(peer) => peer.set_up(&mut fixture)?,
        };
        project.copy_to(&fixture);
        // Under Codex, bash would otherwise read ~/.bashrc, which the others' do not.
        let shell = fixture.words(&format!("{prefix} /bin/bash --norc -c"));
        Ok(Self { sandbox, fixture, shell, is_started: false, start_and_stop: Duration::ZERO })
    }

    pub fn start(&mut self) {
        if matches!(self.sandbox, Sandbox::Exec) {
            self.start_and_stop += Contender::new(&self.fixture, "hardpan start").quiet().time();
            self.is_started = true;
        }
    }

    pub fn stop(&mut self) {
        if self.is_started {
            self.is_started = false;
            self.start_and_stop += Contender::new(&self.fixture, "hardpan stop").quiet().time();
        }
    }

    /// Runs a script as an agent does, which reads both of its outputs to their end.
    pub fn run(&self, script: &str) -> Result<Answer, String> {
        let mut command = self.fixture.command(&self.shell);
        command.arg(script).stdout(Stdio::piped()).stderr(Stdio::piped());

        let start = Instant::now();
        let output = command.output().map_err(|error| format!("it does not start: {error}"))?;
        let time = start.elapsed();

        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            return Err(format!("`{script}` failed, with {}:\n{stdout}{stderr}", output.status));
        }
        Ok(Answer { stdout, time })
    }

    /// What the day has left behind: the last commit's tree, the number of commits, and any other change.
    pub fn result(&self) -> String {
        // Adopting shows that the stage really has the work. It is no part of the day's time.
        if matches!(self.sandbox, Sandbox::Exec | Sandbox::Run) {
            self.fixture.shell(r#"said=$(hardpan adopt 2>&1) || { echo "$said" >&2; exit 1; }"#);
        }
        // pre-commit's settings have the path of the home, so they alone differ.
        self.fixture.printed_by(
            "git ls-tree HEAD | grep -v .pre-commit-config.yaml
            git rev-list --count HEAD
            git status --short",
        )
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
    }
}
