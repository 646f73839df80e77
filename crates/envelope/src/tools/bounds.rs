//! Checking one parameter's value.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};

use regex_lite::Regex;
use serde::Deserialize;
use serde_json::{Number, Value};

use super::{Arguments, Declaration, Denial};
use crate::Origin;
use hardpan_host::Host;
use hardpan_host::{LONGEST_PATH, Resolver};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Type {
    String,
    Integer,
    Number,
    Boolean,
    Path,
    List,
    /// Any JSON.
    Any,
}

/// A parameter's type and bounds. In a list, the bounds apply to each item.
#[derive(Clone, Debug)]
pub(super) struct Parameter {
    pub(super) origin: Origin,
    pub(super) description: Option<String>,
    pub(super) each: Type,
    pub(super) is_list: bool,
    pub(super) is_optional: bool,
    pub(super) is_secret: bool,
    pub(super) max_items: Option<usize>,
    pub(super) one_of: Option<Vec<Value>>,
    pub(super) min: Option<Number>,
    pub(super) max: Option<Number>,
    /// As written, and made to match a whole value.
    pub(super) pattern: Option<(String, Regex)>,
    pub(super) max_length: Option<usize>,
    /// Absolute, with links not yet followed.
    pub(super) within: Vec<PathBuf>,
    pub(super) workspace: PathBuf,
}

/// The bound that a value breaks, and what the value has to be instead.
pub(super) struct Breach(pub(super) &'static str, pub(super) String);

impl Breach {
    pub(super) fn of(self, tool: &Declaration, name: &str) -> Denial {
        let Self(bound, demand) = self;
        Denial {
            rule: format!("tools.{}.params.{name}.{bound}", tool.name),
            origin: tool.params[name].origin.clone(),
            message: format!("`{name}` must {demand}"),
            hint: "correct that, and call again".to_owned(),
        }
    }
}

/// Whole numbers are compared exactly, even past what a float can hold.
pub(super) fn compare(one: &Number, other: &Number) -> Ordering {
    match one.as_i128().zip(other.as_i128()) {
        Some((one, other)) => one.cmp(&other),
        None => one.as_f64().partial_cmp(&other.as_f64()).expect("JSON has no NaN"),
    }
}

impl Type {
    pub(super) fn described(self) -> &'static str {
        match self {
            Self::String => "a string",
            Self::Integer => "an integer",
            Self::Number => "a number",
            Self::Boolean => "true or false",
            Self::Path => "a path",
            Self::List => "a list",
            Self::Any => "any JSON",
        }
    }

    pub(super) fn admits(self, value: &Value) -> bool {
        match self {
            Self::String | Self::Path => value.is_string(),
            Self::Integer => value.is_i64() || value.is_u64(),
            Self::Number => value.is_number(),
            Self::Boolean => value.is_boolean(),
            Self::List => value.is_array(),
            Self::Any => true,
        }
    }

    /// The value as this type, if it is one.
    fn read(self, value: &Value, is_text: bool) -> Option<Value> {
        let value = match value {
            Value::String(text) if is_text && !matches!(self, Self::String | Self::Path) => {
                serde_json::from_str(text).unwrap_or_else(|_| value.clone())
            }
            _ => value.clone(),
        };
        // JSON Schema takes 3.0 for an integer, and some models write that.
        let is_whole = |float: &f64| {
            self == Self::Integer && value.is_f64() && float.fract() == 0.0 && float.abs() < 9e15
        };
        let value =
            value.as_f64().filter(is_whole).map_or(value.clone(), |whole| (whole as i64).into());
        self.admits(&value).then_some(value)
    }
}

fn demand(holds: bool, bound: &'static str, what: impl FnOnce() -> String) -> Result<(), Breach> {
    if holds { Ok(()) } else { Err(Breach(bound, what())) }
}

impl Parameter {
    /// `None` for an optional parameter that is left out, or null.
    pub(super) fn check(
        &self,
        value: Option<&Value>,
        given: Arguments,
        host: &Host,
    ) -> Result<Option<Value>, Breach> {
        let Some(value) = value.filter(|value| !value.is_null()) else {
            return demand(self.is_optional, "optional", || "be given".to_owned()).map(|()| None);
        };
        let items = match value {
            Value::Array(_) if given.is_text && !self.is_list => {
                return Err(Breach("type", "be given once".to_owned()));
            }
            _ if !self.is_list => return self.check_one(value, given, host).map(Some),
            Value::Array(items) => items,
            _ if given.is_text => std::slice::from_ref(value),
            _ => return Err(Breach("type", "be a list".to_owned())),
        };
        if let Some(most) = self.max_items {
            demand(items.len() <= most, "max_items", || format!("have at most {most} items"))?;
        }
        let in_list = |Breach(bound, what)| {
            Breach(bound, format!("have only items that {}", what.replacen("be ", "are ", 1)))
        };
        items
            .iter()
            .map(|item| self.check_one(item, given, host).map_err(in_list))
            .collect::<Result<_, _>>()
            .map(Some)
    }

    fn check_one(&self, value: &Value, given: Arguments, host: &Host) -> Result<Value, Breach> {
        let value = self.each.read(value, given.is_text);
        let value = value.ok_or_else(|| Breach("type", format!("be {}", self.each.described())))?;
        if let Some(all) = &self.one_of {
            let is_same = |one: &Value| {
                one.as_number()
                    .zip(value.as_number())
                    .map_or(*one == value, |(one, other)| compare(one, other).is_eq())
            };
            let listed = || Vec::from_iter(all.iter().map(Value::to_string)).join(", ");
            let what = || {
                if self.is_secret {
                    "be one of the listed values".to_owned()
                } else {
                    format!("be one of {}", listed())
                }
            };
            demand(all.iter().any(is_same), "one_of", what)?;
        }
        if let Some((number, min)) = value.as_number().zip(self.min.as_ref()) {
            demand(compare(number, min).is_ge(), "min", || format!("be at least {min}"))?;
        }
        if let Some((number, max)) = value.as_number().zip(self.max.as_ref()) {
            demand(compare(number, max).is_le(), "max", || format!("be at most {max}"))?;
        }
        if let Some((text, most)) = value.as_str().zip(self.max_length) {
            demand(text.chars().count() <= most, "max_length", || {
                format!("be at most {most} characters long")
            })?;
        }
        if let Some((text, (written, pattern))) = value.as_str().zip(self.pattern.as_ref()) {
            demand(pattern.is_match(text), "pattern", || format!("match {written}"))?;
        }
        match value.as_str().filter(|_| self.each == Type::Path) {
            Some(path) => self.check_path(path, given.base, host),
            None => Ok(value),
        }
    }

    /// Gives the path that was checked, so that the tool cannot read another one into it.
    fn check_path(&self, text: &str, base: &Path, host: &Host) -> Result<Value, Breach> {
        let (path, mut resolver) = (host.anchor(base, Path::new(text)), Resolver::default());
        let resolved = resolver.resolve(&path);
        let is_path = !text.is_empty()
            && !text.contains('\0')
            && path.as_os_str().len() <= LONGEST_PATH
            && resolved.is_certain;
        let text = resolved
            .path
            .to_str()
            .filter(|_| is_path)
            .ok_or_else(|| Breach("type", "be a path that can be followed".to_owned()))?;
        let holds = |folder: &PathBuf| {
            let folder = resolver.resolve(folder);
            // A run could have made a link that leads out of the workspace.
            !folder.leaves(&self.workspace) && resolved.path.starts_with(folder.path)
        };
        demand(self.within.iter().any(holds), "within", || {
            format!("be within {}", self.folders())
        })?;
        Ok(text.into())
    }

    pub(super) fn folders(&self) -> String {
        let shown =
            self.within.iter().map(|folder| PathBuf::from_iter(folder).display().to_string());
        Vec::from_iter(shown).join(" or ")
    }

    /// Whether the envelope has said that a value may start with a dash.
    pub(super) fn may_be_dashed(&self) -> bool {
        self.one_of.is_some()
            || self.min.as_ref().is_some_and(|min| compare(min, &0.into()).is_lt())
    }
}
