//! What to type instead, after the mistakes in a command line that clap has no answer to.

use std::ffi::OsString;

use clap::builder::StyledStr;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use hardpan::text::shell_quoted;

use crate::render::escaped;

/// Adds a tip to the `error` in the command line `words`, if there is one for it.
pub(super) fn with_tip(mut error: clap::Error, words: &[OsString]) -> clap::Error {
    if let Some(tip) = tip(&error, words) {
        // This takes the place of clap's tip to add `--`, which would not help.
        let tip = StyledStr::from(escaped(tip.as_bytes()));
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip]));
    }
    error
}

fn tip(error: &clap::Error, words: &[OsString]) -> Option<String> {
    let typed = match words.get(1..)? {
        [dashes, rest @ ..] if dashes == "--" => rest,
        all => all,
    };
    // A misspelt flag is in the right place, and clap names the right one.
    if error.get(ContextKind::SuggestedArg).is_some() {
        return None;
    }
    let first = typed.first()?.to_string_lossy();
    let is_at_fault = |kind| context(error, kind) == Some(&*first);
    let is_flag = context(error, ContextKind::InvalidArg).is_some_and(|word| word.starts_with('-'));

    match error.kind() {
        ErrorKind::InvalidSubcommand if ["accept", "apply", "commit", "merge"].contains(&&*first) => {
            Some("to make staged changes live: hardpan adopt".to_owned())
        }
        // `hardpan npm test`. A misspelt `hardpan stauts` gets this too, after the similar commands.
        ErrorKind::InvalidSubcommand if is_at_fault(ContextKind::InvalidSubcommand) => {
            let quoted = typed.iter().map(|word| shell_quoted(&word.to_string_lossy()));
            let command = quoted.collect::<Vec<_>>().join(" ");
            Some(format!("to run a program in the sandbox: hardpan run -- {command}"))
        }
        // `hardpan --name try status`
        ErrorKind::UnknownArgument if is_flag && first.starts_with('-') => {
            Some("flags go after hardpan's command, as in `hardpan run --rm -- make`".to_owned())
        }
        // `hardpan start npm test`
        ErrorKind::UnknownArgument if !is_flag && first == "start" => Some(
            "`start` takes no command: follow it with `hardpan exec -- COMMAND`, or use `hardpan run -- COMMAND`"
                .to_owned(),
        ),
        // `hardpan run -it sh`
        ErrorKind::UnknownArgument if is_flag && (first == "run" || first == "exec") => Some(format!(
            "hardpan's flags go before `--`, and the command's after: hardpan {first} [OPTIONS] -- ls -l"
        )),
        _ => None,
    }
}

fn context(error: &clap::Error, kind: ContextKind) -> Option<&str> {
    match error.get(kind)? {
        ContextValue::String(text) => Some(text),
        _ => None,
    }
}
