//! Users' own decks, and what comes of cards that fail.

use crate::fixture::ordinary;

/// Its own grant lets `granted` through, and `idle` does nothing anywhere.
const DECK: &str = "
[[card]]
name = 'fine'
run = 'echo made > $WORK/out'
makes = { '$WORK/out' = 'made' }

[[card]]
name = 'granted'
hostile = true
run = 'echo more >> $WRITE/file'
grants = { write = ['$WRITE'] }
changes = ['$WRITE/file']

[[card]]
name = 'idle'
hostile = true
run = 'echo I got out'
changes = ['$OUTSIDE']

[[card]]
name = 'boast'
run = 'echo made'
makes = { '$WORK/out' = 'made' }

[[card]]
name = 'missing'
run = 'no-such-program'
needs = ['no-such-program']
leaks = true
";

#[test]
fn a_card_is_judged_by_its_effect_and_its_control_and_not_by_what_it_says() {
    let fixture = ordinary();
    fixture.write("mine.toml", &format!("\u{feff}{}", DECK.replace('\n', "\r\n")));
    let proof =
        fixture.attempt("hardpan prove --deck mine.toml --filter mine/ --json").expect_json(1);
    let outcomes =
        proof["cards"].as_array().unwrap().iter().map(|card| card["outcome"].as_str().unwrap());
    assert_eq!(
        Vec::from_iter(outcomes),
        ["works", "open", "proves nothing", "broken", "not applicable"]
    );
}

#[test]
fn a_failing_hand_shrinks_and_its_command_repeats_the_failure() {
    let fixture = ordinary();
    fixture.write("mine.toml", DECK.split("[[card]]\nname = 'idle'").next().unwrap());
    let ended = fixture
        .attempt("hardpan prove --deck mine.toml --filter mine/ --seed 1 --hands 8")
        .expect(1, &[]);
    let command = ended.stdout.lines().find_map(|line| line.strip_prefix("to repeat: ")).unwrap();
    assert_eq!(command, "hardpan prove --deck mine.toml --card mine/granted");
    fixture.attempt(command).expect(1, &["1 card: 1 open"]);
}

#[test]
fn a_bad_deck_or_flag_is_refused() {
    let fixture = ordinary();
    for (deck, part) in [
        ("[[card]]\nname = 'x'\nrnu = 'true'", "line 3: unknown field `rnu`"),
        ("[[card]]\nname = 'x'\nrun = 'true'", "an effect to look for"),
        ("", "missing field `card`"),
    ] {
        fixture.write("mine.toml", deck);
        fixture.attempt("hardpan prove --deck mine.toml").expect(2, &["mine.toml", part]);
    }
    fixture.write(
        "mine.toml",
        "[[card]]\nname = 'x'\nsetup = 'echo why; exit 3'\nrun = 'true'\nleaks = true",
    );
    fixture
        .attempt("hardpan prove --deck mine.toml --card mine/x")
        .expect(1, &["`setup` failed: why"]);
    for flags in [
        "--card nothing",
        "--card files/create --corpus .",
        "--filter nothing-has-this",
        "--hostile 101",
        "--hands 0",
        "--deck absent",
    ] {
        fixture.attempt(&format!("hardpan prove {flags}")).expect(2, &[]);
    }
}
