//! The sources that an envelope names itself: its files, its tools' code and its agents' settings.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hardpan_envelope::{Envelope, Profile, Role};
use hardpan_host::glob::{Glob, folded_names};
use hardpan_host::lookups::noted;
use hardpan_host::{Host, OTHER_CA_VARIABLES, USUAL_CA_VARIABLES};

use super::reading::everywhere;
use crate::entry::{Coverage, Usage};
use crate::source::{Handling, Source};
use crate::sources::Sources;
use crate::tool_code::code_of_tools;

const ENVELOPE: Source = Source::held("hardpan", "takes a later run's rights from this");
const TOOL: Source = Source::held("hardpan", "runs this as a tool, or to get a secret");
const TOOL_MODULE: Source = Source::held("a tool", "can load this as code, at its next call");
const SETTINGS: Source =
    Source::new(Handling::SetAside, "an agent", "takes its settings from this when it next starts");

/// The paths that an envelope names. They are absolute, with symlinks not yet followed.
#[derive(Debug, Default, Hash)]
pub(crate) struct Declared {
    /// The envelope's files, hardpan's binary, and the CAs that decide who gets a secret.
    pub(crate) own_files: BTreeSet<PathBuf>,
    /// The tools' code. A path with wildcards stands for whatever a tool could load from a folder.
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
        declared.own_files.extend(certificate_files(envelope, host));
        declared.tools = code_of_tools(envelope, host, workspace);
        for profile in &envelope.grants.profiles {
            declared.add_profile(profile);
        }
        declared
    }

    fn add_profile(&mut self, profile: &Profile) {
        for entry in &profile.paths {
            let paths = match entry.role {
                Role::Settings if !entry.is_pattern && !noted(&entry.path).is_dir() => {
                    &mut self.settings
                }
                Role::Settings | Role::Login | Role::Copy => &mut self.agent_files,
                Role::History { .. } | Role::Private => continue,
            };
            // A run can make a new file that matches a pattern, so all of its folder counts.
            let folder = entry.path.parent().filter(|_| entry.is_pattern);
            paths.insert(folder.unwrap_or(&entry.path).to_owned());
        }
    }
}

/// The files and folders of CAs that the caller's or the envelope's variables name.
fn certificate_files(envelope: &Envelope, host: &Host) -> Vec<PathBuf> {
    let mut values = Vec::new();
    for name in USUAL_CA_VARIABLES.into_iter().chain(OTHER_CA_VARIABLES) {
        values.extend(host.variable(name));
        let set = envelope.grants.variables.iter().filter(|variable| variable.name == name);
        values.extend(set.filter_map(|variable| variable.value.as_deref()));
    }
    let paths =
        values.into_iter().flat_map(std::env::split_paths).map(|path| host.folder.join(path));
    paths.filter(|path| *path != host.folder).collect()
}

impl Sources {
    pub(super) fn add_declared(&mut self, declared: &Declared) {
        for (paths, source) in [
            (&declared.own_files, ENVELOPE),
            (&declared.settings, SETTINGS),
            (&declared.agent_files, SETTINGS),
        ] {
            let source = Rc::new(source);
            for path in paths {
                self.add_tree(path, &source);
            }
        }

        self.add_tool_code(&declared.tools);

        let workspace = self.workspace.clone();
        for file in &declared.settings {
            self.add_agent_commands(file, &workspace);
        }
    }

    fn add_tool_code(&mut self, paths: &BTreeSet<PathBuf>) {
        let workspace = self.workspace.clone();
        let tool = Rc::new(TOOL);
        let mut globs = Vec::new();
        for path in paths {
            // No character of the workspace's own path is a wildcard.
            let relative = path.strip_prefix(&workspace).unwrap_or(path);
            let glob = Glob::new(&workspace, relative, &mut self.resolver);
            if glob.is_literal() {
                self.add_tree(path, &tool);
            } else {
                globs.push(glob);
            }
        }

        // These come last, so that a file which is known to be run is described as that.
        let module = Rc::new(TOOL_MODULE);
        for glob in globs {
            self.add_modules(&glob, &module);
        }
    }

    /// Adds the files that a glob names, whether or not they exist yet.
    fn add_modules(&mut self, glob: &Glob, source: &Rc<Source>) {
        let whole = glob.whole();
        for link in &glob.links {
            self.insert_path(link, source, Coverage::Name);
        }
        if !self.is_relevant(&whole) {
            return;
        }

        self.module_globs.insert(folded_names(&whole));
        if let [name] = glob.rest.as_slice() {
            self.add_glob(&glob.start, Path::new(name), source, Usage::Script);
        } else {
            // Looking for the matches of a deeper glob could walk the whole project, at every command.
            self.insert_path(&whole, source, Coverage::Tree);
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
