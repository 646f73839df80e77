//! How a process knows that it is inside a run.

use std::path::Path;

use crate::error::Error;

/// Where a run has its broker's socket. A run with no broker has a symlink there.
pub(crate) const BROKER_IN_RUN: &str = "/dev/hardpan";

/// Whether this process is inside a run, where hardpan's state folder is a private one that is thrown away.
pub fn is_inside_a_run() -> bool {
    // The floor with no namespaces has only the variable. Every run forgoes new privileges, so the
    // variable alone cannot keep a user's own shell from the kill switch.
    let has_variable = || std::env::var_os("HARDPAN").is_some_and(|value| value == "1");
    Path::new(BROKER_IN_RUN).symlink_metadata().is_ok()
        || (has_variable() && rustix::thread::no_new_privs().unwrap_or(false))
}

/// Fails inside a run. Call this before anything that reads or changes what hardpan keeps outside.
pub fn require_outside_a_run() -> Result<(), Error> {
    if !is_inside_a_run() {
        return Ok(());
    }
    Err(Error::refused(
        "this is inside a run, where hardpan cannot reach its stages, receipts or kill switch, or start another run",
        "the user can type this command in a terminal outside the sandbox. With `run --tools`, `hardpan call` and `hardpan mcp` work inside",
    ))
}
