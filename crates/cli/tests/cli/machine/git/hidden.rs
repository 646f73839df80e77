//! Hidden files that git tracks.

use super::each_method;
use crate::fixture::{ordinary, wait_until};

const HIDE: &str = "--hide '.env*' --hide src";
const TRACK: &str = "echo KEY= > .env.example; git add .; git commit -qm example";

#[test]
fn git_passes_over_a_hidden_file_and_no_trace_of_that_is_adopted() {
    for fixture in each_method() {
        fixture.sh(TRACK);
        let work =
            "fails cat .env.example 2> /dev/null; echo more >> numbers; git add -A 2> /dev/null
            git commit -qm agent; git show --format= --name-only";
        for flags in ["--rm", "", ""] {
            let ended = fixture.attempt_run(&format!("{HIDE} {flags}"), work).expect(0, &[]);
            assert_eq!(ended.stdout, "numbers\n");
        }
        let live = "hardpan adopt >&2; git status -s; git ls-files -v; git rev-list --count HEAD";
        assert_eq!(fixture.sh(live), "H .env.example\nH .gitignore\nH numbers\nH src/one\n4\n");

        let report = fixture.json(&format!("run {HIDE} --json -- true 2>&1 | tail -n 1"));
        assert_eq!(report["census"], serde_json::json!([]));
        assert_eq!(fixture.status(), [""; 0]);
    }
}

#[test]
fn a_live_commit_reaches_a_run_whose_index_skips_a_hidden_file() {
    let fixture = ordinary().with_repository();
    fixture.sh(TRACK);
    fixture.sh(&format!("hardpan start {HIDE}"));
    assert_eq!(fixture.status(), [""; 0]);

    fixture.sh("echo mine > mine; git add mine; git commit -qm mine");
    wait_until("the run has the commit", || {
        fixture.sh("hardpan exec -- git log -1 --format=%s") == "mine\n"
    });
    assert_eq!(fixture.status(), [""; 0]);

    let work = "hardpan exec -- sh -c 'echo more >> numbers; git add -A; git commit -qm agent'
        hardpan adopt >&2; hardpan stop >&2; git show --format= --name-only; git ls-files -v .env*";
    assert_eq!(fixture.sh(work), "numbers\nH .env.example\n");
    assert_eq!(fixture.status(), [""; 0]);
}

#[test]
fn so_does_one_that_is_made_before_the_flow_has_begun() {
    for fixture in each_method() {
        fixture.sh(TRACK);
        let commit = "echo mine > mine; git add mine; git commit -qm mine";
        let work = "for try in $(seq 600); do
                git log -1 | grep -q mine && git ls-files | grep -q mine && break; sleep 0.1
            done
            git log -1 --format=%s; git status -s 2> /dev/null";
        let paused = fixture.pause_run(HIDE, "", work);
        fixture.sh(commit);
        assert_eq!(paused.resume().expect(0, &[]).stdout, "mine\n");
        assert_eq!(fixture.status(), [""; 0]);
    }
}
