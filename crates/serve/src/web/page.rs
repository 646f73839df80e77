//! The page's server: who may talk to it, and its three routes.
//!
//! | Route | Job |
//! | --- | --- |
//! | `GET /` | The page, with its own script and style |
//! | `GET /panels` | Each panel whenever it has changed, as server-sent events |
//! | `POST /event` | An event on an element of a panel |

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use hardpan::Error;
use hardpan::parts::{Event, EventTarget};
use serde::Deserialize;

use super::http::{Request, Response};
use super::panel::{Panel, Panels};

/// The most connections that are open at once. Each has a thread.
const MOST_CONNECTIONS: usize = 64;
/// How often an idle browser is written to. That is the only way to notice one that has gone.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// A listening socket, and the token that a browser needs.
pub struct Page {
    listener: TcpListener,
    port: u16,
    token: String,
    /// Marks the page's own script and style. Unlike the token, it is in the page's text.
    nonce: String,
}

/// The body of `POST /event`.
#[derive(Deserialize)]
struct PostedEvent {
    /// The panel's index.
    panel: usize,
    /// The number of the drawing that the panel was showing.
    drawing: u64,
    /// The element's index in that drawing.
    index: usize,
    event: Event,
}

impl Page {
    /// Listens on loopback. Port 0 is any free one.
    pub fn bind(port: u16) -> Result<Self, Error> {
        Self::listen(port).map_err(|error| {
            let message = format!("cannot listen on port {port}: {error}");
            Error::refused(message, "give another `--port`")
        })
    }

    fn listen(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let port = listener.local_addr()?.port();
        Ok(Self { listener, port, token: random_hex()?, nonce: random_hex()? })
    }

    /// Where to point a browser. It has the token in it.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token)
    }

    /// Gives each of `panel_count` panels a thread on which `fill` runs, and serves the page for ever.
    pub(super) fn serve(&self, panel_count: usize, fill: impl Fn(&Panel) + Sync) -> ! {
        let (panels, receivers) = Panels::new(panel_count);
        let panels = &panels;
        let fill = &fill;
        let connections = &AtomicUsize::new(0);

        std::thread::scope(|scope| {
            for (index, events) in receivers.into_iter().enumerate() {
                scope.spawn(move || fill(&Panel { panels, index, events }));
            }

            loop {
                // A failure to accept one connection must not end the page for the others.
                let Ok((stream, _peer)) = self.listener.accept() else { continue };
                if connections.load(Ordering::Relaxed) >= MOST_CONNECTIONS {
                    continue;
                }

                connections.fetch_add(1, Ordering::Relaxed);
                scope.spawn(move || {
                    // An error means that the browser has gone or stalled, so there is nobody to tell.
                    let _ = self.answer(&stream, panels);
                    connections.fetch_sub(1, Ordering::Relaxed);
                });
            }
        })
    }

    fn answer(&self, stream: &TcpStream, panels: &Panels) -> io::Result<()> {
        let Some(request) = Request::read(stream)? else {
            return Response::text("400 Bad Request", "").send(stream);
        };
        if !self.admits(&request) {
            let advice = "Open the address that hardpan printed, with its token.\n";
            return Response::text("403 Forbidden", advice).send(stream);
        }

        match (request.method.as_str(), request.path.as_str()) {
            ("GET", "/") => self.send_page(stream),
            ("GET", "/panels") => stream_panels(stream, panels),
            ("POST", "/event") => {
                let is_queued = queue_event(&request.body, panels);
                let status = if is_queued { "200 OK" } else { "400 Bad Request" };
                Response::text(status, "").send(stream)
            }
            _ => Response::text("404 Not Found", "").send(stream),
        }
    }

    /// Whether a request comes from this page. Any other site can make a browser send requests here.
    fn admits(&self, request: &Request) -> bool {
        // A site can also point a name of its own at loopback, and would then count as the same origin.
        let own_hosts = ["127.0.0.1", "localhost"].map(|host| format!("{host}:{}", self.port));
        let Some(host) = &request.host else { return false };
        if !own_hosts.contains(host) {
            return false;
        }

        let is_same_origin = match &request.origin {
            Some(origin) => origin.strip_prefix("http://") == Some(host),
            // A browser names the origin of every POST.
            None => request.method == "GET",
        };
        is_same_origin && equal_in_constant_time(&request.token, &self.token)
    }

    fn send_page(&self, stream: &TcpStream) -> io::Result<()> {
        let nonce = &self.nonce;
        let html = include_str!("page.html")
            .replace("NONCE", nonce)
            .replace("/*STYLE*/", include_str!("page.css"))
            .replace("/*SCRIPT*/", include_str!("page.js"));
        let extra_policy = format!(
            "; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; \
             style-src-attr 'unsafe-inline'; connect-src 'self'"
        );

        let response = Response {
            status: "200 OK",
            content_type: "text/html",
            extra_policy: &extra_policy,
            body: &html,
        };
        response.send(stream)
    }
}

/// Sends each panel whenever it has changed, until the browser is gone.
fn stream_panels(mut stream: &TcpStream, panels: &Panels) -> io::Result<()> {
    Response { content_type: "text/event-stream", ..Response::text("200 OK", "") }.send(stream)?;

    let mut follower = panels.follow();
    loop {
        let mut message = String::new();
        for json in follower.wait_for_changes(HEARTBEAT) {
            message.push_str(&format!("data: {json}\n\n"));
        }
        // This is a comment, which a browser ignores.
        message.push_str(":\n\n");
        stream.write_all(message.as_bytes())?;
    }
}

/// Hands a posted event to its panel. Returns false if it is malformed or cannot be queued.
fn queue_event(body: &[u8], panels: &Panels) -> bool {
    let Ok(posted) = serde_json::from_slice::<PostedEvent>(body) else { return false };
    let target = EventTarget::Element { drawing: posted.drawing, index: posted.index };
    panels.queue_event(posted.panel, (posted.event, target))
}

/// Compares every byte, so that the time taken does not tell how much of a guess was right.
fn equal_in_constant_time(guess: &str, secret: &str) -> bool {
    let pairs = guess.bytes().zip(secret.bytes());
    let differing_bits = pairs.fold(0, |bits, (one, other)| bits | (one ^ other));
    guess.len() == secret.len() && differing_bits == 0
}

/// 128 random bits.
fn random_hex() -> io::Result<String> {
    let mut bytes = [0; 16];
    File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}
