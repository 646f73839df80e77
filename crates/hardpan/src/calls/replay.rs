//! Judging past calls again, under another envelope.

use std::collections::{HashMap, VecDeque};
use std::time::SystemTime;

use hardpan_envelope::{Denial, Envelope, Rate};

use super::verdict::{self, Doer};
use super::{KIND, asked};
use crate::{Error, Flags, Receipt, Workspace, halt};

/// How a proposed envelope would have judged this workspace's past calls.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Replay {
    /// How many calls were judged again.
    pub calls: usize,
    /// Those that it would judge differently.
    pub differences: Vec<Difference>,
    /// The receipts of those whose verdict could depend on a value that was not logged.
    pub uncertain: Vec<u64>,
}

/// A past call that would get the other verdict.
#[derive(Debug)]
#[non_exhaustive]
pub struct Difference {
    /// Its receipt.
    pub receipt: Receipt,
    /// What would deny it now. With none, it was denied and would be allowed.
    pub denial: Option<Error>,
}

impl Workspace {
    /// Judges by today's files and links, and takes every rate from the receipts' own times.
    pub fn replay(&self, flags: &Flags) -> Result<Replay, Error> {
        let envelope = Envelope::load(&self.host, &self.found.path, flags)?;
        if let Some((_, error)) =
            crate::calls::state_paths::unsafe_state_paths(&envelope, &self.host, &self.found)
                .into_iter()
                .next()
        {
            return Err(error.into());
        }
        let (mut replay, mut times, mut failure) =
            (Replay::default(), HashMap::<_, VecDeque<SystemTime>>::new(), None);
        self.receipts().each(|receipt| {
            let fields = &receipt.fields;
            let (was_allowed, rule) =
                (fields["verdict"] == "allowed", fields["rule"].as_str().unwrap_or_default());
            if fields["kind"] != KIND
                || !receipt.is_of(self.path())
                || !(was_allowed || fields["verdict"] == "denied")
                || rule == halt::RULE
            {
                return;
            }
            replay.calls += 1;
            let Some((call, unseen)) = asked::restore(&fields["asked"]) else {
                return replay.uncertain.push(receipt.number);
            };
            let doer = if fields["delegated"] == true { Doer::Other } else { Doer::Hardpan };
            let verdict =
                verdict::judge(self, &envelope, (&call, &unseen), doer).and_then(|allowed| {
                    Ok(spend(
                        times.entry(call.tool.clone()).or_default(),
                        &call.tool,
                        &allowed.rates,
                        &receipt,
                    )?)
                });
            let blames =
                |name: &String| rule.starts_with(&format!("tools.{}.params.{name}.", call.tool));
            // A file tool that is not listed is judged by its paths alone.
            let is_in_doubt =
                !unseen.is_empty() && crate::tools::Tool::find(&envelope, &call.tool).is_ok();
            match verdict {
                Err(error) if error.rule().is_none() => failure = Some(error),
                Ok(()) if is_in_doubt && (was_allowed || unseen.iter().any(blames)) => {
                    replay.uncertain.push(receipt.number)
                }
                verdict if verdict.is_ok() != was_allowed => {
                    replay.differences.push(Difference { denial: verdict.err(), receipt })
                }
                _ => {}
            }
        })?;
        failure.map_or(Ok(replay), Err)
    }
}

/// Counts a call against its tool's `rates`. `times` are those of the last calls that were allowed.
fn spend(
    times: &mut VecDeque<SystemTime>,
    tool: &str,
    rates: &[&Rate],
    receipt: &Receipt,
) -> Result<(), Denial> {
    for rate in rates {
        if let Some(oldest) = times.len().checked_sub(rate.most as usize) {
            let age = receipt.time.duration_since(times[oldest]).unwrap_or_default();
            verdict::within_rate(tool, rate, rate.period.saturating_sub(age))?;
        }
    }
    times.extend((receipt.fields["dry_run"] != true).then_some(receipt.time));
    let needed = rates.iter().map(|rate| rate.most as usize).max().unwrap_or(0);
    times.drain(..times.len().saturating_sub(needed));
    Ok(())
}
