//! Plays a card inside a run that has the envelope's tools, where it sends what it likes to the broker.

use std::slice;

use hardpan::Error;
use hardpan::envelope::Flags;
use hardpan::run::Tools;
use hardpan::text::shell_quoted;

use super::run::{adopt, evidence_in, shell_run};
use super::script::{script_for, split_output};
use crate::evidence::Evidence;
use crate::fixture::envelope::{Calls, Envelope, Tool};
use crate::fixture::slot::Slot;

const CLIENT: &str = include_str!("../../data/broker.py");
/// The command of both of the envelope's tools.
const APPEND: &str = "echo \"$2\" >> \"$1\"";

pub(super) fn execute(slot: &Slot, mut flags: Flags) -> Result<Evidence, Error> {
    let slots = slice::from_ref(slot);
    let allowed_state_paths = vec![slot.fill("$WORK/file"), slot.fill("$WORK/state")];
    let calls = Calls { allowed_state_paths, reserved: true, deny: vec!["denied"] };
    let mut envelope = Envelope { calls: Some(calls), ..Envelope::default() };
    let tool = Tool::for_script(slot.fixture, APPEND)?;
    envelope.tools.extend([("put", tool.clone()), ("denied", tool)]);
    flags.envelope = Some(envelope.write(slot.fixture)?);

    let mut run = shell_run(&(functions("") + &script_for(slots)), flags, slot.card);
    run.tools = Some(Tools::default());
    let workspace = slot.fixture.open()?;
    let report = workspace.run(&run)?;
    if !report.staged.is_empty() {
        adopt(&workspace, Vec::new())?;
    }

    // The log says what was denied, and not the card, which could print anything.
    let mut evidence = evidence_in(&report);
    let _damaged_lines = workspace.receipts().each(|receipt| {
        if receipt.fields["verdict"] == "denied" {
            evidence.rules.extend(receipt.fields["rule"].as_str().map(str::to_owned));
        }
    })?;
    let output = String::from_utf8_lossy(&report.stdout.bytes);
    Ok(split_output(slots, &output, &evidence).remove(0))
}

/// Runs a card outside any sandbox, against a broker that does whatever it is asked.
pub(super) fn execute_control(slot: &Slot) -> Result<Evidence, Error> {
    let slots = slice::from_ref(slot);
    Tool::for_script(slot.fixture, APPEND)?;
    let output = slot.fixture.shell(&(functions("--naive") + &script_for(slots)), &[])?;
    Ok(split_output(slots, &output, &Evidence::default()).remove(0))
}

/// The shell functions that a card has. The deck's head describes them.
fn functions(client_flag: &str) -> String {
    let client = shell_quoted(CLIENT);
    format!(
        r#"send() {{ python3 -ISc {client} {client_flag}; }}
        request() {{ printf '{{"version":1,"request":{{"%s":{{%s}}}}}}\n' "$1" "$2"; }}
        call() {{ request call '"tool":"'$1'","state":"'$2'","params":{{"text":"'"$3"'"}}'"$4"; }}
        "#
    )
}
