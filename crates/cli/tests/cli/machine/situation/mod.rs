//! The caller's situation carries over into a run.

mod pipes;
