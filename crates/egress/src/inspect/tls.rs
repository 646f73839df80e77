//! Finds the server names in a TLS ClientHello (RFC 8446, section 4.1.2, and RFC 6066, section 3).
//!
//! The ClientHello is read by hand, since a TLS library refuses some that a server would take. It may
//! be spread over any number of records, and each record over any number of reads.

use super::{MAX_HEAD_SIZE, NameField, NameFilter, Progress, Violation, check_name};

/// The content type of a handshake record, and so the first byte of every TLS connection.
pub(super) const HANDSHAKE: u8 = 22;
/// The first byte of the version in a record's header, from SSL 3.0 to TLS 1.3.
const MAJOR_VERSION: u8 = 3;
/// The type of the handshake message.
const CLIENT_HELLO: u8 = 1;
/// The type of the `server_name` extension.
const SERVER_NAME: [u8; 2] = [0, 0];
/// The size of the fields that open a ClientHello: two bytes of version, and 32 random ones.
const VERSION_AND_RANDOM: usize = 34;
/// From this first byte on, a length is beyond the 128 KiB or so that the most lenient server takes.
const IMPOSSIBLE_LENGTH: u8 = 3;
/// Enough records for the largest ClientHello at one byte each. Empty records could go on for ever.
const MAX_RECORDS: usize = MAX_HEAD_SIZE;

const MALFORMED: Violation = Violation::Malformed(NameField::TlsServerName);

/// Puts the first handshake message together from its records, and checks it once it is whole.
#[derive(Default)]
pub(super) struct ClientHelloParser {
    /// What has arrived of the next record's five-byte header.
    record_header: Vec<u8>,
    /// How many bytes of the current record's content are still to come.
    record_remaining: usize,
    record_count: usize,
    /// What has arrived of the handshake message.
    message: Vec<u8>,
}

impl ClientHelloParser {
    pub(super) fn feed(
        &mut self,
        bytes: &[u8],
        accepts: NameFilter,
    ) -> Result<Progress, Violation> {
        for &byte in bytes {
            let progress = if self.record_remaining == 0 {
                self.push_header_byte(byte)?
            } else {
                self.push_message_byte(byte, accepts)?
            };
            if progress == Progress::Done {
                return Ok(Progress::Done);
            }
        }
        Ok(Progress::NeedsMore)
    }

    /// A record's header has its content type, two bytes of version, and two bytes of length.
    fn push_header_byte(&mut self, byte: u8) -> Result<Progress, Violation> {
        self.record_header.push(byte);
        match self.record_header[..] {
            [HANDSHAKE]
            | [HANDSHAKE, MAJOR_VERSION]
            | [HANDSHAKE, MAJOR_VERSION, _]
            | [HANDSHAKE, MAJOR_VERSION, _, _] => Ok(Progress::NeedsMore),
            [HANDSHAKE, MAJOR_VERSION, _, high, low] if self.record_count < MAX_RECORDS => {
                self.record_remaining = u16::from_be_bytes([high, low]).into();
                self.record_count += 1;
                self.record_header.clear();
                Ok(Progress::NeedsMore)
            }
            // This is another protocol, whose first byte happens to be the same.
            _ if self.message.is_empty() && self.record_count < MAX_RECORDS => Ok(Progress::Done),
            _ => Err(MALFORMED),
        }
    }

    /// A handshake message has its type, three bytes of length, and its body. Only a ClientHello whose
    /// length fits in the last two of those bytes is accepted.
    fn push_message_byte(&mut self, byte: u8, accepts: NameFilter) -> Result<Progress, Violation> {
        self.record_remaining -= 1;
        self.message.push(byte);
        match self.message[..] {
            // No server takes any of these for a ClientHello, so this is another protocol.
            [kind] if kind != CLIENT_HELLO => Ok(Progress::Done),
            [CLIENT_HELLO, IMPOSSIBLE_LENGTH..=u8::MAX] => Ok(Progress::Done),
            [CLIENT_HELLO, 0, 0, length] if usize::from(length) < VERSION_AND_RANDOM => {
                Ok(Progress::Done)
            }

            [CLIENT_HELLO, 0, high, low, ref body @ ..]
                if body.len() == usize::from(u16::from_be_bytes([high, low])) =>
            {
                for name in server_names(body).ok_or(MALFORMED)? {
                    check_name(NameField::TlsServerName, name, accepts)?;
                }
                Ok(Progress::Done)
            }
            [CLIENT_HELLO] | [CLIENT_HELLO, 0, ..] => Ok(Progress::NeedsMore),
            _ => Err(MALFORMED),
        }
    }
}

/// Every server name in the body of a ClientHello, or `None` if that is malformed. There should be at
/// most one, but servers differ in which of several they take.
fn server_names(body: &[u8]) -> Option<Vec<&[u8]>> {
    let mut hello = Reader(body);
    hello.take(VERSION_AND_RANDOM)?;
    let _session_id = hello.take_u8_prefixed()?;
    let _cipher_suites = hello.take_u16_prefixed()?;
    let _compression_methods = hello.take_u8_prefixed()?;

    // Before TLS 1.3, a ClientHello may end here, with no extensions.
    let mut names = Vec::new();
    if hello.is_empty() {
        return Some(names);
    }

    let mut extensions = Reader(hello.take_u16_prefixed()?);
    while !extensions.is_empty() {
        let extension_type = extensions.take(2)?;
        let mut extension = Reader(extensions.take_u16_prefixed()?);
        if extension_type != SERVER_NAME {
            continue;
        }
        let mut list = Reader(extension.take_u16_prefixed()?);
        while !list.is_empty() {
            let _name_type = list.take(1)?;
            names.push(list.take_u16_prefixed()?);
        }
    }
    Some(names)
}

/// Takes fields from the front of a message. Each method returns `None` if the message is too short.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    /// Takes a field whose length comes first, in one byte.
    fn take_u8_prefixed(&mut self) -> Option<&'a [u8]> {
        let length = self.take(1)?[0];
        self.take(length.into())
    }

    /// Takes a field whose length comes first, in two bytes.
    fn take_u16_prefixed(&mut self) -> Option<&'a [u8]> {
        let length = self.take(2)?;
        self.take(u16::from_be_bytes([length[0], length[1]]).into())
    }
}
