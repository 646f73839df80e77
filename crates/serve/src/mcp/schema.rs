//! Cutting the schema that a server offers for a tool down to the envelope's bounds.
//!
//! This only tells the model what will be allowed. Each call is checked whatever the schema says.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

/// The server's schema `offered`, with its descriptions, cut down to the envelope's schema `bounds`.
pub(super) fn narrowed(offered: &Value, bounds: &Value) -> Value {
    let takes_any_params = bounds["additionalProperties"] == true;
    let bounded = fields_of(&bounds["properties"]);

    let mut properties = fields_of(&offered["properties"]);
    if !takes_any_params {
        properties.retain(|name, _| bounded.contains_key(name));
    }
    for (name, bound) in bounded {
        let property = merged_property(properties.get(&name).unwrap_or(&Value::Null), &bound);
        properties.insert(name, property);
    }

    let mut required = required_in(offered);
    required.extend(required_in(bounds));
    required.retain(|name| properties.contains_key(*name));

    let mut schema = fields_of(offered);
    schema.insert("type".to_owned(), "object".into());
    schema.insert("required".to_owned(), required.into_iter().collect());
    schema.insert("properties".to_owned(), properties.into());
    if !takes_any_params {
        schema.insert("additionalProperties".to_owned(), false.into());
    }
    schema.into()
}

/// A parameter's schema, in which the envelope's keywords replace the server's. Both descriptions are kept.
fn merged_property(offered: &Value, bound: &Value) -> Value {
    let mut property = fields_of(offered);
    property.extend(fields_of(bound));

    let descriptions = [offered, bound].into_iter().filter_map(|each| each["description"].as_str());
    let description = Vec::from_iter(descriptions).join(" ");
    if !description.is_empty() {
        property.insert("description".to_owned(), description.into());
    }
    property.into()
}

fn required_in(schema: &Value) -> BTreeSet<&str> {
    match schema["required"].as_array() {
        Some(names) => names.iter().filter_map(Value::as_str).collect(),
        None => BTreeSet::new(),
    }
}

/// The fields of an object. A server may send anything in its place, which then has none.
fn fields_of(object: &Value) -> Map<String, Value> {
    object.as_object().cloned().unwrap_or_default()
}
