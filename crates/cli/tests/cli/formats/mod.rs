//! What hardpan 0.1.0 stored opens whole. `tests/format-1/record.sh` says how each snapshot was made.

mod journals;
mod records;
mod stages;

use std::fs::File;

use crate::fixture::{Ended, Fixture, ordinary};

/// The workspace before any change is adopted, as [`Fixture::files`] gives it.
const OLD: &str = "clash=old edited=old gone=old merged=1-9";
/// The same after the changes that every snapshot's stage has.
const NEW: &str = "added/file=new clash=old edited=new link=new merged=1-9";

/// A home that is as hardpan 0.1.0 left it.
fn restored(name: &str) -> Fixture {
    let fixture = ordinary();
    let snapshot = format!("{}/tests/format-1/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let mut thaw = fixture.command("python3 -c \"$SCRIPT\" thaw");
    thaw.env("SCRIPT", include_str!("../../format-1/snapshot.py"));
    thaw.stdin(File::open(snapshot).unwrap());
    Ended::from(thaw.output().unwrap()).expect(0, &[]);
    fixture
}

impl Fixture {
    /// Each live file outside `.git`, with its first and last line.
    fn files(&self) -> String {
        let paths = self.sh("find . -name .git -prune -o ! -type d -printf '%P\\n' | sort");
        let describe = |path| match Vec::from_iter(self.read(path).lines())[..] {
            [first, .., last] => format!("{path}={first}-{last}"),
            ref lines => format!("{path}={}", lines.concat()),
        };
        Vec::from_iter(paths.lines().map(describe)).join(" ")
    }

    /// Each staged path and its change, with whether it is held, merges or is in conflict.
    fn staged(&self) -> Vec<String> {
        let describe = |change: &serde_json::Value| {
            let words = [
                change["path"].as_str(),
                change["change"].as_str(),
                change["mark"]["level"].as_str(),
                (change["merges"] == true).then_some("merges"),
                change["conflict"].is_object().then_some("conflict"),
            ];
            Vec::from_iter(words.into_iter().flatten()).join(" ")
        };
        let status = self.json("hardpan status --json");
        status["changes"].as_array().unwrap().iter().map(describe).collect()
    }

    /// The subjects of the live branch's commits, once git has found no fault.
    fn commits(&self) -> String {
        self.sh("git fsck --strict >&2; git log --format=%s | xargs").trim().to_owned()
    }
}

/// The changes between [`OLD`] and [`NEW`].
const PLAIN: [&str; 4] = ["added/file added", "edited modified", "gone deleted", "link added"];

/// The stage that also has a commit, a conflict, a merge and a held change.
const FULL: [&str; 8] = [
    ".claude/settings.json added held",
    ".git repository",
    "added/file added",
    "clash modified conflict",
    "edited modified",
    "gone deleted",
    "link added",
    "merged modified merges",
];
const BEFORE_FULL: &str = "clash=live edited=old gone=old merged=1-live";
const AFTER_FULL: &str = "added/file=new clash=live edited=new link=new merged=staged-live";

/// Checks that the full stage has been adopted, and that undoing this brings it all back.
#[track_caller]
fn undo_the_full_adoption(fixture: &Fixture) {
    assert_eq!(fixture.staged(), [FULL[0], FULL[3]]);
    assert_eq!(fixture.files(), AFTER_FULL);
    assert_eq!(fixture.commits(), "second first");
    assert_eq!(fixture.sh("git status --porcelain"), " M clash\n M merged\n");

    fixture.sh("hardpan undo");
    assert_eq!(fixture.files(), BEFORE_FULL);
    assert_eq!(fixture.commits(), "first");
    assert_eq!(fixture.staged(), FULL);

    fixture.attempt("hardpan adopt").expect(1, &[]);
    assert_eq!(fixture.files(), AFTER_FULL);
    assert_eq!(fixture.commits(), "second first");
}

/// Checks that the plain changes are staged, and can be adopted and undone.
#[track_caller]
fn adopt_the_plain_stage(fixture: &Fixture) {
    assert_eq!(fixture.staged(), PLAIN);
    assert_eq!(fixture.files(), OLD);
    fixture.sh("hardpan adopt");
    assert_eq!(fixture.files(), NEW);
    fixture.sh("hardpan undo");
    assert_eq!(fixture.files(), OLD);
}
