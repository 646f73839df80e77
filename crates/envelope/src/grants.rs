//! Everything in an envelope that gives a run or a call more than the defaults.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use hardpan_host::Host;

use crate::error::Error;
use crate::key::Grant;
use crate::network::HostRule;
use crate::origin::Origin;
use crate::parts::PartEntry;
use crate::profile::Profile;
use crate::redirect::Redirect;
use crate::replacement::Replacement;
use crate::rule::Rule;
use crate::secrets::Secret;
use crate::server_request::ServerRequest;
use crate::tools::Declaration;

/// What an envelope allows. Only a scope that the user has written or trusted adds to this.
///
/// Each list has the weakest scope first.
#[derive(Clone, Debug, Default)]
pub struct Grants {
    /// `read`, `stage`, `write`, `cache`, `devices` and `sockets`.
    pub files: Vec<Rule<Grant>>,
    /// The `optional` entries of those keys whose paths do not exist. They grant nothing.
    pub absent: Vec<Rule<Grant>>,
    /// `ignore`: the globs that are treated like git's ignore rules.
    pub ignored: Vec<Rule<()>>,
    /// `replace`. Of two for one path, the later counts.
    pub replacements: Vec<Replacement>,
    /// `[secrets]`, with one entry for each name.
    pub secrets: Vec<Secret>,
    /// `[env]`.
    pub variables: Vec<Variable>,
    /// `allow`: the hosts that may be reached.
    pub hosts: Vec<HostRule>,
    /// `publish`: the run's ports that can be reached on the host's loopback.
    pub publish: Vec<(u16, Origin)>,
    /// What the profiles say of their agents.
    pub profiles: Vec<Profile>,
    /// `allowed_state_paths`.
    pub state_paths: Vec<StatePath>,
    /// `server_requests`: what a server behind the gateway may ask of the client.
    pub server_requests: Vec<(ServerRequest, Origin)>,
    /// `[tools]`.
    pub tools: Vec<Declaration>,
    /// `[parts]`.
    pub parts: Vec<PartEntry>,
    /// Single paths that are granted whether or not they exist. No file has these: a call or a gate
    /// adds them.
    pub redirects: Vec<Redirect>,
}

impl Grants {
    /// Adds a stronger scope's grants to these.
    pub(crate) fn merge(&mut self, other: Self) {
        // With no `..`, a new field cannot be forgotten here.
        let Self {
            files,
            absent,
            ignored,
            replacements,
            secrets,
            variables,
            hosts,
            publish,
            profiles,
            state_paths,
            server_requests,
            tools,
            parts,
            redirects,
        } = other;
        self.files.extend(files);
        self.absent.extend(absent);
        self.ignored.extend(ignored);
        self.replacements.extend(replacements);
        // A secret is replaced whole, so that no scope sends another's value to hosts of its own.
        self.secrets.retain(|known| !secrets.iter().any(|secret| secret.name == known.name));
        self.secrets.extend(secrets);
        self.variables.extend(variables);
        self.hosts.extend(hosts);
        self.publish.extend(publish);
        self.profiles.extend(profiles);
        self.state_paths.extend(state_paths);
        self.server_requests.extend(server_requests);
        self.tools.extend(tools);
        self.parts.extend(parts);
        self.redirects.extend(redirects);
    }

    /// Whether a run has a stand-in in the variable with this name, whatever else would set that.
    pub fn has_secret(&self, name: &OsStr) -> bool {
        self.secrets.iter().any(|secret| name == secret.name.as_str())
    }

    /// The host's variables that are passed on by name, each with where that was written.
    pub fn passed<'a>(&'a self, host: &'a Host) -> Vec<(&'a OsString, &'a Origin)> {
        let mut passed = Vec::new();
        for variable in self.variables.iter().filter(|variable| variable.value.is_none()) {
            for name in host.variables.keys() {
                if matches_variable(variable.name.as_bytes(), name) && !self.has_secret(name) {
                    passed.push((name, &variable.origin));
                }
            }
        }
        passed
    }
}

/// One entry of `[env]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// Its name. If it is passed on, the name may end in `*`.
    pub name: OsString,
    /// The value to set, or `None` to pass on the host's.
    pub value: Option<OsString>,
    /// Where it was written.
    pub origin: Origin,
}

impl Variable {
    /// Refuses a name or a value that `execve` could not pass on.
    pub(crate) fn new(
        name: OsString,
        value: Option<OsString>,
        origin: Origin,
    ) -> Result<Self, Error> {
        if name.is_empty() || name.as_bytes().iter().any(|byte| b"=\0".contains(byte)) {
            let message = format!("`{}` is not a variable's name", name.display());
            let hint = "a name is not empty, and has no `=` in it";
            return Err(Error::new(message, hint).at(&origin));
        }
        if value.as_ref().is_some_and(|value| value.as_bytes().contains(&0)) {
            let message = format!("the value of {} holds a NUL character", name.display());
            return Err(Error::new(message, "remove it").at(&origin));
        }
        Ok(Self { name, value, origin })
    }
}

/// Whether `pattern`, which is a name or the start of one and a `*`, matches a variable's `name`.
pub fn matches_variable(pattern: &[u8], name: &OsStr) -> bool {
    match pattern.strip_suffix(b"*") {
        Some(start) => name.as_bytes().starts_with(start),
        None => name.as_bytes() == pattern,
    }
}

/// One entry of `allowed_state_paths`: a path that a tool may keep its state in.
#[derive(Clone, Debug)]
pub struct StatePath {
    /// The entry as it was written.
    pub written: String,
    /// The absolute path, with symlinks not yet followed.
    pub path: PathBuf,
    /// Where it was written.
    pub origin: Origin,
}
