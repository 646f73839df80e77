//! Following the programs on `PATH` to their packages and interpreters.

use std::path::Path;

use bstr::ByteSlice;
use hardpan_host::{Resolved, first_entries, read_start};
use hardpan_sources::named::paths_in_script;

use super::follow::{Expected, MAX_ENTRIES, Target};
use super::hooks::is_shell_script;
use super::packages::{
    base_python, environment_of, is_beside, is_real_python, package_of, shebang,
};
use super::trail::Trail;
use crate::builder::Builder;
use crate::place::Access;
use crate::reference::ReferenceKind;

/// How much of a program is read. A script finds its own libraries near its start.
const START_SIZE: usize = 4096;

impl Builder<'_> {
    /// Follows the symlinks and scripts in each folder on `PATH`.
    pub(crate) fn follow_search_path(&mut self) {
        let trail = Trail::from_variable(ReferenceKind::Program, "PATH");
        let mut seen = Vec::new();
        for folder in self.host.search_path().filter(|folder| folder.is_absolute()) {
            let resolved = self.resolver.resolve(&folder);
            if resolved.exists && !seen.contains(&resolved.path) {
                self.follow_programs_in(&resolved, &trail);
                seen.push(resolved.path);
            }
        }
    }

    fn follow_programs_in(&mut self, folder: &Resolved, trail: &Trail) {
        let (top, place) = self.view.place_of(&folder.path);
        // The system's packages lead nowhere else, and there are thousands. Users link into `/usr/local`.
        let is_systems = place.access == Access::System && !folder.path.starts_with("/usr/local");
        // Nothing in the workspace could be followed.
        let is_projects = folder.path.starts_with(&self.workspace.path);
        if is_systems || is_projects || !place.access.shows_host() {
            return;
        }
        // The scripts of an installation were made for its own interpreter.
        let is_installed = top != folder.path && place.origin.is_built_in();

        // A folder that cannot be listed only keeps its links to itself.
        let Ok(mut entries) = first_entries(&folder.path, MAX_ENTRIES) else { return };
        entries.retain(|(_, kind)| kind.is_symlink() || (kind.is_file() && !is_installed));
        entries.sort_by(|(one, _), (other, _)| one.as_os_str().cmp(other.as_os_str()));

        let trail = self.through_links(trail, folder);
        for (path, file_type) in entries {
            if file_type.is_file() {
                self.follow_from_program(&path, &path, &trail);
            } else if !links_to_a_neighbour(&path) {
                self.follow_program(&path, &trail);
            }
        }
    }

    /// Shows the program that `named` leads to, with all that it needs.
    pub(super) fn follow_program(&mut self, named: &Path, trail: &Trail) {
        if let Some(target) = self.find_target(named, Expected::Program, trail) {
            self.show_program(named, target);
        }
    }

    /// Shows a program or script with its package, and follows what it names.
    pub(super) fn show_program(&mut self, named: &Path, mut target: Target) {
        // Without its environment a Python would still start, with other packages.
        if let Some(environment) = environment_of(&target.resolved)
            && !self.follow_environment(environment, &target.trail)
        {
            return;
        }
        let program = target.resolved.path.clone();
        let mut top = program.clone();
        if !self.is_in_view(&program) {
            target.is_verified = is_real_python(&program);
            if let Some(package) = package_of(&target.resolved, &self.host.home)
                && !self.is_too_wide(&package)
            {
                top = package;
            }
        }
        if !self.follow(&target, &top) {
            return;
        }
        if target.is_verified {
            target.trail.foreign = None;
        }
        if top != program && top.join("package.json").exists() {
            self.hide_private_parts(&top);
        }

        self.follow_from_program(named, &program, &target.trail);
    }

    /// Shows a virtual environment, and the Python that it was made from. Returns whether a run has it.
    fn follow_environment(&mut self, named: &Path, trail: &Trail) -> bool {
        let trail = trail.to(ReferenceKind::Interpreter);
        let Some(environment) = self.follow_path(named, Expected::Folder, &trail) else {
            return false;
        };
        let folder = &environment.resolved.path;
        if self.is_first_visit(folder, &trail)
            && let Some(python) = base_python(folder)
        {
            let trail = self.through_file(&environment.trail, &folder.join("pyvenv.cfg"));
            self.follow_program(&python, &trail);
        }
        true
    }

    /// Follows what a program that is in view names, if it is a script. It is at `real`, and is started
    /// as `named`.
    fn follow_from_program(&mut self, named: &Path, real: &Path, trail: &Trail) {
        let (_, place) = self.view.place_of(real);
        let is_packaged = place.access == Access::System && !real.starts_with("/usr/local");
        if is_packaged || !self.is_first_visit(real, trail) {
            return;
        }
        // What the user cannot read, no interpreter of theirs can.
        let Ok(start) = read_start(real, START_SIZE) else { return };
        let interpreter = shebang(&start).and_then(|mut words| words.next());
        let is_usual = |path: &&Path| path.starts_with("/bin") || path.starts_with("/usr/bin");
        if let Some(interpreter) = interpreter.filter(|path| !is_usual(path)) {
            let trail = self.through_file(&trail.to(ReferenceKind::Interpreter), real);
            // The first line of a script that was cloned is as good as a symlink that was.
            let trail = self.through_unheld(&trail, real);
            self.follow_program(interpreter, &trail);
        }

        if trail.is_hook() {
            self.follow_from_hook(named, real, trail);
        } else if interpreter.is_some() && !is_shell_script(real, &start) {
            let trail = self.through_file(trail, real);
            self.follow_modules(real, &start, &trail);
        } else if interpreter.is_some() && names_its_own_folder(&start) {
            self.follow_libraries(named, real, &start, trail);
        }
    }

    /// Follows the files that a shell script finds by way of its own folder. What else it names may be
    /// the user's data.
    fn follow_libraries(&mut self, named: &Path, real: &Path, start: &[u8], trail: &Trail) {
        let paths = paths_in_script(named, real, start, self.host, &self.workspace.path);
        let trail = self.through_file(trail, real);
        let is_own = |path: &&std::path::PathBuf| is_beside(path, named) || is_beside(path, real);
        for library in paths.sourced.iter().filter(is_own) {
            self.follow_path(library, Expected::Data, &trail);
        }
        for program in paths.mentioned.iter().filter(is_own) {
            self.follow_command_word(program, &trail);
        }
    }
}

/// Whether a symlink names another entry of its own folder, which is looked at by itself.
fn links_to_a_neighbour(link: &Path) -> bool {
    link.read_link().is_ok_and(|target| target.components().count() == 1)
}

fn names_its_own_folder(script: &[u8]) -> bool {
    script.contains_str("dirname") || script.contains_str("%/*}")
}
