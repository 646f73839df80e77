//! A view under construction, and the operations that all of its steps share.

use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use hardpan_envelope::{Envelope, Error, Origin, Restriction};
use hardpan_host::{Host, Resolved, Resolver, WrittenFolders};
use hardpan_sources::Workspace;
use rustix::process::{Uid, geteuid};

use crate::environment;
use crate::invariants::Protected;
use crate::place::Access;
use crate::view::View;

/// hardpan's own folders that [`View::prepare`] could not create, each with the reason.
pub(crate) type CreationFailures = HashMap<PathBuf, ErrorKind>;

/// The view so far, and what it is made from. Each step in `show/` and `restrict/` is a method of this.
pub(crate) struct Builder<'a> {
    pub(crate) envelope: &'a Envelope,
    pub(crate) host: &'a Host,
    pub(crate) workspace: &'a Workspace,
    pub(crate) user: Uid,
    pub(crate) creation_failures: CreationFailures,
    pub(crate) resolver: Resolver,
    pub(crate) view: View,
    /// What the steps have protected, for the check of the finished view.
    pub(crate) protected: Protected,
    /// The known secrets that this host has.
    pub(crate) secrets: Vec<ResolvedSecret>,
    /// hardpan's state folders, with symlinks resolved.
    pub(crate) state_folders: Vec<PathBuf>,
    /// The folders that hold many programs' files, such as `~/.config`.
    pub(crate) shelves: Vec<PathBuf>,
    /// The files that have been read for further references, each with whether that was for a hook.
    pub(crate) visited: HashSet<(PathBuf, bool)>,
    /// The folders that runs have written to, if there are any.
    pub(crate) written: Option<WrittenFolders>,
    /// The top of the checkout that each folder is in, as far as that has been asked.
    pub(crate) checkouts: HashMap<PathBuf, Option<PathBuf>>,
}

/// A known secret, and where it is on this host.
pub(crate) struct ResolvedSecret {
    pub(crate) resolved: Resolved,
    /// What it holds, such as "SSH keys".
    pub(crate) holds: &'static str,
}

/// A symlink that some run could have made, and that leads out of what that run could write to.
pub(crate) struct Escape<'r> {
    link: &'r Path,
    /// The writable place that the symlink is in.
    tree: &'r Path,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(
        envelope: &'a Envelope,
        host: &'a Host,
        workspace: &'a Workspace,
        creation_failures: CreationFailures,
    ) -> Self {
        let narrowing = envelope.narrowing();
        let environment = environment::for_run(envelope, host, workspace);
        Self {
            envelope,
            host,
            workspace,
            user: geteuid(),
            creation_failures,
            resolver: Resolver::remembering_files(),
            view: View::empty(environment, narrowing),
            protected: Protected::default(),
            secrets: Vec::new(),
            state_folders: Vec::new(),
            shelves: Vec::new(),
            visited: HashSet::new(),
            written: Some(WrittenFolders::of(host)).filter(WrittenFolders::has_any),
            checkouts: HashMap::new(),
        }
    }

    /// Adds a place, or replaces the one at this very path.
    pub(crate) fn put(&mut self, path: PathBuf, access: Access, origin: &Origin) {
        self.view.put(path, access, origin);
    }

    /// Whether there is a place at this very path.
    pub(crate) fn has_place(&self, path: &Path) -> bool {
        self.view.places.contains_key(path)
    }

    /// Pins those of `links` that are where writes are live. If a run could point one elsewhere, the
    /// next run would protect another file.
    pub(crate) fn pin_links(&mut self, links: &[PathBuf], origin: &Origin) {
        for link in links {
            if self.view.is_written_live(link) {
                self.put(link.clone(), Access::Pinned, origin);
            }
        }
    }

    /// Resolves a path that is going to be protected, and pins the symlinks on the way to it.
    pub(crate) fn resolve_and_pin(&mut self, path: &Path, origin: &Origin) -> Resolved {
        let resolved = self.resolver.resolve(path);
        let links: Vec<_> = resolved.links.iter().map(|(link, _)| link.clone()).collect();
        self.pin_links(&links, origin);
        resolved
    }

    /// The first symlink on the way to a path that escapes from a writable place. If hardpan followed
    /// it, one run could choose what the next is shown, as with `ln -s ~/.ssh build`.
    pub(crate) fn find_escape<'r>(&self, resolved: &'r Resolved) -> Option<Escape<'r>> {
        let is_writable_place = |path: &&Path| {
            self.view.places.get(*path).is_some_and(|place| place.access.takes_writes())
        };
        for (link, _) in &resolved.links {
            if let Some(tree) = link.ancestors().skip(1).find(is_writable_place)
                && !resolved.path.starts_with(tree)
            {
                return Some(Escape { link, tree });
            }
        }
        None
    }

    /// Refuses a grant whose path leads through an [`Escape`].
    pub(crate) fn refuse_escape(&self, resolved: &Resolved) -> Result<(), Error> {
        let Some(Escape { link, tree }) = self.find_escape(resolved) else { return Ok(()) };
        let message = format!(
            "the link {} leads out of {}, where a run could have made it",
            link.display(),
            tree.display()
        );
        let hint = format!("if you mean {}, grant that path", resolved.path.display());
        Err(Error::new(message, hint))
    }

    /// Where the `hide` rule was written that covers a path, or a symlink on the way to it.
    pub(crate) fn hiding_rule(&self, resolved: &Resolved) -> Option<&Origin> {
        let mut names = resolved.links.iter().map(|(link, _)| link).chain([&resolved.path]);
        names.find_map(|name| self.view.narrowing.rule(Restriction::Hide, name))
    }

    /// Whether the command needs `folder` to start at all.
    pub(crate) fn is_started_in(&self, folder: &Path) -> bool {
        self.host.folder.starts_with(folder) || self.workspace.path.starts_with(folder)
    }
}
