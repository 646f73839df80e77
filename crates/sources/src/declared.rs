//! The sources that an envelope names itself: its files, its tools' scripts and its agents' settings.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::commands::scripts_in;
use super::places::Extent;
use super::reading::EVERYWHERE;
use super::{Care, Source, Sources};
use hardpan_envelope::{Envelope, Profile, Role};
use hardpan_host::Host;

const ENVELOPE: Source = Source::new(Care::Held, "hardpan", "takes a later run's rights from this");
const TOOL: Source = Source::new(Care::Held, "hardpan", "runs this as a tool");
const SETTINGS: Source =
    Source::new(Care::SetAside, "an agent", "takes its settings from this when it next starts");

/// Absolute paths, with links not yet followed.
#[derive(Debug, Default)]
pub(super) struct Declared {
    /// The envelope's files, and hardpan's binary.
    pub(super) own_files: BTreeSet<PathBuf>,
    /// The programs and scripts in tools' commands.
    pub(super) tools: BTreeSet<PathBuf>,
    /// The `settings` of profiles, which may name commands.
    pub(super) settings: BTreeSet<PathBuf>,
    /// What else the profiles' agents load.
    pub(super) agent_files: BTreeSet<PathBuf>,
}

impl Declared {
    pub(super) fn by(envelope: &Envelope, host: &Host, workspace: &Path) -> Self {
        let mut declared = Self::default();
        declared.own_files.extend(envelope.files.iter().cloned().chain(std::env::current_exe()));
        for command in &envelope.restrictions.tool_commands {
            let program = command.first().filter(|program| program.contains('/'));
            declared.tools.extend(program.map(|program| workspace.join(program)));
            for word in command.iter().skip(1).filter(|word| !word.contains('{')) {
                let callers = std::slice::from_ref(host);
                declared.tools.extend(scripts_in(word.as_bytes(), callers, workspace));
            }
        }
        for profile in &envelope.grants.profiles {
            declared.add_profile(profile);
        }
        declared
    }

    fn add_profile(&mut self, profile: &Profile) {
        for entry in &profile.paths {
            match entry.role {
                Role::Settings => _ = self.settings.insert(entry.path.clone()),
                Role::Login | Role::Copy => _ = self.agent_files.insert(entry.path.clone()),
                Role::History { .. } | Role::Private => {}
            }
        }
    }
}

impl Sources {
    pub(super) fn add_declared(&mut self, declared: &Declared) {
        for (paths, source) in [
            (&declared.own_files, ENVELOPE),
            (&declared.tools, TOOL),
            (&declared.settings, SETTINGS),
            (&declared.agent_files, SETTINGS),
        ] {
            let source = Rc::new(source);
            for path in paths {
                self.add_place(path, &source, Extent::Everything);
            }
        }
        let workspace = self.workspace.clone();
        for file in &declared.settings {
            self.add_agent_commands(file, &workspace);
        }
    }

    /// Adds the settings of each profile that the user or the system has written. Like a built-in
    /// profile's, they are sources in a run that does not use the profile too.
    pub(super) fn add_written_profiles(&mut self) {
        let everywhere = Path::new(EVERYWHERE);
        let folders = self.of_callers(|caller| {
            [caller.user_envelope(), caller.system_envelope.clone()]
                .map(|file| file.with_file_name("profiles"))
        });
        let mut declared = Declared::default();
        for folder in folders {
            for file in self.matching(&folder, "*.toml", everywhere) {
                if let Err(error) = self.read_profile(&file, &mut declared) {
                    self.hold_for_unread(&file, &error, everywhere);
                }
            }
        }
        self.add_declared(&declared);
    }

    fn read_profile(
        &self,
        file: &Path,
        declared: &mut Declared,
    ) -> Result<(), hardpan_envelope::Error> {
        for profile in Profile::read(file, &self.callers)? {
            declared.add_profile(&profile);
        }
        Ok(())
    }
}
