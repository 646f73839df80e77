//! The keys that name paths. Each one is either a grant or a restriction.

/// A key of `[files]`, or `sockets`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Key {
    /// A device node, or a folder of them.
    Devices,
    /// A Unix socket. This one is written under `[network]`.
    Sockets,
    /// Read-only.
    Read,
    /// Writable, kept for later runs, never adopted.
    Cache,
    /// Writable, with the writes staged.
    Stage,
    /// Writable, live at once.
    Write,
    /// Fails to open.
    Hide,
    /// Read-only under any grant, and never adopted.
    DenyWrite,
    /// Adopted only when named.
    Hold,
}

impl Key {
    /// The key, as it is written in a file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Devices => "devices",
            Self::Sockets => "sockets",
            Self::Read => "read",
            Self::Cache => "cache",
            Self::Stage => "stage",
            Self::Write => "write",
            Self::Hide => "hide",
            Self::DenyWrite => "deny_write",
            Self::Hold => "hold",
        }
    }

    /// Whether it gives access, rather than narrowing it.
    pub fn grants(self) -> bool {
        matches!(Effect::from(self), Effect::Grants(_))
    }
}

/// What a key does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It gives access, so only a trusted scope can use it.
    Grants(Grant),
    /// It takes access away, so any file can use it.
    Restricts(Restriction),
}

impl From<Key> for Effect {
    fn from(key: Key) -> Self {
        match key {
            Key::Devices => Self::Grants(Grant::Devices),
            Key::Sockets => Self::Grants(Grant::Sockets),
            Key::Read => Self::Grants(Grant::Read),
            Key::Cache => Self::Grants(Grant::Cache),
            Key::Stage => Self::Grants(Grant::Stage),
            Key::Write => Self::Grants(Grant::Write),
            Key::Hide => Self::Restricts(Restriction::Hide),
            Key::DenyWrite => Self::Restricts(Restriction::DenyWrite),
            Key::Hold => Self::Restricts(Restriction::Hold),
        }
    }
}

/// A key that gives access to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grant {
    /// A device node, or a folder of them.
    Devices,
    /// A Unix socket.
    Sockets,
    /// Read-only.
    Read,
    /// Writable, kept for later runs, never adopted.
    Cache,
    /// Writable, with the writes staged.
    Stage,
    /// Writable, live at once.
    Write,
}

impl Grant {
    /// The key, as it is written in a file.
    pub fn name(self) -> &'static str {
        let key = match self {
            Self::Devices => Key::Devices,
            Self::Sockets => Key::Sockets,
            Self::Read => Key::Read,
            Self::Cache => Key::Cache,
            Self::Stage => Key::Stage,
            Self::Write => Key::Write,
        };
        key.name()
    }

    /// How much it allows. Of several grants for one path, the widest counts.
    pub fn width(self) -> u8 {
        match self {
            Self::Devices => 0,
            Self::Sockets => 1,
            Self::Read => 2,
            Self::Cache => 3,
            Self::Stage => 4,
            Self::Write => 5,
        }
    }
}

/// A key that takes access to a path away, whatever grants it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restriction {
    /// The path fails to open.
    Hide,
    /// The path is read-only, and a change to it is never adopted.
    DenyWrite,
    /// A change to the path is adopted only when it is named.
    Hold,
    /// The path is a state path that only a guarded call may change. This one is written under `[calls]`.
    Reserved,
}

impl Restriction {
    /// The key, as it is written in a file.
    pub fn name(self) -> &'static str {
        let key = match self {
            Self::Hide => Key::Hide,
            Self::DenyWrite => Key::DenyWrite,
            Self::Hold => Key::Hold,
            Self::Reserved => return "reserved",
        };
        key.name()
    }

    /// The key with its table, as a denial names it.
    pub fn rule(self) -> String {
        match self {
            Self::Hide | Self::DenyWrite | Self::Hold => format!("files.{}", self.name()),
            Self::Reserved => format!("calls.{}", self.name()),
        }
    }
}
