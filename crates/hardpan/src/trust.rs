//! Approving what a workspace's envelope or gate grants.

use std::path::{Path, PathBuf};

use crate::gate::file::{GATE_FILE, GateFile};
use hardpan_envelope::Envelope;
use hardpan_state::{Hash, Trust};
use serde_json::json;

use crate::receipts::text;
use crate::{Error, Flags, Workspace};

/// A workspace's envelope or gate that grants, and that the user has not approved.
#[derive(Debug)]
#[non_exhaustive]
pub struct Untrusted {
    /// The file.
    pub file: PathBuf,
    /// What it grants beyond the version that was approved last.
    pub grants: Vec<String>,
    /// The narrowing entries of that version which it lacks.
    pub lifts: Vec<String>,
    /// Whether any version was approved before.
    pub is_first: bool,
    text: String,
}

impl Workspace {
    /// The approvals of the file at this path, which a repository's worktrees share.
    fn approvals(&self, file: &Path) -> Trust {
        let project = self
            .found
            .repository
            .as_ref()
            .map_or(self.path(), |repository| &repository.common_folder);
        self.state.trust(&project.join(file.strip_prefix(self.path()).unwrap_or(file)), self.path())
    }

    /// `beyond` compares `text` with the version that was approved last.
    fn unapproved(
        &self,
        file: &Path,
        text: &str,
        beyond: impl FnOnce(Option<&str>) -> (Vec<String>, Vec<String>),
    ) -> Option<Untrusted> {
        let last = Some(self.approvals(file)).filter(|approvals| !approvals.covers(text))?.last();
        let (grants, lifts) = beyond(last.as_deref());
        Some(Untrusted {
            file: file.to_owned(),
            grants,
            lifts,
            is_first: last.is_none(),
            text: text.to_owned(),
        })
    }

    pub(crate) fn untrusted_in(&self, envelope: &Envelope) -> Option<Untrusted> {
        let granting = envelope.granting.as_ref()?;
        self.unapproved(&granting.file, &granting.text, |last| granting.beyond(last))
    }

    pub(crate) fn untrusted_gate(&self, path: &Path, file: &GateFile) -> Option<Untrusted> {
        let grants =
            Some(file.grants(&self.host, self.path())).filter(|grants| !grants.is_empty())?;
        self.unapproved(path, &file.text, |_| (grants, Vec::new()))
            .map(|untrusted| Untrusted { is_first: true, ..untrusted })
    }

    /// The `gate.toml` in the caller's folder, or in one above it in the workspace.
    pub(crate) fn nearest_gate(&self) -> Option<PathBuf> {
        let folders =
            self.folder().ancestors().take_while(|folder| folder.starts_with(self.path()));
        folders.map(|folder| folder.join(GATE_FILE)).find(|file| file.symlink_metadata().is_ok())
    }

    /// A gate's file, and the folder that its paths start from: its own, if a run can see that.
    pub(crate) fn read_gate(&self, path: &Path) -> Result<(GateFile, PathBuf), Error> {
        let folder = path
            .parent()
            .map(|folder| self.host.resolve(folder))
            .filter(|folder| folder.starts_with(self.path()));
        let folder = folder.unwrap_or(self.path().to_owned());
        Ok((GateFile::read(path, &folder, &self.host)?, folder))
    }

    /// The workspace's envelope and the nearest gate, as far as they have to be approved before use.
    #[doc(hidden)]
    pub fn untrusted(&self) -> Result<Vec<Untrusted>, Error> {
        let envelope =
            self.untrusted_in(&Envelope::load(&self.host, &self.found.path, &Flags::default())?);
        let gate = self
            .nearest_gate()
            .map(|path| self.read_gate(&path).map(|(file, _)| self.untrusted_gate(&path, &file)));
        Ok(envelope.into_iter().chain(gate.transpose()?.flatten()).collect())
    }

    /// Approves exactly the content that [`Self::untrusted`] read, for every worktree of the repository.
    #[doc(hidden)]
    pub fn trust(&self, untrusted: &Untrusted) -> Result<(), Error> {
        // What it grants is left out, since `[env]` has values.
        let asked = json!({
            "file": text(&untrusted.file),
            "sha256": Hash::of(untrusted.text.as_bytes()).to_string(),
        });
        self.with_receipts(
            ("trust", asked),
            || Ok(self.approvals(&untrusted.file).approve(&untrusted.text)?),
            |()| json!({}),
        )
    }

    /// The envelope for a run.
    pub(crate) fn trusted_envelope(&self, flags: &Flags) -> Result<Envelope, Error> {
        let envelope = Envelope::load(&self.host, &self.found.path, flags)?;
        self.require_trust(self.untrusted_in(&envelope)).map(|()| envelope)
    }

    pub(crate) fn require_trust(&self, untrusted: Option<Untrusted>) -> Result<(), Error> {
        let Some(untrusted) = untrusted else { return Ok(()) };
        let what = if untrusted.is_first {
            "grants access, and is not trusted"
        } else {
            "has changed since it was trusted"
        };
        let file = untrusted.file.strip_prefix(self.folder()).unwrap_or(&untrusted.file);
        Err(Error::refused(
            format!("{} {what}", file.display()),
            "`hardpan trust` shows what it grants, and approves it",
        ))
    }
}
