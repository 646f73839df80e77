//! The kill switch.

use serde_json::json;

use super::SCRIPTED;
use crate::fixture::{each_user, ordinary, wait_until};

const IS_RUNNING: &str = "grep -qsa \"$TOP/ma[r]k\" /proc/[0-9]*/cmdline";

fn spinner(fixture: &crate::fixture::Fixture) -> String {
    format!("trap '' TERM; sh -c 'while :; do sleep 1; done' {}/ma''rk &", fixture.top().display())
}

#[test]
fn a_halt_ends_runs_keeps_their_stages_and_refuses_new_work() {
    for fixture in each_user() {
        fixture.envelope("[tools.t]");
        let paused = ["", "--adopt", "--rm"].map(|flags| {
            fixture.pause_run(flags, &format!("echo work > file; {}", spinner(&fixture)), "")
        });
        wait_until("the run's process shows", || fixture.attempt(IS_RUNNING).code == 0);
        let halt = "hardpan halt --reason 'lunch break'";
        fixture.attempt(halt).expect(0, &["nothing is running", "stopped the work"]);
        assert_ne!(fixture.attempt(IS_RUNNING).code, 0);
        assert_eq!(fixture.json(&format!("{halt} --json"))["stopped"], false);
        for paused in paused {
            paused.wait().expect(124, &["kill switch"]);
        }
        assert!(!fixture.has("file"));
        assert_eq!(
            fixture.json("hardpan status --all --json")["stages"].as_array().unwrap().len(),
            2
        );

        fixture.attempt("hardpan run true").expect(125, &["halted: lunch break", "hardpan resume"]);
        fixture.attempt("hardpan call t").expect(3, &["halted: lunch break"]);
        fixture.attempt("mkdir ../other; cd ../other; hardpan run true").expect(0, &[]);
        fixture
            .attempt("hardpan diff; hardpan adopt; hardpan clean --all; cat file")
            .expect(0, &["+work", "adopted 1"]);
        fixture.attempt("hardpan call t").expect(3, &[]);
        fixture.sh("hardpan resume; hardpan run true; hardpan call t");
    }
}

#[test]
fn a_run_ends_even_while_its_hardpan_is_suspended() {
    let fixture = ordinary();
    let paused = fixture.pause_run("", &spinner(&fixture), "");
    wait_until("the run's process shows", || fixture.attempt(IS_RUNNING).code == 0);
    fixture
        .attempt(&format!("kill -STOP {}; hardpan halt", paused.0.id()))
        .expect(0, &["suspended"]);
    wait_until("the run is gone", || fixture.attempt(IS_RUNNING).code != 0);
    fixture.sh(&format!("kill -CONT {}", paused.0.id()));
    paused.wait().expect(124, &[]);
}

#[test]
fn halting_all_works_from_anywhere_and_stops_a_call_before_its_adoption() {
    let fixture = ordinary();
    fixture.envelope(&format!("[calls]\nallowed_state_paths = ['state']\n{SCRIPTED}"));
    fixture.write("tool.sh", "echo half > $1; sleep 600");
    let script = "hardpan call script --state state &
        until grep -qs half ~/.local/state/hardpan/workspaces/*/stages/*/tree/$PWD/state; do sleep 0.01; done
        cd /; hardpan halt --all; wait $!";
    fixture.attempt(script).expect(3, &["was halted"]);
    assert!(!fixture.has("state"));
    fixture.attempt("hardpan resume").expect(1, &["resume --all"]);
    fixture
        .attempt("mkdir ../other; cd ../other; hardpan run true")
        .expect(125, &["every workspace is halted"]);
    fixture.sh("hardpan resume --all; hardpan run true");
}

#[test]
fn a_switch_that_cannot_be_read_counts_as_thrown() {
    for fixture in each_user() {
        for damage in [
            "chmod 0 $s",
            "rm $s; mkdir $s",
            "rm $s; ln -s /dev/null $s",
            "rm $s; mkfifo $s",
            "printf '\\0\\377' > $s",
        ] {
            let paused = fixture.pause_run("--rm", "", "");
            fixture.sh(&format!("s=~/.local/state/hardpan/switch; {damage}"));
            paused.wait().expect(124, &[]);
            fixture.attempt("hardpan run true").expect(125, &["halted"]);
            fixture.sh("hardpan halt --all; hardpan resume --all; hardpan run true");
        }
    }
}

#[test]
fn a_run_can_reach_neither_the_switch_nor_the_log() {
    for fixture in each_user() {
        let script = "state=~/.local/state/hardpan; echo x >> $state/switch || :; echo x >> $state/receipts/current.jsonl || :
            for held in /proc/1/fd/*; do chmod 0 $held || :; done; echo tried";
        fixture.attempt_run("--write ~", script).expect(0, &["tried"]);
        fixture.sh("hardpan run true; hardpan receipts verify");
        fixture.sh(script.lines().next().unwrap());
        fixture
            .attempt("hardpan receipts verify || hardpan run true")
            .expect(125, &["is not a receipt", "halted"]);
    }
}

/// Starts a run in `folder` that lasts until it is halted, and leaves its hardpan's id in `$run`.
fn run_in(folder: &str) -> String {
    format!(
        "rm -f ~/up; (cd {folder}; exec hardpan run --rm sh -c 'echo up; exec sleep 60' > ~/up 2>&1) & run=$!
        until test -s ~/up; do sleep 0.01; done"
    )
}

#[test]
fn a_halt_stops_a_call_in_a_worktree_below() {
    let fixture = ordinary().with_repository();
    fixture.envelope(&format!("[calls]\nallowed_state_paths = ['state']\n{SCRIPTED}"));
    fixture.write("tool.sh", "echo half > $1; sleep 20");
    let script = "git add .; git commit -qm tools; git worktree add -q .worktrees/agent
        (cd .worktrees/agent; exec hardpan call script --state state) &
        until grep -qs half ~/.local/state/hardpan/workspaces/*/stages/*/tree/$PWD/.worktrees/agent/state; do sleep 0.01; done
        hardpan halt; wait $!";
    fixture.attempt(script).expect(3, &["nothing is running", "stopped the work", "was halted"]);
    assert!(!fixture.has(".worktrees/agent/state"));
    fixture.attempt("hardpan resume").expect(0, &["lifted the halt of this workspace"]);
    fixture.sh("cd .worktrees/agent; hardpan run true");
}

#[test]
fn a_halt_refuses_new_work_below_until_it_is_lifted_where_it_was_thrown() {
    let fixture = ordinary().with_repository();
    fixture.sh("git init -q used; (cd used; hardpan run true); hardpan halt --reason lunch
        git init -q deep/new; mkdir ../project-2; cd ../project-2; hardpan run true");
    for folder in ["used", "deep/new"] {
        let attempt = |command: &str| fixture.attempt(&format!("cd {folder}; hardpan {command}"));
        attempt("run true").expect(125, &["src/project", "is halted: lunch", "hardpan resume"]);
        attempt("resume").expect(1, &["src/project is still halted"]);
        let resumed = attempt("resume --json").expect_json(1);
        let above = [&fixture.workspace];
        assert_eq!(resumed, json!({ "resumed": false, "halted": true, "still_halted": above }));
        attempt("run true").expect(125, &["is halted: lunch"]);
    }
    fixture.sh("hardpan resume; cd used; hardpan run true; cd ../deep/new; hardpan run true");
}

#[test]
fn resume_names_each_halt_that_it_leaves() {
    let fixture = ordinary().with_repository();
    fixture.sh("git init -q before; git init -q after; mkdir ../other ../gone
        for folder in before . after ../other ../gone; do (cd $folder; hardpan halt); done; rmdir ../gone; hardpan halt --all");
    let still_halted = |flags: &str| {
        let resumed = fixture.attempt(&format!("hardpan resume --json {flags}")).expect_json(1);
        assert_eq!((&resumed["resumed"], &resumed["halted"]), (&json!(true), &json!(true)));
        resumed["still_halted"].to_string().replace(fixture.home.to_str().unwrap(), "~")
    };
    assert_eq!(
        still_halted("--all"),
        r#"["~/src/other","~/src/project","~/src/project/after","~/src/project/before"]"#
    );
    assert_eq!(still_halted(""), r#"["~/src/project/after","~/src/project/before"]"#);

    let said = fixture.attempt("hardpan halt --all; hardpan resume --all");
    assert!(!said.expect(1, &["other is still halted"]).stdout.contains("lifted"));
    fixture.attempt("hardpan run true; cd after; hardpan run true").expect(125, &["halted"]);
    fixture.sh("for folder in before after ../other; do (cd $folder; hardpan resume); done; hardpan resume --all");
}

#[test]
fn a_halt_names_the_work_that_it_does_not_cover() {
    let fixture = ordinary().with_repository();
    let script = format!(
        "git worktree add -q ../beside; {}
        hardpan halt > ~/said; hardpan halt --json; kill -0 $run; hardpan halt --all > ~/all; wait $run || test $? = 124",
        run_in("../beside")
    );
    let halted = fixture.json(&script);
    assert_eq!(halted["running_elsewhere"], json!([fixture.home.join("src/beside")]));
    let said = fixture.attempt("cat ~/said").expect(0, &["src/beside", "hardpan halt --all"]);
    assert!(!said.stdout.contains("nothing is running"));
    fixture.attempt("cat ~/all").expect(0, &["nothing is running"]);
}

#[test]
fn a_halt_names_a_workspace_below_whose_work_it_has_not_seen_end() {
    let fixture = ordinary().with_repository();
    let script = format!(
        "git init -q below; {}
        kill -STOP $run; hardpan halt --json; kill -CONT $run; wait $run || test $? = 124",
        run_in("below")
    );
    let halted = fixture.json(&script);
    assert_eq!(halted["ended"], false);
    assert_eq!(halted["unended"], json!([fixture.workspace.join("below")]));
}

#[test]
fn a_halt_that_cannot_reach_below_says_so_and_fails() {
    let fixture = ordinary();
    let script = "hardpan run true; chmod 300 ~/.local/state/hardpan/workspaces; hardpan halt";
    let said = fixture.attempt(script).expect(1, &["cannot list"]);
    assert!(!said.stdout.contains("nothing is running"));
    fixture
        .attempt("chmod 700 ~/.local/state/hardpan/workspaces; hardpan run true")
        .expect(125, &[]);
}

#[test]
fn halt_and_resume_reach_the_default_state_folder_from_another() {
    let fixture = ordinary();
    let elsewhere = "XDG_STATE_HOME=~/elsewhere hardpan";
    fixture.sh(&format!("{elsewhere} halt; {elsewhere} resume; test ! -e ~/.local/state"));
    for flags in ["", "--all"] {
        let paused = fixture.pause_run("--rm", "", "");
        fixture.attempt(&format!("{elsewhere} halt {flags}")).expect(0, &["nothing is running"]);
        fixture.attempt("hardpan run true").expect(125, &["halted"]);
        paused.wait().expect(124, &[]);
        fixture.sh(&format!("{elsewhere} resume {flags}; hardpan run true; {elsewhere} run true"));
    }
    fixture
        .attempt(&format!("hardpan halt --all; {elsewhere} resume"))
        .expect(1, &["resume --all"]);
}
