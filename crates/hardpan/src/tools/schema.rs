//! A tool's bounds as JSON Schema, so that a model can keep to them.

use std::collections::{BTreeMap, BTreeSet};

use hardpan_envelope::tools::{Declaration, Parameter, Type, compare_numbers};
use serde::Serialize;
use serde_json::{Number, Value};

use super::bounds::{folders_of, is_same};
use super::portable_pattern;

/// The schema of all of a tool's parameters.
#[derive(Serialize)]
#[serde(tag = "type", rename = "object", rename_all = "camelCase")]
struct ObjectSchema<'a> {
    properties: BTreeMap<&'a str, ValueSchema>,
    required: Vec<&'a str>,
    additional_properties: bool,
}

/// The schema of one parameter, or of each item of a list.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct ValueSchema {
    #[serde(skip_serializing_if = "Option::is_none")]
    r#type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#enum: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    minimum: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    maximum: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pattern: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_length: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    items: Option<Box<ValueSchema>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_items: Option<usize>,
}

/// The schema of the calls that all of `scopes` allow, the weakest first. Only those that are also among
/// `trusted` get to describe a parameter.
pub(super) fn of_tool(scopes: &[&Declaration], trusted: &[&Declaration]) -> Value {
    let mut schema = ObjectSchema {
        properties: BTreeMap::new(),
        required: Vec::new(),
        additional_properties: scopes.iter().all(|tool| tool.takes_any_params),
    };

    let names: BTreeSet<&String> = scopes.iter().flat_map(|tool| tool.params.keys()).collect();
    for name in names {
        if !scopes.iter().all(|tool| tool.takes_any_params || tool.params.contains_key(name)) {
            continue;
        }
        let declared = scopes.iter().rev().filter_map(|tool| tool.params.get(name));
        let Some(mut param) = declared.cloned().reduce(narrowed) else { continue };
        let mut described = trusted.iter().rev().filter_map(|tool| tool.params.get(name));
        param.description = described.find_map(|param| param.description.clone());

        schema.properties.insert(name, of_parameter(&param));
        if !param.is_optional {
            schema.required.push(name);
        }
    }
    hardpan_protocol::to_value(&schema)
}

/// A parameter with the narrower of each bound. Of two types, patterns or lists of folders, only the
/// `nearer` scope's can be shown.
fn narrowed(mut nearer: Parameter, other: Parameter) -> Parameter {
    nearer.is_optional &= other.is_optional;
    nearer.is_secret |= other.is_secret;
    nearer.min = nearer.min.into_iter().chain(other.min).max_by(compare_numbers);
    nearer.max = nearer.max.into_iter().chain(other.max).min_by(compare_numbers);
    nearer.max_length = nearer.max_length.into_iter().chain(other.max_length).min();
    nearer.max_items = nearer.max_items.into_iter().chain(other.max_items).min();
    nearer.pattern = nearer.pattern.or(other.pattern);

    match (&mut nearer.one_of, other.one_of) {
        (Some(values), Some(others)) => {
            let is_shared = |value: &Value| others.iter().any(|other| is_same(value, other));
            // Validators refuse an empty `enum`. If no value is left, each call's denial says why.
            if values.iter().any(is_shared) {
                values.retain(is_shared);
            }
        }
        (None, others) => nearer.one_of = others,
        (Some(_), None) => {}
    }
    nearer
}

fn of_parameter(param: &Parameter) -> ValueSchema {
    let mut schema = of_item(param);

    // A bound that no keyword can have is said in words.
    let mut sentences = Vec::from_iter(param.description.clone());
    if param.item_type == Type::Path {
        sentences.push(format!("Within {}.", folders_of(param)));
    }
    if let Some(pattern) = &param.pattern
        && schema.pattern.is_none()
    {
        sentences.push(format!("The whole text has to match `{}`.", pattern.written));
    }

    if param.is_list {
        schema = ValueSchema {
            r#type: Some("array"),
            items: Some(Box::new(schema)),
            max_items: param.max_items,
            ..ValueSchema::default()
        };
    }
    schema.description = (!sentences.is_empty()).then(|| sentences.join(" "));
    schema
}

fn of_item(param: &Parameter) -> ValueSchema {
    let r#type = match param.item_type {
        Type::String | Type::Path => Some("string"),
        Type::Integer => Some("integer"),
        Type::Number => Some("number"),
        Type::Boolean => Some("boolean"),
        Type::List | Type::Any => None,
    };
    ValueSchema {
        r#type,
        r#enum: if param.is_secret { None } else { param.one_of.clone() },
        minimum: param.min.clone(),
        maximum: param.max.clone(),
        pattern: param.pattern.as_ref().and_then(|pattern| portable_pattern::of(&pattern.written)),
        max_length: param.max_length,
        ..ValueSchema::default()
    }
}
