//! Staged files that should not go live without their repository.

/// A staged file that should not go live without its repository.
#[derive(Clone, Debug)]
pub(crate) struct DependentFile {
    pub(crate) item: usize,
    /// As a clause.
    pub(crate) reason: String,
    pub(crate) stays_staged: StaysStaged,
}

/// When a tied file stays staged with its repository.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum StaysStaged {
    /// It has conflict markers.
    Always,
    /// Git wrote it, from a commit or for a stash, or a stash has what it replaces.
    UnlessNamed,
    /// It is the run's own work, which would be in the way of resolving the repository's conflict.
    InConflict,
}
