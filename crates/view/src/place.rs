//! One entry of a view: what a run finds at a path, and the rule that put it there.

use std::path::PathBuf;

use hardpan_envelope::Origin;

/// What a run finds at a path and below it, and why. A place further down overrides it.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// What a run finds there.
    pub access: Access,
    /// The rule that decided it.
    pub origin: Origin,
}

/// What a run finds at a [`Place`].
#[derive(Clone, Debug, PartialEq)]
pub enum Access {
    /// Nothing but read-only folders that lead to other places.
    Absent,
    /// An empty writable folder of the run's own.
    Private {
        /// The folder's permission bits.
        mode: u32,
    },
    /// The host's system files, read-only.
    System,
    /// The host's files, read-only.
    Read,
    /// The host's files, with writes going to the stage.
    Stage,
    /// The host's files, with writes going to the cache layer.
    Cache,
    /// The host's files, with writes dropped after the run.
    Scratch,
    /// The host's files, with writes live at once.
    Write,
    /// An agent's history on the host, with writes live at once. Unlike under [`Access::Write`],
    /// nothing here is taken for a permission source.
    History,
    /// A Unix socket of the host's.
    Socket,
    /// A device node of the host's.
    Device,
    /// The run's own `/proc`, `/sys` or `/dev/pts`.
    Kernel,
    /// A mask over the host's file or folder, which fails to open.
    Hidden,
    /// What the enclosing place shows here, but read-only. In a stage, that includes staged content.
    WriteProtected,
    /// What the enclosing place shows here, except that this folder or symlink cannot be renamed or
    /// removed. The kernel refuses both for a mount point, with EBUSY.
    Pinned,
    /// A file with this content, in place of the host's.
    Settings(Vec<u8>),
    /// A symlink with this target.
    Link(PathBuf),
}

// A `Pinned` place has the access of the place that encloses it. `View::place_of` skips pins, so these
// methods are never asked about one on the way to a verdict.
impl Access {
    /// Whether a run can write to what it sees of the host's files, wherever the writes go.
    pub fn takes_writes(&self) -> bool {
        match self {
            Self::Stage | Self::Cache | Self::Scratch | Self::Write | Self::History => true,
            Self::System | Self::Read | Self::WriteProtected | Self::Hidden | Self::Pinned => false,
            Self::Absent | Self::Private { .. } | Self::Settings(_) | Self::Link(_) => false,
            Self::Socket | Self::Device | Self::Kernel => false,
        }
    }

    /// Whether a run's writes change the host's files at once.
    pub(crate) fn writes_live(&self) -> bool {
        match self {
            Self::Write | Self::History => true,
            Self::Stage | Self::Cache | Self::Scratch => false,
            Self::System | Self::Read | Self::WriteProtected | Self::Hidden | Self::Pinned => false,
            Self::Absent | Self::Private { .. } | Self::Settings(_) | Self::Link(_) => false,
            Self::Socket | Self::Device | Self::Kernel => false,
        }
    }

    /// Whether the host's files can be read here.
    pub fn shows_host(&self) -> bool {
        match self {
            Self::Stage | Self::Cache | Self::Scratch | Self::Write | Self::History => true,
            Self::System | Self::Read | Self::WriteProtected => true,
            Self::Hidden | Self::Pinned => false,
            Self::Absent | Self::Private { .. } | Self::Settings(_) | Self::Link(_) => false,
            Self::Socket | Self::Device | Self::Kernel => false,
        }
    }

    /// Whether this is a folder in the run's own memory. It shows nothing of the host's, and a symlink
    /// or mount point can be made in it without writing to the host.
    pub(crate) fn is_synthetic(&self) -> bool {
        matches!(self, Self::Absent | Self::Private { .. })
    }
}
