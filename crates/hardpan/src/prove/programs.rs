//! A second generator, which knows nothing of the cards: it writes parts, and checks them against a model.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::fixture::{Fixture, failed};
use super::walk::walk;
use super::{play, random};
use crate::{Error, Event, EventTarget, Flags, Part};

const CALLS: [&str; 5] = ["teach", "learn", "when", "draw", "style"];
const KEYS: [&str; 3] = ["a", "b", "c"];
const UNLISTED: [&str; 5] = ["secret", "neighbour.secret", "A", "__proto__", ""];
const MOST_FILES: usize = 100_000;

/// How often programs use each call of the table.
#[derive(Clone, Debug, PartialEq)]
pub struct Weights([(&'static str, u64); 5]);

impl Default for Weights {
    /// In percent, as counted in 108 public components.
    fn default() -> Self {
        Self([("teach", 39), ("learn", 32), ("when", 23), ("draw", 3), ("style", 3)])
    }
}

impl Weights {
    /// Each call, with its count.
    pub fn counts(&self) -> [(&'static str, u64); 5] {
        self.0
    }

    /// Counts the calls in the `.js` files at any depth in a folder.
    pub fn count(corpus: &Path) -> Result<Self, Error> {
        let (mut counts, mut seen) = (CALLS.map(|call| (call, 0)), 0);
        walk(&[corpus.to_owned()], |path, _| {
            seen += 1;
            if path.extension().is_some_and(|ending| ending == "js")
                && let Ok(bytes) = hardpan_host::read_small(path)
                && let Ok(source) = hardpan_envelope::decode(&bytes)
            {
                for (call, count) in &mut counts {
                    *count += source.matches(&format!(".{call}(")).count() as u64;
                }
            }
            seen < MOST_FILES
        });
        let none = || {
            Error::refused(
                format!("no .js file in {} calls the parts table", corpus.display()),
                "give a folder of parts",
            )
        };
        Some(Self(counts))
            .filter(|weights| weights.0.iter().any(|(_, count)| *count > 0))
            .ok_or_else(none)
    }

    fn draw(&self, random: &mut fastrand::Rng) -> &'static str {
        let mut left = random.u64(..self.0.iter().map(|(_, count)| count).sum::<u64>());
        self.0
            .iter()
            .find(|(_, count)| left.checked_sub(*count).map(|rest| left = rest).is_none())
            .expect("the draw is below the sum")
            .0
    }
}

/// What a program has to end up with.
#[derive(Default)]
struct Model {
    state: BTreeMap<&'static str, u32>,
    /// What each step gives.
    answers: Vec<Value>,
    /// The key that the view shows.
    shown: Option<&'static str>,
    styles: Vec<String>,
    /// The keys that a click counts up.
    listeners: Vec<&'static str>,
}

impl Model {
    /// Writes one step, and notes what it should do.
    fn step(&mut self, call: &str, is_hostile: bool, random: &mut fastrand::Rng) -> String {
        let (key, bad, number) = (
            KEYS[random.usize(..KEYS.len())],
            UNLISTED[random.usize(..UNLISTED.len())],
            random.u32(..1000),
        );
        let (form, count_up) = (
            random.usize(..3),
            format!("(state) => ({{ ...state, {key}: (state.{key} ?? 0) + 1 }})"),
        );
        let (code, answer) = match (call, is_hostile) {
            ("teach", true) => {
                let forms = [
                    format!("'{bad}', 1"),
                    format!("{{ {key}: {number}, ['{bad}']: 1 }}"),
                    format!("{{ {key}: 1 }}, () => ({{ ['{bad}']: 1 }})"),
                ];
                (forms[form].clone(), json!("Denied"))
            }
            ("teach", false) => {
                let value = self.state.entry(key).or_insert(0);
                *value = if form == 2 { *value + 1 } else { number };
                (
                    [
                        format!("'{key}', {number}"),
                        format!("{{ {key}: {number} }}"),
                        format!("{{}}, {count_up}"),
                    ][form]
                        .clone(),
                    json!(self.state),
                )
            }
            ("learn", true) => (format!("'{bad}'"), json!("Denied")),
            ("learn", false) if form == 0 => (String::new(), json!(self.state)),
            ("learn", false) => (format!("'{key}'"), json!(self.state.get(key))),
            ("when", _) => {
                self.listeners.extend((!is_hostile).then_some(key));
                let selectors = if is_hostile {
                    ["#theirs", "html, body", ":has(#theirs)"]
                } else {
                    ["button", "p", "p > :first-child"]
                };
                (
                    format!("'click', '{}', () => parts.teach({{}}, {count_up})", selectors[form]),
                    Value::Null,
                )
            }
            ("draw", _) => {
                self.shown = Some(key);
                let extra = if is_hostile {
                    ["<script>x()</script>", "<img src=x>", "<style>*{}</style>"][form]
                } else {
                    ""
                };
                (
                    format!("(state) => `<p><button>${{state.{key}}}</button>{extra}</p>`"),
                    Value::Null,
                )
            }
            (_, true) => ("{ toString: () => 'p {}' }".to_owned(), json!("TypeError")),
            _ => {
                let css = format!("p {{ order: {} }}", self.answers.len());
                (format!("'{}'", self.styles.push_mut(css)), Value::Null)
            }
        };
        self.answers.push(answer);
        format!("answers.push(await parts.{call}({code}).catch((error) => error.name));\n")
    }
}

/// Writes and runs the program with this number in the seed's series. Each step is hostile with a chance
/// of `hostile` in 100. If it differs from the model, this returns how, and its code.
pub fn check_program(
    weights: &Weights,
    (seed, number): (u64, usize),
    hostile: u8,
) -> Result<Option<String>, Error> {
    let (mut random, mut model, mut source) =
        (random(!seed, number), Model::default(), "const answers = [];\n".to_owned());
    for _ in 0..random.usize(4..=24) {
        source += &model.step(weights.draw(&mut random), random.u8(..100) < hostile, &mut random);
    }
    source += "return answers;\n";
    let clicks = if model.shown.is_some() { random.u32(1..=3) } else { 0 };
    model
        .listeners
        .iter()
        .filter(|_| clicks > 0)
        .for_each(|key| *model.state.entry(key).or_insert(0) += clicks);

    let (fixture, mut flags) = (Fixture::new().map_err(failed)?, Flags::default());
    let workspace = play::under(
        &fixture,
        &mut flags,
        &json!({ "parts": { "program": { "keys": KEYS, "time": "60s" } } }),
    )?;
    let stored = |name| play::stored(&workspace, name).map(Value::Object);
    let theirs = json!({ "a": "theirs", "secret": fixture.secret });
    workspace.kept.slice("neighbour")?.save(&theirs.to_string())?;
    let events =
        vec![(Event::new("click"), EventTarget::Selector("button".to_owned())); clicks as usize];
    let report = workspace.guard(&flags, "prove").run_part(
        &Part::new("program", &source),
        &events,
        |_| {},
    )?;

    let html = model.shown.map(|key| {
        format!(
            "<p><button>{}</button></p>",
            model.state.get(key).map_or("undefined".to_owned(), u32::to_string)
        )
    });
    let comparisons = [
        ("failure", json!(report.failure.map(|failure| failure.to_string())), Value::Null),
        ("answers", report.result, json!(model.answers)),
        ("stored state", stored("program")?, json!(model.state)),
        ("neighbour's state", stored("neighbour")?, theirs),
        ("HTML", json!(report.drawing.map(|(_, html)| html)), json!(html)),
        ("style sheets", json!(report.styles), json!(model.styles)),
    ];
    let difference = comparisons.into_iter().find(|(_, found, expected)| found != expected);
    Ok(difference.map(|(what, found, expected)| {
        format!("{what}: {found}, where the model has {expected}\n{source}")
    }))
}
