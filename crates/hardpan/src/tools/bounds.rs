//! Checking one parameter's value against its bounds.

use std::path::{Path, PathBuf};

use hardpan_envelope::Denial;
use hardpan_envelope::tools::{Declaration, Parameter, Type, compare_numbers};
use hardpan_host::{Host, LONGEST_PATH, Resolver};
use serde_json::{Number, Value};

use super::arguments::Arguments;

/// Up to about this size, a float holds every whole number exactly.
const LARGEST_EXACT_FLOAT: f64 = 9e15;

/// A bound that a value breaks.
pub(super) struct Breach {
    /// The bound's key, such as `max`.
    bound: &'static str,
    /// What the value must do instead, such as "be at most 12".
    demand: String,
}

impl Breach {
    pub(super) fn new(bound: &'static str, demand: impl Into<String>) -> Self {
        Self { bound, demand: demand.into() }
    }

    /// The denial of a call in which `tool`'s parameter `name` has this breach.
    pub(super) fn into_denial(self, tool: &Declaration, name: &str) -> Denial {
        Denial::new(
            format!("tools.{}.params.{name}.{}", tool.name, self.bound),
            tool.params[name].origin.clone(),
            format!("`{name}` must {}", self.demand),
            "correct that, and call again".to_owned(),
        )
    }

    /// This breach by an item, as one by its list.
    fn in_list(self) -> Self {
        let demand = self.demand.replacen("be ", "are ", 1);
        Self::new(self.bound, format!("have only items that {demand}"))
    }
}

/// The value with its declared type. It is `None` for an optional parameter that is left out or null.
pub(super) fn check(
    param: &Parameter,
    value: Option<&Value>,
    given: Arguments,
    host: &Host,
) -> Result<Option<Value>, Breach> {
    let value = match value {
        None | Some(Value::Null) if param.is_optional => return Ok(None),
        None | Some(Value::Null) => return Err(Breach::new("optional", "be given")),
        Some(value) => value,
    };
    if param.is_list {
        return check_list(param, value, given, host).map(Some);
    }
    // On a command line, a list comes of repeating the parameter.
    if given.is_text && value.is_array() {
        return Err(Breach::new("type", "be given once"));
    }
    check_one(param, value, given, host).map(Some)
}

fn check_list(
    param: &Parameter,
    value: &Value,
    given: Arguments,
    host: &Host,
) -> Result<Value, Breach> {
    let items = match value {
        Value::Array(items) => items,
        // On a command line, a list of one item looks like any single value.
        _ if given.is_text => std::slice::from_ref(value),
        _ => return Err(Breach::new("type", "be a list")),
    };
    if let Some(most) = param.max_items
        && items.len() > most
    {
        return Err(Breach::new("max_items", format!("have at most {most} items")));
    }
    items.iter().map(|item| check_one(param, item, given, host).map_err(Breach::in_list)).collect()
}

fn check_one(
    param: &Parameter,
    value: &Value,
    given: Arguments,
    host: &Host,
) -> Result<Value, Breach> {
    let Some(value) = convert(value, param.item_type, given.is_text) else {
        return Err(Breach::new("type", format!("be {}", param.item_type.described())));
    };
    check_one_of(param, &value)?;
    if let Value::Number(number) = &value {
        check_number(param, number)?;
    }
    if let Value::String(text) = &value {
        check_text(param, text)?;
        if param.item_type == Type::Path {
            return check_path(param, text, given.base, host);
        }
    }
    Ok(value)
}

/// The value as the type `wanted`, if it is one.
fn convert(value: &Value, wanted: Type, is_text: bool) -> Option<Value> {
    let mut value = value.clone();
    // Text that is no JSON stays a string, which only `any` then admits.
    if is_text
        && !matches!(wanted, Type::String | Type::Path)
        && let Value::String(text) = &value
        && let Ok(parsed) = serde_json::from_str(text)
    {
        value = parsed;
    }
    // JSON Schema takes 3.0 for an integer, and some models write that.
    if wanted == Type::Integer
        && value.is_f64()
        && let Some(float) = value.as_f64()
        && float.fract() == 0.0
        && float.abs() < LARGEST_EXACT_FLOAT
    {
        value = Value::from(float as i64);
    }
    wanted.admits(&value).then_some(value)
}

fn check_one_of(param: &Parameter, value: &Value) -> Result<(), Breach> {
    let Some(allowed) = &param.one_of else {
        return Ok(());
    };
    if allowed.iter().any(|other| is_same(value, other)) {
        return Ok(());
    }
    if param.is_secret {
        return Err(Breach::new("one_of", "be one of the listed values"));
    }
    let listed: Vec<String> = allowed.iter().map(Value::to_string).collect();
    Err(Breach::new("one_of", format!("be one of {}", listed.join(", "))))
}

/// Whether two values are equal, as `1` and `1.0` are.
pub(super) fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) => compare_numbers(one, other).is_eq(),
        _ => one == other,
    }
}

fn check_number(param: &Parameter, number: &Number) -> Result<(), Breach> {
    if let Some(min) = &param.min
        && compare_numbers(number, min).is_lt()
    {
        return Err(Breach::new("min", format!("be at least {min}")));
    }
    if let Some(max) = &param.max
        && compare_numbers(number, max).is_gt()
    {
        return Err(Breach::new("max", format!("be at most {max}")));
    }
    Ok(())
}

fn check_text(param: &Parameter, text: &str) -> Result<(), Breach> {
    if let Some(most) = param.max_length
        && text.chars().count() > most
    {
        return Err(Breach::new("max_length", format!("be at most {most} characters long")));
    }
    if let Some(pattern) = &param.pattern
        && !pattern.whole.is_match(text)
    {
        return Err(Breach::new("pattern", format!("match {}", pattern.written)));
    }
    Ok(())
}

/// Returns the resolved path, so that the tool gets the one that was checked.
fn check_path(param: &Parameter, text: &str, base: &Path, host: &Host) -> Result<Value, Breach> {
    let unusable = || Breach::new("type", "be a path that can be followed");
    let path = host.anchor(base, Path::new(text));
    if text.is_empty() || text.contains('\0') || path.as_os_str().len() > LONGEST_PATH {
        return Err(unusable());
    }

    let mut resolver = Resolver::default();
    let resolved = resolver.resolve(&path);
    if !resolved.is_certain {
        return Err(unusable());
    }
    let resolved_text = resolved.path.to_str().ok_or_else(unusable)?;

    for folder in &param.within {
        let folder = resolver.resolve(folder);
        // A run could have made a symlink that leads out of the workspace.
        if !folder.leaves(&param.workspace) && resolved.path.starts_with(&folder.path) {
            return Ok(resolved_text.into());
        }
    }
    Err(Breach::new("within", format!("be within {}", folders_of(param))))
}

/// The folders of `within`, for a message.
pub(super) fn folders_of(param: &Parameter) -> String {
    let without_dots = param.within.iter().map(|folder| folder.iter().collect::<PathBuf>());
    let shown: Vec<String> = without_dots.map(|folder| folder.display().to_string()).collect();
    shown.join(" or ")
}
