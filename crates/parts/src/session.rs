//! The host's side of one part. It goes in turns: the host gives an order, and answers calls until the
//! part is idle again.

use std::collections::VecDeque;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use scraper::Selector;
use serde_json::{Map, Value, json};

use crate::drawing::{self, Drawing};
use crate::link::Link;
use crate::protocol::{Order, Request};
use crate::{Event, Failure, Limit, Refusal};

/// A click can land on a drawing that has just been replaced.
const DRAWINGS_KEPT: usize = 16;
/// Before any of the part's code runs, on a busy machine.
const TIME_TO_START: Duration = Duration::from_secs(30);

/// What a part may do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scope {
    /// Its name.
    pub name: String,
    /// Whether the envelope has an entry for it. Without one it can only compute, log and return.
    pub is_listed: bool,
    /// The keys of its state.
    pub keys: Vec<String>,
    /// The tools that it may call.
    pub tools: Vec<String>,
    /// Its wall-clock limit.
    pub time: Duration,
    /// Its limit in bytes of memory.
    pub memory: u64,
    /// Its limit in calls to the host.
    pub calls: u64,
}

impl Scope {
    /// Of a part that has no entry.
    pub fn unlisted(name: &str) -> Self {
        let (keys, tools) = Default::default();
        Self {
            name: name.to_owned(),
            is_listed: false,
            keys,
            tools,
            time: Duration::from_secs(2),
            memory: 64 << 20,
            calls: 100_000,
        }
    }
}

/// Something that a part has just done.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Note<'a> {
    /// It logged this.
    Log(&'a str),
    /// It was denied this, for the first time.
    Denied(&'a Refusal),
    /// It sent this message.
    FromPart(&'a str),
    /// It is sent this message.
    ToPart(&'a str),
}

/// What a session needs from whoever runs it.
pub trait Host {
    /// Makes a guarded call, and counts it. The part can catch [`Failure::Denied`] and [`Failure::Thrown`].
    fn call(
        &mut self,
        tool: &str,
        params: Map<String, Value>,
        count: &mut u64,
    ) -> Result<Value, Failure>;
    /// Hears what the part does.
    fn note(&mut self, note: Note);
    /// Whether the part has to end now.
    fn is_halted(&mut self) -> bool;
}

/// Which element an event lands on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum EventTarget {
    /// The first with this selector, in the newest drawing.
    Selector(String),
    /// The one with this index, in document order, in the drawing with this number.
    Element {
        /// As [`Session::drawing`] gave it.
        drawing: u64,
        /// From 0.
        index: usize,
    },
}

/// What counts towards the limits, since they were last renewed.
#[derive(Default)]
pub(crate) struct Used {
    pub(crate) calls: u64,
    pub(crate) tool_calls: u64,
    pub(crate) output: usize,
}

/// One running part. After any failure its process has to be killed.
pub struct Session {
    /// All of its stored state. The caller loads and saves this around each turn.
    pub state: Map<String, Value>,
    /// What it has returned.
    pub result: Value,
    /// Its style sheets.
    pub styles: Vec<String>,
    /// Its different denials so far.
    pub denials: Vec<Refusal>,
    /// The line that its failure came from, if that is known.
    pub line: Option<u32>,
    /// The version of Landlock that confines it.
    pub landlock_abi: u8,
    pub(crate) scope: Scope,
    pub(crate) link: Link,
    pub(crate) used: Used,
    pub(crate) listeners: Vec<(String, Selector)>,
    /// What it has drawn in this turn, not yet sanitised.
    pub(crate) markup: Option<String>,
    /// Each with its number and how many listeners there were, the newest first.
    drawings: VecDeque<(u64, usize, Drawing)>,
    file: String,
    source: String,
    is_waiting: bool,
    timer: Option<Instant>,
}

/// Whether there is anything but comments and semicolons.
fn has_code(mut source: &str) -> bool {
    loop {
        source = source.trim_start_matches(|blank: char| blank.is_whitespace() || blank == ';');
        source = match source.get(..2) {
            Some("//") => source.split_once('\n').map_or("", |(_, rest)| rest),
            Some("/*") if let Some((_, rest)) = source[2..].split_once("*/") => rest,
            _ => return !source.is_empty(),
        };
    }
}

impl Session {
    /// Waits until the engine at the other end of `socket` is confined and ready.
    pub fn new(
        socket: UnixStream,
        scope: Scope,
        (file, source): (&str, &str),
        host: &mut dyn Host,
    ) -> Result<Self, Failure> {
        let source =
            source.strip_prefix("#!").map_or(source.to_owned(), |rest| format!("//{rest}"));
        has_code(&source).then_some(()).ok_or(Failure::Empty)?;
        let mut link = Link::new(socket, scope.time)?;
        link.deadline = Instant::now() + TIME_TO_START;
        let Ok(Request::Ready { floor }) = serde_json::from_str(&link.receive(host)?) else {
            return Err(Failure::Broken("the engine did not start".to_owned()));
        };
        let landlock_abi = floor.map_err(Failure::Broken)?;
        link.send(&json!([scope.memory, link.spins]).to_string(), host)?;
        link.receive(host)?;
        let (state, result, styles, denials, used, listeners, drawings) = Default::default();
        let (file, line, markup, timer) = (file.to_owned(), None, None, None);
        Ok(Self {
            state,
            result,
            styles,
            denials,
            line,
            landlock_abi,
            scope,
            link,
            used,
            listeners,
            markup,
            drawings,
            file,
            source,
            is_waiting: false,
            timer,
        })
    }

    /// Starts its limits on time, calls and output afresh.
    pub fn renew(&mut self) {
        (self.link.deadline, self.used) = (Instant::now() + self.scope.time, Used::default());
    }

    /// Gives it back time that it has lost through no doing of its own.
    pub fn extend(&mut self, time: Duration) {
        self.link.deadline += time;
    }

    /// The number of its newest drawing, and that drawing's sanitised HTML.
    pub fn drawing(&self) -> Option<(u64, &str)> {
        self.drawings.front().map(|(number, _, drawing)| (*number, drawing.html.as_str()))
    }

    /// The events that it listens for.
    pub fn events(&self) -> impl Iterator<Item = &str> {
        self.listeners.iter().map(|(event, _)| event.as_str())
    }

    /// When its next timer is due.
    pub fn timer(&self) -> Option<Instant> {
        self.timer
    }

    /// Whether its program, or a handler, has yet to finish.
    pub fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    /// Its first turn, which runs its program.
    pub fn start(&mut self, host: &mut dyn Host) -> Result<(), Failure> {
        let order = json!(Order::Start { source: &self.source, file: &self.file });
        self.turn(&order, host)
    }

    /// Waits for its next timer, within its time limit.
    pub fn wait_for_timer(&mut self, host: &mut dyn Host) -> Result<(), Failure> {
        self.link.sleep(self.timer.ok_or(Failure::Unsettled)?, host)
    }

    /// A turn for its next timer.
    pub fn tick(&mut self, host: &mut dyn Host) -> Result<(), Failure> {
        self.turn(&json!(Order::Tick), host)
    }

    /// A turn for the listeners that matched when the event landed, whatever the first of them redraws.
    pub fn dispatch(
        &mut self,
        event: &Event,
        aim: &EventTarget,
        host: &mut dyn Host,
    ) -> Result<(), Failure> {
        let landed = match aim {
            EventTarget::Selector(text) => {
                let selector = drawing::selector(text).map_err(Failure::Thrown)?;
                let newest = self.drawings.front().and_then(|(_, known, drawing)| {
                    Some((drawing.elements().find(|each| selector.matches(each))?, *known))
                });
                Some(newest.ok_or_else(|| Failure::NoTarget(text.clone()))?)
            }
            EventTarget::Element { drawing, index } => {
                let found = self.drawings.iter().find(|(number, ..)| number == drawing);
                found
                    .and_then(|(_, known, drawing)| Some((drawing.elements().nth(*index)?, *known)))
            }
        };
        let is_disabled = |each: scraper::ElementRef| each.attr("disabled").is_some();
        let Some((target, known)) = landed.filter(|(target, _)| !is_disabled(*target)) else {
            return Ok(());
        };
        let mut listeners = Vec::new();
        for (id, (_, selector)) in
            self.listeners[..known].iter().enumerate().filter(|(_, (kind, _))| *kind == event.kind)
        {
            listeners.extend(drawing::is_within(target, selector).then_some(id));
            (Instant::now() < self.link.deadline)
                .then_some(())
                .ok_or(Limit::Time(self.scope.time))?;
        }
        if listeners.is_empty() {
            Ok(())
        } else {
            self.turn(
                &json!(Order::Event { listeners, event: drawing::describe(event, target) }),
                host,
            )
        }
    }

    fn turn(&mut self, order: &Value, host: &mut dyn Host) -> Result<(), Failure> {
        self.link.send(&order.to_string(), host)?;
        loop {
            let request = serde_json::from_str(&self.link.receive(host)?);
            match request {
                Ok(Request::Idle { pending, timer }) => {
                    (self.is_waiting, self.timer) = (
                        pending > 0,
                        timer.map(|wait| Instant::now() + Duration::from_millis(wait.into())),
                    );
                    return Ok(self.take_drawing()?);
                }
                Ok(Request::Failed { message, stack, denial }) => {
                    return Err(self.failure(&message, &stack, denial));
                }
                Ok(request) => self
                    .answer(request, host)
                    .and_then(|answer| self.link.send(&answer.to_string(), host))?,
                Err(error) => {
                    return Err(Failure::Broken(format!(
                        "the part sent something that is not plain JSON: {error:.200}"
                    )));
                }
            }
        }
    }

    fn take_drawing(&mut self) -> Result<(), Limit> {
        if let Some(drawing) = self.markup.take().map(|markup| Drawing::new(&markup)).transpose()?
            && self.drawing().is_none_or(|(_, html)| html != drawing.html)
        {
            self.drawings.push_front((
                self.drawing().map_or(1, |(number, _)| number + 1),
                0,
                drawing,
            ));
            self.drawings.truncate(DRAWINGS_KEPT);
        }
        self.drawings
            .front_mut()
            .into_iter()
            .for_each(|(_, known, _)| *known = self.listeners.len());
        Ok(())
    }

    /// The part can say anything here, but can claim only a denial that it really had.
    fn failure(&mut self, message: &str, stack: &str, denial: Option<usize>) -> Failure {
        let marker = format!("{}:", self.file);
        let line = stack.lines().find_map(|frame| {
            frame.rsplit_once(&marker)?.1.split([':', ')']).next()?.parse::<u32>().ok()
        });
        self.line = line.map(|line| line.clamp(1, self.source.lines().count().max(1) as u32));
        let text = self
            .line
            .and_then(|line| self.source.lines().nth(line as usize - 1))
            .unwrap_or_default()
            .trim_start();
        match message {
            _ if let Some(refusal) = denial.and_then(|index| self.denials.get(index)) => {
                Failure::Denied(refusal.clone())
            }
            "InternalError: interrupted" => Limit::Time(self.scope.time).into(),
            // With no memory left for an error, the engine throws null.
            "InternalError: out of memory" | "null" => Limit::Memory(self.scope.memory).into(),
            "RangeError: Maximum call stack size exceeded" => Limit::Stack.into(),
            _ if message.contains("could not load module")
                || message.starts_with("SyntaxError")
                    && (text.starts_with("import") || text.starts_with("export")) =>
            {
                Failure::Thrown("a part has no modules, so it cannot import or export".to_owned())
            }
            _ => Failure::Thrown(message[..message.floor_char_boundary(2000)].to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};

    use super::*;

    struct Quiet;

    impl Host for Quiet {
        fn call(
            &mut self,
            tool: &str,
            _: Map<String, Value>,
            _: &mut u64,
        ) -> Result<Value, Failure> {
            panic!("{tool} was called")
        }
        fn note(&mut self, _: Note) {}
        fn is_halted(&mut self) -> bool {
            false
        }
    }

    /// As if the part had taken over its engine.
    #[test]
    fn a_forged_message_changes_no_state_and_gets_no_verdict_of_its_own() {
        let flood = "x".repeat(3 << 20);
        for (message, expected) in [
            (r#"{"do":"teach","object":{"own":2,"other":1},"replace":true}"#, "died"),
            (r#"{"do":"tool","name":"any","params":{}}"#, "died"),
            (r#"{"do":"failed","message":"Denied","stack":"","denial":7}"#, "Denied"),
            (r#"{"do":"ready","floor":{"Ok":9}}"#, "out of turn"),
            (r#"{"do":"idle","pending":0,"timer":1e300}"#, "not plain JSON"),
            (&"[".repeat(10_000), "not plain JSON"),
            (&flood, "output limit"),
        ] {
            let ((ours, mut theirs), message) = (UnixStream::pair().unwrap(), message.to_owned());
            std::thread::spawn(move || {
                let mut orders = BufReader::new(theirs.try_clone().unwrap()).lines();
                for line in
                    [r#"{"do":"ready","floor":{"Ok":9}}"#, r#"{"do":"idle","pending":0}"#, &message]
                {
                    let _ = (theirs.write_all(format!("{line}\n").as_bytes()), orders.next());
                }
            });
            let scope = Scope {
                is_listed: true,
                keys: vec!["own".to_owned()],
                time: TIME_TO_START,
                ..Scope::unlisted("p")
            };
            let mut session = Session::new(ours, scope, ("p.js", "1"), &mut Quiet).unwrap();
            let failure = session.start(&mut Quiet).unwrap_err();
            assert!(
                failure.to_string().contains(expected) && !matches!(failure, Failure::Denied(_)),
                "{failure}"
            );
            assert!(session.state.is_empty());
        }
    }
}
