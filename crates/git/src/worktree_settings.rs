//! What git's config says of how the files of a working tree are read.

use std::path::{Path, PathBuf};

use hardpan_host::Host;

use crate::config::{self, Setting};
use crate::{Repository, settings_in_effect};

/// The settings that decide which files of a working tree are ignored, and how their lines end.
#[derive(Clone, Debug, Default)]
pub struct WorktreeSettings {
    /// The files whose ignore rules apply to the whole working tree, the weakest first.
    pub exclude_files: Vec<PathBuf>,
    /// The user's file of attributes, which is weaker than any `.gitattributes`.
    pub user_attributes: Option<PathBuf>,
    /// The repository's `info/attributes`, which is stronger than any `.gitattributes`.
    pub own_attributes: Option<PathBuf>,
    /// `core.ignoreCase`.
    pub ignores_case: bool,
    /// Whether `core.autocrlf` is `true` or `input`.
    pub has_autocrlf: bool,
}

impl WorktreeSettings {
    /// Reads the live settings of the working tree at `top`.
    pub fn read(host: &Host, top: &Path, repository: Option<&Repository>) -> Self {
        let mut found = Self::default();
        // If the config cannot be read, the user's files are unknown. Leaving them out only brings more
        // into a review.
        if let Ok(in_effect) = settings_in_effect(host, repository) {
            let settings: Vec<_> = in_effect.into_iter().map(|found| found.setting).collect();
            let users_file = |key: &str, default: &str| {
                match config::last_setting(&settings, "core", key) {
                    // An empty value names no file.
                    Some(setting) => setting.path(&host.home, top),
                    None => Some(host.config_folder().join(default)),
                }
            };
            found.exclude_files.extend(users_file("excludesfile", "git/ignore"));
            found.user_attributes = users_file("attributesfile", "git/attributes");
            found.ignores_case = config::is_on(&settings, "core", "ignorecase");
            found.has_autocrlf = has_autocrlf(&settings);
        }
        if let Some(Repository { common_folder, .. }) = repository {
            found.exclude_files.push(common_folder.join("info/exclude"));
            found.own_attributes = Some(common_folder.join("info/attributes"));
        }
        found
    }
}

fn has_autocrlf(settings: &[Setting]) -> bool {
    let value = config::last(settings, "core", "autocrlf");
    value.is_some_and(|value| value.eq_ignore_ascii_case(b"input"))
        || config::is_on(settings, "core", "autocrlf")
}
