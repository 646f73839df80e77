//! Stages, at rest and as a kill left them.

use std::time::Duration;

use super::{BEFORE_FULL, FULL, NEW, OLD, PLAIN, restored, undo_the_full_adoption};

#[test]
fn a_stage_with_a_commit_a_conflict_and_a_hold_adopts_and_undoes() {
    let fixture = restored("stage");
    assert_eq!(fixture.staged(), FULL);
    assert_eq!(fixture.files(), BEFORE_FULL);
    fixture.attempt("hardpan adopt").expect(1, &[]);
    undo_the_full_adoption(&fixture);

    fixture.sh("hardpan adopt --force clash .claude/settings.json");
    assert_eq!(fixture.sh("cat clash .claude/settings.json"), "new\n{}\n");
    assert_eq!(fixture.staged(), [""; 0]);
}

#[test]
fn a_run_builds_on_the_stage() {
    let fixture = restored("stage");
    fixture.run("test ! -e gone; echo more >> edited; git commit -qm third edited");
    fixture.attempt("hardpan adopt").expect(1, &[]);
    assert_eq!(fixture.read("edited"), "new\nmore\n");
    assert_eq!(fixture.commits(), "third second first");
    assert_eq!(fixture.staged(), [FULL[0], FULL[3]]);
}

#[test]
fn opening_a_stage_keeps_its_age() {
    let fixture = restored("stage");
    fixture.sh("hardpan status; hardpan diff; hardpan clean");
    let stages = fixture.json("hardpan status --all --json");
    let changed = humantime::parse_rfc3339(stages["stages"][0]["changed"].as_str().unwrap());
    let days = changed.unwrap().elapsed().unwrap().div_duration_f64(Duration::from_hours(24));
    assert_eq!(days.round(), 10.0);
}

#[test]
fn what_a_killed_run_wrote_is_taken_in() {
    let fixture = restored("killed");
    assert_eq!(fixture.staged(), [&[".git repository"][..], &PLAIN].concat());
    fixture.sh("hardpan adopt");
    assert_eq!(fixture.files(), NEW);
    assert_eq!(fixture.commits(), "second first");
    fixture.sh("hardpan undo");
    assert_eq!(fixture.files(), OLD);
    assert_eq!(fixture.commits(), "first");
}

#[test]
fn what_was_set_aside_for_a_killed_run_comes_back_held() {
    let fixture = restored("aside");
    assert_eq!(fixture.staged(), [&FULL[..1], &PLAIN].concat());
    fixture.sh("hardpan adopt");
    assert_eq!(fixture.files(), NEW);
    fixture.sh("hardpan adopt .claude/settings.json");
    assert_eq!(fixture.read(".claude/settings.json"), "{}\n");
}

#[test]
fn staged_reftables_and_stashes_are_adopted_beside_newer_live_refs() {
    for name in ["reftable", "stash"] {
        for meanwhile in ["git branch mine", "run git log; git branch mine"] {
            let fixture = restored(name);
            fixture.sh(meanwhile);
            assert_eq!(fixture.staged()[1..], PLAIN);
            // Format 1 does not say whether a ref that only a staged reftable has was deleted live.
            fixture.sh("hardpan adopt --force");
            assert_eq!(fixture.commits(), "second first");
            let refs = "git describe; git stash list | wc -l; git log --format=%s mine";
            assert_eq!(fixture.sh(refs), "v1\n1\nfirst\n", "{name}, {meanwhile}");
            fixture.sh("hardpan undo");
            assert_eq!(fixture.commits(), "first");
        }
    }
}

#[test]
fn migrating_a_staged_reftable_keeps_its_age() {
    let fixture = restored("reftable");
    let manifest = "~/.local/state/hardpan/workspaces/*/stages/default/manifest";
    let found = fixture.sh(&format!("hardpan clean >&2; head -n 1 $(find {manifest} -mtime +8)"));
    assert_eq!(found, "{\"format\":2}\n");
}
