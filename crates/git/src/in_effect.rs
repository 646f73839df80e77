//! The settings that git goes by in one repository.

use std::io;
use std::path::{Path, PathBuf};

use hardpan_host::{Host, Unreadable};

use crate::Repository;
use crate::conditions::Conditions;
use crate::config::{self, Setting};

/// How deep git lets includes nest.
const MOST_DEPTH: usize = 10;
/// The most settings that are read, and the most files. One file can be included many times.
const MOST_SETTINGS: usize = 200_000;
const MOST_FILES: usize = 1000;

/// A setting, and where git found it.
#[derive(Clone, Debug, PartialEq)]
pub struct SettingInEffect {
    /// The setting itself.
    pub setting: Setting,
    /// The file that has it.
    pub file: PathBuf,
    /// The system's, the user's or the repository's file that is `file`, or that includes it.
    pub scope_file: PathBuf,
}

/// The live settings for `repository`, or for a folder that is in none, as `git config --list` has them.
///
/// An included file's settings stand where it is included, and only if its condition holds. So of
/// several with one key, the last counts.
pub fn settings_in_effect(
    host: &Host,
    repository: Option<&Repository>,
) -> Result<Vec<SettingInEffect>, Unreadable> {
    let mut files = host.git_configs();
    if let Some(Repository { git_folder, common_folder, .. }) = repository {
        let shared = common_folder.join("config");
        let has_own_file = config::is_on(&config::read(&shared)?, "extensions", "worktreeconfig");
        files.push(shared);
        if has_own_file {
            files.push(git_folder.join("config.worktree"));
        }
    }

    let mut conditions = Conditions { host, repository, remote_urls: Vec::new() };
    let found = read_all(&files, &conditions)?;
    let asks_for_remotes = |setting: &Setting| {
        let condition = setting.subsection.as_deref().unwrap_or_default();
        setting.is("includeif", "path") && condition.starts_with(b"hasconfig:")
    };
    if !found.iter().any(|found| asks_for_remotes(&found.setting)) {
        return Ok(found);
    }

    // A remote counts even if it is set further on. Git forbids one in a file that is included for a remote.
    let urls = found.into_iter().filter(|found| found.setting.is("remote", "url"));
    conditions.remote_urls = urls.filter_map(|found| found.setting.value).collect();
    read_all(&files, &conditions)
}

fn read_all(
    files: &[PathBuf],
    conditions: &Conditions,
) -> Result<Vec<SettingInEffect>, Unreadable> {
    let mut reader = Reader { conditions, found: Vec::new(), files_read: 0 };
    for file in files {
        reader.read(file, file, 0)?;
    }
    Ok(reader.found)
}

struct Reader<'a> {
    conditions: &'a Conditions<'a>,
    found: Vec<SettingInEffect>,
    files_read: usize,
}

impl Reader<'_> {
    fn read(&mut self, file: &Path, scope_file: &Path, depth: usize) -> Result<(), Unreadable> {
        self.files_read += 1;
        if depth > MOST_DEPTH || self.files_read > MOST_FILES || self.found.len() > MOST_SETTINGS {
            let cause = io::Error::other("git's config includes too much, or includes itself");
            return Err(Unreadable::new(file, cause));
        }

        for setting in config::read(file)? {
            let included = self.included_by(&setting, file)?;
            let scope = scope_file.to_owned();
            self.found.push(SettingInEffect { setting, file: file.to_owned(), scope_file: scope });
            if let Some(included) = included {
                self.read(&included, scope_file, depth + 1)?;
            }
        }
        Ok(())
    }

    /// The file that git reads at this setting of `file`, if it reads one.
    fn included_by(&self, setting: &Setting, file: &Path) -> Result<Option<PathBuf>, Unreadable> {
        let is_included = match &setting.subsection {
            None => setting.is("include", "path"),
            Some(condition) => {
                setting.is("includeif", "path") && self.conditions.hold(condition, file)?
            }
        };
        if !is_included {
            return Ok(None);
        }
        Ok(setting.path(&self.conditions.host.home, file.parent().unwrap_or(file)))
    }
}
