//! The files that an envelope was looked for in, and what each held.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::document::Document;
use crate::error::Error;
use crate::origin::Scope;
use crate::syntax::Tables;

/// The text of each file that an envelope was looked for in, or `None` where there was no file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileTexts(BTreeMap<PathBuf, Option<String>>);

impl FileTexts {
    /// The files, including those that did not exist.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }

    /// Whether there was a file at `path`, with anything in it.
    pub fn has_text(&self, path: &Path) -> bool {
        self.text_of(path).is_some_and(|text| !text.is_empty())
    }

    /// The text of the file at `path`, if there was one.
    pub fn text_of(&self, path: &Path) -> Option<&str> {
        self.0.get(path)?.as_deref()
    }

    /// The texts of only those files that `is_kept` chooses.
    pub(crate) fn only(&self, is_kept: impl Fn(&Path) -> bool) -> Self {
        let mut kept = self.clone();
        kept.0.retain(|path, _| is_kept(path));
        kept
    }

    /// Parses the text that is known for `path`. If none is known, this reads the live file, and notes it.
    pub(crate) fn read(
        &mut self,
        path: &Path,
        scope: Scope,
    ) -> Result<Option<Document<Tables>>, Error> {
        match self.0.get(path) {
            Some(Some(text)) => Document::parse(path, scope, text.as_bytes()).map(Some),
            Some(None) => Ok(None),
            None => {
                let document = Document::read(path, scope)?;
                let text = document.as_ref().map(|document| document.text.clone());
                self.0.insert(path.to_owned(), text);
                Ok(document)
            }
        }
    }
}
