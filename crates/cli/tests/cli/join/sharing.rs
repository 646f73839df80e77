//! What a joined command shares with its run, and what it reports.

use super::{FLOORS, Sleeper, Started, each_run};
use crate::fixture::{each_staging, each_user, ordinary};

const LIST_SOCKETS: &str = "find ~/.local/state/hardpan/workspaces -maxdepth 3 -type s";

#[test]
fn commands_share_files_and_tmp_and_their_writes_are_staged() {
    let staged_each_way = each_staging().map(|fixture| Started::new(fixture, ""));
    for run in staged_each_way.chain(each_run()) {
        run.exec("echo one > file; echo two > ${TMPDIR:-/tmp}/note; echo three > ~/.note");
        assert_eq!(run.exec("cat file ${TMPDIR:-/tmp}/note ~/.note"), "one\ntwo\nthree\n");
        assert!(!run.has("file"));
        run.attempt("hardpan stop").expect(0, &["1 change staged"]);
        run.sh("hardpan adopt");
        assert_eq!(run.read("file"), "one\n");
    }
}

#[test]
fn a_command_joins_a_run_that_has_its_own() {
    // With `--explain`, and without namespaces, pid 1 is not confined as its command is.
    for flags in [FLOORS[0], FLOORS[1], "--explain"] {
        for fixture in each_user() {
            fixture.sh("mkdir lower; touch lower/file");
            let first = fixture.pause_run(flags, "echo $$ > pid", "cat answer");
            fixture.exec("kill -0 $(cat pid); echo joined > answer");
            // An overlay can do this only with the help of pid 1.
            fixture.exec("python3 -c 'import os; os.rename(\"lower\", \"moved\")'");
            let ended = first.resume().expect(0, &["joined"]);
            assert!(!ended.stderr.contains("background"), "{ended:#?}");
        }
    }
}

#[test]
fn an_adopting_run_is_joined_by_its_own_name_and_a_dropping_run_has_no_socket() {
    let fixture = ordinary();
    let dropping = fixture.pause_run("--rm", "", "");
    assert_eq!(fixture.sh(LIST_SOCKETS), "");
    dropping.resume().expect(0, &[]);

    let adopting = fixture.pause_run("--adopt", "", "");
    let stages = fixture.json("hardpan status --all --json");
    let name = stages["stages"][0]["name"].as_str().unwrap();
    fixture.sh(&format!("hardpan exec --name {name} touch joined"));
    adopting.resume().expect(0, &["adopted"]);
    assert!(fixture.has("joined"));
    assert_eq!(fixture.sh(LIST_SOCKETS), "");
}

#[test]
fn a_process_that_is_left_behind_lives_on_and_can_be_signalled() {
    for run in each_run() {
        let sleeper = Sleeper::new();
        // It holds the output open, and prints more than a pipe holds once `exec` has gone.
        run.exec(&format!(
            "mkfifo go printed
            (read line < go; seq 100000; seq 100000 >&2; echo > printed; exec {}) & echo $! > pid",
            sleeper.command()
        ));
        run.exec("echo > go; timeout 60 cat printed");
        sleeper.wait_for(1);
        run.exec("kill $(cat pid)");
        sleeper.wait_for(0);
    }
}

#[test]
fn commands_share_the_runs_network_and_not_the_hosts() {
    let run = Started::new(ordinary(), "");
    let outside = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("(\"127.0.0.1\", {})", outside.local_addr().unwrap().port());
    let connect = format!("python3 -c 'import socket; socket.create_connection({address})'");
    run.sh(&connect);
    run.exec(&format!("fails {connect}"));

    let listen = format!("s = socket.create_server({address}); os.fork() or s.accept()");
    run.exec(&format!("python3 -c 'import os, socket; {listen}'"));
    run.exec(&connect);
}

#[test]
fn a_command_starts_in_the_callers_folder_and_is_the_shell_by_default() {
    for floor in FLOORS {
        let run = Started::by(
            ordinary().with_repository(),
            &format!("SHELL=/bin/bash hardpan start --json {floor}"),
        );
        assert_eq!(run.sh("cd src; hardpan exec cat one"), "one\n");
        assert!(run.sh("cd src; hardpan exec printenv PWD").ends_with("/project/src\n"));
        assert_eq!(run.sh("echo 'echo $0' | hardpan exec"), "/bin/bash\n");

        run.exec("rm -r src");
        run.attempt("cd src; hardpan exec true").expect(125, &["cannot enter"]);
    }
}

#[test]
fn many_commands_run_at_once_and_a_stalled_client_holds_up_none() {
    for run in each_run() {
        let stalled = run.pause_exec("echo paused; yes");
        // Each waits for all of the others, so they can only end if they run together.
        run.sh("hardpan exec mkdir here
            seq 24 | timeout 60 xargs -P 24 -I N hardpan exec sh -c \
                'touch here/N; until set -- here/*; test $# = 24; do sleep 0.05; done'");
        stalled.kill();
    }
}

#[test]
fn exit_codes_are_those_of_run() {
    for run in each_run() {
        run.attempt_exec("", "exit 42").expect(42, &[]);
        run.attempt_exec("", "kill -USR1 $$").expect(138, &[]);
        run.attempt("hardpan exec no-such-program").expect(127, &["cannot find no-such-program"]);
        run.attempt("hardpan exec touch plain; hardpan exec ./plain")
            .expect(126, &["cannot execute"]);
        run.attempt("hardpan exec --name other true")
            .expect(125, &["no sandbox is running on the stage `other`", "start --name other"]);
        run.attempt("hardpan exec --name ../switch true").expect(125, &["cannot name a stage"]);
        run.attempt("hardpan exec --no-such-flag").expect(125, &[]);
    }
}

#[test]
fn a_megabyte_of_arguments_arrives() {
    let run = Started::new(ordinary(), "");
    let script = "w=$(head -c 100000 /dev/zero | tr '\\0' '\\377')
        hardpan exec sh -c 'printf %s \"$@\" | wc -c' - $w $w $w $w $w $w $w $w $w $w $w";
    assert_eq!(run.sh(script), "1100000\n");
}

#[test]
fn each_command_has_receipts_that_name_its_run() {
    let fixture = ordinary();
    fixture.sh("hardpan run true");
    let run = Started::new(fixture, "");
    let report = run.json("fails hardpan exec --json sh -c 'exit 3' 2>&1");
    let expected = r#"{"during":3,"exit_code":3,"outcome":{"code":3,"end":"exited"},"receipt":4,"stage":"default"}"#;
    assert_eq!(report.to_string(), expected);
    run.attempt("hardpan exec --json no-such-program").expect(127, &[r#""end":"refused""#]);
    let stopped = run.json("hardpan stop --json");
    let expected = r#"{"adopted":0,"changes":0,"detected":[],"outcome":{"end":"stopped"},"receipt":3,"stage":"default"}"#;
    assert_eq!(stopped.to_string(), expected);

    let [_, _, start, intent, outcome, _, failure, end] = &run.receipts()[..] else { panic!() };
    assert_eq!(start["asked"]["start"], true);
    assert_eq!(intent["kind"], "exec");
    assert_eq!(intent["during"], 3);
    assert_eq!(intent["envelope"], start["envelope"]);
    assert_eq!(intent["asked"]["command"][2], "exit 3");
    assert_eq!(outcome["of"], 4);
    assert_eq!(outcome["during"], 3);
    assert_eq!(outcome["outcome"]["code"], 3);
    assert_eq!(failure["outcome"]["end"], "error");
    assert_eq!(end["of"], 3);
    assert_eq!(end["outcome"]["end"], "stopped");
    run.sh("hardpan receipts verify");
}

#[test]
fn a_command_that_can_have_no_receipt_does_not_start() {
    let run = Started::new(ordinary(), "");
    let log = "~/.local/state/hardpan/receipts/current.jsonl";
    run.attempt(&format!("chmod 400 {log}; hardpan exec touch file")).expect(125, &["receipt"]);
    run.sh(&format!("chmod 600 {log}; hardpan exec test ! -e file"));
}
