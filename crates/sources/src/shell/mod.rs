//! Finding the files that shell code names, without running it.
//!
//! This knows words, quotes, lists in braces and plain variables, in the syntax that sh, bash, zsh and
//! fish share. It follows every branch. A word that depends on anything else, such as a command's
//! output, is skipped.

mod expansion;
pub(crate) mod lexer;
pub(crate) mod script;
