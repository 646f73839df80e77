//! Reading the envelope afresh for each call, so that a server obeys one that has been tightened.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use hardpan_envelope::{Envelope, FileTexts, Flags};

use crate::{Error, Workspace};

/// How long an editor is given to finish a save.
const TIME_TO_SAVE: Duration = Duration::from_millis(50);
/// How often an envelope that keeps changing is read for one call.
const MOST_READINGS: usize = 20;

/// The envelope that some flags give, whenever it is asked for.
#[derive(Clone)]
pub(super) struct CurrentEnvelope {
    flags: Flags,
    /// What the files held when they were last used.
    settled: Arc<Mutex<Option<FileTexts>>>,
}

impl CurrentEnvelope {
    pub(super) fn new(flags: &Flags) -> Self {
        Self { flags: flags.clone(), settled: Arc::default() }
    }

    /// Reads the files now. It fails if they cannot be used, or are not trusted.
    pub(super) fn read(&self, workspace: &Workspace) -> Result<Envelope, Error> {
        let mut expected = self.settled.lock().expect("no holder panics").clone();
        for _ in 0..MOST_READINGS {
            let envelope = workspace.trusted_envelope(&self.flags)?;
            // In the middle of a save a file is missing or short, and so has fewer restrictions. A caller
            // that never stops would meet that moment. So a change counts once it has lasted.
            if expected.is_none_or(|texts| texts == envelope.texts) {
                *self.settled.lock().expect("no holder panics") = Some(envelope.texts.clone());
                return Ok(envelope);
            }
            expected = Some(envelope.texts);
            thread::sleep(TIME_TO_SAVE);
        }
        Err(Error::refused("the envelope keeps changing", "call again once it is saved"))
    }
}
