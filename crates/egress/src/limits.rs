//! The limits that keep a run from using up hardpan's memory, threads or descriptors.

use hardpan_envelope::{Denial, Origin};

/// A limit on how many of one thing a run may have.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub(crate) max: usize,
    /// What is counted, as a denial words it.
    unit: &'static str,
}

/// The names that have been given an address.
pub(crate) const NAMES: Limit = Limit { max: 1024, unit: "names" };
/// The connections that are open at one time. Each has a thread.
pub(crate) const CONNECTIONS: Limit = Limit { max: 4096, unit: "open connections" };
/// Those of them whose requests are read. Each has a runtime and hyper's buffers too.
pub(crate) const READ_CONNECTIONS: Limit = Limit { max: 1024, unit: "connections that are read" };
/// The hosts that the user is being asked about.
pub(crate) const QUESTIONS: Limit = Limit { max: 16, unit: "hosts that wait for an answer" };
/// The hosts that the user has allowed or taken back during the run.
pub(crate) const ANSWERS: Limit = Limit { max: 1024, unit: "hosts allowed or taken back" };
/// The entries of the contact log.
pub(crate) const CONTACTS: Limit = Limit { max: 8192, unit: "different hosts" };
/// The entries of the contact log that are denials.
pub(crate) const DENIED_CONTACTS: Limit = Limit { max: 256, unit: "different hosts" };

impl Limit {
    /// The denial for whatever would exceed this limit.
    pub(crate) fn denial(self) -> Denial {
        Denial::new(
            "network.limits".to_owned(),
            Origin::BuiltIn("the relay's limits"),
            format!("the run is past the limit of {} {}", self.max, self.unit),
            "split the work among several runs".to_owned(),
        )
    }
}
