//! The pieces that most receipts are made of. Each is bounded in size, and none has an environment
//! variable's value.

use std::ffi::OsStr;

use hardpan_envelope::{Envelope, Origin};
use hardpan_protocol::error::Rule;
use hardpan_protocol::receipts::Cause;
use hardpan_protocol::receipts::bounded::{LONGEST_TEXT, List, Text};
use hardpan_protocol::receipts::decision::AtCheckpoint;
use hardpan_stage::Checkpoint;
use hardpan_state::Hash;

use crate::Error;

/// A text or a path, or its hash if it is too long to log.
pub(crate) fn text(text: impl AsRef<OsStr>) -> Text {
    let bytes = text.as_ref().as_encoded_bytes();
    if bytes.len() > LONGEST_TEXT {
        return Text::Hashed { bytes: bytes.len(), sha256: sha256(bytes) };
    }
    Text::Whole(String::from_utf8_lossy(bytes).into_owned())
}

/// As many texts or paths as fit in a list.
pub(crate) fn texts(texts: impl IntoIterator<Item = impl AsRef<OsStr>>) -> List<Text> {
    List::of(texts, text)
}

/// The SHA-256 of `bytes`, in hex.
pub(crate) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Hash::of(bytes.as_ref()).to_string()
}

/// The hash by which a receipt names the envelope that it was judged under.
pub(crate) fn envelope_hash(envelope: &Envelope) -> String {
    sha256(&envelope.content)
}

/// What a receipt says of the checkpoint that a decision is about.
pub(crate) fn at_checkpoint(number: u64, checkpoint: &Checkpoint) -> AtCheckpoint {
    AtCheckpoint { number, digest: checkpoint.digest() }
}

/// The rule with this key, which was written at `origin`.
pub(crate) fn rule(key: &str, origin: &Origin) -> Rule {
    Rule { rule: key.to_owned(), origin: origin.to_string() }
}

/// What a receipt says of an error.
pub(super) fn cause(error: &Error) -> Cause {
    if let Some((key, origin)) = error.rule() {
        return Cause {
            rule: Some(key.to_owned()),
            origin: Some(origin.to_string()),
            message: text(error.to_string()),
        };
    }

    let message = match error.line() {
        // The parser's complaint could quote a variable's value.
        Some(line) => {
            Text::Whole(format!("{}:{} cannot be used", line.file.display(), line.number))
        }
        None => text(error.to_string()),
    };
    Cause { rule: None, origin: None, message }
}
