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
mod program_links;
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

        // What hardpan's own files list.
        sources.add_catalogue();
        sources.add_declared(&Declared::by(envelope, host, &workspace.path));
        sources.add_declared(&stored.declared);
        sources.add_custom_profiles();

        // What the host's variables and settings lead to.
        sources.add_search_path();
        sources.add_start_up_files();
        sources.add_variables();
        sources.add_user_git_configs();
        if let Some(repository) = &workspace.repository {
            sources.add_repository(repository);
        }

        // What the settings in folders lead to. Most readers also look above the folder they start in.
        for caller in Rc::clone(&sources.callers).iter() {
            for folder in caller.folder.ancestors() {
                sources.look_in(folder);
            }
            sources.look_in(&caller.home);
        }
        for root in roots {
            sources.look_in(root);
        }

        // These come last, so that a symlink's target is described by its reader where that is known.
        sources.add_dotfiles();
        stored.add_entries_to(&mut sources);
        sources
    }
}
