//! Puts a gate's file, flags and envelope together, before anything is run.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use hardpan_envelope::{Envelope, Floor, Grant, Origin, Rule};
use hardpan_host::Host;

use super::file::{GateFile, ProtectedPath};
use super::leg::{Fence, Leg};
use super::placeholders::{self, SCRATCH, SCRATCH_FOLDER};
use super::report::Fingerprint;
use super::request::{Gate, Legs};
use super::sightings::Sightings;
use super::witness::Witness;
use crate::{Error, Workspace};

/// All that is settled before a gate's first leg.
pub(super) struct Setup<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) gate: &'a Gate,
    /// The gate's file, with the subject and the protected paths of the request added.
    pub(super) file: GateFile,
    /// Where that file is, unless the gate has only a test runner.
    pub(super) file_path: Option<PathBuf>,
    /// The folder that the legs start in.
    pub(super) folder: PathBuf,
    /// The workspace's envelope, with every write staged and the subjects readable.
    pub(super) envelope: Envelope,
    /// Where the protected paths really are. None is inside another.
    pub(super) protected: Vec<PathBuf>,
    /// Each subject that can be read, as it is now.
    fingerprints: BTreeMap<PathBuf, Fingerprint>,
    /// What the legs go on to see of the protected paths.
    pub(super) sightings: Sightings,
}

impl<'a> Setup<'a> {
    /// Reads the envelope and the gate's file, and requires trust for whichever grants.
    pub(super) fn new(workspace: &'a Workspace, gate: &'a Gate) -> Result<Self, Error> {
        let host = &*workspace.host;
        let mut envelope = workspace.trusted_envelope(&gate.flags)?.fenced(host);
        let loaded = Loaded::read(workspace, &gate.legs)?;
        // A file that the caller has named is trusted by that.
        if let (Legs::Nearest, Some(path)) = (&gate.legs, &loaded.file_path) {
            workspace.require_trust(workspace.untrusted_gate(path, &loaded.file))?;
        }
        let Loaded { file, file_path, folder } = loaded.with_request(gate, host);

        if file.protect.is_empty() {
            let hint = "list paths under `protect`, or give `--protect PATH`";
            return Err(Error::refused("the gate protects nothing", hint));
        }

        if envelope.floor == Floor::Landlock
            && let Some(leg) = gate.select(&file.legs).into_iter().find(|leg| needs_mounts(leg))
        {
            let message =
                format!("`--floor landlock` cannot redirect, which the leg `{}` needs", leg.name);
            return Err(Error::refused(message, "see `hardpan doctor` for how to get namespaces"));
        }

        for subject in file.subjects() {
            // A subject that is missing refuses the gate at admission.
            if subject.exists() && !host.resolve(subject).starts_with(workspace.path()) {
                envelope.grants.files.push(Rule {
                    key: Grant::Read,
                    base: PathBuf::new(),
                    path: subject.clone(),
                    origin: Origin::Flag("the subject"),
                });
            }
        }

        let protected = outermost_places(&file.protect, host);
        let subjects: BTreeSet<_> = file.subjects().collect();
        let fingerprints = subjects.into_iter().filter_map(|path| Fingerprint::of(path));
        let fingerprints = fingerprints.map(|file| (file.path.clone(), file)).collect();
        let sightings = Sightings::default();
        Ok(Self {
            workspace,
            gate,
            file,
            file_path,
            folder,
            envelope,
            protected,
            fingerprints,
            sightings,
        })
    }

    /// One of the gate's subjects as it was before the first leg, unless it could not be read.
    pub(super) fn fingerprint(&self, subject: &Path) -> Option<&Fingerprint> {
        self.fingerprints.get(subject)
    }

    /// Takes a witness of each protected path.
    pub(super) fn witness_all(&self) -> Result<Vec<Witness>, Error> {
        let witnesses: Vec<_> =
            self.protected.iter().map(|path| Witness::of(path)).collect::<Result<_, _>>()?;
        self.sightings.add(&witnesses);
        Ok(witnesses)
    }

    /// Whether a resolved path is a protected one, or is in one.
    pub(super) fn is_protected(&self, path: &Path) -> bool {
        self.protected.iter().any(|top| path.starts_with(top))
    }

    /// One of a leg's words, with its placeholders filled in.
    pub(super) fn expand(&self, word: &str, subject: Option<&Path>) -> OsString {
        placeholders::expand(word, subject, self.workspace.home())
    }

    /// Where a path from the file is in a leg's view: its own place if it is a symlink, and then
    /// where it leads.
    pub(super) fn places_of(&self, path: &Path) -> Vec<PathBuf> {
        match path.strip_prefix(SCRATCH) {
            Ok(rest) => vec![Path::new(SCRATCH_FOLDER).join(rest)],
            Err(_) => self.workspace.host.places_of(path),
        }
    }

    /// A path for a message, as it could be written in the gate's file.
    pub(super) fn show(&self, path: &Path) -> String {
        let shown = match path.strip_prefix(SCRATCH_FOLDER) {
            Ok(rest) => Path::new(SCRATCH).join(rest),
            Err(_) => self.workspace.shorten(path),
        };
        shown.display().to_string()
    }
}

/// A gate's file as it was read. The fields are those of [`Setup`].
pub(super) struct Loaded {
    pub(super) file: GateFile,
    pub(super) file_path: Option<PathBuf>,
    folder: PathBuf,
}

impl Loaded {
    /// Reads the file that `legs` means, whether or not it is trusted.
    pub(super) fn read(workspace: &Workspace, legs: &Legs) -> Result<Self, Error> {
        let path = match legs {
            Legs::Nearest => workspace.nearest_gate().ok_or_else(|| {
                let hint = "write one, as docs/gate.md shows, or use `hardpan gate --protect PATH -- COMMAND`";
                Error::refused("this workspace has no gate.toml", hint)
            })?,
            Legs::File(named) => workspace.folder().join(named),
            Legs::Runner { .. } => {
                let file = GateFile { legs: vec![Leg::for_runner()], ..GateFile::default() };
                return Ok(Self { file, file_path: None, folder: workspace.folder().to_owned() });
            }
        };
        let (file, folder) = workspace.read_gate(&path)?;
        Ok(Self { file, file_path: Some(path), folder })
    }

    /// Adds the subject and the protected paths that the request has.
    pub(super) fn with_request(mut self, gate: &Gate, host: &Host) -> Self {
        if let Some(subject) = &gate.subject {
            self.file.subject = Some(host.folder.join(subject));
        }
        for path in &gate.protect {
            let path = host.anchor(&host.folder, path);
            self.file.protect.push(ProtectedPath { path, origin: Origin::Flag("--protect") });
        }
        self
    }
}

/// Whether a leg needs a mount namespace. Landlock alone can only make a path read-only.
fn needs_mounts(leg: &Leg) -> bool {
    // A variable may name the scratch folder for a program that can do without it.
    let needs_scratch = leg.command.iter().any(|word| word.contains(SCRATCH));
    leg.fence != Fence::ReadOnly || leg.same_as.is_some() || needs_scratch
}

/// Each protected path and where it leads, without those that are inside another.
fn outermost_places(protect: &[ProtectedPath], host: &Host) -> Vec<PathBuf> {
    let mut places: Vec<_> = protect.iter().flat_map(|entry| host.places_of(&entry.path)).collect();
    // In this order a folder comes just before what is in it.
    places.sort();
    places.dedup_by(|inner, outer| inner.starts_with(outer));
    places
}
