//! Finds the host of each HTTP/1 request on a connection (RFC 9112).
//!
//! A connection can carry many requests, so the parser follows each body to find where the next
//! request starts. "Head" means a request line with its headers.

use super::{MAX_HEAD_SIZE, MAX_HEADERS, NameField, NameFilter, Progress, Violation, check_name};

const MALFORMED: Violation = Violation::Malformed(NameField::HttpHost);
/// How much of an overlong first line is kept: enough for the version at the end of a request line.
const KEPT_TAIL: usize = 32;
const VERSION_PREFIX: &[u8] = b"HTTP/1.";

/// What the line that is being read should be.
#[derive(Clone, Copy, Default, PartialEq)]
enum Expecting {
    /// A request line, or else the start of another protocol, as after an upgrade.
    #[default]
    RequestLine,
    Header,
    ChunkSize,
    /// The line break after a chunk's data.
    ChunkEnd,
    Trailer,
}

/// How a request says where its body ends.
enum Body {
    Length(u64),
    Chunked,
}

/// Follows a stream of requests, and checks the head of each once it is whole.
#[derive(Default)]
pub(super) struct RequestParser {
    expecting: Expecting,
    /// How many bytes of a body or chunk come before the next line.
    body_remaining: u64,
    /// The head so far, or in a chunked body the line so far.
    buffer: Vec<u8>,
    /// Whether the first word of the request line is complete.
    has_method: bool,
    /// Whether the first line outgrew the buffer, so that its start is lost.
    is_overlong: bool,
}

impl RequestParser {
    pub(super) fn feed(
        &mut self,
        mut bytes: &[u8],
        accepts: NameFilter,
    ) -> Result<Progress, Violation> {
        loop {
            let skipped = self.body_remaining.min(bytes.len() as u64);
            self.body_remaining -= skipped;
            bytes = &bytes[skipped as usize..];

            let Some((&byte, rest)) = bytes.split_first() else { return Ok(Progress::NeedsMore) };
            bytes = rest;
            let progress = self.push_byte(byte, accepts)?;
            if progress == Progress::Done {
                return Ok(Progress::Done);
            }
        }
    }

    fn push_byte(&mut self, byte: u8, accepts: NameFilter) -> Result<Progress, Violation> {
        if self.expecting == Expecting::RequestLine && !self.has_method {
            // Servers skip blank lines before a request.
            if self.buffer.is_empty() && byte.is_ascii_whitespace() {
                return Ok(Progress::NeedsMore);
            }
            if matches!(byte, b' ' | b'\t') {
                self.has_method = true;
            } else if !byte.is_ascii_graphic() {
                // No method has such a byte, so this is another protocol.
                return Ok(Progress::Done);
            }
        }

        self.buffer.push(byte);
        if self.buffer.len() > MAX_HEAD_SIZE {
            if self.expecting != Expecting::RequestLine {
                return Err(MALFORMED);
            }
            // Another protocol may have lines this long, and only the line's end shows if it is HTTP.
            self.is_overlong = true;
            self.buffer.drain(..MAX_HEAD_SIZE - KEPT_TAIL);
        }

        if byte == b'\n' { self.end_line(accepts) } else { Ok(Progress::NeedsMore) }
    }

    fn end_line(&mut self, accepts: NameFilter) -> Result<Progress, Violation> {
        match self.expecting {
            Expecting::RequestLine => {
                if !ends_in_http_version(&self.buffer) {
                    return Ok(Progress::Done);
                }
                if self.is_overlong {
                    return Err(MALFORMED);
                }
                // The line stays in the buffer, since the head is parsed as a whole.
                self.expecting = Expecting::Header;
            }
            Expecting::Header => {
                if self.buffer.ends_with(b"\n\r\n") || self.buffer.ends_with(b"\n\n") {
                    match check_head(&self.buffer, accepts)? {
                        Body::Length(length) => {
                            self.skip_then_expect(length, Expecting::RequestLine)
                        }
                        Body::Chunked => self.expect(Expecting::ChunkSize),
                    }
                }
            }
            Expecting::ChunkSize => match httparse::parse_chunk_size(&self.buffer) {
                Ok(httparse::Status::Complete((_, 0))) => self.expect(Expecting::Trailer),
                Ok(httparse::Status::Complete((_, size))) => {
                    self.skip_then_expect(size, Expecting::ChunkEnd);
                }
                Ok(httparse::Status::Partial) | Err(_) => return Err(MALFORMED),
            },
            Expecting::ChunkEnd if self.is_line_blank() => self.expect(Expecting::ChunkSize),
            Expecting::ChunkEnd => return Err(MALFORMED),
            Expecting::Trailer if self.is_line_blank() => self.expect(Expecting::RequestLine),
            Expecting::Trailer => self.expect(Expecting::Trailer),
        }
        Ok(Progress::NeedsMore)
    }

    fn is_line_blank(&self) -> bool {
        self.buffer.trim_ascii().is_empty()
    }

    /// Starts afresh on a line of this kind.
    fn expect(&mut self, line: Expecting) {
        *self = Self { expecting: line, ..Self::default() };
    }

    /// Starts afresh on a line of this kind, which comes after `length` bytes of a body.
    fn skip_then_expect(&mut self, length: u64, line: Expecting) {
        self.expect(line);
        self.body_remaining = length;
    }
}

/// Whether the last word of `line` is an HTTP/1 version, in any case, as a lenient server reads it.
fn ends_in_http_version(line: &[u8]) -> bool {
    let mut words = line.trim_ascii_end().rsplit(u8::is_ascii_whitespace);
    let Some(last_word) = words.next() else { return false };
    let start = last_word.get(..VERSION_PREFIX.len());
    start.is_some_and(|start| start.eq_ignore_ascii_case(VERSION_PREFIX))
}

/// Checks every host that a whole head names, and returns how its body ends.
fn check_head(head: &[u8], accepts: NameFilter) -> Result<Body, Violation> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let Ok(httparse::Status::Complete(_)) = request.parse(head) else { return Err(MALFORMED) };

    for host in header_values(&request, "host") {
        check_name(NameField::HttpHost, host, accepts)?;
    }
    // If the target names a host, a server goes by that and not by the header.
    if let Some(authority) = request.path.and_then(authority_of) {
        check_name(NameField::HttpHost, authority.as_bytes(), accepts)?;
    }
    body_of(&request)
}

/// The `HOST[:PORT]` of a request target such as `http://example.org/` or `example.org:443`. A path
/// and `*` have none.
fn authority_of(target: &str) -> Option<&str> {
    if target.starts_with('/') || target == "*" {
        return None;
    }
    let after_scheme = target.split_once("://").map_or(target, |(_scheme, rest)| rest);
    after_scheme.split(['/', '?']).next()
}

/// Accepts only a request whose body has one possible end. If a server could find another end, it
/// could find an unchecked request in the body (request smuggling).
fn body_of(request: &httparse::Request) -> Result<Body, Violation> {
    let codings = header_values(request, "transfer-encoding");
    let lengths = header_values(request, "content-length");
    match (codings.as_slice(), lengths.as_slice()) {
        ([], []) => Ok(Body::Length(0)),
        ([], [length]) => {
            let length = String::from_utf8_lossy(length).parse().map_err(|_| MALFORMED)?;
            Ok(Body::Length(length))
        }
        ([codings], []) if ends_in_chunked(codings) => Ok(Body::Chunked),
        _ => Err(MALFORMED),
    }
}

/// Whether a list of transfer codings is `chunked`, after any compression.
fn ends_in_chunked(codings: &[u8]) -> bool {
    const COMPRESSIONS: [&[u8]; 5] = [b"gzip", b"x-gzip", b"deflate", b"compress", b"x-compress"];
    let codings = codings.to_ascii_lowercase();
    let mut from_last = codings.rsplit(|&byte| byte == b',').map(<[u8]>::trim_ascii);
    from_last.next() == Some(b"chunked") && from_last.all(|coding| COMPRESSIONS.contains(&coding))
}

fn header_values<'a>(request: &httparse::Request<'_, 'a>, name: &str) -> Vec<&'a [u8]> {
    let named = request.headers.iter().filter(|header| header.name.eq_ignore_ascii_case(name));
    named.map(|header| header.value).collect()
}
