//! `hardpan adopt --branch`.

use crate::fixture::{Fixture, Snapshot, Started, each_staging, ordinary};

const WORK: &str = "echo two > src/two; git add src; git commit -qm two
    sed -i s/^3$/three/ numbers; rm src/one; mkdir bin target; echo x > target/x
    echo run > bin/run; chmod +x bin/run; ln -s bin/run link";

#[test]
fn the_branch_has_the_commits_and_the_rest_and_the_checkout_stays() {
    for fixture in each_staging().map(Fixture::with_repository).chain([ordinary().with_reftables()])
    {
        fixture.sh("echo mine >> .gitignore; echo mine > src/mine; git add .gitignore");
        fixture.run(WORK);
        let files = Snapshot::exact(&fixture.workspace).without(".git");
        let checkout = "cksum .git/index; git symbolic-ref HEAD; git rev-parse HEAD";
        let before = fixture.sh(checkout);

        fixture.sh("hardpan adopt --branch try/one -m 'The rest'; git fsck --strict --no-dangling");
        Snapshot::exact(&fixture.workspace).without(".git").assert_is(&files, "");
        assert_eq!(fixture.sh(checkout), before);
        assert_eq!(
            fixture.sh("git log --format='%s by %an' -2 try/one"),
            "The rest by A Tester\ntwo by A Tester\n"
        );
        let last = fixture.sh("git diff --raw try/one~ try/one | cut -d' ' -f2,5");
        assert_eq!(
            last,
            "100755 A\tbin/run\n120000 A\tlink\n100644 M\tnumbers\n000000 D\tsrc/one\n"
        );

        fixture.attempt("hardpan undo").expect(0, &["the branch try/one is gone again"]);
        assert_eq!(fixture.sh("git branch --format='%(refname:short)'"), "main\n");
    }
}

#[test]
fn a_run_that_is_going_can_be_put_on_a_branch_as_it_was() {
    let run = Started::new(ordinary().with_repository(), "");
    run.exec("echo 1 > a");
    run.sh("hardpan checkpoint one");
    run.exec("echo 2 > a");
    run.sh("hardpan adopt --branch then --at one; hardpan adopt --branch now");
    assert_eq!(run.sh("git show then:a now:a; git status -s"), "1\n2\n");
    assert_eq!(run.exec("cat a; git branch --show-current"), "2\nmain\n");
}

#[test]
fn a_branch_that_cannot_be_made_changes_nothing() {
    let fixture = ordinary();
    fixture.run("touch a");
    fixture.attempt("hardpan adopt --branch new").expect(2, &["repository"]);

    let fixture = fixture.with_repository();
    fixture.sh("git branch taken/one");
    let live = fixture.content();
    for name in ["main", "taken", "taken/one/two", "a..b", "../x", "a.lock", "''", "HEAD", "-x"] {
        fixture.attempt(&format!("hardpan adopt --branch={name}")).expect(2, &["branch"]);
    }
    fixture.attempt("hardpan adopt --branch new --dry-run").expect(0, &["would"]);
    fixture.attempt("rm ~/.gitconfig; hardpan adopt --branch new").expect(2, &["user.name"]);
    fixture.content().assert_is(&live, "");
}

#[test]
fn the_runs_switch_to_a_branch_that_has_gone_further_live_is_a_conflict() {
    let fixture = ordinary().with_repository();
    fixture.run("git switch -qc topic; git commit -q --allow-empty -m own; touch uncommitted");
    fixture.sh("hardpan adopt --branch topic");
    fixture.attempt("hardpan adopt").expect(1, &["switched to topic, which has moved since"]);
    assert_eq!(fixture.sh("git branch --show-current; git diff --cached"), "main\n");
}

#[test]
fn what_the_commits_carry_is_not_said_to_be_left_out() {
    let fixture = ordinary().with_repository();
    fixture.run("touch .envrc new; git add .; git commit -qm both; touch more");
    let adopted = fixture.sh("hardpan adopt --branch try .git");
    assert!(!adopted.contains(".envrc") && !adopted.contains("new,"), "{adopted}");
    fixture.sh("git cat-file -e try:.envrc");
}
