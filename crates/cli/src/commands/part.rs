//! `hardpan part`: runs a part to its end, or shows parts in a browser.

use std::io::stdin;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use hardpan::Error;
use hardpan::calls::Guard;
use hardpan::parts::{Event, EventTarget, Note, Part, PartReport};
use hardpan::run::require_outside_a_run;
use hardpan_serve::web::{Page, serve_parts};

use super::flags::{EnvelopeFlags, Format};
use crate::render::{self, Output, json};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Job {
    /// Run a JavaScript part, and print its result as JSON
    Run(Run),
    /// Show JavaScript parts side by side in a browser
    Serve(Serve),
}

#[derive(Args)]
pub(crate) struct Run {
    /// The JavaScript file, or - for stdin
    file: PathBuf,
    /// Send it this event, and print its final HTML. To type into a field, add ` <- TEXT`
    #[arg(long, value_name = "TYPE:SELECTOR", value_parser = parse_event)]
    event: Vec<(Event, EventTarget)>,
    /// Print that HTML even with no event
    #[arg(long)]
    html: bool,
    /// Print every message between the part and hardpan, on stderr
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    envelope: EnvelopeFlags,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
pub(crate) struct Serve {
    /// The JavaScript files. A part starts afresh when its file changes
    #[arg(required = true, num_args = 1..=64, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The port on localhost [default: any free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    #[command(flatten)]
    envelope: EnvelopeFlags,
}

/// Reads `TYPE:SELECTOR`, which may be followed by ` <- TEXT`, or for a key by ` <- KEY <- TEXT`.
fn parse_event(text: &str) -> Result<(Event, EventTarget), &'static str> {
    let Some((kind, mut selector)) = text.split_once(':') else {
        return Err("write a type, a colon and a selector, such as click:button");
    };

    let mut event = Event::new(kind);
    event.detail = match kind {
        "click" => 1,
        "dblclick" => 2,
        _ => 0,
    };
    if let Some((before, typed)) = selector.split_once(" <- ") {
        selector = before;
        if kind.starts_with("key") {
            let (key, value) =
                typed.split_once(" <- ").map_or((typed, None), |(key, value)| (key, Some(value)));
            event.key = Some(key.to_owned());
            event.value = value.map(str::to_owned);
        } else {
            event.value = Some(typed.to_owned());
        }
    }
    Ok((event, EventTarget::Selector(selector.to_owned())))
}

pub(super) fn execute(job: Job) -> Result<u8, Error> {
    match job {
        Job::Run(arguments) => run(arguments),
        Job::Serve(arguments) => serve(arguments),
    }
}

fn guard(envelope: EnvelopeFlags) -> Result<Guard, Error> {
    require_outside_a_run()?;
    super::guard(&envelope.into(), "part")
}

fn serve(arguments: Serve) -> Result<u8, Error> {
    let guard = guard(arguments.envelope)?;
    // A mistyped path or an unusable envelope is reported here, rather than on the page.
    for file in &arguments.files {
        guard.scope_of(&Part::open(file)?)?;
    }

    let page = Page::bind(arguments.port)?;
    Output::print([page.url()])?;
    serve_parts(&page, &guard, &arguments.files)
}

fn run(arguments: Run) -> Result<u8, Error> {
    let guard = guard(arguments.envelope)?;
    let part = if arguments.file.as_os_str() == "-" {
        Part::read("stdin", stdin())?
    } else {
        Part::open(&arguments.file)?
    };

    let report =
        guard.run_part(&part, &arguments.event, |note| print_note(note, arguments.trace))?;

    for sentence in &report.unheard {
        render::say(format!("{}: {sentence}", report.file));
    }
    if arguments.format.json {
        json::print(&report)?;
    } else {
        let wants_html = arguments.html || !arguments.event.is_empty();
        print_report(&report, wants_html)?;
    }
    Ok(report.exit_code())
}

/// Prints on stderr what a part logs, and with `traces` each message to and from it.
fn print_note(note: Note, traces: bool) {
    match note {
        Note::Log(text) => {
            for line in text.split('\n') {
                render::say_more(line);
            }
        }
        Note::FromPart(message) if traces => render::say_more(format!("part > {message}")),
        Note::ToPart(message) if traces => render::say_more(format!("host > {message}")),
        _ => {}
    }
}

/// Prints why a part failed, or else its HTML or its result.
fn print_report(report: &PartReport, wants_html: bool) -> Result<(), Error> {
    if let Some(failure) = &report.failure {
        match report.line {
            Some(line) => render::say(format!("{}:{line}: {failure}", report.file)),
            None => render::say(format!("{}: {failure}", report.file)),
        }
    } else if wants_html {
        let html = report.drawing.as_ref().map_or("", |(_number, html)| html);
        Output::print(html.lines().map(str::to_owned))?;
    } else {
        json::print(&report.result)?;
    }
    Ok(())
}
