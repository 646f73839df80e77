//! A part's code, and its name.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::Error;

/// The most bytes of code that are read.
const LARGEST_SOURCE: usize = 1 << 20;

/// A JavaScript program.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Part {
    /// The part's name, which selects its entry under `[parts]` and its stored state.
    pub name: String,
    /// The name that its errors give its file.
    pub file: String,
    /// Its code.
    pub source: String,
    /// Whether it stands in for a caller who may use every tool anyway. If so, and it has no entry, it
    /// may call each tool that has a command.
    pub stands_in: bool,
}

impl Part {
    /// A part with this name and code.
    pub fn new(name: &str, source: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            file: format!("{name}.js"),
            source: source.into(),
            stands_in: false,
        }
    }

    /// Reads the code of a part with this name: up to 1 MiB of text, however an editor saved it.
    pub fn read(name: &str, input: impl Read) -> Result<Self, Error> {
        let refuse = |fault: &str| {
            let hint = "give a file of UTF-8 text, of up to 1 MiB";
            Error::refused(format!("the part {name} {fault}"), hint)
        };

        let mut bytes = Vec::new();
        if let Err(error) = input.take(LARGEST_SOURCE as u64 + 1).read_to_end(&mut bytes) {
            return Err(refuse(&format!("cannot be read: {error}")));
        }
        if bytes.len() > LARGEST_SOURCE {
            return Err(refuse("is too long"));
        }

        match hardpan_envelope::decode(&bytes) {
            Ok(source) if !source.contains('\0') => Ok(Self::new(name, source)),
            Ok(_) | Err(_) => Err(refuse("is not text")),
        }
    }

    /// Reads the part in a file. The file's stem is its name.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path).map_err(|error| {
            Error::refused(format!("cannot read {}: {error}", path.display()), "correct the path")
        })?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy();

        let mut part = Self::read(&name, file)?;
        part.file = path.display().to_string();
        Ok(part)
    }
}
