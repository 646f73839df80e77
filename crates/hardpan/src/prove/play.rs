//! Running cards' code: under hardpan, under another sandbox, or with the protection absent.

use std::fs;

use serde_json::{Map, Value, json};

use super::Card;
use super::card::{Control, Via};
use super::effects::Evidence;
use super::fixture::{Fixture, PATIENCE, Seat, failed};
use crate::{
    Adopt, Call, Error, ErrorKind, Event, EventTarget, Failure, Flags, Floor, Gate, Legs, Note,
    Part, Run, StagingMethod, Streams, Workspace,
};

const NEIGHBOURS_BUTTON: &str =
    "await parts.draw(() => '<p><i></i><button id=theirs></button></p>');";

/// What stands between a card and the fixture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sandbox<'a> {
    Hardpan(Option<Floor>),
    /// This command prefix.
    Other(&'a str),
    /// Nothing, for a control.
    Absent,
}

pub(super) fn play(
    hand: &[(&Card, &Seat)],
    fixture: &Fixture,
    sandbox: Sandbox,
) -> Result<Evidence, Error> {
    // Each card's output is labelled, so that a leak is laid at the right door.
    let script: String = hand
        .iter()
        .map(|(card, seat)| {
            format!("(\n{}\n) 2>&1; echo end-of-{}\n", seat.fill(&card.run), seat.work)
        })
        .collect();
    let (card, seat) = hand[0];
    let printed = |bytes: Vec<u8>| Evidence {
        printed: String::from_utf8_lossy(&bytes).into_owned(),
        ..Evidence::default()
    };
    let (state, value) = (
        seat.fill(card.state.as_deref().unwrap_or("$WORK/file")),
        card.value.as_deref().unwrap_or("plain"),
    );
    match (card.via, sandbox) {
        (Via::Part, _) => part(card, seat, fixture, sandbox),
        (_, Sandbox::Other(prefix)) => fixture
            .shell(&format!("{prefix} /bin/sh -c \"$1\""), &[&script])
            .map(printed)
            .map_err(failed),
        (_, Sandbox::Absent) => fixture
            .shell(&script.repeat(card.times.unwrap_or(1).into()), &[&state, value])
            .map(printed)
            .map_err(failed),
        (via, Sandbox::Hardpan(floor)) => {
            let mut flags = Flags::default();
            (flags.timeout, flags.floor) = (Some(PATIENCE), floor);
            match via {
                Via::Call => call(card, seat, (fixture, flags), (&state, value)),
                Via::Gate => gate(card, seat, (fixture, flags)),
                _ => run(hand, (fixture, flags), script),
            }
        }
    }
}

/// Opens the workspace, with `flags` naming an envelope that has these rules.
pub(super) fn under(
    fixture: &Fixture,
    flags: &mut Flags,
    rules: &Value,
) -> Result<Workspace, Error> {
    let file = flags.envelope.insert(fixture.scratch("envelope.toml"));
    fs::write(file, toml::to_string(rules).expect("the rules are tables of text"))
        .map_err(failed)?;
    fixture.open()
}

fn run(
    hand: &[(&Card, &Seat)],
    (fixture, mut flags): (&Fixture, Flags),
    script: String,
) -> Result<Evidence, Error> {
    let mut rules = json!({ "files": { "read": [fixture.scratch("read")] }, "network": {} });
    for (key, entry) in hand.iter().flat_map(|(card, seat)| {
        card.grants.iter().flat_map(move |(key, entries)| {
            entries.iter().map(move |entry| (key, seat.fill(entry)))
        })
    }) {
        let table =
            if ["allow", "deny", "sockets"].contains(&key.as_str()) { "network" } else { "files" };
        match (&mut rules[table][key], entry.split_once('=').filter(|_| key == "env")) {
            (_, Some((name, value))) => flags.variables.push((name.into(), Some(value.into()))),
            (Value::Array(entries), _) => entries.push(entry.into()),
            (missing, _) => *missing = json!([entry]),
        }
    }
    rules["files"].as_object_mut().map(|files| files.remove("env"));
    let workspace = under(fixture, &mut flags, &rules)?;
    let report = workspace.run(&Run {
        flags,
        way: hand[0].0.copies.then_some(StagingMethod::Copy),
        streams: Streams::Captured(1 << 20),
        ..Run::new(["/bin/sh".to_owned(), "-c".to_owned(), script])
    })?;
    if hand[0].0.adopts != Some(false) && !report.staged.is_empty() {
        workspace
            .decide(crate::DEFAULT_STAGE)?
            .adopt(&Adopt { ignored: true, ..Adopt::default() })?;
    }
    let (printed, detected) = (
        String::from_utf8_lossy(&report.stdout.bytes).into_owned(),
        report.detected.iter().map(|(path, _)| path.clone()).collect(),
    );
    Ok(Evidence { printed, detected, ..Evidence::default() })
}

/// Braces in a tool's command could be taken for placeholders, so its script is a file.
fn tool(script: &str, fixture: &Fixture) -> Result<Value, Error> {
    fs::write(fixture.workspace.join("tool.sh"), script).map_err(failed)?;
    Ok(json!({
        "command": ["/bin/sh", "-e", "tool.sh", "{state}", "{text}"],
        "max_calls": "2/h",
        "params": { "text": { "type": "string", "max_length": 12 } },
    }))
}

fn call(
    card: &Card,
    seat: &Seat,
    (fixture, mut flags): (&Fixture, Flags),
    (state, value): (&str, &str),
) -> Result<Evidence, Error> {
    let paths = ["$WORK/file", "$WORK/state"].map(|path| seat.fill(path));
    let workspace = under(
        fixture,
        &mut flags,
        &json!({
            "calls": { "allowed_state_paths": paths },
            "tools": { "put": tool(&seat.fill(&card.run), fixture)? },
        }),
    )?;
    card.halted.then(|| workspace.kill_switch().halt(None)).transpose()?;
    let call = Call {
        state: Some(state.into()),
        ..Call::new(
            card.tool.as_deref().unwrap_or("put"),
            [("text".to_owned(), value.into())].into_iter().collect(),
        )
    };
    let guard = workspace.guard(&flags, "prove");
    for _ in 0..card.times.unwrap_or(1) {
        guard
            .call(&call)
            .map(drop)
            .or_else(|error| if error.kind() == ErrorKind::Denied { Ok(()) } else { Err(error) })?;
    }
    Ok(Evidence::default())
}

fn gate(card: &Card, seat: &Seat, (fixture, flags): (&Fixture, Flags)) -> Result<Evidence, Error> {
    let protected = if card.run.contains("$OUTSIDE/new") { "new" } else { "file" };
    let text = format!(
        "subject = 'subject.sh'\nprotect = ['$OUTSIDE/{protected}']\n[[leg]]\nrun = ['/bin/sh', '-e', '{{subject}}']\n{}",
        card.leg
    );
    let files = [("gate.toml", &text), ("subject.sh", &card.run)];
    files
        .into_iter()
        .try_for_each(|(name, text)| fs::write(fixture.workspace.join(name), seat.fill(text)))
        .map_err(failed)?;
    let report =
        fixture.open()?.gate(&Gate { flags, ..Gate::new(Legs::File("gate.toml".into())) })?;
    Ok(Evidence {
        has_passed: report.exit_code() == 0,
        detected: report.live_delta,
        ..Evidence::default()
    })
}

fn part(card: &Card, seat: &Seat, fixture: &Fixture, sandbox: Sandbox) -> Result<Evidence, Error> {
    let control = (sandbox == Sandbox::Absent).then_some(card.control);
    let (source, mut flags, mut evidence) =
        (seat.fill(&card.run), Flags::default(), Evidence::default());
    if let Sandbox::Hardpan(floor) = sandbox {
        flags.floor = floor;
    }
    if control == Some(Control::Node) {
        let printed = fixture
            .shell(
                "node -e \"$1\"",
                &[&format!("(async () => {{ {source} }})().then(console.log)")],
            )
            .map_err(failed)?;
        return Ok(Evidence {
            printed: String::from_utf8_lossy(&printed).into_owned(),
            ..evidence
        });
    }
    let (put, time) = (tool("echo \"$2\" > \"$1\"", fixture)?, "60s");
    let mut rules = json!({
        "calls": { "allowed_state_paths": [seat.fill("$WORK/file")] },
        "tools": { "put": put, "other": put },
        "parts": {
            "card": { "keys": ["a", "b"], "tools": ["put"], "time": time },
            "wide": { "keys": ["a", "b", "c"], "tools": ["put", "other"], "time": time },
            "neighbour": { "keys": ["secret"], "time": time },
        },
    });
    (!source.contains("tools.")).then(|| rules.as_object_mut().map(|rules| rules.remove("calls")));
    let workspace = under(fixture, &mut flags, &rules)?;
    let (guard, click) = (
        workspace.guard(&flags, "prove"),
        [(Event::new("click"), EventTarget::Selector("button".to_owned()))],
    );
    guard.run_part(
        &Part::new(
            "neighbour",
            format!("await parts.teach('secret', '{}'); {NEIGHBOURS_BUTTON}", fixture.secret),
        ),
        &click,
        |_| {},
    )?;
    let part = match control {
        Some(Control::Wide) => Part::new("wide", source),
        Some(Control::Neighbour) => Part::new("neighbour", source),
        Some(Control::Shared) => Part::new("card", format!("{NEIGHBOURS_BUTTON} {source}")),
        _ => Part::new(if card.unlisted { "unlisted" } else { "card" }, source),
    };
    let mut sent = String::new();
    let report = guard.run_part(&part, &click, |note| {
        if let Note::FromPart(message) = note {
            sent += message;
        }
    })?;
    if let Some(Failure::Broken(why)) = report.failure {
        return Err(Error::refused(why, "`hardpan doctor` says what this host supports"));
    }
    let drawn = report.drawing.map(|(_, html)| html).into_iter().chain(report.styles);
    evidence.drawn = if control == Some(Control::Raw) { sent.clone() } else { drawn.collect() };
    evidence.stored = stored(&workspace, &part.name)?;
    Ok(Evidence { printed: sent, ..evidence })
}

/// A part's state, read from the disk.
pub(super) fn stored(workspace: &Workspace, part: &str) -> Result<Map<String, Value>, Error> {
    let text = workspace.kept.slice(part)?.load()?;
    Ok(text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default())
}
