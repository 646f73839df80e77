//! Starting a command in a run that is going. This is the client's side, and `control` has the run's.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::Duration;

use hardpan_floor::{Captured, Client, Controls, End, FileOperation, Signaller};

use super::control::client::Reached;
use super::control::messages::{ExecAnswer, ExecRequest, Purpose, Request};
use super::pipes::Pipes;
use super::report::exit_code_for;
use super::request::Streams;
use crate::DEFAULT_STAGE;
use crate::error::Error;
use crate::text::name_flag;
use crate::workspace::Workspace;

/// A command that is to join a run. All of its rights are that run's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exec {
    /// The program and its arguments. If there are none, the shell of whoever began the run is run.
    pub command: Vec<OsString>,
    /// The stage of the run to join.
    pub stage: String,
    /// Where its standard streams lead. A file among them reaches the command as a pipe.
    pub streams: Streams,
    /// The pipes that it gets besides. It has no other descriptor of this process's.
    pub pipes: Pipes,
    /// The folder that it starts in, if not the caller's.
    pub folder: Option<PathBuf>,
    /// The variables to set for it, over those of the run.
    pub variables: Vec<(OsString, OsString)>,
    /// How long it may take. Then it is killed, with every process of its session.
    pub timeout: Option<Duration>,
    /// Lets other threads send it signals.
    pub signaller: Option<Signaller>,
    /// What to do in place of executing `command`.
    pub(crate) operation: Option<FileOperation>,
}

impl Exec {
    /// `command`, for the run that has the default stage.
    pub fn new(command: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let command = command.into_iter().map(Into::into).collect();
        Self {
            command,
            stage: DEFAULT_STAGE.to_owned(),
            streams: Streams::Inherited,
            pipes: Pipes::default(),
            folder: None,
            variables: Vec::new(),
            timeout: None,
            signaller: None,
            operation: None,
        }
    }
}

/// What a joined command did. It serialises as `hardpan exec --json` prints it, which leaves out
/// `stdout` and `stderr`.
#[derive(Debug)]
#[non_exhaustive]
pub struct ExecReport {
    /// How the command ended. If its run ended first, this is that run's halt or limit, or else
    /// [`End::Stopped`].
    pub end: End,
    /// Whether its own [`timeout`](Exec::timeout) has ended it. `end` is [`End::TimedOut`] then, as it is
    /// when its run reaches a time limit.
    pub has_timed_out: bool,
    /// The number of its first receipt.
    pub receipt: u64,
    /// The number of its run's first receipt.
    pub during: u64,
    /// Its run's stage.
    pub stage: String,
    /// Its standard output, if that was captured.
    pub stdout: Captured,
    /// Its standard error, if that was captured.
    pub stderr: Captured,
}

impl ExecReport {
    /// The exit code of `hardpan exec`.
    pub fn exit_code(&self) -> u8 {
        exit_code_for(self.end)
    }
}

impl Workspace {
    /// Starts a command in the run that has a stage, and waits for that command alone. Processes that
    /// it leaves behind live on in the run. If this process dies, the command's job is killed.
    ///
    /// If no run has the stage, the error's kind is [`NoRun`](crate::ErrorKind::NoRun). After an error
    /// the command has not started, unless the kind is [`AfterTheCommand`](crate::ErrorKind::AfterTheCommand).
    pub fn exec(&self, exec: &Exec) -> Result<ExecReport, Error> {
        self.exec_with(exec, || {})
    }

    /// Does what [`Self::exec`] does, and calls `on_start` once the command has been executed.
    pub fn exec_with(&self, exec: &Exec, on_start: impl FnOnce()) -> Result<ExecReport, Error> {
        check_text(exec)?;
        let reached = self.connect(&exec.stage, Purpose::Exec)?;
        let reached = reached.ok_or_else(|| self.no_run(&exec.stage))?;
        refuse_if_suspended(&reached, &exec.stage)?;

        let folder = match &exec.folder {
            Some(folder) => self.host.resolve(folder),
            None => self.folder().to_owned(),
        };
        let request = Request::Exec(ExecRequest {
            command: exec.command.clone(),
            folder: folder.into(),
            is_folder_named: exec.folder.is_some(),
            variables: exec.variables.clone(),
            operation: exec.operation,
        });
        let (client, for_run) = Client::new(exec.streams.for_floor(), exec.pipes.for_floor())?;
        reached.ask(&request, Some(for_run.as_fd()))?;
        drop(for_run);

        let controls = Controls { timeout: exec.timeout, signaller: exec.signaller.as_ref() };
        let seen = client.wait(controls, on_start);
        if seen.as_ref().is_ok_and(|seen| seen.is_abandoned) {
            let message = "it could not be killed, most likely because a process in the run has stopped its parent";
            let hint = format!("end the run with `hardpan stop{}`", name_flag(&exec.stage));
            return Err(Error::refused(message, hint).after_the_command());
        }
        let answer = reached.answer::<ExecAnswer>()?;
        let seen = seen.map_err(|error| Error::from(error).after_the_command())?;

        match answer {
            // The command came while the run was ending, so it is safe to send again.
            Some(ExecAnswer { end: End::Stopped, .. }) if !seen.has_started => {
                Err(self.no_run(&exec.stage))
            }
            Some(ExecAnswer { end, receipt, during }) => Ok(ExecReport {
                end,
                has_timed_out: seen.has_timed_out && end == End::TimedOut,
                receipt,
                during,
                stage: exec.stage.clone(),
                stdout: seen.stdout,
                stderr: seen.stderr,
            }),
            None if seen.has_started => {
                let hint =
                    format!("`hardpan status{}` lists what it wrote", name_flag(&exec.stage));
                Err(Error::refused("the run's hardpan process has died", hint).after_the_command())
            }
            None => Err(self.no_run(&exec.stage)),
        }
    }
}

/// Refuses what the kernel would take for something else.
fn check_text(exec: &Exec) -> Result<(), Error> {
    let has = |text: &OsString, byte| text.as_encoded_bytes().contains(&byte);
    if exec.variables.iter().any(|(name, _)| name.is_empty() || has(name, b'=')) {
        let message = "a variable's name is empty, or has a `=`";
        return Err(Error::refused(message, "give the name and the value apart"));
    }
    let variables = exec.variables.iter().flat_map(|(name, value)| [name, value]);
    if exec.command.iter().chain(variables).any(|text| has(text, 0)) {
        let message = "an argument, a path or a variable has a NUL in it";
        return Err(Error::refused(message, "pass such data as input, or in a file"));
    }
    Ok(())
}

/// A suspended hardpan would answer only after `fg`, which may have to be typed in this very terminal.
pub(super) fn refuse_if_suspended(reached: &Reached, stage: &str) -> Result<(), Error> {
    let Some(pid) = reached.suspended_process() else { return Ok(()) };
    let message = format!("the run that has the stage `{stage}` is suspended");
    let hint =
        format!("continue it with `fg` in the shell that began it, or with `kill -CONT {pid}`");
    Err(Error::refused(message, hint))
}
