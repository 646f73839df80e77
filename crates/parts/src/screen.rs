//! What a part shows and listens for, and finding the listeners that hear an event.
//!
//! No part's code runs in a browser. A front end reports which element an event landed on, and the host
//! matches the part's selectors here.

use std::collections::VecDeque;
use std::time::Instant;

use scraper::{ElementRef, Selector};
use serde_json::Map;

use crate::drawing::{Drawing, parse_selector};
use crate::event::{Event, EventTarget};
use crate::failure::{Failure, Limit};
use crate::messages::{HandlerEvent, HandlerTarget};

/// How many drawings are kept. A click can land on one that has just been replaced.
const FRAMES_KEPT: usize = 16;

/// A part's drawings, style sheets and listeners.
#[derive(Default)]
pub(crate) struct Screen {
    /// What the part has drawn in this turn, not yet sanitised.
    pub(crate) pending_markup: Option<String>,
    pub(crate) styles: Vec<String>,
    /// A listener's index is the number by which the part knows it.
    pub(crate) listeners: Vec<Listener>,
    /// The newest first.
    frames: VecDeque<Frame>,
}

/// A part's wish to hear one type of event on the elements that match a selector.
pub(crate) struct Listener {
    pub(crate) event: String,
    pub(crate) selector: Selector,
}

/// A drawing that was, or is, being shown.
struct Frame {
    /// Counted from 1.
    number: u64,
    drawing: Drawing,
    /// How many listeners there were while it was the newest. Later ones do not hear its events.
    listener_count: usize,
}

/// The element that an event has landed on.
pub(crate) struct Hit<'a> {
    element: ElementRef<'a>,
    /// The listeners that could hear it.
    listeners: &'a [Listener],
}

impl Screen {
    /// The number of the newest drawing, and its sanitised HTML.
    pub(crate) fn newest(&self) -> Option<(u64, &str)> {
        let frame = self.frames.front()?;
        Some((frame.number, &frame.drawing.html))
    }

    /// Shows what the part has drawn last in this turn, if that differs from what it shows.
    pub(crate) fn end_turn(&mut self) -> Result<(), Limit> {
        if let Some(markup) = self.pending_markup.take() {
            let drawing = Drawing::new(&markup)?;
            let newest = self.frames.front();
            if newest.is_none_or(|newest| newest.drawing.html != drawing.html) {
                let number = newest.map_or(1, |newest| newest.number + 1);
                self.frames.push_front(Frame { number, drawing, listener_count: 0 });
                self.frames.truncate(FRAMES_KEPT);
            }
        }

        if let Some(newest) = self.frames.front_mut() {
            newest.listener_count = self.listeners.len();
        }
        Ok(())
    }

    /// Finds the element that `target` means. Returns `None` if the event is to be dropped, because the
    /// element is disabled or no longer known. A selector that matches nothing is an error.
    pub(crate) fn locate(&self, target: &EventTarget) -> Result<Option<Hit<'_>>, Failure> {
        let hit = match target {
            EventTarget::Selector(text) => {
                let selector = parse_selector(text).map_err(Failure::Thrown)?;
                let hit = self.first_match(&selector);
                Some(hit.ok_or_else(|| Failure::NoTarget(text.clone()))?)
            }
            EventTarget::Element { drawing, index } => self.element_at(*drawing, *index),
        };
        Ok(hit.filter(|hit| hit.element.attr("disabled").is_none()))
    }

    fn first_match(&self, selector: &Selector) -> Option<Hit<'_>> {
        let frame = self.frames.front()?;
        let element = frame.drawing.elements().find(|element| selector.matches(element))?;
        Some(Hit { element, listeners: &self.listeners[..frame.listener_count] })
    }

    fn element_at(&self, drawing: u64, index: usize) -> Option<Hit<'_>> {
        let frame = self.frames.iter().find(|frame| frame.number == drawing)?;
        let element = frame.drawing.elements().nth(index)?;
        Some(Hit { element, listeners: &self.listeners[..frame.listener_count] })
    }
}

impl Hit<'_> {
    /// The numbers of the listeners that hear `event` here, or `None` if matching ran past `deadline`.
    pub(crate) fn hearers(&self, event: &Event, deadline: Instant) -> Option<Vec<usize>> {
        let mut hearers = Vec::new();
        for (number, listener) in self.listeners.iter().enumerate() {
            if listener.event != event.kind {
                continue;
            }
            if self.is_within(&listener.selector) {
                hearers.push(number);
            }
            // The selectors are the part's, so the time that they take is too.
            if Instant::now() >= deadline {
                return None;
            }
        }
        Some(hearers)
    }

    /// Whether the element, or one that it is in, matches the selector.
    fn is_within(&self, selector: &Selector) -> bool {
        let ancestors = self.element.ancestors().filter_map(ElementRef::wrap);
        // The parser adds an `html` root, which the part did not draw.
        let drawn_ancestors = ancestors.filter(|ancestor| ancestor.value().name() != "html");
        let mut candidates = std::iter::once(self.element).chain(drawn_ancestors);
        candidates.any(|element| selector.matches(&element))
    }

    /// What a handler is given for `event` on this element.
    pub(crate) fn handler_event(&self, event: &Event) -> HandlerEvent {
        let mut dataset = Map::new();
        for (name, value) in self.element.value().attrs() {
            if let Some(name) = name.strip_prefix("data-") {
                dataset.insert(camel_case(name), value.into());
            }
        }

        let value = event.value.as_deref().or(self.element.attr("value"));
        let target = HandlerTarget {
            tag: self.element.value().name().to_owned(),
            id: self.element.attr("id").unwrap_or_default().to_owned(),
            dataset,
            value: value.map(str::to_owned),
            checked: event.checked,
        };
        HandlerEvent { kind: event.kind.clone(), key: event.key.clone(), target }
    }
}

/// Turns `row-id` into `rowId`.
fn camel_case(name: &str) -> String {
    let mut camel = String::new();
    let mut follows_dash = false;
    for character in name.chars() {
        match character {
            '-' => {}
            _ if follows_dash => camel.push(character.to_ascii_uppercase()),
            _ => camel.push(character),
        }
        follows_dash = character == '-';
    }
    camel
}
