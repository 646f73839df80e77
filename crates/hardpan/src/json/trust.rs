//! The JSON of `hardpan trust`.

use hardpan_protocol::trust::Trust;

use crate::trust::Untrusted;

/// Returns what `hardpan trust --json` prints for these files. `trusted` says whether all were approved.
pub fn trust(files: &[Untrusted], trusted: bool) -> Trust {
    Trust {
        trusted,
        grants: files.iter().flat_map(|file| file.grants.clone()).collect(),
        lifts: files.iter().flat_map(|file| file.lifts.clone()).collect(),
    }
}
