//! Which crate may use which. `docs/architecture.md` gives each crate's job.

use std::fs;
use std::path::Path;

/// The crates that do the library's work. Only the library uses them all.
const INNER: [&str; 10] =
    ["host", "git", "state", "parts", "envelope", "sources", "view", "floor", "stage", "egress"];

/// The crates of this workspace that the crate in the folder `name` may depend on.
fn allowed_for(name: &str) -> Vec<&'static str> {
    match name {
        "host" | "protocol" => vec![],
        "git" | "state" | "parts" | "envelope" | "floor" => vec!["host"],
        "sources" => vec!["host", "git", "envelope"],
        "view" => vec!["host", "git", "envelope", "sources"],
        "stage" => vec!["host", "git"],
        "egress" => vec!["host", "envelope"],
        "hardpan" => [&INNER[..], &["protocol"]].concat(),
        "prove" => vec!["protocol", "hardpan"],
        "serve" => vec!["protocol", "hardpan", "prove"],
        "cli" => vec!["protocol", "hardpan", "prove", "serve"],
        _ => panic!("say here which crates `{name}` may use"),
    }
}

/// The folders' names of the crates of this workspace that the crate in `folder` depends on.
fn dependencies_of(folder: &Path) -> Vec<String> {
    let manifest: toml::Table =
        fs::read_to_string(folder.join("Cargo.toml")).unwrap().parse().unwrap();
    let packages = manifest["dependencies"].as_table().unwrap().keys();
    let own = packages.filter(|package| package.starts_with("hardpan"));
    own.map(|package| package.trim_start_matches("hardpan-").to_owned()).collect()
}

#[test]
fn each_crate_uses_only_the_crates_below_it() {
    let mut forbidden = Vec::new();
    for folder in crate::crate_folders() {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let allowed = allowed_for(name);
        for dependency in dependencies_of(&folder) {
            if !allowed.contains(&dependency.as_str()) {
                forbidden.push(format!("{name} uses {dependency}"));
            }
        }
    }
    assert_eq!(forbidden, [""; 0]);
}

#[test]
fn the_front_ends_reach_the_inner_crates_only_through_the_library() {
    for name in ["cli", "serve", "prove"] {
        let used = dependencies_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name));
        assert!(used.iter().any(|each| each == "hardpan"), "{name} uses {used:?}");
        assert!(!used.iter().any(|each| INNER.contains(&each.as_str())), "{name} uses {used:?}");
    }
}
