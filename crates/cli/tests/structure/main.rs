//! Rules about the shape of the source, which keep it quick to audit. Nothing here starts hardpan.

mod dependencies;
mod loops;
mod modules;

use std::fs;
use std::path::{Path, PathBuf};

use crate::modules::Crate;

/// A published format has a derived type in `protocol`. These are for other people's formats.
const MOST_JSON_MACROS: usize = 30;
/// The command line uses only the documented API, which shows that it is enough for a harness.
const MOST_HIDDEN_ITEMS: usize = 3;

/// The folder of each crate under `crates/`.
fn crate_folders() -> Vec<PathBuf> {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let entries = fs::read_dir(crates).unwrap();
    let mut folders: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    folders.sort();
    folders
}

#[test]
fn no_two_files_import_each_other_directly_or_in_a_loop() {
    let mut report = String::new();
    for folder in crate_folders() {
        for import in loops::imports_in_loops(&Crate::read(&folder)) {
            report.push_str(&format!("{}: {import}\n", folder.file_name().unwrap().display()));
        }
    }
    assert!(report.is_empty(), "these imports are part of a loop:\n{report}");
}

#[test]
fn little_json_is_built_by_macro() {
    let mut files = Vec::new();
    for folder in crate_folders() {
        for module in Crate::read(&folder).modules {
            files.extend(std::iter::repeat_n(folder.join(&module.file), module.json_macros));
        }
    }
    assert!(files.len() <= MOST_JSON_MACROS, "{} uses of `json!`: {files:#?}", files.len());
}

#[test]
fn the_library_hides_few_items_from_its_docs() {
    let library = Crate::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../hardpan"));
    let hidden: usize = library.modules.iter().map(|module| module.hidden_items).sum();
    assert!(hidden <= MOST_HIDDEN_ITEMS, "{hidden} items are `#[doc(hidden)]`");
}
