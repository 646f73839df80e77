//! Telling that an envelope's file has changed, without reading it.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hardpan_envelope::Envelope;

/// What `stat` says of each file that an envelope was looked for in.
#[derive(PartialEq)]
pub(super) struct Stamps(Vec<Result<Stamp, ErrorKind>>);

#[derive(PartialEq)]
struct Stamp {
    device: u64,
    inode: u64,
    size: u64,
    /// The ctime, which moves with the content and the mode, and which no editor can set back.
    changed: (i64, i64),
}

impl Stamps {
    pub(super) fn of(envelope: &Envelope) -> Self {
        Self(envelope.texts.paths().map(stamp).collect())
    }
}

fn stamp(path: &Path) -> Result<Stamp, ErrorKind> {
    let found = path.metadata().map_err(|error| error.kind())?;
    Ok(Stamp {
        device: found.dev(),
        inode: found.ino(),
        size: found.size(),
        changed: (found.ctime(), found.ctime_nsec()),
    })
}
