//! `[tools]`: what may be called, and with which values.
//!
//! Every verdict here is pure, apart from following the links in a path. No message repeats a value,
//! since it may be a secret.

mod bounds;
mod command;
mod schema;
pub(crate) mod syntax;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use serde_json::{Map, Value};

use self::bounds::Parameter;
pub use self::command::STATE;
use self::command::Template;
use crate::{Denial, Envelope, Origin, is_secret_name};
use hardpan_host::Host;

/// At most so many calls in any period of this length.
#[derive(Clone, Debug)]
pub struct Rate {
    /// How many.
    pub most: u64,
    /// How long.
    pub period: Duration,
    /// As written, such as `20/h`.
    pub text: String,
    /// Where it was written.
    pub origin: Origin,
}

/// One scope's declaration of a tool.
#[derive(Clone, Debug)]
pub struct Declaration {
    name: String,
    origin: Origin,
    description: Option<String>,
    command: Option<Template>,
    rate: Option<Rate>,
    time: Option<(Duration, Origin)>,
    params: BTreeMap<String, Parameter>,
    takes_any_params: bool,
}

/// A tool, as every scope that declares it bounds it.
pub struct Tool<'a> {
    /// The weakest scope first. There is at least one.
    declarations: Vec<&'a Declaration>,
}

/// A call's parameters, and what is needed to read them.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    /// By name.
    pub params: &'a Map<String, Value>,
    /// Further ones, whose values are not known and are taken to be within bounds.
    pub unseen: &'a [String],
    /// They were typed on a command line, so each string is read as its parameter's type.
    pub is_text: bool,
    /// The folder that a relative path starts from.
    pub base: &'a Path,
}

impl<'a> Tool<'a> {
    /// The tool of this name.
    pub fn find(envelope: &'a Envelope, name: &str) -> Result<Self, Denial> {
        let declarations: Vec<_> =
            envelope.grants.tools.iter().filter(|tool| tool.name == name).collect();
        if !declarations.is_empty() {
            return Ok(Tool { declarations });
        }
        let (known, name) = (
            Vec::from_iter(Self::all(envelope).map(|tool| tool.name())).join(", "),
            shortened(name),
        );
        Err(Denial {
            rule: "tools".to_owned(),
            origin: Origin::BuiltIn("a tool has to be listed"),
            message: format!("the tool `{name}` is not in the envelope"),
            hint: match known.is_empty() {
                true => format!("no tool is; the user can add [tools.{name}] to hardpan.toml"),
                false => format!("use one of these: {known}"),
            },
        })
    }

    /// Every tool, by name.
    pub fn all(envelope: &'a Envelope) -> impl Iterator<Item = Self> {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        envelope
            .grants
            .tools
            .iter()
            .for_each(|tool| by_name.entry(&tool.name).or_default().push(tool));
        by_name.into_values().map(|declarations| Tool { declarations })
    }

    /// Whether a parameter's value has to stay out of the receipts. One that is not declared could be
    /// a secret under a mistyped name, or for a mistyped tool.
    pub fn is_secret(envelope: &Envelope, tool: &str, name: &str) -> bool {
        let own = || envelope.grants.tools.iter().filter(|each| each.name == tool);
        let marks = |tool: &Declaration| tool.params.get(name).is_some_and(|param| param.is_secret);
        if own().any(|tool| tool.params.contains_key(name)) {
            return own().any(marks);
        }
        envelope.grants.tools.iter().any(marks)
            || own().any(|tool| tool.params.values().any(|param| param.is_secret))
            || is_secret_name(name.as_bytes())
    }
}

/// A caller's name for something, at a length that fits a message.
fn shortened(name: &str) -> &str {
    &name[..name.floor_char_boundary(128)]
}

impl<'a> Tool<'a> {
    fn nearest(&self) -> &'a Declaration {
        self.declarations[self.declarations.len() - 1]
    }

    fn template(&self) -> Option<&'a Template> {
        self.declarations.iter().find_map(|tool| tool.command.as_ref())
    }

    /// Its name.
    pub fn name(&self) -> &'a str {
        &self.nearest().name
    }

    /// Where the nearest scope declares it.
    pub fn origin(&self) -> &'a Origin {
        &self.nearest().origin
    }

    /// What it is for.
    pub fn description(&self) -> Option<&'a str> {
        self.declarations.iter().rev().find_map(|tool| tool.description.as_deref())
    }

    /// Its command as written, if hardpan is the one that runs it.
    pub fn command(&self) -> Option<&'a [String]> {
        self.template().map(Template::written)
    }

    /// Whether its command takes a state path.
    pub fn needs_state(&self) -> bool {
        self.template().is_some_and(|template| template.uses(STATE))
    }

    /// Every scope's `max_calls`.
    pub fn rates(&self) -> impl Iterator<Item = &'a Rate> {
        self.declarations.iter().filter_map(|tool| tool.rate.as_ref())
    }

    /// The smallest `time`.
    pub fn time(&self) -> Option<&'a (Duration, Origin)> {
        self.declarations.iter().filter_map(|tool| tool.time.as_ref()).min_by_key(|(time, _)| *time)
    }

    /// The parameters with their declared types, and paths resolved, if every scope allows them.
    pub fn check(&self, given: Arguments, host: &Host) -> Result<Map<String, Value>, Denial> {
        let mut checked = Map::new();
        for tool in &self.declarations {
            // Some servers match names in any case, so `Path` could stand in for a bounded `path`.
            let passes = |name: &str| {
                tool.takes_any_params
                    && syntax::is_name(name)
                    && !tool.params.keys().any(|known| known.eq_ignore_ascii_case(name))
            };
            let mut names = given.params.keys().chain(given.unseen);
            if let Some(name) = names.find(|name| !tool.params.contains_key(*name) && !passes(name))
            {
                let known = Vec::from_iter(tool.params.keys().map(String::as_str)).join(", ");
                return Err(Denial {
                    rule: format!("tools.{}.params", tool.name),
                    origin: tool.origin.clone(),
                    message: format!("`{}` has no parameter `{}`", tool.name, shortened(name)),
                    hint: if known.is_empty() {
                        "call it with none".to_owned()
                    } else {
                        format!("its parameters are: {known}")
                    },
                });
            }
            for (name, param) in tool.params.iter().filter(|(name, _)| !given.unseen.contains(name))
            {
                let value = param.check(given.params.get(name), given, host);
                let value = value.map_err(|breach| breach.of(tool, name))?;
                checked.extend(value.map(|value| (name.clone(), value)));
            }
        }
        for (name, value) in given.params {
            checked.entry(name).or_insert_with(|| value.clone());
        }
        Ok(checked)
    }

    /// Its command with checked parameters put in, if it has one.
    pub fn arguments(
        &self,
        checked: &Map<String, Value>,
        state: Option<&Path>,
    ) -> Result<Option<Vec<OsString>>, Denial> {
        let Some(tool) = self.declarations.iter().find(|tool| tool.command.is_some()) else {
            return Ok(None);
        };
        tool.command.as_ref().map(|template| template.fill(tool, checked, state)).transpose()
    }
}

#[cfg(test)]
mod tests;
