//! Staged work outlasts age, numbers, a full disk and a live folder that is away.

use crate::fixture::{Ended, Fixture, each_staging, each_user, ordinary};

/// Runs `script` with the state folder on a disk of 8 MiB.
#[must_use]
fn on_a_small_disk(fixture: &Fixture, script: &str) -> Ended {
    let script = format!(
        "mkdir -p ~/disk; mount -t tmpfs -o size=8m,nr_inodes=400 none ~/disk; export XDG_STATE_HOME=~/disk
        fill() {{ hardpan run --staging {} \"$@\" -- sh -c 'echo precious >> file; cat /dev/zero > big' || :; }}
        {script}",
        fixture.staging
    );
    fixture.sh("echo old > file");
    fixture.attempt_with_own_mounts(&script)
}

#[test]
fn a_runs_real_edit_can_be_saved_from_a_full_disk() {
    for fixture in each_staging() {
        let script = "fill; hardpan status; hardpan clean --all; hardpan adopt file || echo refused
            hardpan discard big; hardpan adopt; hardpan undo; hardpan adopt";
        let said = [
            "No space left on device",
            "nothing was adopted, and the work waits in the stage `default`",
            "`hardpan discard PATH` drops a large file",
            " MiB\n M file",
            "refused",
            "undo cannot bring back big",
        ];
        let ended = on_a_small_disk(&fixture, script).expect(0, &said);
        assert!(!ended.stderr.contains("still writing"), "{ended:#?}");
        assert_eq!(fixture.sh("ls; cat file"), "file\nold\nprecious\n");
    }
}

#[test]
fn a_stage_that_filled_the_disk_can_be_dropped_and_its_small_part_undone() {
    for fixture in each_staging() {
        let script =
            "fill; hardpan discard; hardpan run test ! -e big; hardpan undo; hardpan adopt";
        on_a_small_disk(&fixture, script).expect(0, &["discarded 2 changes"]);
        assert_eq!(fixture.sh("ls; cat file"), "file\nold\nprecious\n");
    }
}

#[test]
fn a_disk_that_filled_after_the_run_can_be_freed_by_a_discard() {
    let script = "hardpan run sh -c 'echo precious >> file; head -c 4M /dev/zero > big'
        cat /dev/zero > ~/disk/other || :; hardpan status; hardpan discard big; hardpan adopt";
    let fixture = ordinary();
    on_a_small_disk(&fixture, script).expect(0, &[]);
    assert_eq!(fixture.sh("ls; cat file"), "file\nold\nprecious\n");
}

#[test]
fn a_run_that_used_up_the_inodes_can_be_thinned_out() {
    let script = "hardpan run sh -c 'echo precious >> file; mkdir many; cd many; seq 500 | xargs touch 2>&-' || :
        hardpan status >/dev/null; hardpan discard many; hardpan clean --all; hardpan adopt";
    let fixture = ordinary();
    on_a_small_disk(&fixture, script).expect(0, &["undo cannot bring back"]);
    assert_eq!(fixture.sh("ls; cat file"), "file\nold\nprecious\n");
}

#[test]
fn a_folders_deletion_outlasts_its_being_away() {
    let fixture = ordinary();
    fixture.sh("mkdir d; touch d/file; run rm -r d; mv d ../away");
    fixture.attempt("hardpan adopt").expect(1, &[]);
    assert_eq!(fixture.sh("mv ../away d; hardpan adopt >&2; ls"), "");
}

#[test]
fn a_run_that_was_to_be_adopted_says_which_stage_has_its_work() {
    let fixture = ordinary();
    let said = ["nothing was adopted, and the work waits in the stage `run-", "--name run-"];
    on_a_small_disk(&fixture, "fill --adopt").expect(0, &said);
    assert_eq!(fixture.read("file"), "old\n");
}

#[test]
fn no_stage_with_changes_is_freed_unasked() {
    let fixture = ordinary();
    let stages = "~/.local/state/hardpan/workspaces/*/stages";
    fixture.sh(&format!(
        "run --name run-2026-11-20 touch named; run --adopt sh -c 'echo held > .envrc' || cd {stages}
        first=$(ls -d run-1*); for n in $(seq 100); do cp -a $first run-1000000000-000000000-$n; done
        touch -d '31 days ago' */manifest"
    ));
    let said = ["102 stages with changes, which take 510 B", "`hardpan clean --stages`"];
    fixture.attempt_run("--adopt", "echo more > .envrc; touch ~/note").expect(123, &said);
    assert_eq!(fixture.sh(&format!("ls {stages} | wc -l")), "103\n");
    fixture.attempt("hardpan adopt --name run-2026-11-20").expect(0, &["adopted 1 change"]);
    fixture
        .attempt("run --name mine touch kept; hardpan clean --stages")
        .expect(0, &["102 stages"]);
    assert_eq!(fixture.sh(&format!("ls {stages}")), "mine\n");
}

#[test]
fn a_change_outlasts_its_live_folder_being_away() {
    for fixture in each_staging() {
        for meanwhile in ["run true", "run touch other", "hardpan adopt || :"] {
            fixture.sh("hardpan discard; rm -rf d; mkdir -p d/deep; touch d/gone d/deep/gone; echo old > d/edited");
            fixture.run("rm -r d/gone d/deep; echo new > d/edited");
            fixture.sh(&format!("mv d ../away; {meanwhile}; mv ../away d; hardpan adopt"));
            assert_eq!(fixture.sh("ls d; cat d/edited"), "edited\nnew\n", "{meanwhile}");
        }
    }
}

#[test]
fn an_old_stage_outlasts_a_clean_while_its_workspace_is_away() {
    let fixture = ordinary();
    fixture.sh("mkdir ../other; cd ../other; run touch work
        touch -d '31 days ago' ~/.local/state/hardpan/workspaces/*/stages/default/manifest");
    let clean = |flag| {
        format!(
            "mv ../other ../away; hardpan clean {flag} >&2; mv ../away ../other; cd ../other; hardpan status"
        )
    };
    assert_eq!(fixture.sh(&clean("--all")), " A work\n");
    assert_eq!(fixture.sh(&clean("--stages")), "");
}

#[test]
fn a_deletion_is_kept_if_its_folder_is_away_when_the_run_ends() {
    for fixture in each_user() {
        fixture.sh("mkdir d; touch d/gone d/stays");
        let paused = fixture.pause_run("", "rm d/gone", "");
        fixture.sh("mv d ../away");
        paused.resume().expect(0, &[]);
        assert_eq!(fixture.sh("mv ../away d; hardpan adopt --force >&2; ls d"), "stays\n");
    }
}

#[test]
fn staged_commits_outlast_their_repository_being_away() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.run("git commit -q --allow-empty -m staged");
        fixture.sh("mv .git ../away; run touch other; mv ../away .git; hardpan adopt");
        assert_eq!(fixture.sh("git fsck; git log --format=%s"), "staged\nfirst\n");
    }
}
