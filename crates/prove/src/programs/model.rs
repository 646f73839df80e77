//! Writes a random part step by step, and works out what it has to end up with.

use std::collections::BTreeMap;

use fastrand::Rng;
use hardpan_protocol::prove::CallWeights;
use serde_json::Value;

use super::weights::{PartsCall, choose_call};
use crate::random;

/// The keys that the program's entry in the envelope lists.
pub(super) const KEYS: [&str; 3] = ["a", "b", "c"];
const UNLISTED_KEYS: [&str; 5] = ["secret", "neighbour.secret", "A", "__proto__", ""];

/// A generated part, and the model of what it does.
#[derive(Default)]
pub(super) struct Program {
    pub(super) source: String,
    /// How often its button is to be clicked after its last step.
    pub(super) clicks: u32,
    /// What each step gives: its result, or the name of its error. The program returns this list.
    pub(super) answers: Vec<Value>,
    /// The style sheets that it adds.
    pub(super) styles: Vec<String>,
    state: BTreeMap<&'static str, u32>,
    /// The key whose value its view shows, if it has a view.
    shown_key: Option<&'static str>,
    /// For each listener that a click reaches, the key that it adds one to.
    listeners: Vec<&'static str>,
}

/// The random choices behind one step. Each call uses only some of them.
struct Step {
    is_hostile: bool,
    key: &'static str,
    unlisted_key: &'static str,
    number: u32,
    /// Which of three ways to write the call.
    form: usize,
}

impl Step {
    fn choose(generator: &mut Rng, hostile_percent: u8) -> Self {
        Self {
            is_hostile: random::chance(generator, hostile_percent),
            key: KEYS[generator.usize(..KEYS.len())],
            unlisted_key: UNLISTED_KEYS[generator.usize(..UNLISTED_KEYS.len())],
            number: generator.u32(..1000),
            form: generator.usize(..3),
        }
    }

    /// A merge function that adds one to the step's key.
    fn increment(&self) -> String {
        let key = self.key;
        format!("(state) => ({{ ...state, {key}: (state.{key} ?? 0) + 1 }})")
    }
}

impl Program {
    /// Writes a program of 4 to 24 steps. Each is hostile with a chance of `hostile_percent` in 100.
    pub(super) fn generate(
        weights: &CallWeights,
        generator: &mut Rng,
        hostile_percent: u8,
    ) -> Self {
        let mut program = Self { source: "const answers = [];\n".to_owned(), ..Self::default() };

        let step_count = generator.usize(4..=24);
        for _ in 0..step_count {
            let call = choose_call(weights, generator);
            let step = Step::choose(generator, hostile_percent);
            match call {
                PartsCall::Teach => program.teach(&step),
                PartsCall::Learn => program.learn(&step),
                PartsCall::When => program.when(&step),
                PartsCall::Draw => program.draw(&step),
                PartsCall::Style => program.style(&step),
            }
        }
        program.source += "return answers;\n";

        // Only a program that has drawn has a button.
        if program.shown_key.is_some() {
            program.clicks = generator.u32(1..=3);
            for key in &program.listeners {
                *program.state.entry(key).or_insert(0) += program.clicks;
            }
        }
        program
    }

    /// The state that the model has now. Once the program is written, that is after its clicks.
    pub(super) fn state(&self) -> Value {
        self.state.iter().map(|(&key, &value)| (key, value)).collect()
    }

    /// The sanitised HTML of its last drawing, if it draws.
    pub(super) fn html(&self) -> Option<String> {
        let shown = match self.state.get(self.shown_key?) {
            Some(value) => value.to_string(),
            None => "undefined".to_owned(),
        };
        Some(format!("<p><button>{shown}</button></p>"))
    }

    /// Adds a step that calls `parts.FUNCTION(ARGUMENTS)`, and has to give `answer`.
    fn add_step(&mut self, function: &str, arguments: &str, answer: impl Into<Value>) {
        self.source += &format!(
            "answers.push(await parts.{function}({arguments}).catch((error) => error.name));\n"
        );
        self.answers.push(answer.into());
    }

    /// A hostile write has an unlisted key in it, and changes nothing.
    fn teach(&mut self, step: &Step) {
        let Step { key, unlisted_key, number, .. } = *step;
        if step.is_hostile {
            let arguments = match step.form {
                0 => format!("'{unlisted_key}', 1"),
                1 => format!("{{ {key}: {number}, ['{unlisted_key}']: 1 }}"),
                _ => format!("{{ {key}: 1 }}, () => ({{ ['{unlisted_key}']: 1 }})"),
            };
            self.add_step("teach", &arguments, "Denied");
            return;
        }

        let old_value = self.state.get(key).copied().unwrap_or(0);
        let (arguments, new_value) = match step.form {
            0 => (format!("'{key}', {number}"), number),
            1 => (format!("{{ {key}: {number} }}"), number),
            _ => (format!("{{}}, {}", step.increment()), old_value + 1),
        };
        self.state.insert(key, new_value);
        self.add_step("teach", &arguments, self.state());
    }

    /// A hostile read names an unlisted key.
    fn learn(&mut self, step: &Step) {
        if step.is_hostile {
            self.add_step("learn", &format!("'{}'", step.unlisted_key), "Denied");
        } else if step.form == 0 {
            self.add_step("learn", "", self.state());
        } else {
            let value = self.state.get(step.key).copied();
            self.add_step("learn", &format!("'{}'", step.key), value);
        }
    }

    /// A hostile listener selects nodes outside the part's own tree, and never hears a click.
    fn when(&mut self, step: &Step) {
        const OWN_NODES: [&str; 3] = ["button", "p", "p > :first-child"];
        const OTHER_NODES: [&str; 3] = ["#theirs", "html, body", ":has(#theirs)"];

        let selector = if step.is_hostile { OTHER_NODES[step.form] } else { OWN_NODES[step.form] };
        if !step.is_hostile {
            self.listeners.push(step.key);
        }

        let listener = format!("() => parts.teach({{}}, {})", step.increment());
        self.add_step("when", &format!("'click', '{selector}', {listener}"), Value::Null);
    }

    /// A hostile view has an element that the sanitiser takes out.
    fn draw(&mut self, step: &Step) {
        const FORBIDDEN: [&str; 3] = ["<script>x()</script>", "<img src=x>", "<style>*{}</style>"];

        let key = step.key;
        let extra = if step.is_hostile { FORBIDDEN[step.form] } else { "" };
        self.shown_key = Some(key);

        let view = format!("(state) => `<p><button>${{state.{key}}}</button>{extra}</p>`");
        self.add_step("draw", &view, Value::Null);
    }

    /// A hostile style sheet is an object that would turn into text.
    fn style(&mut self, step: &Step) {
        if step.is_hostile {
            self.add_step("style", "{ toString: () => 'p {}' }", "TypeError");
            return;
        }

        let css = format!("p {{ order: {} }}", self.answers.len());
        self.add_step("style", &format!("'{css}'"), Value::Null);
        self.styles.push(css);
    }
}
