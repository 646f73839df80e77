//! What came of a halt, as JSON.

use hardpan_protocol::halt as protocol;
use hardpan_protocol::path::text;

use crate::halt::Halted;

serialize_as!(Halted => protocol::Halted);

impl From<&Halted> for protocol::Halted {
    fn from(halted: &Halted) -> Self {
        Self {
            halted: true,
            ended: halted.has_ended,
            stopped: halted.has_stopped_work,
            unended: halted.unended.iter().map(|path| text(path)).collect(),
            running_elsewhere: halted.running_elsewhere.iter().map(|path| text(path)).collect(),
            failures: halted.failures.iter().map(ToString::to_string).collect(),
        }
    }
}
