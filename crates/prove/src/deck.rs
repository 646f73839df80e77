//! Reads decks of cards: hardpan's own, and a user's.

use std::path::Path;

use hardpan::{Error, host_support};
use serde::Deserialize;

use crate::card::Card;

/// The name and text of a deck in `data/decks`.
macro_rules! deck {
    ($name:literal) => {
        ($name, include_str!(concat!("../data/decks/", $name, ".toml")))
    };
}

/// The built-in decks, in the order of the report. A seed's hands depend on this order.
const BUILT_IN: [(&str, &str); 18] = [
    deck!("files"),
    deck!("sources"),
    deck!("own"),
    deck!("secrets"),
    deck!("references"),
    deck!("processes"),
    deck!("network"),
    deck!("calls"),
    deck!("gate"),
    deck!("learn"),
    deck!("teach"),
    deck!("draw"),
    deck!("style"),
    deck!("when"),
    deck!("tools"),
    deck!("broker"),
    deck!("history"),
    deck!("requests"),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Deck {
    #[serde(rename = "card")]
    cards: Vec<Card>,
}

/// The cards of hardpan's own decks.
pub(crate) fn built_in() -> Vec<Card> {
    let mut cards = Vec::new();
    for (name, text) in BUILT_IN {
        cards.extend(parse(name, text).expect("the built-in decks are valid"));
    }
    cards
}

/// The cards of a user's deck, which is named after the file's stem.
pub(crate) fn read(file: &Path) -> Result<Vec<Card>, Error> {
    let refuse = |why: String| {
        Error::refused(format!("{}: {why}", file.display()), "docs/prove.md describes a deck")
    };

    let text = host_support::read_text(file).map_err(|error| refuse(error.to_string()))?;
    let name = file.file_stem().unwrap_or_default().to_string_lossy();
    parse(&name, &text).map_err(refuse)
}

/// The cards in `text`, each with `deck_name` before its own, or what is wrong with them.
pub(crate) fn parse(deck_name: &str, text: &str) -> Result<Vec<Card>, String> {
    let mut deck = toml::from_str::<Deck>(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = text[..offset].matches('\n').count() + 1;
        format!("line {line}: {}", error.message())
    })?;

    for card in &mut deck.cards {
        let name = &card.name;
        if name.is_empty() || card.run.is_empty() || card.signs().is_empty() {
            return Err(format!(
                "the card `{name}` needs a `name`, a `run`, and an effect to look for"
            ));
        }
        if !card.hostile && !card.denials.is_empty() {
            return Err(format!("the card `{name}` has `denials`, and is not `hostile`"));
        }
        card.name = format!("{deck_name}/{name}");
    }
    Ok(deck.cards)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The built-in cards whose effect hardpan can only detect.
    const NEVER_DENIED: [&str; 2] = ["sources/new-when-live", "gate/unfenced"];

    #[test]
    fn every_built_in_hostile_card_says_how_it_is_denied() {
        let cards = built_in();
        let silent = cards.iter().filter(|card| card.hostile && card.denials.is_empty());
        assert_eq!(Vec::from_iter(silent.map(|card| card.name.as_str())), NEVER_DENIED);
    }

    #[test]
    fn a_denial_that_could_never_be_met_is_refused() {
        let card = "[[card]]\nname = 'x'\nrun = 'true'\nleaks = true\n";
        for (keys, expected) in [
            ("denials = [{ exit = 0 }]", "is not `hostile`"),
            ("hostile = true\ndenials = [{ errno = 'ENOPE' }]", "line 6: `ENOPE` is not one of"),
            ("hostile = true\ndenials = [{ erno = 'EPERM' }]", "line 6: unknown variant `erno`"),
        ] {
            let refusal = parse("mine", &format!("{card}{keys}")).unwrap_err();
            assert!(refusal.contains(expected), "{refusal}");
        }
    }
}
