//! The rule behind one verdict.

use std::path::Path;

use hardpan_envelope::{Envelope, Restriction};
use hardpan_sources::Care;
use hardpan_view::{Reach, Verdict, View};

use crate::{Denial, Error, Flags, HostName, Origin, Workspace};

/// What a run can do with a path, and why.
#[derive(Debug)]
#[non_exhaustive]
pub struct Why {
    /// The access, and the rule that decided it.
    pub verdict: Verdict,
    /// If it is a permission source, what happens to a change to it, and why.
    pub source: Option<String>,
    /// Whether a run would be refused until the workspace's envelope is trusted.
    pub needs_trust: bool,
}

/// Whether a run can reach a host, and why. Where its name leads is checked only when a run connects.
#[derive(Debug)]
#[non_exhaustive]
pub struct WhyHost {
    /// The ports that are allowed, each with where its rule was written, or the denial.
    pub verdict: Result<Vec<(u16, Origin)>, Denial>,
    /// Whether a run would be refused until the workspace's envelope is trusted.
    pub needs_trust: bool,
}

impl Workspace {
    /// Explains a host on one port, or on all. This looks nothing up.
    #[doc(hidden)]
    pub fn why_host(
        &self,
        host: &HostName,
        port: Option<u16>,
        flags: &Flags,
    ) -> Result<WhyHost, Error> {
        let envelope = Envelope::load(&self.host, &self.found.path, flags)?;
        let ports = port.map_or_else(|| envelope.network().ports(host), |port| Ok(vec![port]));
        let rule =
            |port| envelope.network().verdict(host, port).map(|rule| (port, rule.origin.clone()));
        Ok(WhyHost {
            verdict: ports.and_then(|ports| ports.into_iter().map(rule).collect()),
            needs_trust: self.untrusted_in(&envelope).is_some(),
        })
    }

    /// Explains a path, which starts from the caller's folder, by the view that a run would get.
    #[doc(hidden)]
    pub fn why(&self, path: &Path, flags: &Flags) -> Result<Why, Error> {
        let envelope = Envelope::load(&self.host, &self.found.path, flags)?;
        let view = View::resolve(&envelope, &self.host, &self.found)?;
        let verdict = view.verdict(&self.host, path);
        let mut sources = self.sources(&[self.path(), &verdict.path], &envelope);
        sources.explore(crate::marks::MOST_EXPLORED);
        verdict.path.ancestors().skip(1).for_each(|folder| sources.look_in(folder));
        let by_rule = view
            .narrowing
            .rule(Restriction::Hold, &verdict.path)
            .map(|origin| (Care::Held, format!("`hold` at {origin} covers it")));
        let source = by_rule.or_else(|| {
            sources.at(&verdict.path).map(|source| (source.care, self.describe(&source)))
        });
        let source = source.and_then(|(care, reason)| {
            let outcome = match (care, verdict.reach) {
                (Care::Flagged, Reach::Stage) => "flagged",
                (Care::Flagged, _) => return None,
                (_, Reach::Stage) => "held",
                (_, Reach::Write) => "detected only",
                _ => "prevented",
            };
            Some(format!("{outcome}: {reason}"))
        });
        Ok(Why { verdict, source, needs_trust: self.untrusted_in(&envelope).is_some() })
    }
}
