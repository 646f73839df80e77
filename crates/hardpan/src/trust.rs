//! Approving what a workspace's `hardpan.toml` or `gate.toml` grants.
//!
//! Those files come with the project, so anyone may have written them. They can always restrict. If one
//! grants anything, whatever would use it fails with [`ErrorKind::Untrusted`] until the user has
//! approved its exact content. An approval holds for every worktree of the repository.
//!
//! ```no_run
//! # fn user_agrees(_: &[String]) -> bool { false }
//! let workspace = hardpan::Workspace::current()?;
//! for untrusted in workspace.untrusted()? {
//!     if user_agrees(&untrusted.grants) {
//!         workspace.trust(&untrusted)?;
//!     }
//! }
//!
//! // And to take that back:
//! workspace.revoke_trust(&workspace.path().join("hardpan.toml"))?;
//! # Ok::<(), hardpan::Error>(())
//! ```

use std::path::{Path, PathBuf};

use hardpan_envelope::{Envelope, Flags};
use hardpan_protocol::receipts::decision::{RevokeAsked, Revoked, TrustAsked, Trusted};
use hardpan_state::Trust;

use crate::approvals::approvals_of;
use crate::error::{Error, ErrorKind};
use crate::gate::file::{GATE_FILE, GateFile};
use crate::receipts::convert::{sha256, text};
use crate::text::normalized;
use crate::workspace::Workspace;

/// A workspace's envelope or gate that grants, and that the user has not approved.
#[derive(Debug)]
#[non_exhaustive]
pub struct Untrusted {
    /// The file's path.
    pub file: PathBuf,
    /// What it grants beyond the version that was approved last.
    pub grants: Vec<String>,
    /// The restrictions of that version which it lacks.
    pub lifts: Vec<String>,
    /// Whether there is no approved version to compare it with, so that `grants` lists everything. A
    /// gate is never compared, so for one this is always true.
    pub is_first: bool,
    /// The content that `grants` and `lifts` were read from.
    content: String,
}

impl Workspace {
    /// Lists the files that have to be approved before they are used: the workspace's envelope, and the
    /// nearest gate.
    pub fn untrusted(&self) -> Result<Vec<Untrusted>, Error> {
        let mut files = Vec::new();

        let envelope = self.load_envelope(&Flags::default())?;
        if let Some(untrusted) = self.untrusted_in(&envelope) {
            files.push(untrusted);
        }

        if let Some(path) = self.nearest_gate() {
            let (gate, _) = self.read_gate(&path)?;
            if let Some(untrusted) = self.untrusted_gate(&path, &gate) {
                files.push(untrusted);
            }
        }
        Ok(files)
    }

    /// Approves exactly the content that [`Self::untrusted`] read, even if the file has changed since.
    pub fn trust(&self, untrusted: &Untrusted) -> Result<(), Error> {
        self.approve(&untrusted.file, &untrusted.content)
    }

    pub(crate) fn approve(&self, file: &Path, content: &str) -> Result<(), Error> {
        // The receipt has the file's hash and not its grants, since `[env]` has values.
        let asked = TrustAsked { file: text(file), sha256: sha256(content.as_bytes()) };
        let approve = || Ok(self.approvals(file).approve(content)?);
        self.with_decision_receipts(asked, approve, |()| Trusted {})
    }

    /// Withdraws every approval of an envelope or a gate, in all worktrees. Returns whether it had any.
    ///
    /// `file` starts from the caller's folder, and need not exist any more. A run that has started
    /// already keeps its grants.
    pub fn revoke_trust(&self, file: &Path) -> Result<bool, Error> {
        // An approval is filed under the file's own name, even if that is a symlink.
        let written = normalized(&self.folder().join(file));
        let file = match (written.parent(), written.file_name()) {
            (Some(folder), Some(name)) => self.host.resolve(folder).join(name),
            _ => written,
        };

        let asked = RevokeAsked { file: text(&file) };
        let revoke = || Ok(self.approvals(&file).revoke()?);
        self.with_decision_receipts(asked, revoke, |_| Revoked {})
    }

    /// Loads the envelope for something that will act on its grants.
    pub(crate) fn trusted_envelope(&self, flags: &Flags) -> Result<Envelope, Error> {
        let envelope = self.load_envelope(flags)?;
        self.require_trust(self.untrusted_in(&envelope))?;
        Ok(envelope)
    }

    /// Fails if there is an untrusted file.
    pub(crate) fn require_trust(&self, untrusted: Option<Untrusted>) -> Result<(), Error> {
        let Some(untrusted) = untrusted else { return Ok(()) };

        let file = untrusted.file.strip_prefix(self.folder()).unwrap_or(&untrusted.file);
        let problem = if untrusted.is_first {
            "grants access, and is not trusted"
        } else {
            "has changed since it was trusted"
        };
        Err(Error::new(
            ErrorKind::Untrusted,
            format!("{} {problem}", file.display()),
            "`hardpan trust` shows what it grants, and approves it",
        ))
    }

    /// Returns the workspace's file in `envelope`, if that grants something and is not approved.
    pub(crate) fn untrusted_in(&self, envelope: &Envelope) -> Option<Untrusted> {
        let granting = envelope.granting.as_ref()?;
        let approvals = self.approvals(&granting.file);
        if approvals.covers(&granting.text) {
            return None;
        }

        let last_approved = approvals.last();
        let widening = granting.widening_since(last_approved.as_deref());
        Some(Untrusted {
            file: granting.file.clone(),
            grants: widening.grants,
            lifts: widening.lifts,
            is_first: last_approved.is_none(),
            content: granting.text.clone(),
        })
    }

    /// Returns the gate at `path`, if it grants something and is not approved. A gate's grants are
    /// always shown in full.
    pub(crate) fn untrusted_gate(&self, path: &Path, gate: &GateFile) -> Option<Untrusted> {
        let grants = gate.grants(&self.host, self.path());
        if grants.is_empty() || self.approvals(path).covers(&gate.text) {
            return None;
        }
        Some(Untrusted {
            file: path.to_owned(),
            grants,
            lifts: Vec::new(),
            is_first: true,
            content: gate.text.clone(),
        })
    }

    fn approvals(&self, file: &Path) -> Trust {
        approvals_of(file, &self.working_tree, &self.state)
    }

    /// Finds the `gate.toml` in the caller's folder, or in one above it in the workspace.
    pub(crate) fn nearest_gate(&self) -> Option<PathBuf> {
        let folders =
            self.folder().ancestors().take_while(|folder| folder.starts_with(self.path()));
        // A file that cannot be looked at cannot be read either, so it grants nothing.
        folders.map(|folder| folder.join(GATE_FILE)).find(|file| file.symlink_metadata().is_ok())
    }

    /// Reads a gate, and returns it with the folder that its paths start from. That is the gate's own
    /// folder, or the workspace's top if the gate is outside the workspace.
    pub(crate) fn read_gate(&self, path: &Path) -> Result<(GateFile, PathBuf), Error> {
        let folder = match path.parent().map(|parent| self.host.resolve(parent)) {
            Some(own) if own.starts_with(self.path()) => own,
            _ => self.path().to_owned(),
        };
        let gate = GateFile::read(path, &folder, &self.host)?;
        Ok((gate, folder))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scratch::Scratch;

    const ONE_HOST: &str = "[network]\nallow = ['one.example']\n";
    const TWO_HOSTS: &str = "[network]\nallow = ['one.example', 'two.example']\n";

    /// The kind of error that a run would get for its envelope, if it would get one.
    fn refusal(workspace: &Workspace, flags: &Flags) -> Option<ErrorKind> {
        workspace.trusted_envelope(flags).err().map(|error| error.kind())
    }

    #[test]
    fn a_file_that_grants_is_usable_only_between_approval_and_revocation() {
        let scratch = Scratch::new();
        let workspace = &scratch.workspace;
        scratch.write("hardpan.toml", ONE_HOST);
        assert_eq!(refusal(workspace, &Flags::default()), Some(ErrorKind::Untrusted));

        workspace.trust(&workspace.untrusted().unwrap()[0]).unwrap();
        assert_eq!(refusal(workspace, &Flags::default()), None);
        assert!(workspace.untrusted().unwrap().is_empty());

        assert!(workspace.revoke_trust(Path::new("./hardpan.toml")).unwrap());
        assert_eq!(refusal(workspace, &Flags::default()), Some(ErrorKind::Untrusted));
        assert!(!workspace.revoke_trust(Path::new("hardpan.toml")).unwrap());
    }

    #[test]
    fn an_approval_covers_only_the_content_that_was_shown() {
        let scratch = Scratch::new();
        let workspace = &scratch.workspace;
        scratch.write("hardpan.toml", ONE_HOST);
        let shown = workspace.untrusted().unwrap().remove(0);

        scratch.write("hardpan.toml", TWO_HOSTS);
        workspace.trust(&shown).unwrap();

        let changed = workspace.untrusted().unwrap().remove(0);
        assert!(!changed.is_first);
        assert_eq!(changed.grants.len(), 1);
        assert!(changed.grants[0].contains("two.example"), "{changed:?}");
    }

    #[test]
    fn an_envelope_in_memory_grants_in_place_of_an_untrusted_file() {
        let scratch = Scratch::new();
        scratch.write("hardpan.toml", TWO_HOSTS);
        let mut flags = Flags::default();
        flags.envelope_text = Some(ONE_HOST.to_owned());

        let envelope = scratch.workspace.trusted_envelope(&flags).unwrap();
        let allowed: Vec<_> = envelope.network().allow.into_iter().map(|rule| rule.text).collect();
        assert_eq!(allowed, ["one.example"]);
    }
}
