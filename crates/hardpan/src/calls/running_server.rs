//! Refusing the calls of a server whose sandbox is wider than the envelope has become.

use std::sync::Arc;

use hardpan_envelope::Envelope;

use super::guard::Guard;
use crate::Error;
use crate::run::pending_rules;

impl Guard {
    /// A guard like this one, for a server that is about to be run under the envelope as it is now.
    ///
    /// The kernel fixes what that server can reach. If a rule such as a new `hide` comes later, the only
    /// way to obey it is to admit no further call.
    pub fn for_running_server(&self) -> Result<Self, Error> {
        let mut guard = self.clone();
        guard.server_started_under = Some(Arc::new(self.envelope()?));
        Ok(guard)
    }

    /// Fails if the envelope `now` has a rule that the running server is not held to.
    pub(super) fn require_server_within(&self, now: &Envelope) -> Result<(), Error> {
        let Some(started) = &self.server_started_under else { return Ok(()) };

        match pending_rules(started, now, self.workspace.path()).first() {
            Some(rule) => Err(Error::refused(
                format!(
                    "the envelope has been tightened since the server started: {}",
                    rule.message
                ),
                "the user has to start the server again",
            )),
            None => Ok(()),
        }
    }
}
