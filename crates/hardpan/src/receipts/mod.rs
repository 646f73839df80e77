//! Receipts: what was asked, what was decided, and what came of it.
//!
//! All workspaces share one log, in which each receipt has the hash of the one before. [`Receipts`] reads
//! the log and verifies that chain. [`protocol::receipts`](hardpan_protocol::receipts) has a type for each
//! receipt's fields.
//!
//! ```no_run
//! # fn main() -> Result<(), hardpan::Error> {
//! let receipts = hardpan::receipts::Receipts::current()?;
//! receipts.each(|receipt| println!("{} {}", receipt.number, receipt.fields["kind"]))?;
//! if let Err(broken) = receipts.verify(None, None)? {
//!     println!("receipt {} {}", broken.number, broken.fault);
//! }
//! # Ok(())
//! # }
//! ```

// Every receipt is written by a function in `write.rs`.
pub(crate) mod convert;
mod otlp;
mod read;
pub(crate) mod runs;
mod write;

pub use hardpan_state::{Break, Fault, Hash, Link};

pub use self::otlp::{Export, ExportEvent};
pub use self::read::{Receipt, Receipts};
pub(crate) use self::write::{Durability, Intent, write_intent_to};
