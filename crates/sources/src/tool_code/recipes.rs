//! Finding the commands in the recipes of a Makefile or a justfile.

use super::paths::paths_of;
use super::{Code, Search};

/// The words with which a Makefile or a justfile reads another.
const INCLUDES: [&str; 4] = ["include", "-include", "sinclude", "import"];
/// A line of a recipe is not expanded once it is this long, nor by a value that is.
const MAX_LINE_SIZE: usize = 4096;
/// How many variables of a Makefile are known.
const MAX_VARIABLES: usize = 256;

impl Search<'_> {
    /// Reads every recipe, since one target can lead to any other.
    pub(super) fn read_recipes(&mut self, code: &Code) {
        let text = code.text.replace("\\\n", " ");
        let variables: Vec<_> =
            text.lines().filter_map(recipe_variable).take(MAX_VARIABLES).collect();

        let mut script = String::new();
        let mut prerequisites = String::new();
        for line in text.lines() {
            let line = with_recipe_variables(line, &variables);
            let is_recipe = line.starts_with([' ', '\t']);
            if !is_recipe && let Some(listed) = prerequisites_in(&line) {
                prerequisites = listed;
            }
            let line = with_prerequisites(&line, &prerequisites);

            let mut words = line.split_whitespace();
            if is_recipe {
                script.push_str(line.trim_start_matches([' ', '\t', '@', '-', '+']));
            } else if words.next().is_some_and(|word| INCLUDES.contains(&word)) {
                for file in words.map(|word| word.trim_matches(['\'', '"'])) {
                    for path in paths_of(file, code.folders) {
                        self.hold_script(&path, Some(code.language), code.folders);
                    }
                }
            } else if let Some((_, command)) = line.split_once("$(shell ") {
                script.push_str(command);
            } else if let Some((_rule, command)) = line.split_once(';') {
                script.push_str(command.trim_start_matches([' ', '@', '-', '+']));
            }
            script.push('\n');
        }
        self.read_command_line(&script, code.folders);
    }
}

/// What a line such as `book: tool.py rows.csv` has after its targets. A pattern's `%` becomes a wildcard.
fn prerequisites_in(line: &str) -> Option<String> {
    let (_targets, rest) = line.split('#').next()?.split_once(':')?;
    let listed = rest.trim_start_matches(':').split([';', '|']).next()?;
    Some(listed.trim().replace('%', "*"))
}

/// Puts a rule's first prerequisite in place of `$<`, and all of them in place of `$^`.
fn with_prerequisites(line: &str, prerequisites: &str) -> String {
    if line.len() >= MAX_LINE_SIZE || prerequisites.len() >= MAX_LINE_SIZE {
        return line.to_owned();
    }
    let first = prerequisites.split_whitespace().next().unwrap_or_default();
    // A recipe seldom has either twice, and a limit keeps one line from growing to megabytes.
    line.replacen("$<", first, 4).replacen("$^", prerequisites, 4)
}

/// The name and the value in a line such as `PYTHON ?= python3`.
fn recipe_variable(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=')?;
    let name = name.trim_end_matches([':', '?', ' ']);
    let is_name = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    is_name.then(|| (name, value.trim().trim_matches('"')))
}

fn with_recipe_variables(line: &str, variables: &[(&str, &str)]) -> String {
    let mut line = line.replace("$(MAKE)", "make").replace("$(CURDIR)", ".");
    // The last come first, since a value can use the variables before it.
    for (name, value) in variables.iter().rev() {
        if !line.contains(name) {
            continue;
        }
        for (opening, closing) in [("$(", ")"), ("${", "}"), ("{{", "}}")] {
            if line.len() < MAX_LINE_SIZE && value.len() < MAX_LINE_SIZE {
                line = line.replace(&format!("{opening}{name}{closing}"), value);
            }
        }
    }
    line.replace("$$", "$")
}
