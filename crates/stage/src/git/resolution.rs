//! What the user is told to run, to join the two sides of a repository that is in conflict.

use std::path::PathBuf;

/// How to join the two sides of a repository that is in conflict.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Resolution {
    /// The live branch that has the commits of the side that gave way.
    pub branch: String,
    /// The working tree to run the commands in.
    pub folder: PathBuf,
    /// The commands to run, each as its words. One is only to be run if the one before it succeeds.
    /// There are none if there is nothing to join.
    pub commands: Vec<Vec<String>>,
}
