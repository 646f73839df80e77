//! The intersection of the schema that a server offers for a tool with the envelope's bounds.
//!
//! This only tells the model what will be allowed. Each call is checked whatever the schema says.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

type Keywords = Map<String, Value>;

/// The schema of the arguments that both the server's schema, `offered`, and the envelope's, `bounds`, allow.
pub(super) fn intersection(offered: &Value, bounds: &Value) -> Value {
    let takes_any_params = bounds["additionalProperties"] == true;
    let bounded = fields_of(&bounds["properties"]);

    let mut properties = fields_of(&offered["properties"]);
    if !takes_any_params {
        properties.retain(|name, _| bounded.contains_key(name));
    }
    for (name, bound) in bounded {
        let own = properties.remove(&name).unwrap_or_default();
        // The vendors' APIs refuse the schemas that allow no value, so such a parameter is not offered.
        if let Some(property) = intersect_values(&own, &bound) {
            properties.insert(name, property.into());
        }
    }

    let mut required = required_in(offered);
    required.retain(|name| properties.contains_key(*name));

    let mut schema = fields_of(offered);
    schema.insert("type".to_owned(), "object".into());
    schema.insert("required".to_owned(), required.into_iter().collect());
    schema.insert("properties".to_owned(), properties.into());
    if !takes_any_params {
        schema.insert("additionalProperties".to_owned(), false.into());
        schema.remove("patternProperties");
    }

    let mut schema = schema.into();
    for name in required_in(bounds) {
        require(&mut schema, name);
    }
    schema
}

/// Makes a parameter of an [`intersection`] required. Its default then never applies, so it is not shown.
pub(super) fn require(schema: &mut Value, name: &str) {
    let Some(property) = schema["properties"].get_mut(name) else { return };
    if let Some(keywords) = property.as_object_mut() {
        keywords.remove("default");
    }

    let mut required = required_in(schema);
    required.insert(name);
    schema["required"] = required.into_iter().collect();
}

/// The schema of the values that both allow, or `None` if there are plainly none.
fn intersect_values(offered: &Value, bound: &Value) -> Option<Keywords> {
    if offered == false {
        return None;
    }

    // A value has to satisfy each keyword, so those that only one side has are just kept.
    let mut both = fields_of(offered);
    for (keyword, ours) in fields_of(bound) {
        let Some(theirs) = both.remove(&keyword) else {
            both.insert(keyword, ours);
            continue;
        };
        let narrowest = match keyword.as_str() {
            "type" => common_type(&theirs, ours)?,
            "enum" => common_values(&theirs, ours)?,
            "minimum" if is_less(&ours, &theirs) => theirs,
            "maximum" | "maxLength" | "maxItems" if is_less(&theirs, &ours) => theirs,
            "items" if theirs.is_object() => intersect_values(&theirs, &ours)?.into(),
            "description" => joined(&theirs, ours),
            "items" | "pattern" if theirs != ours => {
                add_condition(&mut both, &keyword, theirs);
                ours
            }
            _ => ours,
        };
        both.insert(keyword, narrowest);
    }

    drop_values_out_of_range(&mut both);
    (!is_contradictory(&both)).then_some(both)
}

/// `theirs` is one type or a list of them, and `ours` is one.
fn common_type(theirs: &Value, ours: Value) -> Option<Value> {
    let theirs = theirs.as_array().map_or(std::slice::from_ref(theirs), Vec::as_slice);
    let allows = |name: &str| theirs.iter().any(|each| each == name);
    match ours.as_str()? {
        name if allows(name) => Some(ours),
        "integer" if allows("number") => Some(ours),
        "number" if allows("integer") => Some("integer".into()),
        _ => None,
    }
}

fn common_values(theirs: &Value, mut ours: Value) -> Option<Value> {
    let theirs = theirs.as_array()?;
    ours.as_array_mut()?.retain(|value| theirs.iter().any(|other| is_same(value, other)));
    Some(ours)
}

/// A model would take each value of an `enum` for one that it may use.
fn drop_values_out_of_range(schema: &mut Keywords) {
    let least = schema.get("minimum").cloned().unwrap_or_default();
    let most = schema.get("maximum").cloned().unwrap_or_default();
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !is_less(value, &least) && !is_less(&most, value));
    }
}

fn is_contradictory(schema: &Keywords) -> bool {
    let ranges = [("minimum", "maximum"), ("minLength", "maxLength"), ("minItems", "maxItems")];
    let is_empty = |(least, most): (&str, &str)| {
        schema.get(least).zip(schema.get(most)).is_some_and(|(least, most)| is_less(most, least))
    };
    let has_no_values = schema.get("enum").and_then(Value::as_array).is_some_and(Vec::is_empty);
    has_no_values || ranges.into_iter().any(is_empty)
}

/// Keeps a keyword of the server's under `allOf`, since a schema can have each only once.
fn add_condition(schema: &mut Keywords, keyword: &str, value: Value) {
    let condition = Keywords::from_iter([(keyword.to_owned(), value)]);
    if let Value::Array(conditions) = schema.entry("allOf").or_insert(Value::Array(Vec::new())) {
        conditions.push(condition.into());
    }
}

fn joined(theirs: &Value, ours: Value) -> Value {
    match (theirs.as_str(), ours.as_str()) {
        (Some(theirs), Some(ours)) => format!("{theirs} {ours}").into(),
        _ => ours,
    }
}

/// False unless both are numbers.
fn is_less(one: &Value, other: &Value) -> bool {
    one.as_f64().zip(other.as_f64()).is_some_and(|(one, other)| one < other)
}

/// In JSON Schema, `1` and `1.0` are the same value.
fn is_same(one: &Value, other: &Value) -> bool {
    one == other || (one.is_number() && one.as_f64() == other.as_f64())
}

fn required_in(schema: &Value) -> BTreeSet<&str> {
    match schema["required"].as_array() {
        Some(names) => names.iter().filter_map(Value::as_str).collect(),
        None => BTreeSet::new(),
    }
}

/// The fields of an object. A server may send anything in its place, which then has none.
fn fields_of(object: &Value) -> Keywords {
    object.as_object().cloned().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_parameter_keeps_the_narrower_of_each_bound_and_goes_if_no_value_is_left() {
        let cases = json!([
            [{ "minimum": 5, "maximum": 99 }, { "minimum": 1, "maximum": 9 }, { "minimum": 5, "maximum": 9 }],
            [{ "minimum": 0, "maximum": 3 }, { "minimum": 1, "maximum": 9 }, { "minimum": 1, "maximum": 3 }],
            [{ "type": ["integer", "null"] }, { "type": "number" }, { "type": "integer" }],
            [{ "enum": [1.0, 2, 3], "maximum": 2 }, { "enum": [1, 3, 4] }, { "enum": [1], "maximum": 2 }],
            [{ "pattern": "a" }, { "pattern": "b" }, { "pattern": "b", "allOf": [{ "pattern": "a" }] }],
            [
                { "maxItems": 2, "items": { "maxLength": 3, "format": "uri" } },
                { "maxItems": 5, "items": { "maxLength": 9 } },
                { "maxItems": 2, "items": { "maxLength": 3, "format": "uri" } },
            ],
            [{ "enum": ["a"] }, { "enum": ["b"] }, null],
            [{ "type": "string" }, { "type": "integer" }, null],
            [{ "minimum": 10 }, { "maximum": 9 }, null],
            [false, {}, null],
        ]);
        for case in cases.as_array().unwrap() {
            let tool = |index: usize| json!({ "properties": { "p": case[index] } });
            assert_eq!(intersection(&tool(0), &tool(1))["properties"]["p"], case[2], "{case}");
        }
    }
}
