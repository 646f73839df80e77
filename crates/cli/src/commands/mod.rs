//! One file for each command. Each has its `Arguments`, and an `execute` that returns the exit code.
//!
//! To add a command, write its file, and add it to [`Command`] and to [`Command::execute`]. Then give
//! it a page in `help/pages.rs`.

mod adopt;
mod allow;
mod audit;
mod call;
mod checkpoint;
mod clean;
mod diff;
mod discard;
mod doctor;
pub(crate) mod exec;
mod export;
mod flags;
mod fork;
mod gate;
mod halt;
pub(crate) mod hook;
mod init;
mod log;
mod manual;
mod mcp;
mod otlp;
mod part;
mod pipes;
mod prompt;
mod prove;
mod questions;
mod rebase;
mod receipts;
mod report_file;
mod restore;
mod rpc;
pub(crate) mod run;
mod run_flags;
mod server_name;
mod start;
mod status;
mod stop;
mod trust;
mod undo;
mod why;

use clap::Subcommand;
use hardpan::calls::{Guard, cancel_on_signals};
use hardpan::envelope::Flags;
use hardpan::run::{Run, is_inside_a_run, require_outside_a_run};
use hardpan::{Error, ErrorKind, Workspace};

use crate::render::{Notices, Paths};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Run a command in a sandbox, and stage what it writes
    Run(run::Arguments),
    /// Start a sandbox in the background, for `exec` to use
    Start(start::Arguments),
    /// Run another command in a sandbox that is already running
    Exec(exec::Arguments),
    /// End a running sandbox, and keep its staged changes
    Stop(stop::Arguments),
    /// Let a running sandbox reach a host, with no restart
    Allow(allow::Arguments),
    /// List the staged changes
    Status(status::Arguments),
    /// Show the staged changes as a patch
    Diff(diff::Arguments),
    /// Apply staged changes to your real files
    Adopt(adopt::Arguments),
    /// Throw staged changes away
    Discard(discard::Arguments),
    /// Take back an adoption, a discard or a restore
    Undo(undo::Arguments),
    /// Replay the staged git commits on top of your own
    Rebase(rebase::Arguments),
    /// Save the staged changes as they are now, to go back to
    Checkpoint(checkpoint::Arguments),
    /// List checkpoints, adoptions, discards and restores
    Log(log::Arguments),
    /// Take the staged changes back to a checkpoint
    Restore(restore::Arguments),
    /// Copy the staged changes to a new stage, to try another way
    Fork(fork::Arguments),
    /// Write a copy of the project with the staged changes applied
    Export(export::Arguments),
    /// Check whether a sandbox could gain more access by writing a file
    Audit(audit::Arguments),
    /// Explain what a sandbox can do with a path or a host
    Why(why::Arguments),
    /// Write a starting policy file, hardpan.toml
    Init(init::Arguments),
    /// Approve what the project's hardpan.toml and gate.toml grant
    Trust(trust::Arguments),
    /// Call one of the tools that hardpan.toml declares
    Call(call::Arguments),
    /// Serve hardpan.toml's tools over MCP, or guard another MCP server
    Mcp(mcp::Arguments),
    /// Check an agent's own tool calls against the policy
    Hook(hook::Arguments),
    /// Serve an SDK: JSON-RPC 2.0 on standard input and output
    Rpc,
    /// Test a program on its real data, without letting it change that
    Gate(gate::Arguments),
    /// Run JavaScript that can use only what hardpan.toml lists for it
    #[command(subcommand)]
    Part(part::Job),
    /// End all running work, and refuse new work until `resume`
    Halt(halt::Halt),
    /// Let work start again after a halt
    Resume(halt::Switch),
    /// Read, verify or export the log of what ran and what was denied
    Receipts(receipts::Arguments),
    /// Test that the sandbox holds on this machine
    Prove(prove::Arguments),
    /// Check that this machine can run hardpan, and say what to fix
    Doctor(doctor::Arguments),
    /// Free the disk space of old stages, checkpoints and undo records
    Clean(clean::Arguments),
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Write the man pages
    Manpages(manual::Manpages),
}

impl Command {
    pub(crate) fn execute(self) -> Result<u8, Error> {
        match self {
            Self::Run(arguments) => run::execute(arguments),
            Self::Start(arguments) => start::execute(arguments),
            Self::Exec(arguments) => exec::execute(arguments),
            Self::Stop(arguments) => stop::execute(&arguments),
            Self::Allow(arguments) => allow::execute(&arguments),
            Self::Status(arguments) => status::execute(&arguments),
            Self::Diff(arguments) => diff::execute(&arguments),
            Self::Adopt(arguments) => adopt::execute(arguments),
            Self::Discard(arguments) => discard::execute(&arguments),
            Self::Undo(arguments) => undo::execute(&arguments),
            Self::Rebase(arguments) => rebase::execute(&arguments),
            Self::Checkpoint(arguments) => checkpoint::execute(&arguments),
            Self::Log(arguments) => log::execute(&arguments),
            Self::Restore(arguments) => restore::execute(&arguments),
            Self::Fork(arguments) => fork::execute(&arguments),
            Self::Export(arguments) => export::execute(&arguments),
            Self::Audit(arguments) => audit::execute(arguments),
            Self::Why(arguments) => why::execute(arguments),
            Self::Init(arguments) => init::execute(&arguments),
            Self::Trust(arguments) => trust::execute(&arguments),
            Self::Call(arguments) => call::execute(arguments),
            Self::Mcp(arguments) => mcp::execute(arguments),
            Self::Hook(arguments) => hook::execute(arguments),
            Self::Rpc => rpc::execute(),
            Self::Gate(arguments) => gate::execute(arguments),
            Self::Part(job) => part::execute(job),
            Self::Halt(arguments) => halt::halt(&arguments),
            Self::Resume(arguments) => halt::resume(&arguments),
            Self::Receipts(arguments) => receipts::execute(arguments),
            Self::Prove(arguments) => prove::execute(&arguments),
            Self::Doctor(arguments) => doctor::execute(&arguments),
            Self::Clean(arguments) => clean::execute(&arguments),
            Self::Completions(arguments) => manual::completions(&arguments),
            Self::Manpages(arguments) => manual::manpages(&arguments),
        }
    }
}

/// The exit code of a command that met a conflict, or whose answer is no.
const FAILED: u8 = 1;
/// The exit code of a command that was refused, or that hardpan could not carry out.
pub(crate) const REFUSED: u8 = 2;
/// The exit code of a command that a rule or the kill switch denied.
const DENIED: u8 = 3;
/// The exit code of a call that broke off, and may have changed some of its state.
const UNFINISHED: u8 = 4;

/// Returns the exit code for an error of any command but `run`, `start` and `exec`, which have codes of their own.
pub(crate) fn exit_code_for(error: &Error) -> u8 {
    match error.kind() {
        ErrorKind::Conflict => FAILED,
        ErrorKind::Denied => DENIED,
        ErrorKind::Unfinished => UNFINISHED,
        _ => REFUSED,
    }
}

/// Opens the current workspace, and puts back what a killed gate has left in live files.
fn workspace() -> Result<(Workspace, Paths), Error> {
    let (workspace, paths) = workspace_as_it_is()?;
    workspace.recover_gates()?;
    Ok((workspace, paths))
}

/// Opens the current workspace, with its notices going to the terminal, and says how to write its paths.
/// Only a command that ends work, and so must not be held up, calls this itself.
///
/// This fails inside a run, where a command would act on a state folder that is thrown away.
fn workspace_as_it_is() -> Result<(Workspace, Paths), Error> {
    require_outside_a_run()?;
    let workspace = Workspace::current()?;
    let paths = Paths::of(&workspace);
    let notices = Notices::new(paths.clone());
    let workspace = workspace.on_notice(move |notice| notices.show(notice));
    Ok((workspace, paths))
}

/// Opens the workspace for `run`. If that has tools, no signal cuts one of its calls in two.
fn workspace_for(run: &Run) -> Result<(Workspace, Paths), Error> {
    if run.tools.is_some() {
        cancel_on_signals()?;
    }
    workspace()
}

/// Makes a guard for the calls of a front end, which a signal cancels. This works inside a run too.
fn guard(flags: &Flags, via: &str) -> Result<Guard, Error> {
    cancel_on_signals()?;
    if !is_inside_a_run() {
        let (workspace, _paths) = workspace()?;
        return Ok(workspace.guard(flags, via));
    }
    if !flags.is_empty() {
        let message = "inside a run, a call has the envelope and the flags of that run";
        return Err(Error::refused(message, "leave out the flags that add to the envelope"));
    }
    Ok(Guard::of_this_run())
}
