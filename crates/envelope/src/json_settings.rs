//! Adding a profile's settings to the user's, where an agent takes them as JSON.

use serde_json::Value;

/// The user's JSON with the profile's `own` on top. It is `None` if either is no JSON object.
pub fn laid_over(users: &[u8], own: &str) -> Option<String> {
    let own = Value::Object(serde_json::from_str(own).ok()?);
    let users = users.strip_prefix("\u{feff}".as_bytes()).unwrap_or(users);
    let mut merged = Value::Object(serde_json::from_slice(users).ok()?);
    lay_over(&mut merged, own);
    Some(merged.to_string())
}

/// Gives `lower` each value that `upper` has, at any depth.
fn lay_over(lower: &mut Value, upper: Value) {
    match (lower, upper) {
        (Value::Object(lower), Value::Object(upper)) => {
            for (key, value) in upper {
                lay_over(lower.entry(key).or_insert(Value::Null), value);
            }
        }
        (lower, upper) => *lower = upper,
    }
}
