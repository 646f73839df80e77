//! What the gateway's threads share.

use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard};

use hardpan::Error;
use hardpan::calls::Guard;

use super::defaults::Defaults;
use super::rounds::Rounds;
use super::server_requests::OpenRequests;
use super::traffic::{Pending, Traffic};
use crate::mcp::client::Client;
use crate::mcp::jsonrpc::INTERNAL_ERROR;
use crate::mcp::list_watch::ListWatch;
use crate::mcp::names::Names;

pub(super) struct Session {
    pub(super) guard: Guard,
    pub(super) client: Arc<Client>,
    pub(super) traffic: Traffic,
    pub(super) list_watch: ListWatch,
    names: Mutex<Names>,
    defaults: Mutex<Defaults>,
    rounds: Mutex<Rounds>,
    server_requests: Mutex<OpenRequests>,
}

impl Session {
    /// It is an error if the envelope cannot be used.
    pub(super) fn new(guard: Guard, output: impl Write + Send + 'static) -> Result<Self, Error> {
        let mut names = Names::default();
        names.learn(&guard.tools()?);
        Ok(Self {
            client: Client::new(&guard, output),
            guard,
            traffic: Traffic::default(),
            list_watch: ListWatch::default(),
            names: Mutex::new(names),
            defaults: Mutex::default(),
            rounds: Mutex::default(),
            server_requests: Mutex::default(),
        })
    }

    pub(super) fn names(&self) -> MutexGuard<'_, Names> {
        self.names.lock().expect("no holder panics")
    }

    pub(super) fn defaults(&self) -> MutexGuard<'_, Defaults> {
        self.defaults.lock().expect("no holder panics")
    }

    pub(super) fn rounds(&self) -> MutexGuard<'_, Rounds> {
        self.rounds.lock().expect("no holder panics")
    }

    pub(super) fn server_requests(&self) -> MutexGuard<'_, OpenRequests> {
        self.server_requests.lock().expect("no holder panics")
    }

    /// Answers a request with an error, since the server's answer will not come or cannot be used.
    pub(super) fn fail(&self, pending: Pending, reason: &str) {
        match pending {
            Pending::Call(reply, call) => {
                self.guard.finish(&call.admitted, "unanswered");
                reply.error(INTERNAL_ERROR, reason);
            }
            Pending::Other(reply, _method) => reply.error(INTERNAL_ERROR, reason),
            // Whoever waits for it finds the channel closed.
            Pending::Own(_) => {}
        }
    }
}
