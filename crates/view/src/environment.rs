//! A run's environment: the host's variables on an allow-list, hardpan's own, and the envelope's.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use hardpan_envelope::{Envelope, is_secret_name, matches_variable};
use hardpan_host::Host;
use hardpan_host::table::rows;
use hardpan_sources::Workspace;

use crate::credentials::filter::is_proxy_key;
use crate::credentials::url::without_logins;
use crate::git_hook;

const ALLOW_LIST: &str = include_str!("../data/environment.txt");

type Variables = BTreeMap<OsString, OsString>;

/// The whole environment of a run. Each step overrides the ones before it.
pub(crate) fn for_run(envelope: &Envelope, host: &Host, workspace: &Workspace) -> Variables {
    let mut variables = allowed_from_host(host);
    variables.extend(git_hook::index_variable(host, workspace));
    add_tool_settings(&mut variables, host);
    add_granted(&mut variables, envelope, host);
    // The real value must not be here even for a moment. A run puts the stand-in in its place.
    for secret in &envelope.grants.secrets {
        variables.insert(secret.name.clone().into(), OsString::new());
    }
    variables.insert("HARDPAN".into(), "1".into());
    variables
}

/// The host's variables that `data/environment.txt` lists, without the logins in their URLs.
fn allowed_from_host(host: &Host) -> Variables {
    let mut patterns = Vec::new();
    for row in rows(ALLOW_LIST) {
        let (names, _reason) = row.split_once(':').unwrap_or((row, ""));
        patterns.extend(names.split(' ').map(str::as_bytes));
    }

    let mut variables = Variables::new();
    for (name, value) in &host.variables {
        if patterns.iter().any(|pattern| matches_variable(pattern, name)) && !is_withheld(name) {
            variables.insert(name.clone(), OsString::from_vec(without_logins(value.as_bytes())));
        }
    }
    variables
}

/// Whether a variable that the list has by the start of its name is a credential or a proxy.
fn is_withheld(name: &OsStr) -> bool {
    let name = name.as_bytes().to_ascii_lowercase();
    let Some(setting) = name.strip_prefix(b"npm_config_") else { return false };
    is_secret_name(setting) || is_proxy_key(setting)
}

fn add_tool_settings(variables: &mut Variables, host: &Host) {
    variables.insert("PWD".into(), host.folder.clone().into());
    // The cache is another mount, so uv's hard links would fail (EXDEV), with a warning each time.
    variables.insert("UV_LINK_MODE".into(), "copy".into());
}

/// Adds `[env]`. What the user passes on by name goes in as it is, with any login.
fn add_granted(variables: &mut Variables, envelope: &Envelope, host: &Host) {
    for granted in &envelope.grants.variables {
        if let Some(value) = &granted.value {
            variables.insert(granted.name.clone(), value.clone());
            continue;
        }
        for (name, value) in &host.variables {
            if matches_variable(granted.name.as_bytes(), name) {
                variables.insert(name.clone(), value.clone());
            }
        }
    }
}
