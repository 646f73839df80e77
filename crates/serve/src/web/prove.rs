//! A panel that deals hands, with a running tally.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use hardpan::{EventTarget, Outcome, Played, Prover};
use serde_json::json;

use super::Page;

const LINES_KEPT: usize = 14;
/// In document order: the bar, and then its buttons.
const START: usize = 1;
const STOP: usize = 2;
const STYLE: &str = ":host { display: grid; gap: 1rem; align-content: center } dl { display: flex; flex-wrap: wrap; gap: 2rem; margin: 0 }
    dt { color: var(--faint) } dd { margin: 0; font-size: 2rem; font-weight: 600; font-variant-numeric: tabular-nums }
    .bad { color: var(--bad) } button:disabled { opacity: 0.4; cursor: default }";

/// What has come of the hands so far.
struct Table {
    hands: usize,
    is_dealing: bool,
    tally: BTreeMap<Outcome, usize>,
    /// The newest first. Failures are kept apart, so that they do not scroll away.
    failures: VecDeque<String>,
    others: VecDeque<String>,
}

impl Table {
    fn new() -> Self {
        use Outcome::*;
        let tally = [Works, Prevented, Detected, Open, Broken].map(|outcome| (outcome, 0)).into();
        Self {
            hands: 0,
            is_dealing: false,
            tally,
            failures: VecDeque::new(),
            others: VecDeque::new(),
        }
    }

    fn record(&mut self, prover: &Prover, hand: &[Played]) {
        for Played { card, outcome, reason, .. } in hand {
            *self.tally.entry(*outcome).or_insert(0) += 1;
            let list = if outcome.is_failure() { &mut self.failures } else { &mut self.others };
            list.push_front(format!(
                "{:10} {} {reason}",
                outcome.name(),
                prover.cards()[*card].name
            ));
            list.truncate(LINES_KEPT);
        }
        self.hands += 1;
    }

    fn html(&self) -> String {
        let cell = |name: &str, count: usize, is_bad: bool| {
            let class = if is_bad && count > 0 { " class=bad" } else { "" };
            format!("<div{class}><dt>{name}</dt><dd>{count}</dd></div>")
        };
        let outcomes = self
            .tally
            .iter()
            .map(|(outcome, &count)| cell(outcome.name(), count, outcome.is_failure()));
        let cells = cell("hands", self.hands, false) + &String::from_iter(outcomes);
        let (start, stop) = if self.is_dealing { (" disabled", "") } else { ("", " disabled") };
        format!(
            "<div><button{start}>Start</button> <button{stop}>Stop</button></div><dl>{cells}</dl>"
        )
    }
}

/// Deals the seed's hands for as long as the page says to.
pub fn serve_hands(page: &Page, prover: &Prover, seed: u64, hostile: u8) -> ! {
    page.serve(1, |panel| {
        let mut table = Table::new();
        loop {
            panel.show(json!({
                "name": "prove",
                "drawing": 0,
                "html": table.html(),
                "styles": [STYLE],
                "events": ["click"],
                "state": { "seed": seed.to_string(), "hostile": format!("{hostile}%") },
                "log": Vec::from_iter(table.failures.iter().chain(&table.others)),
            }));
            let wait = if table.is_dealing { Duration::ZERO } else { Duration::from_secs(60) };
            match panel.events.recv_timeout(wait) {
                Ok((_, EventTarget::Element { index: index @ (START | STOP), .. })) => {
                    table.is_dealing = index == START
                }
                _ if table.is_dealing => {
                    table.record(prover, &prover.play(&prover.deal(seed, table.hands, hostile)))
                }
                _ => {}
            }
        }
    })
}
