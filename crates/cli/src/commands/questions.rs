//! The questions of `hardpan adopt --patch` and `hardpan discard --patch`.

use std::io::{IsTerminal, stdin, stdout};

use hardpan::Error;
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

/// The changes that the user has said no to, and those of which they want only some hunks.
#[derive(Default)]
pub(super) struct Answers {
    pub(super) except: Vec<Change>,
    pub(super) hunks: Vec<(Change, Vec<Hunk>)>,
}

/// Shows each of `changes`, and asks whether to do with it what `verb` says, such as "Adopt".
pub(super) fn ask(
    verb: &str,
    review: &Review,
    changes: Vec<Change>,
    colour: &Colour,
    paths: &Paths,
) -> Result<Answers, Error> {
    if !stdin().is_terminal() || !stdout().is_terminal() {
        let hint = format!("name the paths to {} instead", verb.to_lowercase());
        return Err(Error::refused("`--patch` needs a terminal", hint));
    }

    let mut answers = Answers::default();
    let mut changes = changes.into_iter();
    while let Some(change) = changes.next() {
        let mut out = Output::plain(colour);
        render::patch(&mut out, review, &change, paths);
        out.finish()?;

        let hunks = separable_hunks(review, &change);
        match ask_about_change(verb, &paths.show(&change.path), !hunks.is_empty()) {
            Answer::Yes => {}
            Answer::No => answers.except.push(change),
            Answer::HunkByHunk => {
                let chosen = ask_about_hunks(verb, &hunks, colour)?;
                if chosen.is_empty() {
                    answers.except.push(change);
                } else if chosen.len() < hunks.len() {
                    answers.hunks.push((change, chosen));
                }
            }
            Answer::AllTheRest => break,
            Answer::NoneOfTheRest => {
                answers.except.push(change);
                answers.except.extend(changes);
                break;
            }
        }
    }
    Ok(answers)
}

/// Returns the hunks of an edited file, if it has several and the live file has not changed since.
/// Any other change has none that can be decided on alone.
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

fn ask_about_change(verb: &str, name: &str, can_be_split: bool) -> Answer {
    let mut choices = vec![
        Choice { key: "y", label: "yes", answer: Answer::Yes },
        Choice { key: "n", label: "no", answer: Answer::No },
    ];
    if can_be_split {
        choices.push(Choice { key: "s", label: "hunk by hunk", answer: Answer::HunkByHunk });
    }
    choices.push(Choice { key: "a", label: "all the rest", answer: Answer::AllTheRest });
    choices.push(Choice { key: "q", label: "none of the rest", answer: Answer::NoneOfTheRest });

    prompt::choose(&format!("{verb} {name}?"), &choices).unwrap_or(Answer::NoneOfTheRest)
}

/// Shows each hunk, and returns those that the user says yes to.
fn ask_about_hunks(verb: &str, hunks: &[Hunk], colour: &Colour) -> Result<Vec<Hunk>, Error> {
    let mut chosen = Vec::new();
    for (hunk, number) in hunks.iter().zip(1..) {
        let mut out = Output::plain(colour);
        render::hunk(&mut out, hunk);
        out.finish()?;

        let is_wanted = prompt::confirm(&format!("{verb} hunk {number} of {}?", hunks.len()));
        if is_wanted {
            chosen.push(hunk.clone());
        }
    }
    Ok(chosen)
}
