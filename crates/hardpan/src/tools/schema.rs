//! A tool's bounds as JSON Schema, so that a model can keep to them.

use std::collections::BTreeMap;

use hardpan_envelope::tools::{Declaration, Parameter, Type};
use serde::Serialize;
use serde_json::{Number, Value};

use super::bounds::folders_of;

/// The schema of all of a tool's parameters.
#[derive(Serialize)]
#[serde(tag = "type", rename = "object", rename_all = "camelCase")]
struct ObjectSchema<'a> {
    properties: BTreeMap<&'a str, ValueSchema<'a>>,
    required: Vec<&'a str>,
    additional_properties: bool,
}

/// The schema of one parameter, or of each item of a list.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct ValueSchema<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    r#type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#enum: Option<&'a [Value]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    minimum: Option<&'a Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    maximum: Option<&'a Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pattern: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_length: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    items: Option<Box<ValueSchema<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_items: Option<usize>,
}

pub(super) fn of_tool(tool: &Declaration) -> Value {
    let mut schema = ObjectSchema {
        properties: BTreeMap::new(),
        required: Vec::new(),
        additional_properties: tool.takes_any_params,
    };
    for (name, param) in &tool.params {
        schema.properties.insert(name, of_parameter(param));
        if !param.is_optional {
            schema.required.push(name);
        }
    }
    hardpan_protocol::to_value(&schema)
}

fn of_parameter(param: &Parameter) -> ValueSchema<'_> {
    let mut schema = of_item(param);
    if param.is_list {
        schema = ValueSchema {
            r#type: Some("array"),
            items: Some(Box::new(schema)),
            max_items: param.max_items,
            ..ValueSchema::default()
        };
    }

    // JSON Schema has no bound for a path's folder, so that is said in words.
    let within = (param.item_type == Type::Path).then(|| format!("Within {}.", folders_of(param)));
    schema.description = match (&param.description, within) {
        (Some(description), Some(within)) => Some(format!("{description} {within}")),
        (description, within) => description.clone().or(within),
    };
    schema
}

fn of_item(param: &Parameter) -> ValueSchema<'_> {
    let r#type = match param.item_type {
        Type::String | Type::Path => Some("string"),
        Type::Integer => Some("integer"),
        Type::Number => Some("number"),
        Type::Boolean => Some("boolean"),
        Type::List | Type::Any => None,
    };
    ValueSchema {
        r#type,
        r#enum: if param.is_secret { None } else { param.one_of.as_deref() },
        minimum: param.min.as_ref(),
        maximum: param.max.as_ref(),
        pattern: param.pattern.as_ref().map(|pattern| format!("^(?:{})$", pattern.written)),
        max_length: param.max_length,
        ..ValueSchema::default()
    }
}
