//! A call changes its state path or nothing.

use super::{HALF_DONE, SCRIPTED, UNTIL_HALF_DONE};
use crate::fixture::{Ended, Fixture, Snapshot, each_user, ordinary};

#[must_use]
fn call(fixture: &Fixture, state: &str, script: &str) -> Ended {
    fixture.write("tool.sh", script);
    fixture.attempt(&format!("hardpan call script --state '{state}'"))
}

fn allow(fixture: &Fixture, paths: &str, more: &str) {
    fixture.envelope(&format!("{more}\n[calls]\nallowed_state_paths = [{paths}]\n{SCRIPTED}"));
}

#[test]
fn a_call_that_fails_or_strays_changes_nothing_live() {
    for fixture in each_user() {
        fixture.sh("mkdir out; echo old | tee state other > single");
        allow(&fixture, "'state'", "[files]\nwrite = ['out', 'single']");
        for (script, message) in [
            ("echo new > $1; exit 7", "exited with 7"),
            ("echo new > $1; echo new > other", "wrote other, outside its state path"),
            ("echo new > $1; rm other", "wrote other"),
            ("echo new > $1; chmod 600 other", "wrote other"),
            ("echo new > $1; mkdir empty", "wrote empty"),
            ("echo new > $1; touch out/file; echo new > single", "wrote out/file, single"),
            ("echo new > $1; echo '[tools.x]' >> hardpan.toml", "wrote hardpan.toml"),
            ("ln -sf other $1", "made its state path a link"),
        ] {
            fixture.write("tool.sh", script);
            let before = Snapshot::exact(&fixture.workspace);
            fixture
                .attempt("hardpan call script --state state")
                .expect(1, &["nothing live has changed", message]);
            Snapshot::exact(&fixture.workspace).assert_is(&before, script);
        }
        assert_eq!(
            fixture
                .sh("hardpan status --all 2>&1; ls ~/.local/state/hardpan/workspaces/*/stages")
                .lines()
                .filter(|line| line.contains("run-"))
                .count(),
            0
        );
        call(&fixture, "state", "echo new > /tmp/draft; cp /tmp/draft draft; mv draft $1; cat; echo said; echo warned >&2").expect(0, &["said", "warned"]);
        assert_eq!(fixture.read("state"), "new\n");
        fixture
            .attempt("hardpan undo")
            .expect(0, &["that was a call of `script` on state (receipt"]);
        assert_eq!(fixture.read("state"), "old\n");
    }
}

#[test]
fn undo_gives_the_receipt_of_a_call_and_none_for_a_run() {
    let fixture = ordinary();
    allow(&fixture, "'state'", "");
    fixture.write("tool.sh", "echo new > $1");
    let called =
        fixture.json("hardpan run --adopt touch notes; hardpan call script --state state --json");
    assert_eq!(fixture.json("hardpan undo --json")["call"], called["receipt"]);
    assert!(fixture.json("hardpan undo --json")["call"].is_null());
}

#[test]
fn a_call_without_its_state_path_is_told_how_to_give_one() {
    let fixture = ordinary();
    allow(&fixture, "'state'", "");
    for mistake in ["", "state=state"] {
        fixture.attempt(&format!("hardpan call script {mistake}")).expect(3, &["`--state`"]);
    }
}

#[test]
fn a_state_path_outside_the_workspace_shows_none_of_its_neighbours() {
    for fixture in each_user() {
        fixture
            .sh("mkdir -p ~/.app/deep; echo dummy | tee ~/.app/token ~/.app/deep/token > ~/notes");
        allow(&fixture, "'~/.app/state', '~/.state', '~/.new/folder/state'", "");
        for state in ["~/.app/state", "~/.state", "~/.new/folder/state"] {
            let script = "mkdir -p ${1%/*}; echo made > $1.new; mv $1.new $1; cat ~/.app/token ~/.app/deep/token ~/notes || git config user.name";
            let ended = call(&fixture, state, script).expect(0, &[]);
            assert_eq!(
                (&*ended.stdout, &*fixture.sh(&format!("cat {state}"))),
                ("A Tester\n", "made\n"),
                "{state}"
            );
        }
        call(&fixture, "~/.app/state", "touch ~/.app/beside").expect(1, &[".app/beside"]);
    }
}

#[test]
fn a_folder_can_be_the_state_but_cannot_gain_a_permission_source() {
    let fixture = ordinary().with_repository();
    allow(&fixture, "'target/db'", "");
    call(&fixture, "target/db", "mkdir -p $1/a; echo 1 > $1/a/b").expect(0, &[]);
    call(&fixture, "target/db", "echo 2 > $1/a/b; touch $1/.envrc").expect(1, &["direnv"]);
    assert_eq!(fixture.read("target/db/a/b"), "1\n");

    allow(&fixture, "'store'", "");
    call(&fixture, "store", "git init -q $1").expect(1, &["store/.git"]);
    fixture.sh("mkdir store; touch store/.envrc");
    call(&fixture, "store", "true").expect(2, &["store/.envrc"]);
}

#[test]
fn calls_on_one_state_path_lose_no_update_and_their_hashes_follow_on() {
    let fixture = ordinary();
    allow(&fixture, "'count'", "");
    fixture.write("tool.sh", "echo $(($(cat $1) + 1)) > $1");
    fixture.sh(
        "echo 0 > count; for n in $(seq 12); do hardpan call script --state count & done; wait",
    );
    assert_eq!(fixture.read("count"), "12\n");
    let states = fixture
        .receipts()
        .into_iter()
        .map(|receipt| receipt["state"].clone())
        .filter(serde_json::Value::is_object);
    let hashes: Vec<_> = states
        .map(|state| state.get("before").unwrap_or(&state["after"])["sha256"].clone())
        .collect();
    let expected = fixture.sh("for n in $(seq 12); do for m in $((n - 1)) $n; do echo $m | sha256sum | cut -c-64; done; done");
    assert_eq!(hashes, Vec::from_iter(expected.lines()));
}

#[test]
fn an_edit_made_during_a_call_is_never_merged_or_overwritten() {
    let fixture = ordinary();
    fixture.sh("seq 30 > state; mkdir ../signals");
    allow(&fixture, "'state'", "[files]\nread = ['../signals']");
    fixture.write(
        "tool.sh",
        "sed -i 1s/1/one/ $1; until ls ../signals | grep -q go; do sleep 0.01; done",
    );
    let script = "hardpan call script --state state & 
        until grep -qs one ~/.local/state/hardpan/workspaces/*/stages/*/tree/$PWD/state; do sleep 0.01; done
        sleep 0.02; echo mine >> state; touch ../signals/go; wait $!";
    fixture.attempt(script).expect(1, &["somebody else wrote to state"]);
    assert_eq!(fixture.read("state"), fixture.sh("seq 30; echo mine"));
}

#[test]
fn calls_on_a_folder_and_on_a_file_in_it_wait_for_each_other() {
    let fixture = ordinary();
    allow(&fixture, "'d', 'd/count'", "");
    fixture.write("tool.sh", "n=$(cat d/count); sleep 0.05; echo $((n + 1)) > d/count");
    fixture.sh("mkdir d; echo 0 > d/count
        for state in d d/count d d/count d d/count; do hardpan call script --state $state & done; wait");
    assert_eq!(fixture.read("d/count"), "6\n");
}

#[test]
fn any_write_to_the_state_during_a_call_fails_it() {
    let fixture = ordinary();
    fixture.sh("mkdir ../signals d; echo old > d/other");
    allow(&fixture, "'d'", "[files]\nread = ['../signals']");
    fixture.write("tool.sh", &HALF_DONE.replace("$1", "$1/file"));
    for (meanwhile, named) in [
        ("echo whole > ../saved; mv ../saved d/file", "d/file"),
        ("echo old > d/file", "d/file"),
        ("echo new > d/other", "d/other"),
        ("touch d/passing; rm d/passing", "d"),
    ] {
        let script = format!(
            "rm -f ../signals/go; echo old > d/file; hardpan call script --state d & {UNTIL_HALF_DONE}
            {meanwhile}; cp d/file ../before; touch ../signals/go; wait $!"
        );
        fixture.attempt(&script).expect(1, &[&format!("somebody else wrote to {named} meanwhile")]);
        fixture.sh("cmp d/file ../before");
    }
}

#[test]
fn a_write_in_home_and_a_background_process_are_named_as_dropped() {
    let fixture = ordinary();
    allow(&fixture, "'state'", "");
    let quiet = call(&fixture, "state", "touch $(mktemp) $1").expect(0, &[]);
    assert_eq!(quiet.stderr, "");
    assert_eq!(fixture.sh("hardpan call script --state state --floor landlock 2>&1"), "");

    let script =
        "mkdir ~/.dispatch; touch ~/.dispatch/outbox; git config --global a.b c; sleep 600 &
        until grep -q sleep /proc/$!/comm; do true; done; echo new > $1";
    let named = [
        "wrote ~/.dispatch/outbox, ~/.gitconfig, and its home is thrown away",
        "left sleep running",
    ];
    call(&fixture, "state", script).expect(0, &named);
    fixture.attempt("hardpan call script --state state --json").expect(0, &named);
    let logged = fixture.receipts().pop().unwrap()["outcome"]["dropped"].to_string();
    assert!(named.iter().all(|text| logged.contains(text)), "{logged}");
}

#[test]
fn the_exit_code_says_whether_the_state_changed_even_if_printing_fails() {
    let fixture = ordinary();
    allow(&fixture, "'state'", "");
    for (script, state, code, content) in [
        ("echo new | tee $1", "state", 0, "new\n"),
        ("echo newer | tee $1; false", "state", 1, "new\n"),
        ("echo newer | tee $1", "unlisted", 3, "new\n"),
    ] {
        for flag in ["", "--json"] {
            fixture.write("tool.sh", script);
            let call = format!("hardpan call script --state {state} {flag} > /dev/full 2>&1");
            fixture.attempt(&call).expect(code, &[]);
            assert_eq!(fixture.read("state"), content);
        }
    }
}

#[test]
fn a_tool_is_stopped_at_its_time_and_its_output_is_bounded() {
    let fixture = ordinary();
    fixture.envelope("[tools.slow]\ncommand = ['sleep', '600']\ntime = '50ms'\n[tools.loud]\ncommand = ['head', '-c', '5000000', '/dev/zero']");
    fixture.attempt("hardpan call slow").expect(1, &["time limit of 50ms"]);
    fixture.attempt("hardpan call loud | wc -c").expect(0, &["4194304\n", "was cut"]);
}
