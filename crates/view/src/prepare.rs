//! Creating the folders and files that a run's mounts need. Nothing else in this crate writes to disk.

use std::ffi::OsString;
use std::fs::{DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use hardpan_envelope::{AgentPath, Envelope, Error, Role};
use hardpan_host::Host;
use hardpan_sources::Workspace;

use crate::agent_paths::agent_paths;
use crate::builder::{Builder, CreationFailures};
use crate::view::{MissingFolder, View};

impl View {
    /// [Resolves](View::resolve) the view for a run, and creates those of hardpan's own folders that
    /// are missing where writes are live.
    ///
    /// Only what exists can be mounted over. If `~/.config/hardpan` were left missing, a run with
    /// `write = ["~"]` could create it, and so write the next run's envelope.
    pub fn prepare(envelope: &Envelope, host: &Host, workspace: &Workspace) -> Result<Self, Error> {
        Self::prepare_for(&[], envelope, host, workspace, |_| {})
    }

    /// The same, for a `command` that may give its agent settings. On the way it calls `on_draft` twice,
    /// with the places so far. Most of them stay, but nothing has been hidden or protected yet.
    pub fn prepare_for(
        command: &[OsString],
        envelope: &Envelope,
        host: &Host,
        workspace: &Workspace,
        on_draft: impl Fn(&Self),
    ) -> Result<Self, Error> {
        let view = Builder::new(envelope, host, workspace, CreationFailures::new())
            .build(command, on_draft)?;
        if view.missing_folders.is_empty() {
            return Ok(view);
        }

        let mut failures = CreationFailures::new();
        for MissingFolder { path, mode } in view.missing_folders {
            if let Err(error) = create_folder(&path, mode) {
                failures.insert(path, error.kind());
            }
        }

        // The host has changed, so the view is built again. Where a folder could not be created, the
        // new view protects what is in its way.
        Builder::new(envelope, host, workspace, failures).build(command, |_| {})
    }
}

/// Creates what is missing of the state that the envelope's profiles give their agents, so that a run
/// has something to mount it on. Call this before the view is resolved.
pub fn make_agent_state(
    envelope: &Envelope,
    host: &Host,
    workspace: &Workspace,
) -> Result<(), Error> {
    let mut entries = Vec::new();
    for profile in &envelope.grants.profiles {
        entries.extend(agent_paths(profile, host, workspace)?);
    }
    for entry in &entries {
        if entry.path.symlink_metadata().is_ok() {
            continue;
        }
        let created = create_agent_path(entry);
        // Another hardpan may have created it meanwhile, which gives EEXIST here.
        if let Err(error) = created
            && !entry.path.exists()
        {
            let message = format!("cannot make {}: {error}", entry.path.display());
            return Err(Error::new(message, "check who owns its folder").at(&entry.origin));
        }
    }
    Ok(())
}

fn create_agent_path(entry: &AgentPath) -> io::Result<()> {
    let path = &entry.path;
    match (entry.role, &entry.initial) {
        (Role::History { is_folder: true } | Role::Private, _) => create_folder(path, 0o700),
        (Role::History { is_folder: false }, None) => create_private_file(path, b""),
        (Role::Login | Role::Settings | Role::Copy, None) => Ok(()),
        (_, Some(content)) => create_private_file(path, content),
    }
}

fn create_private_file(path: &Path, content: &[u8]) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        create_folder(folder, 0o700)?;
    }
    // O_EXCL neither follows a symlink nor overwrites a file that has appeared since the check.
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(content)
}

fn create_folder(path: &Path, mode: u32) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(mode).create(path)
}
