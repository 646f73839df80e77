//! Reaching a run's folders by descriptor, since those in its memory have no path on the host.

use std::io;
use std::os::fd::OwnedFd;

use crate::error::Error;

/// A folder of a run, or `None` if the run has no such folder. `what` names it in an error.
pub(crate) fn if_made(opened: io::Result<OwnedFd>, what: &str) -> Result<Option<OwnedFd>, Error> {
    match opened {
        Ok(folder) => Ok(Some(folder)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => {
            let message = format!("cannot open {what}: {error}");
            Err(Error::refused(message, "remove the cause and try again"))
        }
    }
}
