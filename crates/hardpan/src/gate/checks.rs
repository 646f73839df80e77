//! Checks one run against what its leg expects.

use std::path::{Path, PathBuf};

use hardpan_floor::{Captured, End};
use hardpan_host::Resolver;
use hardpan_host::glob::Glob;
use hardpan_stage::Written;

use super::census::LegRun;
use super::leg::{Expectation, Leg, MOST_BYTES, PathPattern};
use super::placeholders::SCRATCH_FOLDER;
use super::setup::Setup;
use crate::text::some_of;

const MOST_PATHS_NAMED: usize = 5;
const MOST_BYTES_QUOTED: usize = 200;

/// A sentence for each check that the run failed.
pub(super) fn failures(setup: &Setup, leg: &Leg, run: &LegRun) -> Vec<String> {
    let report = &run.report;
    let mut failures = Vec::new();

    if report.end != End::Exited(leg.exit) {
        let ended = report.failure().unwrap_or_else(|| "exited with 0".to_owned());
        failures.push(format!("it {ended}, and should have exited with {}", leg.exit));
    }

    failures.extend(check_stream("stdout", &report.stdout, &leg.stdout));
    failures.extend(check_stream("stderr", &report.stderr, &leg.stderr));

    for (file, content) in leg.files.iter().zip(&run.files) {
        let name = setup.show(&file.path);
        match content {
            Some(content) => failures.extend(check_content(&name, content, &file.content)),
            None => {
                failures
                    .push(format!("{name} was not written as a file of up to {MOST_BYTES} bytes"));
            }
        }
    }

    if let Some(listed) = &leg.writes {
        failures.extend(check_protected_writes(setup, &report.census, listed));
    }
    if let Some(patterns) = &leg.only_writes {
        let unlisted = writes_not_covered(setup, &report.census, patterns);
        if !unlisted.is_empty() {
            let named = name_some(setup, &unlisted);
            failures.push(format!("it wrote {named}, which `only_writes` does not cover"));
        }
    }
    failures
}

fn check_stream(name: &str, captured: &Captured, expected: &Expectation) -> Vec<String> {
    let mut failures = check_content(name, &captured.bytes, expected);

    // What was kept can show that a text is there, but never that it is not.
    let needs_all_of_it = expected.equals.is_some() || !expected.lacks.is_empty();
    if captured.is_cut && needs_all_of_it {
        failures.push(format!("{name} has more than {MOST_BYTES} bytes, so it cannot be checked"));
    }
    failures
}

fn check_content(name: &str, content: &[u8], expected: &Expectation) -> Vec<String> {
    let text = String::from_utf8_lossy(content);
    let mut failures = Vec::new();

    if let Some(whole) = &expected.equals
        && whole.as_bytes() != content
    {
        let start = &text[..text.floor_char_boundary(MOST_BYTES_QUOTED)];
        failures.push(format!("{name} is {start:?}, and should be {whole:?}"));
    }
    for part in &expected.contains {
        if !text.contains(part) {
            failures.push(format!("{name} does not contain {part:?}"));
        }
    }
    for part in &expected.lacks {
        if text.contains(part) {
            failures.push(format!("{name} contains {part:?}"));
        }
    }
    failures
}

/// Checks that the run wrote exactly the `listed` protected paths. A folder stands for anything in it.
fn check_protected_writes(setup: &Setup, census: &[Written], listed: &[PathBuf]) -> Vec<String> {
    let paths = census.iter().map(|written| written.path.as_path());
    let written: Vec<_> = paths.filter(|path| setup.is_protected(path)).collect();

    let mut missed = Vec::new();
    let mut unlisted = written.clone();
    for entry in listed {
        let places = setup.places_of(entry);
        let is_covered = |path: &&Path| places.iter().any(|place| path.starts_with(place));
        if !written.iter().any(is_covered) {
            missed.push(entry.as_path());
        }
        unlisted.retain(|path| !is_covered(path));
    }

    let mut failures = Vec::new();
    if !missed.is_empty() {
        failures.push(format!("it did not write {}", name_some(setup, &missed)));
    }
    if !unlisted.is_empty() {
        let named = name_some(setup, &unlisted);
        failures.push(format!("it wrote the protected {named}, which `writes` does not list"));
    }
    failures
}

/// The writes that no pattern covers, apart from those to protected paths and to `{scratch}`.
fn writes_not_covered<'a>(
    setup: &Setup,
    census: &'a [Written],
    patterns: &[PathPattern],
) -> Vec<&'a Path> {
    let mut resolver = Resolver::default();
    let mut globs = Vec::new();
    for pattern in patterns {
        // The others start with `{scratch}`, where anything may be written.
        if pattern.base.is_absolute() {
            globs.push(Glob::new(&pattern.base, &pattern.glob, &mut resolver));
        }
    }

    let is_allowed = |path: &Path| {
        setup.is_protected(path)
            || path.starts_with(SCRATCH_FOLDER)
            || globs.iter().any(|glob| glob.covers(path))
    };
    census.iter().map(|written| written.path.as_path()).filter(|path| !is_allowed(path)).collect()
}

/// The first few paths, and how many more there are.
fn name_some(setup: &Setup, paths: &[&Path]) -> String {
    some_of(MOST_PATHS_NAMED, paths.iter().map(|path| setup.show(path)))
}
