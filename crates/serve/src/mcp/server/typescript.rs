//! Declaring tools in TypeScript, which is how a model that writes a script learns of them.

use hardpan::calls::Tool;
use serde_json::Value;

/// The keywords of JSON Schema that TypeScript has no type for, and that go in a comment.
const BOUNDS: [&str; 4] = ["minimum", "maximum", "maxLength", "pattern"];

/// A tool as a method of the `tools` object.
pub(super) fn declaration(tool: &Tool) -> String {
    let mut params = String::new();
    if let Some(properties) = tool.schema["properties"].as_object() {
        for (name, schema) in properties {
            params.push_str(&parameter(name, schema, is_required(tool, name)));
        }
    }

    let comment = doc_comment(tool.description.as_deref().unwrap_or_default());
    let name = quoted(&tool.name);
    format!("  {comment}\n  {name}(params: {{\n{params}  }}): Promise<any>;\n")
}

fn is_required(tool: &Tool, name: &str) -> bool {
    let required = tool.schema["required"].as_array();
    required.is_some_and(|required| required.iter().any(|each| each == name))
}

/// One line that declares a parameter.
fn parameter(name: &str, schema: &Value, is_required: bool) -> String {
    // A list's bounds are those of its items.
    let item = schema.get("items").unwrap_or(schema);

    let mut remarks = Vec::new();
    if let Some(description) = schema["description"].as_str() {
        remarks.push(description.to_owned());
    }
    if item["type"] == "integer" {
        remarks.push("@integer".to_owned());
    }
    for keyword in BOUNDS {
        if let Some(bound) = item.get(keyword) {
            remarks.push(format!("@{keyword} {bound}"));
        }
    }

    let comment = doc_comment(&remarks.join(" "));
    let optional = if is_required { "" } else { "?" };
    format!("    {comment}{}{optional}: {};\n", quoted(name), type_of(schema))
}

fn type_of(schema: &Value) -> String {
    if let Some(values) = schema["enum"].as_array() {
        let literals: Vec<_> = values.iter().map(Value::to_string).collect();
        return literals.join(" | ");
    }
    match schema["type"].as_str() {
        Some("array") => format!("Array<{}>", type_of(&schema["items"])),
        Some("integer") => "number".to_owned(),
        Some(same_in_typescript) => same_in_typescript.to_owned(),
        None => "unknown".to_owned(),
    }
}

/// A comment and a space, or nothing if `text` is empty.
fn doc_comment(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    format!("/** {} */ ", text.replace("*/", "* /"))
}

/// A name as a string literal, since it need not be an identifier.
fn quoted(name: &str) -> String {
    Value::from(name).to_string()
}
