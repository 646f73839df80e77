//! Stages with many commits or refs, as after a fetch: what they cost, and that they are still judged.

use crate::fixture::{Fixture, ordinary};

/// A stage whose branch `side` has 150 new commits in six packs. Only the tenth has the file `passing`.
fn with_long_branch() -> Fixture {
    let fixture = ordinary().with_repository();
    fixture.run(
        r#"for i in $(seq 150); do
            printf 'commit refs/heads/side\ncommitter T <t@example.test> %d +0000\ndata 0\n' $((4000000000 + i))
            case $i in
                1) echo 'from HEAD^0';;
                10) printf 'M 644 inline passing\ndata 0\n';;
                11) echo 'D passing';;
            esac
            printf 'M 644 inline count\ndata %d\n%d\n\n' ${#i} $i
            [ $((i % 25)) != 0 ] || printf 'checkpoint\n\n'
        done | git -c fastimport.unpackLimit=0 fast-import --quiet"#,
    );
    fixture
}

/// How many system calls of `command` name a path that matches `pattern`.
fn calls_on(fixture: &Fixture, command: &str, pattern: &str) -> usize {
    let script = format!(
        "strace -f -e trace=%file -o ../trace {command} > /dev/null; grep -c '{pattern}' ../trace || true"
    );
    fixture.sh(&script).trim().parse().unwrap()
}

const LOOSE_OBJECT: &str = "/objects/[0-9a-f][0-9a-f]/";

#[test]
fn a_long_history_is_walked_once_and_without_listing_the_live_packs() {
    let fixture = with_long_branch();
    assert_eq!(fixture.status(), ["G .git side: new branch, 150 new commits"]);
    assert!(calls_on(&fixture, "hardpan status", LOOSE_OBJECT) < 30);
    assert!(calls_on(&fixture, "hardpan adopt", "objects/pack\"") < 30);
    fixture.sh("git fsck; test $(git rev-list --count side) = 151");
}

#[test]
fn what_a_walk_has_found_gives_way_to_new_commits_and_new_rules() {
    let fixture = with_long_branch();
    let is_held = |path: &str| fixture.sh("hardpan status").contains(&format!("carry {path}"));

    fixture.run(
        "git switch -q side; touch .envrc; git add .envrc; git commit -qm env; git switch -q -",
    );
    assert!(is_held(".envrc"));
    fixture.run("git branch -qf side side~1");
    assert!(!is_held(".envrc"));

    fixture.envelope("[files]\nhold = ['passing']");
    assert!(is_held("passing"));
    fixture.sh("for record in ~/.local/state/hardpan/*/*/stages/*/walks/*; do truncate -cs 50 $record; test -s $record; done");
    assert!(is_held("passing"));
}

#[test]
fn new_branches_share_one_walk() {
    let fixture = ordinary().with_repository();
    fixture.run("seq -f 'create refs/heads/b%g HEAD' 40 | git update-ref --stdin");
    assert!(calls_on(&fixture, "hardpan status", LOOSE_OBJECT) < 30);
}
