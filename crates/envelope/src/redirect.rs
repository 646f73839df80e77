//! Single paths that a call or a gate grants, such as a tool's state file.

use std::path::PathBuf;

use crate::origin::Origin;

/// A path that is granted whether or not it exists.
#[derive(Clone, Debug)]
pub struct Redirect {
    /// The absolute path.
    pub path: PathBuf,
    /// What the run may do with it.
    pub access: RedirectAccess,
    /// Whether the rest of its own folder can be read too, unless that is home or holds secrets.
    pub shows_neighbours: bool,
    /// Where it was asked for.
    pub origin: Origin,
}

/// What a run may do with a [`Redirect`]'s path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RedirectAccess {
    /// Read it.
    Read,
    /// Write it, with the writes staged.
    Stage,
    /// Write the live file.
    Write,
}

impl Redirect {
    /// Stages this path alone.
    pub fn staged(path: PathBuf, origin: &Origin) -> Self {
        let access = RedirectAccess::Stage;
        Self { path, access, shows_neighbours: false, origin: origin.clone() }
    }
}
