//! A tool, as all the scopes that declare it bound it together.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use hardpan_envelope::tools::{Declaration, Rate, STATE, Template, is_name};
use hardpan_envelope::{Denial, Envelope, Origin, is_secret_name};
use hardpan_host::Host;
use serde_json::{Map, Value};

use super::arguments::Arguments;
use super::{bounds, command, schema};

/// The most bytes of a caller's name for something that a message repeats.
const LONGEST_SHOWN_NAME: usize = 128;

/// A tool of the envelope. A call has to keep to every scope's declaration of it.
pub(crate) struct Tool<'a> {
    /// The weakest scope first. There is at least one.
    declarations: Vec<&'a Declaration>,
    /// The declarations that only bound it. They may be untrusted, so nothing else is taken from them.
    bounds: Vec<&'a Declaration>,
}

impl<'a> Tool<'a> {
    /// The tool of this name, or the denial of a tool that is denied or not listed.
    pub(crate) fn find(envelope: &'a Envelope, name: &str) -> Result<Self, Denial> {
        Self::check_not_denied(envelope, name)?;
        let declarations = named(&envelope.grants.tools, name);
        if !declarations.is_empty() {
            let bounds = named(&envelope.restrictions.calls.bounds, name);
            return Ok(Self { declarations, bounds });
        }

        let name = shortened(name);
        let known: Vec<&str> = Self::all(envelope).map(|tool| tool.name()).collect();
        let hint = if known.is_empty() {
            format!("there are no tools yet; the user can add [tools.{name}] to hardpan.toml")
        } else {
            format!("use one of these: {}", known.join(", "))
        };
        let message = format!("the tool `{name}` is not in the envelope");
        let origin = Origin::BuiltIn("a tool has to be listed");
        Err(Denial::new("tools".to_owned(), origin, message, hint))
    }

    /// Denies a tool that `deny` in `[calls]` covers, whether or not it is listed.
    pub(crate) fn check_not_denied(envelope: &Envelope, name: &str) -> Result<(), Denial> {
        let Some(origin) = envelope.restrictions.calls.denial_of(name) else { return Ok(()) };
        let message = format!("`deny` covers the tool `{}`", shortened(name));
        let hint = "do without it, or ask the user".to_owned();
        Err(Denial::new("calls.deny".to_owned(), origin.clone(), message, hint))
    }

    /// Checks a call of a tool that needs no entry against the workspace's bounds, and returns their rates.
    pub(crate) fn check_unlisted(
        envelope: &'a Envelope,
        name: &str,
        given: Arguments,
        host: &Host,
    ) -> Result<Vec<&'a Rate>, Denial> {
        let mut rates = Vec::new();
        for tool in named(&envelope.restrictions.calls.bounds, name) {
            check_against(tool, given, host)?;
            rates.extend(&tool.rate);
        }
        Ok(rates)
    }

    /// Every tool of the envelope that is not denied, sorted by name.
    pub(crate) fn all(envelope: &'a Envelope) -> impl Iterator<Item = Self> {
        let names: BTreeSet<&str> = envelope.grants.tools.iter().map(|tool| &*tool.name).collect();
        names.into_iter().filter_map(|name| Self::find(envelope, name).ok())
    }

    /// Whether the value of `tool`'s parameter `name` has to stay out of the receipts.
    pub(crate) fn is_secret(envelope: &Envelope, tool: &str, name: &str) -> bool {
        let mut own = named(&envelope.grants.tools, tool);
        own.extend(named(&envelope.restrictions.calls.bounds, tool));
        let marks = |tool: &Declaration| tool.params.get(name).is_some_and(|param| param.is_secret);
        if own.iter().any(|tool| tool.params.contains_key(name)) {
            return own.into_iter().any(marks);
        }

        // It is not declared, so it could be a secret for a mistyped tool, or under a mistyped name.
        let is_secret_elsewhere = envelope.grants.tools.iter().any(marks);
        let tool_takes_a_secret =
            own.iter().flat_map(|tool| tool.params.values()).any(|param| param.is_secret);
        is_secret_elsewhere || tool_takes_a_secret || is_secret_name(name.as_bytes())
    }

    /// The strongest scope's declaration.
    fn nearest(&self) -> &'a Declaration {
        self.declarations.last().expect("a tool has a declaration")
    }

    /// Every declaration that a call has to keep to.
    pub(super) fn every_scope(&self) -> impl Iterator<Item = &'a Declaration> {
        self.bounds.iter().chain(&self.declarations).copied()
    }

    /// The tool's command, which is the same in every declaration that has one.
    fn template(&self) -> Option<&'a Template> {
        self.declarations.iter().find_map(|tool| tool.command.as_ref())
    }

    pub(crate) fn name(&self) -> &'a str {
        &self.nearest().name
    }

    /// Where the nearest scope declares it.
    pub(crate) fn origin(&self) -> &'a Origin {
        &self.nearest().origin
    }

    /// What it is for, according to the nearest scope that says.
    pub(crate) fn description(&self) -> Option<&'a str> {
        self.declarations.iter().rev().find_map(|tool| tool.description.as_deref())
    }

    /// Its command as written, if hardpan is the one that runs it.
    pub(crate) fn command(&self) -> Option<&'a [String]> {
        self.template().map(|template| template.written.as_slice())
    }

    /// Whether its command takes a state path.
    pub(crate) fn needs_state(&self) -> bool {
        self.template().is_some_and(|template| template.uses(STATE))
    }

    /// Every scope's `max_calls`.
    pub(crate) fn rates(&self) -> impl Iterator<Item = &'a Rate> {
        self.every_scope().filter_map(|tool| tool.rate.as_ref())
    }

    /// The smallest `time` of any scope.
    pub(crate) fn time(&self) -> Option<&'a (Duration, Origin)> {
        self.every_scope().filter_map(|tool| tool.time.as_ref()).min_by_key(|(time, _)| *time)
    }

    /// The JSON Schema of its parameters, within the bounds of every scope.
    pub(crate) fn schema(&self) -> Value {
        schema::of_tool(&Vec::from_iter(self.every_scope()), &self.declarations)
    }

    /// Checks a call's parameters against every scope's bounds. Returns them with their declared
    /// types, and with paths resolved.
    pub(crate) fn check(
        &self,
        given: Arguments,
        host: &Host,
    ) -> Result<Map<String, Value>, Denial> {
        for tool in &self.bounds {
            check_against(tool, given, host)?;
        }
        // What `any_params` lets through stays as it is.
        let mut checked = given.params.clone();
        for tool in &self.declarations {
            checked.extend(check_against(tool, given, host)?);
        }
        Ok(checked)
    }

    /// Its command with the `checked` parameters put in, if it has a command.
    pub(crate) fn arguments(
        &self,
        checked: &Map<String, Value>,
        state: Option<&Path>,
    ) -> Result<Option<Vec<OsString>>, Denial> {
        for tool in &self.declarations {
            if let Some(template) = &tool.command {
                return command::fill(template, tool, checked, state).map(Some);
            }
        }
        Ok(None)
    }
}

fn named<'a>(declarations: &'a [Declaration], name: &str) -> Vec<&'a Declaration> {
    declarations.iter().filter(|tool| tool.name == name).collect()
}

/// Checks a call against one declaration. Returns the parameters that it declares, with their types.
fn check_against(
    tool: &Declaration,
    given: Arguments,
    host: &Host,
) -> Result<Map<String, Value>, Denial> {
    check_names(tool, given)?;
    let mut checked = Map::new();
    for (name, param) in tool.params.iter().filter(|(name, _)| !given.unseen.contains(name)) {
        let value = bounds::check(param, given.params.get(name), given, host)
            .map_err(|breach| breach.into_denial(tool, name))?;
        if let Some(value) = value {
            checked.insert(name.clone(), value);
        }
    }
    Ok(checked)
}

/// Denies a call that has a parameter which `tool` does not take.
fn check_names(tool: &Declaration, given: Arguments) -> Result<(), Denial> {
    let mut names = given.params.keys().chain(given.unseen);
    let Some(unknown) = names.find(|name| !takes(tool, name)) else {
        return Ok(());
    };

    let known: Vec<&str> = tool.params.keys().map(String::as_str).collect();
    let needs_state = tool.command.as_ref().is_some_and(|command| command.uses(STATE));
    let hint = if unknown == STATE && needs_state {
        command::STATE_HINT.to_owned()
    } else if known.is_empty() {
        "call it with no parameters".to_owned()
    } else {
        format!("its parameters are: {}", known.join(", "))
    };
    let message = format!("`{}` has no parameter `{}`", tool.name, shortened(unknown));
    Err(Denial::new(format!("tools.{}.params", tool.name), tool.origin.clone(), message, hint))
}

fn takes(tool: &Declaration, name: &str) -> bool {
    if tool.params.contains_key(name) {
        return true;
    }
    if tool.params.is_empty() {
        return tool.takes_any_params;
    }
    // Some servers match names in any case, so `Path` could get round the bounds on `path`.
    let is_respelled = tool.params.keys().any(|known| known.eq_ignore_ascii_case(name));
    tool.takes_any_params && is_name(name) && !is_respelled
}

fn shortened(name: &str) -> &str {
    &name[..name.floor_char_boundary(LONGEST_SHOWN_NAME)]
}
