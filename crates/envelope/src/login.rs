//! Telling the tokens in an agent's login file from the settings in it.
//!
//! A new token has to be live at once. But the same file can name a server to fetch settings from, or
//! to send the tokens to, and a run must not choose that for the agent's later sessions.

use serde_json::{Map, Value};

use hardpan_host::glob::matches;

type Object = Map<String, Value>;

/// A profile's `login_settings`: which parts of its JSON logins are settings.
#[derive(Clone, Debug, Default)]
pub struct LoginSettings {
    /// A member with such a name is a setting. These are globs, in lower case.
    keys: Vec<String>,
    /// An object that has a member with such a name and such a text is a setting as a whole.
    kinds: Vec<(String, String)>,
}

/// How a login that a run has written differs from the live one.
#[derive(Debug, PartialEq)]
pub enum LoginChange {
    /// It changes no setting, so all of it may be saved.
    TokensOnly,
    /// It changes settings, and so has to be held.
    WithSettings {
        /// The live login with only the other changes, if there are any. That may be saved.
        rest: Option<Vec<u8>>,
    },
}

fn matches_in_any_case(glob: &str, text: &str) -> bool {
    matches(glob.as_bytes(), text.to_ascii_lowercase().as_bytes())
}

impl LoginSettings {
    /// Each marker is `KEY` or `KEY=TEXT`.
    pub(crate) fn new(markers: &[String]) -> Self {
        let mut settings = Self::default();
        for marker in markers.iter().map(|marker| marker.to_ascii_lowercase()) {
            match marker.split_once('=') {
                Some((key, text)) => settings.kinds.push((key.to_owned(), text.to_owned())),
                None => settings.keys.push(marker),
            }
        }
        settings
    }

    /// Whether the profile knows of no settings in its logins.
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.kinds.is_empty()
    }

    /// Compares a login that a run has `written` with the `live` one.
    pub fn compare(&self, written: &[u8], live: Option<&[u8]>) -> LoginChange {
        if self.is_empty() {
            return LoginChange::TokensOnly;
        }
        // If this cannot parse it, the agent might read a setting into it that cannot be seen here.
        let Some(new) = parse_strictly(written) else {
            return LoginChange::WithSettings { rest: None };
        };
        // A damaged login names no settings, so every one in the run's is new.
        let old = live.and_then(|live| serde_json::from_slice(live).ok());
        let (new, old) = match (new, old) {
            (Value::Object(new), Some(Value::Object(old))) => (new, old),
            (Value::Object(_), Some(Value::Array(_)))
            | (Value::Array(_), Some(Value::Object(_))) => {
                return LoginChange::WithSettings { rest: None };
            }
            (Value::Object(new), _) => (new, Object::new()),
            (new @ Value::Array(_), old) => return self.compare_lists(&new, old.as_ref()),
            (Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_), _) => {
                return LoginChange::WithSettings { rest: None };
            }
        };
        if self.settings_in_object(&new) == self.settings_in_object(&old) {
            return LoginChange::TokensOnly;
        }
        let rest = self.without_new_settings(&new, &old).filter(|rest| *rest != old);
        let rest = rest.map(|rest| format!("{:#}\n", Value::Object(rest)).into_bytes());
        LoginChange::WithSettings { rest }
    }

    /// Compares two logins that are lists. Their items have no names, so all are saved or none.
    fn compare_lists(&self, new: &Value, old: Option<&Value>) -> LoginChange {
        if self.settings_in_value(new) == old.and_then(|old| self.settings_in_value(old)) {
            return LoginChange::TokensOnly;
        }
        LoginChange::WithSettings { rest: None }
    }

    /// `old`, with the changes to those of its members whose settings stay the same. A file often has
    /// a member for each provider, and a token that one of them has refreshed must not be lost.
    fn without_new_settings(&self, new: &Object, old: &Object) -> Option<Object> {
        if self.is_setting(new) || self.is_setting(old) {
            return None;
        }
        let mut rest = old.clone();
        for (key, value) in new {
            let before = old.get(key).and_then(|before| self.settings_in_member(key, before));
            if self.settings_in_member(key, value) == before {
                rest.insert(key.clone(), value.clone());
            }
        }
        Some(rest)
    }

    /// Whether this whole object is a setting, going by one of its members.
    fn is_setting(&self, object: &Object) -> bool {
        let mut texts = object.iter().filter_map(|(key, value)| Some((key, value.as_str()?)));
        texts.any(|(key, text)| {
            self.kinds.iter().any(|(key_glob, glob)| {
                matches_in_any_case(key_glob, key) && matches_in_any_case(glob, text)
            })
        })
    }

    /// The settings in an object, each at its place.
    fn settings_in_object(&self, object: &Object) -> Object {
        if self.is_setting(object) {
            return object.clone();
        }
        let members = object.iter();
        members
            .filter_map(|(key, value)| Some((key.clone(), self.settings_in_member(key, value)?)))
            .collect()
    }

    fn settings_in_member(&self, key: &str, value: &Value) -> Option<Value> {
        if self.keys.iter().any(|glob| matches_in_any_case(glob, key)) {
            return Some(value.clone());
        }
        self.settings_in_value(value)
    }

    fn settings_in_value(&self, value: &Value) -> Option<Value> {
        match value {
            Value::Object(object) => {
                let settings = self.settings_in_object(object);
                (!settings.is_empty()).then_some(Value::Object(settings))
            }
            Value::Array(items) => {
                let settings: Vec<_> =
                    items.iter().map(|item| self.settings_in_value(item)).collect();
                settings.iter().any(Option::is_some).then(|| settings.into())
            }
            Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => None,
        }
    }
}

/// `None` unless this is JSON without a repeated key, of which parsers keep different ones.
fn parse_strictly(content: &[u8]) -> Option<Value> {
    let value: Value = serde_json::from_slice(content).ok()?;
    let written_again = serde_json::to_vec(&value).ok()?;
    (count_quotes(content) == count_quotes(&written_again)).then_some(value)
}

/// How many quotes open or close a string in valid JSON.
fn count_quotes(json: &[u8]) -> usize {
    let mut count = 0;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => {
                // An escaped quote is part of its string.
                bytes.next();
            }
            b'"' => count += 1,
            _ => {}
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const LIVE: &str =
        r#"{"a": {"token": "1", "hostUrl": "x"}, "b": {"type": "remote", "token": "1"}}"#;

    fn compare(written: &str) -> LoginChange {
        let settings = LoginSettings::new(&["*url".to_owned(), "type=remote*".to_owned()]);
        settings.compare(written.as_bytes(), Some(LIVE.as_bytes()))
    }

    #[test]
    fn tokens_may_change_beside_settings_that_stay() {
        assert_eq!(compare(&LIVE.replacen('1', r#"a \"url"#, 1)), LoginChange::TokensOnly);
        assert_eq!(
            compare(&LIVE.replacen('{', r#"{"c": {"type": "key"},"#, 1)),
            LoginChange::TokensOnly
        );
    }

    #[test]
    fn no_spelling_adds_changes_or_removes_a_setting() {
        let with = |member: &str| LIVE.replacen('{', &format!("{{{member},"), 1);
        for written in [
            with(r#""c": {"type": "\u0072emote"}"#),
            with(r#""c": [[{"deep": {"URL": null}}]]"#),
            with(r#""c": {"type": "remote", "type": "key"}"#),
            with(r#""type": "remote-too""#),
            LIVE.replace("\"x\"", "\"y\""),
            LIVE.replace(r#""remote", "token": "1""#, r#""remote", "token": "2""#),
            LIVE.replace("hostUrl", "other"),
            format!("\u{feff}{LIVE}"),
            format!("[{LIVE}]"),
            "{}".to_owned(),
        ] {
            assert_eq!(compare(&written), LoginChange::WithSettings { rest: None }, "{written}");
        }
    }

    #[test]
    fn a_refreshed_token_is_kept_when_another_member_is_not() {
        let written = LIVE.replace('1', "2");
        let LoginChange::WithSettings { rest: Some(rest) } = compare(&written) else { panic!() };
        assert_eq!(
            serde_json::from_slice::<Value>(&rest).unwrap(),
            json!({"a": {"token": "2", "hostUrl": "x"}, "b": {"type": "remote", "token": "1"}})
        );
    }
}
