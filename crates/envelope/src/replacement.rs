//! One entry of `replace`: a file that a run finds in place of another.

use std::path::{Path, PathBuf};

use hardpan_host::Host;
use hardpan_host::glob::has_wildcard;

use crate::error::Error;
use crate::origin::Origin;
use crate::rule::Rule;

/// A file that a run finds in place of another. Both paths are absolute, with symlinks not yet followed.
#[derive(Clone, Debug, PartialEq)]
pub struct Replacement {
    /// Where the run finds it. What the host has there is hidden, and is never written by an adoption.
    pub path: PathBuf,
    /// The file whose content it has.
    pub shown: PathBuf,
    /// Where it was written.
    pub origin: Origin,
}

impl Replacement {
    /// Reads `path = shown`. Relative paths start from `base`.
    pub(crate) fn parse(
        path: &str,
        shown: &str,
        base: &Path,
        host: &Host,
        origin: Origin,
    ) -> Result<Self, Error> {
        let absolute = |written: &str| {
            let rule = Rule::parse((), Path::new(written), base, host, origin.clone())?;
            let path = rule.base.join(&rule.path);
            if has_wildcard(&rule.path) && !path.exists() {
                let message = format!("`replace` takes no glob, and there is no `{written}`");
                return Err(Error::new(message, "write one entry for each file").at(&origin));
            }
            Ok(path)
        };
        Ok(Self { path: absolute(path)?, shown: absolute(shown)?, origin })
    }
}
