//! The flags that several commands share.
//!
//! The structs have plain comments, because clap would put a doc comment in place of the help of each
//! command that includes one.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use hardpan::DEFAULT_STAGE;
use hardpan::envelope::{Flags, Floor, Key};

use crate::render::Progress;

/// The heading in the help over the flags that add to the envelope.
const POLICY: &str = "Policy (adds to hardpan.toml)";

// Which stage a command works on.
#[derive(Args)]
pub(super) struct StageName {
    /// The stage to use. Each has its own changes
    #[arg(long, value_name = "STAGE", default_value = DEFAULT_STAGE)]
    pub(super) name: String,
}

// Whether a command works on a checkpoint in place of the stage as it is now.
#[derive(Args)]
pub(super) struct At {
    /// Use the stage as it was at this checkpoint: a label, or a number from `hardpan log`
    #[arg(long, value_name = "CHECKPOINT")]
    at: Option<String>,
}

impl At {
    pub(super) fn checkpoint(&self) -> Option<&str> {
        self.at.as_deref()
    }
}

// Whether a command prints for a program or for a person.
#[derive(Args)]
pub(super) struct Format {
    /// Print JSON
    #[arg(long)]
    pub(super) json: bool,
}

impl Format {
    /// Shows a person that `activity` is going on, if it takes long.
    pub(super) fn progress(&self, activity: &'static str) -> Progress {
        if self.json { Progress::hidden() } else { Progress::timed(activity) }
    }

    /// Does the same for work that forks sandboxes, and so can only be counted.
    pub(super) fn counted_progress(&self, activity: &'static str) -> Progress {
        if self.json { Progress::hidden() } else { Progress::counted(activity) }
    }
}

// The flags that add to the envelope.
#[derive(Args)]
pub(super) struct EnvelopeFlags {
    /// Let the sandbox read this path
    #[arg(long, value_name = "PATH", help_heading = POLICY)]
    read: Vec<PathBuf>,
    /// Let it use this folder too, with its writes staged
    #[arg(long, value_name = "PATH", help_heading = POLICY)]
    stage: Vec<PathBuf>,
    /// Let it write to this real path at once, with no review or undo
    #[arg(long, value_name = "PATH", help_heading = POLICY)]
    write: Vec<PathBuf>,
    /// Keep it from opening this path, or what this glob matches
    #[arg(long, value_name = "PATH", help_heading = POLICY)]
    hide: Vec<PathBuf>,
    /// Let it reach this host. With no port, on 80 and 443
    #[arg(long, value_name = "HOST[:PORT]", help_heading = POLICY)]
    allow_host: Vec<String>,
    /// Let it use this variable's token at HOST, but see only a dummy. Well-known names need no HOST
    #[arg(long, value_name = "NAME[@HOST[:PORT]]", help_heading = POLICY)]
    secret: Vec<String>,
    /// Make this port in the sandbox reachable at your localhost
    #[arg(long, value_name = "PORT", help_heading = POLICY)]
    publish: Vec<u16>,
    /// Add an agent's hosts and login: aider, claude, codex, copilot, gemini, opencode, or your own profile
    #[arg(long, value_name = "NAME", help_heading = POLICY)]
    profile: Vec<String>,
    /// Pass one of your environment variables in, or set one
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = POLICY)]
    env: Vec<OsString>,
    /// Stop the command after this long, such as 90s or 30m
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = POLICY)]
    timeout: Option<Duration>,
    /// Take grants from this policy file, in place of the project's hardpan.toml
    #[arg(long, value_name = "FILE", help_heading = POLICY)]
    envelope: Option<PathBuf>,
    #[command(flatten)]
    floor: FloorFlag,
}

// Which floor enforces the envelope.
#[derive(Args)]
pub(super) struct FloorFlag {
    /// How the kernel isolates the sandbox. `landlock` needs no user namespaces, but protects less
    #[arg(long, value_parser = ["namespaces", "landlock"])]
    floor: Option<String>,
}

impl FloorFlag {
    /// Returns the floor that was asked for, if one was.
    pub(super) fn chosen(&self) -> Option<Floor> {
        let name = self.floor.as_deref()?;
        [Floor::Namespaces, Floor::Landlock].into_iter().find(|floor| floor.name() == name)
    }
}

impl From<EnvelopeFlags> for Flags {
    fn from(given: EnvelopeFlags) -> Self {
        let mut flags = Self::default();

        let paths_by_key = [
            (Key::Read, given.read),
            (Key::Stage, given.stage),
            (Key::Write, given.write),
            (Key::Hide, given.hide),
        ];
        for (key, paths) in paths_by_key {
            flags.files.extend(paths.into_iter().map(|path| (key, path)));
        }

        flags.variables = given.env.iter().map(|entry| split_variable(entry)).collect();
        flags.hosts = given.allow_host;
        flags.secrets = given.secret;
        flags.publish = given.publish;
        flags.profiles = given.profile;
        flags.timeout = given.timeout;
        flags.envelope = given.envelope;
        flags.floor = given.floor.chosen();
        flags
    }
}

/// Splits `NAME=VALUE` at its first `=`. A bare `NAME` has no value.
fn split_variable(entry: &OsStr) -> (OsString, Option<OsString>) {
    let bytes = entry.as_bytes();
    let Some(equals) = bytes.iter().position(|&byte| byte == b'=') else {
        return (entry.to_owned(), None);
    };
    let name = OsStr::from_bytes(&bytes[..equals]);
    let value = OsStr::from_bytes(&bytes[equals + 1..]);
    (name.to_owned(), Some(value.to_owned()))
}

/// Reads a duration such as `90s`. A bare number is seconds, as it is for timeout(1).
pub(super) fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    if let Ok(seconds) = text.parse()
        && let Ok(duration) = Duration::try_from_secs_f64(seconds)
    {
        return Ok(duration);
    }
    humantime::parse_duration(text).map_err(|_| "write a number and a unit, such as 90s or 30m")
}
