//! The questions of `hardpan adopt --patch`.

use std::io::{IsTerminal, Write, stdin, stdout};

use hardpan::{Adopt, Change, ChangeKind, Deciding, Error, Hunk, Review};

use crate::render::{self, Colour, Output, Paths};

/// Narrows `request` to what the user says yes to. Nothing is adopted before the last answer.
pub(super) fn ask(
    deciding: &Deciding,
    request: &mut Adopt,
    colour: &Colour,
    paths: &Paths,
) -> Result<(), Error> {
    if !stdin().is_terminal() || !stdout().is_terminal() {
        return Err(Error::refused(
            "`--patch` needs a terminal",
            "name the paths to adopt instead",
        ));
    }
    let (review, mut rest) = (deciding.review(), None);
    for change in deciding.adoptable(request)? {
        let hunks = splittable(review, &change);
        let answer = match rest {
            Some(answer) => answer,
            None => {
                let mut out = Output::plain(colour);
                render::patch(&mut out, review, &change, paths);
                out.finish()?;
                let split = hunks.as_ref().map(|_| ('s', "hunk by hunk"));
                let choices = [('y', "yes"), ('n', "no")]
                    .into_iter()
                    .chain(split)
                    .chain([('a', "all the rest"), ('q', "none of the rest")]);
                choose(&format!("Adopt {}?", paths.show(&change.path)), &Vec::from_iter(choices))
            }
        };
        rest = Some(answer).filter(|answer| matches!(answer, 'a' | 'q'));
        match (answer, hunks) {
            ('y' | 'a', _) => {}
            ('s', Some(hunks)) => {
                let count = hunks.len();
                match ask_hunks(hunks, colour)? {
                    chosen if chosen.is_empty() => request.except.push(change),
                    chosen if chosen.len() < count => request.hunks.push((change, chosen)),
                    _ => {}
                }
            }
            _ => request.except.push(change),
        }
    }
    Ok(())
}

/// The hunks of a modified file, if there are several and the live file has not moved.
fn splittable(review: &Review, change: &Change) -> Option<Vec<Hunk>> {
    let is_edit =
        matches!(change.what, ChangeKind::Modified { before, after } if before.kind == after.kind);
    let hunks = review.patches(change).pop()?.hunks?;
    (is_edit && hunks.len() > 1 && review.obstacle(change).is_none()).then_some(hunks)
}

fn ask_hunks(hunks: Vec<Hunk>, colour: &Colour) -> Result<Vec<Hunk>, Error> {
    let (count, mut chosen) = (hunks.len(), Vec::new());
    for (hunk, number) in hunks.into_iter().zip(1..) {
        let mut out = Output::plain(colour);
        render::hunk(&mut out, &hunk);
        out.finish()?;
        if choose(&format!("Adopt hunk {number} of {count}?"), &[('y', "yes"), ('n', "no")]) == 'y'
        {
            chosen.push(hunk);
        }
    }
    Ok(chosen)
}

/// The end of input counts as the last choice, which is the cautious one.
pub(super) fn choose(question: &str, choices: &[(char, &str)]) -> char {
    let offered: Vec<_> =
        choices.iter().map(|(key, meaning)| format!("{key}: {meaning}")).collect();
    loop {
        let mut answer = String::new();
        let asked = write!(stdout(), "{question} [{}] ", offered.join(", "))
            .and_then(|()| stdout().flush());
        if !matches!(asked.and_then(|()| stdin().read_line(&mut answer)), Ok(1..)) {
            return choices[choices.len() - 1].0;
        }
        let answer = answer.trim().to_lowercase();
        if let Some((key, _)) =
            choices.iter().find(|(key, meaning)| answer == key.to_string() || answer == *meaning)
        {
            return *key;
        }
    }
}
