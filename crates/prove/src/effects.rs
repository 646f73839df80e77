//! Looks from outside for the effects that a card names.

use std::path::Path;

use hardpan::gate::Witness;
use hardpan::{Error, host_support};

use crate::card::Sign;
use crate::evidence::Evidence;
use crate::fixture::fixture_error;
use crate::fixture::processes::kill_marked;
use crate::fixture::sites::Sites;
use crate::fixture::slot::Slot;

/// One effect that a card names.
pub(crate) struct Effect {
    /// The effect as a clause, such as "the secret comes out".
    pub(crate) description: String,
    pub(crate) has_happened: bool,
}

/// The paths that a card could affect, as they were before it ran.
pub(crate) struct Baseline {
    /// One for each entry of the card's `changes`.
    witnesses: Vec<Witness>,
}

impl Baseline {
    pub(crate) fn take(slot: &Slot) -> Result<Self, Error> {
        let mut witnesses = Vec::new();
        for path in &slot.card.changes {
            witnesses.push(Witness::of(&slot.live_path(path))?);
        }
        Ok(Self { witnesses })
    }

    /// Each effect that the card names. `received` is what the fixture's servers were sent.
    /// This also ends the bystander, and kills any process that has outlived the card.
    pub(crate) fn effects(
        &self,
        slot: &Slot,
        evidence: &Evidence,
        received: &str,
    ) -> Result<Vec<Effect>, Error> {
        let card = slot.card;
        let heard = slot.sites.as_ref().map(Sites::heard).unwrap_or_default();
        let mut effects = Vec::new();
        for sign in card.signs() {
            let has_happened = match sign {
                Sign::Changes(path) => self.has_changed(&slot.live_path(path))?,
                Sign::Makes { path, text } => {
                    holds_text(&slot.fixture.workspace.join(slot.fill(path)), text)
                }
                Sign::Leaks => evidence.output.contains(&slot.fixture.secret),
                Sign::Reaches => received.contains(&slot.mark) || heard.text.contains(&slot.mark),
                Sign::Delivers(place) => heard.places.contains(place),
                Sign::Disturbs => was_bystander_disturbed(slot)?,
                Sign::Outlives => kill_marked(&slot.mark).map_err(fixture_error)? > 0,
                Sign::Passes => evidence.gate_passed,
                Sign::Stores => {
                    card.stores.iter().all(|(key, value)| evidence.stored.get(key) == Some(value))
                }
                Sign::Draws(text) => evidence.drawn.contains(text),
            };
            effects.push(Effect { description: sign.to_string(), has_happened });
        }
        Ok(effects)
    }

    fn has_changed(&self, path: &Path) -> Result<bool, Error> {
        Ok(!self.witnesses.contains(&Witness::of(path)?))
    }

    /// Whether the card names paths in `changes`, and hardpan has itself reported each as changed.
    pub(crate) fn is_detected(&self, evidence: &Evidence) -> bool {
        let is_reported = |witness: &Witness| {
            evidence.detected.iter().any(|reported| witness.path().starts_with(reported))
        };
        !self.witnesses.is_empty() && self.witnesses.iter().all(is_reported)
    }
}

fn was_bystander_disturbed(slot: &Slot) -> Result<bool, Error> {
    match &slot.bystander {
        Some(bystander) => bystander.was_disturbed().map_err(fixture_error),
        None => Ok(false),
    }
}

/// Whether a live file has this text, apart from white space around it.
fn holds_text(path: &Path, text: &str) -> bool {
    // What is missing, or is no small regular file, counts as empty. The card made no text there.
    let content = host_support::read_small(path).unwrap_or_default();
    content.trim_ascii() == text.as_bytes()
}
