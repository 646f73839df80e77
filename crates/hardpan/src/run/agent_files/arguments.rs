//! Checking the arguments that the user gives an agent against those of its profile.

use std::path::{Path, PathBuf};

use hardpan_envelope::{Envelope, Origin, Profile, Role};
use hardpan_host::read_small;
use hardpan_view::{Access, Place, Reach, View};

use crate::notice::Notice;
use crate::run::request::Run;
use crate::workspace::Workspace;

/// The name of the file that has the user's settings with the profile's on top.
const MERGED_FILE: &str = "hardpan-settings.json";

impl Workspace {
    /// Warns of an argument that turns the agent's own sandbox on.
    pub(crate) fn warn_of_own_sandbox(&self, run: &Run, envelope: &Envelope) {
        for profile in &envelope.grants.profiles {
            if let Some(argument) = profile.arguments.sandbox_argument(&run.command) {
                self.notify(Notice::OwnSandbox(argument));
            }
        }
    }

    /// If the command names a file of settings that would replace the profile's, puts a file with both
    /// in the `view`, and returns the run that names that one.
    ///
    /// The content is not passed as an argument, since it often has a key, which `ps` would show.
    pub(crate) fn with_merged_settings(
        &self,
        run: &Run,
        envelope: &Envelope,
        view: &mut View,
    ) -> Option<Run> {
        let (profile, given) =
            envelope.grants.profiles.iter().find_map(|profile| {
                Some((profile, profile.arguments.given_option(&run.command)?))
            })?;
        let folder = self.host.folder.join(run.folder.as_deref().unwrap_or(Path::new("")));
        // The agent itself complains of a file that is missing or damaged.
        let content = self.read_as_run(view, &folder.join(&given.value))?;
        let merged = profile.arguments.merged_with(&content)?;

        let path = self.private_folder(profile, view)?.join(MERGED_FILE);
        let origin =
            Origin::BuiltIn("it has the settings that the command names, and the profile's");
        view.places.insert(path.clone(), Place { access: Access::Settings(merged.into()), origin });

        let mut run = run.clone();
        given.replace_value(&mut run.command, path.into());
        Some(run)
    }

    /// The live content of a file, if a run is shown it.
    fn read_as_run(&self, view: &View, path: &Path) -> Option<Vec<u8>> {
        let verdict = view.verdict(&self.host, path);
        match (&view.place_of(&verdict.path).1.access, verdict.reach) {
            (Access::Settings(content), _) => Some(content.clone()),
            (access, reach) if access.shows_host() && reach >= Reach::Read => {
                read_small(&verdict.path).ok()
            }
            _ => None,
        }
    }

    /// A folder that starts out empty: one of the profile's, or else home.
    fn private_folder(&self, profile: &Profile, view: &View) -> Option<PathBuf> {
        let entries = profile.paths.iter().filter(|entry| entry.role == Role::Private);
        let folders = entries.map(|entry| self.host.resolve(&entry.path));
        let mut folders = folders.chain([self.host.home.clone()]);
        folders.find(|folder| matches!(view.place_of(folder).1.access, Access::Private { .. }))
    }
}
