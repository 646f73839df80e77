//! The Python SDK. Its measurements are in `sdk/python/benches/ratios.py`, which this gives a workspace.

use std::path::Path;

use crate::fixture::Fixture;

const SDK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../sdk/python");
/// `sdk/install` makes this.
const PYTHON_WITH_RAY: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/sdk/python/bin/python");

pub fn commands_and_memory() {
    measure("python3", "exec idle");
}

pub fn ray() {
    if Path::new(PYTHON_WITH_RAY).exists() {
        measure(PYTHON_WITH_RAY, "ray");
    } else {
        println!("\nRay is left out, since `sdk/install` has not been run");
    }
}

fn measure(python: &str, groups: &str) {
    // A fixture's scripts have only their errors printed.
    Fixture::with_files(100).shell(&format!(
        "HARDPAN_BINARY=$HARDPAN PYTHONPATH='{SDK}/src' '{python}' -B '{SDK}/benches/ratios.py' {groups} >&2"
    ));
}
