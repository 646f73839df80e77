//! Replacing real values by their stand-ins in a stream, wherever that is cut.
//!
//! The end of a piece may be the start of a value, and has to wait for the next piece. But if only true
//! starts waited, a run could learn a value letter by letter, from how its own guesses come back. So
//! whatever follows a value's *public* start waits, for as long as it looks like a token.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use bytes::Bytes;
use memchr::memmem::Finder;

use super::stand_in::public_length;

/// One spelling of a value.
#[derive(Clone)]
struct Form {
    real: Finder<'static>,
    stand_in: Vec<u8>,
    /// How many bytes at its start a run may know.
    public: usize,
}

/// Every spelling that is looked for.
#[derive(Clone, Default)]
pub(crate) struct Forms {
    forms: Vec<Form>,
    /// The bytes in them that are not in every token's alphabet.
    symbols: Vec<u8>,
}

impl Forms {
    /// Adds the spellings in which servers send a value back: as it is, in a URL, in JSON and in base64.
    pub(crate) fn add(&mut self, value: &str, stand_in: &str) {
        let public = public_length(value);
        self.add_form(value.as_bytes(), stand_in.into(), public);
        self.add_form(&percent_encoded(value, value), percent_encoded(stand_in, value), public);
        self.add_form(&json_escaped(value), json_escaped(stand_in), public);
        // Base64 has three spellings of any text, by how many bytes come before it.
        for offset in 0..3 {
            let public = base64_digits(&value[..public], offset).len();
            self.add_form(&base64_digits(value, offset), base64_digits(stand_in, offset), public);
        }
    }

    fn add_form(&mut self, real: &[u8], stand_in: Vec<u8>, public: usize) {
        if self.forms.iter().any(|known| known.real.needle() == real) {
            return;
        }
        for &byte in real {
            if !self.is_in_tokens(byte) {
                self.symbols.push(byte);
            }
        }
        self.forms.push(Form { real: Finder::new(real).into_owned(), stand_in, public });
    }

    /// Whether scrubbing never changes a length. It can once a value has been fetched again.
    pub(crate) fn keep_lengths(&self) -> bool {
        self.forms.iter().all(|form| form.real.needle().len() == form.stand_in.len())
    }

    /// Scrubs a text that is whole.
    pub(crate) fn scrub(&self, text: &[u8]) -> Bytes {
        Scrubber::default().feed(self, Bytes::copy_from_slice(text), true)
    }

    /// Whether `text` has a value in any case of letters, as a header's name could.
    pub(crate) fn are_in_any_case(&self, text: &[u8]) -> bool {
        self.forms
            .iter()
            .map(|form| form.real.needle())
            .any(|real| text.windows(real.len()).any(|window| window.eq_ignore_ascii_case(real)))
    }

    /// Each occurrence in `text` with its start, in order. They may overlap.
    fn find_in(&self, text: &[u8]) -> Vec<(usize, &Form)> {
        let mut found = Vec::new();
        for form in &self.forms {
            found.extend(form.real.find_iter(text).map(|start| (start, form)));
        }
        found.sort_by_key(|(start, form)| (*start, std::cmp::Reverse(form.real.needle().len())));
        found
    }

    /// Where the first value could start that `text` ends in the middle of, and up to where `text` can
    /// be passed on all the same. Only the public starts of values decide these.
    fn unfinished_in(&self, text: &[u8]) -> (usize, usize) {
        let longest = self.forms.iter().map(|form| form.real.needle().len()).max().unwrap_or(0);
        let at_end = text.iter().rev().take(longest).take_while(|&&byte| self.is_in_tokens(byte));
        let token_start = text.len() - at_end.count();

        let mut first_start = text.len();
        let mut safe_end = text.len();
        for form in &self.forms {
            let real = form.real.needle();
            let earliest = token_start.max((text.len() + 1).saturating_sub(real.len()));
            let could_start = |&start: &usize| {
                text[start..].iter().zip(&real[..form.public]).all(|(byte, public)| byte == public)
            };
            if let Some(start) = (earliest..text.len()).find(could_start) {
                first_start = first_start.min(start);
                safe_end = safe_end.min(start + form.public);
            }
        }
        (first_start, safe_end)
    }

    fn is_in_tokens(&self, byte: u8) -> bool {
        byte.is_ascii_alphanumeric() || b"-_+/".contains(&byte) || self.symbols.contains(&byte)
    }
}

/// Scrubs one stream.
#[derive(Default)]
pub(crate) struct Scrubber {
    /// The end of the stream so far, from where a value could start.
    tail: Vec<u8>,
    /// How much of that has been passed on. A stand-in starts as its value does, so this need not wait.
    passed: usize,
}

impl Scrubber {
    /// Takes the next piece, and returns what can be passed on. After the last, nothing is left.
    pub(crate) fn feed(&mut self, forms: &Forms, piece: Bytes, is_last: bool) -> Bytes {
        let text =
            if self.tail.is_empty() { piece } else { [&self.tail[..], &piece].concat().into() };

        let mut scrubbed = Vec::new();
        let mut passed = self.passed;
        let mut searched = 0;
        for (start, form) in forms.find_in(&text) {
            if start < searched {
                continue;
            }
            scrubbed.extend(text.get(passed..start).unwrap_or_default());
            scrubbed.extend(form.stand_in.get(passed.saturating_sub(start)..).unwrap_or_default());
            searched = start + form.real.needle().len();
            passed = passed.max(searched);
        }

        let rest = &text[searched..];
        let (tail_start, safe_end) =
            if is_last { (rest.len(), rest.len()) } else { forms.unfinished_in(rest) };
        let safe_end = passed.max(searched + safe_end);
        self.tail = rest[tail_start..].to_vec();
        self.passed = safe_end - (searched + tail_start);

        if scrubbed.is_empty() {
            return text.slice(passed..safe_end);
        }
        scrubbed.extend(&text[passed..safe_end]);
        scrubbed.into()
    }
}

/// `text` as in a URL. It is encoded where `model` has to be, so that the two come out equally long.
fn percent_encoded(text: &str, model: &str) -> Vec<u8> {
    let is_unreserved = |byte: &u8| byte.is_ascii_alphanumeric() || b"-._~".contains(byte);
    let mut encoded = Vec::new();
    for (index, byte) in text.bytes().enumerate() {
        if model.as_bytes().get(index).is_none_or(is_unreserved) {
            encoded.push(byte);
        } else {
            encoded.extend(format!("%{byte:02X}").bytes());
        }
    }
    encoded
}

/// `text` in a JSON string, from a server that escapes slashes too.
fn json_escaped(text: &str) -> Vec<u8> {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('/', "\\/").into()
}

/// The base64 digits that depend on `text` alone, if `offset` other bytes come before it.
fn base64_digits(text: &str, offset: usize) -> Vec<u8> {
    let encoded = BASE64_STANDARD_NO_PAD.encode([&vec![0; offset], text.as_bytes()].concat());
    let digits = (8 * offset).div_ceil(6)..8 * (offset + text.len()) / 6;
    encoded[digits].into()
}

#[cfg(test)]
mod tests {
    use base64::prelude::BASE64_STANDARD;

    use super::*;
    use crate::fuzz::{STAND_IN, VALUE, forms};

    fn spellings(text: &str) -> String {
        let basic =
            ["a:", "ab:", "abc:"].map(|user| BASE64_STANDARD.encode(format!("{user}{text}")));
        let in_url = text.replace('/', "%2F").replace('+', "%2B");
        format!(
            "ghp_{text}{text} {} ?t={in_url} \"{}\" ghp_du",
            basic.join(" "),
            text.replace('/', "\\/")
        )
    }

    #[test]
    fn each_spelling_comes_out_as_the_stand_ins_however_the_stream_is_cut() {
        let forms = forms();
        let stream = spellings(VALUE);
        for size in 1..=stream.len() {
            let mut scrubber = Scrubber::default();
            let mut scrubbed = Vec::new();
            for piece in stream.as_bytes().chunks(size) {
                scrubbed.extend(scrubber.feed(&forms, Bytes::copy_from_slice(piece), false));
            }
            scrubbed.extend(scrubber.feed(&forms, Bytes::new(), true));
            assert_eq!(
                String::from_utf8(scrubbed).unwrap(),
                spellings(STAND_IN),
                "in pieces of {size}"
            );
        }
        assert!(forms.keep_lengths());
    }

    #[test]
    fn what_waits_tells_nothing_of_the_value() {
        let passed = |piece: &'static str| Scrubber::default().feed(&forms(), piece.into(), false);
        assert_eq!(passed("a ghp_dum"), "a ghp_");
        assert_eq!(passed("a ghp_xyz"), "a ghp_");
        for ordinary in ["data: one\n\n", "a word", "ends in gh", "ghp_dum\n"] {
            assert_eq!(passed(ordinary), ordinary);
        }
    }
}
