//! One error type for the caller: a cause, where it was written, and what to do next.

use std::io;

use hardpan_envelope::{Denial, Line, Origin};

/// Why something was refused, or failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    line: Option<Box<Line>>,
    rule: Option<Box<(String, Origin)>>,
    hint: String,
    is_lack_of_space: bool,
}

/// What sort of [`Error`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A command has run, and then hardpan failed. What it staged is still there.
    AfterTheCommand,
    /// The request, a file or the host stood in the way.
    Refused,
    /// A rule of the envelope forbids it, or the kill switch does.
    Denied,
    /// Going on would have overwritten newer work.
    Conflict,
    /// The run's program exists, but cannot be executed.
    NotExecutable,
    /// The run's program does not exist in its view.
    NotFound,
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
            is_lack_of_space: false,
        }
    }

    /// A refusal with this cause and next step.
    pub fn refused(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message, hint)
    }

    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The line of an envelope that is at fault, if one is.
    pub fn line(&self) -> Option<&Line> {
        self.line.as_deref()
    }

    /// For a denial, the key of the rule, and where that was written.
    pub fn rule(&self) -> Option<(&str, &Origin)> {
        self.rule.as_deref().map(|(key, origin)| (key.as_str(), origin))
    }

    pub(crate) fn after_the_command(self) -> Self {
        Self {
            kind: ErrorKind::AfterTheCommand,
            message: format!("after the command had run: {}", self.message),
            ..self
        }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: hint.into(), ..self }
    }

    /// Whether a full disk stopped something before it had changed any live file.
    pub(crate) fn is_lack_of_space(&self) -> bool {
        self.is_lack_of_space
    }

    /// What to do next.
    pub fn hint(&self) -> &str {
        &self.hint
    }
}

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

fn hint_for(error: &io::Error) -> &'static str {
    match error.kind() {
        _ if is_full(error) => {
            "free some space, for example with `hardpan clean --all`, and try again"
        }
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            "check who owns that path and its folder, and try again"
        }
        _ => "remove the cause and try again",
    }
}

#[doc(hidden)]
impl From<hardpan_host::HostError> for Error {
    fn from(error: hardpan_host::HostError) -> Self {
        hardpan_envelope::Error::from(error).into()
    }
}

impl From<hardpan_envelope::Error> for Error {
    fn from(hardpan_envelope::Error { message, line, hint }: hardpan_envelope::Error) -> Self {
        Self { line, ..Self::refused(message, hint) }
    }
}

impl From<Denial> for Error {
    fn from(Denial { rule, origin, message, hint, .. }: Denial) -> Self {
        Self { rule: Some(Box::new((rule, origin))), ..Self::new(ErrorKind::Denied, message, hint) }
    }
}

#[doc(hidden)]
impl From<hardpan_egress::Error> for Error {
    fn from(error: hardpan_egress::Error) -> Self {
        let hint = match error {
            hardpan_egress::Error::Publish(..) => "stop whatever has that port, or use another",
            hardpan_egress::Error::Proxy(_) => "correct that variable, or unset it",
        };
        Self::refused(error.to_string(), hint)
    }
}

#[doc(hidden)]
impl From<hardpan_state::Error> for Error {
    fn from(error: hardpan_state::Error) -> Self {
        let hint = match &error {
            hardpan_state::Error::Format { .. } => "update hardpan",
            hardpan_state::Error::Io { source, .. } if is_full(source) => hint_for(source),
            _ => "set XDG_STATE_HOME to a folder of your own",
        };
        let is_lack_of_space =
            matches!(&error, hardpan_state::Error::Io { source, .. } if is_full(source));
        Self { is_lack_of_space, ..Self::refused(error.to_string(), hint) }
    }
}

#[doc(hidden)]
impl From<hardpan_stage::Error> for Error {
    fn from(error: hardpan_stage::Error) -> Self {
        use hardpan_stage::Error::*;
        let (kind, hint) = match &error {
            Io { source, .. } => (ErrorKind::Refused, hint_for(source)),
            Format { .. } => {
                (ErrorKind::Refused, "update hardpan, or move that file's folder away")
            }
            NotStaged(_) => (ErrorKind::Refused, "`hardpan status` lists what is"),
            RootGone(_) => (ErrorKind::Refused, "adopt or discard that change first"),
            Moved(_) => (ErrorKind::Conflict, "try again"),
            PartlyRolledBack { .. } => (
                ErrorKind::Conflict,
                "the changes are all where they were; compare those files with their old versions, and try again",
            ),
            InUse(..) => (ErrorKind::Conflict, "stop that program, and try again"),
            Edited(_) => (
                ErrorKind::Conflict,
                "undo would overwrite that edit; take it back first, or keep the adoption",
            ),
            Restaged(_) => (
                ErrorKind::Conflict,
                "undo would overwrite it; take that change back in a run first",
            ),
            Unfinished(_) => (
                ErrorKind::Refused,
                "nothing is lost; once the cause is gone, any hardpan command finishes or rolls back the work",
            ),
        };
        Self {
            is_lack_of_space: error.is_lack_of_space(),
            ..Self::new(kind, error.to_string(), hint)
        }
    }
}

#[doc(hidden)]
impl From<hardpan_floor::Error> for Error {
    fn from(error: hardpan_floor::Error) -> Self {
        use hardpan_floor::Error::*;
        let hint = match &error {
            Namespaces { step, .. } => {
                return Self::refused(error.to_string(), crate::advice::without_namespaces(step));
            }
            NoLandlock => {
                "hardpan needs Linux 6.1 or later, booted with `landlock` in its `lsm=` list"
            }
            Overlay { .. } => "try `--staging copy`",
            Threads => "call `hardpan::init()` first in `main`",
            Step { errno, .. } | Execute { errno } => {
                match io::Error::from_raw_os_error(*errno).kind() {
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
                        "if the stage has deleted that path, adopt or discard it first"
                    }
                    io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                        hint_for(&io::Error::from_raw_os_error(*errno))
                    }
                    io::ErrorKind::IsADirectory => "redirect from a file, not a folder",
                    io::ErrorKind::ResourceBusy => {
                        "hardpan cannot run inside another run, or under another seccomp supervisor"
                    }
                    _ => "docs/hosts.md lists what hardpan needs from the kernel",
                }
            }
        };
        Self::refused(error.to_string(), hint)
    }
}
