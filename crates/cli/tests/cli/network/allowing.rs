//! `allow`, the denials that `status` lists, and `run --ask`.

use serde_json::json;

use crate::fixture::{Terminal, each_user, ordinary};

const START: &str = "hardpan start; trap 'hardpan stop' EXIT";

#[test]
fn a_denied_host_is_listed_and_can_be_allowed_with_no_restart() {
    for fixture in each_user() {
        let (ended, _) = fixture.in_lab(&format!(
            "{START}; get() {{ hardpan exec -- curl -sS4 http://$1/page; }}
            hardpan allow localhost:8080; get localhost:8080; fails hardpan exec curl -sS http://localhost:8081
            fails hardpan exec curl -sS http://api.test; hardpan status
            hardpan allow api.test; fails hardpan exec curl -sS http://api.test; hardpan status
            hardpan allow 127.0.0.9; get api.test; hardpan status --json > ../status
            hardpan allow api.test:7000; hardpan allow 127.0.0.9:7000; hardpan exec python3 raw.py api.test
            hardpan allow 192.0.2.1:81; hardpan exec python3 -c 'import socket; socket.socket().bind((\"192.0.2.1\", 8082))'"
        ));
        let ended = ended.expect(
            0,
            &[
                "to allow it: hardpan allow api.test\n",
                "to allow it: hardpan allow 127.0.0.9",
                "banner",
            ],
        );
        assert_eq!(ended.stdout.matches("served").count(), 2);
        let denial = &fixture.json("cat ../status")["denials"][0];
        assert_eq!(
            json!([denial["host"], denial["rule"], denial["allowed_since"]]),
            json!(["api.test", "network.allow", true])
        );

        let receipts = fixture.receipts();
        let first = receipts.iter().find(|receipt| receipt["kind"] == "allow").unwrap();
        assert_eq!(first["asked"]["host"], "localhost:8080");
        assert!(!fixture.has("hardpan.toml"));
    }
}

#[test]
fn taking_a_host_back_closes_its_connections_whatever_allowed_it() {
    let fixture = ordinary();
    fixture.envelope("[network]\nallow = ['127.0.0.9:7000']");
    fixture.write("hold.py", "import socket; s = socket.create_connection(('127.0.0.9', 7000)); print(s.recv(9), flush=True); s.recv(9)");
    let (ended, _) = fixture.in_lab(&format!(
        "{START}; for round in listed allowed; do
            hardpan exec python3 hold.py | {{ read banner; hardpan allow --revoke 127.0.0.9; }}
            fails hardpan exec python3 raw.py 127.0.0.9; hardpan allow 127.0.0.9:7000
        done"
    ));
    let ended = ended.expect(0, &["ConnectionResetError"]);
    assert_eq!(ended.stdout.matches("closed 1 connection").count(), 2, "{}", ended.stdout);
}

#[test]
fn deny_wins_and_a_run_cannot_allow_itself_anything() {
    let fixture = ordinary();
    fixture.envelope("[network]\ndeny = ['api.test']");
    let (ended, visits) = fixture.in_lab(&format!(
        "{START}; hardpan allow api.test || echo exit $?; hardpan allow '*.test'; hardpan allow 127.0.0.9
        fails hardpan exec curl -sS http://api.test/page; hardpan exec curl -sS http://a.api.test/page
        fails hardpan exec hardpan allow --save localhost:8080; fails hardpan exec curl -sS http://localhost:8080/page
        hardpan allow https://a.example || echo exit $?"
    ));
    ended.expect(
        0,
        &["api.test is denied by `api.test`", "exit 3", "inside a run", "with no scheme", "exit 2"],
    );
    assert_eq!(visits, "web 127.0.0.9 a.api.test /page\n");
    fixture
        .attempt("hardpan allow a.example")
        .expect(2, &["no sandbox is running on the stage", "--save"]);
    fixture.attempt("hardpan allow --save api.test").expect(3, &["is denied"]);
}

#[test]
fn a_saved_host_is_trusted_and_nothing_else_becomes_so() {
    let fixture = ordinary();
    assert_eq!(fixture.json("hardpan allow --save --json a.example")["needs_trust"], false);
    fixture.sh("run true; hardpan why a.example:443");

    fixture.sh("echo 'publish = [3000]' >> hardpan.toml");
    fixture
        .attempt("hardpan allow --save b.example")
        .expect(0, &["added b.example to hardpan.toml", "not trusted yet"]);
    fixture.attempt("run true").expect(125, &["has changed since it was trusted"]);
    fixture.sh("hardpan allow --save --revoke b.example; fails grep b.example hardpan.toml");
}

#[test]
fn with_ask_a_connection_waits_for_the_answer() {
    let fixture = ordinary();
    fixture.envelope("[network]\nallow = ['127.0.0.9', '127.0.0.10']\ndeny = ['denied.test']");
    let (ended, visits) = fixture.in_lab(
        "hardpan run --ask -- curl -sS http://denied.test http://api.test/page http://other.test/page 2>&1 | {
            read denied; read question; echo $question; hardpan status --json > ../status; hardpan status; hardpan allow api.test
            grep -m1 'waits 1m for other.test'; hardpan allow --revoke other.test; cat; }
        fails hardpan run --ask=100ms -- curl -sS http://other.test/page http://other.test/again http://a.api.test:7000",
    );
    let ended = ended.expect(
        0,
        &[
            "the run waits 1m for api.test. To allow it, in another terminal: hardpan allow api.test",
            " s more for api.test: hardpan allow api.test",
            "has taken `other.test` back",
            "a.api.test is not an allowed host",
        ],
    );
    assert_eq!(ended.stderr.matches("waits 100ms").count(), 1, "it asks once: {}", ended.stderr);
    assert_eq!(visits, "web 127.0.0.9 api.test /page\n");
    assert_eq!(fixture.json("cat ../status")["waiting"][0]["host"], "api.test");
    fixture.attempt("run --rm --ask true").expect(125, &["cannot ask"]);
}

#[test]
fn a_question_is_a_line_for_a_plain_command_and_leaves_a_drawn_screen_alone() {
    let fixture = ordinary();
    let mut terminal = Terminal::open(&fixture);
    let ask = "hardpan run --ask -- sh -c '$0; printf drawn; curl -s http://a.invalid'";
    for (setup, alert) in [
        ("true", "hardpan: the run waits 1m for a.invalid"),
        ("stty raw", "\x07\x1b]9;hardpan: the run waits"),
    ] {
        terminal.send(&format!("{ask} '{setup}'\n")).see(&format!("drawn{alert}"));
        fixture.sh("hardpan allow --revoke a.invalid");
        terminal.prompt();
    }
}
