//! A page on loopback that shows panels side by side, live.

mod http;
mod parts;
mod prove;

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

use hardpan::{Error, Event, EventTarget};
use serde::Deserialize;
use serde_json::Value;

use self::http::{Request, respond};
pub use self::parts::serve_parts;
pub use self::prove::serve_hands;

const MOST_CONNECTIONS: usize = 64;
const MOST_WAITING_EVENTS: usize = 256;
/// A browser that has gone is noticed only by writing to it.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// A listening socket, and the token that a browser needs.
pub struct Page {
    listener: TcpListener,
    port: u16,
    token: String,
    /// Marks the page's own script and style. Unlike the token, it is in the page's text.
    nonce: String,
}

/// One box on the page, as whatever fills it has it.
struct Panel<'a> {
    board: &'a Board,
    index: usize,
    events: Receiver<(Event, EventTarget)>,
}

struct Board {
    /// What each panel shows, as JSON, and how often that has changed.
    shown: Mutex<Vec<(u64, String)>>,
    changed: Condvar,
    events: Vec<SyncSender<(Event, EventTarget)>>,
}

impl Board {
    fn shown(&self) -> MutexGuard<'_, Vec<(u64, String)>> {
        self.shown.lock().expect("no holder panics")
    }
}

impl Panel<'_> {
    fn show(&self, mut view: Value) {
        view["index"] = self.index.into();
        let (text, mut shown) = (view.to_string(), self.board.shown());
        if shown[self.index].1 != text {
            shown[self.index] = (shown[self.index].0 + 1, text);
            self.board.changed.notify_all();
        }
    }
}

fn random_hex() -> io::Result<String> {
    let mut bytes = [0; 16];
    io::Read::read_exact(&mut std::fs::File::open("/dev/urandom")?, &mut bytes)?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

impl Page {
    /// Listens on loopback. Port 0 is any free one.
    pub fn bind(port: u16) -> Result<Self, Error> {
        let open = || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
            io::Result::Ok(Self {
                port: listener.local_addr()?.port(),
                listener,
                token: random_hex()?,
                nonce: random_hex()?,
            })
        };
        open().map_err(|error| {
            Error::refused(
                format!("cannot listen on port {port}: {error}"),
                "give another `--port`",
            )
        })
    }

    /// Where to point a browser. It has the token in it.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token)
    }

    /// Gives each panel a thread on which `fill` runs, and serves the page for ever.
    fn serve(&self, panels: usize, fill: impl Fn(&Panel) + Sync) -> ! {
        let (events, receivers): (Vec<_>, Vec<_>) =
            (0..panels).map(|_| sync_channel(MOST_WAITING_EVENTS)).unzip();
        let board = &Board {
            shown: Mutex::new(vec![Default::default(); panels]),
            changed: Condvar::new(),
            events,
        };
        let (open, fill) = (&AtomicUsize::new(0), &fill);
        std::thread::scope(|scope| {
            for (index, events) in receivers.into_iter().enumerate() {
                scope.spawn(move || fill(&Panel { board, index, events }));
            }
            loop {
                let Some((stream, _)) =
                    self.listener.accept().ok().filter(|_| open.load(Relaxed) < MOST_CONNECTIONS)
                else {
                    continue;
                };
                open.fetch_add(1, Relaxed);
                scope.spawn(move || (self.answer(&stream, board), open.fetch_sub(1, Relaxed)));
            }
        })
    }

    /// Another site can make a browser send requests here, even under a name of its own that leads here.
    fn admits(&self, request: &Request) -> bool {
        let hosts = ["127.0.0.1", "localhost"].map(|host| format!("{host}:{}", self.port));
        let host = request.host.as_ref().filter(|host| hosts.contains(host));
        let is_own = |origin: &String| origin.strip_prefix("http://") == host.map(String::as_str);
        let differences = request
            .token
            .bytes()
            .zip(self.token.bytes())
            .fold(0, |all, (one, other)| all | (one ^ other));
        host.is_some()
            && request.origin.as_ref().map_or(request.method == "GET", is_own)
            && request.token.len() == self.token.len()
            && differences == 0
    }

    fn answer(&self, stream: &TcpStream, board: &Board) -> io::Result<()> {
        let Some(request) = Request::read(stream)? else {
            return respond(stream, "400 Bad Request", "text/plain", "", "");
        };
        match (request.method.as_str(), request.path.as_str()) {
            _ if !self.admits(&request) => respond(
                stream,
                "403 Forbidden",
                "text/plain",
                "",
                "Open the address that hardpan printed, with its token.\n",
            ),
            ("GET", "/") => {
                let nonce = &self.nonce;
                let page = include_str!("page.html")
                    .replace("NONCE", nonce)
                    .replace("/*STYLE*/", include_str!("page.css"))
                    .replace("/*SCRIPT*/", include_str!("page.js"));
                let own = format!(
                    "; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; style-src-attr 'unsafe-inline'; connect-src 'self'"
                );
                respond(stream, "200 OK", "text/html", &own, &page)
            }
            ("GET", "/panels") => follow(stream, board),
            ("POST", "/event") => {
                #[derive(Deserialize)]
                struct Landing {
                    panel: usize,
                    drawing: u64,
                    index: usize,
                    event: Event,
                }
                let landing = serde_json::from_slice(&request.body).ok();
                let sent = landing.and_then(|Landing { panel, drawing, index, event }| {
                    board
                        .events
                        .get(panel)?
                        .try_send((event, EventTarget::Element { drawing, index }))
                        .ok()
                });
                respond(
                    stream,
                    if sent.is_some() { "200 OK" } else { "400 Bad Request" },
                    "text/plain",
                    "",
                    "",
                )
            }
            _ => respond(stream, "404 Not Found", "text/plain", "", ""),
        }
    }
}

/// Sends each panel whenever it has changed, as server-sent events.
fn follow(mut stream: &TcpStream, board: &Board) -> io::Result<()> {
    respond(stream, "200 OK", "text/event-stream", "", "")?;
    let mut sent = vec![0; board.events.len()];
    loop {
        let is_old =
            |shown: &mut Vec<(u64, String)>| shown.iter().map(|(count, _)| count).eq(&sent);
        let (shown, _) = board
            .changed
            .wait_timeout_while(board.shown(), HEARTBEAT, is_old)
            .expect("no holder panics");
        let new = shown.iter().zip(&mut sent).filter_map(|((count, text), sent)| {
            (std::mem::replace(sent, *count) != *count).then(|| format!("data: {text}\n\n"))
        });
        let message: String = new.chain([":\n\n".to_owned()]).collect();
        drop(shown);
        stream.write_all(message.as_bytes())?;
    }
}
