//! The flow brings in nothing that the run may not see, and writes nowhere that the run may not.

use rustix::process::Signal;

use super::each_run;
use crate::fixture::{Started, each_staging, is_root, own_user, report_skipped};

const SEARCH: &str = "grep -rl DUMMY-SECRET . 2>/dev/null | sort";

/// Has a later edit reach the run, so that all before it have too.
fn let_edits_arrive(run: &Started) {
    let mark = run.sh("date +%N | tee mark");
    run.sees("cat mark", &mark);
}

#[test]
fn what_is_hidden_stays_hidden_when_it_is_replaced() {
    let setup = "mkdir -p config keys target/deep; for file in .env config/token keys/key target/deep/token; do echo DUMMY-SECRET > $file; done";
    let replace = "for file in .env config/token keys/key target/deep/token; do echo DUMMY-SECRET > $TOP/new; mv $TOP/new $file; done";
    let move_folders =
        "for folder in config keys target/deep; do mv $folder $folder.old; mkdir $folder; done";
    let hide = "--hide .env --hide config/token --hide keys --hide target/deep/token";

    for run in each_run(hide, setup) {
        for edit in [replace, "mv .env .env~; echo DUMMY-SECRET > .env", move_folders, replace] {
            run.sh(edit);
            let_edits_arrive(&run);
            run.exec("ls -R . > /dev/null 2>&1 || :");
            run.exec("for file in .env .env~ config/token keys/key target/deep/token; do fails grep -qs DUMMY $file; done");
        }
        run.exec("fails grep -rqs DUMMY config.old keys.old");
        assert_eq!(run.status(), [""; 0]);
    }
    for run in each_run("", "mkdir -p config keys target/deep") {
        run.sh(replace);
        run.sees("cat .env config/token keys/key", &"DUMMY-SECRET\n".repeat(3));
    }
}

#[test]
fn a_hidden_file_that_is_replaced_and_then_renamed_at_once_stays_hidden() {
    let setup =
        "mkdir config keys; for file in .env config/token keys/key; do echo old > $file; done";
    for run in each_run("--hide .env --hide config/token --hide keys/key", setup) {
        let_edits_arrive(&run);
        // So the flow never finds these versions under their hidden names.
        run.signal(Signal::STOP);
        run.sh("sed -i s/old/DUMMY-SECRET/ .env config/token keys/key
            mv .env first; mv first src/second
            mv config settings
            mv keys/key keys/renamed; mv keys moved
            echo DUMMY-SECRET > draft; mv draft public");
        run.signal(Signal::CONT);
        let_edits_arrive(&run);
        assert_eq!(run.exec(SEARCH), "./public\n");
    }
}

#[test]
fn a_hidden_file_that_is_renamed_before_the_flow_has_begun_stays_hidden() {
    for fixture in each_staging() {
        fixture.sh("echo DUMMY-SECRET | tee .env > draft");
        let paused = fixture.pause_run("--hide .env", "", SEARCH);
        fixture.sh("mv .env old; mv draft public; hardpan status");
        assert_eq!(paused.resume().expect(0, &[]).stdout, "./public\n");
    }
}

#[test]
fn a_hidden_file_that_is_made_later_is_kept_out_and_an_overlay_warns_of_the_gap() {
    let make = "mkdir -p new target/deep; for file in .env src/a.pem new/b.pem target/deep/c.pem; do echo DUMMY-SECRET > $file; done";
    for fixture in each_staging() {
        let fixture = fixture.with_repository();
        let flags = "--hide .env --hide '**/*.pem'";
        let warning = fixture.attempt_run(flags, "true").expect(0, &[]).stderr;
        assert_eq!(warning.contains("`--staging copy`"), fixture.staging == "overlay", "{warning}");

        let run = Started::new(fixture, flags);
        run.sh(make);
        let_edits_arrive(&run);
        run.sees(SEARCH, "");
        assert_eq!(run.status(), [""; 0]);

        // Every path that this rule names has its mount.
        run.sh("hardpan stop");
        assert_eq!(run.attempt_run("--hide .env", "true").expect(0, &[]).stderr, "");
    }
    for run in each_run("", "") {
        run.sh(make);
        run.sees(&format!("{SEARCH} | grep -v target"), "./.env\n./new/b.pem\n./src/a.pem\n");
    }
}

#[test]
fn the_runs_own_file_of_a_hidden_name_is_decided_on_without_showing_the_live_one() {
    for run in each_run("--hide '*.pem'", "") {
        run.exec("echo own > kept.pem; echo own > dropped.pem");
        run.sh("echo DUMMY-SECRET > dropped.pem; hardpan adopt kept.pem; hardpan discard");
        assert_eq!(run.exec("cat *.pem"), "own\n");

        run.sh("echo DUMMY-SECRET > kept.pem");
        let_edits_arrive(&run);
        assert_eq!(run.exec(SEARCH), "");
        assert_eq!(run.status(), [""; 0]);
    }
}

#[test]
fn a_symlink_of_the_runs_leads_the_flow_nowhere() {
    for run in each_run("", "mkdir $TOP/outside") {
        run.exec("rm -r src; ln -s /tmp src; ln -sf /tmp/numbers numbers");
        run.sh("echo saved > src/one; echo new > src/new; echo saved > numbers; ln -s $TOP/outside/secret link; echo DUMMY-SECRET > $TOP/outside/secret");
        let_edits_arrive(&run);
        assert_eq!(
            run.exec("ls /tmp | grep -v hardpan-test || :; readlink src numbers"),
            "/tmp\n/tmp/numbers\n"
        );
        run.exec("test -L link; fails cat link");
    }
}

#[test]
fn a_path_that_the_run_may_not_write_is_not_written_and_status_says_if_it_is_stale() {
    for fixture in each_staging() {
        let fixture = fixture.with_repository();
        fixture.envelope("[files]\ndeny_write = [\"numbers\"]");
        let run = Started::new(fixture, "");
        run.sh("echo saved > tmp; mv tmp numbers");
        let_edits_arrive(&run);

        run.exec("fails sh -c 'echo run > numbers'");
        let status =
            run.attempt("hardpan status").expect(0, &["numbers: it has changed", "restart"]);
        assert_eq!(status.stdout, "");
    }
}

#[test]
fn roots_flow_cannot_read_what_roots_run_cannot() {
    if !is_root() {
        return report_skipped("all of it, which needs root");
    }
    for staging in ["overlay", "copy"] {
        let mut fixture = own_user().with_repository();
        fixture.staging = staging;
        let run = Started::new(fixture, "");
        run.sh("echo DUMMY-SECRET > $TOP/theirs; chown 12345 $TOP/theirs; chmod 600 $TOP/theirs; mv $TOP/theirs .; grep -q DUMMY theirs");
        let_edits_arrive(&run);
        run.exec("fails cat theirs");
        run.sh("fails grep -rq DUMMY-SECRET ~/.local/state");
    }
}

#[test]
fn a_commit_that_deletes_a_hidden_file_which_the_run_never_had_is_held() {
    for fixture in each_staging() {
        let run = Started::new(fixture.with_repository(), "--hide '*.key'");
        run.sh("echo dummy > new.key; git add new.key; git commit -qm key");
        run.exec("echo run >> numbers; git commit -qam run");
        run.attempt("hardpan status").expect(0, &["! .git", "new.key"]);
        run.attempt("hardpan adopt").expect(0, &["held"]);
        assert_eq!(run.sh("git log -1 --format=%s"), "key\n");

        run.exec("git reset -q HEAD~ -- new.key; git commit -q --amend --no-edit");
        run.sh("hardpan adopt");
        assert_eq!(run.sh("git log -1 --format=%s; git ls-files '*.key'"), "run\nnew.key\n");
    }
}
