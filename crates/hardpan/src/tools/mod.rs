//! Judging a call against the bounds of its tool.

pub(crate) use hardpan_envelope::tools::{Arguments, Tool};
