//! `hardpan trust`: shows what the workspace's files grant, and approves them.

use std::io::{IsTerminal, stdin, stdout};

use clap::Args;
use hardpan::Error;
use hardpan::trust::Untrusted;

use super::flags::Format;
use super::prompt;
use crate::render::{Output, json};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Show what the files grant, and approve nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    let (workspace, paths) = super::workspace()?;
    let files = workspace.untrusted()?;
    let is_json = arguments.format.json;
    let is_interactive = !is_json && stdin().is_terminal() && stdout().is_terminal();

    let mut is_all_trusted = true;
    for untrusted in &files {
        let name = paths.show(&untrusted.file);
        if !is_json {
            Output::print(grant_lines(&name, untrusted))?;
        }

        let is_approved = if arguments.dry_run {
            false
        } else if is_interactive {
            prompt::confirm("Trust it?")
        } else {
            true
        };
        if is_approved {
            workspace.trust(untrusted)?;
        } else {
            is_all_trusted = false;
        }

        if !is_json {
            let state = if is_approved { "trusted" } else { "not trusted" };
            Output::print([format!("{name} is {state}")])?;
        }
    }

    if is_json {
        json::print(&hardpan::json::trust(&files, is_all_trusted))?;
    } else if files.is_empty() {
        Output::print(["nothing here needs to be trusted".to_owned()])?;
    }
    Ok(if is_all_trusted { 0 } else { super::FAILED })
}

/// Returns a headline, a `+` line for each new grant, and a `-` line for each lifted restriction.
fn grant_lines(name: &str, untrusted: &Untrusted) -> Vec<String> {
    let headline = if untrusted.is_first {
        format!("{name} grants:")
    } else if untrusted.grants.is_empty() && untrusted.lifts.is_empty() {
        format!("{name} has changed, and allows nothing beyond the version that you trusted")
    } else {
        format!("beyond the version that you trusted, {name} allows:")
    };

    let mut lines = vec![headline];
    lines.extend(untrusted.grants.iter().map(|grant| format!("  + {grant}")));
    lines.extend(untrusted.lifts.iter().map(|lifted| format!("  - {lifted}")));
    lines
}
