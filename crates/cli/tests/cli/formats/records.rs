//! Receipts, trust, rates, a switch and a part's state.

use super::restored;

#[test]
fn the_chain_of_receipts_verifies_and_goes_on() {
    let fixture = restored("records");
    let before = fixture.json("hardpan receipts verify --json");
    let lines = fixture.sh("wc -l < ~/.local/state/hardpan/receipts/current.jsonl");
    let count: u64 = lines.trim().parse().unwrap();
    assert!(count >= 4);
    assert_eq!(before["receipts"], count);

    fixture.sh("hardpan resume");
    let head = before["head"].as_str().unwrap();
    let after = fixture.json(&format!("hardpan receipts verify --json --head {head}"));
    assert_eq!(after["intact"], true);
    assert!(after["receipts"].as_u64().unwrap() > count);
}

#[test]
fn the_switch_the_rate_the_trust_and_a_parts_state_still_hold() {
    let fixture = restored("records");
    let rule = || fixture.attempt("hardpan call t --state s --json").expect_json(3)["rule"].clone();
    fixture.attempt("run true").expect(125, &["for the night"]);
    fixture.sh("hardpan resume; run true");
    assert_eq!(rule(), "tools.t.max_calls");

    fixture.write("p.js", "return parts.learn('a')");
    assert_eq!(fixture.sh("hardpan part run p.js"), "7\n");

    assert_eq!(fixture.json("hardpan audit --json || :")["needs_trust"], false);
    fixture.sh("rm -r ~/.local/state/hardpan/trust");
    assert_eq!(fixture.json("hardpan audit --json || :")["needs_trust"], true);
}
