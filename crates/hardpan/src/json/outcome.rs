//! The JSON of how a command ended, which reports and receipts share.

use hardpan_floor::End;
use hardpan_protocol::run as published;

/// Converts how a command ended.
pub fn end(end: End) -> published::End {
    match end {
        End::Exited(code) => published::End::Exited { code },
        End::Signalled(signal) => published::End::Signalled { signal },
        End::Limited(resource) => published::End::Limited { limit: resource.name().to_owned() },
        End::Halted => published::End::Halted,
        End::Stopped => published::End::Stopped,
        // That leaves `End::TimedOut`. The enum is non-exhaustive, so the compiler wants a wildcard.
        _ => published::End::TimedOut,
    }
}
