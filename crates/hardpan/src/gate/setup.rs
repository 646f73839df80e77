//! A gate with its file, flags and envelope put together.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::file::{GateFile, Leg};
use hardpan_envelope::{Envelope, Grant, Rule};

use super::{Gate, Legs};
use crate::{Error, Fence, Floor, Origin, Workspace};

/// A leg's own folder. It has the same path each time, so that outputs can be compared.
pub(super) const SCRATCH: &str = "/run/hardpan/scratch";

pub(super) struct Setup<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) gate: &'a Gate,
    pub(super) file: GateFile,
    pub(super) path: Option<PathBuf>,
    /// Where the legs start.
    pub(super) folder: PathBuf,
    /// With every write staged.
    pub(super) envelope: Envelope,
    /// Where the protected paths really are, outermost only.
    pub(super) protected: Vec<PathBuf>,
}

impl<'a> Setup<'a> {
    pub(super) fn of(workspace: &'a Workspace, gate: &'a Gate) -> Result<Self, Error> {
        let host = &*workspace.host;
        let mut envelope = workspace.trusted_envelope(&gate.flags)?.fenced(host);
        let path = match &gate.legs {
            Legs::Runner { .. } => None,
            Legs::File(file) => Some(host.folder.join(file)),
            Legs::Nearest => Some(workspace.nearest_gate().ok_or_else(|| {
                Error::refused(
                    "this workspace has no gate.toml",
                    "write one, or use `hardpan gate --protect PATH -- COMMAND`",
                )
            })?),
        };
        let (mut file, folder) = match &path {
            Some(path) => workspace.read_gate(path)?,
            None => {
                let legs = vec![Leg {
                    name: "runner".to_owned(),
                    names_protected: true,
                    ..Leg::default()
                }];
                (GateFile { legs, ..GateFile::default() }, host.folder.clone())
            }
        };
        if let (Legs::Nearest, Some(path)) = (&gate.legs, &path) {
            workspace.require_trust(workspace.untrusted_gate(path, &file))?;
        }
        let flag = Origin::Flag("--protect");
        file.protect.extend(
            gate.protect.iter().map(|path| (host.anchor(&host.folder, path), flag.clone())),
        );
        if file.protect.is_empty() {
            return Err(Error::refused(
                "the gate protects nothing",
                "list paths under `protect`, or give `--protect PATH`",
            ));
        }
        let needs_mounts = |leg: &&Leg| {
            leg.fence != Fence::ReadOnly
                || leg.same_as.is_some()
                || leg.run.iter().any(|word| word.contains("{scratch}"))
        };
        if let Some(leg) = gate
            .select(&file.legs)
            .into_iter()
            .find(needs_mounts)
            .filter(|_| envelope.floor == Floor::Landlock)
        {
            let message =
                format!("`--floor landlock` cannot redirect, which the leg `{}` needs", leg.name);
            return Err(Error::refused(message, "see `hardpan doctor` for how to get namespaces"));
        }
        file.subject =
            gate.subject.as_ref().map(|subject| host.folder.join(subject)).or(file.subject);
        let outside = file.subjects().filter(|subject| {
            subject.exists() && !host.resolve(subject).starts_with(workspace.path())
        });
        let read = |path: &PathBuf| Rule {
            key: Grant::Read,
            base: PathBuf::new(),
            path: path.clone(),
            origin: Origin::Flag("the subject"),
        };
        envelope.grants.files.extend(outside.map(read));

        let mut protected: Vec<_> =
            file.protect.iter().flat_map(|(path, _)| host.places_of(path)).collect();
        protected.sort();
        protected.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(Self { workspace, gate, file, path, folder, envelope, protected })
    }

    pub(super) fn is_protected(&self, path: &Path) -> bool {
        self.protected.iter().any(|top| path.starts_with(top))
    }

    /// A word with `{subject}`, `{scratch}` and a leading `~/` filled in.
    pub(super) fn expand(&self, word: &str, subject: Option<&Path>) -> OsString {
        let (mut expanded, mut rest) = (OsString::new(), word);
        let names = [
            ("{subject}", subject),
            ("{scratch}", Some(Path::new(SCRATCH))),
            ("~", Some(self.workspace.home())),
        ];
        while let Some(first) = rest.chars().next() {
            let before = &word[..word.len() - rest.len()];
            let is_home = rest.starts_with("~/")
                && (before.is_empty()
                    || before.starts_with('-') && before.find('=') == Some(before.len() - 1));
            let known =
                names.iter().find(|(name, _)| rest.starts_with(name) && (*name != "~" || is_home));
            let (length, text) = match known {
                Some((name, Some(path))) => (name.len(), path.as_os_str()),
                _ => (first.len_utf8(), rest[..first.len_utf8()].as_ref()),
            };
            expanded.push(text);
            rest = &rest[length..];
        }
        expanded
    }

    /// Where a path from the file is in a leg's view: its own place if it is a link, and its target.
    pub(super) fn places_of(&self, path: &Path) -> Vec<PathBuf> {
        match path.strip_prefix("{scratch}") {
            Ok(rest) => vec![Path::new(SCRATCH).join(rest)],
            Err(_) => self.workspace.host.places_of(path),
        }
    }

    /// For a message.
    pub(super) fn show(&self, path: &Path) -> String {
        match path.strip_prefix(SCRATCH) {
            Ok(rest) => Path::new("{scratch}").join(rest),
            Err(_) => self.workspace.shorten(path),
        }
        .display()
        .to_string()
    }
}
