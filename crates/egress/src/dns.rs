//! The stub resolver's messages: reading a run's DNS query, and writing the reply (RFC 1035).
//!
//! Only the header and the question are read, and by hand: a DNS library refuses a type or class that
//! it does not know, and the client would then wait for a reply that never comes.

use std::net::Ipv4Addr;

use hardpan_envelope::HostName;

/// How many bytes of a query are read. This is the usual EDNS buffer size.
pub(crate) const MAX_QUERY_SIZE: usize = 1232;
const HEADER_SIZE: usize = 12;
const LONGEST_LABEL: u8 = 63;
const LONGEST_NAME: usize = 255;
const TTL_SECONDS: u32 = 3600;

// These are in a header's flags.
const RESPONSE: u16 = 0x8000;
const OPCODE: u16 = 0x7800;
const AUTHORITATIVE: u16 = 0x0400;
const RECURSION_DESIRED: u16 = 0x0100;
const RECURSION_AVAILABLE: u16 = 0x0080;
const NO_ERROR: u16 = 0;
const FORMAT_ERROR: u16 = 1;
const NO_SUCH_NAME: u16 = 3;
const NOT_IMPLEMENTED: u16 = 4;

// Each of these is a type, and the class IN.
const A: [u8; 4] = [0, 1, 0, 1];
const AAAA: [u8; 4] = [0, 28, 0, 1];
/// A pointer to the name in the question.
const ASKED_NAME: [u8; 2] = [0xc0, HEADER_SIZE as u8];

/// What a query asks about a name.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum QueryKind {
    /// Its address: an A or AAAA record.
    Address,
    /// Any other type of record.
    Other,
}

struct Question<'a> {
    /// All of it, as the reply has to repeat it.
    bytes: &'a [u8],
    labels: Vec<&'a [u8]>,
    type_and_class: [u8; 4],
}

/// The reply to `query`, or `None` if that has no whole header or is itself a reply.
///
/// `lookup` gives a name's address. Where it gives none, the reply is NXDOMAIN.
pub(crate) fn answer(
    query: &[u8],
    lookup: impl FnOnce(&HostName, QueryKind) -> Option<Ipv4Addr>,
) -> Option<Vec<u8>> {
    let (header, rest) = query.split_first_chunk::<HEADER_SIZE>()?;
    let field = |index: usize| u16::from_be_bytes([header[2 * index], header[2 * index + 1]]);
    let [id, flags, question_count] = [0, 1, 2].map(field);
    if flags & RESPONSE != 0 {
        return None;
    }

    let question = Question::read(rest).filter(|_| question_count == 1);
    let (code, address) = match &question {
        _ if flags & OPCODE != 0 => (NOT_IMPLEMENTED, None),
        None => (FORMAT_ERROR, None),
        Some(question) => match question.host().and_then(|name| lookup(&name, question.kind())) {
            // For another type, the name exists and has no record. NXDOMAIN would deny its A record too.
            Some(address) => (NO_ERROR, Some(address).filter(|_| question.type_and_class == A)),
            None => (NO_SUCH_NAME, None),
        },
    };

    let repeated = flags & (OPCODE | RECURSION_DESIRED);
    let flags = RESPONSE | AUTHORITATIVE | RECURSION_AVAILABLE | repeated | code;
    let header = [id, flags, question.is_some().into(), address.is_some().into(), 0, 0];
    let mut reply: Vec<u8> = header.into_iter().flat_map(u16::to_be_bytes).collect();
    reply.extend(question.map_or(&[][..], |question| question.bytes));
    if let Some(address) = address {
        let length = (address.octets().len() as u16).to_be_bytes();
        reply.extend(
            [&ASKED_NAME[..], &A, &TTL_SECONDS.to_be_bytes(), &length, &address.octets()].concat(),
        );
    }
    Some(reply)
}

impl<'a> Question<'a> {
    /// Reads the question at the start of `message`. The first name has nothing to point back to.
    fn read(message: &'a [u8]) -> Option<Self> {
        let mut rest = message;
        let mut labels = Vec::new();
        loop {
            match *rest.split_off_first()? {
                0 => break,
                length @ ..=LONGEST_LABEL => labels.push(rest.split_off(..length.into())?),
                _ => return None,
            }
        }
        let name_size = message.len() - rest.len();
        let type_and_class = *rest.first_chunk().filter(|_| name_size <= LONGEST_NAME)?;
        Some(Self { bytes: &message[..name_size + A.len()], labels, type_and_class })
    }

    fn kind(&self) -> QueryKind {
        if matches!(self.type_and_class, A | AAAA) { QueryKind::Address } else { QueryKind::Other }
    }

    /// The name that is asked about, if it is a valid host name and not an address.
    fn host(&self) -> Option<HostName> {
        // On the wire a label may have a dot in it, which would read as two labels once joined.
        if self.labels.iter().any(|label| label.contains(&b'.')) {
            return None;
        }
        match HostName::parse(str::from_utf8(&self.labels.join(&b'.')).ok()?)? {
            name @ HostName::Name(_) => Some(name),
            HostName::Address(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_query_gets_a_reply_that_says_what_is_wrong_with_it() {
        let question = |end: &[u8]| [b"\x01a\x07example\x00", end].concat();
        for (flags, count, body, code) in [
            (0x01, 1, question(&A), NO_ERROR),
            (0x01, 1, question(b"\xff\x00\x00\x01"), NO_ERROR),
            (0x01, 1, question(b"\x00\x10\x00\x07"), NO_ERROR),
            (0x01, 1, [&b"\x01\xff\x00"[..], &A].concat(), NO_SUCH_NAME),
            (0x01, 1, question(b"\x00"), FORMAT_ERROR),
            (0x01, 0, Vec::new(), FORMAT_ERROR),
            (0x01, 2, question(&A).repeat(2), FORMAT_ERROR),
            (0x28, 1, question(&A), NOT_IMPLEMENTED),
        ] {
            let query = [&[0x12, 0x34, flags, 0, 0, count, 0, 0, 0, 0, 0, 0], &body[..]].concat();
            let reply = answer(&query, |_, _| Some(Ipv4Addr::LOCALHOST)).unwrap();
            assert_eq!(u16::from(reply[3] & 0x0f), code, "{}", query.escape_ascii());
        }
    }
}
