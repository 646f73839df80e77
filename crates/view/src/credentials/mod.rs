//! Recognising credentials in files, and removing them.
//!
//! A credential is recognised by the name of its key, or as the login in a URL.

pub(crate) mod detect;
pub(crate) mod filter;
pub(crate) mod git;
pub(crate) mod lines;
mod placeholder;
pub(crate) mod strip;
pub(crate) mod url;
