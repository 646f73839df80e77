//! Keeps one thread that has served a client for the next. Starting a thread is a tenth of an `exec`.

use std::sync::mpsc::{self, SendError, Sender};
use std::sync::{Mutex, MutexGuard};

/// The place where one thread can wait for more `Work`.
pub(super) struct SpareThread<Work>(Mutex<Place<Work>>);

enum Place<Work> {
    Free,
    Taken(Sender<Work>),
    Closed,
}

impl<Work> SpareThread<Work> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Place::Free))
    }

    /// Makes the calling thread the spare one, and waits for its work. Returns `None` if it is not needed.
    pub(super) fn wait_for_work(&self) -> Option<Work> {
        let (sender, receiver) = mpsc::channel();
        match &mut *self.lock() {
            place @ Place::Free => *place = Place::Taken(sender),
            Place::Taken(_) | Place::Closed => return None,
        }
        receiver.recv().ok()
    }

    /// Hands `work` to the spare thread, or gives it back if there is none.
    pub(super) fn offer(&self, work: Work) -> Result<(), Work> {
        let mut place = self.lock();
        let Place::Taken(sender) = &*place else { return Err(work) };
        let sent = sender.send(work);
        *place = Place::Free;
        sent.map_err(|SendError(work)| work)
    }

    /// Lets the spare thread go, and keeps no other.
    pub(super) fn close(&self) {
        *self.lock() = Place::Closed;
    }

    fn lock(&self) -> MutexGuard<'_, Place<Work>> {
        self.0.lock().expect("no holder panics")
    }
}
