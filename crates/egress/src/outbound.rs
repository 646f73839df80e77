//! A connection of the run's that has been allowed: dialling for it, and keeping its record.

use std::io;
use std::net::TcpStream;
use std::sync::Arc;

use hardpan_envelope::{Denial, HostName, Secret};

use crate::contacts::{Direction, EntryId};
use crate::context::Context;
use crate::dial::{Dialled, Route};
use crate::interception::Interception;
use crate::open::{Connection, Listed};
use crate::opening::Opening;
use crate::policy::Policy;
use crate::proxy::Proxy;
use crate::secrets::Entry;

/// One connection that the run has made to an allowed host.
pub(crate) struct Outbound {
    pub(crate) context: Arc<Context>,
    pub(crate) inside: Arc<TcpStream>,
    pub(crate) host: HostName,
    pub(crate) port: u16,
    pub(crate) opening: Opening,
    /// Whether the host has a secret or a rule, so that each request is read.
    pub(crate) is_read: bool,
    pub(crate) entry: EntryId,
}

/// A connection to the server. It is listed as open until this is dropped.
pub(crate) struct Outside {
    pub(crate) stream: Arc<TcpStream>,
    /// The proxy at its other end, if that takes requests and is no tunnel.
    pub(crate) forwarder: Option<Proxy>,
    pub(crate) listed: Listed,
}

impl Outbound {
    /// Judges the host anew, and connects to it.
    pub(crate) fn connect(&self) -> io::Result<Outside> {
        let policy = self.context.open.policy();
        let judged = policy.verdict(&self.host, self.port);
        let route = judged
            .and_then(|_| self.context.dialer.route(&policy, &self.host, self.port, self.opening));
        self.connect_by(route.map_err(|denial| self.deny(denial))?)
    }

    pub(crate) fn connect_by(&self, route: Route) -> io::Result<Outside> {
        let Context { dialer, open, roots, .. } = &*self.context;
        let dialled = dialer.dial(route, &self.host, self.port, self.opening, roots)?;
        let Dialled { stream, addresses, forwarder } = dialled;
        let stream = Arc::new(stream);

        let connection = Connection {
            direction: Direction::Out,
            host: self.host.clone(),
            port: self.port,
            addresses,
            claimed: None,
            is_read: self.is_read || forwarder.is_some(),
            inside: self.inside.clone(),
            outside: stream.clone(),
        };
        let listed = open.add(connection).map_err(|denial| self.deny(denial))?;
        Ok(Outside { stream, forwarder, listed })
    }

    /// Whether a request that is read may name `claimed`. On this machine, one server has many names.
    pub(crate) fn is_for(&self, policy: &Policy, claimed: &HostName) -> bool {
        if self.host.is_same_host(claimed) {
            return policy.start().denial(claimed, Some(self.port)).is_none();
        }
        let is_same_server = self.host.leads_to_localhost() && claimed.leads_to_localhost();
        is_same_server && policy.verdict(claimed, self.port).is_ok()
    }

    /// The run's secrets, if this host may have had one, and so could send it back.
    pub(crate) fn scrubber(&self) -> Option<&Arc<Interception>> {
        self.context.interception.as_ref().filter(|interception| {
            let mut entries = interception.vault.entries.iter();
            entries.any(|entry| entry.secret.concerns(&self.host, self.port))
        })
    }

    /// Fetches a secret again, in place of its `stale` value.
    pub(crate) fn renew(&self, entry: &Entry, stale: &str) -> Result<(), Denial> {
        let interception =
            self.context.interception.as_ref().expect("a run with a secret has this");
        interception.vault.renew(entry, stale).map_err(|error| {
            let message = format!("{} has refused a token, and {}", self.host, error.message);
            Denial::new(entry.secret.rule(), entry.secret.origin.clone(), message, error.hint)
        })
    }

    /// Counts a request that gets the value of `secret`. It may go ahead only if this returns true.
    pub(crate) fn record_use_of(&self, secret: &Secret) -> bool {
        self.context.contacts.record_secret(&self.host, self.port, secret)
    }

    pub(crate) fn record_traffic(&self, sent: u64, received: u64) {
        self.context.contacts.add_bytes(self.entry, sent, received);
    }

    /// Notes why the server could not be used. The server may have had a hand in that text.
    pub(crate) fn record_failure(&self, cause: &str) {
        self.context.contacts.set_failure(self.entry, &self.scrubbed(cause));
    }

    pub(crate) fn scrubbed(&self, text: &str) -> String {
        match &self.context.interception {
            Some(interception) => {
                interception.conceal(text.as_ref()).to_string_lossy().into_owned()
            }
            None => text.to_owned(),
        }
    }

    pub(crate) fn record_denial(&self, denial: Denial) {
        self.context.contacts.record_denied(Direction::Out, &self.host, Some(self.port), denial);
    }

    /// Records a denial, and returns the error that ends the connection.
    pub(crate) fn deny(&self, denial: Denial) -> io::Error {
        let error = io::Error::other(Denied(denial.message.clone()));
        self.record_denial(denial);
        error
    }
}

/// The error for a denial that has been recorded, and so is no failure.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Denied(String);
