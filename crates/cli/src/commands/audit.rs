//! `hardpan audit`: shows what a run could write, and what that could widen.

use clap::Args;
use hardpan::Error;
use hardpan::audit::Protection;
use hardpan::protocol::sarif;

use super::flags::{EnvelopeFlags, Format};
use crate::render::{self, Colour, Output, json};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Print SARIF 2.1.0, for code scanning
    #[arg(long, conflicts_with = "json")]
    sarif: bool,
    /// Also fail where a change would be reported but not prevented, as under `--write`
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    envelope: EnvelopeFlags,
    #[command(flatten)]
    colour: Colour,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: Arguments) -> Result<u8, Error> {
    let _progress = arguments.format.progress("auditing");
    let (workspace, paths) = super::workspace()?;
    let audit = workspace.audit(&arguments.envelope.into())?;

    if arguments.format.json {
        json::print(&audit)?;
    } else if arguments.sarif {
        json::print(&sarif::Log::from(&audit))?;
    } else {
        render::audit::text(Output::plain(&arguments.colour), &audit, &paths)?;
    }

    let has_failed = match audit.weakest_protection() {
        Protection::Open => true,
        Protection::DetectedOnly => arguments.strict,
        Protection::Held | Protection::Prevented => false,
    };
    Ok(if has_failed { super::FAILED } else { 0 })
}
