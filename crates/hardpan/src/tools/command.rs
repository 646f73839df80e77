//! Putting values into a tool's command. A value is one argument, never shell text or an option.

use std::ffi::OsString;
use std::path::Path;

use hardpan_envelope::Denial;
use hardpan_envelope::tools::{Declaration, Parameter, Piece, STATE, Template, compare_numbers};
use serde_json::{Map, Value};

use super::bounds::Breach;

/// How a caller gives a state path.
pub(super) const STATE_HINT: &str =
    "give one of `allowed_state_paths`: with `--state`, or over MCP as the text `state`";

/// The kernel's limit on one argument, less room for the rest of the word.
const LONGEST_VALUE: usize = 120_000;

/// The program and arguments for a call of `tool`, whose command is `template`.
pub(super) fn fill(
    template: &Template,
    tool: &Declaration,
    checked: &Map<String, Value>,
    state: Option<&Path>,
) -> Result<Vec<OsString>, Denial> {
    if template.uses(STATE) && state.is_none() {
        return Err(Denial::new(
            format!("tools.{}.command", tool.name),
            tool.origin.clone(),
            format!("`{}` needs a state path", tool.name),
            STATE_HINT.to_owned(),
        ));
    }

    let mut filler = Filler { tool, checked, state, takes_options: true };
    let mut arguments = Vec::new();
    for (word, written) in template.words.iter().zip(&template.written) {
        arguments.extend(filler.arguments_for(word)?);
        if written == "--" {
            filler.takes_options = false;
        }
    }
    Ok(arguments)
}

/// Fills in one word of a command after another.
struct Filler<'a> {
    tool: &'a Declaration,
    checked: &'a Map<String, Value>,
    state: Option<&'a Path>,
    /// Whether the program still reads a leading `-` as an option, as it does until `--`.
    takes_options: bool,
}

impl Filler<'_> {
    /// The arguments that one word makes: none if it has an optional parameter that is left out, one
    /// for each item if it is a list, and otherwise one.
    fn arguments_for(&self, word: &[Piece]) -> Result<Vec<OsString>, Denial> {
        let is_left_out = |name: &str| self.checked.get(name).is_none_or(Value::is_null);
        if word.iter().filter_map(Piece::name).any(|name| name != STATE && is_left_out(name)) {
            return Ok(Vec::new());
        }

        if let [Piece::Placeholder(name)] = word
            && self.tool.params.get(name).is_some_and(|param| param.is_list)
            && let Some(Value::Array(items)) = self.checked.get(name)
        {
            let mut arguments = Vec::new();
            for item in items {
                let mut argument = OsString::new();
                self.append(&mut argument, name, item)?;
                arguments.push(argument);
            }
            return Ok(arguments);
        }

        let mut argument = OsString::new();
        for piece in word {
            match (piece, self.state) {
                (Piece::Text(text), _) => argument.push(text),
                (Piece::Placeholder(name), Some(state)) if name == STATE => argument.push(state),
                (Piece::Placeholder(name), _) => {
                    self.append(&mut argument, name, &self.checked[name])?;
                }
            }
        }
        Ok(vec![argument])
    }

    /// Appends the `value` of the parameter `name` to `argument`, unless that would make an option.
    fn append(&self, argument: &mut OsString, name: &str, value: &Value) -> Result<(), Denial> {
        let refuse = |demand: &str| Err(Breach::new("type", demand).into_denial(self.tool, name));
        let text = match value {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        if text.contains('\0') || text.len() > LONGEST_VALUE {
            return refuse(&format!("have no NUL character, and at most {LONGEST_VALUE} bytes"));
        }

        // After dashes alone, as in `--{name}`, any value would choose the option.
        let before = argument.as_encoded_bytes();
        let makes_option = if before.is_empty() {
            text.starts_with('-')
        } else {
            before.iter().all(|&byte| byte == b'-')
        };
        if makes_option && self.takes_options && !may_start_with_dash(&self.tool.params[name]) {
            return refuse("not make an option, as a leading `-` would");
        }

        argument.push(text);
        Ok(())
    }
}

/// Whether the envelope allows a leading dash, by listing the values or by a negative `min`.
fn may_start_with_dash(param: &Parameter) -> bool {
    let is_negative = |min| compare_numbers(min, &0.into()).is_lt();
    param.one_of.is_some() || param.min.as_ref().is_some_and(is_negative)
}
