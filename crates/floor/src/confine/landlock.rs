//! The Landlock ruleset. On one floor it is all that guards the files, and on the other it stands
//! behind the mounts.
//!
//! An inherited descriptor can be reopened through `/proc/self/fd` on the host's own mount, where no
//! read-only flag of the view applies. Landlock judges that path too, and finds no rule on it.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, RulesetStatus, Scope, make_bitflags,
};
use rustix::fs::{FileType, OFlags, fcntl_getfl, fstat};

use crate::error::{Error, Step};
use crate::stdio::StandardStream;
use crate::sys;

const STEP: &str = "apply Landlock's rules";

/// The newest version whose rights have been reviewed.
const NEWEST: ABI = ABI::V9;
/// The oldest version that will do. Version 1 forbids every rename between folders, which breaks compilers.
const OLDEST: u8 = 2;
/// From this version on, a socket made outside the run cannot be reached by its path.
pub(crate) const ABI_FOR_SOCKETS: u8 = 9;

/// The version of Landlock that a [`Ruleset`] will enforce.
pub(crate) fn abi() -> Result<u8, Error> {
    let kernels = sys::landlock::abi();
    if kernels < OLDEST {
        return Err(Error::NoLandlock);
    }
    // The rights of a newer version are not handled, so it enforces no more than this one.
    Ok(kernels.min(NEWEST as u8))
}

/// Allows access to an open file or folder, and to everything below it.
pub(crate) struct Rule {
    pub(crate) beneath: OwnedFd,
    pub(crate) rights: Rights,
}

/// What a [`Rule`] allows.
#[derive(Clone, Copy)]
pub(crate) enum Rights {
    /// Reading files and folders, and executing.
    Read,
    /// Reading only the names in folders.
    List,
    /// Writing to and controlling what exists, as for a device.
    WriteExisting,
    /// All of `Read` and `WriteExisting`.
    ReadAndWriteExisting,
    /// Connecting to a socket that was made outside.
    Connect,
    /// Writing, creating, renaming and removing.
    Write,
    /// All of `Read` and `Write`.
    ReadAndWrite,
}

impl Rights {
    fn bits(self) -> BitFlags<AccessFs> {
        match self {
            Self::Read => AccessFs::from_read(NEWEST),
            Self::List => AccessFs::ReadDir.into(),
            Self::WriteExisting => make_bitflags!(AccessFs::{WriteFile | Truncate | IoctlDev}),
            Self::ReadAndWriteExisting => Self::Read.bits() | Self::WriteExisting.bits(),
            Self::Connect => AccessFs::ResolveUnix | AccessFs::ReadFile,
            Self::Write => {
                // The run's own sockets need no right, so `ResolveUnix` would only open the host's.
                let withheld = make_bitflags!(AccessFs::{MakeBlock | ResolveUnix | IoctlDev});
                AccessFs::from_write(NEWEST) & !withheld
            }
            Self::ReadAndWrite => Self::Read.bits() | Self::Write.bits(),
        }
    }
}

/// A ruleset that the kernel holds, and that is not enforced yet.
pub(crate) struct Ruleset(RulesetCreated);

impl Ruleset {
    /// Makes a ruleset that denies all but what `rules` allow, and reopening the standard streams.
    /// It also keeps signals and abstract sockets within the sandbox.
    ///
    /// A right that this kernel's Landlock does not know is left out, and so is not restricted.
    pub(crate) fn new(rules: &[Rule]) -> Result<Self, Error> {
        create(rules).map(Self).map_err(to_io_error).step(STEP)
    }

    pub(crate) fn try_clone(&self) -> Result<Self, Error> {
        self.0.try_clone().map(Self).step(STEP)
    }

    /// Restricts this thread, and all that it starts from now on.
    pub(crate) fn enforce(self) -> Result<(), Error> {
        let status = self.0.restrict_self().map_err(to_io_error).step(STEP)?;
        match status.ruleset {
            // "Partially" means that the kernel is older than `NEWEST`.
            RulesetStatus::FullyEnforced | RulesetStatus::PartiallyEnforced => Ok(()),
            RulesetStatus::NotEnforced => Err(Error::NoLandlock),
        }
    }
}

fn create(rules: &[Rule]) -> Result<RulesetCreated, RulesetError> {
    // Landlock denies only the rights that a ruleset says it handles, so this one handles them all.
    let mut ruleset = landlock::Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?
        .create()?;
    for rule in rules {
        // The kernel refuses a folder's rights on a file. The `landlock` crate leaves those out.
        ruleset = ruleset.add_rule(PathBeneath::new(&rule.beneath, rule.rights.bits()))?;
    }

    for stream in StandardStream::ALL {
        if let Some(rights) = rights_to_reopen(stream.as_fd()) {
            // This fails only for files in kernel memory, such as pipes, which Landlock does not restrict.
            let _ = (&mut ruleset).add_rule(PathBeneath::new(stream, rights));
        }
    }
    Ok(ruleset)
}

/// The rights that let `/dev/stdout` and the like reopen a redirected file, for what it is open for
/// already. A stream that cannot be looked at gets none.
fn rights_to_reopen(stream: BorrowedFd) -> Option<BitFlags<AccessFs>> {
    let file_type = FileType::from_raw_mode(fstat(stream).ok()?.st_mode);
    if !file_type.is_file() && !file_type.is_fifo() {
        return None;
    }

    let read = BitFlags::from(AccessFs::ReadFile);
    // A shell's `> /dev/stdout` opens with O_TRUNC.
    let write = AccessFs::WriteFile | AccessFs::Truncate;
    match fcntl_getfl(stream).ok()? & OFlags::RWMODE {
        OFlags::RDONLY => Some(read),
        OFlags::WRONLY => Some(write),
        OFlags::RDWR => Some(read | write),
        // Linux has a fourth access mode, which allows neither reading nor writing.
        _ => None,
    }
}

fn to_io_error(error: RulesetError) -> io::Error {
    io::Error::from_raw_os_error(*landlock::Errno::from(error))
}
