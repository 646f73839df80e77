//! The log of whom a run has contacted or tried to contact, with repeats folded into one entry.

use std::sync::{Mutex, MutexGuard};

use hardpan_envelope::{Denial, HostName, Origin, Secret};

use crate::limits::{self, Limit};

/// Who connects to whom.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Direction {
    /// The run connects to a host.
    Out,
    /// A program on the host connects to a published port.
    In,
}

/// All the connections or lookups with one host, port and verdict.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Contact {
    /// Which side connected.
    pub direction: Direction,
    /// The host, as the run named it.
    pub host: HostName,
    /// The port, or `None` for a DNS lookup.
    pub port: Option<u16>,
    /// Where the rule that allows the contact was written, or the denial.
    pub verdict: Result<Origin, Denial>,
    /// How many connections or lookups there were.
    pub count: u64,
    /// How many bytes the run sent, and how many it received.
    pub bytes: (u64, u64),
    /// The last error of a connection that was allowed and could not be made.
    pub failure: Option<String>,
    /// Whether it was denied, and is one that the run's agent tries unasked and works without.
    pub is_unneeded: bool,
    /// The method and path, if these are requests that were denied on a connection that was allowed.
    pub request: Option<String>,
    /// The name of the secret, if these are the requests that got its value. Their connections have an
    /// entry of their own.
    pub secret: Option<String>,
}

impl Contact {
    fn new(
        direction: Direction,
        host: &HostName,
        port: Option<u16>,
        verdict: Result<Origin, Denial>,
    ) -> Self {
        Self {
            direction,
            host: host.clone(),
            port,
            verdict,
            count: 0,
            bytes: (0, 0),
            failure: None,
            is_unneeded: false,
            request: None,
            secret: None,
        }
    }

    /// Whether the two belong in one entry of the log.
    fn is_same_entry(&self, other: &Self) -> bool {
        let is_same_verdict = match (&self.verdict, &other.verdict) {
            (Ok(_), Ok(_)) => true,
            (Err(denial), Err(other_denial)) => {
                // Two pushes to one path can be refused for different refs.
                let is_same_reason =
                    self.request.is_none() || denial.message == other_denial.message;
                denial.rule == other_denial.rule && is_same_reason
            }
            (Ok(_), Err(_)) | (Err(_), Ok(_)) => false,
        };
        is_same_verdict
            && self.direction == other.direction
            && self.host == other.host
            && self.port == other.port
            && self.request == other.request
            && self.secret == other.secret
    }
}

/// A callback that is told of each new entry of the log, before its first connection is made. It
/// returns whether it recorded the entry. If it did not, the connection is not made.
pub type Recorder = Box<dyn Fn(&Contact) -> bool + Send + Sync>;

/// Names the log's entry for a connection that may go ahead.
#[derive(Clone, Copy)]
pub(crate) struct EntryId(usize);

/// The contacts of one run. Entries are only ever added, so an [`EntryId`] stays valid.
pub(crate) struct ContactLog {
    entries: Mutex<Vec<Contact>>,
    recorder: Recorder,
}

impl ContactLog {
    pub(crate) fn new(recorder: Recorder) -> Self {
        Self { entries: Mutex::default(), recorder }
    }

    /// Counts a connection that the rule at `origin` allows. It may go ahead only if this returns an
    /// entry, which it does not when the log is full or the recorder fails.
    #[must_use]
    pub(crate) fn record_allowed(
        &self,
        direction: Direction,
        host: &HostName,
        port: u16,
        origin: Origin,
    ) -> Option<EntryId> {
        self.record(Contact::new(direction, host, Some(port), Ok(origin)))
    }

    /// Counts a request that gets the value of `secret`, and returns whether it may go ahead.
    #[must_use]
    pub(crate) fn record_secret(&self, host: &HostName, port: u16, secret: &Secret) -> bool {
        let contact = Contact::new(Direction::Out, host, Some(port), Ok(secret.origin.clone()));
        self.record(Contact { secret: Some(secret.name.clone()), ..contact }).is_some()
    }

    /// Counts a request with this method and path that was denied.
    pub(crate) fn record_denied_request(
        &self,
        host: &HostName,
        port: u16,
        request: String,
        denial: Denial,
    ) {
        let contact = Contact::new(Direction::Out, host, Some(port), Err(denial));
        self.record(Contact { request: Some(request), ..contact });
    }

    /// Counts a connection that was denied, or a lookup if there is no port.
    pub(crate) fn record_denied(
        &self,
        direction: Direction,
        host: &HostName,
        port: Option<u16>,
        denial: Denial,
    ) {
        self.record(Contact::new(direction, host, port, Err(denial)));
    }

    /// Counts a contact, and returns its entry if it may go ahead.
    fn record(&self, mut contact: Contact) -> Option<EntryId> {
        // The lock is held while the recorder runs, so no connection can overtake its entry's record.
        let mut entries = self.lock();
        let mut index = entries.iter().position(|entry| entry.is_same_entry(&contact));

        // Past a limit, each new contact is denied, and all of them are counted under one name.
        if index.is_none()
            && let Some(limit) = limit_reached(&entries, &contact)
        {
            let others = HostName::Name("others".to_owned());
            contact = Contact::new(contact.direction, &others, None, Err(limit.denial()));
            index = entries.iter().position(|entry| entry.is_same_entry(&contact));
        }

        let index = match index {
            Some(index) => index,
            None => {
                let is_recorded = (self.recorder)(&contact);
                if !is_recorded && contact.verdict.is_ok() {
                    return None;
                }
                entries.push(contact);
                entries.len() - 1
            }
        };

        let entry = &mut entries[index];
        entry.count += 1;
        entry.verdict.is_ok().then_some(EntryId(index))
    }

    pub(crate) fn add_bytes(&self, entry: EntryId, sent: u64, received: u64) {
        let mut entries = self.lock();
        let (total_sent, total_received) = &mut entries[entry.0].bytes;
        *total_sent += sent;
        *total_received += received;
    }

    pub(crate) fn set_failure(&self, entry: EntryId, cause: &str) {
        self.lock()[entry.0].failure = Some(cause.to_owned());
    }

    pub(crate) fn to_vec(&self) -> Vec<Contact> {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Contact>> {
        self.entries.lock().expect("no holder panics")
    }
}

/// The limit that leaves no room in `entries` for `new`, if there is one.
fn limit_reached(entries: &[Contact], new: &Contact) -> Option<Limit> {
    if entries.len() >= limits::CONTACTS.max {
        return Some(limits::CONTACTS);
    }
    if new.verdict.is_ok() {
        return None;
    }
    let denials = entries.iter().filter(|entry| entry.verdict.is_err()).count();
    (denials >= limits::DENIED_CONTACTS.max).then_some(limits::DENIED_CONTACTS)
}
