//! `hardpan init`: writes a starting envelope.

use clap::Args;
use hardpan::Error;
use hardpan::protocol::trust::Initialised;

use super::flags::Format;
use crate::render::{Output, json};

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    let (workspace, paths) = super::workspace()?;
    let file = workspace.init()?;

    if arguments.format.json {
        return json::print(&Initialised { path: workspace.json().path(&file) });
    }
    Output::print([format!("wrote {} (to see what it allows: hardpan audit)", paths.show(&file))])
}
