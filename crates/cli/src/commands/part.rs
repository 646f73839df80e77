//! `hardpan part`.

use std::io::stdin;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use hardpan::{Error, Event, EventTarget, Note, Part};
use hardpan_serve::web::{Page, serve_parts};
use serde_json::{Value, json};

use super::Format;
use super::run::EnvelopeFlags;
use crate::render::{self, Output, json};

#[derive(Subcommand)]
pub(crate) enum Job {
    /// Run a part, and print its result as JSON
    Run(Run),
    /// Show parts side by side in a browser
    Serve(Serve),
}

#[derive(Args)]
pub(crate) struct Run {
    /// Its code, or - for stdin. The file's stem names its entry under [parts]
    file: PathBuf,
    /// Feed it this event, and print the HTML that it has drawn in the end. A field's text may follow as ` <- TEXT`
    #[arg(long, value_name = "TYPE:SELECTOR", value_parser = event)]
    event: Vec<(Event, EventTarget)>,
    /// Print that HTML even with no event
    #[arg(long)]
    html: bool,
    /// Print every message between the part and its host, on stderr
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    envelope: EnvelopeFlags,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
pub(crate) struct Serve {
    /// Their files. A part starts afresh when its file changes
    #[arg(required = true, num_args = 1..=64, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The port on loopback [default: any free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    #[command(flatten)]
    envelope: EnvelopeFlags,
}

fn event(text: &str) -> Result<(Event, EventTarget), &'static str> {
    let (kind, rest) =
        text.split_once(':').ok_or("write a type, a colon and a selector, such as click:button")?;
    let ((selector, value), mut event) = (
        rest.split_once(" <- ").map_or((rest, None), |(selector, value)| (selector, Some(value))),
        Event::new(kind),
    );
    *(if kind.starts_with("key") { &mut event.key } else { &mut event.value }) =
        value.map(Into::into);
    Ok((event, EventTarget::Selector(selector.to_owned())))
}

pub(super) fn execute(job: Job) -> Result<u8, Error> {
    match job {
        Job::Run(arguments) => run(arguments),
        Job::Serve(Serve { files, port, envelope }) => {
            let guard = super::workspace()?.0.guard(&envelope.into(), "part");
            files.iter().try_for_each(|file| guard.scope_of(&Part::open(file)?).map(drop))?;
            let page = Page::bind(port)?;
            Output::print([page.url()])?;
            serve_parts(&page, &guard, &files)
        }
    }
}

fn run(arguments: Run) -> Result<u8, Error> {
    let guard = super::workspace()?.0.guard(&arguments.envelope.into(), "part");
    let part = if arguments.file.as_os_str() == "-" {
        Part::read("stdin", stdin())
    } else {
        Part::open(&arguments.file)
    }?;
    let listener = |note: Note| match note {
        Note::Log(text) => text.split('\n').for_each(render::say_more),
        Note::FromPart(message) if arguments.trace => render::say_more(format!("part > {message}")),
        Note::ToPart(message) if arguments.trace => render::say_more(format!("host > {message}")),
        _ => {}
    };
    let report = guard.run_part(&part, &arguments.event, listener)?;
    let html = report.drawing.as_ref().map(|(_, html)| html.as_str());
    match &report.failure {
        _ if arguments.format.json => {
            let denials = report
                .denials
                .iter()
                .map(|denial| json!({ "rule": denial.rule, "message": denial.message }));
            let failure = report.failure.as_ref().map(|failure| {
                json!({
                    "message": failure.to_string(),
                    "file": part.file,
                    "line": report.line,
                })
            });
            json::print(&json!({
                "result": report.result,
                "state": report.state,
                "html": html,
                "styles": report.styles,
                "denials": Value::from_iter(denials),
                "failure": failure,
            }))?;
        }
        Some(failure) => render::say(format!(
            "{}{}: {failure}",
            part.file,
            report.line.map(|line| format!(":{line}")).unwrap_or_default()
        )),
        None if arguments.html || !arguments.event.is_empty() => {
            _ = Output::print(html.unwrap_or_default().lines().map(Into::into))?
        }
        None => _ = json::print(&report.result)?,
    }
    Ok(report.exit_code())
}
