//! The names that a client knows tools and parameters by.
//!
//! The envelope allows names that a model's API refuses, and with them the agent's whole request. Such a
//! name is listed under an alias, which is turned back before the call is judged.

use std::collections::HashMap;

use hardpan::Error;
use hardpan::calls::{Guard, Tool};
use serde_json::{Map, Value};

use super::SCRIPT_TOOL;
use super::tools::Asked;

/// Gemini CLI adds this parameter to every tool, for its own scheduler, and leaves it in the call.
const WAIT_FOR_PREVIOUS: &str = "wait_for_previous";
/// The most names that one table remembers. A server may list any number.
const MOST_NAMES: usize = 4096;
/// The length of what [`suffix`] returns.
const SUFFIX_LENGTH: usize = 7;

/// What every vendor takes for one kind of name, beside ASCII letters, digits and underscores.
struct Spelling {
    longest: usize,
    allows_dashes: bool,
    allows_leading_digit: bool,
    /// A name that no alias may be, since it means something else.
    reserved: &'static str,
}

/// OpenAI takes 64 of `[A-Za-z0-9_-]`, of which the agent's `mcp__hardpan__` uses 14.
const TOOL: Spelling = Spelling {
    longest: 50,
    allows_dashes: true,
    allows_leading_digit: true,
    reserved: SCRIPT_TOOL,
};
/// Google takes 64 of `[A-Za-z0-9_]`, with no digit first. Anthropic also takes dots and dashes.
const PARAMETER: Spelling = Spelling {
    longest: 64,
    allows_dashes: false,
    allows_leading_digit: false,
    reserved: WAIT_FOR_PREVIOUS,
};

impl Spelling {
    /// The nearest to `name` that is spelled this way, if its length is left aside.
    fn respell(&self, name: &str) -> String {
        let is_refused = |character: char| {
            !(character.is_ascii_alphanumeric() || (character == '-' && self.allows_dashes))
        };
        let mut respelled = name.replace(is_refused, "_");
        let starts_with_digit = name.starts_with(|first: char| first.is_ascii_digit());
        if name.is_empty() || (starts_with_digit && !self.allows_leading_digit) {
            respelled.insert(0, '_');
        }
        respelled
    }

    fn allows(&self, name: &str) -> bool {
        name.len() <= self.longest && self.respell(name) == name
    }
}

/// Names and their aliases, one to one. A name that needs none is its own.
///
/// Nothing is ever removed. So when the envelope changes, a name that a client still has cannot come to
/// mean another tool.
#[derive(Default)]
struct Table {
    alias_by_name: HashMap<String, String>,
    name_by_alias: HashMap<String, String>,
}

impl Table {
    fn learn<'a>(&mut self, names: impl Iterator<Item = &'a String>, spelling: &Spelling) {
        // Those that need no alias go first, so that no alias takes their place.
        let (allowed, refused): (Vec<_>, Vec<_>) = names.partition(|name| spelling.allows(name));
        for name in allowed.into_iter().chain(refused) {
            if self.alias_by_name.contains_key(name) || self.alias_by_name.len() >= MOST_NAMES {
                continue;
            }
            let alias = self.free_alias(name, spelling);
            self.alias_by_name.insert(name.clone(), alias.clone());
            self.name_by_alias.insert(alias, name.clone());
        }
    }

    fn free_alias(&self, name: &str, spelling: &Spelling) -> String {
        let is_free = |alias: &str| {
            let is_reserved = alias == spelling.reserved && alias != name;
            spelling.allows(alias) && !is_reserved && !self.name_by_alias.contains_key(alias)
        };

        let respelled = spelling.respell(name);
        let stem = &respelled[..respelled.len().min(spelling.longest - SUFFIX_LENGTH)];
        let mut alias = respelled.clone();
        let mut attempt = 0;
        while !is_free(&alias) {
            alias = format!("{stem}{}", suffix(name, attempt));
            attempt += 1;
        }
        alias
    }

    fn alias_of(&self, name: &str) -> String {
        self.alias_by_name.get(name).map_or(name, String::as_str).to_owned()
    }

    /// What is no alias is taken for the name itself, so the envelope's spelling works too.
    fn name_of(&self, alias: &str) -> String {
        self.name_by_alias.get(alias).map_or(alias, String::as_str).to_owned()
    }
}

/// An underscore and six digits of the FNV-1a hash of `name`, so that every process makes the same alias.
fn suffix(name: &str, attempt: u32) -> String {
    let step = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    let hash = name.bytes().fold(0x811c_9dc5, step);
    format!("_{:06x}", hash.wrapping_add(attempt) & 0xff_ffff)
}

/// The aliases of one session.
#[derive(Default)]
pub(crate) struct Names {
    tools: Table,
    /// By the envelope's name for their tool.
    parameters: HashMap<String, Table>,
}

impl Names {
    /// Finds aliases for the envelope's tools and their parameters.
    pub(super) fn learn(&mut self, tools: &[Tool]) {
        self.tools.learn(tools.iter().map(|tool| &tool.name), &TOOL);
        for tool in tools {
            self.learn_parameters(&tool.name, &tool.schema);
        }
    }

    /// Finds aliases for the parameters in a schema of `tool`.
    pub(super) fn learn_parameters(&mut self, tool: &str, schema: &Value) {
        if let Some(properties) = schema["properties"].as_object() {
            let table = self.parameters.entry(tool.to_owned()).or_default();
            table.learn(properties.keys(), &PARAMETER);
        }
    }

    pub(super) fn tool_for_client(&self, tool: &str) -> String {
        self.tools.alias_of(tool)
    }

    /// A schema of `tool`, with the aliases of its parameters.
    pub(super) fn schema_for_client(&self, tool: &str, mut schema: Value) -> Value {
        let Some(table) = self.parameters.get(tool) else { return schema };
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            let named = std::mem::take(properties).into_iter();
            properties.extend(named.map(|(name, property)| (table.alias_of(&name), property)));
        }
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            for entry in required {
                if let Value::String(name) = entry {
                    *name = table.alias_of(name);
                }
            }
        }
        schema
    }

    /// A client's call in the envelope's names, without what the client added for itself. An error has
    /// its receipt.
    pub(crate) fn restore(&mut self, guard: &Guard, asked: Asked) -> Result<Asked, Error> {
        // The client need not have listed the tools. If they cannot be read, judging the call says so.
        if !self.knows(&asked)
            && let Ok(tools) = guard.tools()
        {
            self.learn(&tools);
        }

        let tool = self.tools.name_of(&asked.tool);
        let table = self.parameters.get(&tool);

        let mut given = asked.arguments;
        if table.is_none_or(|table| !table.name_by_alias.contains_key(WAIT_FOR_PREVIOUS)) {
            given.remove(WAIT_FOR_PREVIOUS);
        }
        let Some(table) = table else {
            return Ok(Asked { tool, arguments: self.restore_for_unlisted_tool(given) });
        };

        let mut arguments = Map::new();
        for (alias, value) in given {
            let name = table.name_of(&alias);
            if arguments.contains_key(&name) {
                let reason = format!("the parameter `{name}` is given under two names");
                let hint = format!("give only `{}`", table.alias_of(&name));
                return Err(guard.reject(Error::refused(reason, hint)));
            }
            arguments.insert(name, value);
        }
        Ok(Asked { tool, arguments })
    }

    /// Whether each name in a call has its meaning already, which no later envelope can change.
    fn knows(&self, asked: &Asked) -> bool {
        let Some(tool) = self.tools.name_by_alias.get(&asked.tool) else { return false };
        let Some(table) = self.parameters.get(tool) else { return false };
        asked.arguments.keys().all(|alias| table.name_by_alias.contains_key(alias))
    }

    /// The receipt of a call of a mistyped tool knows a secret only by the envelope's name for it.
    fn restore_for_unlisted_tool(&self, arguments: Map<String, Value>) -> Map<String, Value> {
        let name_of = |alias: String| {
            let mut names = self.parameters.values().map(|table| table.name_of(&alias));
            names.find(|name| *name != alias).unwrap_or(alias)
        };
        arguments.into_iter().map(|(alias, value)| (name_of(alias), value)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_never_collide_and_keep_their_meaning_when_names_come_and_go() {
        let long = "x".repeat(100);
        let first = ["a.b", "a/b", "1st", "", "é", "wait-for-previous", &long, &format!("{long}y")];
        let later = ["a_b".to_owned(), format!("a_b{}", suffix("a/b", 0))];

        let mut table = Table::default();
        table.learn(first.map(str::to_owned).iter(), &PARAMETER);
        table.learn(later.iter(), &PARAMETER);

        assert_eq!(table.alias_of("a.b"), "a_b");
        for name in first.into_iter().chain(later.iter().map(String::as_str)) {
            let alias = table.alias_of(name);
            assert!(PARAMETER.allows(&alias) && alias != WAIT_FOR_PREVIOUS, "{alias}");
            assert_eq!(table.name_of(&alias), name);
        }
    }
}
