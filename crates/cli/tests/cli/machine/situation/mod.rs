//! The caller's situation carries over into a run.

mod owners;
mod pids;
mod pipes;
mod system_settings;
