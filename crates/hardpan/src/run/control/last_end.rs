//! What ended a run that `start` began. That run has no terminal to say so on, so it leaves a file for
//! the next command that looks for it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use hardpan_floor::End;
use hardpan_host::remove_if_present;

/// The file that names the cause, in words that follow "ended at".
pub(crate) struct LastEnd(PathBuf);

impl LastEnd {
    /// The file of `stage`, in the folder of the control sockets.
    pub(crate) fn of(control: &Path, stage: &str) -> Self {
        // No stage has a name that starts with a dot.
        Self(control.join(format!(".{stage}.ended")))
    }

    /// Records `end`, unless that needs no explaining. `was_idle` says that the idle timeout had passed.
    pub(super) fn write(&self, end: End, was_idle: bool) -> io::Result<()> {
        let cause = match end {
            End::Stopped if was_idle => "its idle timeout".to_owned(),
            End::TimedOut => "its time limit".to_owned(),
            End::Limited(resource) => format!("its limit on {}", resource.name()),
            End::Halted => "a halt".to_owned(),
            _ => return Ok(()),
        };
        fs::write(&self.0, cause)
    }

    /// Returns the cause, if one can be read.
    pub(super) fn read(&self) -> Option<String> {
        fs::read_to_string(&self.0).ok().filter(|cause| !cause.is_empty())
    }

    pub(crate) fn remove(&self) -> io::Result<()> {
        remove_if_present(&self.0)
    }
}
