//! Doing something now and then, beside the work of a session.

use std::convert::Infallible;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::Scope;
use std::time::Duration;

/// Keeps a task going, until it is dropped.
#[must_use = "dropping it stops the task"]
pub(super) struct Periodic {
    _keep_going: Sender<Infallible>,
}

/// Runs `task` after each `period`, on a thread of `scope`.
pub(super) fn every<'scope>(
    scope: &'scope Scope<'scope, '_>,
    period: Duration,
    mut task: impl FnMut() + Send + 'scope,
) -> Periodic {
    let (sender, receiver) = mpsc::channel();
    scope.spawn(move || {
        while receiver.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
            task();
        }
    });
    Periodic { _keep_going: sender }
}
