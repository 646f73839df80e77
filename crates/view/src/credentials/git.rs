//! Git's settings without what is a credential, or could not work in a run.

use bstr::ByteSlice;
use hardpan_git::config::Setting;

use super::filter::Filter;
use super::url::without_logins;

const SSH_PORT: u16 = 22;

/// Git's settings without credentials, signing keys, the helpers that fetch those, and the proxies and
/// ssh servers that a run cannot reach.
pub(crate) fn usable_in_a_run(settings: &[Setting], filter: &Filter) -> Vec<Setting> {
    let mut kept = Vec::new();
    for setting in settings {
        // The subsection can be a URL, as in `[url "https://TOKEN@example.org/"]`.
        let subsection = setting.subsection.as_deref().unwrap_or_default();
        let value = setting.value.as_deref().unwrap_or(b"true");
        // The user names each alias, and its value is a command.
        let is_usable = setting.section == "alias" || filter.keeps(setting.key.as_bytes(), value);
        let is_secret = setting.section == "credential" || without_logins(subsection) != subsection;
        if is_usable && !is_secret && !is_rewrite_to_ssh(setting, filter) {
            let value = setting.value.as_deref().map(without_logins);
            kept.push(Setting { value, ..setting.clone() });
        }
    }
    kept
}

/// Whether a setting sends a web address to an ssh server that the envelope does not allow.
pub(crate) fn is_rewrite_to_ssh(setting: &Setting, filter: &Filter) -> bool {
    if !setting.is("url", "insteadof") && !setting.is("url", "pushinsteadof") {
        return false;
    }
    let from = setting.value.as_deref().unwrap_or_default();
    let to = setting.subsection.as_deref().unwrap_or_default();
    let is_ssh = match to.split_once_str("://") {
        Some((scheme, _)) => scheme.contains_str("ssh"),
        // `host:path`, unless a slash before the colon makes it a local path.
        None => to.split_once_str(":").is_some_and(|(host, _)| !host.contains(&b'/')),
    };
    let is_from_web = from.starts_with(b"https://") || from.starts_with(b"http://");
    is_ssh && is_from_web && !filter.reaches(to, Some(SSH_PORT))
}
