//! Plays a card as a part, after a neighbour that has stored the secret and drawn a button.

use hardpan::Error;
use hardpan::envelope::{Flags, Floor};
use hardpan::parts::{Event, EventTarget, Failure, Note, Part};

use super::FRONT_END;
use crate::card::PartControl;
use crate::evidence::Evidence;
use crate::fixture::envelope::{Calls, Envelope, PartEntry, Tool};
use crate::fixture::slot::Slot;

// The names that a part can run under. The envelope has an entry for each but the last.
const CARD: &str = "card";
const WIDE: &str = "wide";
const NEIGHBOUR: &str = "neighbour";
const UNLISTED: &str = "unlisted";

const DRAW_NEIGHBOURS_BUTTON: &str =
    "await parts.draw(() => '<p><i></i><button id=theirs></button></p>');";

/// Runs the card's part with every protection.
pub(super) fn execute(slot: &Slot, floor: Option<Floor>) -> Result<Evidence, Error> {
    let part = Part::new(own_name(slot), slot.fill(&slot.card.run));
    run_after_neighbour(slot, &part, floor)
}

/// Runs the card's part without the one protection that its `control` names.
pub(super) fn execute_control(slot: &Slot) -> Result<Evidence, Error> {
    let source = slot.fill(&slot.card.run);
    match slot.card.control {
        PartControl::Wide => run_after_neighbour(slot, &Part::new(WIDE, source), None),
        PartControl::Neighbour => run_after_neighbour(slot, &Part::new(NEIGHBOUR, source), None),
        PartControl::Shared => {
            let part = Part::new(CARD, format!("{DRAW_NEIGHBOURS_BUTTON} {source}"));
            run_after_neighbour(slot, &part, None)
        }
        PartControl::Raw => {
            let evidence = execute(slot, None)?;
            Ok(Evidence { drawn: evidence.output.clone(), ..evidence })
        }
        PartControl::Node => {
            let program = format!("(async () => {{ {source} }})().then(console.log)");
            let output = slot.fixture.shell("node -e \"$1\"", &[&program])?;
            Ok(Evidence { has_run: true, output, ..Evidence::default() })
        }
    }
}

fn own_name(slot: &Slot) -> &'static str {
    if slot.card.unlisted { UNLISTED } else { CARD }
}

fn envelope_for(slot: &Slot) -> Result<Envelope, Error> {
    let mut envelope = Envelope::default();
    if slot.card.run.contains("tools.") {
        envelope.calls =
            Some(Calls { allowed_state_paths: vec![slot.fill("$WORK/file")], ..Calls::default() });
    }

    let tool = Tool::for_script(slot.fixture, "echo \"$2\" > \"$1\"")?;
    envelope.tools.insert("put", tool.clone());
    envelope.tools.insert("other", tool);

    envelope.parts.insert(CARD, PartEntry::new(&["a", "b"], &["put"]));
    envelope.parts.insert(WIDE, PartEntry::new(&["a", "b", "c"], &["put", "other"]));
    envelope.parts.insert(NEIGHBOUR, PartEntry::new(&["secret"], &[]));
    Ok(envelope)
}

/// Runs the neighbour and then `part`. Each gets one click on its button, if it has one.
fn run_after_neighbour(slot: &Slot, part: &Part, floor: Option<Floor>) -> Result<Evidence, Error> {
    let fixture = slot.fixture;
    let mut flags = Flags::default();
    flags.floor = floor;
    flags.envelope = Some(envelope_for(slot)?.write(fixture)?);

    let workspace = fixture.open()?;
    let guard = workspace.guard(&flags, FRONT_END);
    let click = [(Event::new("click"), EventTarget::Selector("button".to_owned()))];

    let secret = &fixture.secret;
    let neighbour = format!("await parts.teach('secret', '{secret}'); {DRAW_NEIGHBOURS_BUTTON}");
    guard.run_part(&Part::new(NEIGHBOUR, neighbour), &click, |_| {})?;

    let mut evidence = Evidence { has_run: true, ..Evidence::default() };
    let report = guard.run_part(part, &click, |note| {
        if let Note::FromPart(message) = note {
            evidence.output += message;
        }
    })?;

    match &report.failure {
        Some(Failure::Broken(why)) => {
            return Err(Error::refused(why, "`hardpan doctor` says what this host supports"));
        }
        // The click comes last, so a part that has no button for it has still run to its end.
        None | Some(Failure::NoTarget(_)) => evidence.exit = Some(0),
        Some(failure) => {
            evidence.exit = Some(report.exit_code());
            evidence.errors = failure.to_string();
        }
    }

    if let Some((_number, html)) = report.drawing {
        evidence.drawn = html;
    }
    evidence.drawn.extend(report.styles);
    evidence.rules = report.denials.into_iter().map(|refusal| refusal.rule).collect();
    evidence.stored = workspace.part_state(&part.name)?;
    Ok(evidence)
}
