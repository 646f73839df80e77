//! Reading a run's envelope again, when some of its files may be broken or half saved.

use std::path::{Path, PathBuf};

use hardpan_envelope::{Envelope, Error, Flags};
use hardpan_host::is_absent;
use rustix::fs::{Mode, OFlags};

use crate::workspace::Workspace;

/// What the live files say. In both envelopes, a file that cannot be used has its last usable text.
///
/// Neither is checked for trust. Their grants serve only to tell which of the run's are gone.
pub(super) struct Reading {
    /// The files as they are.
    pub(super) for_now: Envelope,
    /// The same, but a file that may be in the middle of a save has the text that it had before. What
    /// cannot be taken back goes by this: a grant that is lost for good, and a limit.
    pub(super) lasting: Envelope,
    /// What is wrong with the files, for a person.
    pub(super) problems: Vec<String>,
}

impl Reading {
    /// Reads the files of `last`, which is the `lasting` envelope of the reading before.
    pub(super) fn take(workspace: &Workspace, flags: &Flags, last: &Envelope) -> Self {
        let mut problems = Vec::new();
        let mut in_doubt: Vec<PathBuf> = Vec::new();
        for path in last.texts.paths() {
            if let Some(doubt) = doubt_about(path, last.texts.has_text(path)) {
                problems.push(format!("{} {doubt}", path.display()));
                in_doubt.push(path.to_owned());
            }
        }

        let host = &workspace.host;
        let (lasting, mut errors) = last.reload(host, workspace.path(), flags, &in_doubt);
        let mut for_now = lasting.clone();
        if !in_doubt.is_empty() {
            (for_now, errors) = lasting.reload(host, workspace.path(), flags, &[]);
        }
        problems.extend(errors.iter().map(describe));
        problems.dedup();
        Self { for_now, lasting, problems }
    }

    /// Whether the files are all in order, and say what `envelope` was read from.
    pub(super) fn is_same_as(&self, envelope: &Envelope) -> bool {
        self.problems.is_empty() && self.for_now.texts == envelope.texts
    }
}

/// Why the file at `path` may be in the middle of a save, and what follows from that.
fn doubt_about(path: &Path, had_text: bool) -> Option<&'static str> {
    const GONE: &str = "is missing or empty. Its restrictions stay, and its hosts and ports are \
                        withheld until it is back";
    const OPEN: &str = "is open for writing, so its limits apply only once it is closed";

    // Without NONBLOCK, a FIFO in the file's place would hold up the run.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = match rustix::fs::open(path, flags, Mode::empty()) {
        Ok(file) => file,
        Err(errno) if had_text && is_absent(&errno.into()) => return Some(GONE),
        // Loading the envelope meets any other error too, and reports it.
        Err(_) => return None,
    };
    if had_text && rustix::fs::fstat(&file).is_ok_and(|found| found.st_size == 0) {
        return Some(GONE);
    }
    // The kernel tells only a file's owner. For the others, the wait before a reading has to do.
    let is_open = hardpan_floor::has_writers(file.into()).unwrap_or(false);
    is_open.then_some(OPEN)
}

fn describe(error: &Error) -> String {
    let cause = match &error.line {
        // This is stored, and the parser's complaint could quote a variable's value.
        Some(line) => format!("{}:{} cannot be used", line.file.display(), line.number),
        None => error.message.clone(),
    };
    format!("{cause}. Until that is mended, the run keeps the rules that the file had before")
}
