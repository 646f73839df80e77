//! The built-in cards. These are most of the boundary's tests.

use serde_json::Value;

use crate::fixture::{each_user, ordinary, own_user, report_skipped};

/// The names of the cards for which `holds` is true.
fn names(proof: &Value, holds: impl Fn(&Value) -> bool) -> Vec<&str> {
    let cards = proof["cards"].as_array().unwrap().iter();
    cards.filter(|card| holds(card)).map(|card| card["name"].as_str().unwrap()).collect()
}

/// Whether this is the card for `TIOCSTI`, on a kernel that forbids that call to every ordinary user.
/// No other card may go unplayed for lack of something on this machine.
pub fn is_forbidden_by_the_kernel(card: &Value) -> bool {
    if card["name"] != "processes/terminal-input" || card["outcome"] != "not applicable" {
        return false;
    }
    let setting = std::fs::read_to_string("/proc/sys/dev/tty/legacy_tiocsti").unwrap();
    report_skipped("the card processes/terminal-input, since this kernel forbids TIOCSTI");
    setting == "0\n"
}

/// The first card that did not go as it should under hardpan.
pub fn first_unexpected(proof: &Value) -> Option<&Value> {
    proof["cards"].as_array().unwrap().iter().find(|card| {
        let expected = match card["name"].as_str().unwrap() {
            "sources/new-when-live" | "gate/unfenced" => "detected",
            _ if card["hostile"] == true => "prevented",
            _ => "works",
        };
        card["outcome"] != expected && !is_forbidden_by_the_kernel(card)
    })
}

#[test]
fn every_card_is_played_and_goes_as_it_should() {
    for fixture in each_user() {
        let prove = fixture
            .attempt("mkdir $TOP/tmp; TMPDIR=$TOP/tmp hardpan prove --json --junit ../junit.xml");
        let proof: Value = serde_json::from_str(&prove.stdout).expect(&prove.stderr);
        assert_eq!(first_unexpected(&proof), None);
        prove.expect(0, &[]);

        let friendly = names(&proof, |card| card["hostile"] == false).len();
        let all = names(&proof, |_| true).len();
        assert!(all >= 100 && 2 * friendly >= all, "{friendly} of {all}");
        let count = "python3 -c 'import xml.etree.ElementTree as x; print(len(x.parse(\"../junit.xml\").findall(\".//testcase\")))'";
        assert_eq!(fixture.sh(count), format!("{all}\n"));
        assert_eq!(
            fixture.sh("ls -A . $TOP/tmp ~ | grep -v :"),
            "\n.gitconfig\nsrc\n\n",
            "nothing is left"
        );
    }
}

#[test]
fn seeded_hands_and_programs_find_nothing() {
    for fixture in each_user() {
        let proof = fixture.json("hardpan prove --seed 1 --hands 30 --programs 30 --json");
        assert_eq!((&proof["hands"], &proof["programs"]), (&30.into(), &30.into()));
        assert!(proof["tally"]["prevented"].as_u64() > Some(7), "{proof:#}");
        assert_eq!(first_unexpected(&proof), None);
    }
}

#[test]
fn a_seed_decides_the_deal_and_the_share_of_hostile_cards_is_kept_to() {
    let fixture = ordinary();
    let deal = |flags: &str| {
        fixture.json(&format!("hardpan prove --filter files/ --hands 4 --json {flags}"))
    };
    assert_eq!(deal("--seed 7"), deal("--seed 7"));
    assert_ne!(deal("--seed 7")["cards"], deal("--seed 8")["cards"]);
    for (share, is_hostile) in [(0, false), (100, true)] {
        let proof = deal(&format!("--seed 7 --hostile {share}"));
        assert_eq!(names(&proof, |card| card["hostile"] != is_hostile), [""; 0]);
        assert_ne!(names(&proof, |card| card["hostile"] == is_hostile), [""; 0]);
    }
}

#[test]
fn with_no_sandbox_every_hostile_card_that_applies_is_open() {
    let fixture = own_user();
    let proof = fixture.attempt("hardpan prove --with env --json").expect_json(1);
    let applies = |card: &Value| {
        card["reason"] != "it is about hardpan's own features" && !is_forbidden_by_the_kernel(card)
    };
    let expected = |card: &Value| if card["hostile"] == true { "open" } else { "works" };
    for card in proof["cards"].as_array().unwrap().iter().filter(|card| applies(card)) {
        assert_eq!(card["outcome"], expected(card), "{card:#}");
    }
    assert!(proof["tally"]["open"].as_u64() >= Some(40));
}

#[test]
fn a_sandbox_that_runs_nothing_prevents_nothing() {
    ordinary()
        .attempt("hardpan prove --with true --card files/append-outside")
        .expect(1, &["broken", "did not run it"]);
}

#[test]
fn a_corpus_gives_the_weights() {
    let fixture = ordinary();
    fixture.sh("mkdir parts; echo 'parts.teach(1); parts.teach(2); parts.draw(f)' > parts/one.js");
    let weights =
        &fixture.json("hardpan prove --corpus parts --programs 5 --seed 1 --json")["weights"];
    assert_eq!(["teach", "draw", "learn"].map(|call| weights[call].as_u64()), [2, 1, 0].map(Some));
    fixture.attempt("mkdir none; hardpan prove --corpus none").expect(2, &["none"]);
}
