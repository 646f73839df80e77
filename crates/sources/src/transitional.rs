//! Former names, kept until their users have moved on.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};

pub use crate::change::FileKind as Form;
use crate::change::PathChange;
pub use crate::source::Handling as Care;
use crate::source::Source;
use crate::sources::Sources;

impl PartialOrd for Care {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.strictness().partial_cmp(&other.strictness())
    }
}

/// The former [`PathChange`].
#[allow(missing_docs)]
pub struct Edit<'a> {
    pub path: &'a Path,
    pub before: Option<Form>,
    pub after: Option<Form>,
    pub is_remoded: bool,
    pub has: &'a dyn Fn(&Path) -> bool,
    pub content: &'a dyn Fn() -> Option<Vec<u8>>,
    pub old_content: &'a dyn Fn() -> Option<Vec<u8>>,
}

impl Sources {
    /// The former [`Sources::judge_change`].
    pub fn judge(&self, edit: &Edit) -> Option<(Source, Option<PathBuf>)> {
        let judgement = self.judge_change(&PathChange {
            path: edit.path,
            before: edit.before,
            after: edit.after,
            is_mode_changed: edit.is_remoded,
            exists_after: edit.has,
            new_content: edit.content,
            old_content: edit.old_content,
        })?;
        Some((judgement.source, judgement.whole_folder))
    }
}
