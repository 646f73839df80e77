//! The envelope's keys and `run`'s flags do what they say.

use serde_json::json;

use crate::fixture::{each_staging, each_user};

#[test]
fn each_kind_of_grant_sends_writes_where_it_says() {
    for fixture in each_staging() {
        fixture.sh(r#"mkdir -p ../library ~/.myapp out; echo shared > ../library/file; cat > ../grants.toml <<'END'
[files]
read = ["../library"]
stage = ["~/.myapp"]
write = ["out"]
cache = ["~/.cache/tool"]
[env]
pass = ["PASSED_*"]
set = { SET = "by file" }
END"#);
        let script = "cat ../library/file; echo $PASSED_ON $SET $FLAG $HARDPAN; touch ~/.myapp/staged out/live ~/.cache/tool/cached";
        let output = fixture.sh(&format!(
            "PASSED_ON=passed run --envelope ../grants.toml --env FLAG=flag sh -ec '{script}'"
        ));
        assert_eq!(output, "shared\npassed by file flag 1\n");
        assert_eq!(fixture.status(), ["A ~/.myapp/staged"]);
        assert_eq!(
            [
                fixture.has("out/live"),
                fixture.has("../../.myapp/staged"),
                fixture.has("../../.cache/tool")
            ],
            [true, false, false]
        );
        assert_eq!(
            fixture
                .sh("run --envelope ../grants.toml ls ~/.cache/tool ~/.myapp | grep -v : | xargs"),
            "cached staged\n"
        );
        assert_eq!(fixture.sh("run true; hardpan adopt >/dev/null; ls ~/.myapp"), "staged\n");
    }
}

#[test]
fn deny_write_is_checked_again_at_adoption() {
    for fixture in each_staging() {
        fixture.sh("printf '[files]\\ndeny_write = [\"*.sql\"]' > ../rules.toml");
        fixture
            .attempt_run("--envelope ../rules.toml --report ../report", "touch new.sql other")
            .expect(0, &["2 changes staged, 1 denied"]);
        assert_eq!(fixture.json("cat ../report")["denials"][0]["path"], "new.sql");
        fixture.attempt("hardpan adopt").expect(0, &["adopted 1 change", "rules.toml:2"]);
        fixture.attempt("hardpan adopt --force new.sql").expect(3, &["denied new.sql"]);
        assert_eq!([fixture.has("other"), fixture.has("new.sql")], [true, false]);
    }
}

#[test]
fn named_stages_are_apart_and_the_next_run_sees_its_own() {
    for fixture in each_staging() {
        fixture
            .attempt_run("--name one", "echo 1 > file")
            .expect(0, &["Review: hardpan diff --name one"]);
        assert_eq!(fixture.sh("run ls; run --rm ls; run --name one cat file"), "1\n");
        assert_eq!(fixture.sh("hardpan status --all"), "one   1 change staged; 2 B; just now\n");
        fixture.attempt("hardpan adopt --name two").expect(2, &["no stage `two`"]);
        assert_eq!(fixture.sh("hardpan adopt --name one >/dev/null; cat file"), "1\n");
    }
}

#[test]
fn adopting_runs_can_go_at_once_and_adopt_whatever_their_status() {
    for fixture in each_staging() {
        fixture.sh("echo /built > .gitignore; for n in 1 2 3 4 5 6; do run --adopt sh -c \"mkdir -p built; echo $n > built/$n\" || touch ../failed & run --rm touch no || touch ../failed & done; wait; test ! -e ../failed");
        assert_eq!(
            fixture.sh("cat built/* | xargs; ls; hardpan status --all"),
            "1 2 3 4 5 6\nbuilt\n"
        );
        fixture.attempt_run("--adopt", "touch failed; exit 9").expect(9, &["adopted 1 change"]);
        assert!(fixture.has("failed"));
    }
}

#[test]
fn an_adopting_run_leaves_conflicts_in_a_stage_of_its_own() {
    for fixture in each_staging() {
        fixture.sh("echo old > file");
        let paused = fixture.pause_run("--adopt", "echo staged > file; touch other", "");
        fixture.sh("echo live > file");
        paused.resume().expect(123, &["adopted 1 change", "conflict in file", "--name run-"]);
        assert_eq!(
            fixture.sh("cat file; ls other; hardpan status --all | cut -c1-4"),
            "live\nother\nrun-\n"
        );
    }
}

#[test]
fn the_report_has_the_outcome_and_this_runs_census() {
    for fixture in each_staging() {
        fixture.sh("echo same > same; echo old > gone");
        fixture.run("touch earlier");
        for flags in ["--rm", ""] {
            fixture
                .attempt_run(
                    &format!("{flags} --report ../report"),
                    "echo same > same; rm gone; mkdir new; exit 3",
                )
                .expect(3, &[]);
            let report = fixture.json("cat ../report");
            assert_eq!(report["outcome"], json!({ "end": "exited", "code": 3 }));
            let census = json!([
                { "path": "gone", "action": "deleted", "kind": null },
                { "path": "new", "action": "created", "kind": "folder" },
                { "path": "same", "action": "written", "kind": "file" },
            ]);
            assert_eq!(report["census"], census);
        }
        fixture.attempt_run("--report ../report --read missing", "").expect(125, &[]);
        assert_eq!(fixture.json("cat ../report")["outcome"]["end"], "refused");
    }
}

#[test]
fn a_copy_is_chosen_where_an_overlay_cannot_work() {
    let staging = "hardpan run --report ../report sh -c 'echo new > below/file'; grep -o '\\\"staging\\\":\\\"[a-z]*' ../report
        cat below/file; hardpan adopt >/dev/null; cat below/file";
    for fixture in each_user() {
        fixture.sh("mkdir below ../state");
        for mount in [
            "mount -t tmpfs none below",
            "mount -t ramfs none ../state; export XDG_STATE_HOME=$HOME/src/state",
        ] {
            let output = fixture
                .sh(&format!("unshare -Urm sh -ec \"{mount}; echo old > below/file; {staging}\""));
            assert_eq!(output, "\"staging\":\"copy\nold\nnew\n", "{mount}");
        }
    }
}

/// Only root can give a file to a group that it is not in. A user needs a secondary group.
#[test]
fn files_of_another_group_can_be_written_and_keep_their_group() {
    let fixture = crate::fixture::own_user();
    let group = fixture.sh("if [ $(id -u) = 0 ]; then echo 54322; else id -G | xargs -n 1 | grep -vx $(id -g) | head -n 1; fi");
    if group.is_empty() {
        crate::fixture::report_skipped("a file of another group, for a user who is in only one");
        return;
    }
    fixture.sh(&format!("echo old > file; chgrp {} file", group.trim()));
    fixture
        .attempt("hardpan run --staging overlay sh -c 'echo new > file'")
        .expect(2, &["Value too large"]);
    assert_eq!(fixture.sh("hardpan run sh -c 'echo new > file'; hardpan adopt >/dev/null; cat file; stat -c %g file"), format!("new\n{group}"));
}

#[test]
fn a_command_that_has_run_is_never_reported_as_refused() {
    let fixture = crate::fixture::ordinary();
    let paused = fixture.pause_run("", "touch made", "");
    fixture.write("hardpan.toml", "[half");
    paused.resume().expect(0, &["1 change staged"]);
    fixture.sh("rm hardpan.toml");
    fixture
        .attempt("hardpan run --report /dev/full true")
        .expect(123, &["cannot write the report"]);
    let failing =
        "strace -o /dev/null -e inject=renameat2:error=EIO hardpan run --json --adopt touch other";
    fixture.attempt(failing).expect(123, &["after the command had run", r#""end":"error""#]);
}
