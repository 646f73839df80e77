//! A terminal for the sandbox.
//!
//! The command never holds the caller's terminal. It gets a pty of its own, on those standard streams
//! that were terminals. The init process makes that (`pty`), and the caller carries bytes between the
//! two (`relay`).

pub(crate) mod pty;
pub(crate) mod relay;
mod screen;
pub(crate) mod settings;
mod typeahead;
