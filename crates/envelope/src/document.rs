//! Reading one of hardpan's TOML files, so that each mistake in it can name its line.

use std::ops::Range;
use std::path::{Path, PathBuf};

use hardpan_host::{is_absent, read_small};
use serde::de::DeserializeOwned;
use toml::Spanned;

use crate::error::Error;
use crate::origin::{Line, Origin, Scope};
use crate::toml_errors::{explain, without_values};

/// The version of the format that this hardpan reads.
const VERSION: i64 = 1;
/// The most characters of a line that an error repeats.
const LONGEST_SHOWN_LINE: usize = 200;

/// A file that has been parsed into the tables `T`.
#[derive(Debug)]
pub struct Document<T> {
    pub(crate) path: PathBuf,
    pub(crate) scope: Scope,
    /// Its content, without a byte order mark or carriage returns.
    pub text: String,
    /// What serde has read from it.
    pub tables: T,
}

/// The top table of a file that can say which version of its format it has.
pub trait Versioned: DeserializeOwned + Default {
    /// The file's `version`, if it has that key.
    fn version(&self) -> Option<&Spanned<i64>>;
}

impl<T: Versioned> Document<T> {
    /// Reads the file at `path`, or returns `None` if there is none.
    pub fn read(path: &Path, scope: Scope) -> Result<Option<Self>, Error> {
        match read_small(path) {
            Ok(bytes) => Self::parse(path, scope, &bytes).map(Some),
            // A symlink that leads nowhere may have led to restrictions, so it is an error.
            Err(error) if is_absent(&error) && !path.is_symlink() => Ok(None),
            Err(error) => {
                let message = format!("cannot read {}: {error}", path.display());
                Err(Error::new(message, "make it a readable text file, or remove it"))
            }
        }
    }

    pub(crate) fn parse(path: &Path, scope: Scope, bytes: &[u8]) -> Result<Self, Error> {
        let text = decode(bytes).map_err(|valid| {
            let number = bytes[..valid].iter().filter(|&&byte| byte == b'\n').count() + 1;
            let line = Line::numbered(path.to_owned(), scope, number);
            Error::new("this is not UTF-8 text", "save the file as UTF-8").at(&Origin::File(line))
        })?;

        let mut document = Self { path: path.to_owned(), scope, text, tables: T::default() };
        document.tables = toml::from_str(&document.text).map_err(|error| {
            let span = error.span().unwrap_or(0..0);
            let mistake = explain(&error).at(&document.origin(&span));
            if document.is_in_secrets(span.start) { without_values(mistake) } else { mistake }
        })?;

        if let Some(version) = document.tables.version()
            && *version.get_ref() != VERSION
        {
            let message = format!("this hardpan reads version {VERSION}, not {version}");
            let error = Error::new(message, "update hardpan, or write `version = 1`");
            return Err(error.at(&document.origin(&version.span())));
        }
        Ok(document)
    }
}

impl<T> Document<T> {
    /// Whether the byte at `offset` is in a table of `[secrets]`, as far as a text with a mistake shows that.
    fn is_in_secrets(&self, offset: usize) -> bool {
        let (before, after) = self.text.split_at(self.text.floor_char_boundary(offset));
        let to_end_of_line = &self.text[..before.len() + after.find('\n').unwrap_or(after.len())];
        let mut lines = to_end_of_line.lines().rev().map(str::trim_start);
        let start = lines.find(|line| line.starts_with('[') || line.starts_with("secrets"));
        start.is_some_and(|line| line.trim_start_matches(['[', ' ']).starts_with("secrets"))
    }

    /// The line on which the bytes `span` of the text start.
    pub fn origin(&self, span: &Range<usize>) -> Origin {
        let (before, after) = self.text.split_at(self.text.floor_char_boundary(span.start));
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let end = before.len() + after.find('\n').unwrap_or(after.len());
        Origin::File(Line {
            file: self.path.clone(),
            scope: self.scope,
            number: before.matches('\n').count() + 1,
            text: self.text[start..end].trim().chars().take(LONGEST_SHOWN_LINE).collect(),
        })
    }
}

/// Reads text as editors save it: in UTF-8, or in UTF-16 with a byte order mark, and with any line
/// ending. The error is the length of the valid start.
pub fn decode(bytes: &[u8]) -> Result<String, usize> {
    let text = match bytes {
        [0xff, 0xfe, body @ ..] => utf16(body, u16::from_le_bytes).ok_or(0usize)?,
        [0xfe, 0xff, body @ ..] => utf16(body, u16::from_be_bytes).ok_or(0usize)?,
        _ => str::from_utf8(bytes).map_err(|error| error.valid_up_to())?.to_owned(),
    };
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// `None` unless all of `bytes` are valid UTF-16, in the byte order that `unit` reads.
fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else {
        return None;
    };
    let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
    String::from_utf16(&units).ok()
}
