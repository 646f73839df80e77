//! An agent's state, as its profile splits it into history, logins, settings and the rest.
//!
//! Agents save a file by renaming a new one over it, which fails on a mount point (EBUSY). So their
//! folder is a private one, with copies of the files in it.

use std::path::{Path, PathBuf};

use hardpan_envelope::{AgentPath, Error, Profile, Restriction, Role};
use hardpan_host::read_if_present;

use crate::agent_paths::agent_paths;
use crate::builder::Builder;
use crate::place::Access;
use crate::view::{AgentFile, MAX_AGENT_FILE_SIZE};

/// An agent's file, of which a run is to get a copy.
struct FileToCopy<'a> {
    profile: &'a Profile,
    entry: &'a AgentPath,
    /// The copy's path in the run.
    inside: &'a Path,
    live: PathBuf,
    /// Whether a rule keeps changes to the copy from ever reaching the live file.
    is_write_denied: bool,
}

impl Builder<'_> {
    pub(crate) fn add_agent_state(&mut self) -> Result<(), Error> {
        for profile in &self.envelope.grants.profiles {
            for entry in &agent_paths(profile, self.host, self.workspace)? {
                self.add_agent_path(profile, entry).map_err(|error| error.at(&entry.origin))?;
            }
        }
        Ok(())
    }

    fn add_agent_path(&mut self, profile: &Profile, entry: &AgentPath) -> Result<(), Error> {
        let resolved = self.resolver.resolve(&entry.path);
        // The folder around such a file is the user's to grant, and a symlink in it is not refused.
        if entry.is_inherited && self.view.access_at(&entry.path).shows_host() {
            return Ok(());
        }
        // The path itself if it is a symlink, and then where it leads. A rule may name either.
        let names = self.host.places_of(&entry.path);

        // A profile can lead to live writes, so it is checked as a `write` grant is.
        self.refuse_own_files(&resolved, &Access::Write)?;
        self.refuse_escape(&resolved)?;

        let is_covered_by =
            |key| names.iter().any(|name| self.view.narrowing.rule(key, name).is_some());
        if is_covered_by(Restriction::Hide) || self.workspace.path.starts_with(&resolved.path) {
            return Ok(());
        }
        // A change to settings is held in any case, so `hold` takes nothing away from those.
        let is_write_denied = is_covered_by(Restriction::DenyWrite)
            || (is_covered_by(Restriction::Hold) && entry.role != Role::Settings);

        let access = match entry.role {
            Role::Settings | Role::Copy if self.is_dealt_with(&names[0]) => return Ok(()),
            Role::Private => Access::Private { mode: 0o700 },
            Role::History { .. } if is_write_denied => Access::Read,
            Role::History { .. } => Access::History,
            Role::Settings if entry.is_inherited && resolved.path.is_dir() => Access::Read,
            Role::Login | Role::Settings | Role::Copy if resolved.path.is_dir() => Access::Scratch,
            Role::Login | Role::Settings | Role::Copy => {
                // The copy takes the place of a dotfile's symlink, so that the folder it leads into
                // stays out of the view.
                let inside = &names[0];
                let live = resolved.path;
                return self.copy_file(FileToCopy {
                    profile,
                    entry,
                    inside,
                    live,
                    is_write_denied,
                });
            }
        };

        self.view.put_links(&resolved, &entry.origin);
        // A grant for the same path is the user's own choice. So is a workspace that has the folder
        // to which a dotfile's symlink leads.
        let is_staged = *self.view.access_at(&resolved.path) == Access::Stage;
        let is_left_as_granted =
            self.has_place(&resolved.path) || (is_staged && entry.role == Role::Settings);
        if !is_left_as_granted {
            if access == Access::Scratch && entry.role == Role::Settings && !is_write_denied {
                let folder = agent_file(profile, entry, &resolved.path, resolved.path.clone());
                self.view.agent_files.push(folder);
            }
            self.put(resolved.path.clone(), access, &entry.origin);
        }
        if entry.is_shared && *self.view.access_at(&resolved.path) == Access::History {
            self.protect_other_projects(&resolved.path, &entry.origin)?;
        }
        Ok(())
    }

    /// Whether `path` lies in a folder that an earlier entry shows.
    ///
    /// It then gets no mount of its own, which would keep the agent from removing it and making it anew.
    fn is_dealt_with(&self, path: &Path) -> bool {
        let (folder, place) = self.view.place_of(path);
        place.access == Access::Scratch
            && self.view.agent_files.iter().any(|file| file.inside == folder)
    }

    fn copy_file(&mut self, file: FileToCopy) -> Result<(), Error> {
        let FileToCopy { profile, entry, inside, live, is_write_denied } = file;
        // An unreadable file stops the run. Without its settings, an agent would also be without the
        // rules and hooks that restrain it.
        let content = read_if_present(&live, MAX_AGENT_FILE_SIZE)?;
        let enclosing = self.view.access_at(inside);
        // A variable can name a file of the workspace's. That is staged and held where it is.
        if *enclosing == Access::Stage && entry.role == Role::Settings && !entry.is_mixed {
            return Ok(());
        }

        // A history folder is live, and a mount cannot keep a run from creating a file in it.
        let has_settings = entry.role == Role::Settings
            || (entry.role == Role::Login && !profile.login_settings.is_empty());
        if *enclosing == Access::History && has_settings && content.is_none() {
            let message = format!(
                "{} does not exist, so it cannot be kept from the `history` folder around it",
                live.display()
            );
            return Err(Error::new(message, "create it, or list its folder under `private`"));
        }

        let changes_matter = matches!(entry.role, Role::Login | Role::Settings) && !is_write_denied;
        if changes_matter && matches!(enclosing, Access::Private { .. }) {
            let file = agent_file(profile, entry, inside, live);
            self.view.agent_files.push(AgentFile { content: content.clone(), ..file });
        }
        if let Some(content) = content {
            self.put(inside.to_owned(), Access::Settings(content), &entry.origin);
        }
        Ok(())
    }
}

fn agent_file(profile: &Profile, entry: &AgentPath, inside: &Path, live: PathBuf) -> AgentFile {
    AgentFile {
        role: entry.role,
        inside: inside.to_owned(),
        live,
        content: None,
        login_settings: profile.login_settings.clone(),
        mixed_settings: entry.is_mixed.then(|| profile.mixed_settings.clone()),
        dropped: profile.dropped_within(entry).into_iter().map(Path::to_owned).collect(),
        origin: entry.origin.clone(),
    }
}
