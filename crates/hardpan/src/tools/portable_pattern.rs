//! Writing a parameter's pattern so that every client reads it as hardpan does.
//!
//! hardpan's patterns are regex-lite's. A schema's are compiled as ECMA-262 with the `u` flag by an agent,
//! and often by RE2 or Rust's `regex` at its vendor, who refuses the whole request over one that fails.
//! Only what they all share is written here.

/// The most repeats that RE2 takes, with those of nested repetitions multiplied.
const MOST_REPEATS: u32 = 1000;
/// What `\s` stands for. In ECMA-262 it has Unicode's spaces too.
const SPACES: &str = r"\t\n\v\f\r ";
/// The characters that need a backslash outside a class, and inside one. ECMA-262 allows it before few others.
const SPECIAL: &str = r"\^$.*+?()[]{}|";
const SPECIAL_IN_CLASS: &str = r"\^[]-";
/// The POSIX classes, which ECMA-262 lacks.
const NAMED_CLASSES: [(&str, &str); 14] = [
    ("[:alnum:]", "0-9A-Za-z"),
    ("[:alpha:]", "A-Za-z"),
    ("[:ascii:]", r"\x00-\x7f"),
    ("[:blank:]", r"\t "),
    ("[:cntrl:]", r"\x00-\x1f\x7f"),
    ("[:digit:]", "0-9"),
    ("[:graph:]", r"\x21-\x7e"),
    ("[:lower:]", "a-z"),
    ("[:print:]", r"\x20-\x7e"),
    ("[:punct:]", r"\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e"),
    ("[:space:]", SPACES),
    ("[:upper:]", "A-Z"),
    ("[:word:]", r"\w"),
    ("[:xdigit:]", "0-9A-Fa-f"),
];

/// The portable pattern that matches the whole of the same texts as `written`, which regex-lite has
/// compiled. `None` if it uses something that not every dialect has, such as a flag.
pub(super) fn of(written: &str) -> Option<String> {
    let mut translator = Translator { rest: written, output: String::new() };
    translator.alternatives()?;
    translator.rest.is_empty().then(|| format!("^(?:{})$", translator.output))
}

/// Each method reads one construct and writes it out, or returns `None` if it is not portable.
struct Translator<'a> {
    rest: &'a str,
    output: String,
}

impl Translator<'_> {
    /// Reads `prefix`, if it comes next.
    fn take(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    /// Reads the first of `spellings` that comes next, if one does, and writes what stands for it.
    fn replace(&mut self, spellings: &[(&str, &str)]) -> bool {
        for (written, portable) in spellings {
            if self.take(written) {
                self.output.push_str(portable);
                return true;
            }
        }
        false
    }

    /// Reads up to the end of a group or of the pattern. Returns the most repeats of anything in it.
    fn alternatives(&mut self) -> Option<u32> {
        // What matches no character cannot be repeated, so a repetition after one is refused as a literal.
        let empty = [("|", "|"), ("^", "^"), ("$", "$"), (r"\A", "^"), (r"\z", "$")];
        let boundaries = [(r"\b", r"\b"), (r"\B", r"\B")];

        let mut most = 1;
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            if self.replace(&empty) || self.replace(&boundaries) {
                continue;
            }
            let repeats = self.atom()?.checked_mul(self.repetition()?)?;
            most = most.max(repeats);
        }
        (most <= MOST_REPEATS).then_some(most)
    }

    /// Returns the most repeats of anything in it.
    fn atom(&mut self) -> Option<u32> {
        if self.take("(") {
            return self.group();
        }

        let spaces = format!("[{SPACES}]");
        let others = format!("[^{SPACES}]");
        // ECMA-262's dot also leaves out `\r`.
        let classes = [(".", r"[^\n]"), (r"\s", &spaces), (r"\S", &others)];
        if self.take("[") {
            self.class()?;
        } else if self.rest.starts_with(['*', '+', '?', '{']) {
            return None;
        } else if !self.replace(&classes) && !self.shared_class() {
            let literal = self.literal()?;
            self.write_literal(literal, SPECIAL);
        }
        Some(1)
    }

    fn shared_class(&mut self) -> bool {
        self.replace(&[r"\d", r"\D", r"\w", r"\W"].map(|class| (class, class)))
    }

    /// Reads what follows a `(`.
    fn group(&mut self) -> Option<u32> {
        self.output.push('(');
        if self.take("?P<") || self.take("?<") {
            // The dialects spell a name differently, and nothing refers to it.
            self.rest = self.rest.split_once('>')?.1;
        } else if self.take("?") {
            self.rest = self.rest.strip_prefix(':')?;
            self.output.push_str("?:");
        }

        let repeats = self.alternatives()?;
        self.rest = self.rest.strip_prefix(')')?;
        self.output.push(')');
        Some(repeats)
    }

    /// Reads a repetition, if one comes next. Returns its largest count, or 1 if it has none.
    fn repetition(&mut self) -> Option<u32> {
        let mut most = 1;
        if self.take("{") {
            let (counts, rest) = self.rest.split_once('}')?;
            for count in counts.split_terminator(',') {
                most = most.max(count.parse().ok()?);
            }
            self.rest = rest;
            self.output.push_str(&format!("{{{counts}}}"));
        } else if !self.replace(&[("*", "*"), ("+", "+"), ("?", "?")]) {
            return Some(1);
        }
        // Being lazy changes nothing about whether the whole text matches.
        self.take("?");
        Some(most)
    }

    /// Reads what follows a `[`.
    fn class(&mut self) -> Option<()> {
        self.output.push('[');
        self.replace(&[("^", "^")]);
        // At the start these are literals, and begin no range.
        if !self.replace(&[("]", r"\]")]) {
            while self.replace(&[("-", r"\-")]) {}
        }

        while !self.replace(&[("]", "]"), ("-]", "-]")]) {
            if self.replace(&NAMED_CLASSES)
                || self.replace(&[(r"\s", SPACES)])
                || self.shared_class()
            {
                continue;
            }
            self.class_member()?;
            if !self.rest.starts_with("-]") && self.replace(&[("-", "-")]) {
                self.class_member()?;
            }
        }
        Some(())
    }

    fn class_member(&mut self) -> Option<()> {
        // This starts a negated POSIX class.
        if self.rest.starts_with('[') {
            return None;
        }
        let literal = self.literal()?;
        self.write_literal(literal, SPECIAL_IN_CLASS);
        Some(())
    }

    /// Reads one character, or an escape for one.
    fn literal(&mut self) -> Option<char> {
        let literal = match self.next_character()? {
            '\\' => self.escape()?,
            plain => plain,
        };
        // Without the `u` flag, ECMA-262 would take a later one for two.
        (literal <= '\u{ffff}').then_some(literal)
    }

    /// Reads what follows a backslash.
    fn escape(&mut self) -> Option<char> {
        match self.next_character()? {
            'a' => Some('\x07'),
            'f' => Some('\x0c'),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'v' => Some('\x0b'),
            'x' => self.code_point(2),
            'u' => self.code_point(4),
            'U' => self.code_point(8),
            // These are the start and the end of a word.
            '<' | '>' => None,
            other => (!other.is_alphanumeric()).then_some(other),
        }
    }

    /// Reads this many hexadecimal digits, or any number in braces.
    fn code_point(&mut self, length: usize) -> Option<char> {
        let (digits, rest) = match self.rest.strip_prefix('{') {
            Some(inside) => inside.split_once('}')?,
            None => self.rest.split_at_checked(length)?,
        };
        self.rest = rest;
        char::from_u32(u32::from_str_radix(digits, 16).ok()?)
    }

    fn next_character(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next()?;
        self.rest = characters.as_str();
        Some(next)
    }

    fn write_literal(&mut self, literal: char, special: &str) {
        // In a class, Rust's `regex` takes `&&` and `~~` for operators.
        let is_doubled = "&~".contains(literal) && self.output.ends_with(literal);
        if literal.is_ascii_control() || is_doubled {
            self.output.push_str(&format!(r"\x{:02x}", u32::from(literal)));
            return;
        }
        if special.contains(literal) {
            self.output.push('\\');
        }
        self.output.push(literal);
    }
}

#[cfg(test)]
mod tests {
    use regex_lite::Regex;

    use super::*;

    #[test]
    fn what_is_shared_stays_and_what_is_not_is_respelled_or_left_out() {
        for (written, portable) in [
            (r"[a-z0-9_-]{1,40}(\.\d+)?", r"[a-z0-9_-]{1,40}(\.\d+)?"),
            (r"\A(?P<n>[[:alpha:]]+?)\-\:\z", r"^([A-Za-z]+)-:$"),
            (r"[]\&\&]}\x{41}.", r"[\]&\x26]\}A[^\n]"),
        ] {
            assert_eq!(of(written), Some(format!("^(?:{portable})$")));
        }
        for written in ["(?i)a", r"\<a", r"\b{end}", "a**", "^*", "[[:^word:]]", "(a{40}){40}"] {
            assert_eq!(of(written), None, "{written}");
        }
    }

    #[test]
    fn a_translation_matches_the_same_texts() {
        let pieces =
            r"a b - ] [ [ ] ^ $ ( ) (?: | * + ? {2} {1,} } . \s \S \d \W \- \] \b & [:punct:]";
        let pieces: Vec<&str> = pieces.split(' ').collect();
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = |from: &[&str], most: usize| -> String {
            (0..random.usize(..=most)).map(|_| from[random.usize(..from.len())]).collect()
        };

        let mut matches = 0;
        for _ in 0..10_000 {
            let written = draw(&pieces, 6);
            let (Ok(_), Some(portable)) = (Regex::new(&written), of(&written)) else { continue };
            let before = Regex::new(&format!(r"\A(?:{written})\z")).unwrap();
            let after = Regex::new(&portable).unwrap();
            for _ in 0..20 {
                let text = draw(&["a", "b", "-", "]", "^", " ", "1", "\n", "_"], 2);
                assert_eq!(before.is_match(&text), after.is_match(&text), "{written} on {text:?}");
                matches += usize::from(before.is_match(&text));
            }
        }
        assert!(matches > 1000, "{matches}");
    }
}
