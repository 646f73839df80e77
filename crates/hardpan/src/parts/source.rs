//! A part's code, and its name.

use std::io::Read;
use std::path::Path;

use crate::Error;

const LARGEST_SOURCE: usize = 1 << 20;

/// A JavaScript program.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Part {
    /// Which entry of `[parts]` scopes it, and whose state it has.
    pub name: String,
    /// What its errors call its file.
    pub file: String,
    /// Its code.
    pub source: String,
    /// Whether it stands in for a caller who may use every tool anyway. Then, with no entry, it may too.
    pub stands_in: bool,
}

impl Part {
    /// With this name and code.
    pub fn new(name: &str, source: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            file: format!("{name}.js"),
            source: source.into(),
            stands_in: false,
        }
    }

    /// Reads up to 1 MiB of code, however an editor saved it.
    pub fn read(name: &str, input: impl Read) -> Result<Self, Error> {
        let (mut bytes, refuse) = (Vec::new(), |what: String| {
            Error::refused(
                format!("the part {name} {what}"),
                "give a file of UTF-8 text, of up to 1 MiB",
            )
        });
        input
            .take(LARGEST_SOURCE as u64 + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| refuse(format!("cannot be read: {error}")))?;
        let source = Some(&bytes)
            .filter(|bytes| bytes.len() <= LARGEST_SOURCE)
            .ok_or_else(|| refuse("is too long".to_owned()))?;
        let source = hardpan_envelope::decode(source).ok().filter(|source| !source.contains('\0'));
        Ok(Self::new(name, source.ok_or_else(|| refuse("is not text".to_owned()))?))
    }

    /// The part in a file, named by its stem.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = std::fs::File::open(path).map_err(|error| {
            Error::refused(format!("cannot read {}: {error}", path.display()), "correct the path")
        })?;
        let part = Self::read(&path.file_stem().unwrap_or_default().to_string_lossy(), file)?;
        Ok(Self { file: path.display().to_string(), ..part })
    }
}
