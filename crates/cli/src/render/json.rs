//! The JSON that commands print. Programs depend on these fields: add to them, and change none.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub(super) use hardpan::end_fields as end;
use hardpan::{
    Adoption, Called, Change, ChangeKind, Direction, Error, Hint, Level, Obstacle, Origin, Report,
    Review, Written,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::listing::{line_counts, noun};
use super::summary::command_line;
use super::{Output, Paths, escaped};

/// One line of JSON, in which nothing can act on a terminal.
pub(crate) fn text(value: &impl Serialize) -> String {
    let mut text = String::new();
    for character in hardpan_protocol::to_value(value).to_string().chars() {
        if character.is_ascii_graphic()
            || escaped(character.encode_utf8(&mut [0; 4]).as_bytes()).starts_with(character)
        {
            text.push(character);
        } else {
            text.extend(
                character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")),
            );
        }
    }
    text + "\n"
}

/// Prints `value`, and returns exit code 0.
pub(crate) fn print(value: &impl Serialize) -> Result<u8, Error> {
    Output::print([text(value).trim_end().to_owned()])
}

/// Sets `key` to a path. One that is not UTF-8 also gets `<key>_bytes`.
fn set_path(object: &mut Value, key: &str, path: &Path, paths: &Paths) {
    let path = paths.stable(path);
    object[key] = path.to_string_lossy().into();
    if path.to_str().is_none() {
        object[format!("{key}_bytes")] = path.as_os_str().as_bytes().into();
    }
}

pub(crate) fn with_path(mut object: Value, path: &Path, paths: &Paths) -> Value {
    set_path(&mut object, "path", path, paths);
    object
}

pub(crate) fn paths(list: &[PathBuf], paths: &Paths) -> Value {
    list.iter().map(|path| paths.stable(path).to_string_lossy()).collect()
}

fn change(change: &Change, paths: &Paths) -> Value {
    let side = |facts: &hardpan::FileStat| {
        json!({
            "kind": noun(facts.kind),
            "mode": format!("{:o}", facts.mode),
            "size": facts.size,
        })
    };
    let mut object = match &change.what {
        ChangeKind::Added(after) => json!({ "change": "added", "after": side(after) }),
        ChangeKind::Deleted(before) => json!({ "change": "deleted", "before": side(before) }),
        ChangeKind::Modified { before, after } => {
            json!({ "change": "modified", "before": side(before), "after": side(after) })
        }
        ChangeKind::Renamed { from } => {
            let mut object = json!({ "change": "renamed" });
            set_path(&mut object, "from", from, paths);
            object
        }
        ChangeKind::Tree { written, deleted, bytes } => {
            json!({ "change": "tree", "written": written, "deleted": deleted, "bytes": bytes })
        }
        ChangeKind::Repository { events } => json!({ "change": "repository", "events": events }),
        _ => json!({ "change": "other" }),
    };
    object["ignored"] = change.is_ignored.into();
    object["mark"] = change
        .mark
        .as_ref()
        .map(|mark| json!({ "level": mark.level.name(), "reason": mark.reason }))
        .into();
    with_path(object, &change.path, paths)
}

pub(crate) fn changes(changes: &[Change], paths: &Paths) -> Value {
    changes.iter().map(|each| change(each, paths)).collect()
}

fn conflict(obstacle: &Obstacle) -> Value {
    match obstacle {
        Obstacle::Conflict { reason, can_be_forced } => {
            json!({ "reason": reason, "can_be_forced": can_be_forced })
        }
        _ => Value::Null,
    }
}

/// A change, with how it compares to the live files.
pub(crate) fn reviewed(review: &Review, reviewed: &Change, paths: &Paths) -> Value {
    let (mut object, obstacle) = (change(reviewed, paths), review.obstacle(reviewed));
    object["lines"] = line_counts(review, reviewed)
        .map(|(added, removed)| json!({ "added": added, "removed": removed }))
        .into();
    if matches!(reviewed.what, ChangeKind::Repository { .. }) {
        let commit = |commit: hardpan::Commit| json!({ "id": commit.id, "author": commit.author, "message": commit.message });
        object["commits"] = review.commits(reviewed).into_iter().map(commit).collect();
    }
    object["merges"] = (obstacle == Some(Obstacle::Merges)).into();
    object["conflict"] = obstacle.as_ref().map(conflict).into();
    object
}

pub(crate) fn adoption(adoption: &Adoption, paths: &Paths) -> Value {
    let conflicts = adoption
        .conflicts
        .iter()
        .map(|(path, obstacle)| with_path(conflict(obstacle), path, paths));
    let resolutions = adoption.resolutions.iter().map(|resolution| {
        json!({ "branch": resolution.branch, "command": command_line(resolution, paths) })
    });
    let unfinished = adoption
        .unfinished
        .iter()
        .map(|(folder, operation)| with_path(json!({ "operation": operation }), folder, paths));
    json!({
        "adopted": changes(&adoption.adopted, paths),
        "merged": self::paths(&adoption.merged, paths),
        "conflicts": conflicts.collect::<Value>(),
        "remaining": changes(&adoption.remaining, paths),
        "saved_branches": adoption.saved_branches,
        "resolutions": resolutions.collect::<Value>(),
        "unfinished": unfinished.collect::<Value>(),
        "left": self::paths(&adoption.left, paths),
    })
}

pub(super) fn action(written: &Written) -> &'static str {
    match (written.existed, written.kind) {
        (_, None) => "deleted",
        (true, _) => "written",
        (false, _) => "created",
    }
}

pub(super) fn written(written: &Written, paths: &Paths) -> Value {
    with_path(
        json!({ "action": action(written), "kind": written.kind.map(noun) }),
        &written.path,
        paths,
    )
}

/// A call that was denied, or could not be judged.
pub(crate) fn verdict(error: &Error) -> Value {
    let (rule, origin) = error.rule().map(|(key, origin)| (key, origin.to_string())).unzip();
    let origin = origin.or_else(|| error.line().map(|line| Origin::File(line.clone()).to_string()));
    let verdict = if rule.is_some() { "denied" } else { "error" };
    json!({
        "verdict": verdict,
        "rule": rule,
        "origin": origin,
        "message": error.to_string(),
        "next": error.hint(),
    })
}

pub(crate) fn called(called: &Called, paths: &Paths) -> Value {
    let state = called.state.as_ref().map(|(before, after)| {
        with_path(
            json!({ "before": before.sha256(), "after": after.sha256() }),
            before.path(),
            paths,
        )
    });
    let action = called.action.as_ref().map(|action| {
        json!({
            "outcome": end(action.end),
            "stdout": String::from_utf8_lossy(&action.stdout.bytes),
            "stderr": String::from_utf8_lossy(&action.stderr.bytes),
            "cut": action.stdout.is_cut || action.stderr.is_cut,
            "strays": self::paths(&action.strays, paths),
            "failure": action.failure,
        })
    });
    json!({
        "verdict": "allowed",
        "receipt": called.receipt,
        "isolated": action.is_some(),
        "state": state,
        "action": action,
    })
}

pub(crate) fn report(report: &Report, paths: &Paths) -> Value {
    let census = report.census.iter().map(|each| written(each, paths));
    let denials = report.staged.iter().filter_map(|change| {
        let mark = change.mark.as_ref().filter(|mark| mark.level == Level::Denied)?;
        Some(with_path(json!({ "reason": mark.reason }), &change.path, paths))
    });
    let refused = report.contacts.iter().filter_map(|contact| {
        let denial = contact.verdict.as_ref().err()?;
        Some(json!({
            "host": contact.host.to_string(),
            "port": contact.port,
            "count": contact.count,
            "rule": denial.rule,
            "reason": denial.message,
            "next": denial.hint,
        }))
    });
    let connections =
        report.contacts.iter().filter(|contact| contact.verdict.is_ok()).map(|contact| {
            let (inbound, (sent, received)) = (contact.direction == Direction::In, contact.bytes);
            json!({
                "host": contact.host.to_string(),
                "port": contact.port,
                "inbound": inbound,
                "count": contact.count,
                "sent": sent,
                "received": received,
                "failure": contact.failure,
            })
        });
    let hint = |hint: &Hint| {
        json!({
            "subject": hint.subject,
            "what": hint.what,
            "fix": hint.fix,
            "warning": hint.warning,
        })
    };
    json!({
        "exit_code": report.exit_code(),
        "outcome": end(report.end),
        "receipt": report.receipt,
        "census": census.collect::<Value>(),
        "denials": denials.chain(refused).collect::<Value>(),
        "connections": connections.collect::<Value>(),
        "background": report.background,
        "staging": report.way.name(),
        "floor": report.floor.name(),
        "hints": Value::from_iter(report.hints.iter().map(hint)),
        "landlock_abi": report.landlock_abi,
        "write_grants": self::paths(&report.write_grants, paths),
        "detected": report.detected.iter().map(|(path, reason)| with_path(json!({ "reason": reason }), path, paths)).collect::<Value>(),
        "stage": report.stage,
        "staged": changes(&report.staged, paths),
        "adoption": report.adoption.as_ref().map(|adopted| adoption(adopted, paths)),
        "home_files": self::paths(&report.home_files, paths),
        "kept_home": report.kept_home.as_ref().map(|kept| kept.to_string_lossy()),
    })
}

/// The report of a run that never started, or that hardpan failed after.
pub(crate) fn refusal(error: &Error, exit_code: u8) -> Value {
    let line = error
        .line()
        .map(|line| json!({ "file": line.file.to_string_lossy(), "number": line.number }));
    let end = if error.kind() == hardpan::ErrorKind::AfterTheCommand { "error" } else { "refused" };
    let outcome =
        json!({ "end": end, "message": error.to_string(), "line": line, "next": error.hint() });
    json!({ "exit_code": exit_code, "outcome": outcome, "census": [], "denials": [] })
}
