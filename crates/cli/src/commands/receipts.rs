//! `hardpan receipts`: lists, shows, verifies and replays the log. `otlp` exports it.

use std::collections::VecDeque;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use hardpan::envelope::Flags;
use hardpan::protocol::receipts::output::{self as protocol, Verification};
use hardpan::receipts::{Break, Hash, Link, Receipt, Receipts};
use hardpan::{Error, Workspace};

use super::otlp;
use crate::render::{self, Output, Progress, counted, json};

/// The fewest digits of a hash that name a receipt. A shorter word could be meant as a number.
const SHORTEST_HASH: usize = 8;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    job: Option<Job>,
    #[command(flatten)]
    list: List,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Args)]
struct List {
    /// List those of every project, not only this one
    #[arg(long)]
    all: bool,
    /// List only this many of the newest
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 50)]
    last: usize,
}

#[derive(Subcommand)]
enum Job {
    /// List the newest receipts. This is the default
    List(List),
    /// Show one receipt, with that of its outcome
    Show {
        /// Its number, or at least 8 digits of its hash
        receipt: String,
    },
    /// Check that the log is unaltered, or name the first bad receipt
    Verify {
        /// A hash from an earlier check. This catches a log that was rewritten since
        #[arg(long, value_name = "HASH")]
        head: Option<Hash>,
        /// If you have moved older log files away, the last hash in them
        #[arg(long, value_name = "HASH")]
        after: Option<Hash>,
    },
    /// Show which past tool calls another policy would judge differently
    Replay {
        /// The policy file to try, written like hardpan.toml
        #[arg(long, value_name = "FILE")]
        envelope: PathBuf,
        /// If you have moved older log files away, the last hash in them
        #[arg(long, value_name = "HASH")]
        after: Option<Hash>,
    },
    /// Send new receipts to an OpenTelemetry collector
    Export(otlp::Arguments),
}

pub(super) fn execute(arguments: Arguments) -> Result<u8, Error> {
    let job = arguments.job.unwrap_or(Job::List(arguments.list));
    // An export that follows the log never ends.
    let is_hidden = arguments.json || matches!(job, Job::Export(_));
    let _progress =
        if is_hidden { Progress::hidden() } else { Progress::timed("reading the receipts") };

    conclude_killed_calls();
    match job {
        Job::List(which) => list(&which, arguments.json),
        Job::Show { receipt } => show(&receipt, arguments.json),
        Job::Verify { head, after } => verify(after, head, arguments.json),
        Job::Replay { envelope, after } => replay(envelope, after, arguments.json),
        Job::Export(export) => otlp::execute(export, arguments.json),
    }
}

/// Gives this workspace's killed calls their outcomes, so that the log has those before it is read.
fn conclude_killed_calls() {
    // The log can be read where there is no workspace, and when its work cannot be recovered.
    let Ok((workspace, _paths)) = super::workspace() else { return };
    if let Err(error) = workspace.recover() {
        render::say(format!("the log may lack the outcome of a killed call: {error}"));
    }
}

fn list(which: &List, is_json: bool) -> Result<u8, Error> {
    // Where there is no workspace, such as in the home folder, the receipts of all are listed.
    let workspace = if which.all { None } else { Workspace::current().ok() };

    let mut newest = VecDeque::new();
    let damaged_lines = Receipts::current()?.each(|receipt| {
        if workspace.as_ref().is_none_or(|workspace| receipt.is_of(workspace.path())) {
            newest.push_back(receipt);
        }
        if newest.len() > which.last {
            newest.pop_front();
        }
    })?;
    if damaged_lines > 0 {
        let skipped = counted(damaged_lines, "damaged line");
        render::say(format!("skipped {skipped} of the log; see `hardpan receipts verify`"));
    }

    if is_json {
        return print_json(newest);
    }
    let names_workspace = workspace.is_none();
    Output::print(newest.iter().map(|receipt| render::receipts::line(receipt, names_workspace)))
}

fn show(wanted: &str, is_json: bool) -> Result<u8, Error> {
    let mut found: Vec<Receipt> = Vec::new();
    // A damaged line cannot be the receipt that is wanted.
    let _damaged_lines = Receipts::current()?.each(|receipt| {
        let is_its_outcome =
            found.first().is_some_and(|first| receipt.fields["of"] == first.number);
        if is_named(&receipt, wanted) || is_its_outcome {
            found.push(receipt);
        }
    })?;
    if found.is_empty() {
        let hint = "`hardpan receipts list` gives their numbers";
        return Err(Error::refused(format!("there is no receipt {wanted}"), hint));
    }

    if is_json {
        return print_json(found);
    }
    Output::print(found.iter().flat_map(render::receipts::fields))
}

/// Whether `name` is a receipt's number, or the start of its hash.
fn is_named(receipt: &Receipt, name: &str) -> bool {
    let hash = receipt.fields["hash"].as_str().unwrap_or_default();
    name.parse() == Ok(receipt.number) || (name.len() >= SHORTEST_HASH && hash.starts_with(name))
}

fn print_json(receipts: impl IntoIterator<Item = Receipt>) -> Result<u8, Error> {
    let receipts = receipts.into_iter().map(|receipt| receipt.fields).collect();
    json::print(&protocol::Receipts { receipts })
}

/// Exits with 1 if the chain is broken.
fn verify(after: Option<Hash>, head: Option<Hash>, is_json: bool) -> Result<u8, Error> {
    let chain = Receipts::current()?.verify(after, head)?;
    let verification = verification_of(&chain);

    if is_json {
        json::print(&verification)?;
    } else {
        Output::print([render::receipts::verification(&verification)])?;
    }
    Ok(if chain.is_ok() { 0 } else { 1 })
}

fn verification_of(chain: &Result<Link, Break>) -> Verification {
    match chain {
        Ok(last) => Verification::Intact {
            intact: true,
            receipts: last.number,
            head: last.hash.to_string(),
        },
        Err(broken) => Verification::Broken {
            intact: false,
            number: broken.number,
            fault: broken.fault.to_string(),
            place: broken.place.as_ref().map(|(file, line)| format!("{}:{line}", file.display())),
        },
    }
}

/// Exits with 1 if any call would be judged differently, or could not be judged.
fn replay(envelope: PathBuf, after: Option<Hash>, is_json: bool) -> Result<u8, Error> {
    let (workspace, _paths) = super::workspace()?;
    let mut flags = Flags::default();
    flags.envelope = Some(envelope);
    let replay = workspace.replay_after(&flags, after)?;

    if is_json {
        json::print(&replay)?;
    } else {
        Output::print(render::receipts::replay(&replay))?;
    }
    Ok(if replay.is_unchanged() { 0 } else { 1 })
}
