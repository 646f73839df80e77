//! What hardpan says on stderr after a run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use hardpan::DEFAULT_STAGE;
use hardpan::envelope::Origin;
use hardpan::run::{Contact, Direction, End, Hint, Report, Resource};
use hardpan::text::name_flag;
use indicatif::HumanBytes;

use super::adoption::{adoption, is_blank};
use super::change::staged_counts;
use super::paths::Paths;
use super::stderr::{say, say_more};
use super::words::{counted, some_of};

const MOST_HOSTS_LISTED: usize = 10;
const MOST_HINTS_LISTED: usize = 30;

/// Prints what a run did. It says nothing about a run that changed nothing and ended by itself.
pub(crate) fn summary(report: &Report, paths: &Paths) {
    why_it_was_stopped(report);
    background_processes(&report.background);
    denied_hosts(&report.contacts);
    unneeded_hosts(&report.contacts);
    unreachable_hosts(&report.contacts);
    private_home(report, paths);
    detected_changes(&report.detected, paths);
    staged_or_adopted(report, paths);
}

/// Prints what `--explain` found.
pub(crate) fn hints(hints: &[Hint]) {
    if hints.is_empty() {
        say("the command was denied no path that exists on the host");
        return;
    }

    say("the command was not given these, and may not have needed them:");
    for line in hint_lines(hints) {
        say_more(line);
    }
}

/// The first few hints, as indented lines.
pub(super) fn hint_lines(hints: &[Hint]) -> Vec<String> {
    let mut lines = Vec::new();
    for hint in hints.iter().take(MOST_HINTS_LISTED) {
        match &hint.fix {
            Some(fix) => lines.push(format!("  {}; to allow it: {fix}", hint.what)),
            None => lines.push(format!("  {}", hint.what)),
        }
        if let Some(warning) = &hint.warning {
            lines.push(format!("    warning: {warning}"));
        }
    }
    if hints.len() > MOST_HINTS_LISTED {
        lines.push("  `--report FILE` writes the rest".to_owned());
    }
    lines
}

/// Prints, in one line, what a command has probably failed for the lack of.
pub(crate) fn likely_cause(hint: &Hint) {
    let mut line = format!("the command may have failed because it {}", hint.what);
    if let Some(fix) = &hint.fix {
        line += &format!("; to allow it: {fix}");
    }
    if let Some(warning) = &hint.warning {
        line += &format!(" ({warning})");
    }
    say(line);
}

fn why_it_was_stopped(report: &Report) {
    match report.end {
        End::TimedOut => {
            if let Some((limit, origin)) = &report.time_limit {
                let limit = humantime::format_duration(*limit);
                say(format!("stopped the command at its time limit of {limit} ({origin})"));
            }
        }
        End::Limited(resource) => {
            for limit in report.limits.iter().filter(|limit| limit.resource == resource) {
                let most = match resource {
                    Resource::Processes => limit.most.to_string(),
                    _ => HumanBytes(limit.most).to_string(),
                };
                say(format!(
                    "stopped the command at its limit on {} of {most} ({})",
                    resource.name(),
                    limit.origin
                ));
            }
        }
        End::Halted => say(
            "stopped the command: the kill switch was thrown (to allow work again: hardpan resume)",
        ),
        End::Stopped => say("stopped the command, as it was asked to"),
        _ => {}
    }
}

fn background_processes(processes: &[String]) {
    if processes.is_empty() {
        return;
    }

    let mut counts = BTreeMap::new();
    for name in processes {
        *counts.entry(name).or_insert(0) += 1;
    }
    let names = counts.into_iter().map(|(name, count)| match count {
        1 => name.clone(),
        _ => format!("{name} ({count})"),
    });

    let noun = if processes.len() == 1 { "process" } else { "processes" };
    say(format!("ended {} background {noun}: {}", processes.len(), some_of(names)));
}

fn denied_hosts(contacts: &[Contact]) {
    let needed = contacts.iter().filter(|contact| !contact.is_unneeded);
    let (requests, hosts): (Vec<_>, Vec<_>) = needed.partition(|contact| contact.request.is_some());
    list_denials(&hosts, "host");
    list_denials(&requests, "request");
}

fn list_denials(contacts: &[&Contact], noun: &str) {
    let denials: Vec<_> =
        contacts.iter().filter_map(|contact| contact.verdict.as_ref().err()).collect();
    if denials.is_empty() {
        return;
    }

    say(format!("denied {}:", counted(denials.len(), noun)));
    for denial in denials.iter().take(MOST_HOSTS_LISTED) {
        // The hint is worded for an agent inside the run, and here the user reads it.
        let hint = denial.hint.replace("the user can add", "to allow it, add");
        let hint = hint.replace("ask the user to ", "");
        let place = match &denial.origin {
            Origin::File(_) => format!(" ({})", denial.origin),
            _ => String::new(),
        };
        say_more(format!("  {}; {hint}{place}", denial.message));
    }
    if denials.len() > MOST_HOSTS_LISTED {
        say_more("  `hardpan receipts` has the rest");
    }
}

/// Names these too, since a command of the agent's may have wanted one.
fn unneeded_hosts(contacts: &[Contact]) {
    let unneeded = contacts.iter().filter(|contact| contact.is_unneeded);
    let hosts: BTreeSet<_> = unneeded.map(|contact| contact.host.to_string()).collect();
    if !hosts.is_empty() {
        say(format!(
            "the agent did without {}, which it does not need",
            some_of(hosts.into_iter())
        ));
    }
}

fn unreachable_hosts(contacts: &[Contact]) {
    let failures = contacts.iter().filter_map(|contact| Some((contact, contact.failure.as_ref()?)));
    for (contact, failure) in failures.take(MOST_HOSTS_LISTED) {
        let port = contact.port.unwrap_or(0);
        let place = if contact.direction == Direction::In { " in the run" } else { "" };
        say(format!("could not reach {}:{port}{place}: {failure}", contact.host));
    }
}

fn private_home(report: &Report, paths: &Paths) {
    let Some(kept) = &report.kept_home else { return };
    let names = some_of(report.home_files.iter().map(|file| format!("~/{}", file.display())));
    say(format!("{names} went to the run's private home. Kept in {}", paths.show(kept)));
}

/// Prints the permission sources that changed under a `write` grant.
pub(crate) fn detected_changes(detected: &[(PathBuf, String)], paths: &Paths) {
    if detected.is_empty() {
        return;
    }
    let sources = counted(detected.len(), "permission source");
    say(format!(
        "{sources} changed under a `write` grant. This was detected, not prevented, and nothing was moved:"
    ));
    for (path, reason) in detected {
        say_more(format!("  {}: {reason}", paths.show(path)));
    }
}

fn staged_or_adopted(report: &Report, paths: &Paths) {
    let stage = report.stage.as_deref().unwrap_or(DEFAULT_STAGE);

    // The adoption of a `--sync` run leaves out the paths that earlier runs have staged.
    if let Some(adopted) = &report.adoption
        && (report.staged.is_empty() || !is_blank(adopted))
    {
        let mut lines = adoption(adopted, stage, paths).into_iter();
        if let Some(headline) = lines.next() {
            say(headline);
        }
        for line in lines {
            say_more(line);
        }
    } else if report.has_changed && !report.staged.is_empty() {
        let counts = staged_counts(&report.staged);
        let untouched =
            if report.write_grants.is_empty() { " Nothing live was touched." } else { "" };
        say(format!("{counts}.{untouched} Review: hardpan diff{}", name_flag(stage)));
    }
}
