//! For random operations, a run and an adoption give the tree that the operations give without
//! hardpan, and an undo gives back the original.

use fastrand::Rng;

use crate::fixture::operations::{Round, operations, seeds};
use crate::fixture::{Fixture, Snapshot, each_staging};

const SEEDS: u64 = 8;

fn check(fixture: &Fixture, seed: u64) {
    let mut random = Rng::with_seed(seed);
    // Inside a run, root has no capabilities either.
    let bare = "cd ../oracle; $([ $(id -u) = 0 ] && echo setpriv --bounding-set=-all)";
    fixture.sh(
        "mkdir -p ../oracle; chmod -R u+rwx . ../oracle; rm -rf ../oracle/* ./*; hardpan discard",
    );
    let mut story = operations(&mut random, Round::Base);
    fixture.interpret(bare, &story);
    fixture.sh("cp -a ../oracle/. .");
    let original = fixture.content();
    for round in [Round::Early, Round::Last].into_iter().skip(seed as usize % 2) {
        let operations = operations(&mut random, round);
        story = format!("{story}\n# the next run\n{operations}");
        assert_eq!(
            fixture.interpret("run", &operations),
            fixture.interpret(bare, &operations),
            "seed {seed}\n{story}"
        );
    }
    let expected = Snapshot::content(&fixture.workspace.join("../oracle"));
    let story = format!("seed {seed}\n{story}");
    fixture.content().assert_is(&original, &story);
    let staged = fixture.status();
    for _ in 0..2 {
        fixture.attempt("hardpan adopt").expect(0, &["adopted"]);
        fixture.content().assert_is(&expected, &story);
        assert_eq!(fixture.status(), [""; 0], "{story}");
        fixture.sh("hardpan undo");
        fixture.content().assert_is(&original, &story);
        assert_eq!(fixture.status(), staged, "{story}");
    }
}

#[test]
fn run_and_adopt_match_the_bare_operations_and_undo_restores() {
    let count = seeds(SEEDS);
    for (fixture, first) in each_staging().zip((0..).step_by(count as usize)) {
        for seed in first..first + count {
            check(&fixture, seed);
        }
    }
}
