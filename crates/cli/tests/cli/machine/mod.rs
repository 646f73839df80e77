//! The user's own machine works inside a run, as it is set up.

mod agents;
mod failures;
mod furnished;
mod git;
mod hooks;
mod recalled;
mod references;
mod settings;
mod situation;
mod toolchains;
