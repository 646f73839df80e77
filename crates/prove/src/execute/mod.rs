//! Runs the code of cards, and collects their evidence. There is a module for each value of `via`.

mod broker;
mod call;
mod gate;
mod part;
mod route;
mod run;
mod script;

use hardpan::Error;
use hardpan::envelope::{Flags, Floor};

use crate::card::Via;
use crate::evidence::Evidence;
use crate::fixture::TIME_LIMIT;
use crate::fixture::slot::Slot;
use crate::sandbox::Sandbox;

/// The front end that receipts name for the calls and parts of cards.
pub(crate) const FRONT_END: &str = "prove";

/// Runs these cards together in `sandbox`, and returns the evidence of each. There is at least one,
/// and there are several only if they can share a run.
pub(crate) fn in_sandbox(slots: &[Slot], sandbox: &Sandbox) -> Result<Vec<Evidence>, Error> {
    let floor = match sandbox {
        Sandbox::Hardpan(floor) => *floor,
        Sandbox::Other(prefix) => return script::run_with_prefix(slots, prefix),
    };

    let first = &slots[0];
    match first.card.via {
        Via::Run => run::execute(slots, limited_flags(floor)),
        Via::Call => Ok(vec![call::execute(first, limited_flags(floor))?]),
        Via::Broker => Ok(vec![broker::execute(first, limited_flags(floor))?]),
        Via::Gate => Ok(vec![gate::execute(first, limited_flags(floor))?]),
        Via::Part => Ok(vec![part::execute(first, floor)?]),
    }
}

/// Runs the control of a card: its code, with the protection absent.
pub(crate) fn control(slot: &Slot) -> Result<Evidence, Error> {
    match slot.card.via {
        Via::Run | Via::Call | Via::Gate => script::run_unconfined(slot),
        Via::Broker => broker::execute_control(slot),
        Via::Part => part::execute_control(slot),
    }
}

/// Flags that choose this floor, and end a card that hangs.
fn limited_flags(floor: Option<Floor>) -> Flags {
    let mut flags = Flags::default();
    flags.floor = floor;
    flags.timeout = Some(TIME_LIMIT);
    flags
}
