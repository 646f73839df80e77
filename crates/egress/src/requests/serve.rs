//! The life of a connection whose requests are read. It has a runtime of its own, on its own thread.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hardpan_envelope::{Denial, HostName, Origin};
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::server::{Acceptor, ClientHello};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio_rustls::LazyConfigAcceptor;

use super::exchange::{Session, Upgrade};
use super::upstream::{Traffic, Upstream};
use super::{BoxError, Version, websocket};
use crate::inspect::{MAX_HEAD_SIZE, MAX_HEADERS, NameField, Violation};
use crate::opening::Opening;
use crate::outbound::{Outbound, Outside};
use crate::tcp;

/// How often a connection that has outlived its run is checked for requests that have yet to get out.
const DRAIN_INTERVAL: Duration = Duration::from_millis(10);
/// The most requests that an HTTP/2 client may have going at once.
const MAX_STREAMS: u32 = 100;

/// Relays the client's requests, over `outside` for a start, until the client or the run has ended.
// Inlined, its large frame would be on the stack of every plain connection too.
#[inline(never)]
pub(crate) fn serve(outbound: &Arc<Outbound>, outside: Outside) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let connection = Connection { outbound, traffic: Arc::default(), unanswered: Arc::default() };
    let served = runtime.block_on(async {
        tokio::select! {
            biased;
            () = connection.outlive_run() => Ok(()),
            served = connection.serve(outside) => served,
        }
    });
    let Traffic { sent, received } = &*connection.traffic;
    outbound.record_traffic(sent.load(Relaxed), received.load(Relaxed));
    served
}

struct Connection<'a> {
    outbound: &'a Arc<Outbound>,
    traffic: Arc<Traffic>,
    /// Each request has a clone of this until the head of its answer is there.
    unanswered: Arc<()>,
}

impl Connection<'_> {
    async fn serve(&self, outside: Outside) -> io::Result<()> {
        let client = tcp::to_async(&self.outbound.inside)?;
        let version = match self.outbound.opening {
            Opening::Tls => return self.serve_tls(client, outside).await,
            Opening::Http2 => Version::Http2,
            Opening::Http1 | Opening::WebSocket | Opening::Other => Version::Http1,
        };
        let upstream = self.upstream(None);
        upstream.begin(outside, &[version]).await?;
        self.serve_http(client, upstream, version).await
    }

    /// The server chooses the version of HTTP among the client's, as it would with no relay between them.
    async fn serve_tls(&self, client: tokio::net::TcpStream, outside: Outside) -> io::Result<()> {
        let outbound = self.outbound;
        let Some(interception) = &outbound.context.interception else {
            return Err(outbound.deny(without_ca(&outbound.host)));
        };
        let handshake =
            LazyConfigAcceptor::new(Acceptor::default(), client).await.map_err(|_| {
                outbound.deny(
                    Violation::Malformed(NameField::TlsServerName)
                        .denial(&outbound.host, outbound.port),
                )
            })?;
        let name =
            self.name_in(&handshake.client_hello()).map_err(|denial| outbound.deny(denial))?;
        let offered = versions_in(&handshake.client_hello());

        let upstream = self.upstream(Some(name.clone()));
        let acceptable = if offered.is_empty() { &[Version::Http1] } else { &offered[..] };
        // If this fails, each request tries again, and its answer tells the client why that failed.
        let version = upstream.begin(outside, acceptable).await.unwrap_or_else(|error| {
            outbound.record_failure(&error.to_string());
            if acceptable.contains(&Version::Http1) { Version::Http1 } else { Version::Http2 }
        });

        let protocol = offered.contains(&version).then(|| version.name());
        let config = interception.authority.config_for(&name, protocol)?;
        let client = handshake.into_stream(Arc::new(config)).await.map_err(|error| {
            io::Error::other(format!(
                "its client may not trust the run's CA, in $SSL_CERT_FILE: {error}"
            ))
        })?;
        self.serve_http(client, upstream, version).await
    }

    /// The host that a ClientHello asks for.
    fn name_in(&self, hello: &ClientHello) -> Result<HostName, Denial> {
        let Outbound { context, inside, host, port, .. } = &**self.outbound;
        let Some(name) = hello.server_name() else {
            // A client that was given an address sends no name, and wants that address in the certificate.
            let address = inside.local_addr().ok().map(|local| HostName::Address(local.ip()));
            return Ok(address.filter(HostName::is_plain_loopback).unwrap_or_else(|| host.clone()));
        };
        let policy = context.open.policy();
        HostName::parse(name).filter(|claimed| self.outbound.is_for(&policy, claimed)).ok_or_else(
            || {
                Violation::WrongName { field: NameField::TlsServerName, name: name.to_owned() }
                    .denial(host, *port)
            },
        )
    }

    fn upstream(&self, tls_name: Option<HostName>) -> Upstream {
        Upstream::new(self.outbound.clone(), tls_name, self.traffic.clone())
    }

    async fn serve_http(
        &self,
        client: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        upstream: Upstream,
        version: Version,
    ) -> io::Result<()> {
        let outbound = self.outbound.clone();
        let session = Arc::new(Session { outbound, upstream, version, upgrade: Mutex::default() });
        let service = service_fn(|request| {
            let session = session.clone();
            let unanswered = self.unanswered.clone();
            async move {
                let answer = session.exchange(request).await;
                drop(unanswered);
                answer
            }
        });

        let client = TokioIo::new(client);
        let served = match version {
            Version::Http1 => {
                let mut builder = http1::Builder::new();
                builder.preserve_header_case(true).auto_date_header(false).half_close(true);
                builder
                    .header_read_timeout(None)
                    .max_buf_size(MAX_HEAD_SIZE)
                    .max_headers(MAX_HEADERS);
                builder.serve_connection(client, service).with_upgrades().await
            }
            Version::Http2 => {
                let mut builder = http2::Builder::new(TokioExecutor::new());
                builder.auto_date_header(false).max_concurrent_streams(MAX_STREAMS);
                builder.max_header_list_size(MAX_HEAD_SIZE as u32);
                builder.serve_connection(client, service).await
            }
        };
        if let Err(error) = served {
            self.end_after(&error);
            return Ok(());
        }

        let upgrade = session.upgrade.lock().expect("no holder panics").take();
        if let Some(upgrade) = upgrade
            && self.relay_websocket(upgrade).await.is_err()
        {
            tcp::reset_on_close(&self.outbound.inside);
        }
        Ok(())
    }

    /// Deals with an error on the client's connection. Most are only a client that has gone.
    fn end_after(&self, error: &hyper::Error) {
        let Outbound { inside, host, port, .. } = &**self.outbound;
        if error.is_parse() {
            // hyper has answered with a 400, or a 431 for too large a head.
            self.outbound
                .record_denial(Violation::Malformed(NameField::HttpHost).denial(host, *port));
        } else if error.is_user() {
            // The server has broken off. After an orderly close, the client could take a part for the whole.
            tcp::reset_on_close(inside);
        }
    }

    async fn relay_websocket(&self, upgrade: Upgrade) -> Result<(), BoxError> {
        let mut client = TokioIo::new(upgrade.client.await?);
        let mut server = TokioIo::new(upgrade.server.await?);
        let Some(interception) = self.outbound.scrubber() else {
            tokio::io::copy_bidirectional(&mut client, &mut server).await?;
            return Ok(());
        };

        let (mut from_client, to_client) = tokio::io::split(client);
        let (from_server, mut to_server) = tokio::io::split(server);
        let sending = async {
            tokio::io::copy(&mut from_client, &mut to_server).await?;
            to_server.shutdown().await
        };
        let forms = || interception.vault.forms();
        let receiving = websocket::copy_scrubbed(BufReader::new(from_server), to_client, forms);
        tokio::try_join!(sending, receiving)?;
        Ok(())
    }

    /// Returns once the run has ended, and the requests that it made are out or out of time.
    async fn outlive_run(&self) {
        let shutdown = &self.outbound.context.shutdown;
        shutdown.wait().await;
        while !shutdown.is_past_deadline() {
            tokio::time::sleep(DRAIN_INTERVAL).await;
            if Arc::strong_count(&self.unanswered) == 1 {
                break;
            }
        }
    }
}

/// The versions of HTTP that a client offers by ALPN, in its order.
fn versions_in(hello: &ClientHello) -> Vec<Version> {
    let version =
        |name: &[u8]| [Version::Http1, Version::Http2].into_iter().find(|each| each.name() == name);
    hello.alpn().into_iter().flatten().filter_map(version).collect()
}

fn without_ca(host: &HostName) -> Denial {
    let origin = Origin::BuiltIn("a run gets its CA when it starts");
    let message = format!("{host} has got a request rule, which this run cannot apply inside TLS");
    Denial::new(
        "network.requests".to_owned(),
        origin,
        message,
        "the user can start the run again".to_owned(),
    )
}
