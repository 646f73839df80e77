//! One entry of a key that grants a path: the path itself, or a table that can make it optional.

use std::fmt;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use toml::Spanned;

/// `"PATH"`, or `{ path = "PATH", optional = true }`.
#[derive(Debug)]
pub(crate) struct PathEntry {
    /// The path, with the place of the whole entry.
    pub(crate) path: Spanned<String>,
    /// Whether the entry is passed over where the path does not exist.
    pub(crate) is_optional: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PathTable {
    path: String,
    #[serde(default)]
    optional: bool,
}

/// Either form. With serde's `untagged`, an error would not say which key is wrong.
struct EitherForm(PathTable);

impl<'de> Deserialize<'de> for PathEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entry = Spanned::<EitherForm>::deserialize(deserializer)?;
        let span = entry.span();
        let EitherForm(PathTable { path, optional }) = entry.into_inner();
        Ok(Self { path: Spanned::new(span, path), is_optional: optional })
    }
}

impl<'de> Deserialize<'de> for EitherForm {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FormVisitor).map(Self)
    }
}

struct FormVisitor;

impl<'de> Visitor<'de> for FormVisitor {
    type Value = PathTable;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, path: &str) -> Result<PathTable, E> {
        Ok(PathTable { path: path.to_owned(), optional: false })
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<PathTable, A::Error> {
        PathTable::deserialize(MapAccessDeserializer::new(table))
    }
}
