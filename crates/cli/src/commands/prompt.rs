//! Asks the user a question at the terminal.

use std::io::{self, Write, stdin, stdout};

/// One possible answer. The user types its key, or its label in full.
pub(super) struct Choice<T> {
    pub(super) key: &'static str,
    pub(super) label: &'static str,
    pub(super) answer: T,
}

/// Asks until the user picks one of `choices`. Returns `None` if the terminal is gone or the input
/// ends, which the caller has to take as the cautious answer.
pub(super) fn choose<T: Copy>(question: &str, choices: &[Choice<T>]) -> Option<T> {
    let offered: Vec<_> =
        choices.iter().map(|choice| format!("{}: {}", choice.key, choice.label)).collect();
    let prompt = format!("{question} [{}] ", offered.join(", "));

    loop {
        let Ok(Some(line)) = read_line(&prompt) else { return None };
        let typed = line.trim().to_lowercase();
        let chosen = choices.iter().find(|choice| typed == choice.key || typed == choice.label);
        if let Some(choice) = chosen {
            return Some(choice.answer);
        }
    }
}

/// Asks for a yes or a no. No answer counts as no.
pub(super) fn confirm(question: &str) -> bool {
    let choices = [
        Choice { key: "y", label: "yes", answer: true },
        Choice { key: "n", label: "no", answer: false },
    ];
    choose(question, &choices).unwrap_or(false)
}

/// Shows `prompt` and reads a line. Returns `None` at the end of the input.
fn read_line(prompt: &str) -> io::Result<Option<String>> {
    stdout().write_all(prompt.as_bytes())?;
    stdout().flush()?;

    let mut line = String::new();
    let length = stdin().read_line(&mut line)?;
    Ok((length > 0).then_some(line))
}
