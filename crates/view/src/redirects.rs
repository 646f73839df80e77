//! Showing single paths, for a call's state or a gate's protected files.
//!
//! A file can be replaced by rename, or made at all, only if its folder takes writes. So the folder
//! gets the file's access, and whatever else is in it keeps the access that it had.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use hardpan_host::{Unreadable, first_entries};

use super::defaults::{Defaults, Kind};
use super::narrowing::MOST_MATCHES;
use super::{Access, Builder};
use hardpan_envelope::{Envelope, Error, Grant, Origin, Redirect, RedirectAccess, Rule};
use hardpan_host::is_kernel_path;

const BESIDE: Origin = Origin::BuiltIn("only its neighbour is granted");

fn access_of(redirect: &Redirect) -> Access {
    match redirect.access {
        RedirectAccess::Read => Access::Read,
        RedirectAccess::Stage => Access::Stage,
        RedirectAccess::Write => Access::Write,
    }
}

/// A folder that gets a redirect's access.
struct Top<'a> {
    redirect: &'a Redirect,
    /// What the rest of it gets.
    neighbours: Access,
}

impl Builder<'_> {
    pub(super) fn add_redirects(
        &mut self,
        envelope: &Envelope,
        defaults: &Defaults,
    ) -> Result<(), Error> {
        let mut paths = Vec::new();
        for redirect @ Redirect { path, origin, access, .. } in &envelope.grants.redirects {
            let (resolved, key) = (
                self.resolver.resolve(path),
                if *access == RedirectAccess::Write { Grant::Write } else { Grant::Read },
            );
            let rule =
                Rule { key, base: PathBuf::new(), path: path.clone(), origin: origin.clone() };
            self.refuse_own(envelope, &rule, &resolved)
                .and_then(|()| self.refuse_escape(&resolved))
                .map_err(|error| error.at(origin))?;
            if let Some(folder) = &resolved.closed {
                let cause = io::Error::from(io::ErrorKind::PermissionDenied);
                return Err(Error::from(Unreadable::new(folder, cause)).at(origin));
            }
            self.put_links(&resolved, origin);
            paths.extend(self.host.places_of(path).into_iter().map(|path| (path, redirect)));
        }
        let mut tops: BTreeMap<&Path, Top> = BTreeMap::new();
        for (path, redirect) in &paths {
            self.view
                .places
                .retain(|inside, place| !inside.starts_with(path) || place.access == Access::Stage);
            let is_staged = *self.view.access_at(path) == Access::Stage;
            if is_staged
                && redirect.access == RedirectAccess::Read
                && path.exists()
                && !path.is_symlink()
            {
                self.put(path.clone(), Access::Read, redirect.origin.clone());
            }
            if is_staged && redirect.access != RedirectAccess::Write
                || paths.iter().any(|(other, _)| path != other && path.starts_with(other))
            {
                continue;
            }
            let top = path
                .ancestors()
                .skip(1)
                .find(|above| above.is_dir())
                .filter(|top| top.parent().is_some() && !is_kernel_path(top));
            let top = top.ok_or_else(|| {
                Error::new(
                    format!("{} has no folder that can be shown", path.display()),
                    "create its folder first",
                )
                .at(&redirect.origin)
            })?;
            let is_secret = self.is_in_unnamed_secret(top, defaults);
            let before = if is_secret { Access::Absent } else { self.view.access_at(top).clone() };
            let is_shown = redirect.shows_neighbours
                && path.parent() == Some(top)
                && !(is_secret
                    || self.host.home.starts_with(top)
                    || self.view.places.contains_key(top));
            let top = tops.entry(top).or_insert(Top { redirect, neighbours: before });
            if is_shown && !top.neighbours.shows_host() {
                top.neighbours = Access::Read;
            }
            // A staged folder can hold read-only paths, but not the other way round.
            if top.redirect.access == RedirectAccess::Read {
                top.redirect = redirect;
            }
        }
        for (path, Top { redirect, .. }) in &tops {
            self.put(path.to_path_buf(), access_of(redirect), redirect.origin.clone());
        }
        let is_redirected = |path: &Path| paths.iter().any(|(redirected, _)| redirected == path);
        tops.iter().try_for_each(|(path, top)| self.keep_neighbours(path, top, &is_redirected))
    }

    fn is_in_unnamed_secret(&mut self, folder: &Path, defaults: &Defaults) -> bool {
        let secrets = defaults.0.iter().filter(|row| matches!(row.kind, Kind::Secret));
        let (granted, place) = self.view.place_of(folder);
        let is_named = |secret: &Path| place.access.shows_host() && granted.starts_with(secret);
        secrets
            .map(|row| self.resolver.resolve(&row.path).path)
            .any(|secret| folder.starts_with(&secret) && !is_named(&secret))
    }

    fn keep_neighbours(
        &mut self,
        folder: &Path,
        top: &Top,
        is_redirected: &dyn Fn(&Path) -> bool,
    ) -> Result<(), Error> {
        let is_live = top.redirect.access == RedirectAccess::Write;
        if top.neighbours.shows_host() && !is_live {
            return Ok(());
        }
        let entries = first_entries(folder, MOST_MATCHES + 1).map_err(|cause| {
            Error::from(Unreadable::new(folder, cause)).at(&top.redirect.origin)
        })?;
        if entries.len() > MOST_MATCHES {
            let message = format!(
                "{} has more than {MOST_MATCHES} other entries to protect",
                folder.display()
            );
            return Err(Error::new(message, "keep the file in a folder of its own")
                .at(&top.redirect.origin));
        }
        for (path, kind) in entries {
            let is_placed = self
                .view
                .places
                .get(&path)
                .is_some_and(|place| !matches!(place.access, Access::Link(_)));
            let access = match &top.neighbours {
                _ if is_placed || is_redirected(&path) || kind.is_symlink() && !is_live => continue,
                _ if kind.is_symlink() => Access::Pinned,
                Access::Stage if kind.is_dir() => Access::Stage,
                shown if shown.shows_host() => Access::Frozen,
                _ if !self.view.leads_to_a_place(&path) => Access::Hidden,
                made_up => made_up.clone(),
            };
            self.put(path, access, BESIDE);
        }
        Ok(())
    }
}
