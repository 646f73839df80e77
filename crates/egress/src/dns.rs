//! The stub resolver's messages: reading a run's DNS query, and writing the reply (RFC 1035).

use std::net::Ipv4Addr;
use std::ops::Range;

use hardpan_envelope::HostName;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, OPCODE, Packet, PacketFlag, QTYPE, Question, RCODE, ResourceRecord, TYPE};

/// How many bytes of a query are read. This is the usual EDNS buffer size.
pub(crate) const MAX_QUERY_SIZE: usize = 1232;
/// Where the header has its count of questions.
const QUESTION_COUNT: Range<usize> = 4..6;
/// Where the header has its counts of answer, authority and additional records.
const RECORD_COUNTS: Range<usize> = 6..12;
const TTL_SECONDS: u32 = 3600;

/// What a query asks about a name.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum QueryKind {
    /// Its address: an A or AAAA record.
    Address,
    /// Any other type of record.
    Other,
}

/// The reply to `query`, or `None` if that is not a standard query with one question.
///
/// `lookup` gives a name's address. Where it gives none, the reply is NXDOMAIN.
pub(crate) fn answer(
    query: &[u8],
    lookup: impl FnOnce(&HostName, QueryKind) -> Option<Ipv4Addr>,
) -> Option<Vec<u8>> {
    // With the counts of records at zero the parser stops after the question, so it parses no record
    // from the run.
    let mut query = query[..query.len().min(MAX_QUERY_SIZE)].to_vec();
    query.get_mut(RECORD_COUNTS)?.fill(0);
    if query[QUESTION_COUNT] != 1u16.to_be_bytes() {
        return None;
    }

    // A malformed query gets no reply.
    let query = Packet::parse(&query).ok()?;
    if query.opcode() != OPCODE::StandardQuery || query.has_flags(PacketFlag::RESPONSE) {
        return None;
    }
    let question = query.questions.first()?;

    let kind = match question.qtype {
        QTYPE::TYPE(TYPE::A | TYPE::AAAA) => QueryKind::Address,
        _ => QueryKind::Other,
    };
    let address = match host_name(question) {
        Some(name) => lookup(&name, kind),
        None => None,
    };
    build_reply(query.id(), question, address)
}

/// The name that is asked about, if it is a valid host name and not an address.
fn host_name(question: &Question) -> Option<HostName> {
    let mut labels = Vec::new();
    for label in question.qname.get_labels() {
        let Ok(label) = str::from_utf8(label.as_ref()) else { return None };
        // On the wire a label may have a dot in it, which would read as two labels once joined.
        if label.contains('.') {
            return None;
        }
        labels.push(label);
    }
    match HostName::parse(&labels.join("."))? {
        name @ HostName::Name(_) => Some(name),
        HostName::Address(_) => None,
    }
}

fn build_reply(id: u16, question: &Question, address: Option<Ipv4Addr>) -> Option<Vec<u8>> {
    let mut reply = Packet::new_reply(id);
    reply.set_flags(
        PacketFlag::AUTHORITATIVE_ANSWER
            | PacketFlag::RECURSION_DESIRED
            | PacketFlag::RECURSION_AVAILABLE,
    );
    reply.questions.push(question.clone());

    match address {
        None => *reply.rcode_mut() = RCODE::NameError,
        Some(address) if question.qtype == QTYPE::TYPE(TYPE::A) => {
            let name = question.qname.clone();
            let data = RData::A(address.into());
            reply.answers.push(ResourceRecord::new(name, CLASS::IN, TTL_SECONDS, data));
        }
        // The name exists, and has no record of this type. NXDOMAIN would deny its A record too.
        Some(_) => {}
    }

    // A question that cannot be written back gets no reply, like any other malformed query.
    reply.build_bytes_vec_compressed().ok()
}
