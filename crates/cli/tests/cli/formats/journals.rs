//! Journals, finished and in each phase.

use super::{NEW, OLD, adopt_the_plain_stage, restored, undo_the_full_adoption};

#[test]
fn a_finished_adoption_is_undone() {
    undo_the_full_adoption(&restored("adopted"));
}

#[test]
fn a_finished_discard_is_undone() {
    let fixture = restored("discarded");
    assert_eq!(fixture.staged(), [""; 0]);
    fixture.sh("hardpan undo");
    adopt_the_plain_stage(&fixture);
}

#[test]
fn an_adoption_that_was_preparing_or_rolling_back_is_rolled_back() {
    for phase in ["preparing", "rolling-back"] {
        let fixture = restored(phase);
        assert_ne!(fixture.files(), OLD, "{phase}");
        adopt_the_plain_stage(&fixture);
    }
}

#[test]
fn an_adoption_that_was_swapping_is_finished_and_can_be_undone() {
    let fixture = restored("swapping");
    assert_ne!(fixture.files(), NEW);
    assert_eq!(fixture.staged(), [""; 0]);
    assert_eq!(fixture.files(), NEW);
    fixture.sh("hardpan undo");
    adopt_the_plain_stage(&fixture);
}

#[test]
fn an_adoption_that_was_committed_is_finished_and_can_be_undone() {
    undo_the_full_adoption(&restored("committed"));
}

#[test]
fn an_undo_that_was_swapping_is_finished() {
    let fixture = restored("undoing");
    assert_ne!(fixture.files(), OLD);
    adopt_the_plain_stage(&fixture);
}
