//! Scrubbing an answer from a secret's host: its status line, headers, body and trailers.

use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use hyper::body::{Body, Frame, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, HeaderValue, RANGE,
    SEC_WEBSOCKET_EXTENSIONS, TE, TRANSFER_ENCODING,
};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, Response};

use super::BoxError;
use crate::interception::Interception;
use crate::secrets::scrub::{Forms, Scrubber};

/// Has a request ask only for an answer that can be searched.
pub(super) fn ask_for_readable(request: &mut Parts) {
    let headers = &mut request.headers;
    let offers_gzip = |value: &HeaderValue| value.to_str().is_ok_and(|text| text.contains("gzip"));
    // A part of a compressed body cannot be unpacked, and HEAD has to give the length that GET will have.
    let is_whole = !headers.contains_key(RANGE) && request.method != Method::HEAD;
    let may_compress = is_whole && headers.get_all(ACCEPT_ENCODING).iter().any(offers_gzip);
    headers.insert(
        ACCEPT_ENCODING,
        HeaderValue::from_static(if may_compress { "gzip" } else { "identity" }),
    );

    headers.remove(SEC_WEBSOCKET_EXTENSIONS);
    headers.remove("grpc-accept-encoding");
    if headers.get_all(TE).iter().any(|value| value != "trailers") {
        headers.remove(TE);
    }
}

/// The answer as the run gets it, which is never compressed. An error names the encoding that keeps it from
/// being searched.
pub(super) fn scrub(
    response: Response<Incoming>,
    interception: Arc<Interception>,
) -> Result<Response<ScrubbedBody>, String> {
    let (mut head, body) = response.into_parts();
    let forms = interception.vault.forms();

    let mut unpacker = Unpacker::Plain;
    if !body.is_end_stream() {
        unpacker = Unpacker::for_answer(&head.headers)?;
        if !matches!(unpacker, Unpacker::Plain) || !forms.keep_lengths() {
            // hyper then chooses how to mark the body's end.
            for name in [CONTENT_ENCODING, CONTENT_LENGTH, TRANSFER_ENCODING] {
                head.headers.remove(name);
            }
        }
    }
    scrub_headers(&mut head.headers, &forms);
    if let Some(reason) = head.extensions.remove::<ReasonPhrase>()
        && let Ok(scrubbed) = ReasonPhrase::try_from(forms.scrub(reason.as_bytes()))
    {
        head.extensions.insert(scrubbed);
    }

    let filter = Filter::new(unpacker);
    let body = ScrubbedBody {
        has_ended: body.is_end_stream(),
        body,
        filter,
        interception,
        trailers: None,
    };
    Ok(Response::from_parts(head, body))
}

fn scrub_headers(headers: &mut HeaderMap, forms: &Forms) {
    for value in headers.values_mut() {
        let scrubbed = forms.scrub(value.as_bytes());
        *value = HeaderValue::from_maybe_shared(scrubbed).expect("a stand-in is printable");
    }
    let names = headers.keys().filter(|name| forms.are_in_any_case(name.as_ref()));
    for name in Vec::from_iter(names.cloned()) {
        headers.remove(name);
    }
}

/// Undoes a body's compression.
pub(crate) enum Unpacker {
    Plain,
    Gzip(Box<MultiGzDecoder<Vec<u8>>>),
    Deflate(Box<ZlibDecoder<Vec<u8>>>),
}

impl Unpacker {
    fn for_answer(headers: &HeaderMap) -> Result<Self, String> {
        // Some servers give a character set here by mistake.
        let is_no_coding =
            |coding: &String| matches!(&**coding, "" | "identity" | "none" | "utf-8");
        let codings_in = |name: &str| {
            let lists =
                headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
            let all = Vec::from_iter(lists).join(",");
            Vec::from_iter(all.split(',').map(|coding| coding.trim().to_owned()))
        };
        let mut codings =
            [codings_in("content-encoding"), codings_in("transfer-encoding")].concat();
        let written = codings.join(" ").trim().to_owned();
        for coding in &mut codings {
            coding.make_ascii_lowercase();
        }
        // hyper has taken the last layer of chunks off.
        codings.pop_if(|coding| coding == "chunked");
        codings.retain(|coding| !is_no_coding(coding));

        // gRPC compresses each message by itself.
        if let Some(coding) =
            codings_in("grpc-encoding").into_iter().find(|coding| !is_no_coding(coding))
        {
            return Err(coding);
        }
        match &codings[..] {
            [] => Ok(Self::Plain),
            [coding] => Self::for_coding(coding).ok_or(written),
            _ => Err(written),
        }
    }

    pub(crate) fn for_coding(coding: &str) -> Option<Self> {
        match coding {
            "gzip" | "x-gzip" => Some(Self::Gzip(Box::new(MultiGzDecoder::new(Vec::new())))),
            "deflate" => Some(Self::Deflate(Box::new(ZlibDecoder::new(Vec::new())))),
            _ => None,
        }
    }

    /// Unpacks some of `packed`. Each call gives at most about 1 MiB, however well that was compressed.
    fn unpack(&mut self, packed: &mut Bytes, is_last: bool) -> io::Result<Bytes> {
        /// Deflate shrinks data by at most 1,032 to one.
        const STEP: usize = 1024;
        let step = &packed[..packed.len().min(STEP)];
        let is_end = is_last && step.len() == packed.len();
        let unpacked = match self {
            Self::Plain => return Ok(std::mem::take(packed)),
            Self::Gzip(decoder) => {
                decoder.write_all(step)?;
                if is_end {
                    decoder.try_finish()?
                } else {
                    decoder.flush()?
                }
                std::mem::take(decoder.get_mut())
            }
            Self::Deflate(decoder) => {
                decoder.write_all(step)?;
                if is_end {
                    decoder.try_finish()?
                } else {
                    decoder.flush()?
                }
                std::mem::take(decoder.get_mut())
            }
        };
        packed.advance(step.len());
        Ok(unpacked.into())
    }
}

/// Unpacks and scrubs a body, piece by piece.
pub(crate) struct Filter {
    unpacker: Unpacker,
    scrubber: Scrubber,
    /// What has come and has not been unpacked yet, and whether that is the last.
    pending: Option<(Bytes, bool)>,
    is_empty: bool,
}

impl Filter {
    pub(crate) fn new(unpacker: Unpacker) -> Self {
        Self { unpacker, scrubber: Scrubber::default(), pending: None, is_empty: true }
    }

    /// Takes the next piece. Call this only once [`Self::pull`] has nothing left.
    pub(crate) fn push(&mut self, piece: Bytes, is_last: bool) {
        self.is_empty &= piece.is_empty();
        // An empty body is no valid gzip, and needs no unpacking.
        if !self.is_empty {
            self.pending = Some((piece, is_last));
        }
    }

    /// The next bytes for the run, or `None` if that takes another piece.
    pub(crate) fn pull(&mut self, forms: &Forms) -> io::Result<Option<Bytes>> {
        while let Some((mut packed, is_last)) = self.pending.take() {
            let unpacked = self.unpacker.unpack(&mut packed, is_last)?;
            let scrubbed = self.scrubber.feed(forms, unpacked, is_last && packed.is_empty());
            if !packed.is_empty() {
                self.pending = Some((packed, is_last));
            }
            if !scrubbed.is_empty() {
                return Ok(Some(scrubbed));
            }
        }
        Ok(None)
    }
}

/// A body that is passed on as it comes, with stand-ins in place of values.
pub(super) struct ScrubbedBody {
    body: Incoming,
    has_ended: bool,
    filter: Filter,
    interception: Arc<Interception>,
    trailers: Option<HeaderMap>,
}

impl Body for ScrubbedBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        loop {
            // A stream can outlast a value, and then echo the next.
            let forms = self.interception.vault.forms();
            if let Some(scrubbed) = self.filter.pull(&forms)? {
                return Poll::Ready(Some(Ok(Frame::data(scrubbed))));
            }
            if self.has_ended {
                let Some(mut trailers) = self.trailers.take() else { return Poll::Ready(None) };
                scrub_headers(&mut trailers, &forms);
                return Poll::Ready(Some(Ok(Frame::trailers(trailers))));
            }

            let frame = ready!(Pin::new(&mut self.body).poll_frame(context)).transpose()?;
            let (piece, is_last) = match frame.map(Frame::into_data) {
                Some(Ok(data)) => (data, self.body.is_end_stream()),
                Some(Err(frame)) => {
                    self.trailers = frame.into_trailers().ok();
                    (Bytes::new(), true)
                }
                None => (Bytes::new(), true),
            };
            self.has_ended = is_last;
            self.filter.push(piece, is_last);
        }
    }

    fn is_end_stream(&self) -> bool {
        self.has_ended && self.filter.pending.is_none() && self.trailers.is_none()
    }
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::*;

    fn gzipped(bytes: &[u8]) -> Bytes {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap().into()
    }

    #[test]
    fn a_small_body_that_unpacks_to_much_comes_out_in_small_pieces() {
        let mut filter = Filter::new(Unpacker::for_coding("gzip").unwrap());
        filter.push(gzipped(&vec![0; 8 << 20]), true);
        let sizes: Vec<_> = std::iter::from_fn(|| filter.pull(&Forms::default()).unwrap())
            .map(|piece| piece.len())
            .collect();
        assert_eq!(sizes.iter().sum::<usize>(), 8 << 20);
        assert!(sizes.iter().all(|&size| size < 1100 << 10), "{sizes:?}");
    }

    #[test]
    fn a_compressed_body_that_breaks_off_is_an_error() {
        let mut filter = Filter::new(Unpacker::for_coding("gzip").unwrap());
        filter.push(gzipped(b"some text").slice(..15), true);
        assert!(filter.pull(&Forms::default()).is_err());
    }
}
