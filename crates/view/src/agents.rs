//! An agent's state, as its profile splits it.
//!
//! Agents save by lock and rename, which a mount on a single file would break. So their folder is a
//! private one, with copies of the files in it.

use std::fs::{DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use hardpan_host::read_if_present;

use super::{Access, Builder};
use hardpan_envelope::{AgentPath, Grant, Restriction, Role};
use hardpan_envelope::{Envelope, Error, LoginSettings, Origin, Profile, Rule};

/// The most bytes that a file of an agent's may have. Claude Code's list of projects can be long.
pub const LARGEST_COPY: u64 = 32 << 20;

/// A file of which a run has a private copy, and whose changes matter.
#[derive(Clone, Debug)]
pub struct Tended {
    /// `Login` or `Settings`.
    pub role: Role,
    /// Where the copy is.
    pub inside: PathBuf,
    /// Where the live file is, or would be.
    pub live: PathBuf,
    /// What the copy starts with, if it exists.
    pub content: Option<Vec<u8>>,
    /// Which parts of a login are settings.
    pub login_settings: LoginSettings,
    /// Where it was asked for.
    pub origin: Origin,
}

/// Makes what a run has to mount its agent's state on.
pub fn make_agent_state(envelope: &Envelope) -> Result<(), Error> {
    for entry in envelope.grants.profiles.iter().flat_map(|profile| &profile.paths) {
        // Another hardpan may have made it meanwhile.
        if entry.path.symlink_metadata().is_err()
            && let Err(error) = make(entry)
            && !entry.path.exists()
        {
            let message = format!("cannot make {}: {error}", entry.path.display());
            return Err(Error::new(message, "check who owns its folder").at(&entry.origin));
        }
    }
    Ok(())
}

fn make(AgentPath { role, path, initial, .. }: &AgentPath) -> io::Result<()> {
    let make_folder = |path: &Path| DirBuilder::new().recursive(true).mode(0o700).create(path);
    let content: &[u8] = match (role, initial) {
        (Role::History { is_folder: true } | Role::Private, _) => return make_folder(path),
        (_, Some(content)) => content,
        (Role::History { is_folder: false }, None) => b"",
        (Role::Login | Role::Settings | Role::Copy, None) => return Ok(()),
    };
    path.parent().map_or(Ok(()), make_folder)?;
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?.write_all(content)
}

impl Builder<'_> {
    pub(super) fn add_agent_state(&mut self, envelope: &Envelope) -> Result<(), Error> {
        for profile in &envelope.grants.profiles {
            for entry in &profile.paths {
                self.add_agent_path(envelope, profile, entry)
                    .map_err(|error| error.at(&entry.origin))?;
            }
        }
        Ok(())
    }

    fn add_agent_path(
        &mut self,
        envelope: &Envelope,
        profile: &Profile,
        entry: &AgentPath,
    ) -> Result<(), Error> {
        let AgentPath { role, path, origin, is_shared, .. } = entry;
        let (resolved, places) = (self.resolver.resolve(path), self.host.places_of(path));
        let rule = Rule {
            key: Grant::Write,
            base: PathBuf::new(),
            path: path.clone(),
            origin: origin.clone(),
        };
        self.refuse_own(envelope, &rule, &resolved).and_then(|()| self.refuse_escape(&resolved))?;
        let is_narrowed =
            |key| places.iter().any(|place| self.view.narrowing.rule(key, place).is_some());
        let is_frozen = is_narrowed(Restriction::DenyWrite)
            || is_narrowed(Restriction::Hold) && *role != Role::Settings;
        if is_narrowed(Restriction::Hide) || self.workspace.path.starts_with(&resolved.path) {
            return Ok(());
        }
        let access = match role {
            Role::Private => Access::Private { mode: 0o700 },
            Role::History { .. } if is_frozen => Access::Read,
            Role::History { .. } => Access::History,
            _ if resolved.path.is_dir() => Access::Scratch,
            Role::Login | Role::Settings | Role::Copy => {
                // A dotfile's link is left out, so that the folder it leads into stays out of the view.
                return self.copy_agent_file(profile, entry, &places[0], resolved.path, is_frozen);
            }
        };
        self.put_links(&resolved, origin);
        // A grant for the same path is the user's own choice.
        self.view
            .places
            .entry(resolved.path.clone())
            .or_insert(super::Place { access, origin: origin.clone() });
        if *is_shared && *self.view.access_at(&resolved.path) == Access::History {
            self.protect_other_projects(&resolved.path, origin)?;
        }
        Ok(())
    }

    /// Puts a copy of the file at `live` at the path `inside`.
    fn copy_agent_file(
        &mut self,
        profile: &Profile,
        AgentPath { role, origin, .. }: &AgentPath,
        inside: &Path,
        live: PathBuf,
        is_frozen: bool,
    ) -> Result<(), Error> {
        // Without its settings an agent would also be without the rules and hooks that restrain it.
        let content = read_if_present(&live, LARGEST_COPY)?;
        let has_settings =
            *role == Role::Settings || *role == Role::Login && !profile.login_settings.is_empty();
        match self.view.access_at(inside) {
            Access::Private { .. } if *role != Role::Copy && !is_frozen => {
                self.view.tended.push(Tended {
                    role: *role,
                    inside: inside.to_owned(),
                    live,
                    content: content.clone(),
                    login_settings: profile.login_settings.clone(),
                    origin: origin.clone(),
                });
            }
            Access::History if has_settings && content.is_none() => {
                let message = format!(
                    "{} does not exist, so it cannot be kept from the `history` folder around it",
                    live.display()
                );
                return Err(Error::new(message, "create it, or list its folder under `private`"));
            }
            _ => {}
        }
        if let Some(content) = content {
            self.put(inside.to_owned(), Access::Settings(content), origin.clone());
        }
        Ok(())
    }
}
