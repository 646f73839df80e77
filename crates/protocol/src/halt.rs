//! The output of `hardpan halt` and `hardpan resume`.

use crate::Schema;

pub(crate) fn schemas() -> Vec<Schema> {
    Vec::new()
}
