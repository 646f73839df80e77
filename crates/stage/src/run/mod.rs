//! A stage's part in a run.
//!
//! `begin` turns the stage's tree into what the run is to see. `end` has `scan` turn what the run left
//! there into a new manifest. A [`Start`] carries what the second needs to know of the first, and is
//! stored, so that the next command can end a run whose hardpan was killed.

mod begin;
mod census;
mod copy;
mod copy_record;
mod end;
mod private_writes;
mod scan;
mod start;
mod state;

pub use self::census::Written;
pub(crate) use self::copy_record::{CopyRecord, Decided};
pub use self::end::RunWrites;
pub use self::private_writes::PrivateWrite;
pub(crate) use self::scan::LARGEST_DIGESTED;
pub use self::start::Start;
pub(crate) use self::state::RunState;
