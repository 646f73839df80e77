//! Changing and reading a run's network from another thread, while the run goes on.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use hardpan_envelope::{Denial, HostRule};

use crate::asking::Question;
use crate::contacts::Contact;
use crate::context::Context;
use crate::limits;
use crate::open::OpenConnections;
use crate::policy::{Answer, Policy};

/// The floor hands the network over at its next check, unless the run is ending.
const TIME_TO_START: Duration = Duration::from_secs(5);

/// Why a host cannot be allowed.
#[derive(Debug)]
pub enum NotAllowed {
    /// A rule forbids it.
    Denied(Denial),
    /// The relay cannot serve it.
    Failed(io::Error),
}

/// A run's network, as its user controls it.
pub struct Handle {
    pub(crate) open: Arc<OpenConnections>,
    /// This is set once the network is served, which for most runs is never.
    pub(crate) context: OnceLock<Arc<Context>>,
    pub(crate) is_wanted: AtomicBool,
}

impl Handle {
    /// Lets the run reach the hosts of `rule` from now on, apart from those under `deny`.
    pub fn allow(&self, rule: HostRule) -> Result<(), NotAllowed> {
        self.open.policy().admits_answer(&rule).map_err(NotAllowed::Denied)?;
        let context = self.started().map_err(NotAllowed::Failed)?;
        context
            .dialer
            .check_proxies()
            .map_err(|error| NotAllowed::Failed(io::Error::other(error)))?;
        context.listeners.open_for(&rule).map_err(NotAllowed::Failed)?;
        self.answer(Answer { rule, is_allowed: true }).map(drop).map_err(NotAllowed::Denied)
    }

    /// Keeps the run from the hosts of `rule`, whatever has allowed them, until they are allowed again.
    /// Returns how many open connections that has reset.
    pub fn revoke(&self, rule: HostRule) -> Result<usize, Denial> {
        self.answer(Answer { rule, is_allowed: false })
    }

    /// What the run has been denied so far, each with whether its host has been allowed since.
    pub fn denials(&self) -> Vec<(Contact, bool)> {
        let Some(context) = self.context.get() else { return Vec::new() };
        let policy = self.open.policy();
        let contacts = context.contacts.to_vec();
        let is_lifted = |denied: &Contact, denial: &Denial| match (&*denial.rule, denied.port) {
            ("network.allow", Some(port)) => policy.verdict(&denied.host, port).is_ok(),
            ("network.allow", None) => policy.ports(&denied.host).is_ok(),
            ("network.addresses", Some(port)) => {
                context.dialer.has_allowed_address(&policy, &denied.host, port)
            }
            _ => false,
        };
        let with_state = |contact: Contact| {
            let is_lifted = is_lifted(&contact, contact.verdict.as_ref().err()?);
            Some((contact, is_lifted))
        };
        contacts.into_iter().filter_map(with_state).collect()
    }

    /// The hosts that connections are waiting for.
    pub fn questions(&self) -> Vec<Question> {
        let questions = self.context.get().and_then(|context| context.questions.as_ref());
        questions.map_or_else(Vec::new, |questions| questions.unanswered(&self.open.policy()))
    }

    fn answer(&self, answer: Answer) -> Result<usize, Denial> {
        if self.open.policy().count_answers() >= limits::ANSWERS.max {
            return Err(limits::ANSWERS.denial());
        }
        Ok(self.change(|policy| policy.answer(answer)))
    }

    /// Changes the policy, and resets the connections that it then forbids. Returns how many those are.
    pub(crate) fn change(&self, change: impl FnOnce(&mut Policy)) -> usize {
        let reset = self.open.change_policy(change);
        let count = reset.len();
        if let Some(context) = self.context.get() {
            for (connection, denial) in reset {
                let port = Some(connection.port);
                context.contacts.record_denied(
                    connection.direction,
                    &connection.host,
                    port,
                    denial,
                );
            }
        }
        count
    }

    /// Has the network served, if it is not yet, and waits for that.
    fn started(&self) -> io::Result<&Arc<Context>> {
        self.is_wanted.store(true, Relaxed);
        let asked = Instant::now();
        while self.context.get().is_none() && asked.elapsed() < TIME_TO_START {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.context.get().ok_or_else(|| io::Error::other("the run has no network to change"))
    }
}
