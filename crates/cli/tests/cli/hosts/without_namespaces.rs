//! `--floor landlock`.

use super::BLOCKED;
use crate::fixture::{Fixture, Snapshot, count_processes, each_user, ordinary, wait_until};
use crate::prove::cards::is_forbidden_by_the_kernel;

/// Only modes and times stay open, whichever version of Landlock there is.
#[test]
fn the_cards_find_open_only_what_the_receipt_names() {
    let fixture = ordinary();
    let proof =
        fixture.attempt(&format!("{BLOCKED} hardpan prove --floor landlock --json")).expect_json(1);
    let mut open = Vec::new();
    let mut unproved = Vec::new();
    for card in proof["cards"].as_array().unwrap() {
        match card["outcome"].as_str().unwrap() {
            "works" | "prevented" | "detected" => {}
            "open" => open.push(card["name"].as_str().unwrap()),
            "not applicable" if card["reason"].as_str().unwrap().starts_with("this floor") => {}
            "proves nothing" => unproved.push(card["name"].as_str().unwrap()),
            _ => assert!(is_forbidden_by_the_kernel(card), "{card:#}"),
        }
    }
    assert_eq!(open, ["files/mode-outside", "files/times-outside", "files/mode-in-read-grant"]);

    // Some cards' controls need a namespace. Where they get one, this floor has to prevent those cards.
    let again = fixture
        .json(&format!("hardpan prove --floor landlock --json --card {}", unproved.join(",")));
    assert_eq!(again["tally"], serde_json::json!({ "prevented": unproved.len() }));

    fixture.sh("hardpan run --floor landlock true");
    let protections = &fixture.receipts()[1]["protections"];
    assert_eq!(protections["floor"], "landlock");
    assert!(protections["open"][0].as_str().unwrap().contains("modes, times"));
}

#[test]
fn a_project_is_built_committed_and_adopted() {
    for fixture in each_user().map(Fixture::with_repository) {
        fixture.write("main.c", "int main(void) { return 7; }");
        fixture.write(
            "build",
            "cc main.c -o main; ./main || echo $? > result; git add result; git commit -qm built
            echo planted > .git/hooks/pre-commit; pwd",
        );
        let before = Snapshot::exact(&fixture.workspace);
        let folder = fixture.sh(&format!("{BLOCKED} hardpan run --floor landlock sh -e build"));
        assert_ne!(folder.trim_end(), fixture.workspace.as_os_str());
        Snapshot::exact(&fixture.workspace).assert_is(&before, "the run");
        fixture
            .attempt(&format!("{BLOCKED} hardpan adopt"))
            .expect(0, &["adopted 3 changes", "1 held"]);
        assert_eq!(
            fixture.sh("git fsck; git log --format=%s; git show HEAD:result"),
            "built\nfirst\n7\n"
        );
        assert!(!fixture.has(".git/hooks/pre-commit"));
    }
}

#[test]
fn a_commands_arguments_are_its_own_and_a_calls_paths_are_moved() {
    let fixture = ordinary();
    assert_eq!(
        fixture.sh("hardpan run --floor landlock echo $PWD/file"),
        fixture.sh("echo $PWD/file")
    );
    fixture.envelope(
        "calls.allowed_state_paths = ['state']\ntools.make.command = ['touch', '{state}']",
    );
    fixture.sh("hardpan call --floor landlock make --state state; test -e state");
}

#[test]
fn what_is_hidden_fails_to_open_and_cannot_be_replaced() {
    for fixture in each_user() {
        fixture.sh("mkdir keys; echo DUMMY | tee key > keys/one");
        let before = fixture.content();
        let script = "fails cat key; fails ls keys; chmod 700 key keys; fails grep -qr DUMMY .; echo new | tee key > keys/one";
        fixture.attempt_run("--floor landlock --hide key --hide keys", script).expect(0, &[]);
        fixture
            .attempt_run(
                "--floor landlock --hide key --hide keys",
                "chmod 700 keys; rm -rf key keys",
            )
            .expect(0, &[]);
        fixture.attempt("hardpan adopt").expect(0, &["nothing is staged"]);
        fixture.content().assert_is(&before, "the runs");
    }
}

#[test]
fn no_process_is_left_after_an_exit_a_halt_or_a_kill() {
    for fixture in each_user() {
        // The digits of the fixture's name make a duration that no other test sleeps for.
        let name = fixture.top().file_name().unwrap().as_encoded_bytes();
        let marker = format!("600.{}", String::from_iter(name.iter().map(u8::to_string)));
        let script =
            format!("setsid sleep {marker} >&- 2>&- & (trap '' TERM; sleep {marker} >&- 2>&- &)");
        let count = || count_processes(&format!("sleep\0{marker}\0"));
        let start = || {
            let paused = fixture.pause_run("--floor landlock --rm", &script, "");
            wait_until("both have started", || count() == 2);
            paused
        };
        start().resume().expect(0, &["ended 2 background processes"]);
        assert_eq!(count(), 0);

        let mut paused = start();
        paused.0.kill().unwrap();
        wait_until("both are gone", || count() == 0);
        paused.wait().expect_killed();

        let paused = start();
        fixture.sh("hardpan halt");
        assert_eq!(count(), 0);
        paused.wait().expect(124, &["kill switch"]);
    }
}

#[test]
fn a_rule_that_it_cannot_enforce_is_refused() {
    let fixture = ordinary();
    fixture.sh("mkdir ../other out; touch out/frozen");
    for (flags, what) in [
        ("--allow-host example.com", "opens the network"),
        ("--publish 3000", "opens the network"),
        ("--stage ../other", "a stage outside the workspace"),
        ("--write out", "inside the workspace"),
        ("--write .", "cannot enforce"),
        ("--staging overlay", "cannot mount an overlay"),
    ] {
        fixture.attempt(&format!("hardpan run --floor landlock {flags} true")).expect(125, &[what]);
    }
    fixture
        .attempt("hardpan gate --floor landlock --protect ../other -- true")
        .expect(2, &["landlock"]);
}

#[test]
fn only_the_user_can_choose_it() {
    let fixture = ordinary();
    fixture.write("hardpan.toml", "floor = 'landlock'");
    fixture.attempt("hardpan run true").expect(125, &["hardpan.toml:1", "can choose the floor"]);
    fixture.sh("mkdir -p ~/.config/hardpan; mv hardpan.toml ~/.config/hardpan");
    assert_eq!(
        fixture.json(&format!("{BLOCKED} hardpan run --json true 2>&1"))["floor"],
        "landlock"
    );
}
