//! Who the user is to git, and which pager git would start for them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use hardpan_host::Host;

use crate::config::{self, Setting};
use crate::{Repository, settings_in_effect};

/// The author and the committer of a new commit, each as `Name <address>`.
pub struct Identities {
    pub(crate) author: String,
    pub(crate) committer: String,
}

/// Reads the identities from git's variables and settings. Returns `None` if those lack a name or an address.
pub fn identities(host: &Host, repository: Option<&Repository>) -> Option<Identities> {
    let settings = settings(host, repository);
    let identity = |role: &str| {
        let field = |key: &str| {
            let variable = format!("GIT_{role}_{key}").to_uppercase();
            let from_variable = host.variable(&variable).map(OsStr::as_bytes);
            let from_settings =
                config::last(&settings, role, key).or(config::last(&settings, "user", key));
            let fallback = host.variable("EMAIL").filter(|_| key == "email").map(OsStr::as_bytes);
            let value = String::from_utf8_lossy(from_variable.or(from_settings).or(fallback)?);
            // These would end the field early, and git drops them too.
            Some(value.replace(['<', '>', '\n', '\0'], "").trim().to_owned())
        };
        let name = field("name").filter(|name| !name.is_empty())?;
        Some(format!("{name} <{}>", field("email")?))
    };
    Some(Identities { author: identity("author")?, committer: identity("committer")? })
}

/// Returns the shell command that git would page the output of its `command` with, if a variable or a live setting names one.
/// An empty one means that there is to be no pager.
pub fn pager(host: &Host, repository: Option<&Repository>, command: &str) -> Option<OsString> {
    let settings = settings(host, repository);
    // This is either a switch or a command.
    let for_command = config::last(&settings, "pager", command).map(<[u8]>::to_ascii_lowercase);
    let for_command = match for_command.as_deref() {
        Some(b"false" | b"no" | b"off" | b"0" | b"") => return Some(OsString::new()),
        Some(b"true" | b"yes" | b"on" | b"1") | None => None,
        Some(_) => config::last(&settings, "pager", command),
    };
    let from_settings =
        for_command.or(config::last(&settings, "core", "pager")).map(OsStr::from_bytes);
    let variable = |name: &str| host.variables.get(OsStr::new(name)).map(OsString::as_os_str);
    variable("GIT_PAGER").or(from_settings).or(variable("PAGER")).map(OsStr::to_owned)
}

/// Settings that cannot be read name nobody and nothing.
fn settings(host: &Host, repository: Option<&Repository>) -> Vec<Setting> {
    let in_effect = settings_in_effect(host, repository).unwrap_or_default();
    in_effect.into_iter().map(|found| found.setting).collect()
}
