//! Former paths, for callers that still use them.

pub use hardpan_parts::EventTarget;
pub use hardpan_stage::{ChangeKind, FileStat, StagingMethod};

/// The former name of [`text`](crate::text).
pub mod spelling {
    pub use crate::text::{name_flag, normalized as tidied, shell_quoted, some_of};
}

pub(crate) mod init {
    pub(crate) use crate::text::toml_quoted as quoted;
}
