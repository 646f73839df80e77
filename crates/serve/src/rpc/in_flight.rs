//! The requests that are unanswered, by their ids, so that a later message can act on one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use hardpan::calls::Cancellation;
use hardpan::protocol::rpc::{ErrorKind, RequestId};
use hardpan::run::Signaller;

use super::reply::Failure;
use super::streams::Streams;

const SIGKILL: u8 = 9;

#[derive(Default)]
pub(super) struct InFlight(Mutex<HashMap<RequestId, Arc<Work>>>);

/// What can be done to one request from outside.
#[derive(Default)]
pub(super) struct Work {
    progress: Mutex<Progress>,
    /// Present for a streamed command.
    pub(super) streams: Option<Arc<Streams>>,
}

#[derive(Default)]
enum Progress {
    /// It is waiting, or cannot be interrupted.
    #[default]
    Plain,
    Command(Signaller),
    Call(Cancellation),
    Cancelled,
}

/// Keeps a request listed until this is dropped.
pub(super) struct Listed {
    list: Arc<InFlight>,
    id: Option<RequestId>,
    pub(super) work: Arc<Work>,
}

impl InFlight {
    /// Lists a request whose id is not [taken](Self::has). A notification has none, and is not listed.
    pub(super) fn add(self: &Arc<Self>, id: Option<&RequestId>, work: Work) -> Listed {
        let work = Arc::new(work);
        if let Some(id) = id {
            self.lock().insert(id.clone(), work.clone());
        }
        Listed { list: self.clone(), id: id.cloned(), work }
    }

    pub(super) fn has(&self, id: &RequestId) -> bool {
        self.lock().contains_key(id)
    }

    pub(super) fn find(&self, id: &RequestId) -> Result<Arc<Work>, Failure> {
        self.lock().get(id).cloned().ok_or_else(|| {
            let hint = "it has been answered already, or was never sent";
            Failure::new(ErrorKind::OutOfOrder, "no request with that id is in flight", hint)
        })
    }

    pub(super) fn cancel_all(&self) {
        for work in self.lock().values() {
            work.cancel();
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<RequestId, Arc<Work>>> {
        self.0.lock().expect("no holder panics")
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        if let Some(id) = &self.id {
            self.list.lock().remove(id);
        }
        // A command that has never started may have input waiting.
        if let Some(streams) = &self.work.streams {
            streams.end();
        }
    }
}

impl Work {
    pub(super) fn streamed() -> Result<Self, Failure> {
        let progress = Mutex::new(Progress::Command(Signaller::new()?));
        Ok(Self { progress, streams: Some(Arc::default()) })
    }

    /// Fails if the request has been cancelled.
    pub(super) fn check(&self) -> Result<(), Failure> {
        if matches!(*self.lock(), Progress::Cancelled) { Err(Failure::cancelled()) } else { Ok(()) }
    }

    /// Returns the signaller of a command, and makes that first if need be.
    pub(super) fn signaller(&self) -> Result<Signaller, Failure> {
        let mut progress = self.lock();
        let signaller = match &*progress {
            Progress::Cancelled => return Err(Failure::cancelled()),
            Progress::Command(signaller) => return Ok(signaller.clone()),
            Progress::Plain | Progress::Call(_) => Signaller::new()?,
        };
        *progress = Progress::Command(signaller.clone());
        Ok(signaller)
    }

    /// Returns what a `cancel` does to a call from now on.
    pub(super) fn cancellation(&self) -> Result<Cancellation, Failure> {
        let mut progress = self.lock();
        if matches!(*progress, Progress::Cancelled) {
            return Err(Failure::cancelled());
        }
        let cancellation = Cancellation::new()?;
        *progress = Progress::Call(cancellation.clone());
        Ok(cancellation)
    }

    pub(super) fn signal(&self, number: u8) -> Result<(), Failure> {
        let Progress::Command(signaller) = &*self.lock() else {
            let message = "that request is no command, or has not begun";
            let hint = "`cancel` takes any request, and a streamed command takes signals at once";
            return Err(Failure::new(ErrorKind::OutOfOrder, message, hint));
        };
        let sent = signaller.send(number);
        sent.map_err(|error| Failure::bad_params(format!("cannot send signal {number}: {error}")))
    }

    pub(super) fn cancel(&self) {
        match std::mem::replace(&mut *self.lock(), Progress::Cancelled) {
            Progress::Command(signaller) => {
                // This fails only after 65,536 signals that nobody has taken yet.
                let _ = signaller.send(SIGKILL);
            }
            Progress::Call(cancellation) => cancellation.cancel(),
            Progress::Plain | Progress::Cancelled => {}
        }
    }

    fn lock(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().expect("no holder panics")
    }
}
