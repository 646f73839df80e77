//! Asking what a run could do with one path or host, and which rule decides that.
//!
//! The answers come from the same view and network rules that a run would get. Nothing is run, so
//! an envelope can be examined before it is [trusted](crate::trust).
//!
//! ```no_run
//! use std::path::Path;
//!
//! use hardpan::Workspace;
//! use hardpan::envelope::Flags;
//! use hardpan::why::Reach;
//!
//! let why = Workspace::current()?.why(Path::new(".env"), &Flags::default())?;
//! if why.verdict.reach == Reach::Hidden {
//!     println!("hidden by {}", why.verdict.origin);
//! }
//! # Ok::<(), hardpan::Error>(())
//! ```

use std::path::Path;

use hardpan_envelope::{Denial, Envelope, Flags, HostName, Network, Origin, Restriction};
use hardpan_sources::Handling;
use hardpan_view::View;
pub use hardpan_view::{Reach, Reference, ReferenceKind, Verdict, Withheld};

use crate::audit::Protection;
use crate::error::Error;
use crate::json::Converter;
use crate::review::MOST_EXPLORED;
use crate::workspace::Workspace;

/// What a run can do with a path, and why. It serialises as `hardpan why --json` prints it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Why {
    /// The access, and the rule that decided it.
    pub verdict: Verdict,
    /// If the path is a permission source, or `hold` covers it: what happens to a change to it and why,
    /// as a sentence for a person.
    pub source: Option<String>,
    /// If the path is shown only because something else leads to it, or is withheld although it does: that
    /// reference.
    pub reference: Option<Reference>,
    /// Whether a run would be refused until the workspace's envelope is trusted.
    pub needs_trust: bool,
    pub(crate) json: Converter,
}

/// Whether a run can reach a host, and why. It serialises as `hardpan why --json` prints it.
///
/// The addresses that its name leads to are checked only when a run connects.
#[derive(Debug)]
#[non_exhaustive]
pub struct WhyHost {
    /// The host that was asked about.
    pub host: HostName,
    /// The port that was asked about, if one was.
    pub port: Option<u16>,
    /// The denial, or at least one allowed port, each with where its rule was written.
    pub verdict: Result<Vec<(u16, Origin)>, Denial>,
    /// The secrets that its requests can have, each with where it was declared.
    pub secrets: Vec<(String, Origin)>,
    /// The entries of `requests` and `push` that bound it: each one's key and text, and where it was written.
    pub bounds: Vec<(&'static str, String, Origin)>,
    /// Whether a run would be refused until the workspace's envelope is trusted.
    pub needs_trust: bool,
}

impl WhyHost {
    /// Returns the allowed ports. There are none if the host is denied.
    pub fn ports(&self) -> Vec<u16> {
        match &self.verdict {
            Ok(allowed) => allowed.iter().map(|(port, _)| *port).collect(),
            Err(_) => Vec::new(),
        }
    }

    /// Returns where the denial was written, or the rule for the first allowed port.
    pub fn origin(&self) -> &Origin {
        match &self.verdict {
            Ok(allowed) => &allowed[0].1,
            Err(denial) => &denial.origin,
        }
    }

    /// Returns the verdict in words, such as "allowed on port 80, 443".
    pub fn meaning(&self) -> String {
        if let Err(denial) = &self.verdict {
            return denial.message.clone();
        }
        let ports: Vec<_> = self.ports().iter().map(u16::to_string).collect();
        format!("allowed on port {}", ports.join(", "))
    }
}

impl Workspace {
    /// Explains what a run with these flags could do with `path`, which starts from the caller's
    /// folder and need not exist.
    pub fn why(&self, path: &Path, flags: &Flags) -> Result<Why, Error> {
        let envelope = self.load_envelope(flags)?;
        let view = View::resolve(&envelope, &self.host, &self.working_tree)?;

        let verdict = view.verdict(&self.host, path);
        let source = self.explain_source(&verdict, &view, &envelope);
        let reference = view.reference_to(&self.host.resolve(path)).cloned();
        let needs_trust = self.untrusted_in(&envelope).is_some();
        Ok(Why { verdict, source, reference, needs_trust, json: self.json() })
    }

    /// Explains whether a run with these flags could reach `host`, on one port or on any. This looks
    /// no name up.
    pub fn why_host(
        &self,
        host: &HostName,
        port: Option<u16>,
        flags: &Flags,
    ) -> Result<WhyHost, Error> {
        let envelope = self.load_envelope(flags)?;
        let network = envelope.network();
        let mut why = WhyHost {
            host: host.clone(),
            port,
            verdict: allowed_ports(&network, host, port),
            secrets: Vec::new(),
            bounds: Vec::new(),
            needs_trust: self.untrusted_in(&envelope).is_some(),
        };

        let ports = why.ports();
        for secret in &network.secrets {
            if ports.iter().any(|&port| secret.is_for(host, port)) {
                why.secrets.push((secret.name.clone(), secret.origin.clone()));
            }
        }
        for &port in &ports {
            for (key, text, origin) in
                network.bounds.iter().flat_map(|each| each.entries_for(host, port))
            {
                let entry = (key, text.to_owned(), origin.clone());
                if !why.bounds.contains(&entry) {
                    why.bounds.push(entry);
                }
            }
        }
        Ok(why)
    }

    /// Why a reference is not followed, with a path in it as the user would write that.
    pub(crate) fn describe_withheld(&self, reason: &Withheld) -> String {
        match reason {
            Withheld::Untrusted(path) => Withheld::Untrusted(self.shorten(path)).to_string(),
            _ => reason.to_string(),
        }
    }

    /// If the verdict's path is a permission source, says what happens to a change to it, and why.
    fn explain_source(
        &self,
        verdict: &Verdict,
        view: &View,
        envelope: &Envelope,
    ) -> Option<String> {
        let path = &verdict.path;
        let protection = Protection::of_source(verdict.reach).name();
        if let Some(origin) = view.narrowing.rule(Restriction::Hold, path) {
            return Some(format!("{protection}: `hold` at {origin} covers it"));
        }

        let source = self.sources_about(path, envelope, MOST_EXPLORED).at(path)?;
        let reason = self.describe(&source);

        match source.handling {
            Handling::Held | Handling::SetAside => Some(format!("{protection}: {reason}")),
            // A change is flagged in a review, and only a staged one has a review.
            Handling::Flagged if verdict.reach == Reach::Stage => {
                Some(format!("flagged: {reason}"))
            }
            Handling::Flagged => None,
        }
    }
}

/// Checks `port`, or else every port that a rule lists for `host`.
fn allowed_ports(
    network: &Network,
    host: &HostName,
    port: Option<u16>,
) -> Result<Vec<(u16, Origin)>, Denial> {
    let ports = match port {
        Some(port) => vec![port],
        None => network.ports(host)?,
    };
    let mut allowed = Vec::new();
    for port in ports {
        let rule = network.verdict(host, port)?;
        allowed.push((port, rule.origin.clone()));
    }
    Ok(allowed)
}

#[cfg(test)]
mod tests {
    use serde_json::{json, to_value};

    use super::*;
    use crate::scratch::Scratch;

    #[test]
    fn a_held_path_is_explained_by_its_rule_and_by_where_writes_go() {
        let scratch = Scratch::new();
        scratch.write("hardpan.toml", "[files]\nhold = ['deploy/**']\n");

        let why = scratch.workspace.why(Path::new("deploy/x"), &Flags::default()).unwrap();
        assert_eq!(why.verdict.reach, Reach::Stage);
        assert!(why.source.as_ref().unwrap().starts_with("held: `hold` at "), "{why:?}");

        let published = to_value(&why).unwrap();
        assert_eq!(published["path"], "deploy/x");
        assert_eq!(published["access"], "stage");
    }

    #[test]
    fn a_host_is_explained_before_its_envelope_is_trusted() {
        let scratch = Scratch::new();
        scratch.write("hardpan.toml", "[network]\nallow = ['one.example']\n");
        let explain = |text: &str| {
            let (host, port) = HostName::with_port(text).unwrap();
            to_value(scratch.workspace.why_host(&host, port, &Flags::default()).unwrap()).unwrap()
        };

        let allowed = explain("one.example");
        assert_eq!(allowed["ports"], json!([80, 443]));
        assert_eq!(allowed["needs_trust"], true);
        assert_eq!(explain("one.example:22")["access"], "denied");
    }
}
