//! The properties that the targets under `fuzz/` check, for each parser of a run's bytes. Each
//! function panics if its property does not hold.

use std::net::Ipv4Addr;

use hardpan_envelope::HostName;

use crate::dns;
use crate::inspect::{Inspector, Violation};

/// The one name that is allowed in these checks.
const ALLOWED: &str = "allowed.example";

/// Checks that the reply to a DNS query has the query's ID, fits in a plain UDP message, and has an
/// address only for the allowed name.
pub fn query(bytes: &[u8]) {
    let mut is_allowed = false;
    let reply = dns::answer(bytes, |name, _| {
        is_allowed = name.to_string() == ALLOWED;
        is_allowed.then_some(Ipv4Addr::new(127, 128, 0, 1))
    });
    let Some(reply) = reply else { return };

    assert_eq!(reply[..2], bytes[..2], "the ID");
    assert!(reply.len() <= 512);
    if !is_allowed {
        assert_eq!(reply[6..8], [0, 0], "the count of answers");
    }
}

/// Checks that the verdict on what a run sends does not depend on how the stream is cut into reads.
pub fn stream(bytes: &[u8]) {
    let whole = inspect_in_chunks(bytes, usize::MAX);
    assert_eq!(inspect_in_chunks(bytes, 1), whole);
    assert_eq!(inspect_in_chunks(bytes, 5), whole);
}

/// The verdict on `stream` if it arrives `chunk_size` bytes at a time.
pub(crate) fn inspect_in_chunks(stream: &[u8], chunk_size: usize) -> Result<(), Violation> {
    let accepts = |host: &HostName| host.to_string() == ALLOWED;
    let mut inspector = Inspector::new(&accepts);
    for chunk in stream.chunks(chunk_size) {
        inspector.observe(chunk)?;
    }
    Ok(())
}
