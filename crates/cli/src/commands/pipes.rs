//! The pipes that the command of `run`, `exec` or `mcp` gets from the user's shell.

use std::ffi::OsString;

use hardpan::run::Pipes;

use crate::render::say;

/// Takes the pipes that `command` names, and tells of each named descriptor that it will lack.
pub(super) fn named_in(command: &[OsString]) -> Pipes {
    let (pipes, withheld) = Pipes::named_in(command);
    for descriptor in withheld {
        say(descriptor.to_string());
    }
    pipes
}
