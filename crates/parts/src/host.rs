//! What a session needs from the program that runs it.

use serde_json::{Map, Value};

use crate::failure::{Failure, Refusal};

/// The program that runs a part, as the part's session sees it.
pub trait Host {
    /// Makes a guarded call of a tool, and returns what the part gets.
    ///
    /// The part can catch [`Failure::Denied`] and [`Failure::Thrown`]. Any other failure ends it.
    fn call(&mut self, tool: &str, params: Map<String, Value>) -> Result<Value, Failure>;

    /// Hears what the part does.
    fn note(&mut self, note: Note);

    /// Whether a kill switch is thrown, so that the part has to end now.
    fn is_halted(&mut self) -> bool;
}

/// Something that a part has just done.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Note<'a> {
    /// It logged this.
    Log(&'a str),
    /// It was denied this, for the first time.
    Denied(&'a Refusal),
    /// It sent this message.
    FromPart(&'a str),
    /// It is sent this message.
    ToPart(&'a str),
}
