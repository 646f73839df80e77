//! Following the variables that a run gets from its caller to the files that they name.

use std::env::split_paths;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_envelope::{Scope, is_secret_name};
use hardpan_host::table::{column, rows};

use super::follow::Expected;
use super::packages::{base_python, is_real_python};
use super::trail::Trail;
use crate::builder::Builder;
use crate::reference::{ReferenceKind, Withheld};

const TABLE: &str = include_str!("../../data/references.txt");
/// The variables that move a file of logins, though their names do not say so.
const LOGIN_FILES: [&str; 5] = ["KUBECONFIG", "NETRC", "PGPASSFILE", "XAUTHORITY", "RCLONE_CONFIG"];

impl Builder<'_> {
    /// Follows the variables in `data/references.txt`.
    pub(crate) fn follow_known_variables(&mut self) {
        let host = self.host;
        for row in rows(TABLE) {
            let (kind, rest) = column(row);
            let (names, _reason) = rest.split_once(':').unwrap_or((rest, ""));
            for name in names.split(' ') {
                // An envelope may have set another value.
                let value = host.variable(name).filter(|value| self.is_passed(name, value));
                let Some(value) = value else { continue };
                let trail = Trail::from_variable(ReferenceKind::Variable, name);
                match kind {
                    "paths" => self.follow_path_list(value, &trail),
                    "command" => self.follow_command(value.as_bytes(), &trail),
                    "environment" => self.follow_activated(Path::new(value), &trail),
                    other => panic!("unknown kind {other}"),
                }
            }
        }

        // These are only noted, so that `audit` and a failure can name the grant.
        for name in [".venv", "venv"] {
            let python = self.workspace.path.join(name).join("bin/python");
            self.follow_program(&python, &Trail::new(ReferenceKind::Interpreter));
        }
    }

    fn is_passed(&self, name: &str, value: &OsStr) -> bool {
        self.view.environment.get(OsStr::new(name)).is_some_and(|passed| passed == value)
    }

    /// Follows each variable that the envelope passes on by name, or a flag sets, to a file.
    pub(crate) fn follow_granted_variables(&mut self) {
        for variable in &self.envelope.grants.variables {
            // To trust a project's `set` is not to have granted a path.
            let is_callers = variable.value.is_none() || variable.origin.scope() == Scope::Flags;
            let value = self.view.environment.get(&variable.name).filter(|_| is_callers);
            let Some(path) = value.map(|value| Path::new(value).to_owned()) else { continue };

            let trail = Trail::from_variable(ReferenceKind::Variable, variable.name.display());
            let names_a_login = is_secret_name(variable.name.as_bytes())
                || LOGIN_FILES.iter().any(|name| variable.name == *name);
            if !names_a_login {
                self.follow_file(&path, &trail);
            } else if let Some(target) = self.find_target(&path, Expected::Data, &trail)
                && !self.is_in_view(&target.resolved.path)
            {
                self.note(target.resolved.path, &target.trail, Some(Withheld::Credential));
            }
        }
    }

    fn follow_file(&mut self, path: &Path, trail: &Trail) {
        match self.find_target(path, Expected::Program, trail) {
            Some(program) => self.show_program(path, program),
            None => drop(self.follow_path(path, Expected::Data, trail)),
        }
    }

    /// Follows each file or folder in a list that is written as `PATH` is.
    fn follow_path_list(&mut self, list: &OsStr, trail: &Trail) {
        for path in split_paths(list) {
            self.follow_file_or_folder(&path, trail);
        }
    }

    pub(crate) fn follow_file_or_folder(&mut self, path: &Path, trail: &Trail) {
        if !path.is_dir() {
            self.follow_path(path, Expected::Data, trail);
        } else if let Some(folder) = self.follow_path(path, Expected::Folder, trail) {
            self.hide_private_parts(&folder.resolved.path);
        }
    }

    /// Follows an environment that the caller has activated. By that, the caller has chosen its Python,
    /// even if the environment is in the workspace. But a run may have changed where it leads since, so
    /// it has to be a real one.
    fn follow_activated(&mut self, environment: &Path, trail: &Trail) {
        let is_environment =
            ["pyvenv.cfg", "conda-meta"].iter().any(|name| environment.join(name).exists());
        if !is_environment || self.follow_path(environment, Expected::Folder, trail).is_none() {
            return;
        }

        let trail = trail.to(ReferenceKind::Interpreter);
        for python in [Some(environment.join("bin/python")), base_python(environment)] {
            let Some(python) = python else { continue };
            let Some(mut target) = self.find_target(&python, Expected::Program, &trail) else {
                continue;
            };
            if self.is_in_view(&target.resolved.path) || is_real_python(&target.resolved.path) {
                target.trail.untrusted = None;
            } else {
                target.trail = self.through_file(&target.trail, &environment.join("pyvenv.cfg"));
            }
            self.show_program(&python, target);
        }
    }
}
