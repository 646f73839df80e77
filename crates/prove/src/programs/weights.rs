//! How often generated programs use each call of the parts table.

use std::path::Path;

use fastrand::Rng;
use hardpan::{Error, host_support};
use hardpan_protocol::prove::CallWeights;
use walkdir::WalkDir;

/// In percent, as counted in 108 public components.
pub(crate) const DEFAULT: CallWeights =
    CallWeights { teach: 39, learn: 32, when: 23, draw: 3, style: 3 };

const MOST_ENTRIES: usize = 100_000;

/// A function of the `parts` object.
#[derive(Clone, Copy)]
pub(super) enum PartsCall {
    Teach,
    Learn,
    When,
    Draw,
    Style,
}

/// Counts the calls in the `.js` files at any depth in a folder.
pub(crate) fn count_in(corpus: &Path) -> Result<CallWeights, Error> {
    let mut weights = CallWeights::default();

    // A corpus is only a sample, so a folder or file that cannot be read is left out of it.
    for entry in WalkDir::new(corpus).min_depth(1).into_iter().take(MOST_ENTRIES) {
        let Ok(entry) = entry else { continue };
        if entry.path().extension().is_none_or(|extension| extension != "js") {
            continue;
        }
        let Ok(source) = host_support::read_text(entry.path()) else { continue };

        let count = |call: &str| source.matches(call).count() as u64;
        weights.teach += count(".teach(");
        weights.learn += count(".learn(");
        weights.when += count(".when(");
        weights.draw += count(".draw(");
        weights.style += count(".style(");
    }

    if weights == CallWeights::default() {
        let message = format!("no .js file in {} calls the parts table", corpus.display());
        return Err(Error::refused(message, "give a folder of parts"));
    }
    Ok(weights)
}

/// Chooses a call, with a chance in proportion to its weight. At least one weight is above zero.
pub(super) fn choose_call(weights: &CallWeights, generator: &mut Rng) -> PartsCall {
    let calls = [
        (PartsCall::Teach, weights.teach),
        (PartsCall::Learn, weights.learn),
        (PartsCall::When, weights.when),
        (PartsCall::Draw, weights.draw),
        (PartsCall::Style, weights.style),
    ];
    let total: u64 = calls.iter().map(|(_, weight)| weight).sum();

    let mut remaining = generator.u64(..total);
    for (call, weight) in calls {
        if remaining < weight {
            return call;
        }
        remaining -= weight;
    }
    unreachable!("the number that was drawn is below the total")
}
