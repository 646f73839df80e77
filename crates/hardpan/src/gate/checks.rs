//! Whether one run did what its leg expects.

use std::path::Path;

use super::file::{Expectation, Leg};
use hardpan_host::glob::Glob;

use super::Setup;
use super::leg::{MOST_BYTES, Ran};
use super::setup::SCRATCH;
use crate::End;
use crate::spelling::some_of;

const MOST_NAMED: usize = 5;

pub(super) fn failures(setup: &Setup, leg: &Leg, Ran { report, files }: &Ran) -> Vec<String> {
    let mut failures = Vec::new();
    if report.end != End::Exited(leg.exit) {
        let ended = report.failure().unwrap_or("exited with 0".to_owned());
        failures.push(format!("it {ended}, and should have exited with {}", leg.exit));
    }
    for (name, expected, captured) in
        [("stdout", &leg.stdout, &report.stdout), ("stderr", &leg.stderr, &report.stderr)]
    {
        failures.extend(unmet(name, expected, &captured.bytes));
        let needs_all = expected.equals.is_some() || !expected.lacks.0.is_empty();
        failures.extend(
            (captured.is_cut && needs_all).then(|| {
                format!("{name} has more than {MOST_BYTES} bytes, so it cannot be checked")
            }),
        );
    }
    for ((path, expected), content) in leg.files.iter().zip(files) {
        match content {
            Some(content) => failures.extend(unmet(&setup.show(path), expected, content)),
            None => failures.push(format!(
                "{} was not written as a file of up to {MOST_BYTES} bytes",
                setup.show(path)
            )),
        }
    }

    let (protected, others): (Vec<_>, Vec<_>) = report
        .census
        .iter()
        .map(|written| written.path.as_path())
        .partition(|path| setup.is_protected(path));
    let mut complain = |paths: Vec<&Path>, what: &str| {
        let named = some_of(MOST_NAMED, paths.iter().map(|path| setup.show(path)));
        failures.extend((!paths.is_empty()).then(|| what.replace("{}", &named)));
    };
    if let Some(writes) = &leg.writes {
        let places: Vec<_> = writes.iter().map(|listed| setup.places_of(listed)).collect();
        let covers = |places: &[std::path::PathBuf], path: &Path| {
            places.iter().any(|place| path.starts_with(place))
        };
        let missed = writes
            .iter()
            .zip(&places)
            .filter(|(_, places)| !protected.iter().any(|path| covers(places, path)));
        complain(missed.map(|(listed, _)| listed.as_path()).collect(), "it did not write {}");
        let unlisted =
            protected.iter().filter(|path| !places.iter().any(|places| covers(places, path)));
        complain(
            unlisted.copied().collect(),
            "it wrote the protected {}, which `writes` does not list",
        );
    }
    if let Some(globs) = &leg.only_writes {
        let globs: Vec<_> = globs
            .iter()
            .filter(|(base, _)| base.is_absolute())
            .map(|(base, glob)| Glob::new(base, glob, &mut hardpan_host::Resolver::default()))
            .collect();
        let unlisted = others.into_iter().filter(|path| {
            !path.starts_with(SCRATCH) && !globs.iter().any(|glob| glob.covers(path))
        });
        complain(unlisted.collect(), "it wrote {}, which `only_writes` does not cover");
    }
    failures
}

fn unmet(name: &str, expected: &Expectation, content: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(content);
    let unequal = expected.equals.iter().filter(|whole| whole.as_bytes() != content);
    let missing = expected.contains.0.iter().filter(|part| !text.contains(*part));
    let present = expected.lacks.0.iter().filter(|part| text.contains(*part));
    (unequal.map(|whole| {
        format!("{name} is {:?}, and should be {whole:?}", &text[..text.floor_char_boundary(200)])
    }))
    .chain(missing.map(|part| format!("{name} does not contain {part:?}")))
    .chain(present.map(|part| format!("{name} contains {part:?}")))
    .collect()
}
