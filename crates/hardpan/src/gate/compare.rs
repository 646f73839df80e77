//! Says how two runs of a leg differ, for `same_as` and `--repeat`.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use regex_lite::Regex;
use serde_json::Value;

use crate::run::Report;
use crate::text::some_of;

const MOST_KEYS_NAMED: usize = 10;
const MOST_BYTES_QUOTED: usize = 100;
/// Removing all matches of a pattern can take the square of an output's length.
const LONGEST_SCRUB: Duration = Duration::from_secs(20);

/// Where two runs' ends or standard outputs differ, as the rest of a sentence "… differs in".
///
/// `scrub` has what may differ: keys if both outputs are JSON, and otherwise regular expressions.
pub(super) fn difference(one: &Report, other: &Report, scrub: &[String]) -> Option<String> {
    if one.end != other.end {
        let ending = |report: &Report| report.failure().unwrap_or_else(|| "succeeded".to_owned());
        return Some(format!("how it ended: one {}, and the other {}", ending(one), ending(other)));
    }
    if one.stdout.is_cut || other.stdout.is_cut {
        return Some("an output that is too long to compare".to_owned());
    }
    difference_in_output(&one.stdout.bytes, &other.stdout.bytes, scrub, LONGEST_SCRUB)
}

fn difference_in_output(
    one: &[u8],
    other: &[u8],
    scrub: &[String],
    time_limit: Duration,
) -> Option<String> {
    if one == other {
        return None;
    }

    if let Some(one) = as_json(one)
        && let Some(other) = as_json(other)
    {
        let mut keys = Vec::new();
        find_differing_keys(Some(&one), Some(&other), "", scrub, &mut keys);
        if keys.is_empty() {
            return None;
        }
        return Some(format!("the keys {}", some_of(MOST_KEYS_NAMED, keys.into_iter())));
    }

    let Some([one, other]) = scrub_in_time([as_text(one), as_text(other)], scrub, time_limit)
    else {
        return Some("outputs that the patterns of `scrub` take too long on".to_owned());
    };
    first_differing_line(&one, &other)
}

/// The output as JSON, if it is one or more objects or arrays. Several become an array of them.
fn as_json(output: &[u8]) -> Option<Value> {
    let mut values = Vec::new();
    for parsed in serde_json::Deserializer::from_slice(output).into_iter::<Value>() {
        match parsed {
            Ok(value @ (Value::Object(_) | Value::Array(_))) => values.push(value),
            // Such an output is compared as text.
            Ok(_) | Err(_) => return None,
        }
    }

    if values.len() > 1 { Some(Value::Array(values)) } else { values.pop() }
}

/// Adds to `keys` each place at or below `path` where two values differ, as in `a[0].b`. A value is
/// `None` where its side has no such key or index.
fn find_differing_keys(
    one: Option<&Value>,
    other: Option<&Value>,
    path: &str,
    scrub: &[String],
    keys: &mut Vec<String>,
) {
    match (one, other) {
        (Some(Value::Object(one)), Some(Value::Object(other))) => {
            let all_keys: BTreeSet<_> = one.keys().chain(other.keys()).collect();
            for key in all_keys.into_iter().filter(|key| !scrub.contains(key)) {
                let path = format!("{path}.{key}");
                find_differing_keys(one.get(key), other.get(key), &path, scrub, keys);
            }
        }
        (Some(Value::Array(one)), Some(Value::Array(other))) => {
            for index in 0..one.len().max(other.len()) {
                let path = format!("{path}[{index}]");
                find_differing_keys(one.get(index), other.get(index), &path, scrub, keys);
            }
        }
        _ if one == other => {}
        _ if path.is_empty() => keys.push(".".to_owned()),
        _ => keys.push(path.trim_start_matches('.').to_owned()),
    }
}

/// The output as text. Bytes that are not UTF-8 are escaped, so that they can still be told apart.
fn as_text(output: &[u8]) -> String {
    let mut text = String::new();
    for chunk in output.utf8_chunks() {
        text.push_str(chunk.valid());
        text.push_str(&chunk.invalid().escape_ascii().to_string());
    }
    text
}

/// The texts without what `scrub` matches, or `None` if that takes longer than `time_limit`.
fn scrub_in_time(
    texts: [String; 2],
    scrub: &[String],
    time_limit: Duration,
) -> Option<[String; 2]> {
    let (sender, receiver) = mpsc::channel();
    let scrub = scrub.to_vec();
    let deadline = Instant::now() + time_limit;

    // A search cannot be interrupted, so another thread does it. That thread ends at its first match
    // after the deadline, when nobody is left to receive its answer.
    std::thread::spawn(move || sender.send(remove_matches(texts, &scrub, deadline)));
    receiver.recv_timeout(time_limit).unwrap_or(None)
}

fn remove_matches(
    mut texts: [String; 2],
    scrub: &[String],
    deadline: Instant,
) -> Option<[String; 2]> {
    for entry in scrub {
        // An entry may be a JSON key that is no valid pattern, and is then taken as plain text. If
        // that fails too, leaving it out only scrubs less.
        let pattern = Regex::new(entry).or_else(|_| Regex::new(&regex_lite::escape(entry)));
        let Ok(pattern) = pattern else { continue };

        for text in &mut texts {
            let mut kept = String::new();
            for piece in pattern.split(text) {
                if Instant::now() > deadline {
                    return None;
                }
                kept.push_str(piece);
            }
            *text = kept;
        }
    }
    Some(texts)
}

fn first_differing_line(one: &str, other: &str) -> Option<String> {
    if one == other {
        return None;
    }

    let pairs = one.split('\n').zip(other.split('\n'));
    let equal_lines = pairs.take_while(|(one, other)| one == other).count();
    let quote = |text: &str| match text.split('\n').nth(equal_lines) {
        Some(line) => format!("{:?}", &line[..line.floor_char_boundary(MOST_BYTES_QUOTED)]),
        None => "nothing".to_owned(),
    };
    Some(format!("line {}: {} against {}", equal_lines + 1, quote(one), quote(other)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_scrubbed_at_any_depth_and_patterns_from_text() {
        let scrub = ["at".to_owned(), r"\d+ ms".to_owned(), "(".to_owned()];
        for (one, other, expected) in [
            (&br#"{"at":1,"a":[{"at":2,"b":1}]}"#[..], &br#"{"a":[{"b":1,"at":3}]}"#[..], None),
            (
                br#"{"a":[{"b":1},2],"c":null}"#,
                br#"{"a":[{"b":2}]}"#,
                Some("the keys a[0].b, a[1], c"),
            ),
            (b"{\"at\":1}\n{\"n\":1}", b"{\"at\":2}\n{\"n\":2}", Some("the keys [1].n")),
            (b"ok (in 12 ms\n", b"ok in 7 ms\n", None),
            (b"a\nb", b"a\nb\n", Some("line 3: nothing against \"\"")),
            (b"\xfe", b"\xff", Some(r#"line 1: "\\xfe" against "\\xff""#)),
        ] {
            assert_eq!(
                difference_in_output(one, other, &scrub, LONGEST_SCRUB).as_deref(),
                expected
            );
        }
    }

    #[test]
    fn a_pattern_that_would_take_hours_is_a_difference() {
        let long = "a".repeat(1 << 20);
        let long = long.as_bytes();
        let scrub = ["a.*b|a".to_owned()];
        let difference = difference_in_output(long, &long[1..], &scrub, Duration::from_millis(10));
        assert!(difference.unwrap().contains("take too long"));
    }
}
