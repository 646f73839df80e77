//! Collecting the permission sources, from the catalogue and from this host's files and variables.
//!
//! Each module here adds one family of sources, by way of `places`. Each reads the host through
//! `reading`, which turns a failure into a hold.

pub(crate) mod agent_settings;
pub(crate) mod catalogue;
pub(crate) mod commands;
pub(crate) mod declared;
mod dotfiles;
mod folders;
mod git;
mod places;
mod reading;
mod search_path;
mod start_up;
pub(crate) mod variables;

use std::path::Path;
use std::rc::Rc;

use hardpan_envelope::Envelope;
use hardpan_host::Host;

use self::declared::Declared;
use crate::sources::Sources;
use crate::stored::StoredRules;
use crate::workspace::Workspace;

impl Sources {
    /// The sources that a change in `roots` could touch.
    pub fn derive(
        host: &Host,
        workspace: &Workspace,
        roots: &[&Path],
        envelope: &Envelope,
    ) -> Self {
        Self::derive_with(host, workspace, roots, envelope, &StoredRules::default())
    }

    /// The sources that a change in `roots` could touch, together with those that were `stored` for the
    /// runs that made the change.
    pub fn derive_with(
        host: &Host,
        workspace: &Workspace,
        roots: &[&Path],
        envelope: &Envelope,
        stored: &StoredRules,
    ) -> Self {
        let mut sources = Self::empty(stored.callers_after(host), &workspace.path, roots);
        let declared = Declared::by(envelope, host, &workspace.path);
        sources.add_from_host(workspace, [&declared, &stored.declared]);
        stored.add_entries_to(&mut sources);
        sources
    }

    /// Adds what hardpan's own files list, what is `declared`, and all that those and the host lead to.
    pub(crate) fn add_from_host(&mut self, workspace: &Workspace, declared: [&Declared; 2]) {
        // What hardpan's own files list.
        self.add_catalogue();
        for paths in declared {
            self.add_declared(paths);
        }
        self.add_custom_profiles();

        // What the host's variables and settings lead to.
        self.add_search_path();
        self.add_start_up_files();
        self.add_variables();
        self.add_user_git_configs();
        if let Some(repository) = &workspace.repository {
            self.add_repository(repository);
        }

        // What the settings in folders lead to. Most readers also look above the folder they start in.
        for caller in Rc::clone(&self.callers).iter() {
            for folder in caller.folder.ancestors() {
                self.look_in(folder);
            }
            self.look_in(&caller.home);
        }
        for root in self.roots.clone() {
            self.look_in(&root);
        }

        // These come last, so that a symlink's target is described by its reader where that is known.
        self.add_dotfiles();
    }
}
