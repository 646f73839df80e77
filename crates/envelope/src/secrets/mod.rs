//! `[secrets]` and `--secret`: the variables for which a run has a stand-in.
//!
//! This says only where a value comes from and where it may go. No value is read here.

pub(crate) mod declare;
mod known;

use std::path::PathBuf;
use std::time::Duration;

pub use self::known::{is_known_secret, known_prefix};
use crate::network::{HostName, HostRule};
use crate::origin::Origin;

/// One secret.
#[derive(Clone, Debug, PartialEq)]
pub struct Secret {
    /// The variable that has its stand-in.
    pub name: String,
    /// The hosts that may get its value. They are allowed too.
    pub hosts: Vec<HostRule>,
    /// The headers in which its stand-in is swapped.
    pub headers: Vec<String>,
    /// Where its value comes from.
    pub source: SecretSource,
    /// How long a value is used before it is fetched again.
    pub lifetime: Option<Duration>,
    /// Where it was declared.
    pub origin: Origin,
}

/// Where a secret's value comes from, outside the run.
#[derive(Clone, Debug, PartialEq)]
pub enum SecretSource {
    /// The caller's variable of the secret's name.
    Variable,
    /// The content of this file.
    File(PathBuf),
    /// What this command prints.
    Command(SecretCommand),
}

/// A command that prints a secret.
#[derive(Clone, Debug, PartialEq)]
pub struct SecretCommand {
    /// Its program and arguments.
    pub words: Vec<String>,
    /// The folder that it starts in.
    pub folder: PathBuf,
}

impl Secret {
    /// Whether a request that names this host and port may get the value.
    pub fn is_for(&self, host: &HostName, port: u16) -> bool {
        self.hosts.iter().any(|rule| rule.names(host) && rule.ports().contains(&port))
    }

    /// Whether a connection to this host and port could carry such a request.
    pub fn concerns(&self, host: &HostName, port: u16) -> bool {
        self.hosts.iter().any(|rule| rule.shares_a_server(host) && rule.ports().contains(&port))
    }

    /// Its key, as a denial or a receipt names it.
    pub fn rule(&self) -> String {
        format!("secrets.{}", self.name)
    }
}
