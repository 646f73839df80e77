//! The report of `hardpan gate`.

use crate::Schema;

pub(crate) fn schemas() -> Vec<Schema> {
    Vec::new()
}
