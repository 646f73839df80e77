//! Runs and reviews in a working developer's home, before and after an `npm install`.

use crate::fixture::{self, COMMIT_ALL, Fixture};
use crate::measure::{Contender, Length, compare, compare_for};
use crate::selection;
use crate::start::{BUBBLEWRAP, DROPPED_RUN};

const KEPT_RUN: &str = "hardpan run -- true";
const TRACKED: usize = 20_000;
const EACH_COMPARISON: Length = Length::Seconds(5);

/// Makes 100,000 files in 10,000 folders: 1,000 packages, of which every tenth is nested in another.
const INSTALL: &str = r#"python3 - <<'END'
import os

# How many files each folder of a package has, beside the package's manifest.
FOLDERS = {".": 4, "bin": 1, "dist": 20, "dist/cjs": 15, "dist/esm": 15, "dist/types": 15,
           "lib": 12, "lib/internal": 8, "lib/internal/locales": 6, "docs": 3}
for number in range(1000):
    package = f"node_modules/package-{number}"
    if number % 10 == 9:
        package = f"node_modules/package-{number - 1}/{package}"
    for folder, count in FOLDERS.items():
        os.makedirs(f"{package}/{folder}", exist_ok=True)
        for index in range(count):
            with open(f"{package}/{folder}/module-{index}.js", "w") as file:
                file.write(f"exports.value = {number * index};\n" * 20)
    with open(f"{package}/package.json", "w") as file:
        file.write(f'{{"name": "package-{number}", "version": "1.0.0"}}\n')
END"#;
const EDIT_TEN: &str = "for n in 1 2 3 4 5 6 7 8 9 10; do date +%N >> d$n/f${n}00; done";

pub fn home() {
    let parts: [(&str, fn()); 2] = [("start", start), ("ignored", ignored)];
    for (_, part) in selection::parts("home", &parts, |part| part.0) {
        part();
    }
}

/// The aims are 0.85 for a run that drops its stage, and 1.15 for one that keeps it.
fn start() {
    let fixture = Fixture::furnished();
    let lines = [&format!("{BUBBLEWRAP} true"), DROPPED_RUN, KEPT_RUN];
    let contenders = lines.map(|line| Contender::new(&fixture, line));
    compare("Start-up, in a furnished home", 1000, &contenders);
}

/// The aims are 2 for the run, and 1 for `status`.
fn ignored() {
    // Each has its own workspace, so that neither pays for what the other has stored.
    let without = repository();
    let with = repository();
    with.stage(INSTALL);
    with.shell("sync");

    let runs = [
        Contender::new(&without, KEPT_RUN).named("an empty stage").quiet(),
        Contender::new(&with, KEPT_RUN).named("100,000 ignored files staged").quiet(),
    ];
    compare_for("`run -- true`, among 20,000 tracked files", EACH_COMPARISON, &runs);

    without.stage(EDIT_TEN);
    with.stage(EDIT_TEN);
    with.shell("test $(hardpan status | grep -c 'd[0-9]*/f') = 10");
    // git reads the live tree. It would not enter an ignored folder, so it gains nothing by lacking one.
    let statuses = ["git status", "hardpan status"].map(|line| Contender::new(&with, line).quiet());
    compare_for("Status of 10 edits, with the ignored files", EACH_COMPARISON, &statuses);

    let edit = fixture::staged(EDIT_TEN);
    for (line, preparation) in [
        ("hardpan diff", None),
        ("hardpan checkpoint", Some(&edit)),
        ("hardpan adopt d1/f100", Some(&edit)),
    ] {
        let sides = [(&without, "10 edits alone"), (&with, "with the ignored files")];
        let contenders = sides.map(|(fixture, name)| {
            let contender = Contender::new(fixture, line).named(name).quiet();
            match preparation {
                Some(script) => contender.after(script),
                None => contender,
            }
        });
        compare_for(&format!("`{line}`"), EACH_COMPARISON, &contenders);
    }
}

fn repository() -> Fixture {
    let fixture = Fixture::furnished();
    let files = fixture::make_files(TRACKED);
    fixture.shell(&format!("{files}; echo node_modules > .gitignore; {COMMIT_ALL}"));
    fixture
}
