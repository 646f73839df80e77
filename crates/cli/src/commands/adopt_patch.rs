//! The questions of `hardpan adopt --patch`.

use std::io::{IsTerminal, stdin, stdout};

use hardpan::Error;
use hardpan::decide::{Adopt, Deciding};
use hardpan::review::{Change, ChangeKind, Hunk, Review};

use super::prompt::{self, Choice};
use crate::render::{self, Colour, Output, Paths};

/// What the user wants done with one change.
#[derive(Clone, Copy)]
enum Answer {
    Yes,
    No,
    HunkByHunk,
    AllTheRest,
    NoneOfTheRest,
}

/// Narrows `request` to what the user says yes to. Nothing is adopted before the last answer.
pub(super) fn ask(
    deciding: &Deciding,
    request: &mut Adopt,
    colour: &Colour,
    paths: &Paths,
) -> Result<(), Error> {
    if !stdin().is_terminal() || !stdout().is_terminal() {
        let hint = "name the paths to adopt instead";
        return Err(Error::refused("`--patch` needs a terminal", hint));
    }

    let review = deciding.review();
    let mut changes = deciding.adoptable(request)?.into_iter();
    while let Some(change) = changes.next() {
        let mut out = Output::plain(colour);
        render::patch(&mut out, review, &change, paths);
        out.finish()?;

        let hunks = separable_hunks(review, &change);
        match ask_about_change(&paths.show(&change.path), !hunks.is_empty()) {
            Answer::Yes => {}
            Answer::No => request.except.push(change),
            Answer::HunkByHunk => {
                let chosen = ask_about_hunks(&hunks, colour)?;
                if chosen.is_empty() {
                    request.except.push(change);
                } else if chosen.len() < hunks.len() {
                    request.hunks.push((change, chosen));
                }
            }
            Answer::AllTheRest => break,
            Answer::NoneOfTheRest => {
                request.except.push(change);
                request.except.extend(changes);
                break;
            }
        }
    }
    Ok(())
}

/// Returns the hunks of an edited file, if it has several and the live file has not changed since.
/// Any other change has none that can be adopted alone.
fn separable_hunks(review: &Review, change: &Change) -> Vec<Hunk> {
    let is_edit =
        matches!(change.what, ChangeKind::Modified { before, after } if before.kind == after.kind);
    if !is_edit || review.obstacle(change).is_some() {
        return Vec::new();
    }
    match review.patches(change).pop().and_then(|patch| patch.hunks) {
        Some(hunks) if hunks.len() > 1 => hunks,
        _ => Vec::new(),
    }
}

fn ask_about_change(name: &str, can_be_split: bool) -> Answer {
    let mut choices = vec![
        Choice { key: "y", label: "yes", answer: Answer::Yes },
        Choice { key: "n", label: "no", answer: Answer::No },
    ];
    if can_be_split {
        choices.push(Choice { key: "s", label: "hunk by hunk", answer: Answer::HunkByHunk });
    }
    choices.push(Choice { key: "a", label: "all the rest", answer: Answer::AllTheRest });
    choices.push(Choice { key: "q", label: "none of the rest", answer: Answer::NoneOfTheRest });

    prompt::choose(&format!("Adopt {name}?"), &choices).unwrap_or(Answer::NoneOfTheRest)
}

/// Shows each hunk, and returns those that the user says yes to.
fn ask_about_hunks(hunks: &[Hunk], colour: &Colour) -> Result<Vec<Hunk>, Error> {
    let mut chosen = Vec::new();
    for (hunk, number) in hunks.iter().zip(1..) {
        let mut out = Output::plain(colour);
        render::hunk(&mut out, hunk);
        out.finish()?;

        let is_wanted = prompt::confirm(&format!("Adopt hunk {number} of {}?", hunks.len()));
        if is_wanted {
            chosen.push(hunk.clone());
        }
    }
    Ok(chosen)
}
