//! Loading an envelope, from a file or from memory.

use std::path::Path;

use hardpan::envelope::{Flags, Scope};
use hardpan::why::{Reach, Why};
use hardpan::{Error, ErrorKind};

use crate::fixture::Fixture;

/// Asking about a path loads the envelope and resolves its view, as a run does first.
fn why(fixture: &Fixture, path: &str, flags: &Flags) -> Result<Why, Error> {
    fixture.workspace().why(Path::new(path), flags)
}

#[test]
fn a_bad_envelope_is_refused_at_its_line() {
    let fixture = Fixture::new();
    for (text, number, parts) in [
        ("[files]\nhid = []", 2, &["unknown key `hid`", "did you mean `hide`?"][..]),
        ("\n[files]\nhide = \".env\"", 3, &["expected a list", "in brackets"]),
        ("[files", 1, &["this is not valid TOML"]),
        ("[files]\nread = [\n\"../missing\"]", 3, &["missing does not exist", "create it first"]),
        ("[files]\nhide = [\"$HOME/x\"]", 2, &["is not expanded"]),
        ("[limits]\ntime = \"soon\"", 2, &["`soon` is not a duration"]),
    ] {
        fixture.write("hardpan.toml", text);
        let error = why(&fixture, "file", &Flags::default()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Refused, "{error:#?}");

        let line = error.line().unwrap();
        assert_eq!(line.file, fixture.path("hardpan.toml"));
        assert_eq!(line.number, number, "{error:#?}");
        assert_eq!(Some(line.text.as_str()), text.lines().nth(number - 1));

        assert_ne!(error.hint(), "");
        let said = format!("{error}\n{}", error.hint());
        for part in parts {
            assert!(said.contains(part), "no {part:?} in {said}");
        }
    }
}

#[test]
fn an_envelope_in_memory_replaces_the_workspaces_grants_and_keeps_its_restrictions() {
    let fixture = Fixture::new();
    for path in ["../by-file/a", "../by-text/a", "secret"] {
        fixture.write(path, "");
    }
    fixture.write("hardpan.toml", "[files]\nread = ['../by-file']\nhide = ['secret']");
    let by_file = why(&fixture, "../by-file/a", &Flags::default()).unwrap();
    assert_eq!(by_file.verdict.reach, Reach::Read);
    assert!(by_file.needs_trust);

    let mut flags = Flags::default();
    flags.envelope_text = Some("files.read = ['../by-text']".to_owned());
    let by_text = why(&fixture, "../by-text/a", &flags).unwrap();
    assert_eq!(by_text.verdict.reach, Reach::Read);
    assert_eq!(by_text.verdict.origin.scope(), Scope::Named);
    assert!(!by_text.needs_trust);
    assert_eq!(why(&fixture, "../by-file/a", &flags).unwrap().verdict.reach, Reach::Absent);
    assert_eq!(why(&fixture, "secret", &flags).unwrap().verdict.reach, Reach::Hidden);
}
