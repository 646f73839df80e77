//! Whether a change is held or flagged, and why.

pub(crate) mod git;
mod git_config;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use hardpan_host::glob::folded_names;
use serde_json::Value;

use crate::change::{FileKind, PathChange};
use crate::entry::{Coverage, Listed};
use crate::files::may_exist;
use crate::matching::{Name, Relation};
use crate::source::Source;
use crate::sources::Sources;

/// The permission source that a change touches.
#[derive(Clone, Debug)]
pub struct Judgement {
    /// The source, which says what happens to the change.
    pub source: Source,
    /// The folder that is adopted or left as a whole, if the change is only a part of that.
    pub whole_folder: Option<PathBuf>,
}

impl Sources {
    /// The source that `change` touches, or `None` if it is an ordinary change.
    pub fn judge_change(&self, change: &PathChange) -> Option<Judgement> {
        if let Some(record) = git::removed_worktree_record(change) {
            return Some(Judgement {
                source: git::WORKTREE,
                whole_folder: Some(record.to_owned()),
            });
        }

        let names = folded_names(change.path);
        // A folder counts as a git directory if it is one with the change or without it.
        let exists = |path: &Path| (change.exists_after)(path) || may_exist(path);
        let git_entry = self.git_entry(change.path, &names, &exists, Relation::Within);

        // These are all the reasons to hold or flag a change.
        let reasons = [
            git::changed_git_file(change, &names, git_entry),
            self.changed_source(change, &names, git_entry),
            self.redirected_source(change, &names, &exists),
            git::completed_repository(change),
            self.blind_spot_at(change.path).cloned(),
        ];

        // The strictest counts, and of equally strict ones the first.
        let reasons = reasons.into_iter().flatten();
        let source = reasons.min_by_key(|source| Reverse(source.handling.strictness()))?;
        let whole_folder = self.whole_folder_around(change.path, &names, &source);
        Some(Judgement { source, whole_folder })
    }

    /// The source that the changed path itself is, or is in.
    fn changed_source(
        &self,
        change: &PathChange,
        names: &[Name],
        git_entry: Option<&Listed>,
    ) -> Option<Source> {
        let source = self.strictest_match(names, change.kind(), Relation::Within)?;

        // The live repository's own files are known places too. `changed_git_file` has judged those, and
        // lets ordinary work with git through.
        if git_entry.is_some_and(|listed| *listed.entry.source == *source) {
            return None;
        }
        if !source.is_held() {
            // Nothing builds or installs from a git directory, where a branch can be named `Makefile`.
            let is_in_git_folder = names.iter().any(|name| name == b".git");
            let is_package_json = names.last().is_some_and(|name| name == b"package.json");
            if is_in_git_folder || (is_package_json && keeps_npm_scripts(change)) {
                return None;
            }
        }
        Some(source.clone())
    }

    /// A held source below the changed path, if the change alters where that source's path leads. A
    /// symlink can lead a reader anywhere, and a file in a folder's place hides what was in the folder.
    fn redirected_source(
        &self,
        change: &PathChange,
        names: &[Name],
        exists: &dyn Fn(&Path) -> bool,
    ) -> Option<Source> {
        let replaces_folder =
            change.before == Some(FileKind::Folder) && change.after == Some(FileKind::File);
        if !change.involves(FileKind::Other) && !replaces_folder {
            return None;
        }
        let source = match self.git_entry(change.path, names, exists, Relation::Above) {
            Some(listed) => &listed.entry.source,
            None => self.strictest_match(names, None, Relation::Above)?,
        };
        source.is_held().then(|| source.clone())
    }

    /// The folder that `path` is decided with. A path in it that is a source for another reason is
    /// decided alone.
    fn whole_folder_around(&self, path: &Path, names: &[Name], source: &Source) -> Option<PathBuf> {
        let entry = self.places.iter().find(|entry| {
            entry.coverage == Coverage::Whole && entry.matches(names, None, Relation::Within)
        })?;
        let levels_below = names.len() - entry.globs.len();
        if levels_below > 0 && *entry.source != *source {
            return None;
        }
        path.ancestors().nth(levels_below).map(Path::to_owned)
    }
}

/// Whether a `package.json` has the same scripts as before. One that cannot be read or parsed has not.
fn keeps_npm_scripts(change: &PathChange) -> bool {
    let Some(contents) = change.contents() else { return false };
    match (npm_scripts(&contents.old), npm_scripts(&contents.new)) {
        (Ok(old), Ok(new)) => old == new,
        (Err(_), _) | (_, Err(_)) => false,
    }
}

fn npm_scripts(package_json: &[u8]) -> serde_json::Result<Option<Value>> {
    if package_json.is_empty() {
        return Ok(None);
    }
    let package: Value = serde_json::from_slice(package_json)?;
    Ok(package.get("scripts").cloned())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use hardpan_envelope::Envelope;
    use hardpan_host::Host;

    use super::*;
    use crate::source::Handling;
    use crate::workspace::Workspace;

    /// What happens to a new file with this `content` at `path`, in a project that `~/.bashrc` sources
    /// `tools/aliases` from.
    fn handling_of_new_file(path: &str, content: &str) -> Option<Handling> {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join("project")).unwrap();
        fs::write(home.path().join(".bashrc"), ". ~/project/tools/aliases").unwrap();
        let variables = [("HOME".into(), home.path().into())];
        let host = Host::new(&home.path().join("project"), variables).unwrap();
        let workspace = Workspace { path: host.folder.clone(), repository: None };
        let sources = Sources::derive(&host, &workspace, &[&host.folder], &Envelope::default());

        let judgement = sources.judge_change(&PathChange {
            path: &host.folder.join(path),
            before: None,
            after: Some(FileKind::File),
            is_mode_changed: false,
            exists_after: &|_| false,
            new_content: &|| Some(content.into()),
            old_content: &|| None,
        });
        judgement.map(|judgement| judgement.source.handling)
    }

    #[test]
    fn a_new_file_is_judged_by_its_path_and_sometimes_its_content() {
        for (path, content, expected) in [
            ("src/main.rs", "", None),
            ("deep/er/.ENVRC", "", Some(Handling::Held)),
            (".claude/settings.json", "", Some(Handling::SetAside)),
            (".claude/worktrees/a/main.rs", "", None),
            ("tools/aliases", "", Some(Handling::Held)),
            ("tools/other", "", None),
            (".npmrc", "", Some(Handling::Held)),
            ("node_modules/a/.npmrc", "", None),
            ("Dockerfile.dev", "", Some(Handling::Flagged)),
            ("dockerfile.rs", "", None),
            ("package.json", r#"{"name": "a"}"#, None),
            ("package.json", r#"{"scripts": {"test": "a"}}"#, Some(Handling::Flagged)),
            ("inner/.git", "", Some(Handling::Held)),
            (".git/hooks/pre-commit", "", Some(Handling::Held)),
            (".git/hooks/pre-commit.sample", "", None),
            (".git/config", "[user]\nname = A\n", None),
            (".git/config", "[core]\npager = a\n", Some(Handling::Held)),
        ] {
            assert_eq!(handling_of_new_file(path, content), expected, "{path}: {content}");
        }
    }
}
