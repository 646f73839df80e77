//! Ordinary work inside a run.

use crate::fixture::Fixture;
use crate::measure::{Contender, compare};
use crate::start::BUBBLEWRAP;

pub fn compile() {
    const BUILD: &str = "cargo build --quiet --offline --package hardpan-floor";
    let fixture = Fixture::new();
    fixture.shell(concat!(
        "git init -q; tar -cf - -C '", env!("CARGO_MANIFEST_DIR"),
        "/../..' .gitignore Cargo.lock Cargo.toml README.md crates fuzz | tar -xf -; cargo fetch --quiet"
    ));
    let contenders = ["", "hardpan run --rm -- ", "hardpan run -- "].map(|prefix| {
        let contender = Contender::new(&fixture, &format!("{prefix}{BUILD}"));
        contender
            .named(&format!("{prefix}cargo build"))
            .after("rm -rf target; hardpan discard; hardpan clean --all; sync")
    });
    compare("A fresh build of one crate and its dependencies", 7, &contenders);
}

pub fn grep() {
    const SEARCH: &str = "grep -r 19999 .";
    let fixture = Fixture::with_files(20_000);
    let prefixes = [BUBBLEWRAP, "hardpan run --rm --", "hardpan run --", ""];
    compare(
        "Searching 20,000 files",
        60,
        &prefixes.map(|prefix| Contender::new(&fixture, format!("{prefix} {SEARCH}").trim())),
    );
}
