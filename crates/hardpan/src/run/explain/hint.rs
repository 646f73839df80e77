//! One piece of advice on what a run was not given.

/// The warning for a grant that reaches a program on the host.
pub(super) const RUNS_OUTSIDE: &str = "whatever listens there runs outside the sandbox";

/// Something that a run tried, and that its envelope denied. It is a hint, and decides nothing.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hint {
    /// The path or host, as it could be written in the workspace's envelope.
    pub subject: String,
    /// What happened, such as "could not read ../lib".
    pub what: String,
    /// The flag or line that would allow it, unless a rule forbids that.
    pub fix: Option<String>,
    /// Why to think twice before allowing it, or why it cannot be allowed.
    pub warning: Option<String>,
}
