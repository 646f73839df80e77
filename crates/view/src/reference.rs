//! One reference of a view: a path that something in it leads to. `references/` finds them.

use std::fmt;
use std::path::PathBuf;

use hardpan_envelope::Origin;

/// A path outside the view that something in it leads to.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reference {
    /// The file or folder, with symlinks resolved.
    pub path: PathBuf,
    /// What it is to whoever follows the reference.
    pub kind: ReferenceKind,
    /// What led to it, first to last: a variable, written as `$NAME`, and then files and symlinks.
    pub chain: Vec<PathBuf>,
    /// Why a run does not get it. If this is `None`, a run can read it.
    pub withheld: Option<Withheld>,
}

/// What a [`Reference`] leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReferenceKind {
    /// A program, or the package that it is part of.
    Program,
    /// The interpreter of a script or of a virtual environment.
    Interpreter,
    /// What a variable names.
    Variable,
    /// What a tool's settings name, such as a bundle of certificates.
    Setting,
    /// A config file that git includes.
    GitInclude,
    /// The objects that a repository borrows from another.
    BorrowedObjects,
    /// A hook of git's or of an agent's, or something that one needs in order to run.
    Hook,
    /// A skill, command or rule that is linked into an agent's folder, or a file that one imports.
    Instructions,
}

impl ReferenceKind {
    /// The kind in a few words, such as "a hook".
    pub const fn description(self) -> &'static str {
        match self {
            Self::Program => "a program that is named or linked to",
            Self::Interpreter => "an interpreter",
            Self::Variable => "a variable names it",
            Self::Setting => "a setting names it",
            Self::GitInclude => "git's config includes it",
            Self::BorrowedObjects => "the repository borrows these objects",
            Self::Hook => "a hook needs it",
            Self::Instructions => "an agent's instructions lead to it",
        }
    }

    /// Whether its reader goes on without it in silence, so that a run has to say what is missing.
    pub const fn is_skipped_silently(self) -> bool {
        match self {
            Self::Hook | Self::GitInclude | Self::Instructions => true,
            Self::Program | Self::Interpreter | Self::Variable => false,
            Self::Setting | Self::BorrowedObjects => false,
        }
    }
}

/// Why a [`Reference`] is not followed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Withheld {
    /// The chain goes through this file or symlink, which a run or a cloned repository could have made.
    Untrusted(PathBuf),
    /// The `hide` rule that was written here covers it.
    Hidden(Origin),
    /// It is a known secret, which holds this.
    Secret(&'static str),
    /// Its content looks like a credential.
    Credential,
    /// A hook names it, and it is no code. The hook may need it, or be there to guard it.
    MayBeGuarded,
    /// It is a folder that holds much else, such as home.
    TooWide,
    /// It is not what it should be, such as a config file that git could not parse.
    Invalid,
    /// The view has as many references as it may.
    TooMany,
}

impl Withheld {
    /// Whether a `read` grant for the path would show it.
    pub fn yields_to_a_grant(&self) -> bool {
        !matches!(self, Self::Hidden(_))
    }
}

impl fmt::Display for Withheld {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Untrusted(path) => {
                write!(out, "a run or a cloned repository could have made {}", path.display())
            }
            Self::Hidden(origin) => write!(out, "`hide` at {origin} covers it"),
            Self::Secret(holds) => write!(out, "it has secrets: {holds}"),
            Self::Credential => write!(out, "it seems to hold a credential"),
            Self::MayBeGuarded => {
                write!(out, "hardpan cannot tell whether the hook reads or guards it")
            }
            Self::TooWide => write!(out, "it holds too much else"),
            Self::Invalid => write!(out, "it cannot be read as what it should be"),
            Self::TooMany => write!(out, "there are too many references to follow"),
        }
    }
}
