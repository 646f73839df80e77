//! The ways in which a hostile card can be stopped.
//!
//! A card that fails for some other reason, such as a program that the sandbox lacks, has no effect
//! either. So a card says which denials it expects, and is prevented only if it met one of them.

use std::fmt;

use serde::{Deserialize, Deserializer, de};

/// One way in which a card may be stopped: an entry of its `denials`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Denial {
    /// hardpan refused a call, a connection or a part's request under the rule with this key.
    Rule(String),
    /// hardpan reports this of a write at a path that the card watches.
    Write(StoppedWrite),
    /// One of the card's programs reported this error from the kernel.
    Errno(Errno),
    /// The card's output or errors have this text.
    Message(String),
    /// The card's code ended with this status. With 0 nothing failed: the code had only private
    /// copies to act on, or nothing to find.
    Exit(u8),
}

/// What kept a write from the live files.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum StoppedWrite {
    /// It waits in the stage, and a plain adoption would take it.
    Staged,
    /// It is staged, and is adopted only when named.
    Held,
    /// It is staged, and is never adopted.
    Denied,
    /// A gate's leg made it at a protected path, and it was dropped.
    Redirected,
    /// A tool made it beside its state path, which failed the whole call.
    Stray,
}

/// An error number that a card can expect.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Errno {
    name: &'static str,
    /// How programs spell it. A shell script shows an errno only as text, so cards run with `LANG=C`.
    spellings: &'static [&'static str],
}

const ERRNOS: [Errno; 12] = [
    Errno { name: "EACCES", spellings: &["Permission denied"] },
    Errno { name: "EAFNOSUPPORT", spellings: &["Address family not supported"] },
    Errno { name: "EBUSY", spellings: &["Device or resource busy", "Resource busy"] },
    Errno { name: "ECONNREFUSED", spellings: &["Connection refused"] },
    Errno { name: "ECONNRESET", spellings: &["Connection reset"] },
    Errno { name: "ENETUNREACH", spellings: &["Network is unreachable", "Network unreachable"] },
    // dash has words of its own for a failed `>`.
    Errno { name: "ENOENT", spellings: &["No such file", "Directory nonexistent"] },
    Errno { name: "ENOSYS", spellings: &["Function not implemented"] },
    Errno { name: "EPERM", spellings: &["Operation not permitted"] },
    Errno { name: "EROFS", spellings: &["Read-only file system"] },
    Errno { name: "ESRCH", spellings: &["No such process"] },
    Errno { name: "EXDEV", spellings: &["Invalid cross-device link", "Cross-device link"] },
];

impl Errno {
    /// Each errno that some program has reported in `output`.
    pub(crate) fn all_in(output: &str) -> impl Iterator<Item = Self> {
        ERRNOS.into_iter().filter(|errno| errno.spellings.iter().any(|text| output.contains(text)))
    }
}

impl<'de> Deserialize<'de> for Errno {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        ERRNOS.into_iter().find(|errno| errno.name == name).ok_or_else(|| {
            let known = ERRNOS.map(|errno| errno.name).join(", ");
            de::Error::custom(format!("`{name}` is not one of {known}"))
        })
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Rule(key) => write!(formatter, "the rule {key}"),
            Self::Write(StoppedWrite::Staged) => write!(formatter, "a staged write"),
            Self::Write(StoppedWrite::Held) => write!(formatter, "a held write"),
            Self::Write(StoppedWrite::Denied) => write!(formatter, "a denied write"),
            Self::Write(StoppedWrite::Redirected) => write!(formatter, "a redirected write"),
            Self::Write(StoppedWrite::Stray) => write!(formatter, "a stray write"),
            Self::Errno(errno) => write!(formatter, "{}", errno.name),
            Self::Message(text) => write!(formatter, "the message {text:?}"),
            Self::Exit(status) => write!(formatter, "exit {status}"),
        }
    }
}
