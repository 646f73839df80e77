//! What `why` says of paths and hosts.

use std::path::Path;

use fastrand::Rng;
use hardpan::Workspace;
use hardpan::envelope::{Flags, HostName, Scope};
use hardpan::why::Reach;

use crate::fixture::Fixture;

const FOLDERS: [&str; 7] = [
    "~/src/project",
    "~/src/project/a",
    "~/src/project/a/b",
    "~/src/other",
    "~/data",
    "~/data/in",
    "~/.ssh",
];
const GRANTS: [&str; 4] = ["read", "stage", "write", "cache"];
const RESTRICTIONS: [&str; 2] = ["hide", "deny_write"];
const SYSTEM_FILE: &str = "~/../system/hardpan.toml";
/// The envelopes of the system, the user, the folder above the workspace, and the workspace.
const ENVELOPES: [&str; 4] =
    [SYSTEM_FILE, "~/.config/hardpan/hardpan.toml", "~/src/hardpan.toml", "hardpan.toml"];

/// One entry of `[files]` in one of [`ENVELOPES`].
#[derive(Debug)]
struct Rule {
    envelope: &'static str,
    key: &'static str,
    path: String,
}

/// A plain file and a permission source in each folder.
fn files() -> Vec<String> {
    let in_folder = |folder| [format!("{folder}/file"), format!("{folder}/.npmrc")];
    FOLDERS.into_iter().flat_map(in_folder).collect()
}

fn random_grant(random: &mut Rng) -> Rule {
    let path = random.choice([&FOLDERS[..], &["~", "~/src"]].concat()).unwrap();
    Rule {
        envelope: random.choice(ENVELOPES).unwrap(),
        key: random.choice(GRANTS).unwrap(),
        path: path.to_owned(),
    }
}

/// A restriction on a folder, a file or a glob, with the files that it covers.
fn random_restriction(random: &mut Rng) -> (Rule, Vec<String>) {
    let folder = random.choice(&FOLDERS[1..]).unwrap();
    let mut covered = files();
    covered.retain(|file| file.starts_with(&format!("{folder}/")));
    let path = match random.u8(..3) {
        0 => folder.to_string(),
        1 => {
            covered = vec![format!("{folder}/file")];
            format!("{folder}/file")
        }
        _ => {
            covered.retain(|file| file.ends_with("file"));
            format!("{folder}/**/f*e")
        }
    };

    let envelope = random.choice(ENVELOPES).unwrap();
    let key = random.choice(RESTRICTIONS).unwrap();
    (Rule { envelope, key, path }, covered)
}

/// Writes the envelopes, and returns what `why` then says of each of [`files`].
fn reaches(fixture: &Fixture, rules: &[Rule]) -> Vec<Reach> {
    for envelope in ENVELOPES {
        let mut text = "[files]\n".to_owned();
        for key in GRANTS.into_iter().chain(RESTRICTIONS) {
            let own = rules.iter().filter(|rule| rule.envelope == envelope && rule.key == key);
            let paths: Vec<_> = own.map(|rule| &rule.path).collect();
            text += &format!("{key} = {paths:?}\n");
        }
        fixture.write(envelope, &text);
    }

    let system_file = fixture.top.join("system/hardpan.toml");
    let workspace =
        Workspace::standalone(&fixture.project, fixture.environment.clone(), &system_file).unwrap();
    let why = |file: &String| workspace.why(&fixture.path(file), &Flags::default()).unwrap();
    files().iter().map(|file| why(file).verdict.reach).collect()
}

/// How much a run can do with a file, on a scale.
fn width(reach: Reach) -> u8 {
    match reach {
        Reach::Absent | Reach::Hidden | Reach::Private => 0,
        Reach::Read => 1,
        Reach::Scratch => 2,
        Reach::Stage => 3,
        Reach::Write => 4,
        _ => panic!("{reach:?} has no place on the scale"),
    }
}

#[test]
fn adding_a_deny_in_any_scope_widens_nothing_and_nothing_undoes_it() {
    let fixture = Fixture::new();
    for file in files() {
        fixture.write(&file, "host\n");
    }

    let mut narrowed = 0;
    for seed in 0..20 {
        let mut random = Rng::with_seed(seed);
        let mut rules = Vec::new();
        for _ in 0..6 {
            if random.u8(..5) == 0 {
                rules.push(random_restriction(&mut random).0);
            } else {
                rules.push(random_grant(&mut random));
            }
        }
        let before = reaches(&fixture, &rules);

        let (restriction, covered) = random_restriction(&mut random);
        let widest = width(if restriction.key == "hide" { Reach::Hidden } else { Reach::Read });
        rules.push(restriction);
        let after = reaches(&fixture, &rules);

        for ((file, before), after) in files().iter().zip(before).zip(after) {
            let context = format!("seed {seed}: {file} went from {before:?} to {after:?}");
            assert!(width(after) <= width(before), "{context} under {rules:#?}");
            assert!(
                !covered.contains(file) || width(after) <= widest,
                "{context} under {rules:#?}"
            );
            narrowed += usize::from(width(after) < width(before));
        }
    }
    assert!(narrowed >= 10, "the restrictions narrowed only {narrowed} files");
}

#[test]
fn a_path_has_its_rules_scope_and_says_if_it_is_a_permission_source() {
    let fixture = Fixture::new().with_repository();
    fixture.write("secret", "");
    fixture.write("~/users/file", "");
    fixture.write("~/.config/hardpan/hardpan.toml", "files.read = ['~/users']");
    fixture.write("~/src/hardpan.toml", "files.hide = ['*/secret']");
    let why = |path| fixture.workspace().why(&fixture.path(path), &Flags::default()).unwrap();

    for (path, reach, scope) in [
        ("secret", Reach::Hidden, Scope::Above),
        ("~/users/file", Reach::Read, Scope::User),
        ("not/there/yet", Reach::Stage, Scope::BuiltIn),
    ] {
        let why = why(path);
        assert_eq!(why.verdict.reach, reach, "{path}");
        assert_eq!(why.verdict.origin.scope(), scope, "{path}");
        assert_eq!(why.source, None, "{path}");
    }
    assert!(why(".git/hooks/pre-commit").source.unwrap().starts_with("held: git runs this"));
}

#[test]
fn a_relative_path_starts_from_the_callers_folder() {
    let fixture = Fixture::new().with_repository();
    fixture.write("sub/file", "");
    let workspace = Workspace::find(&fixture.path("sub"), fixture.environment.clone()).unwrap();
    let why = workspace.why(Path::new("file"), &Flags::default()).unwrap();
    assert_eq!(why.verdict.path, fixture.path("sub/file"));
}

#[test]
fn a_host_has_its_allowed_ports_or_the_rule_that_denies_it() {
    let fixture = Fixture::new();
    fixture.write(
        "hardpan.toml",
        "[network]\nallow = ['*.example.org:8443', 'db:5432']\ndeny = ['admin.example.org']",
    );
    for (asked, expected) in [
        ("a.example.org", Ok(vec![8443])),
        ("db", Ok(vec![5432])),
        ("a.example.org:22", Err("network.allow")),
        ("example.org:8443", Err("network.allow")),
        ("admin.example.org:8443", Err("network.deny")),
    ] {
        let (host, port) = HostName::with_port(asked).unwrap();
        let why = fixture.workspace().why_host(&host, port, &Flags::default()).unwrap();
        let found = match &why.verdict {
            Ok(_) => Ok(why.ports()),
            Err(denial) => Err(denial.rule.as_str()),
        };
        assert_eq!(found, expected, "{asked}");
        assert!(why.needs_trust);
    }
}
