//! The connection on which one client's requests go to their server.

use std::io;
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hardpan_envelope::{Denial, HostName};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Mutex;
use tokio_util::io::{InspectReader, InspectWriter};

use super::Version;
use super::body::RequestBody;
use super::lenient::Lenient;
use crate::inspect::MAX_HEADERS;
use crate::outbound::{Outbound, Outside};
use crate::tcp;

/// Some servers have long headers, such as policies for a page's content.
const MAX_RESPONSE_HEAD_SIZE: u32 = 256 * 1024;

/// Why a request has no answer.
pub(super) enum Failure {
    /// No connection could be made, or the server could not prove its name. Nothing has been sent.
    Unreached(io::Error),
    /// The server has refused a value, and no new one can be had.
    Stale(Denial),
    /// The connection broke.
    Broken(hyper::Error),
}

/// How many bytes have gone each way, as the plain relay would count them.
#[derive(Default)]
pub(super) struct Traffic {
    pub(super) sent: AtomicU64,
    pub(super) received: AtomicU64,
}

/// A server. If that closes its connection between two requests, another is made.
pub(super) struct Upstream {
    outbound: Arc<Outbound>,
    /// The name that the server has to prove, if the client has come with TLS.
    tls_name: Option<HostName>,
    traffic: Arc<Traffic>,
    link: Mutex<Option<Link>>,
}

/// One connection. It is listed as open for as long as this lasts.
struct Link {
    sender: Sender,
    outside: Outside,
}

enum Sender {
    Http1(http1::SendRequest<RequestBody>),
    Http2(http2::SendRequest<RequestBody>),
}

impl Upstream {
    pub(super) fn new(
        outbound: Arc<Outbound>,
        tls_name: Option<HostName>,
        traffic: Arc<Traffic>,
    ) -> Self {
        Self { outbound, tls_name, traffic, link: Mutex::default() }
    }

    pub(super) fn tls_name(&self) -> Option<&HostName> {
        self.tls_name.as_ref()
    }

    /// Takes the first connection, and returns which of the `offered` versions the server speaks.
    pub(super) async fn begin(&self, outside: Outside, offered: &[Version]) -> io::Result<Version> {
        let link = self.link_over(outside, offered).await?;
        let version = match link.sender {
            Sender::Http1(_) => Version::Http1,
            Sender::Http2(_) => Version::Http2,
        };
        *self.link.lock().await = Some(link);
        Ok(version)
    }

    pub(super) async fn send(
        &self,
        mut request: Request<RequestBody>,
        version: Version,
    ) -> Result<Response<Incoming>, Failure> {
        let mut link = self.link.lock().await;
        let is_open = match &mut *link {
            Some(Link { sender: Sender::Http1(sender), .. }) => sender.ready().await.is_ok(),
            Some(Link { sender: Sender::Http2(sender), .. }) => sender.ready().await.is_ok(),
            None => false,
        };
        if !is_open {
            *link = Some(self.reconnect(version).await.map_err(Failure::Unreached)?);
        }

        let Link { sender, outside } = link.as_mut().expect("it has just been made");
        if let Some(proxy) = &outside.forwarder {
            proxy.address_request(&mut request, &self.outbound.host, self.outbound.port);
        }
        let response = match sender {
            Sender::Http1(sender) => sender.send_request(request).await,
            Sender::Http2(sender) => {
                // Other streams need not wait for this one's answer.
                let response = sender.send_request(request);
                drop(link);
                response.await
            }
        };
        response.map_err(Failure::Broken)
    }

    async fn reconnect(&self, version: Version) -> io::Result<Link> {
        // This blocks, which holds up only this client.
        let outside = self.outbound.connect()?;
        self.link_over(outside, &[version]).await
    }

    async fn link_over(&self, outside: Outside, offered: &[Version]) -> io::Result<Link> {
        let stream = self.counting(&outside.stream)?;
        let Some(name) = &self.tls_name else {
            let sender = speak(stream, offered[0]).await?;
            return Ok(Link { sender, outside });
        };

        let protocols = offered.iter().map(|version| version.name().to_vec()).collect();
        let stream = self.outbound.context.roots.handshake(stream, name, protocols).await?;

        let (_, session) = stream.get_ref();
        let is_http2 = session.alpn_protocol() == Some(Version::Http2.name());
        let version = if is_http2 { Version::Http2 } else { Version::Http1 };
        if !offered.contains(&version) {
            return Err(io::Error::other("the server does not speak the client's version of HTTP"));
        }
        Ok(Link { sender: speak(stream, version).await?, outside })
    }

    fn counting(
        &self,
        stream: &TcpStream,
    ) -> io::Result<impl AsyncRead + AsyncWrite + Unpin + use<>> {
        let [for_sent, for_received] = [self.traffic.clone(), self.traffic.clone()];
        let stream = InspectWriter::new(tcp::to_async(stream)?, move |bytes: &[u8]| {
            for_sent.sent.fetch_add(bytes.len() as u64, Relaxed);
        });
        Ok(InspectReader::new(stream, move |bytes: &[u8]| {
            for_received.received.fetch_add(bytes.len() as u64, Relaxed);
        }))
    }
}

/// Begins HTTP on `stream`. A task drives the connection, and its errors reach each request that they concern.
async fn speak(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    version: Version,
) -> io::Result<Sender> {
    let stream = TokioIo::new(Lenient(stream));
    match version {
        Version::Http1 => {
            let mut builder = http1::Builder::new();
            builder.preserve_header_case(true).max_headers(MAX_HEADERS);
            builder.max_buf_size(MAX_RESPONSE_HEAD_SIZE as usize);
            let (sender, connection) = builder.handshake(stream).await.map_err(io::Error::other)?;
            tokio::spawn(connection.with_upgrades());
            Ok(Sender::Http1(sender))
        }
        Version::Http2 => {
            let mut builder = http2::Builder::new(TokioExecutor::new());
            builder.max_header_list_size(MAX_RESPONSE_HEAD_SIZE);
            let (sender, connection) = builder.handshake(stream).await.map_err(io::Error::other)?;
            tokio::spawn(connection);
            Ok(Sender::Http2(sender))
        }
    }
}
