//! Making what the floor executes: a job's first command, and each one that joins it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use hardpan_envelope::Envelope;
use hardpan_floor::Command;
use hardpan_host::Host;

use crate::run::control::messages::ExecRequest;
use crate::run::job::Job;
use crate::workspace::Workspace;

/// The job's first command.
pub(super) fn command_of(job: &Job, host: &Host) -> Command {
    let argv = argv_of(job.run.command.clone(), job.envelope, host);
    let env = job.view.environment.clone().into_iter().collect();
    Command { argv, env, pipes: job.run.pipes.for_floor().to_vec(), ..Command::default() }
}

/// What the commands that join a job are made from. Of a client, only its request counts.
pub(crate) struct JoinedCommands<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) envelope: &'a Envelope,
    pub(super) first: &'a Command,
    /// The stage's copy of the workspace, on the floor that cannot show it at the workspace's path.
    pub(super) copy: Option<PathBuf>,
}

impl JoinedCommands<'_> {
    /// The command that `request` asks for.
    pub(crate) fn make(&self, request: &ExecRequest) -> Command {
        let mut argv = request.command.clone();
        if request.operation.is_none() {
            argv = argv_of(argv, self.envelope, &self.workspace.host);
        }
        let mut folder = PathBuf::from(&request.folder);
        if let Some(copy) = &self.copy {
            // Of a program's words, only the first is known to be a path.
            let paths = if request.operation.is_some() { argv.len() } else { 1 };
            for word in &mut argv[..paths] {
                if let Some(moved) = self.moved_into(copy, Path::new(word)) {
                    *word = moved.into();
                }
            }
            folder = match self.moved_into(copy, &folder) {
                Some(moved) => moved,
                None if request.is_folder_named => folder,
                None => copy.clone(),
            };
        }

        let mut env = self.first.env.clone();
        if let Some((_, value)) = env.iter_mut().find(|(name, _)| name == "PWD") {
            *value = folder.clone().into();
        }
        env.retain(|(name, _)| request.variables.iter().all(|(given, _)| given != name));
        env.extend(request.variables.iter().cloned());
        Command {
            argv,
            env,
            folder: Some(folder),
            operation: request.operation,
            ..Command::default()
        }
    }

    /// Where `copy` has `path`, if that is in the workspace.
    fn moved_into(&self, copy: &Path, path: &Path) -> Option<PathBuf> {
        let rest = path.strip_prefix(self.workspace.path()).ok()?;
        // Unlike `join`, this adds no slash for an empty rest.
        Some(copy.iter().chain(rest).collect())
    }
}

/// The words to execute: the shell if there are none, and with the arguments of the profiles.
fn argv_of(mut argv: Vec<OsString>, envelope: &Envelope, host: &Host) -> Vec<OsString> {
    if argv.is_empty() {
        let shell = host.variable("SHELL").unwrap_or(OsStr::new("/bin/sh"));
        argv.push(shell.to_owned());
    }
    for profile in &envelope.grants.profiles {
        profile.adjust(&mut argv);
    }
    argv
}
