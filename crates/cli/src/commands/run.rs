//! `hardpan run`.

use std::ffi::{OsStr, OsString};
use std::io::{IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use hardpan::{
    DEFAULT_STAGE, Destination, End, Error, ErrorKind, Flags, Floor, Key, Run, StagingMethod,
};

use crate::render::{self, json};

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    envelope: EnvelopeFlags,
    /// Use this stage [default: default]
    #[arg(long, group = "destination")]
    name: Option<String>,
    /// Start from the live files, and drop every write at exit
    #[arg(long, group = "destination")]
    rm: bool,
    /// Start from the live files, and at exit adopt all that is not held
    #[arg(long, group = "destination")]
    adopt: bool,
    /// How to stage writes
    #[arg(long, value_name = "WAY", default_value = "auto")]
    staging: Staging,
    /// Afterwards, list what the command tried and was not given, with the flag that would give it
    #[arg(long)]
    explain: bool,
    /// Write the outcome, census and denials to this file, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Print that JSON on stderr, in place of the summary
    #[arg(long)]
    json: bool,
    /// The command and its arguments [default: $SHELL]
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

// The flags that add to the envelope. A doc comment would replace the help of each command that has them.
#[derive(Args)]
pub(super) struct EnvelopeFlags {
    /// Show this path, read-only
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// Show this folder, and stage writes to it
    #[arg(long, value_name = "PATH")]
    stage: Vec<PathBuf>,
    /// Show this path, with writes live at once. Beside an editor or a reloading server, use `--write .`
    #[arg(long, value_name = "PATH")]
    write: Vec<PathBuf>,
    /// Make this path, or what this glob matches, fail to open
    #[arg(long, value_name = "PATH")]
    hide: Vec<PathBuf>,
    /// Let the run reach this host. With no port, on 80 and 443
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<String>,
    /// Make this port of the run's reachable on the host's loopback
    #[arg(long, value_name = "PORT")]
    publish: Vec<u16>,
    /// Add what an agent needs: claude, codex, gemini, opencode, or a profile of your own
    #[arg(long, value_name = "NAME")]
    profile: Vec<String>,
    /// Pass a variable on, or set it
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<OsString>,
    /// Stop the command after this long, such as 90s or 30m
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// Take grants from this file instead of the workspace's
    #[arg(long, value_name = "FILE")]
    envelope: Option<PathBuf>,
    #[command(flatten)]
    floor: FloorFlag,
}

#[derive(Args)]
pub(super) struct FloorFlag {
    /// How the kernel enforces the envelope. `landlock` needs no user namespaces, and keeps fewer promises
    #[arg(long, value_parser = ["namespaces", "landlock"])]
    floor: Option<String>,
}

impl FloorFlag {
    pub(super) fn chosen(&self) -> Option<Floor> {
        [Floor::Namespaces, Floor::Landlock]
            .into_iter()
            .find(|floor| self.floor.as_deref() == Some(floor.name()))
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Staging {
    /// By overlay wherever that works
    Auto,
    /// By overlay, which costs nothing up front
    Overlay,
    /// By reflink or copy, which works on any tree
    Copy,
}

/// A bare number is seconds, as for `timeout`.
fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds
        .or_else(|| humantime::parse_duration(text).ok())
        .ok_or("write a number and a unit, such as 90s or 30m")
}

impl From<EnvelopeFlags> for Flags {
    fn from(
        EnvelopeFlags {
            read,
            stage,
            write,
            hide,
            env,
            timeout,
            envelope,
            allow_host,
            publish,
            profile,
            floor,
        }: EnvelopeFlags,
    ) -> Self {
        let lists =
            [(Key::Read, read), (Key::Stage, stage), (Key::Write, write), (Key::Hide, hide)];
        let files = lists
            .into_iter()
            .flat_map(|(key, paths)| paths.into_iter().map(move |path| (key, path)));
        let variables = env.iter().map(|entry| {
            let mut parts = entry
                .as_bytes()
                .splitn(2, |&byte| byte == b'=')
                .map(|part| OsStr::from_bytes(part).to_owned());
            (parts.next().unwrap_or_default(), parts.next())
        });
        let mut flags = Self::default();
        (flags.files, flags.variables, flags.timeout, flags.envelope) =
            (files.collect(), variables.collect(), timeout, envelope);
        flags.floor = floor.chosen();
        (flags.hosts, flags.publish, flags.profiles) = (allow_host, publish, profile);
        flags
    }
}

pub(crate) fn exit_code_for(error: &Error) -> u8 {
    match error.kind() {
        ErrorKind::AfterTheCommand => 123,
        ErrorKind::NotExecutable => 126,
        ErrorKind::NotFound => 127,
        _ => 125,
    }
}

pub(super) fn execute(arguments: Arguments) -> Result<u8, Error> {
    let wants_json = arguments.report.is_some() || arguments.json;
    let report_file = super::ReportFile::create(arguments.report)?;
    let mut run = Run::new(arguments.command);
    (run.flags, run.explains) = (arguments.envelope.into(), arguments.explain);
    run.destination = match arguments.name {
        _ if arguments.rm => Destination::Dropped { census: wants_json },
        _ if arguments.adopt => Destination::Adopted,
        name => Destination::Stage(name.unwrap_or_else(|| DEFAULT_STAGE.to_owned())),
    };
    run.way = match arguments.staging {
        Staging::Auto => None,
        Staging::Overlay => Some(StagingMethod::Overlay),
        Staging::Copy => Some(StagingMethod::Copy),
    };
    let result =
        super::workspace().and_then(|(workspace, paths)| Ok((workspace.run(&run)?, paths)));
    if wants_json {
        let report = match &result {
            Ok((report, paths)) => json::report(report, paths),
            Err(error) => json::refusal(error, exit_code_for(error)),
        };
        let text = json::text(&report);
        if let Err(error) = report_file.write(|| text.clone()) {
            render::error(&error);
            return Ok(result.map_or_else(|error| exit_code_for(&error), |_| 123));
        }
        if arguments.json {
            let _ = std::io::stderr().write_all(text.as_bytes());
            return Ok(
                result.map_or_else(|error| exit_code_for(&error), |(report, _)| report.exit_code())
            );
        }
    }
    let (report, paths) = result?;
    render::summary(&report, &paths);
    if arguments.explain {
        render::hints(&report.hints);
    } else if matches!(report.end, End::Exited(1..128)) && std::io::stderr().is_terminal() {
        render::say("to see what the envelope denied: hardpan run --explain");
    }
    Ok(report.into_exit_code())
}
