//! Exporting the receipts to an OpenTelemetry collector, as OTLP logs over HTTP.
//!
//! An export only reads the log, in a process of its own, so no run waits for a collector. Its place in the
//! log moves once the collector has taken a batch. After a kill that batch may be sent again, and none is
//! left out.

mod collector;
mod message;

use std::thread::sleep;
use std::time::Duration;

use hardpan_state::Unread;

use self::collector::{Collector, Failure};
use super::read::Receipts;
use crate::error::{Error, ErrorKind};

/// A batch is full at this many bytes of receipts. Collectors take 4 MiB, and encoding can double the size.
const BATCH_BYTES: usize = 512 << 10;
/// How long a follower rests when it has sent everything.
const REST: Duration = Duration::from_millis(250);
const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(30);

/// Where and how to export.
#[derive(Clone)]
#[non_exhaustive]
pub struct Export {
    /// The whole URL, such as `http://localhost:4318/v1/logs`. Each URL has its own place in the log.
    pub url: String,
    /// The headers of each request, such as one with a token.
    pub headers: Vec<(String, String)>,
    /// The attributes of the resource. They add to, or replace, `service.name`, `service.version` and `host.name`.
    pub resource: Vec<(String, String)>,
    /// Whether to wait for more receipts, and for a collector that is down, for ever.
    pub follows: bool,
}

impl Export {
    /// An export to `url` of what has not been sent there yet.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), headers: Vec::new(), resource: Vec::new(), follows: false }
    }
}

/// What an export has to say while it goes on.
#[derive(Debug)]
#[non_exhaustive]
pub enum ExportEvent<'a> {
    /// The chain is broken at the receipt with this number. That has been sent, with a mark.
    Break(u64),
    /// The collector has stopped answering, for this reason. The export keeps trying.
    Down(&'a Error),
    /// The collector answers again.
    Up,
}

impl Receipts {
    /// Sends the receipts that this collector has not had yet, and returns how many that were.
    pub fn export(
        &self,
        export: &Export,
        mut on_event: impl FnMut(ExportEvent),
    ) -> Result<u64, Error> {
        let collector = Collector::new(&export.url, &export.headers)?;
        let mut follower = self.0.follow(&export.url)?.ok_or_else(|| {
            let message = "another hardpan is exporting to that collector";
            Error::new(ErrorKind::Busy, message, "leave it to that one")
        })?;

        let mut count = 0;
        loop {
            let batch = follower.unread(BATCH_BYTES)?;
            match batch.last() {
                Some(last) => {
                    deliver(&collector, export, &batch, &mut on_event)?;
                    follower.advance(last.link)?;
                }
                None if export.follows => sleep(REST),
                None => return Ok(count),
            }
            count += batch.len() as u64;
            for broken in batch.iter().filter(|receipt| receipt.breaks_chain) {
                on_event(ExportEvent::Break(broken.link.number));
            }
        }
    }
}

/// Sends a batch. A follower tries until the collector has taken or refused it.
fn deliver(
    collector: &Collector,
    export: &Export,
    batch: &[Unread],
    on_event: &mut impl FnMut(ExportEvent),
) -> Result<(), Error> {
    let body = message::request(batch, &export.resource);
    let mut delay = FIRST_DELAY;
    let mut is_down = false;
    loop {
        match collector.send(&body) {
            Ok(()) => break,
            Err(Failure::Passing { error, retry_after }) if export.follows => {
                if !is_down {
                    on_event(ExportEvent::Down(&error));
                }
                is_down = true;
                sleep(retry_after.unwrap_or_default().max(delay));
                delay = LONGEST_DELAY.min(delay * 2);
            }
            Err(Failure::Passing { error, .. } | Failure::Lasting(error)) => return Err(error),
        }
    }
    if is_down {
        on_event(ExportEvent::Up);
    }
    Ok(())
}
