//! The sources that an envelope names itself: its files, its tools' scripts and its agents' settings.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hardpan_envelope::{Envelope, Profile, Role};
use hardpan_host::Host;

use super::commands::scripts_in;
use super::reading::everywhere;
use crate::source::{Handling, Source};
use crate::sources::Sources;

const ENVELOPE: Source = Source::held("hardpan", "takes a later run's rights from this");
const TOOL: Source = Source::held("hardpan", "runs this as a tool");
const SETTINGS: Source =
    Source::new(Handling::SetAside, "an agent", "takes its settings from this when it next starts");

/// The paths that an envelope names. They are absolute, with symlinks not yet followed.
#[derive(Debug, Default)]
pub(crate) struct Declared {
    /// The envelope's files, and hardpan's binary.
    pub(crate) own_files: BTreeSet<PathBuf>,
    /// The programs and scripts in tools' commands.
    pub(crate) tools: BTreeSet<PathBuf>,
    /// The `settings` of profiles, which may name commands.
    pub(crate) settings: BTreeSet<PathBuf>,
    /// What else the profiles' agents load.
    pub(crate) agent_files: BTreeSet<PathBuf>,
}

impl Declared {
    pub(crate) fn by(envelope: &Envelope, host: &Host, workspace: &Path) -> Self {
        let mut declared = Self::default();
        declared.own_files.extend(envelope.files.iter().cloned());
        // This fails only without /proc. The binary is then still held if it is in a folder on PATH.
        if let Ok(binary) = std::env::current_exe() {
            declared.own_files.insert(binary);
        }
        for command in &envelope.restrictions.tool_commands {
            declared.add_tool(command, host, workspace);
        }
        for profile in &envelope.grants.profiles {
            declared.add_profile(profile);
        }
        declared
    }

    fn add_tool(&mut self, command: &[String], host: &Host, workspace: &Path) {
        let Some((program, arguments)) = command.split_first() else { return };
        // A name without a slash is looked for on PATH, whose folders are sources already.
        if program.contains('/') {
            self.tools.insert(workspace.join(program));
        }
        // An argument with a `{placeholder}` is only known at the time of a call.
        for argument in arguments.iter().filter(|argument| !argument.contains('{')) {
            self.tools.extend(scripts_in(
                argument.as_bytes(),
                std::slice::from_ref(host),
                workspace,
            ));
        }
    }

    fn add_profile(&mut self, profile: &Profile) {
        for entry in &profile.paths {
            let paths = match entry.role {
                Role::Settings if !entry.is_pattern && !entry.path.is_dir() => &mut self.settings,
                Role::Settings | Role::Login | Role::Copy => &mut self.agent_files,
                Role::History { .. } | Role::Private => continue,
            };
            // A run can make a new file that matches a pattern, so all of its folder counts.
            let folder = entry.path.parent().filter(|_| entry.is_pattern);
            paths.insert(folder.unwrap_or(&entry.path).to_owned());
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
                self.add_tree(path, &source);
            }
        }

        let workspace = self.workspace.clone();
        for file in &declared.settings {
            self.add_agent_commands(file, &workspace);
        }
    }

    /// Adds the settings of each profile that the user or the system has written. Like a built-in
    /// profile's, they are sources in a run that does not use the profile too.
    pub(super) fn add_custom_profiles(&mut self) {
        let folders = self.for_callers(|caller| {
            let envelopes = [caller.user_envelope(), caller.system_envelope.clone()];
            envelopes.map(|file| file.with_file_name("profiles"))
        });

        let mut declared = Declared::default();
        for folder in folders {
            for file in self.expand_own_glob(&folder, "*.toml", everywhere()) {
                match Profile::read(&file, &self.callers) {
                    Ok(for_each_caller) => {
                        for profile in &for_each_caller {
                            declared.add_profile(profile);
                        }
                    }
                    Err(error) => self.hold_for_unread(&file, &error, everywhere()),
                }
            }
        }
        self.add_declared(&declared);
    }
}
