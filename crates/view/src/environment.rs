//! A run's environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::credentials::without_logins;
use hardpan_envelope::{Envelope, matches_variable};
use hardpan_host::Host;
use hardpan_host::table::rows;

const ALLOWED: &str = include_str!("../data/environment.txt");

/// These beat a repository's own config too.
const GIT_SETTINGS: [(&str, &str); 9] = [
    // The keys and helpers are outside.
    ("commit.gpgSign", "false"),
    ("tag.gpgSign", "false"),
    ("tag.forceSignAnnotated", "false"),
    ("push.gpgSign", "false"),
    ("credential.helper", ""),
    // These leave a process behind, and repacking would copy the whole history into the stage.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("core.fsmonitor", "false"),
    // The repository's other worktrees are not in the view, so they look deleted.
    ("gc.worktreePruneExpire", "never"),
];

pub(crate) fn for_run(envelope: &Envelope, host: &Host) -> BTreeMap<OsString, OsString> {
    let allowed = rows(ALLOWED).flat_map(|row| row.split(':').next().unwrap_or(row).split(' '));
    let allowed: Vec<_> = allowed.map(str::as_bytes).collect();
    let mut environment: BTreeMap<OsString, OsString> = (host.variables.iter())
        .filter(|(name, _)| allowed.iter().any(|wanted| matches_variable(wanted, name)))
        .map(|(name, value)| (name.clone(), OsString::from_vec(without_logins(value.as_bytes()))))
        .collect();
    let mut set = |name: &str, value: &OsStr| environment.insert(name.into(), value.into());
    set("PWD", host.folder.as_os_str());
    // The cache is another mount, so uv's hard links would fail with a warning each time.
    set("UV_LINK_MODE", "copy".as_ref());
    set("GIT_CONFIG_COUNT", GIT_SETTINGS.len().to_string().as_ref());
    for (number, (key, value)) in GIT_SETTINGS.iter().enumerate() {
        set(&format!("GIT_CONFIG_KEY_{number}"), key.as_ref());
        set(&format!("GIT_CONFIG_VALUE_{number}"), value.as_ref());
    }
    for variable in &envelope.grants.variables {
        match &variable.value {
            Some(value) => _ = environment.insert(variable.name.clone(), value.clone()),
            None => {
                let passed = host
                    .variables
                    .iter()
                    .filter(|(name, _)| matches_variable(variable.name.as_bytes(), name));
                environment.extend(passed.map(|(name, value)| (name.clone(), value.clone())));
            }
        }
    }
    environment.insert("HARDPAN".into(), "1".into());
    environment
}
