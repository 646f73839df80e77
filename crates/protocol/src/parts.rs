//! The output of `hardpan part`.

use crate::Schema;

pub(crate) fn schemas() -> Vec<Schema> {
    Vec::new()
}
