//! The property that the fuzz target `broker` checks of a run's bytes.

use std::ffi::OsString;
use std::path::Path;
use std::sync::LazyLock;

use hardpan_envelope::{Envelope, Flags};
use hardpan_host::Host;

use super::messages::Request;
use crate::calls::Call;
use crate::tools::{Arguments, Tool};

const ENVELOPE: &str = r#"
    calls.deny = ["delete_*"]
    tools.delete_all.command = ["delete"]
    [tools.assign]
    command = ["assign", "{crew}", "{hours}", "{note}"]
    params.crew = { type = "string", one_of = ["north", "south"] }
    params.hours = { type = "integer", min = 1, max = 12 }
    params.note = { type = "string", max_length = 8, optional = true }
"#;

/// A user whose only envelope is [`ENVELOPE`].
static FIXED: LazyLock<(Host, Envelope)> = LazyLock::new(|| {
    let nowhere = Path::new("/nonexistent");
    let mut host = Host::new(Path::new("/"), [("HOME".into(), nowhere.into())]).expect("it has /");
    host.system_envelope = nowhere.to_owned();
    let mut flags = Flags::default();
    flags.envelope_text = Some(ENVELOPE.to_owned());
    let envelope = Envelope::load(&host, nowhere, &flags).expect("it is valid");
    (host, envelope)
});

/// Reads `bytes` as the broker does, and judges the call in them. It panics unless they are refused, or
/// make a command that is within the bounds of a fixed envelope. Returns whether they make one.
pub fn check_request(bytes: &[u8]) -> bool {
    let Ok(Some(Request::Call(asked) | Request::DryRun(asked))) = Request::read(bytes) else {
        return false;
    };
    let call = Call::from(asked);
    assert!(call.folder.is_none() && call.targets.is_empty());
    let Some(command) = command_for(&call) else { return false };

    let words: Vec<_> = command.iter().map(|word| word.to_str().expect("it is text")).collect();
    let ["assign", "north" | "south", hours, note @ ..] = &words[..] else { panic!("{words:?}") };
    assert!(matches!(hours.parse(), Ok(1..=12)), "{words:?}");
    let is_plain = |note: &&str| note.chars().count() <= 8 && !note.starts_with('-');
    assert!(note.len() <= 1 && note.iter().all(is_plain), "{words:?}");
    true
}

/// The command that `call` makes, unless it is denied.
fn command_for(call: &Call) -> Option<Vec<OsString>> {
    let (host, envelope) = &*FIXED;
    let tool = Tool::find(envelope, &call.tool).ok()?;
    let given =
        Arguments { params: &call.params, unseen: &[], is_text: call.is_text, base: &host.folder };
    let checked = tool.check(given, host).ok()?;
    tool.arguments(&checked, None).ok()?
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALLOWED: &str = r#"{"version":1,"request":{"call":{"tool":"assign","is_text":true,"params":{"crew":"north","hours":"12","note":"a"}}}}"#;

    #[test]
    fn no_mutation_of_a_request_gets_past_the_bounds() {
        let pieces =
            ["-", "1", "0", "\"", "\\u0000", "[", "{", ",", "e9", ".0", "delete_all", "\n"];
        let mut random = fastrand::Rng::with_seed(18);
        let mut allowed = 0;
        for _ in 0..20_000 {
            let mut bytes = ALLOWED.as_bytes().to_vec();
            for _ in 0..random.usize(1..3) {
                let start = random.usize(..bytes.len());
                let end = bytes.len().min(start + random.usize(..3));
                bytes.splice(start..end, random.choice(pieces).unwrap().bytes());
            }
            allowed += usize::from(check_request(&bytes));
        }
        assert!(allowed > 50, "only {allowed} mutations were judged to the end");
    }

    #[test]
    fn a_request_can_choose_nothing_but_its_call() {
        assert!(check_request(ALLOWED.as_bytes()));
        for extra in ["envelope", "folder", "targets", "via", "flags"] {
            let wider = ALLOWED.replace("\"tool\"", &format!("\"{extra}\":null,\"tool\""));
            assert!(Request::read(wider.as_bytes()).is_err(), "{extra}");
        }
        for other in [ALLOWED.replace("1,", "2,"), ALLOWED.replace("call", "adopt")] {
            assert!(Request::read(other.as_bytes()).is_err(), "{other}");
        }
    }
}
