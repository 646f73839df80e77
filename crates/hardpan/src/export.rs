//! Writing a stage out as a folder, for an editor or a diff tool.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use hardpan_envelope::{Flags, Restriction};
use hardpan_stage::{Change, Review};

use crate::error::Error;
use crate::json::Converter;
use crate::workspace::Workspace;

/// What an export wrote. It serialises as `hardpan export --json` prints it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Exported {
    /// The folder.
    pub folder: PathBuf,
    /// How many files and symlinks it has.
    pub files: usize,
    /// The held and denied changes. It has the live version of each, if there is one.
    pub withheld: Vec<Change>,
    /// The paths that it lacks because they could not be read, or a run was writing to them.
    pub unread: Vec<PathBuf>,
    pub(crate) json: Converter,
}

impl Workspace {
    /// Writes the workspace, with a stage's changes, to a `folder` that is new or empty. With `at`, the
    /// changes are that checkpoint's.
    ///
    /// Opening a folder can run what is in it, so held and denied changes stay out. So do git directories,
    /// ignored paths, and what `hide` covers.
    pub fn export(&self, stage: &str, folder: &Path, at: Option<&str>) -> Result<Exported, Error> {
        let folder = self.host.resolve(folder);
        self.check_export_folder(&folder)?;
        if let Some(checkpoint) = at {
            return self.export_review(&self.review_at(stage, checkpoint)?.inner, folder);
        }
        // What is written has to be what was judged, so a run's own tree will not do.
        let deciding = self.decide(stage)?;
        deciding.without_blocking_others(|review| self.export_review(&review.inner, folder))
    }

    fn check_export_folder(&self, folder: &Path) -> Result<(), Error> {
        let hint = "name a folder that is new or empty, such as one in /tmp";
        let repository = self.working_tree.repository.as_ref();
        let is_in_git = folder.iter().any(|name| name == ".git")
            || repository.is_some_and(|own| folder.starts_with(&own.common_folder));
        if is_in_git || folder.starts_with(self.state.path()) {
            let message = format!("{} is among git's or hardpan's own files", folder.display());
            return Err(Error::refused(message, hint));
        }
        match fs::read_dir(folder).map(|mut entries| entries.next().is_none()) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Error::refused(format!("{} is not empty", folder.display()), hint)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(error) => {
                Err(Error::refused(format!("cannot export to {}: {error}", folder.display()), hint))
            }
        }
    }

    fn export_review(&self, review: &Review, folder: PathBuf) -> Result<Exported, Error> {
        let narrowing = self.narrowing_for(
            review.stage(),
            &self.envelope_for(review.stage(), &Flags::default())?,
        )?;
        // A copy of a hidden file is hidden from no later run.
        let is_left_out =
            |path: &Path| path == folder || narrowing.rule(Restriction::Hide, path).is_some();
        fs::create_dir_all(&folder).map_err(|error| {
            Error::refused(
                format!("cannot make {}: {error}", folder.display()),
                "name another folder",
            )
        })?;
        let hardpan_stage::Exported { files, withheld, unread } =
            review.export(&folder, &is_left_out)?;
        Ok(Exported { folder, files, withheld, unread, json: self.json() })
    }
}
