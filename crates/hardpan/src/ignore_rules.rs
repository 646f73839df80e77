//! Finds the envelope's `ignore` rules that count for a stage.
//!
//! They fold changes out of a review, so they are grants: only a file that the user stands behind has any.

use std::path::Path;
use std::sync::Arc;

use hardpan_envelope::{Envelope, Flags};
use hardpan_host::glob::Glob;
use hardpan_host::{Host, Resolver};
use hardpan_state::State;

use crate::approvals::approvals_of;

/// What is needed to read the rules later, since most runs never ask for them.
pub(crate) struct IgnoreRules {
    pub(crate) host: Arc<Host>,
    pub(crate) working_tree: hardpan_sources::Workspace,
    pub(crate) state: State,
}

impl IgnoreRules {
    /// Today's rules, with those of the `named` files that a stage's runs were given as `--envelope`.
    ///
    /// An envelope that cannot be read has none. That only brings more paths into a review.
    pub(crate) fn globs(&self, named: &[&Path]) -> Vec<Glob> {
        let mut envelopes = Vec::from_iter(self.trusted_envelope());
        for file in named {
            let mut flags = Flags::default();
            flags.envelope = Some(file.to_path_buf());
            envelopes.extend(self.load(&flags));
        }

        let mut resolver = Resolver::default();
        let rules = envelopes.iter().flat_map(|envelope| &envelope.grants.ignored);
        let globs = rules.map(|rule| Glob::new(&rule.base, &rule.path, &mut resolver));
        // A run could have made a symlink in the workspace, and so turn a rule on any other folder.
        let is_direct =
            |glob: &Glob| !glob.links.iter().any(|link| link.starts_with(&self.working_tree.path));
        globs.filter(is_direct).collect()
    }

    /// The envelope, without the grants of a workspace's file that is not trusted.
    fn trusted_envelope(&self) -> Option<Envelope> {
        let envelope = self.load(&Flags::default())?;
        let is_trusted = envelope.granting.as_ref().is_none_or(|granting| {
            approvals_of(&granting.file, &self.working_tree, &self.state).covers(&granting.text)
        });
        if is_trusted {
            return Some(envelope);
        }
        let mut flags = Flags::default();
        flags.envelope_text = Some(String::new());
        self.load(&flags)
    }

    fn load(&self, flags: &Flags) -> Option<Envelope> {
        Envelope::load(&self.host, &self.working_tree.path, flags).ok()
    }
}
