//! The output of `hardpan prove` and `hardpan doctor`.

use crate::Schema;

pub(crate) fn schemas() -> Vec<Schema> {
    Vec::new()
}
