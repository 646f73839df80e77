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

// Which stage a command works on.
#[derive(Args)]
pub(super) struct StageName {
    /// Use this stage
    #[arg(long, default_value = DEFAULT_STAGE)]
    pub(super) name: String,
}

// Whether a command works on a checkpoint in place of the stage as it is now.
#[derive(Args)]
pub(super) struct At {
    /// Take the stage as it was at this checkpoint: a number from `hardpan log`, or a label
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

// The flags that add to the envelope.
#[derive(Args)]
pub(super) struct EnvelopeFlags {
    /// Show this path, read-only
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// Show this folder, and stage writes to it
    #[arg(long, value_name = "PATH")]
    stage: Vec<PathBuf>,
    /// Show this path, with writes live at once. Holds there weaken to detection
    #[arg(long, value_name = "PATH")]
    write: Vec<PathBuf>,
    /// Make this path, or what this glob matches, fail to open
    #[arg(long, value_name = "PATH")]
    hide: Vec<PathBuf>,
    /// Let the run reach this host. With no port, on 80 and 443
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<String>,
    /// Give the run a stand-in for this variable, and put the real value into its requests to the host. Well-known names know their hosts
    #[arg(long, value_name = "NAME[@HOST[:PORT]]")]
    secret: Vec<String>,
    /// Make this port of the run's reachable on the host's loopback
    #[arg(long, value_name = "PORT")]
    publish: Vec<u16>,
    /// Add what an agent needs: aider, claude, codex, copilot, gemini, opencode, or a profile of your own
    #[arg(long, value_name = "NAME")]
    profile: Vec<String>,
    /// Pass a variable on, or set it
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<OsString>,
    /// Stop the command after this long, such as 90s or 30m
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Take grants from this file instead of the workspace's
    #[arg(long, value_name = "FILE")]
    envelope: Option<PathBuf>,
    #[command(flatten)]
    floor: FloorFlag,
}

// Which floor enforces the envelope.
#[derive(Args)]
pub(super) struct FloorFlag {
    /// How the kernel enforces the envelope. `landlock` needs no user namespaces, and keeps fewer promises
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
