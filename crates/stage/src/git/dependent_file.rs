//! Describes a staged file that should not go live without its repository.

/// A staged file that makes no sense without its repository's staged state, such as one with the
/// conflict markers of a merge that only the staged repository is in.
#[derive(Clone, Debug)]
pub(crate) struct DependentFile {
    /// The file's place among the review's items.
    pub(crate) item: usize,
    /// Why it depends on the repository, as a clause for a message.
    pub(crate) reason: String,
    pub(crate) stays_staged: StaysStaged,
}

/// When a dependent file stays staged, if its repository does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum StaysStaged {
    /// In any case, because it has conflict markers.
    Always,
    /// Unless the user names it. Git wrote it, from a commit or for a stash, or a stash has what it
    /// replaces.
    UnlessNamed,
    /// Only if the repository is in conflict. It is the run's own work, which would be in the way of
    /// resolving that.
    InConflict,
}
