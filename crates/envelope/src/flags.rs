//! The last scope: what the caller adds for one command.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use hardpan_host::Host;

use crate::error::Error;
use crate::floor::Floor;
use crate::grants::{Grants, Variable};
use crate::key::{Effect, Key};
use crate::network::HostRule;
use crate::origin::Origin;
use crate::quantities::nonzero;
use crate::restrictions::Restrictions;
use crate::rule::Rule;

/// What the caller adds to the envelope's files for one command. It needs no trust.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Flags {
    /// Entries of `[files]`. A relative path starts from the caller's folder.
    pub files: Vec<(Key, PathBuf)>,
    /// Variables to set, or without a value, to pass on.
    pub variables: Vec<(OsString, Option<OsString>)>,
    /// A time limit. A smaller one in a file still counts.
    pub timeout: Option<Duration>,
    /// A file that grants in place of the workspace's, whose restrictions still count.
    pub envelope: Option<PathBuf>,
    /// The text of such a file, for an envelope that exists only in memory. If `envelope` is set too,
    /// both count.
    pub envelope_text: Option<String>,
    /// Entries of `allow`: hosts that may be reached.
    pub hosts: Vec<String>,
    /// Entries of `publish`: ports of the run that can be reached on the host's loopback.
    pub publish: Vec<u16>,
    /// The floor, in place of the one that the user's or the system's envelope chooses.
    pub floor: Option<Floor>,
    /// The names of profiles to add.
    pub profiles: Vec<String>,
    /// The variables to give a stand-in for, each as `NAME` or `NAME@HOST[:PORT]`.
    pub secrets: Vec<String>,
}

impl Flags {
    /// Whether they add nothing.
    pub fn is_empty(&self) -> bool {
        let names_a_scope = self.replaces_workspace_grants() || !self.profiles.is_empty();
        !names_a_scope && self.floor.is_none() && self.hashed().is_empty()
    }

    /// Whether the caller gives an envelope that grants in place of the workspace's.
    pub fn replaces_workspace_grants(&self) -> bool {
        self.envelope.is_some() || self.envelope_text.is_some()
    }

    /// The rules that the flags make themselves, without the files, profiles and secrets that they name.
    pub(crate) fn validate(&self, host: &Host) -> Result<(Restrictions, Grants), Error> {
        let mut restrictions = Restrictions::default();
        let mut grants = Grants::default();

        for (key, path) in &self.files {
            let origin = Origin::Flag(flag_for(*key));
            match Effect::from(*key) {
                Effect::Grants(key) => {
                    grants.files.push(Rule::parse(key, path, &host.folder, host, origin)?);
                }
                Effect::Restricts(key) => {
                    restrictions.files.push(Rule::parse(key, path, &host.folder, host, origin)?);
                }
            }
        }
        for (name, value) in self.variables.iter().cloned() {
            grants.variables.push(Variable::new(name, value, Origin::Flag("--env"))?);
        }
        for text in &self.hosts {
            grants.hosts.push(HostRule::parse(text, Origin::Flag("--allow-host"))?);
        }
        for &port in &self.publish {
            grants.publish.push((port, Origin::Flag("--publish")));
        }
        if let Some(time) = self.timeout {
            restrictions.time = Some(nonzero(time, Origin::Flag("--timeout"))?);
        }
        Ok((restrictions, grants))
    }

    /// Each flag and its value, for the envelope's hash. A variable's value is left out, since it
    /// may be a secret that could be guessed from the hash.
    pub(crate) fn hashed(&self) -> Vec<(&'static str, Vec<u8>)> {
        let mut hashed = Vec::new();
        for (key, path) in &self.files {
            hashed.push((flag_for(*key), path.as_os_str().as_bytes().to_vec()));
        }
        for (name, _value) in &self.variables {
            hashed.push(("--env", name.as_bytes().to_vec()));
        }
        for text in &self.hosts {
            hashed.push(("--allow-host", text.as_bytes().to_vec()));
        }
        for text in &self.secrets {
            hashed.push(("--secret", text.as_bytes().to_vec()));
        }
        for port in &self.publish {
            hashed.push(("--publish", port.to_string().into_bytes()));
        }
        if let Some(time) = self.timeout {
            hashed.push(("--timeout", time.as_nanos().to_string().into_bytes()));
        }
        hashed
    }
}

/// The flag that adds an entry of this key. Those that only the library can add go by their name there.
fn flag_for(key: Key) -> &'static str {
    match key {
        Key::Read => "--read",
        Key::Stage => "--stage",
        Key::Write => "--write",
        Key::Hide => "--hide",
        Key::Devices => "Key::Devices",
        Key::Sockets => "Key::Sockets",
        Key::Cache => "Key::Cache",
        Key::DenyWrite => "Key::DenyWrite",
        Key::Hold => "Key::Hold",
    }
}
