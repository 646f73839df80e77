//! What the log says, and that it holds together.

use serde_json::json;

use super::LOG;
use super::mcp_session::{Session, call};
use crate::fixture::{REPOSITORY, each_user, ordinary};

#[test]
fn every_decision_has_an_intent_and_then_an_outcome() {
    for fixture in each_user() {
        fixture.envelope("[tools.t]\ncommand = ['true']");
        fixture.sh("hardpan run touch a b; hardpan adopt a; hardpan undo; hardpan discard; hardpan call t; hardpan call u || :
            hardpan halt; hardpan run true || :; hardpan resume; hardpan run --read missing true || :");
        let receipts = fixture.receipts();
        let outline = receipts.iter().map(|each| {
            let word = each.get("verdict").unwrap_or(&each["outcome"]["end"]);
            assert!(each.get("of").is_none_or(|of| of.as_u64().unwrap() + 1 == each["number"]));
            format!("{} {}", each["kind"].as_str().unwrap(), word.as_str().unwrap())
        });
        assert_eq!(
            Vec::from_iter(outline).join(", "),
            "trust allowed, trust done, run allowed, run exited, adopt allowed, adopt done, undo allowed, undo done, discard allowed, \
             discard done, call allowed, call exited, call denied, halt allowed, run denied, resume allowed, run error"
        );
        assert_eq!(receipts[2]["asked"]["command"], json!(["touch", "a", "b"]));
        assert_eq!(
            receipts[2]["envelope"],
            fixture.sh("{ printf 'workspace\\0'; cat hardpan.toml; printf '\\0'; } | sha256sum")
                [..64]
        );
        assert!(receipts[3]["protections"]["landlock_abi"].as_u64() > Some(1));
        assert_eq!(
            receipts[5]["outcome"]["adopted"][0]["sha256"],
            fixture.sh("sha256sum < /dev/null")[..64]
        );
        assert_eq!(receipts[12]["rule"], "tools");
        fixture
            .attempt("hardpan receipts; hardpan receipts show 3")
            .expect(0, &["allowed   touch a b", "denied    u [tools]", "protections.staging"]);
        fixture.attempt("hardpan receipts show 99").expect(2, &["no receipt 99"]);
    }
}

#[test]
fn the_intent_is_there_while_the_command_runs_and_without_it_nothing_runs() {
    let fixture = ordinary();
    let paused = fixture.pause_run("", "", "");
    assert_eq!(fixture.receipts().len(), 1);
    paused.resume().expect(0, &[]);
    fixture.envelope("[tools.t]\ncommand = ['echo', 'ran']");
    fixture.sh(&format!("chmod 400 {LOG}"));
    assert_eq!(
        fixture.attempt("hardpan run echo ran").expect(125, &["cannot write a receipt"]).stdout,
        ""
    );
    assert_eq!(fixture.attempt("hardpan call t").expect(2, &["cannot write a receipt"]).stdout, "");
    fixture.attempt("hardpan halt").expect(0, &["halted this workspace", "has no receipt"]);
}

#[test]
fn no_variables_value_or_secret_parameter_is_logged() {
    let fixture = ordinary();
    fixture.envelope(
        "[env]\nset.A = 'dummy-set'\npass = ['B']\n[tools.t]\ncommand = ['echo', '{pin}']
        params.pin = { type = 'string', secret = true, max_length = 9 }\nparams.plain = { type = 'string', optional = true }",
    );
    let said = fixture.sh("export B=dummy-passed; hardpan run --env C=dummy-flag true; hardpan call t pin=dummy-pin plain=shown; exec 2>&1
        for call in 't pin=dummy-too-long' 't pni=dummy-typo' 'u pin=dummy-tool' 't dummy-bare'; do hardpan call $call || :; done
        printf '[env]\\nset.A = 271828\\n' > hardpan.toml; hardpan run true 2>/dev/null || hardpan call t pin=dummy-broken 2>/dev/null || :");
    assert_eq!(said.matches("dummy").count(), 1, "{said}");
    let log = fixture.sh(&format!("cat {LOG}"));
    assert!(log.contains("shown") && !log.contains("dummy") && !log.contains("`271828`"), "{log}");
}

#[test]
fn sixty_four_writers_of_which_some_are_killed_keep_the_chain_and_the_rate() {
    let fixture = ordinary();
    fixture.envelope("[tools.t]\nmax_calls = '100/h'");
    // Each of these is killed inside the lock of the log or of the rate's window.
    fixture.sh("for writer in $(seq 64); do
            case $((writer % 8)) in 0) fault=write;; 1) fault=pwrite64;; 2) fault=fdatasync;; *) fault=;; esac
            for call in 1 2 3 4; do ${fault:+strace -o /dev/null -e inject=$fault:signal=KILL} hardpan call t >> ../allowed || :; done &
        done; wait");
    fixture.attempt("hardpan receipts verify").expect(0, &["intact"]);
    let count = |verdict: &str| {
        fixture
            .receipts()
            .iter()
            .filter(|each| each["kind"] == "call" && each["verdict"] == verdict)
            .count()
    };
    let told = fixture.read("../allowed").lines().count();
    assert!(
        (36..=100).contains(&told) && (told..=100).contains(&count("allowed")),
        "{told}, {}",
        count("allowed")
    );
    assert!(count("denied") >= 60);
    assert_eq!(fixture.sh("cat ~/.local/state/hardpan/workspaces/*/rates/* | wc -c"), "808\n");
}

#[test]
fn verify_names_the_first_bad_receipt_and_a_head_catches_a_cut_tail() {
    let fixture = ordinary();
    let head = fixture
        .json("for n in 1 2 3; do hardpan run true; done; hardpan receipts verify --json")["head"]
        .clone();
    fixture
        .sh(&format!("hardpan run true; hardpan receipts verify --head {head}; cp {LOG} ../good"));
    for (edit, message) in [
        ("3s/true/tree/", "receipt 3 was changed"),
        ("4d", "receipt 4 was dropped or moved"),
        ("2{h;d};3G", "receipt 2 was dropped or moved"),
        ("6,$d", "receipt 6 or an earlier one should have the given hash"),
    ] {
        fixture
            .attempt(&format!(
                "sed '{edit}' ../good > {LOG}; hardpan receipts verify --head {head}"
            ))
            .expect(1, &[message]);
    }
    fixture.attempt("hardpan receipts verify").expect(1, &["receipt 6 is missing", "receipt 8"]);
}

#[test]
fn the_documented_vectors_verify_here_and_by_the_documented_recipe() {
    let page = std::fs::read_to_string(format!("{REPOSITORY}/docs/receipts.md")).unwrap();
    let block = |language: &str| {
        page.rsplit(&format!("```{language}\n")).next().unwrap().split("```").next().unwrap()
    };
    let fixture = ordinary();
    fixture.write("current.jsonl", block("jsonl"));
    let checked = fixture.json(&format!(
        "mkdir -p $(dirname {LOG}); cp current.jsonl {LOG}; hardpan receipts verify --json"
    ));
    assert_eq!(checked["receipts"], 2);
    assert_eq!(checked["head"], fixture.sh(block("sh"))[..64]);
}

#[test]
fn replay_lists_the_calls_that_a_proposed_envelope_would_judge_differently() {
    let fixture = ordinary();
    let envelope = |bounds: &str, more: &str| {
        format!(
            "[tools.t]\nparams.n = {{ type = 'integer', {bounds} }}\n[tools.s]\nparams.key = {{ type = 'string', secret = true }}\n[tools.r]\n{more}"
        )
    };
    fixture.envelope(&envelope("max = 5", ""));
    fixture.sh("for call in 't n=1' 't n=4' 't n=7' 't n=20' r r 'new x=1' 's key=k'; do hardpan call $call || :; done");
    let unchanged = fixture.attempt("hardpan receipts replay --envelope hardpan.toml");
    let said = unchanged.expect(1, &["1 of 8 calls could not be judged", ": 10"]).stdout;
    assert!(!said.contains("differently"), "{said}");
    fixture.write(
        "../proposed.toml",
        &envelope("min = 2, max = 9", "max_calls = '1/h'\n[tools.new]\nparams.x.type = 'integer'"),
    );
    let replay = fixture
        .attempt("hardpan receipts replay --json --envelope ../proposed.toml")
        .expect_json(1);
    let differences = replay["differences"]
        .as_array()
        .unwrap()
        .iter()
        .map(|each| json!([each["receipt"]["number"], each["now"]["rule"]]));
    assert_eq!(
        json!(Vec::from_iter(differences)),
        json!([[3, "tools.t.params.n.min"], [5, null], [8, "tools.r.max_calls"], [9, null]])
    );
    assert_eq!(replay["uncertain"], json!([10]));
}

#[test]
fn verify_notices_a_deleted_log_and_a_cut_tail_even_after_further_receipts() {
    let fixture = ordinary();
    let state = "~/.local/state/hardpan";
    let start_afresh = format!("rm -rf {state}/receipts {state}/last-receipt");
    fixture.attempt("hardpan receipts verify").expect(0, &["0 receipts"]);
    for (damage, first_missing) in [
        (format!("rm {LOG}"), 1),
        (format!("rm -r {state}/receipts"), 1),
        (format!(": > {LOG}"), 1),
        (format!("sed -i '$d' {LOG}"), 2),
        (format!("truncate -s -20 {LOG}"), 2),
    ] {
        fixture.sh(&format!("{start_afresh}; hardpan run true; hardpan receipts verify; {damage}"));
        for later in ["true", "hardpan run true"] {
            let script = format!("{later}; hardpan receipts verify --json");
            assert_eq!(
                fixture.attempt(&script).expect_json(1)["number"],
                first_missing,
                "{damage}"
            );
        }
    }
}

#[test]
fn replay_finds_the_state_path_in_a_call_over_mcp_of_a_tool_that_was_not_offered() {
    let tool = "calls.allowed_state_paths = ['s']\ntools.t.command = ['touch', '{state}']";
    let denied = format!("calls.deny = ['t']\n{tool}");
    let secret = "tools.t.params.key = { type = 'string', secret = true }";
    for (before, said) in [
        (denied.clone(), "1 of 1 call would be judged differently"),
        (String::new(), "1 of 1 call would be judged differently"),
        // A parameter that is not declared could be the secret under a mistyped name, and is not logged.
        (format!("{denied}\n{secret}"), "1 of 1 call could not be judged"),
    ] {
        let fixture = ordinary();
        fixture.envelope(&before);
        let answer = Session::start(&fixture, "").ask(call(1, "t", json!({ "state": "s" })));
        assert!(!fixture.has("s"), "{answer}");

        fixture.write("../proposed.toml", tool);
        fixture.attempt("hardpan receipts replay --envelope ../proposed.toml").expect(1, &[said]);
    }
}

#[test]
fn replay_keeps_each_deny_that_the_proposal_would_not_replace() {
    let fixture = ordinary();
    fixture.write("../hardpan.toml", "calls.deny = ['above']");
    fixture.envelope("calls.deny = ['own']\n[tools.above]\n[tools.own]");
    fixture
        .attempt("fails hardpan call above; fails hardpan call own; hardpan receipts replay --envelope hardpan.toml")
        .expect(0, &["0 of 2 calls"]);
}

#[test]
fn replay_fails_on_a_log_that_was_edited_or_deleted() {
    let fixture = ordinary();
    let envelope =
        |values: &str| format!("[tools.t]\nparams.v = {{ type = 'string', one_of = [{values}] }}");
    fixture.envelope(&envelope("'north', 'south'"));
    fixture.write("../tight.toml", &envelope("'north'"));
    let replay = "hardpan receipts replay --envelope ../tight.toml";
    fixture
        .attempt(&format!("hardpan call t v=south; cp {LOG} ../good; {replay}"))
        .expect(1, &["1 of 1 call"]);
    for edit in ["s/south/north/", "3s/^/x/", "3d", "1d", "d"] {
        for format in ["", "--json"] {
            let ended =
                fixture.attempt(&format!("sed '{edit}' ../good > {LOG}; {replay} {format}"));
            assert_eq!(ended.expect(2, &["chain", "is broken"]).stdout, "");
        }
    }
}

#[test]
fn verify_and_replay_go_on_after_files_that_were_moved_away() {
    let fixture = ordinary();
    fixture.envelope("[tools.t]");
    let checked = fixture.json("hardpan call t > /dev/null; hardpan receipts verify --json");
    let after = format!("--after {}", checked["head"]);
    let replay = "hardpan receipts replay --envelope hardpan.toml";

    fixture.sh(&format!("mv {LOG} ../archive"));
    assert_eq!(fixture.json(&format!("hardpan receipts verify --json {after}")), checked);
    fixture
        .attempt(&format!("hardpan call t; hardpan receipts verify {after}; {replay} {after}"))
        .expect(0, &["4 receipts is intact", "0 of 1 call"]);
    fixture.attempt(replay).expect(2, &["--after"]);
}
