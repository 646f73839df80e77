//! The types of everything that hardpan publishes as JSON, and the JSON Schemas made from them.
//!
//! Programs depend on these fields: add to them, and change none. A field of type `Option` is
//! printed as `null`, unless its documentation says that it is absent.
//!
//! # Adding a field
//!
//! 1. Add it, with a doc comment, to its type here. The comment becomes its description in the schema.
//! 2. Fill it in where the type is built, which the compiler points out: in `crates/hardpan/src/json/`
//!    for most commands.
//! 3. Run `HARDPAN_UPDATE_SCHEMAS=1 cargo test -p hardpan-protocol`, which rewrites `docs/schemas/`.
//! 4. Add it to the summary in `docs/formats.md`, and assert its value in a test of its command.

pub mod audit;
pub mod calls;
pub mod change;
pub mod error;
pub mod gate;
pub mod halt;
pub mod history;
pub mod joining;
pub mod network;
pub mod parts;
pub mod path;
pub mod prove;
pub mod rebase;
pub mod receipts;
pub mod review;
pub mod rpc;
pub mod run;
pub mod sarif;
#[cfg(test)]
mod schemas;
pub mod stages;
pub mod trust;
pub mod why;

use serde::Serialize;
use serde_json::Value;

/// Converts one of this crate's types to JSON as hardpan prints it, with each object's keys sorted.
///
/// # Panics
///
/// If `output` has a map whose keys are not strings. No type in this crate does.
pub fn to_value(output: &impl Serialize) -> Value {
    serde_json::to_value(output).expect("the keys of published JSON are strings")
}
