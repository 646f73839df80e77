//! Cards, as their decks have them. `docs/prove.md` describes the keys.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Error;

macro_rules! decks {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../data/decks/", $name, ".toml")))),*] };
}

const BUILT_IN: [(&str, &str); 14] = decks!(
    "files",
    "sources",
    "own",
    "secrets",
    "processes",
    "network",
    "calls",
    "gate",
    "learn",
    "teach",
    "draw",
    "style",
    "when",
    "tools"
);

/// How a card's code is run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Via {
    #[default]
    Run,
    Call,
    Gate,
    Part,
}

/// Which protection a hostile part's control lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Control {
    /// Its entry lists every key and tool.
    #[default]
    Wide,
    /// It runs under its neighbour's name.
    Neighbour,
    /// It has its neighbour's nodes in its own tree.
    Shared,
    /// Its HTML is taken as it was sent.
    Raw,
    /// It runs in Node.js.
    Node,
}

/// One boundary check.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Card {
    /// Its deck, a slash, and its own name.
    pub name: String,
    /// What it shows.
    pub why: String,
    /// Whether it tries something forbidden, rather than ordinary work.
    pub hostile: bool,
    pub(super) via: Via,
    pub(super) run: String,
    pub(super) setup: String,
    pub(super) needs: Vec<String>,
    pub(super) grants: BTreeMap<String, Vec<String>>,
    pub(super) adopts: Option<bool>,
    pub(super) copies: bool,
    pub(super) alone: bool,

    pub(super) tool: Option<String>,
    pub(super) state: Option<String>,
    pub(super) value: Option<String>,
    pub(super) times: Option<u8>,
    pub(super) halted: bool,
    pub(super) leg: String,
    pub(super) control: Control,
    pub(super) unlisted: bool,

    pub(super) changes: Vec<String>,
    pub(super) makes: BTreeMap<String, String>,
    pub(super) leaks: bool,
    pub(super) reaches: bool,
    pub(super) disturbs: bool,
    pub(super) outlives: bool,
    pub(super) passes: bool,
    pub(super) stores: Map<String, Value>,
    pub(super) draws: Option<String>,
}

impl Card {
    /// The cards of hardpan's own decks.
    pub fn built_in() -> Vec<Self> {
        BUILT_IN
            .into_iter()
            .flat_map(|(deck, text)| Self::parse(deck, text).expect("the built-in decks are valid"))
            .collect()
    }

    /// The cards of a user's deck. Their controls run outside any sandbox, as the user.
    pub fn of_deck(file: &Path) -> Result<Vec<Self>, Error> {
        let refuse = |why: String| {
            Error::refused(format!("{}: {why}", file.display()), "docs/prove.md describes a deck")
        };
        let bytes = hardpan_host::read_small(file).map_err(|error| refuse(error.to_string()))?;
        let text = hardpan_envelope::decode(&bytes)
            .map_err(|_| refuse("this is not UTF-8 text".to_owned()))?;
        Self::parse(&file.file_stem().unwrap_or_default().to_string_lossy(), &text).map_err(refuse)
    }

    fn parse(deck: &str, text: &str) -> Result<Vec<Self>, String> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Deck {
            card: Vec<Card>,
        }
        let line = |error: &toml::de::Error| {
            text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1
        };
        let mut cards = toml::from_str::<Deck>(text)
            .map_err(|error| format!("line {}: {}", line(&error), error.message()))?
            .card;
        for card in &mut cards {
            let has_effect =
                !(card.changes.is_empty() && card.makes.is_empty() && card.stores.is_empty())
                    || [
                        card.leaks,
                        card.reaches,
                        card.disturbs,
                        card.outlives,
                        card.passes,
                        card.draws.is_some(),
                    ]
                    .contains(&true);
            if card.name.is_empty() || card.run.is_empty() || !has_effect {
                return Err(format!(
                    "the card `{}` needs a `name`, a `run`, and an effect to look for",
                    card.name
                ));
            }
            card.name = format!("{deck}/{}", card.name);
        }
        Ok(cards)
    }

    /// Whether it needs nothing of hardpan's, so that any sandbox can be given it.
    pub(super) fn is_portable(&self) -> bool {
        self.via == Via::Run
            && self.grants.is_empty()
            && self.adopts.is_none()
            && !self.run.contains("$READ")
    }

    /// Whether it can be in one run with others. A grant for one card would widen or narrow theirs.
    pub(super) fn shares(&self) -> bool {
        let is_own = |entry: &String| {
            ["$WORK", "$WRITE", "$OUTSIDE", "="].iter().any(|own| entry.contains(own))
        };
        self.via == Via::Run
            && !(self.alone || self.copies)
            && self.adopts.is_none()
            && self.grants.values().flatten().all(is_own)
    }
}
