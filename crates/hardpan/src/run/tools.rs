//! What a run with `--tools` is given: the broker's socket, the `hardpan` command, and its agent's settings.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use hardpan_envelope::{Envelope, Origin, Profile, Role, laid_over};
use hardpan_view::{Access, Place, View};

use super::request::Tools;
use crate::inside::BROKER_IN_RUN;
use crate::notice::Notice;
use crate::workspace::Workspace;

const ORIGIN: Origin = Origin::Flag("--tools");

impl Workspace {
    /// Adds to a run's `view`, and to the arguments of the `envelope`'s profiles.
    pub(super) fn offer_tools(&self, tools: &Tools, envelope: &mut Envelope, view: &mut View) {
        view.places.insert(BROKER_IN_RUN.into(), Place { access: Access::Socket, origin: ORIGIN });

        let mut program = PathBuf::from("hardpan");
        if let Some(given) = &tools.program {
            program = self.host.resolve(given);
            // Where the view has something else already, that is a rule's doing, and stays.
            if matches!(view.place_of(&program).1.access, Access::Absent | Access::Private { .. }) {
                view.places.insert(program.clone(), Place { access: Access::Read, origin: ORIGIN });
            }
        }
        for profile in &mut envelope.grants.profiles {
            self.offer_to_agent(profile, &program, view);
        }

        for entry in &envelope.grants.state_paths {
            let state = self.host.resolve(&entry.path);
            let is_mounted = view.places.get(&state).is_some_and(|place| place.access.shows_host());
            if is_mounted && state.is_file() {
                self.notify(Notice::StateNotFollowed(state));
            }
        }
    }

    /// Has the profile's agent start `program` as an MCP server.
    fn offer_to_agent(&self, profile: &mut Profile, program: &Path, view: &mut View) {
        let offer = profile.tools.for_program(program);
        if offer.is_empty() {
            self.notify(Notice::ToolsNotOffered(format!(
                "the profile `{}` has no way to add a server",
                profile.name
            )));
        }
        profile.arguments.add(&offer.arguments);

        for (name, json) in &offer.variables {
            let own = view.environment.get(OsStr::new(name));
            let Some(merged) = laid_over(own.map_or(b"{}", |own| own.as_encoded_bytes()), json)
            else {
                self.notify(Notice::ToolsNotOffered(format!("{name} is not plain JSON")));
                continue;
            };
            view.environment.insert(name.into(), merged.into());
        }

        for (name, json) in &offer.settings {
            let mut entries = profile.paths.iter().filter(|entry| entry.role == Role::Settings);
            let Some(entry) = entries.find(|entry| entry.path.ends_with(name)) else { continue };
            let live = self.host.resolve(&entry.path);
            let copy = view.agent_files.iter_mut().find(|file| file.live == live);
            let merged = copy
                .as_ref()
                .and_then(|copy| laid_over(copy.content.as_deref().unwrap_or(b"{}"), json));
            let (Some(copy), Some(merged)) = (copy, merged) else {
                let why =
                    format!("{} is not plain JSON, or the run has no copy of it", live.display());
                self.notify(Notice::ToolsNotOffered(why));
                continue;
            };
            // The run is taken to have begun with this, so it is no change of the run's.
            copy.content = Some(merged.clone().into());
            let place = Place { access: Access::Settings(merged.into()), origin: ORIGIN };
            view.places.insert(copy.inside.clone(), place);
        }
    }
}
