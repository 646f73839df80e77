//! Letting a connection to an unlisted host wait while the user is asked about it.
//!
//! A resolver gives up within seconds. So the lookup is answered at once, and it is the connection that waits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use hardpan_envelope::{Denial, HostName};

use crate::limits;
use crate::open::OpenConnections;
use crate::policy::Policy;
use crate::shutdown::ShutdownSignal;

/// A lookup does not say which port is meant, so an unlisted name gets a listener on each of these.
pub(crate) const ASKED_PORTS: [u16; 5] = [22, 80, 443, 8080, 8443];
/// How often a connection that waits looks whether the run has ended.
const CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// How a run asks.
pub struct Asking {
    /// How long a connection waits for an answer.
    pub patience: Duration,
    /// Tells the user that a connection has begun to wait.
    pub tell: Box<dyn Fn(&Question) + Send + Sync>,
}

/// A host that a connection is waiting for.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Question {
    /// The host, as the run named it.
    pub host: HostName,
    /// The port.
    pub port: u16,
    /// How much longer the connection waits.
    pub time_left: Duration,
}

pub(crate) struct Questions {
    asking: Asking,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// When each open question was asked. All connections to one host and port share it.
    open: BTreeMap<(HostName, u16), Instant>,
    /// The hosts that got no answer in time. They are not asked about again, or each retry would wait.
    lapsed: BTreeSet<HostName>,
}

impl Questions {
    pub(crate) fn new(asking: Asking) -> Self {
        Self { asking, state: Mutex::default() }
    }

    /// Whether a connection to `host` and `port` would wait.
    pub(crate) fn would_ask(&self, policy: &Policy, host: &HostName, port: u16) -> bool {
        policy.is_undecided(host, port) && !self.lock().lapsed.contains(host)
    }

    /// Returns once the policy has the last word on `host` and `port`.
    pub(crate) fn wait_for_answer(
        &self,
        host: &HostName,
        port: u16,
        open: &OpenConnections,
        shutdown: &ShutdownSignal,
    ) -> Result<(), Denial> {
        if !self.would_ask(&open.policy(), host, port) {
            return Ok(());
        }
        let key = (host.clone(), port);
        let asked = self.ask(&key)?;

        while open.policy().is_undecided(host, port) && !shutdown.has_begun() {
            if asked.elapsed() >= self.asking.patience {
                self.lock().lapsed.insert(host.clone());
                break;
            }
            std::thread::sleep(CHECK_INTERVAL);
        }
        self.lock().open.remove(&key);
        Ok(())
    }

    /// Tells the user, unless that question is open already. Returns when it was asked.
    fn ask(&self, key: &(HostName, u16)) -> Result<Instant, Denial> {
        let mut state = self.lock();
        if let Some(&asked) = state.open.get(key) {
            return Ok(asked);
        }
        if state.open.len() >= limits::QUESTIONS.max {
            return Err(limits::QUESTIONS.denial());
        }
        let asked = Instant::now();
        state.open.insert(key.clone(), asked);
        drop(state);

        let (host, port) = key.clone();
        (self.asking.tell)(&Question { host, port, time_left: self.asking.patience });
        Ok(asked)
    }

    /// The questions that `policy` has no answer to.
    pub(crate) fn unanswered(&self, policy: &Policy) -> Vec<Question> {
        let mut questions = Vec::new();
        for ((host, port), asked) in &self.lock().open {
            if policy.is_undecided(host, *port) {
                let time_left = self.asking.patience.saturating_sub(asked.elapsed());
                questions.push(Question { host: host.clone(), port: *port, time_left });
            }
        }
        questions
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_many_hosts_wait_and_each_is_asked_about_once() {
        let (sender, told) = std::sync::mpsc::channel();
        let tell = Box::new(move |question: &Question| sender.send(question.port).unwrap());
        let questions = Questions::new(Asking { patience: Duration::MAX, tell });
        let ask = |port| questions.ask(&(HostName::parse("a.example").unwrap(), port)).is_ok();

        let most = limits::QUESTIONS.max as u16;
        assert!((1..=most).chain([1]).all(ask));
        assert!(!ask(most + 1));
        assert!(told.try_iter().eq(1..=most));
    }
}
