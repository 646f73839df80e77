//! `hardpan rpc`: serves an SDK on the standard streams.

use std::fs::File;
use std::io::{self, stdin, stdout};
use std::os::fd::AsFd;
use std::path::Path;

use hardpan::calls::cancel_on_signals;
use hardpan::review::{Change, Review};
use hardpan::run::{raise_open_file_limit, require_outside_a_run};
use hardpan::{Error, Notice, Workspace};
use hardpan_serve::rpc::{Front, serve};
use rustix::stdio::{dup2_stdin, dup2_stdout};

use crate::render::{self, Notices, Paths};

pub(super) fn execute() -> Result<u8, Error> {
    let cannot_begin = |error| {
        Error::refused(format!("cannot begin to serve: {error}"), "remove the cause and try again")
    };
    cancel_on_signals()?;
    raise_open_file_limit().map_err(cannot_begin)?;
    let (input, output) = take_streams().map_err(cannot_begin)?;

    let errors = serve(&input, output, Front { open, patch_text });
    for error in &errors {
        render::error(error);
    }
    Ok(if errors.is_empty() { 0 } else { super::FAILED })
}

/// Moves the client's streams out of the way, so that no child, such as a secret's command, inherits them.
fn take_streams() -> io::Result<(File, File)> {
    let input = stdin().as_fd().try_clone_to_owned()?;
    let output = stdout().as_fd().try_clone_to_owned()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&null)?;
    dup2_stdout(&null)?;
    Ok((input.into(), output.into()))
}

fn open(folder: &Path) -> Result<Workspace, Error> {
    require_outside_a_run()?;
    let workspace = Workspace::find(folder, std::env::vars_os())?;
    let notices = Notices::new(Paths::of(&workspace));
    let workspace = workspace.on_notice(move |notice| {
        // The terminal is the client's, and its sandboxes wait for each other all the time.
        if !matches!(notice, Notice::Progress(..) | Notice::Waiting(_)) {
            notices.show(notice);
        }
    });
    workspace.recover_gates()?;
    Ok(workspace)
}

fn patch_text(workspace: &Workspace, review: &Review, change: &Change) -> String {
    render::patch_text(review, change, &Paths::of(workspace))
}
