//! What `status` says of a running sandbox's network.

use hardpan::hosts::{DeniedHost, Hosts};
use hardpan::text::{allow_command, entry_for};

use super::stderr::{say, say_more};

const MOST_LISTED: usize = 20;

/// Prints what the run that has `stage` is waiting for, and has been denied.
pub(crate) fn hosts(hosts: &Hosts, stage: &str) {
    if !hosts.denied.is_empty() {
        say("the run has been denied:");
    }
    for denied in hosts.denied.iter().take(MOST_LISTED) {
        say_more(format!("  {}; {}", denied.reason, next_step(denied, stage)));
    }
    if hosts.denied.len() > MOST_LISTED {
        say_more("  `hardpan status --json` has the rest");
    }

    for waiting in &hosts.waiting {
        let entry = entry_for(&waiting.host, Some(waiting.port));
        let seconds = waiting.time_left.as_secs();
        say(format!(
            "the run waits {seconds} s more for {entry}: {}",
            allow_command(&entry, stage)
        ));
    }
}

fn next_step(denied: &DeniedHost, stage: &str) -> String {
    if denied.is_allowed_now {
        return "it has been allowed since".to_owned();
    }
    if denied.rule == "network.allow" {
        let entry = entry_for(&denied.host, denied.port);
        return format!("to allow it: {}", allow_command(&entry, stage));
    }
    // The hint is worded for an agent inside the run, and here the user reads it.
    match denied.hint.strip_prefix("the user can add `--allow-host ") {
        Some(entry) => {
            format!("to allow it: {}", allow_command(entry.trim_end_matches('`'), stage))
        }
        None => denied.hint.replace("ask the user to ", ""),
    }
}
