//! `hardpan completions` and `hardpan manpages`, which are made from the parser.

use std::path::PathBuf;

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use hardpan::Error;

use crate::help::with_help;
use crate::render::Output;

#[derive(Args)]
pub(crate) struct Completions {
    /// The shell that will load the script
    shell: Shell,
}

#[derive(Args)]
pub(crate) struct Manpages {
    /// The folder to write them to, such as ~/.local/share/man/man1
    folder: PathBuf,
}

pub(super) fn completions(arguments: &Completions) -> Result<u8, Error> {
    let mut parser = crate::Arguments::command();
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut parser, "hardpan", &mut script);
    Output::print(String::from_utf8_lossy(&script).lines().map(str::to_owned))
}

pub(super) fn manpages(arguments: &Manpages) -> Result<u8, Error> {
    let folder = &arguments.folder;
    let cannot_write = |error| {
        let message = format!("cannot write to {}: {error}", folder.display());
        Error::refused(message, "name a folder that you can write")
    };
    std::fs::create_dir_all(folder).map_err(cannot_write)?;
    // clap's own `help` needs no page.
    let parser = with_help(crate::Arguments::command().disable_help_subcommand(true));
    clap_mangen::generate_to(parser, folder).map_err(cannot_write)?;
    Ok(0)
}
