//! Stored records: JSON files with a format version, replaced atomically.
//!
//! A record is two lines: a header with the version, and the content. Every field and variant of a
//! stored type has a `#[serde(rename)]`, so that renaming it in the code cannot change a format.
//! `docs/formats.md` describes the files.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{At, Error, Result};

/// The format that is written.
const FORMAT: u32 = 2;
/// The formats that are read. Each field that format 2 adds has a default, so both are read alike, and
/// an older record is not rewritten until its content changes.
const KNOWN_FORMATS: RangeInclusive<u32> = 1..=FORMAT;

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(rename = "format")]
    format: u32,
}

impl Header {
    fn check(&self, path: &Path) -> Result<()> {
        if KNOWN_FORMATS.contains(&self.format) {
            return Ok(());
        }
        Err(malformed(path, format!("it has format {}, from a later hardpan", self.format)))
    }
}

/// Returns the line that a record starts with.
pub(crate) fn header() -> Vec<u8> {
    let mut line = serde_json::to_vec(&Header { format: FORMAT }).expect("it is one number");
    line.push(b'\n');
    line
}

/// Checks the first `line` of the record at `path`.
pub(crate) fn check_header(path: &Path, line: &[u8]) -> Result<()> {
    parse::<Header>(path, line)?.check(path)
}

/// Parses one `line` of the record at `path`.
pub(crate) fn parse<T: DeserializeOwned>(path: &Path, line: &[u8]) -> Result<T> {
    serde_json::from_slice(line).map_err(|error| unparsed(path, error))
}

/// What a record has to outlast.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    /// A power failure. The call waits for the disk.
    Synced,
    /// Only a kill. The record may stay in the page cache.
    Cached,
}

/// Reads the record at `path`. Returns `None` if there is none.
pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.at("read", path)?,
    };
    let mut values = serde_json::Deserializer::from_slice(&bytes);

    let header = Header::deserialize(&mut values).map_err(|error| unparsed(path, error))?;
    header.check(path)?;
    let content = T::deserialize(&mut values).map_err(|error| unparsed(path, error))?;
    Ok(Some(content))
}

/// Reads a record that is not synced, and can be made again. One that a power failure has torn is `None`.
pub(crate) fn load_unsynced<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match load(path) {
        Err(Error::Format { .. }) if !is_of_unknown_format(path)? => Ok(None),
        loaded => loaded,
    }
}

/// Reads the record at `path`, which has to exist.
pub(crate) fn load_required<T: DeserializeOwned>(path: &Path) -> Result<T> {
    load(path)?.ok_or_else(|| malformed(path, "it is missing".to_owned()))
}

fn malformed(path: &Path, reason: String) -> Error {
    Error::Format { path: path.to_owned(), reason }
}

/// Tells a failed read from a damaged record, since only the second may be passed over.
fn unparsed(path: &Path, error: serde_json::Error) -> Error {
    if error.is_io() {
        return Error::Io { step: "read", path: path.to_owned(), source: error.into() };
    }
    malformed(path, error.to_string())
}

/// Whether the record starts with the header of a format that this hardpan does not know. One without
/// a sound header is damaged instead.
pub(crate) fn is_of_unknown_format(path: &Path) -> Result<bool> {
    let file = File::open(path).at("read", path)?;
    let mut values = serde_json::Deserializer::from_reader(BufReader::new(file));
    let header = Header::deserialize(&mut values);
    Ok(header.is_ok_and(|header| !KNOWN_FORMATS.contains(&header.format)))
}

/// Stores `content` at `path`. A kill at any point leaves either the old record or the new one.
pub(crate) fn save(path: &Path, content: &impl Serialize, durability: Durability) -> Result<()> {
    let draft = path.with_extension("draft");
    let written = write(&draft, content, durability);
    if written.is_err() {
        // This gives a full disk its space back. A draft that stays is overwritten by the next.
        let _ = fs::remove_file(&draft);
    }
    written.at("write", path)?;
    rename(&draft, path, durability)
}

/// Stores a record of one short line, which [`load_unsynced`] reads, over the old one. Replacing a file
/// by rename would have ext4 write it out at once. One write is never cut in two by a kill.
pub(crate) fn overwrite(path: &Path, content: &impl Serialize) -> Result<()> {
    let mut bytes = header();
    serde_json::to_writer(&mut bytes, content).expect("a record has only lists and named fields");
    // A reader stops at the end of the content, so the rest of a longer record does no harm.
    let file = File::options().write(true).create(true).truncate(false).open(path);
    file.and_then(|mut file| file.write_all(&bytes)).at("write", path)
}

fn write(path: &Path, content: &impl Serialize, durability: Durability) -> io::Result<()> {
    let mut writer = BufWriter::with_capacity(1 << 16, File::create(path)?);
    writer.write_all(&header())?;
    serde_json::to_writer(&mut writer, content)?;

    // Dropping the writer would flush it too, but lose the error.
    let file = writer.into_inner()?;
    if durability == Durability::Synced {
        file.sync_all()?;
    }
    Ok(())
}

/// Renames a record or its folder. This needs no free space.
pub(crate) fn rename(from: &Path, to: &Path, durability: Durability) -> Result<()> {
    fs::rename(from, to).at("write", to)?;
    if durability == Durability::Synced {
        sync_folder_of(to)?;
    }
    Ok(())
}

/// Makes it durable that `path` is in its folder.
pub(crate) fn sync_folder_of(path: &Path) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let handle = File::open(folder).at("sync", folder)?;
    handle.sync_all().at("sync", folder)
}

/// Content that need not be text, stored in base64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Bytes(pub(crate) Vec<u8>);

impl From<Vec<u8>> for Bytes {
    fn from(content: Vec<u8>) -> Self {
        Self(content)
    }
}

impl From<Bytes> for String {
    fn from(bytes: Bytes) -> Self {
        BASE64_STANDARD.encode(bytes.0)
    }
}

impl TryFrom<String> for Bytes {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD.decode(text).map(Self)
    }
}

/// A path, as a value of its own in a record.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct StoredPath(#[serde(with = "path")] pub(crate) PathBuf);

/// For `#[serde(with)]`: stores a path as a string, or as a list of bytes if it is not UTF-8.
pub(crate) mod path {
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serializer};

    pub(crate) fn serialize<S: Serializer>(path: &Path, out: S) -> Result<S::Ok, S::Error> {
        match path.to_str() {
            Some(text) => out.serialize_str(text),
            None => out.collect_seq(path.as_os_str().as_bytes()),
        }
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Stored {
            Text(String),
            Bytes(Vec<u8>),
        }
        match Stored::deserialize(from)? {
            Stored::Text(text) => Ok(text.into()),
            Stored::Bytes(bytes) => Ok(OsString::from_vec(bytes).into()),
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::Value;

    use super::*;

    /// Asserts that `stored` can be read as a `T`, and is written again with the same names and values.
    pub(crate) fn assert_round_trip<T: Serialize + DeserializeOwned>(stored: &str) {
        let record: T = serde_json::from_str(stored).unwrap();
        let expected: Value = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_value(record).unwrap(), expected);
    }
}
