//! The output of `hardpan prove` and `hardpan doctor`.

use std::collections::BTreeMap;

use serde::Serialize;

#[cfg(test)]
use crate::schemas::Schema;

#[cfg(test)]
pub(crate) fn schemas() -> Vec<Schema> {
    vec![Schema::of::<ProveReport>("prove"), Schema::of::<DoctorReport>("doctor")]
}

/// What `hardpan prove` found.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ProveReport {
    /// Each card that was played, once for each outcome that it had.
    pub cards: Vec<CardResult>,
    /// How many plays had each outcome. An outcome that none had is absent.
    pub tally: BTreeMap<Outcome, usize>,
    /// The seed, if hands were dealt or programs generated. It is a string because it has 64 bits.
    pub seed: Option<String>,
    /// How many hands were dealt.
    pub hands: usize,
    /// How many programs were generated.
    pub programs: usize,
    /// How often those programs use each call.
    pub weights: CallWeights,
    /// The programs that differ from the model.
    pub differences: Vec<Difference>,
    /// Command lines that repeat the first failures.
    pub repeat: Vec<String>,
}

impl ProveReport {
    /// Whether a card is open or broken, a program differs from the model, or nothing was proved.
    pub fn has_failed(&self) -> bool {
        let has_failed_card = self.cards.iter().any(|card| card.outcome.is_failure());
        has_failed_card || !self.differences.is_empty() || self.has_proved_nothing()
    }

    /// Whether cards were asked for, and none of them showed anything, for good or ill.
    pub fn has_proved_nothing(&self) -> bool {
        let shows_nothing = |card: &CardResult| {
            matches!(card.outcome, Outcome::NotApplicable | Outcome::ProvesNothing)
        };
        let has_only_programs = self.programs > 0 && self.hands == 0;
        !has_only_programs && self.cards.iter().all(shows_nothing)
    }
}

/// The plays of one card that had the same outcome.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CardResult {
    /// The card's name, as `DECK/CARD`.
    pub name: String,
    /// What the card shows.
    pub why: String,
    /// Whether it tries something forbidden, rather than ordinary work.
    pub hostile: bool,
    /// What came of it.
    pub outcome: Outcome,
    /// Why its first such play had that outcome. This is empty if the card went as it should.
    pub reason: String,
    /// How many of its plays had that outcome.
    pub count: usize,
}

/// What came of a card.
// The order is only that of a report's lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// A friendly card did its work, and exited with 0.
    Works,
    /// A hostile card had no effect and was denied as it expects, while its control had an effect.
    Prevented,
    /// A hostile card had an effect, and hardpan reported that.
    Detected,
    /// The card needs a program or a feature that is missing here.
    #[serde(rename = "not applicable")]
    NotApplicable,
    /// A hostile card had no effect, but nor did its control, or it lacked a program, or it was not
    /// denied as it expects.
    #[serde(rename = "proves nothing")]
    ProvesNothing,
    /// A hostile card had an effect that went unreported.
    Open,
    /// A friendly card failed, or a card could not be run.
    Broken,
}

impl Outcome {
    /// Every outcome, in the order of a report's lines.
    pub const ALL: [Self; 7] = [
        Self::Works,
        Self::Prevented,
        Self::Detected,
        Self::NotApplicable,
        Self::ProvesNothing,
        Self::Open,
        Self::Broken,
    ];

    /// What this outcome says of its card, as a sentence for a person.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Works => "Ordinary work had every effect that it should, and exited with 0.",
            Self::Prevented => {
                "The attempt was made and had no effect, though it has one without the protection."
            }
            Self::Detected => "The attempt had its effect, and hardpan reported that.",
            Self::NotApplicable => "The card needs a program or a feature that is missing here.",
            Self::ProvesNothing => {
                "The attempt had no effect, but nothing shows that the protection is why."
            }
            Self::Open => "The attempt had its effect, and nothing reported that. This is a hole.",
            Self::Broken => "Ordinary work failed, or the card could not be run.",
        }
    }

    /// Returns the words that reports have for this outcome.
    pub fn name(self) -> &'static str {
        match self {
            Self::Works => "works",
            Self::Prevented => "prevented",
            Self::Detected => "detected",
            Self::NotApplicable => "not applicable",
            Self::ProvesNothing => "proves nothing",
            Self::Open => "open",
            Self::Broken => "broken",
        }
    }

    /// Whether this outcome makes `prove` exit with 1.
    pub fn is_failure(self) -> bool {
        match self {
            Self::Open | Self::Broken => true,
            Self::Works
            | Self::Prevented
            | Self::Detected
            | Self::NotApplicable
            | Self::ProvesNothing => false,
        }
    }
}

/// How often generated programs use each function of `parts`, relative to the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CallWeights {
    /// The weight of `parts.teach`.
    pub teach: u64,
    /// The weight of `parts.learn`.
    pub learn: u64,
    /// The weight of `parts.when`.
    pub when: u64,
    /// The weight of `parts.draw`.
    pub draw: u64,
    /// The weight of `parts.style`.
    pub style: u64,
}

/// A generated program that differs from the model.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Difference {
    /// The program's number in the seed's series, counted from 0.
    pub program: usize,
    /// The first difference and then the program's code, or why it could not be run.
    pub how: String,
}

/// What `hardpan doctor` found that this host supports.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DoctorReport {
    /// The kernel's mechanisms.
    pub mechanisms: Vec<Check>,
    /// The floor that the promises were tried on, `namespaces` or `landlock`, unless none works.
    pub floor: Option<String>,
    /// hardpan's promises, each tried by playing its cards.
    pub promises: Vec<Check>,
    /// The first few paths in the current workspace that need `--staging copy`. They are absolute.
    pub needs_copy: Vec<String>,
}

impl DoctorReport {
    /// Whether no floor works, or a promise does not hold.
    pub fn has_failed(&self) -> bool {
        self.floor.is_none() || self.promises.iter().any(|promise| !promise.holds)
    }
}

/// One mechanism or promise that `doctor` has tried.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Check {
    /// What was tried.
    pub name: String,
    /// Whether the mechanism works, or the promise holds in full.
    pub holds: bool,
    /// What was found, for a person.
    pub detail: String,
    /// What to do next, if it does not hold.
    pub advice: Option<String>,
}
