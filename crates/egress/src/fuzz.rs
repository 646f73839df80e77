//! The properties that the targets under `fuzz/` check, for each parser of a run's or a server's bytes. Each
//! function panics if its property does not hold.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use bytes::Bytes;
use hardpan_envelope::{HostName, RequestPath};
use memchr::memmem;

use crate::dns;
use crate::inspect::{Inspector, Violation};
use crate::opening::Opening;
use crate::requests::push::CommandParser;
use crate::requests::response::{Filter, Unpacker};
use crate::requests::{swap, websocket};
use crate::secrets::scrub::Forms;

/// The one secret in these checks, and its stand-in.
pub(crate) const VALUE: &str = "ghp_dummy/dummy+value";
pub(crate) const STAND_IN: &str = "ghp_00000/00000+0000e";
/// This byte of an input stands for the value, which a fuzzer would hardly find by itself.
const VALUE_MARK: u8 = b'$';

/// The one name that is allowed in these checks.
const ALLOWED: &str = "allowed.example";

/// Checks that each DNS query gets a reply, which has the query's ID, fits in a plain UDP message, and has an
/// address only for the allowed name.
pub fn query(bytes: &[u8]) {
    let mut is_allowed = false;
    let reply = dns::answer(bytes, |name, _| {
        is_allowed = name.to_string() == ALLOWED;
        is_allowed.then_some(Ipv4Addr::new(127, 128, 0, 1))
    });
    let is_query = bytes.len() >= 12 && bytes[2] & 0x80 == 0;
    assert_eq!(reply.is_some(), is_query);
    let Some(reply) = reply else { return };

    assert_eq!(reply[..2], bytes[..2], "the ID");
    assert!(reply.len() <= 512);
    if !is_allowed {
        assert_eq!(reply[6..8], [0, 0], "the count of answers");
    }
}

/// Checks that the verdict on what a run sends does not depend on how the stream is cut into reads.
pub fn stream(bytes: &[u8]) {
    Opening::of(bytes);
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

/// Checks that a path which is accepted has one spelling, and no dot segment even once it is decoded.
pub fn path(bytes: &[u8]) {
    let Ok(path) = RequestPath::parse(&String::from_utf8_lossy(bytes)) else { return };
    let normal = path.to_string();
    assert_eq!(RequestPath::parse(&normal), Ok(path));

    let decoded: Vec<u8> = percent_encoding::percent_decode_str(&normal).collect();
    assert!(!decoded.split(|byte| b"/\\;".contains(byte)).any(|name| name == b".."), "{normal}");
}

/// Checks that the refs of a push do not depend on how its body is cut into reads.
pub fn push(bytes: &[u8]) {
    let refs_in_steps_of = |step: usize| {
        let mut parser = CommandParser::default();
        for end in (0..bytes.len()).step_by(step).chain([bytes.len()]) {
            if parser.advance(&bytes[..end])? {
                return Ok::<_, &str>(Some(parser.refs));
            }
        }
        Ok(None)
    };
    assert_eq!(refs_in_steps_of(1), refs_in_steps_of(usize::MAX));
}

/// Checks that a header is changed only if it has the stand-in, and that its echo has no value.
pub fn header(bytes: &[u8]) {
    let header = with_marks_as(bytes, STAND_IN);
    let Some(swapped) = swap::swapped(&header, STAND_IN, VALUE) else { return };
    assert_ne!(swapped, header);
    assert_has_no_value(&forms().scrub(&swapped));
}

/// Checks that no value is in a body once it is scrubbed, however that is cut, and that no body upsets
/// the unpacking.
pub fn answer(bytes: &[u8]) {
    let forms = forms();
    let body = with_marks_as(bytes, VALUE);
    let filtered = |unpacker: Unpacker, size: usize| {
        let mut filter = Filter::new(unpacker);
        let mut scrubbed = Vec::new();
        for piece in body.chunks(size).chain([&[][..]]) {
            filter.push(Bytes::copy_from_slice(piece), piece.is_empty());
            while let Ok(Some(bytes)) = filter.pull(&forms) {
                scrubbed.extend(bytes);
            }
        }
        assert_has_no_value(&scrubbed);
        scrubbed
    };

    let whole = filtered(Unpacker::Plain, usize::MAX);
    assert_eq!(whole.len(), body.len());
    for size in [1, 7] {
        assert_eq!(filtered(Unpacker::Plain, size), whole);
    }
    for coding in ["gzip", "deflate"] {
        filtered(Unpacker::for_coding(coding).expect("it is known"), 7);
    }
}

/// Checks that frames which have been scrubbed are well formed, and that no message has a value.
///
/// The stream as a whole is not searched. There a frame's length can stand for a value's first character,
/// which is one more way for a server to send a part of it.
pub fn frames(bytes: &[u8]) {
    let Ok(scrubbed) = scrub_frames(&with_marks_as(bytes, VALUE)) else { return };
    let mut rest = &scrubbed[..];
    let mut message = Vec::new();
    while let Some((first_byte, length)) =
        block_on(websocket::read_header(&mut rest)).expect("they are well formed")
    {
        let payload = rest.split_off(..length as usize).expect("the payload is whole");
        if first_byte & websocket::CONTROL != 0 {
            assert_has_no_value(payload);
            continue;
        }
        message.extend(payload);
        assert_has_no_value(&message);
        if first_byte & websocket::FINAL != 0 {
            message.clear();
        }
    }
}

pub(crate) fn scrub_frames(frames: &[u8]) -> io::Result<Vec<u8>> {
    let forms = Arc::new(forms());
    let mut scrubbed = Vec::new();
    block_on(websocket::copy_scrubbed(frames, &mut scrubbed, || forms.clone()))?;
    Ok(scrubbed)
}

fn block_on<T>(future: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::runtime::Builder::new_current_thread().build()?.block_on(future)
}

pub(crate) fn forms() -> Forms {
    let mut forms = Forms::default();
    forms.add(VALUE, STAND_IN);
    forms
}

fn with_marks_as(bytes: &[u8], text: &str) -> Vec<u8> {
    Vec::from_iter(bytes.split(|&byte| byte == VALUE_MARK)).join(text.as_bytes())
}

fn assert_has_no_value(bytes: &[u8]) {
    assert_eq!(memmem::find(bytes, VALUE.as_bytes()), None);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::requests::push::tests::line;

    #[test]
    fn damaged_requests_and_answers_keep_each_property() {
        let commands = line("ID ID refs/heads/a\0 caps") + "0000";
        type Check = fn(&[u8]);
        let checks: [(Check, &[u8]); 5] = [
            (path, b"/a/./%41b/../c%2fd;e/%c3%a9/..f"),
            (push, commands.as_bytes()),
            (header, b"Basic dTpnaHBfMDAwMDAvMDAwMDArMDAwMGU="),
            (answer, b"ghp_$$ g$ghp_dummy/ $"),
            (frames, b"\x01\x15$\x89\x02ab\x80\x16$a"),
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for (check, seed) in checks {
            for _ in 0..500 {
                let mut bytes = seed.to_vec();
                for _ in 0..random.usize(..3) {
                    let at = random.usize(..bytes.len());
                    bytes[at] = if random.bool() {
                        random.u8(..)
                    } else {
                        seed[random.usize(..seed.len())]
                    };
                }
                check(&bytes);
            }
        }
    }
}
