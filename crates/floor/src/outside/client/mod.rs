//! The client of a joined command: the process outside whose streams, terminal and signals it has.
//!
//! The client need not be the sandbox's caller. It makes a channel, and has the caller pass the other
//! end to [`PreparedJoin::run`](crate::PreparedJoin::run). From then on it talks to the command's session leader.

mod controls;
mod input;
mod output;
mod session;
mod signaller;
mod streams;

pub use self::controls::Controls;
pub use self::session::{Client, ClientOutcome};
pub use self::signaller::Signaller;
