//! The commands that join the two sides of a repository that is in conflict.

use std::path::PathBuf;

/// How to join the two sides of a repository that is in conflict.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Resolution {
    /// The live branch that has the commits of the side that gave way.
    pub branch: String,
    /// The working tree to run the commands in.
    pub folder: PathBuf,
    /// There are none if there is nothing to join. Each command is given as its words. The next is only to be run if the one before succeeds.
    pub commands: Vec<Vec<String>>,
}
