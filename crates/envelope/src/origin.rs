//! Where a rule was written. Every verdict and refusal names one of these.

use std::fmt;
use std::path::PathBuf;

/// Where something in the envelope comes from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Origin {
    /// It is built in, for this reason.
    BuiltIn(&'static str),
    /// A line of a file.
    File(Line),
    /// The flag with this name.
    Flag(&'static str),
    /// Somewhere outside the run that this process is in, as the broker there has put it.
    Outside(String),
}

/// The scopes of an envelope, the weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// hardpan's own defaults.
    BuiltIn,
    /// `/etc/hardpan/hardpan.toml`.
    System,
    /// `$XDG_CONFIG_HOME/hardpan/hardpan.toml`.
    User,
    /// A file in a folder above the workspace, which can only narrow.
    Above,
    /// The workspace's own file.
    Workspace,
    /// The file given as `--envelope`.
    Named,
    /// A profile.
    Profile,
    /// The command line.
    Flags,
}

impl Scope {
    /// Its name, in a word or two.
    pub fn name(self) -> &'static str {
        match self {
            Self::BuiltIn => "built-in",
            Self::System => "system",
            Self::User => "user",
            Self::Above => "parent folder",
            Self::Workspace => "workspace",
            Self::Named => "named envelope",
            Self::Profile => "profile",
            Self::Flags => "flags",
        }
    }
}

impl Line {
    /// A line that is known only by its file and number.
    pub fn numbered(file: PathBuf, scope: Scope, number: usize) -> Self {
        Self { file, scope, number, text: String::new() }
    }
}

impl Origin {
    /// Whether it is hardpan's own, and not something that the user has written or chosen.
    pub fn is_built_in(&self) -> bool {
        matches!(self, Self::BuiltIn(_))
    }

    /// The scope that it belongs to.
    pub fn scope(&self) -> Scope {
        match self {
            Self::BuiltIn(_) | Self::Outside(_) => Scope::BuiltIn,
            Self::File(line) => line.scope,
            Self::Flag(_) => Scope::Flags,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::BuiltIn(reason) => write!(out, "built in: {reason}"),
            Self::File(line) => write!(out, "{}:{}", line.file.display(), line.number),
            Self::Flag(flag) => write!(out, "{flag}"),
            Self::Outside(place) => write!(out, "{place}"),
        }
    }
}

/// A line of an envelope's file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Line {
    /// The file.
    pub file: PathBuf,
    /// The file's scope.
    pub scope: Scope,
    /// The line's number, counted from 1.
    pub number: usize,
    /// The text of the line, cut short if it is long.
    pub text: String,
}
