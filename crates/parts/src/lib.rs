//! Parts: JavaScript that has only the capabilities it is given.
//!
//! The [`engine`] runs in a process of its own, and can only ask. A [`Session`] in its parent keeps the
//! state, gives the verdicts, and takes every message for hostile.

mod drawing;
pub mod engine;
mod failure;
mod link;
mod protocol;
mod session;
mod table;

pub use failure::{Failure, Limit, Refusal};
pub use protocol::Event;
pub use session::{EventTarget, Host, Note, Scope, Session};
