//! A run's policy, and the connections that are open under it.
//!
//! The two share one lock, so no connection can open under a policy that has just been replaced.

use std::collections::HashMap;
use std::net::TcpStream;
use std::sync::{Arc, Mutex, MutexGuard};

use hardpan_envelope::{Denial, HostName, Network, Origin};

use crate::contacts::Direction;
use crate::policy::Policy;
use crate::resolve::Resolved;
use crate::{limits, tcp};

/// A connection that is being relayed.
pub(crate) struct Connection {
    pub(crate) direction: Direction,
    pub(crate) host: HostName,
    pub(crate) port: u16,
    /// The addresses that an outbound connection may have reached. Through a proxy, there can be several.
    pub(crate) addresses: Vec<Resolved>,
    /// The name in its last SNI or `Host` header, which can differ from a `host` that is an address.
    pub(crate) claimed: Option<HostName>,
    /// Whether each of its requests is read, and so judged by the policy of that moment.
    pub(crate) is_read: bool,
    pub(crate) inside: Arc<TcpStream>,
    pub(crate) outside: Arc<TcpStream>,
}

pub(crate) struct OpenConnections(Mutex<State>);

struct State {
    policy: Arc<Policy>,
    connections: HashMap<u64, Connection>,
    next_id: u64,
}

/// Keeps a connection on the list until it is dropped.
pub(crate) struct Listed {
    list: Arc<OpenConnections>,
    id: u64,
}

impl Connection {
    /// Resets both sides if `policy` forbids the connection, and returns why.
    fn enforce(&self, policy: &Policy) -> Result<(), Denial> {
        let verdict = self.verdict(policy);
        if verdict.is_err() {
            tcp::reset_now(&self.outside);
            tcp::reset_now(&self.inside);
        }
        verdict
    }

    fn verdict(&self, policy: &Policy) -> Result<(), Denial> {
        if self.direction == Direction::In {
            return policy.published(self.port).map(drop);
        }
        policy.verdict(&self.host, self.port)?;
        if let Some(claimed) = &self.claimed
            && let Some(denial) = policy.start().denial(claimed, Some(self.port))
        {
            return Err(denial);
        }
        let mut names = self.claimed.iter().chain([&self.host]);
        if !self.is_read && names.any(|name| policy.has_bounds(name, self.port)) {
            return Err(older_than_rule(&self.host));
        }
        for resolved in &self.addresses {
            policy.admits(&self.host, self.port, resolved.address, resolved.is_own)?;
        }
        Ok(())
    }
}

impl OpenConnections {
    pub(crate) fn new(network: Network) -> Self {
        let policy = Arc::new(Policy::new(network));
        Self(Mutex::new(State { policy, connections: HashMap::new(), next_id: 0 }))
    }

    /// The policy as it is now.
    pub(crate) fn policy(&self) -> Arc<Policy> {
        self.lock().policy.clone()
    }

    /// Lists a connection. If the policy has tightened against it while it was being made, it is reset.
    pub(crate) fn add(self: &Arc<Self>, connection: Connection) -> Result<Listed, Denial> {
        let mut state = self.lock();
        let read = state.connections.values().filter(|open| open.is_read);
        if connection.is_read && read.count() >= limits::READ_CONNECTIONS.max {
            return Err(limits::READ_CONNECTIONS.denial());
        }
        connection.enforce(&state.policy)?;
        let id = state.next_id;
        state.next_id += 1;
        state.connections.insert(id, connection);
        Ok(Listed { list: self.clone(), id })
    }

    /// Changes the policy. Resets the connections that it now forbids, and returns each with its denial.
    pub(crate) fn change_policy(
        &self,
        change: impl FnOnce(&mut Policy),
    ) -> Vec<(Connection, Denial)> {
        let mut state = self.lock();
        change(Arc::make_mut(&mut state.policy));

        let mut reset = Vec::new();
        for (id, connection) in std::mem::take(&mut state.connections) {
            match connection.enforce(&state.policy) {
                Ok(()) => {
                    state.connections.insert(id, connection);
                }
                Err(denial) => reset.push((connection, denial)),
            }
        }
        reset
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no holder panics")
    }
}

impl Listed {
    /// Notes the name that the connection claims, so that a later `deny` of it ends the connection.
    pub(crate) fn note_claim(&self, claimed: &HostName) {
        if let Some(connection) = self.list.lock().connections.get_mut(&self.id) {
            connection.claimed = Some(claimed.clone());
        }
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.list.lock().connections.remove(&self.id);
    }
}

fn older_than_rule(host: &HostName) -> Denial {
    let origin = Origin::BuiltIn("a request rule holds for every connection");
    let message = format!("a connection to {host} was made before that had a request rule");
    Denial::new("network.requests".to_owned(), origin, message, "connect again".to_owned())
}
