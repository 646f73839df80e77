//! Showing one file at another's path, for `replace`.
//!
//! The envelope also has `hide` and `deny_write` for such a path. So all that keeps a hidden file from a
//! run holds here too, and only the mask differs: it has content.

use std::path::Path;

use hardpan_envelope::{Error, Replacement};
use hardpan_host::read_small;

use crate::builder::Builder;
use crate::place::Access;

impl Builder<'_> {
    /// This comes after the restrictions, which have hidden the real files.
    pub(crate) fn apply_replacements(&mut self) -> Result<(), Error> {
        for replacement in &self.envelope.grants.replacements {
            self.apply_replacement(replacement).map_err(|error| error.at(&replacement.origin))?;
        }
        Ok(())
    }

    fn apply_replacement(&mut self, replacement: &Replacement) -> Result<(), Error> {
        let Replacement { path, shown, origin } = replacement;
        let content = self.read_replacement(shown)?;
        let resolved = self.resolver.resolve(path);
        let refuse = |why: &str, hint: &str| {
            Err(Error::new(format!("{} cannot be replaced: {why}", path.display()), hint))
        };
        if resolved.exists && !resolved.path.is_file() {
            return refuse("it is no regular file", "name a file, or `hide` this");
        }

        let folder = resolved.path.parent().unwrap_or(Path::new("/"));
        let around = self.view.access_at(folder).clone();
        if around.is_synthetic() {
            self.view.put_links(&resolved, origin);
            self.put(resolved.path, Access::Settings(content), origin);
            return Ok(());
        }
        if !around.shows_host() {
            return refuse("its folder is hidden", "remove one of the two rules");
        }
        // Only a stage can be given a file to mount on, without a write to the host.
        if !resolved.exists && (around != Access::Stage || !folder.is_dir()) {
            return refuse("it does not exist, and its folder is not staged", "create it, empty");
        }
        self.put(resolved.path.clone(), Access::Hidden, origin);
        self.view.replacements.insert(resolved.path, content);
        Ok(())
    }

    /// Reads the file to show. An earlier run may have made it a symlink to what that could not read.
    fn read_replacement(&mut self, shown: &Path) -> Result<Vec<u8>, Error> {
        let resolved = self.resolver.resolve(shown);
        self.refuse_escape(&resolved)?;
        let is_own_state =
            self.state_folders.iter().any(|folder| resolved.path.starts_with(folder));
        let is_masked = *self.view.access_at(&resolved.path) == Access::Hidden;
        if is_own_state || is_masked || self.hiding_rule(&resolved).is_some() {
            let message =
                format!("{} is hidden, so it cannot be shown in another's place", shown.display());
            return Err(Error::new(message, "show a file that a run may read"));
        }
        read_small(&resolved.path).map_err(|error| {
            Error::new(format!("cannot read {}: {error}", shown.display()), "correct the path")
        })
    }
}
