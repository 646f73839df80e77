//! Telling the settings in a JSON file from the counters and caches beside them.
//!
//! An agent rewrites such a file at every start, inside a run and outside. If all of the run's version
//! were staged, every run would leave a held change, and each would soon be in conflict.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use hardpan_host::glob::{Budget, matches_name};

type Members = IndexMap<String, Json>;

/// JSON that keeps the order of its members, so that a change to one is a small diff.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(untagged)]
enum Json {
    Object(Members),
    List(Vec<Json>),
    Scalar(Value),
}

/// A profile's `mixed_settings`: which members of its `mixed` files are settings.
#[derive(Clone, Debug, Default)]
pub struct MixedSettings {
    selectors: Vec<Selector>,
}

/// One entry of `mixed_settings`.
#[derive(Clone, Debug)]
struct Selector {
    /// A glob for the member's name at each depth.
    globs: Vec<String>,
    /// The value that means the same as having no such member, as JSON.
    default: Option<String>,
}

/// A mixed file's content.
#[derive(Default)]
struct MixedFile<'a> {
    /// The lines of `//` comments that it starts with.
    comments: &'a str,
    members: Members,
    /// The white space that it ends with.
    ending: &'a str,
}

impl<'a> MixedFile<'a> {
    /// A file that is missing or empty has no members.
    fn parse(content: Option<&'a [u8]>) -> Result<Self, String> {
        let text =
            str::from_utf8(content.unwrap_or_default()).map_err(|error| error.to_string())?;
        let text = text.trim_start_matches('\u{feff}');
        let comments = text.split_inclusive('\n').take_while(|line| line.starts_with("//"));
        let (comments, rest) = text.split_at(comments.map(str::len).sum());
        let (json, ending) = rest.split_at(rest.trim_end().len());
        if json.is_empty() {
            return Ok(Self { comments, ..Self::default() });
        }
        let members = serde_json::from_str(json).map_err(|error| error.to_string())?;
        Ok(Self { comments, members, ending })
    }

    fn to_bytes(&self) -> Vec<u8> {
        let json = serde_json::to_string_pretty(&self.members).expect("every key is a string");
        [self.comments, &json, self.ending].concat().into_bytes()
    }
}

impl MixedSettings {
    /// Each entry is `KEY.KEY`, or `KEY.KEY=DEFAULT`.
    pub(crate) fn new(entries: &[String]) -> Self {
        let mut selectors = Vec::new();
        for entry in entries {
            let (keys, default) = match entry.split_once('=') {
                Some((keys, default)) => (keys, Some(default.to_owned())),
                None => (entry.as_str(), None),
            };
            selectors.push(Selector { globs: keys.split('.').map(Into::into).collect(), default });
        }
        Self { selectors }
    }

    /// The `live` file with those changes to settings that a run made between `before` and `after`.
    /// It is `None` if that is no change. An error says why one of the three is not a JSON object.
    pub fn carry_over(
        &self,
        before: Option<&[u8]>,
        after: &[u8],
        live: Option<&[u8]>,
    ) -> Result<Option<Vec<u8>>, String> {
        let before = MixedFile::parse(before)?.members;
        let after = MixedFile::parse(Some(after))?.members;
        let mut file = MixedFile::parse(live)?;

        let unchanged = file.members.clone();
        for selector in &self.selectors {
            selector.carry_over(0, &before, &after, &mut file.members);
        }
        Ok((file.members != unchanged).then(|| file.to_bytes()))
    }
}

impl Selector {
    /// Makes in `live` the changes from `before` to `after`. All three are objects at this `depth`.
    fn carry_over(&self, depth: usize, before: &Members, after: &Members, live: &mut Members) {
        let glob = self.globs[depth].as_bytes();
        let removed = before.keys().filter(|key| !after.contains_key(*key));
        for key in after.keys().chain(removed) {
            let (old, new) = (before.get(key), after.get(key));
            if old == new || !matches_name(glob, key.as_bytes(), &Budget::unlimited()) {
                continue;
            }
            if depth + 1 == self.globs.len() {
                self.carry_setting(key, old, new, live);
                continue;
            }

            let mut inner = members_of(live.get(key));
            self.carry_over(depth + 1, &members_of(old), &members_of(new), &mut inner);
            if inner != members_of(live.get(key)) {
                live.insert(key.clone(), Json::Object(inner));
            }
        }
    }

    fn carry_setting(&self, key: &str, old: Option<&Json>, new: Option<&Json>, live: &mut Members) {
        if self.is_unset(old) && self.is_unset(new) {
            return;
        }
        match new {
            Some(value) => live.insert(key.to_owned(), value.clone()),
            None => live.shift_remove(key),
        };
    }

    /// An agent writes out empty lists and defaults when it first sees a project.
    fn is_unset(&self, value: Option<&Json>) -> bool {
        match value {
            None => true,
            Some(Json::Object(members)) => members.is_empty(),
            Some(Json::List(items)) => items.is_empty(),
            Some(Json::Scalar(value)) => self.default == Some(value.to_string()),
        }
    }
}

/// What is not an object has no members.
fn members_of(value: Option<&Json>) -> Members {
    match value {
        Some(Json::Object(members)) => members.clone(),
        Some(Json::List(_) | Json::Scalar(_)) | None => Members::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn carry_over(before: &str, after: &str, live: &str) -> Result<Option<String>, String> {
        let entries = ["servers.*", "projects.*.trusted=false", "projects.*.tools"];
        let settings = MixedSettings::new(&entries.map(str::to_owned));
        let carried = settings.carry_over(
            Some(before.as_bytes()),
            after.as_bytes(),
            Some(live.as_bytes()),
        )?;
        Ok(carried.map(|bytes| String::from_utf8(bytes).unwrap()))
    }

    #[test]
    fn counters_and_defaults_are_no_change() {
        let after = r#"{"starts":2,"servers":{},"projects":{"/a":{"trusted":false,"tools":[]}}}"#;
        assert_eq!(carry_over(r#"{"starts":1}"#, after, r#"{"starts":3}"#), Ok(None));
    }

    #[test]
    fn each_changed_setting_joins_what_the_user_did_meanwhile() {
        let before = r#"{"starts":1,"servers":{"old":1}}"#;
        let after = r#"{"starts":2,"servers":{"new":1},"projects":{"/a.b/c":{"trusted":true}}}"#;
        let live = "\u{feff}//note\r\n{\"starts\":3,\"servers\":{\"old\":1,\"users\":1}}\r\n";
        let carried = carry_over(before, after, live).unwrap().unwrap();
        assert_eq!(
            carried.replace([' ', '\r', '\n'], ""),
            r#"//note{"starts":3,"servers":{"users":1,"new":1},"projects":{"/a.b/c":{"trusted":true}}}"#
        );
    }

    #[test]
    fn a_damaged_file_is_an_error() {
        assert!(carry_over("{}", "[]", "{}").is_err());
        assert!(carry_over("{}", "{}", "{").is_err());
    }
}
