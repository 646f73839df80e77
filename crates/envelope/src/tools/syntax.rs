//! How a tool is written in `hardpan.toml`, and the mistakes that can be seen there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex_lite::RegexBuilder;
use serde::Deserialize;
use serde_json::{Number, Value};
use toml::Spanned;

use super::bounds::{Parameter, Type};
use super::command::Template;
use super::{Declaration, Rate, STATE};
use crate::Error;
use crate::document::Document;
use crate::quantities::duration;
use hardpan_host::Host;

const LONGEST_NAME: usize = 128;
const MOST_CALLS: u64 = 1_000_000;
const LARGEST_PATTERN: usize = 1 << 16;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Table {
    description: Option<String>,
    pub(crate) command: Option<Spanned<Vec<String>>>,
    max_calls: Option<Spanned<String>>,
    time: Option<Spanned<String>>,
    params: BTreeMap<Spanned<String>, Bounds>,
    any_params: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct Bounds {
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

/// Whether this can name a tool or a parameter.
pub(crate) fn is_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:/".contains(&byte);
    (1..=LONGEST_NAME).contains(&name.len()) && name.bytes().all(is_plain)
}

fn check_name(name: &Spanned<String>, document: &Document) -> Result<(), Error> {
    let hint = format!("use up to {LONGEST_NAME} letters, digits and any of _ - . : /");
    let error = || {
        Error::new(format!("`{name}` cannot be a name"), hint).at(&document.origin(&name.span()))
    };
    is_name(name.get_ref()).then_some(()).ok_or_else(error)
}

impl Table {
    pub(crate) fn declare(
        &self,
        name: &Spanned<String>,
        document: &Document,
        (base, host): (&Path, &Host),
    ) -> Result<Declaration, Error> {
        check_name(name, document)?;
        let (origin, mut params) = (document.origin(&name.span()), BTreeMap::new());
        for (name, bounds) in &self.params {
            check_name(name, document)?;
            let origin = document.origin(&name.span());
            let param = bounds.declare(&origin, base, host).map_err(|error| error.at(&origin))?;
            if self.command.is_some() && name.get_ref() == STATE {
                return Err(Error::new(
                    "`state` is the state path, not a parameter",
                    "choose another name",
                )
                .at(&origin));
            }
            params.insert(name.get_ref().clone(), param);
        }
        if self.any_params && self.command.is_some() {
            let message = "`any_params` is for a tool that hardpan does not run";
            return Err(Error::new(message, "remove it, and declare each parameter").at(&origin));
        }
        let command = self.command.as_ref().map(|words| {
            Template::parse(words.get_ref(), &params)
                .map_err(|error| error.at(&document.origin(&words.span())))
        });
        Ok(Declaration {
            name: name.get_ref().clone(),
            description: self.description.clone(),
            command: command.transpose()?,
            rate: self.max_calls.as_ref().map(|text| rate(text, document)).transpose()?,
            time: self.time.as_ref().map(|text| duration(text, document)).transpose()?,
            takes_any_params: self.any_params,
            origin,
            params,
        })
    }
}

fn rate(text: &Spanned<String>, document: &Document) -> Result<Rate, Error> {
    let origin = document.origin(&text.span());
    let parts = text.get_ref().split_once('/').and_then(|(most, period)| {
        let period = period.trim();
        let period = humantime::parse_duration(period)
            .or_else(|_| humantime::parse_duration(&format!("1{period}")));
        most.trim().parse().ok().zip(period.ok())
    });
    match parts {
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

impl Bounds {
    fn declare(
        &self,
        origin: &crate::Origin,
        base: &Path,
        host: &Host,
    ) -> Result<Parameter, Error> {
        use Type::*;
        let is_list = self.r#type == List;
        let each = if is_list { self.items.unwrap_or(String) } else { self.r#type };
        let (is_numeric, is_text) =
            (matches!(each, Integer | Number), matches!(each, String | Path));
        let uses = [
            ("items", self.items.is_some(), is_list && each != List),
            ("max_items", self.max_items.is_some(), is_list),
            ("one_of", self.one_of.is_some(), each != Path),
            ("min", self.min.is_some(), is_numeric),
            ("max", self.max.is_some(), is_numeric),
            ("pattern", self.pattern.is_some(), each == String),
            ("max_length", self.max_length.is_some(), is_text),
            ("within", self.within.is_some(), each == Path),
        ];
        if let Some((key, ..)) = uses.iter().find(|(_, is_given, applies)| *is_given && !applies) {
            let message = format!("`{key}` does not apply to {}", each.described());
            return Err(Error::new(message, "remove it, or change the type"));
        }
        if self
            .one_of
            .as_ref()
            .is_some_and(|all| all.is_empty() || !all.iter().all(|one| each.admits(one)))
        {
            return Err(Error::new(
                "`one_of` is empty, or has a value of another type",
                format!("list values that are each {}", each.described()),
            ));
        }
        if self
            .min
            .as_ref()
            .zip(self.max.as_ref())
            .is_some_and(|(min, max)| super::bounds::compare(min, max).is_gt())
        {
            return Err(Error::new("`min` is greater than `max`", "swap them"));
        }
        let pattern = self.pattern.as_ref().map(|pattern| {
            let compile =
                |pattern: &str| RegexBuilder::new(pattern).size_limit(LARGEST_PATTERN).build();
            // Unless it stands alone, its brackets could pair with those around it.
            let whole = compile(pattern).and_then(|_| compile(&format!("\\A(?:{pattern})\\z")));
            let error =
                |error| Error::new(format!("the pattern is not valid: {error}"), "correct it");
            whole.map(|whole| (pattern.clone(), whole)).map_err(error)
        });
        let within = match &self.within {
            None => &[PathBuf::new()][..],
            Some(Folders::One(folder)) => std::slice::from_ref(folder),
            Some(Folders::Several(folders)) => folders,
        };
        Ok(Parameter {
            origin: origin.clone(),
            description: self.description.clone(),
            each,
            is_list,
            is_optional: self.optional,
            is_secret: self.secret,
            max_items: self.max_items,
            one_of: self.one_of.clone(),
            min: self.min.clone(),
            max: self.max.clone(),
            pattern: pattern.transpose()?,
            max_length: self.max_length,
            within: within.iter().map(|folder| host.anchor(base, folder)).collect(),
            workspace: base.to_owned(),
        })
    }
}
