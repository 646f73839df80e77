//! What a profile does with the arguments of its agent.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_host::glob::matches;

use crate::agent_table::AgentTable;
use crate::json_settings::laid_over;

/// The keys of a profile that are about its agent's command.
#[derive(Clone, Debug)]
pub struct AgentArguments {
    /// The names that the agent's program may have.
    programs: Vec<String>,
    /// What to put first among that program's arguments.
    first: Vec<String>,
    /// An option among the `first` that takes JSON, and of which the agent heeds only the last.
    merged_option: Option<String>,
    /// Globs for the arguments that turn the agent's own sandbox on.
    for_sandbox: Vec<String>,
}

/// The user's own use of a profile's `merged_option`.
pub struct GivenOption {
    /// The words of the command that it takes up: one, or with a separate value, two.
    words: Range<usize>,
    option: String,
    /// Its value: JSON, or the path of a file with JSON.
    pub value: OsString,
}

impl GivenOption {
    /// Gives the option another value in the `command` that it was found in.
    pub fn replace_value(self, command: &mut Vec<OsString>, value: OsString) {
        command.splice(self.words, [self.option.into(), value]);
    }
}

pub(crate) fn name_of(program: &OsStr) -> Option<&str> {
    Path::new(program).file_name()?.to_str()
}

/// The words of a command up to any `--`, after which nothing is an option.
fn before_operands(command: &[OsString]) -> &[OsString] {
    let end = command.iter().position(|word| word == "--");
    &command[..end.unwrap_or(command.len())]
}

impl AgentArguments {
    pub(crate) fn of(table: &AgentTable) -> Self {
        Self {
            programs: table.programs.clone(),
            first: table.arguments.clone(),
            merged_option: table.merged_option.clone(),
            for_sandbox: table.sandbox_arguments.clone(),
        }
    }

    /// Whether `command` starts the agent.
    pub fn is_agent(&self, command: &[OsString]) -> bool {
        let name = command.first().and_then(|program| name_of(program));
        name.is_some_and(|name| self.programs.iter().any(|known| known == name))
    }

    /// Puts the profile's arguments first, if the command is its agent.
    pub(crate) fn adjust(&self, command: &mut Vec<OsString>) {
        if !self.is_agent(command) {
            return;
        }
        if let Some(given) = self.given_option(command)
            && let Some(merged) = self.merged_with(given.value.as_bytes())
        {
            given.replace_value(command, merged.into());
        }
        command.splice(1..1, self.first.iter().map(Into::into));
    }

    /// The last use of the `merged_option` in the agent's `command`.
    pub fn given_option(&self, command: &[OsString]) -> Option<GivenOption> {
        let option = self.merged_option.as_ref().filter(|_| self.is_agent(command))?;
        let joined = format!("{option}=");
        for (index, word) in before_operands(command).iter().enumerate().rev() {
            let (length, value) = match word.as_bytes().strip_prefix(joined.as_bytes()) {
                Some(value) => (1, OsStr::from_bytes(value)),
                None if word == option.as_str() => (2, command.get(index + 1)?.as_os_str()),
                None => continue,
            };
            let words = index..index + length;
            return Some(GivenOption { words, option: option.clone(), value: value.to_owned() });
        }
        None
    }

    /// The user's JSON for the `merged_option`, with the profile's on top. It is `None` if either is
    /// no JSON object, which is for the agent to complain of.
    pub fn merged_with(&self, users: &[u8]) -> Option<String> {
        let option = self.merged_option.as_ref()?;
        let own = self.first.iter().skip_while(|word| *word != option).nth(1)?;
        laid_over(users, own)
    }

    /// Puts these before the profile's other arguments.
    pub fn add(&mut self, arguments: &[String]) {
        self.first.splice(..0, arguments.iter().cloned());
    }

    /// The first argument in the agent's `command` that turns its own sandbox on, as it was typed.
    pub fn sandbox_argument(&self, command: &[OsString]) -> Option<String> {
        if !self.is_agent(command) {
            return None;
        }
        let words: Vec<_> =
            before_operands(command).iter().map(|word| word.to_string_lossy()).collect();
        for glob in &self.for_sandbox {
            let parts: Vec<_> = glob.split(' ').collect();
            for typed in words.windows(parts.len()) {
                let mut pairs = parts.iter().zip(typed);
                if pairs.all(|(part, word)| matches(part.as_bytes(), word.as_bytes())) {
                    return Some(typed.join(" "));
                }
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments() -> AgentArguments {
        AgentArguments {
            programs: vec!["agent".into()],
            first: vec!["--with".into(), r#"{"a":{"on":false}}"#.into()],
            merged_option: Some("--with".into()),
            for_sandbox: vec!["-s w*".into(), "--auto".into()],
        }
    }

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(Into::into).collect()
    }

    #[test]
    fn the_users_last_json_gets_the_profiles_values() {
        let merged = r#"--with {"a":{"b":1,"on":false}}"#;
        for (given, expected) in [
            (r#"--with {"a":{"b":1,"on":true}}"#, merged),
            (r#"--with={"a":{"b":1}}"#, merged),
            (r#"--with {} --with {"a":{"b":1}}"#, &format!("--with {{}} {merged}")),
            ("-- --with {}", "-- --with {}"),
            ("--with [", "--with ["),
            ("--with", "--with"),
        ] {
            let mut command = words(&format!("bin/agent {given}"));
            arguments().adjust(&mut command);
            assert_eq!(command[3..], words(expected), "{given}");
        }
    }

    #[test]
    fn only_the_agents_own_options_turn_its_sandbox_on() {
        let found = |line| arguments().sandbox_argument(&words(line));
        assert_eq!(found("agent go -s write").as_deref(), Some("-s write"));
        assert_eq!(found("agent --auto").as_deref(), Some("--auto"));
        for line in ["agent -s none write", "agent -- --auto", "other --auto"] {
            assert_eq!(found(line), None, "{line}");
        }
    }
}
