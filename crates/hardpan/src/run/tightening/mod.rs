//! Holding a run to its envelope's files as they change. A run can only lose by that, never gain.
//!
//! The files are polled on the floor's regular check, since an inotify instance costs more than a short
//! run takes. What is read goes to the network, the limits and the stage, and the rest into notes.
//!
//! | Module | Job |
//! | --- | --- |
//! | `stamps` | Telling that a file has changed |
//! | `reading` | Reading the files again, when some may be broken or half saved |
//! | `watch` | When to read, and letting a client wait for that |
//! | `tightener` | Applying a reading to the run |
//! | `hosts` | Passing it on to the network |
//! | `holds` | Storing new rules with the run's stage |
//! | `restart` | What cannot be applied, because the kernel fixed it at the start |

mod holds;
mod hosts;
mod reading;
mod restart;
mod stamps;
mod tightener;
mod watch;

pub(crate) use self::restart::pending_rules;
pub(super) use self::tightener::Tightener;
pub(super) use self::watch::EnvelopeWatch;
