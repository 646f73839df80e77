//! The choice between the two floors.

/// How the kernel enforces an envelope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Floor {
    /// With namespaces, Landlock and seccomp.
    #[default]
    Namespaces,
    /// With Landlock and seccomp alone, for a host that has no user namespaces. It keeps fewer
    /// promises.
    Landlock,
}

impl Floor {
    /// Its name, as it is written in a file or after `--floor`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Landlock => "landlock",
        }
    }
}
