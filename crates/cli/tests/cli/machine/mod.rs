//! The user's own machine works inside a run, as it is set up.

mod agents;
mod git;
mod situation;
