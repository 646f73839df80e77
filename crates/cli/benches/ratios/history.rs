//! Checkpoints at size, and in numbers.

use crate::fixture::{self, Fixture};
use crate::measure::{Contender, compare};

const LARGE: usize = 200_000;
const IGNORED: usize = 100_000;
const MANY: usize = 1000;
const ROUNDS: usize = 15;

const REPOSITORY: &str = "git init -q; git config user.name b; git config user.email b@example.com; git config gc.auto 0";
const EDIT_TEN: &str = "for n in 0 1 2 3 4 5 6 7 8 9; do date +%N >> d$n/f${n}00; done";

pub fn checkpoint() {
    let fixture = Fixture::new();
    let files = fixture::make_files(LARGE);
    fixture.shell(&format!(
        "{files}; echo /target > .gitignore; {REPOSITORY}; git add .; git commit -qm all"
    ));
    // Git gets the same files and edits in a plain folder.
    let plain = Fixture::new();
    let ignored = format!("mkdir target; cd target; {}", fixture::make_files(IGNORED));
    plain.shell(&format!(
        "cp -a {}/. .; git status -s; {ignored}",
        fixture.scratch().join("workspace").display()
    ));
    fixture.shell(&format!(
        "hardpan run sh -c \"{}\" 2>/dev/null; sync",
        ignored.replace('"', "\\\"")
    ));

    let stash = || Contender::new(&plain, "git stash create").after(EDIT_TEN);
    let checkpoint = || Contender::new(&fixture, "hardpan checkpoint");
    let title = "A checkpoint of 10 changed files among 200,000, with 100,000 ignored ones staged";
    // The end of a run stores the files, and `clean` frees them, so that the checkpoint has all to do.
    let at_rest = format!("hardpan run sh -c '{EDIT_TEN}' 2>/dev/null; hardpan clean --all");
    compare(&format!("{title}, at rest"), ROUNDS, &[stash(), checkpoint().after(&at_rest)]);

    fixture.shell("hardpan start 2>/dev/null");
    let running = format!("hardpan exec sh -c '{EDIT_TEN}'");
    compare(&format!("{title}, in a run"), ROUNDS, &[stash(), checkpoint().after(&running)]);

    // The index has an entry for each of the 200,000, and has to be compared and stored too.
    let added = format!("hardpan exec sh -c '{EDIT_TEN}; git add d0'");
    compare(&format!("{title}, after a `git add`"), ROUNDS, &[stash(), checkpoint().after(&added)]);
    fixture.shell("hardpan stop");
}

pub fn thousand() {
    let fixture = Fixture::new();
    let plain = Fixture::new();
    for fixture in [&fixture, &plain] {
        fixture.shell(&format!(
            "{}; {REPOSITORY}; git add .; git commit -qm all",
            fixture::make_files(10_000)
        ));
    }
    let edit = "echo $n >> d$((n % 100))/f$((n % 100 * 100 + n / 100 % 10))";
    plain.shell(&format!("for n in $(seq {MANY}); do {edit}; git commit -qam $n; done"));

    println!("\nThe space that checkpoints take, each after a small edit to one more file");
    fixture.shell("hardpan start 2>/dev/null");
    for last in (MANY / 4..=MANY).step_by(MANY / 4) {
        let first = last + 1 - MANY / 4;
        fixture.shell(&format!(
            "for n in $(seq {first} {last}); do hardpan exec sh -c \"n=$n; \"'{edit}'; hardpan checkpoint; done"
        ));
        fixture.shell("du -sk $XDG_STATE_HOME/hardpan/workspaces/*/history | cut -f1 > ../size");
        let kibibytes =
            std::fs::read_to_string(fixture.scratch().join("size")).expect("it was written");
        let kibibytes: f64 = kibibytes.trim().parse().expect("a size");
        println!(
            "  {last:5} checkpoints {:6.1} MiB, {:.1} KiB each",
            kibibytes / 1024.0,
            kibibytes / last as f64
        );
    }
    fixture.shell(&format!("hardpan stop; test $(hardpan log | wc -l) -ge {MANY}"));

    let contenders = [Contender::new(&plain, "git log"), Contender::new(&fixture, "hardpan log")];
    compare("Listing 1,000 commits or checkpoints", 100, &contenders);
}
