//! The client of a joined command: the process outside whose streams, terminal and signals it has.
//!
//! The client need not be the sandbox's caller. It makes a channel, and has the caller pass the other
//! end to [`PreparedJoin::run`](crate::PreparedJoin::run). From then on it talks to the command's session leader.

mod input;
mod output;
mod session;
mod streams;

pub use self::session::{Client, ClientOutcome};
