//! The records in the log, and the output of `hardpan receipts`.

use crate::Schema;

pub(crate) fn schemas() -> Vec<Schema> {
    Vec::new()
}
