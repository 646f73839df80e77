//! Making secrets from a file's tables and from flags, and refusing the mistakes in them.

use std::path::Path;

use hardpan_host::Host;
use serde::Deserialize;
use toml::Spanned;

use super::{Secret, SecretCommand, SecretSource, known};
use crate::document::Document;
use crate::error::Error;
use crate::network::HostRule;
use crate::origin::{Origin, Scope};
use crate::quantities::duration;
use crate::rule::Rule;

const DEFAULT_HEADER: &str = "Authorization";
const FLAG: Origin = Origin::Flag("--secret");
/// These say where a request goes and where it ends, so the relay has to leave them as they are.
const FRAMING_HEADERS: [&str; 5] =
    ["host", "content-length", "transfer-encoding", "connection", "upgrade"];
/// Each answer from a secret's host is searched for every secret.
const MOST_SECRETS: usize = 64;

/// `[secrets.NAME]`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct SecretTable {
    hosts: Option<Vec<Spanned<String>>>,
    header: Option<Spanned<String>>,
    command: Option<Spanned<Vec<String>>>,
    file: Option<Spanned<String>>,
    lifetime: Option<Spanned<String>>,
}

impl SecretTable {
    pub(crate) fn declare<T>(
        &self,
        name: &Spanned<String>,
        document: &Document<T>,
        base: &Path,
        host: &Host,
    ) -> Result<Secret, Error> {
        let origin = document.origin(&name.span());
        let mut secret = with_defaults(name.get_ref(), origin)?;

        if let Some(hosts) = &self.hosts {
            let rule = |text: &Spanned<String>| {
                host_for_secret(text.get_ref(), document.origin(&text.span()))
            };
            secret.hosts = hosts.iter().map(rule).collect::<Result<_, _>>()?;
        }
        if secret.hosts.is_empty() {
            let message = format!("the secret {name} has no hosts");
            let hint = "add those that may get it, as in `hosts = [\"api.example.com\"]`";
            return Err(Error::new(message, hint).at(&secret.origin));
        }
        if let Some(header) = &self.header {
            check_header(header.get_ref())
                .map_err(|error| error.at(&document.origin(&header.span())))?;
            secret.headers = vec![header.get_ref().clone()];
        }

        secret.source = self.source(document, base, host)?;
        if let Some(text) = &self.lifetime {
            let (lifetime, origin) = duration(text, document)?;
            if secret.source == SecretSource::Variable {
                let message = "a variable cannot be read again, so it has no `lifetime`";
                return Err(Error::new(message, "add a `command` or a `file`").at(&origin));
            }
            secret.lifetime = Some(lifetime);
        }
        Ok(secret)
    }

    fn source<T>(
        &self,
        document: &Document<T>,
        base: &Path,
        host: &Host,
    ) -> Result<SecretSource, Error> {
        match (&self.command, &self.file) {
            (None, None) => Ok(SecretSource::Variable),
            (None, Some(file)) => {
                let origin = document.origin(&file.span());
                let rule = Rule::parse((), Path::new(file.get_ref()), base, host, origin)?;
                Ok(SecretSource::File(rule.base.join(rule.path)))
            }
            (Some(command), None) => {
                // The user's own command must not load what any repository has put in its folder.
                let is_projects = matches!(document.scope, Scope::Workspace | Scope::Named);
                let folder = if is_projects { base } else { &host.home };
                let command = command_in(folder, command.get_ref(), host)
                    .map_err(|error| error.at(&document.origin(&command.span())))?;
                Ok(SecretSource::Command(command))
            }
            (Some(_), Some(file)) => {
                let error = Error::new("a secret has both `command` and `file`", "remove one");
                Err(error.at(&document.origin(&file.span())))
            }
        }
    }
}

/// Adds one `--secret NAME[@HOST[:PORT]]` to the secrets of the weaker scopes and earlier flags.
pub(crate) fn add_flag(secrets: &mut Vec<Secret>, text: &str, host: &Host) -> Result<(), Error> {
    refuse_a_value(text, host)?;
    let (name, given_host) = match text.split_once('@') {
        Some((name, given)) => (name, Some(host_for_secret(given, FLAG)?)),
        None => (text, None),
    };

    if let Some(declared) = secrets.iter_mut().find(|secret| secret.name == name) {
        declared.hosts.extend(given_host);
        return Ok(());
    }
    let mut secret = with_defaults(name, FLAG)?;
    if let Some(given) = given_host {
        secret.hosts = vec![given];
    }
    if secret.hosts.is_empty() {
        let message = format!("hardpan does not know which host {name} is for");
        return Err(Error::new(message, format!("write `--secret {name}@HOST`")).at(&FLAG));
    }
    secrets.push(secret);
    Ok(())
}

pub(crate) fn check_count(secrets: &[Secret]) -> Result<(), Error> {
    let Some(one_more) = secrets.get(MOST_SECRETS) else { return Ok(()) };
    let message = format!("there are more than {MOST_SECRETS} secrets");
    Err(Error::new(message, "keep those that this run needs").at(&one_more.origin))
}

/// Refuses `--secret $TOKEN` and `--secret TOKEN=VALUE`, in words that do not repeat them.
fn refuse_a_value(text: &str, host: &Host) -> Result<(), Error> {
    let name = text.split('@').next().unwrap_or(text);
    let is_set = host.variable(name).is_some();
    let is_some_value = host.variables.values().any(|value| value == name || value == text);
    let is_like_a_value = is_some_value || known::known_prefix(name).is_some();
    if text.contains('=') || (is_like_a_value && !is_set) {
        let hint = "export the variable, and give only its name, with no `$`";
        return Err(Error::new("this takes a variable's name, and not its value", hint).at(&FLAG));
    }
    Ok(())
}

/// The secret with this name, if nothing else is said of it.
fn with_defaults(name: &str, origin: Origin) -> Result<Secret, Error> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if !is_plain || !name.starts_with(|first: char| !first.is_ascii_digit()) {
        let hint = "use letters, digits and `_`, as in `API_TOKEN`";
        return Err(Error::new(
            "a secret's name has to be the name of an environment variable",
            hint,
        )
        .at(&origin));
    }

    let (hosts, headers) = match known::find(name) {
        Some(known) => (known.hosts, known.headers),
        None => (Vec::new(), vec![DEFAULT_HEADER]),
    };
    let hosts = hosts.into_iter().map(|text| HostRule::parse(text, origin.clone()));
    Ok(Secret {
        name: name.to_owned(),
        hosts: hosts.collect::<Result<_, _>>()?,
        headers: headers.into_iter().map(str::to_owned).collect(),
        source: SecretSource::Variable,
        lifetime: None,
        origin,
    })
}

fn host_for_secret(text: &str, origin: Origin) -> Result<HostRule, Error> {
    let rule = HostRule::parse(text, origin)?;
    if rule.is_everything() {
        let error = Error::new("a secret cannot be sent to every host", "name its hosts");
        return Err(error.at(&rule.origin));
    }
    Ok(rule)
}

fn check_header(name: &str) -> Result<(), Error> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    if name.is_empty() || !name.bytes().all(is_plain) {
        let hint = "write its name alone, as in \"X-Api-Key\"";
        return Err(Error::new("this is not a header's name", hint));
    }
    if FRAMING_HEADERS.iter().any(|framing| name.eq_ignore_ascii_case(framing)) {
        return Err(Error::new(format!("`{name}` cannot carry a secret"), "use another header"));
    }
    Ok(())
}

fn command_in(folder: &Path, written: &[String], host: &Host) -> Result<SecretCommand, Error> {
    let has_nul = written.iter().any(|word| word.contains('\0'));
    if has_nul || written.first().is_none_or(String::is_empty) {
        let hint = "list a program and its arguments, as in [\"gh\", \"auth\", \"token\"]";
        return Err(Error::new("this is not a command", hint));
    }
    let expand = |word: &String| match word.strip_prefix("~/") {
        Some(in_home) => host.home.join(in_home).display().to_string(),
        None => word.clone(),
    };
    Ok(SecretCommand { words: written.iter().map(expand).collect(), folder: folder.to_owned() })
}
