//! Why an envelope cannot be used.

use hardpan_host::{HostError, Unreadable};

use crate::origin::{Line, Origin};

/// A refusal: its cause, where that was written, and what to do next.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The cause.
    pub message: String,
    /// The line at fault, if a file is.
    pub line: Option<Box<Line>>,
    /// The next step.
    pub hint: String,
}

impl From<Unreadable> for Error {
    fn from(unreadable: Unreadable) -> Self {
        let hint = match unreadable.cause.kind() {
            std::io::ErrorKind::PermissionDenied => {
                "open it, and the folders above it, with `chmod u+rX`; hardpan cannot protect what it cannot read"
            }
            _ => "repair or remove it; hardpan cannot protect what it cannot read",
        };
        Self::new(unreadable.to_string(), hint)
    }
}

impl From<HostError> for Error {
    fn from(error: HostError) -> Self {
        let hint = match error {
            HostError::NoFolder { .. } => "change to a folder that exists",
            HostError::NoHome => "set HOME to an absolute path other than /",
        };
        Self::new(error.to_string(), hint)
    }
}

impl Error {
    /// A refusal with this cause and next step.
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), line: None, hint: hint.into() }
    }

    /// Says where the fault was written, unless the error names a line already.
    pub fn or_at(self, origin: &Origin) -> Self {
        if self.line.is_some() { self } else { self.at(origin) }
    }

    /// Says where the fault was written.
    pub fn at(mut self, origin: &Origin) -> Self {
        match origin {
            Origin::File(line) => self.line = Some(Box::new(line.clone())),
            Origin::Flag(flag) => self.message = format!("{flag}: {}", self.message),
            Origin::BuiltIn(_) | Origin::Outside(_) => {}
        }
        self
    }
}
