//! What came of a halt, as JSON.

use hardpan_protocol::halt as protocol;

use crate::halt::Halted;

serialize_as!(Halted => protocol::Halted);

impl From<&Halted> for protocol::Halted {
    fn from(halted: &Halted) -> Self {
        Self { halted: true, ended: halted.has_ended }
    }
}
