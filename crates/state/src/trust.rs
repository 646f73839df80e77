//! Which content of a workspace's envelope or gate the user has approved.
//!
//! A record is a header line, and then the approved text. A record or a folder that cannot be read
//! approves nothing, which is the safe side, so reading returns no errors.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::error::{Error, failed};
use crate::files::{children, hashed_name, make_folders, write_atomically};
use crate::folder::State;

/// The first line of each record.
const HEADER: &str = "# hardpan trust, format 1\n";
/// How that line starts in any version.
const ANY_HEADER: &str = "# hardpan trust, format ";

/// The approvals of one file of a project: for each worktree, the content that was approved last.
pub struct Trust {
    /// The folder that has one record for each worktree.
    folder: PathBuf,
    /// The record of the caller's worktree.
    own_record: PathBuf,
}

impl State {
    /// The approvals of a file, as seen from `workspace`. `project` identifies the file, and is the same
    /// in every worktree of a repository.
    pub fn trust(&self, project: &Path, workspace: &Path) -> Trust {
        let folder = self.path().join("trust").join(hashed_name(project));
        let own_record = folder.join(hashed_name(workspace));
        Trust { folder, own_record }
    }
}

impl Trust {
    /// Whether exactly this content is approved, here or in another worktree.
    pub fn covers(&self, text: &str) -> bool {
        let approves = |record: &PathBuf| approved_text(record).as_deref() == Some(text);
        approves(&self.own_record) || self.records().iter().any(approves)
    }

    /// What was approved last in this worktree, or else in any other.
    pub fn last(&self) -> Option<String> {
        if let Some(text) = approved_text(&self.own_record) {
            return Some(text);
        }
        let newest = self.records().into_iter().max_by_key(|record| modified(record))?;
        approved_text(&newest)
    }

    /// Approves this content, in place of what this worktree approved before.
    pub fn approve(&self, text: &str) -> Result<(), Error> {
        self.refuse_unknown_format()?;
        make_folders(&self.folder)?;

        // The dot keeps the draft from being listed as a record.
        let draft = self.folder.join(format!(".{}", std::process::id()));
        write_atomically(&self.own_record, &draft, &format!("{HEADER}{text}"))
    }

    /// Withdraws the approvals of every worktree. Returns whether there were any.
    pub fn revoke(&self) -> Result<bool, Error> {
        // Here a folder that cannot be listed is an error: its records might count again later.
        let records = children(&self.folder)?;
        for record in &records {
            match fs::remove_file(record) {
                Ok(()) => {}
                // Another process is revoking them too.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(failed("remove", record)(error)),
            }
        }
        Ok(!records.is_empty())
    }

    /// The record of each worktree, or none if the folder cannot be listed.
    fn records(&self) -> Vec<PathBuf> {
        children(&self.folder).unwrap_or_default()
    }

    /// Fails if a later version wrote this worktree's record, which may say more than this one could.
    /// A record that is missing, unreadable or damaged may be replaced.
    fn refuse_unknown_format(&self) -> Result<(), Error> {
        let Ok(content) = fs::read(&self.own_record) else { return Ok(()) };
        let content = String::from_utf8_lossy(&content);

        if !content.starts_with(HEADER)
            && let Some(rest) = content.strip_prefix(ANY_HEADER)
            && let Some((format, _)) = rest.split_once('\n')
        {
            let found = format!("{format:.20}");
            return Err(Error::Format { path: self.own_record.clone(), found });
        }
        Ok(())
    }
}

/// The text that a record approves, or `None` if it cannot be read or has another header.
fn approved_text(record: &Path) -> Option<String> {
    let content = fs::read_to_string(record).ok()?;
    content.strip_prefix(HEADER).map(str::to_owned)
}

/// When a record was written. One that cannot be looked at has `None`, and so sorts as the oldest.
fn modified(record: &Path) -> Option<SystemTime> {
    record.metadata().and_then(|metadata| metadata.modified()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn worktrees_share_an_approval_until_any_of_them_revokes_it() {
        let scratch = tempfile::tempdir().unwrap();
        let state = State::open(scratch.path()).unwrap();
        let main = state.trust("/project/.git".as_ref(), "/project".as_ref());
        let other = state.trust("/project/.git".as_ref(), "/other".as_ref());

        main.approve("grants").unwrap();
        assert!(other.covers("grants"));
        assert!(!other.covers("other grants"));
        assert_eq!(other.last().as_deref(), Some("grants"));

        assert!(other.revoke().unwrap());
        assert!(!main.covers("grants"));
        assert!(!main.revoke().unwrap());
    }
}
