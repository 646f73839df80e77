//! Makes the JSON Schemas in `docs/schemas` from the types, and checks that those are current.
//!
//! Only this test needs them, so a build of hardpan does without `schemars`.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::{
    audit, calls, gate, halt, history, joining, network, parts, prove, rebase, receipts, review,
    rpc, run, stages, trust, why,
};

/// The JSON Schema of one published format.
#[derive(Clone, Debug)]
pub(crate) struct Schema {
    /// The format's name. Its schema is published as `docs/schemas/NAME.json`.
    pub(crate) name: &'static str,
    /// The schema, in the 2020-12 dialect.
    pub(crate) schema: Value,
}

impl Schema {
    /// Describes what `T` serialises to.
    pub(crate) fn of<T: JsonSchema>(name: &'static str) -> Self {
        let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
        Self { name, schema: generator.into_root_schema_for::<T>().to_value() }
    }
}

/// Returns the schema of every published format.
fn all() -> Vec<Schema> {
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

const UPDATE: &str = "HARDPAN_UPDATE_SCHEMAS";

/// The content of each schema's file, by the file's name.
fn generated() -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for format in all() {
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
