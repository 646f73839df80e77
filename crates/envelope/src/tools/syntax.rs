//! How a tool is written in `hardpan.toml`, and the mistakes that can be seen there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hardpan_host::Host;
use regex_lite::RegexBuilder;
use serde::Deserialize;
use serde_json::{Number, Value};
use toml::Spanned;

use super::declaration::{Declaration, Rate};
use super::names::{LONGEST_NAME, STATE, is_name};
use super::parameter::{Parameter, TextPattern, Type, compare_numbers};
use super::template::Template;
use crate::document::Document;
use crate::error::Error;
use crate::origin::Origin;
use crate::quantities::duration;

/// The most calls that a rate may allow in its period. The time of each is stored.
const MOST_CALLS: u64 = 1_000_000;
/// The most bytes that a compiled pattern may take.
const LARGEST_PATTERN: usize = 1 << 16;

/// `[tools.NAME]`, as serde reads it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct ToolTable {
    description: Option<String>,
    pub(crate) command: Option<Spanned<Vec<String>>>,
    max_calls: Option<Spanned<String>>,
    time: Option<Spanned<String>>,
    params: BTreeMap<Spanned<String>, ParameterTable>,
    any_params: bool,
}

/// `[tools.NAME.params.NAME]`, as serde reads it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct ParameterTable {
    r#type: Type,
    description: Option<String>,
    #[serde(default)]
    optional: bool,
    #[serde(default)]
    secret: bool,
    items: Option<Type>,
    max_items: Option<usize>,
    one_of: Option<Vec<Value>>,
    min: Option<Number>,
    max: Option<Number>,
    pattern: Option<String>,
    max_length: Option<usize>,
    within: Option<Folders>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "`within` takes a path or a list of paths")]
enum Folders {
    One(PathBuf),
    Several(Vec<PathBuf>),
}

impl ToolTable {
    /// Checks the table. Its relative paths start from `base`.
    pub(crate) fn declare<T>(
        &self,
        name: &Spanned<String>,
        document: &Document<T>,
        base: &Path,
        host: &Host,
    ) -> Result<Declaration, Error> {
        let origin = document.origin(&name.span());
        check_name(name.get_ref()).map_err(|error| error.at(&origin))?;

        let mut params = BTreeMap::new();
        for (name, table) in &self.params {
            let origin = document.origin(&name.span());
            check_name(name.get_ref()).map_err(|error| error.at(&origin))?;
            let param = table.declare(&origin, base, host).map_err(|error| error.at(&origin))?;
            if self.command.is_some() && name.get_ref() == STATE {
                let message = "`state` is the state path, not a parameter";
                return Err(Error::new(message, "choose another name").at(&origin));
            }
            params.insert(name.get_ref().clone(), param);
        }

        let mut command = None;
        if let Some(words) = &self.command {
            if self.any_params {
                let message = "`any_params` is for a tool that hardpan does not run";
                let hint = "remove it, and declare each parameter";
                return Err(Error::new(message, hint).at(&origin));
            }
            let template = Template::parse(words.get_ref(), &params);
            command = Some(template.map_err(|error| error.at(&document.origin(&words.span())))?);
        }

        Ok(Declaration {
            name: name.get_ref().clone(),
            origin,
            description: self.description.clone(),
            command,
            rate: self.max_calls.as_ref().map(|text| rate(text, document)).transpose()?,
            time: self.time.as_ref().map(|text| duration(text, document)).transpose()?,
            params,
            takes_any_params: self.any_params,
        })
    }
}

fn check_name(name: &str) -> Result<(), Error> {
    if is_name(name) {
        return Ok(());
    }
    let hint = format!("use up to {LONGEST_NAME} letters, digits and any of _ - . : /");
    Err(Error::new(format!("`{name}` cannot be a name"), hint))
}

fn rate<T>(text: &Spanned<String>, document: &Document<T>) -> Result<Rate, Error> {
    let origin = document.origin(&text.span());
    match count_and_period(text.get_ref()) {
        Some((most @ 1..=MOST_CALLS, period)) if !period.is_zero() => {
            Ok(Rate { most, period, text: text.get_ref().clone(), origin })
        }
        _ => {
            let hint =
                "write a count from 1 to 1000000 and a period, such as \"20/h\" or \"5/10m\"";
            Err(Error::new(format!("`{text}` is not a rate"), hint).at(&origin))
        }
    }
}

/// `None` unless `text` is like "5/10m", or like "20/h", where a unit alone is one of it.
fn count_and_period(text: &str) -> Option<(u64, Duration)> {
    let (count, period) = text.split_once('/')?;
    let period = period.trim();
    let period = humantime::parse_duration(period)
        .or_else(|_| humantime::parse_duration(&format!("1{period}")));
    Some((count.trim().parse().ok()?, period.ok()?))
}

impl ParameterTable {
    fn declare(&self, origin: &Origin, base: &Path, host: &Host) -> Result<Parameter, Error> {
        let is_list = self.r#type == Type::List;
        let item_type = if is_list { self.items.unwrap_or(Type::String) } else { self.r#type };
        self.check_bounds_apply(item_type, is_list)?;
        self.check_bounds_can_be_kept(item_type)?;

        let within = match &self.within {
            None => vec![host.anchor(base, Path::new(""))],
            Some(Folders::One(folder)) => vec![host.anchor(base, folder)],
            Some(Folders::Several(all)) => all.iter().map(|one| host.anchor(base, one)).collect(),
        };
        Ok(Parameter {
            origin: origin.clone(),
            description: self.description.clone(),
            item_type,
            is_list,
            is_optional: self.optional,
            is_secret: self.secret,
            max_items: self.max_items,
            one_of: self.one_of.clone(),
            min: self.min.clone(),
            max: self.max.clone(),
            pattern: self.pattern.as_deref().map(compile).transpose()?,
            max_length: self.max_length,
            within,
            workspace: base.to_owned(),
        })
    }

    /// Refuses a bound that would be ignored, since its author would think that it held.
    fn check_bounds_apply(&self, item_type: Type, is_list: bool) -> Result<(), Error> {
        let is_numeric = matches!(item_type, Type::Integer | Type::Number);
        let is_text = matches!(item_type, Type::String | Type::Path);
        let bounds = [
            ("items", self.items.is_some(), is_list && item_type != Type::List),
            ("max_items", self.max_items.is_some(), is_list),
            ("one_of", self.one_of.is_some(), item_type != Type::Path),
            ("min", self.min.is_some(), is_numeric),
            ("max", self.max.is_some(), is_numeric),
            ("pattern", self.pattern.is_some(), item_type == Type::String),
            ("max_length", self.max_length.is_some(), is_text),
            ("within", self.within.is_some(), item_type == Type::Path),
        ];
        for (key, is_given, applies) in bounds {
            if is_given && !applies {
                let message = format!("`{key}` does not apply to {}", item_type.described());
                return Err(Error::new(message, "remove it, or change the type"));
            }
        }
        Ok(())
    }

    fn check_bounds_can_be_kept(&self, item_type: Type) -> Result<(), Error> {
        if let Some(values) = &self.one_of
            && (values.is_empty() || !values.iter().all(|value| item_type.admits(value)))
        {
            let hint = format!("list values that are each {}", item_type.described());
            return Err(Error::new("`one_of` is empty, or has a value of another type", hint));
        }
        if let (Some(min), Some(max)) = (&self.min, &self.max)
            && compare_numbers(min, max).is_gt()
        {
            return Err(Error::new("`min` is greater than `max`", "swap them"));
        }
        Ok(())
    }
}

fn compile(written: &str) -> Result<TextPattern, Error> {
    let build = |pattern: &str| {
        let built = RegexBuilder::new(pattern).size_limit(LARGEST_PATTERN).build();
        built
            .map_err(|error| Error::new(format!("the pattern is not valid: {error}"), "correct it"))
    };
    // Unless it is valid alone, its brackets could pair with those around it, as in `a)|(b`.
    build(written)?;
    let whole = build(&format!("\\A(?:{written})\\z"))?;
    Ok(TextPattern { written: written.to_owned(), whole })
}
