//! The types of everything that hardpan publishes as JSON, and the JSON Schemas made from them.
//!
//! Programs depend on these fields: add to them, and change none. A field of type `Option` is
//! printed as `null`, unless its documentation says that it is absent.
//!
//! # Adding a field
//!
//! 1. Add it, with a doc comment, to its type here. The comment becomes its description in the schema.
//! 2. Fill it in where the type is built, which the compiler points out: in `crates/hardpan/src/json/`
//!    for most commands.
//! 3. Run `HARDPAN_UPDATE_SCHEMAS=1 cargo test -p hardpan-protocol`, which rewrites `docs/schemas/`.
//! 4. Add it to the summary in `docs/formats.md`, and assert its value in a test of its command.

pub mod audit;
pub mod calls;
pub mod change;
pub mod error;
pub mod gate;
pub mod halt;
pub mod history;
pub mod joining;
pub mod network;
pub mod parts;
pub mod path;
pub mod prove;
pub mod rebase;
pub mod receipts;
pub mod review;
pub mod rpc;
pub mod run;
pub mod sarif;
pub mod stages;
pub mod trust;
pub mod why;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde_json::Value;

/// Converts one of this crate's types to JSON as hardpan prints it, with each object's keys sorted.
///
/// # Panics
///
/// If `output` has a map whose keys are not strings. No type in this crate does.
pub fn to_value(output: &impl Serialize) -> Value {
    serde_json::to_value(output).expect("the keys of published JSON are strings")
}

/// The JSON Schema of one published format.
#[derive(Clone, Debug)]
pub struct Schema {
    /// The format's name. Its schema is published as `docs/schemas/NAME.json`.
    pub name: &'static str,
    /// The schema, in the 2020-12 dialect.
    pub schema: Value,
}

impl Schema {
    /// Describes what `T` serialises to.
    pub fn of<T: JsonSchema>(name: &'static str) -> Self {
        let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
        Self { name, schema: generator.into_root_schema_for::<T>().to_value() }
    }
}

/// Returns the schema of every published format.
pub fn schemas() -> Vec<Schema> {
    let by_module = [
        audit::schemas(),
        calls::schemas(),
        gate::schemas(),
        halt::schemas(),
        history::schemas(),
        joining::schemas(),
        network::schemas(),
        parts::schemas(),
        prove::schemas(),
        rebase::schemas(),
        receipts::schemas(),
        review::schemas(),
        rpc::schemas(),
        run::schemas(),
        stages::schemas(),
        trust::schemas(),
        why::schemas(),
    ];
    by_module.concat()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::path::Path;
    use std::{env, fs};

    const UPDATE: &str = "HARDPAN_UPDATE_SCHEMAS";

    /// The content of each schema's file, by the file's name.
    fn generated() -> BTreeMap<String, String> {
        let mut files = BTreeMap::new();
        for format in super::schemas() {
            let text = serde_json::to_string_pretty(&format.schema).unwrap() + "\n";
            let earlier = files.insert(format!("{}.json", format.name), text);
            assert!(earlier.is_none(), "two formats are named {}", format.name);
        }
        files
    }

    /// The content of each JSON file in `folder`, by its name.
    fn published(folder: &Path) -> BTreeMap<String, String> {
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(folder).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            if name.ends_with(".json") {
                let text = fs::read_to_string(folder.join(&name)).unwrap();
                files.insert(name, text);
            }
        }
        files
    }

    #[test]
    fn the_published_schemas_match_the_types() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/schemas");
        let generated = generated();

        if env::var_os(UPDATE).is_some() {
            for name in published(&folder).keys() {
                fs::remove_file(folder.join(name)).unwrap();
            }
            for (name, text) in &generated {
                fs::write(folder.join(name), text).unwrap();
            }
        }

        let published = published(&folder);
        let mut stale: Vec<_> = generated.keys().chain(published.keys()).collect();
        stale.retain(|name| generated.get(*name) != published.get(*name));
        stale.sort();
        stale.dedup();
        assert!(
            stale.is_empty(),
            "stale in docs/schemas: {stale:?}\nto rewrite them: {UPDATE}=1 cargo test -p hardpan-protocol"
        );
    }
}
