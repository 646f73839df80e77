//! `hardpan call`: one guarded tool call from the command line.

use std::io::{IsTerminal, Write, stderr, stdout};
use std::path::PathBuf;

use clap::Args;
use hardpan::Error;
use hardpan::calls::{Action, Call, Guard, TerminationDelay};
use hardpan::protocol::calls::{Allowed, DryRun};
use hardpan::protocol::error::Refusal;
use hardpan::run::Captured;
use serde_json::{Map, Value};

use super::flags::{EnvelopeFlags, Format};
use crate::render::{self, Output, json};

const ONLY_CHECKED: &str = "it has no command, so only its arguments were checked";

#[derive(Args)]
pub(crate) struct Arguments {
    /// The tool's name under [tools] in hardpan.toml
    tool: String,
    /// Its parameters. For a list, repeat the key
    #[arg(value_name = "KEY=VALUE")]
    params: Vec<String>,
    /// The one path that it may change, relative to the project's top folder
    #[arg(long, value_name = "PATH")]
    state: Option<PathBuf>,
    /// Only say whether the call is allowed
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    envelope: EnvelopeFlags,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: Arguments) -> Result<u8, Error> {
    let is_json = arguments.format.json;
    match make_call(arguments) {
        Err(error) if is_json => {
            print_or_say(json::print(&Refusal::from(&error)));
            Ok(super::exit_code_for(&error))
        }
        result => result,
    }
}

fn make_call(arguments: Arguments) -> Result<u8, Error> {
    let mut call = Call::new(arguments.tool, parse_params(&arguments.params)?);
    call.state = arguments.state;
    call.is_text = true;

    let guard = super::guard(&arguments.envelope.into(), "call")?;
    if arguments.dry_run {
        return dry_run(&guard, &call, &arguments.format);
    }

    let delay = TerminationDelay::begin();
    let progress = arguments.format.counted_progress("adopting the call's changes");
    let called = guard.call(&call)?;
    drop(progress);
    if arguments.format.json {
        print_or_say(json::print(&called));
    } else if let Some(action) = &called.action {
        print_action(&call.tool, action);
        for remark in called.remarks() {
            render::say(remark);
        }
    } else {
        print_or_say(Output::print([format!("allowed: {}; {ONLY_CHECKED}", call.tool)]));
    }

    // A signal that came too late to cancel the call must not make it look failed.
    if called.exit_code() == 0 {
        std::mem::forget(delay);
    }
    Ok(called.exit_code())
}

/// Reports a failure to print. The exit code stays that of the call, which has happened or not all the same.
fn print_or_say(printed: Result<u8, Error>) {
    if let Err(error) = printed {
        render::error(&error);
    }
}

fn dry_run(guard: &Guard, call: &Call, format: &Format) -> Result<u8, Error> {
    let has_command = guard.dry_run(call)?;
    if format.json {
        json::print(&DryRun { verdict: Allowed::Allowed, isolated: has_command })
    } else if has_command {
        Output::print([format!("allowed: {}", call.tool)])
    } else {
        Output::print([format!("allowed: {}; {ONLY_CHECKED}", call.tool)])
    }
}

/// Reads `KEY=VALUE` pairs. A key that is repeated gets a list of its values.
fn parse_params(pairs: &[String]) -> Result<Map<String, Value>, Error> {
    let mut params = Map::new();
    for (index, pair) in pairs.iter().enumerate() {
        let Some((key, value)) = pair.split_once('=') else {
            // The word itself is not quoted, since it could be a secret.
            let message = format!("parameter {} has no `=`", index + 1);
            return Err(Error::refused(message, "write each as KEY=VALUE"));
        };

        let value = Value::from(value);
        match params.get_mut(key) {
            Some(Value::Array(values)) => values.push(value),
            Some(first) => *first = Value::Array(vec![first.take(), value]),
            None => {
                params.insert(key.to_owned(), value);
            }
        }
    }
    Ok(params)
}

/// Prints what a tool's command printed, and then why the call failed, if it did.
fn print_action(tool: &str, action: &Action) {
    pass_on(&action.stdout, stdout());
    pass_on(&action.stderr, stderr());
    if let Some(failure) = &action.failure {
        render::say(format!("`{tool}` failed, and nothing live has changed: {failure}"));
    }
}

fn pass_on(captured: &Captured, mut stream: impl Write + IsTerminal) {
    // A tool may print a caller's text, so on a terminal its output is escaped.
    let written = if stream.is_terminal() {
        stream.write_all(render::escaped_lines(&captured.bytes).as_bytes())
    } else {
        stream.write_all(&captured.bytes)
    };
    // The call has happened, and the exit code has to say how, even if nobody reads its output.
    let _ = written.and_then(|()| stream.flush());

    if captured.is_cut {
        render::say(format!("the tool's output was cut after {} bytes", captured.bytes.len()));
    }
}
