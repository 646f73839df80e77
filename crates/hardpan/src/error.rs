//! The library's one error type: a cause, where it was written, and what to do next.
//!
//! The inner crates' errors have only a cause. Their conversions, below, add the next step.

use std::io;

use hardpan_envelope::{Denial, Line, Origin};
use hardpan_stage::is_lack_of_space;
use serde::{Deserialize, Serialize};

use crate::advice;
use crate::text::name_flag;

/// Why something was refused, or failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    line: Option<Box<Line>>,
    rule: Option<Box<(String, Origin)>>,
    hint: String,
    errno: Option<i32>,
    is_lack_of_space: bool,
}

/// What sort of [`Error`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A command has run, or may have, and then hardpan failed. What it staged is still there.
    AfterTheCommand,
    /// The request, a file or the host stood in the way. For a mistake in an envelope,
    /// [`Error::line`] says where it is.
    Refused,
    /// A rule of the envelope forbids it, or the kill switch does.
    Denied,
    /// Going on would have overwritten newer work.
    Conflict,
    /// The run's program exists, but cannot be executed.
    NotExecutable,
    /// The run's program does not exist in its view.
    NotFound,
    /// A run has the stage, in this process or another, or has met a decision on it. The same
    /// request can succeed once that has ended. Decisions do not fail on each other: they
    /// [wait](crate::Workspace::decide).
    Busy,
    /// The workspace's envelope or gate grants something that the user has not approved. See
    /// [`trust`](crate::trust).
    Untrusted,
    /// No run has the stage, so there is none to join or to stop.
    NoRun,
    /// A call's adoption broke off, and some of its changes may be live. The message says what became of them.
    Unfinished,
    /// The kernel refused a [file operation](crate::run::Files) in a run. [`Error::errno`] says why.
    File,
}

impl Error {
    pub(crate) fn new(
        kind: ErrorKind,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self {
            kind,
            message: message.into(),
            line: None,
            rule: None,
            hint: hint.into(),
            errno: None,
            is_lack_of_space: false,
        }
    }

    /// Makes an error of kind [`ErrorKind::Refused`], with this cause and next step.
    pub fn refused(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message, hint)
    }

    /// Returns what sort of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Returns the line of an envelope that is at fault, if one is.
    pub fn line(&self) -> Option<&Line> {
        self.line.as_deref()
    }

    /// For a denial, returns the key of the rule, and where that was written.
    pub fn rule(&self) -> Option<(&str, &Origin)> {
        self.rule.as_deref().map(|(key, origin)| (key.as_str(), origin))
    }

    /// Returns what the user can do next, in terms of the `hardpan` command and its flags. A program
    /// should go by the [kind](Self::kind).
    pub fn hint(&self) -> &str {
        &self.hint
    }

    /// Returns the kernel's reason, if it has refused a file operation, a program or a command's folder in a run.
    pub fn errno(&self) -> Option<i32> {
        self.errno
    }

    /// Whether a full disk stopped something before it had changed any live file.
    pub fn is_lack_of_space(&self) -> bool {
        self.is_lack_of_space
    }

    /// Marks the error as having come after a run's command had run.
    pub(crate) fn after_the_command(self) -> Self {
        let message = format!("after the command had run: {}", self.message);
        Self { kind: ErrorKind::AfterTheCommand, message, ..self }
    }

    /// Replaces the kind.
    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Adds the rule that denies it.
    pub(crate) fn with_rule(self, key: String, origin: Origin) -> Self {
        Self { rule: Some(Box::new((key, origin))), ..self }
    }

    /// Adds the kernel's reason.
    pub(crate) fn with_errno(self, errno: i32) -> Self {
        Self { errno: Some(errno), ..self }
    }

    /// Replaces the next step.
    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: hint.into(), ..self }
    }

    /// If the disk is full, says that the work waits in `stage`, and what would make room.
    pub(crate) fn with_work_in(self, stage: &str) -> Self {
        if !self.is_lack_of_space {
            return self;
        }
        let flag = name_flag(stage);
        self.with_hint(format!(
            "nothing was adopted, and the work waits in the stage `{stage}`; free some space: \
             `hardpan status{flag}` lists the work, `hardpan discard{flag} PATH` drops a large file, \
             and `hardpan clean --all` frees journals, caches and stages that are 30 days old"
        ))
    }
}

const FREE_SPACE: &str = "free some space, for example with `hardpan clean --all`, and try again";

/// Returns the next step after a file could not be read or written.
fn hint_for_file(error: &io::Error) -> &'static str {
    match error.kind() {
        _ if is_lack_of_space(error) => FREE_SPACE,
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            "check who owns that path and its folder, and try again"
        }
        _ => "remove the cause and try again",
    }
}

/// Returns the next step after the kernel refused a step in starting a sandbox.
fn hint_for_floor(errno: i32) -> &'static str {
    let error = io::Error::from_raw_os_error(errno);
    match error.kind() {
        _ if is_lack_of_space(&error) => FREE_SPACE,
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
            "if `hardpan status` shows that path as deleted, adopt or discard that change first"
        }
        io::ErrorKind::IsADirectory => "redirect from a file, not a folder",
        // seccomp(2) gives EBUSY for a second filter with a listener.
        io::ErrorKind::ResourceBusy => {
            "hardpan cannot run inside another run, or under another seccomp supervisor"
        }
        _ => "`hardpan doctor` checks what hardpan needs from the kernel; see also docs/hosts.md",
    }
}

impl From<Denial> for Error {
    fn from(denial: Denial) -> Self {
        let rule = Some(Box::new((denial.rule, denial.origin)));
        Self { rule, ..Self::new(ErrorKind::Denied, denial.message, denial.hint) }
    }
}

impl From<hardpan_envelope::Error> for Error {
    fn from(error: hardpan_envelope::Error) -> Self {
        Self { line: error.line, ..Self::refused(error.message, error.hint) }
    }
}

impl From<hardpan_host::HostError> for Error {
    fn from(error: hardpan_host::HostError) -> Self {
        hardpan_envelope::Error::from(error).into()
    }
}

impl From<hardpan_host::Unreadable> for Error {
    fn from(error: hardpan_host::Unreadable) -> Self {
        hardpan_envelope::Error::from(error).into()
    }
}

impl From<hardpan_egress::Error> for Error {
    fn from(error: hardpan_egress::Error) -> Self {
        let hint = match error {
            hardpan_egress::Error::Publish(..) => "stop whatever has that port, or use another",
            hardpan_egress::Error::Proxy(_) => "correct that variable, or unset it",
        };
        Self::refused(error.to_string(), hint)
    }
}

impl From<hardpan_state::Error> for Error {
    fn from(error: hardpan_state::Error) -> Self {
        use hardpan_state::Error::{Damaged, Format, Io};

        let is_lack_of_space = matches!(&error, Io { source, .. } if is_lack_of_space(source));
        let hint = match &error {
            Format { .. } => "update hardpan",
            Damaged(_) => {
                "the next receipt writes that file anew; or remove it, and run `hardpan receipts verify` again"
            }
            _ if is_lack_of_space => FREE_SPACE,
            _ => "set XDG_STATE_HOME to a folder of your own",
        };
        Self { is_lack_of_space, ..Self::refused(error.to_string(), hint) }
    }
}

impl From<hardpan_stage::Error> for Error {
    fn from(error: hardpan_stage::Error) -> Self {
        use ErrorKind::{Conflict, Refused};
        use hardpan_stage::Error as Cause;

        let (kind, hint) = match &error {
            Cause::Io { source, .. } => (Refused, hint_for_file(source)),
            Cause::Format { .. } => (Refused, "update hardpan, or move that file's folder away"),
            Cause::Damaged(_) => (Refused, "use another checkpoint; `hardpan log` lists them"),
            Cause::BranchName(_) => (Refused, "choose another name"),
            Cause::NoBranch(_) => {
                (Refused, "remove the cause and try again; the stage is as it was")
            }
            Cause::HeldCommits(_) => (
                Conflict,
                "review that with `hardpan diff`, and name its path to take it along; or take it out of the commits in a run",
            ),
            Cause::NotStaged(_) => (
                Refused,
                "`hardpan status` lists what is staged, with paths relative to the current folder",
            ),
            Cause::RootGone(_) => {
                (Refused, "adopt or discard that change first; `hardpan status` shows it")
            }
            Cause::Unfinished(_) => (
                Refused,
                "nothing is lost; once the cause is gone, any hardpan command finishes or rolls back the work",
            ),
            Cause::NotReturned => {
                (ErrorKind::Busy, "resume the run if it is suspended, and try again")
            }
            Cause::Moved(_) => (Conflict, "try again, once nothing is writing to that path"),
            Cause::PartlyRolledBack { .. } => (
                Conflict,
                "the changes are all where they were; compare those files with their old versions, and try again",
            ),
            Cause::InUse(..) => (Conflict, "stop that program, and try again"),
            Cause::GitAtWork(_) => {
                (Conflict, "try again when git is done, or if it has died, remove that file")
            }
            Cause::Edited(_) => (
                Conflict,
                "undo would overwrite that edit; take it back first, or keep the adoption",
            ),
            Cause::Restaged(_) => {
                (Conflict, "undo would overwrite that change; take it back in a run first")
            }
        };
        let is_lack_of_space = error.is_lack_of_space();
        Self { is_lack_of_space, ..Self::new(kind, error.to_string(), hint) }
    }
}

impl From<hardpan_floor::Error> for Error {
    fn from(error: hardpan_floor::Error) -> Self {
        use hardpan_floor::Error as Cause;

        let hint = match &error {
            Cause::Namespaces { step, .. } => &advice::without_namespaces(step),
            Cause::NoLandlock => {
                "hardpan needs Linux 6.1 or later, booted with `landlock` in its `lsm=` list"
            }
            Cause::Overlay { .. } => "try `--staging copy`",
            Cause::Threads => "call `hardpan::init()` first in `main`",
            Cause::Step { errno, .. } | Cause::Execute { errno } | Cause::Lost { errno } => {
                hint_for_floor(*errno)
            }
        };
        Self::refused(error.to_string(), hint)
    }
}
