//! `hardpan fork`, and `diff --against`.

use crate::fixture::{Started, each_staging, ordinary};

#[test]
fn two_forks_go_their_own_ways_and_adopting_one_leaves_the_other_usable() {
    for fixture in each_staging() {
        let fixture = fixture.with_repository();
        fixture.run("echo shared > shared; git add shared; git commit -qm shared; mkdir target; echo built > target/x");
        fixture.sh("hardpan fork other");
        fixture.run("sed -i s/^1$/first/ numbers");
        fixture.sh("run --name other sh -c 'sed -i s/^20$/second/ numbers; echo more >> target/x'");
        assert_eq!(fixture.run("grep '[a-z]' numbers; cat target/x"), "first\nbuilt\n");
        let diff = fixture.sh("hardpan diff --against other -U0 numbers | grep '^[-+][a-z0-9]'");
        assert_eq!(diff, "-1\n+first\n-second\n+20\n");

        fixture.sh("hardpan adopt");
        let look = "grep '[a-z]' numbers; git log --format=%s";
        assert_eq!(
            fixture.sh(&format!("run --name other sh -c \"{look}\"")),
            "first\nsecond\nshared\nfirst\n"
        );
        fixture.sh("hardpan adopt --name other; git fsck --no-dangling");
        assert_eq!(fixture.sh(look), "first\nsecond\nshared\nfirst\n");
    }
}

#[test]
fn a_run_that_is_going_can_be_forked_as_it_is_or_as_it_was() {
    for fixture in each_staging() {
        let run = Started::new(fixture.with_repository(), "");
        run.exec("echo 1 > a; mkdir target; echo built > target/x");
        run.sh("hardpan checkpoint one");
        run.exec("echo 2 > a; git add a; git commit -qm two");
        run.sh("hardpan fork now; hardpan fork then --at one");

        assert_eq!(run.seen_by("run --name now"), run.seen_joined());
        assert_eq!(run.sh("run --name now cat target/x; run --name then cat a"), "built\n1\n");
        // A fork has its original's checkpoints.
        assert_eq!(run.sh("hardpan restore --name now one >&2; run --name now cat a"), "1\n");
        assert_eq!(run.exec("cat a"), "2\n");
    }
}

#[test]
fn a_fork_overwrites_no_work() {
    let fixture = ordinary();
    fixture.sh("run touch a; run --name side touch b");
    fixture.attempt("hardpan fork side").expect(2, &["has changes already"]);
    fixture.attempt("hardpan fork default").expect(2, &["into itself"]);
    fixture.attempt("hardpan fork ../up").expect(2, &["../up"]);
    fixture.attempt("hardpan fork new --name nowhere").expect(2, &["nowhere"]);
    assert_eq!(fixture.sh("hardpan diff --name-only --name side"), "b\n");
}

#[test]
fn a_stage_whose_name_a_fork_has_taken_keeps_its_checkpoints() {
    let fixture = ordinary();
    fixture.sh("run --name try touch precious; hardpan checkpoint --name try keep; hardpan discard --name try
        run touch other; hardpan fork try; hardpan log --name try | grep keep");
    assert_eq!(fixture.sh("hardpan restore --name try keep >&2; run --name try ls"), "precious\n");
}
