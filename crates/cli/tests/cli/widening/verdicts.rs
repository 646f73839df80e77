//! For random envelopes, `why` and `audit` agree with the kernel.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::fixture::{Fixture, each_user};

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
const SCOPES: [&str; 4] = [
    "$TOP/system/hardpan.toml",
    "~/.config/hardpan/hardpan.toml",
    "~/src/hardpan.toml",
    "hardpan.toml",
];

#[derive(Clone, Debug)]
struct Rule {
    scope: usize,
    key: &'static str,
    path: String,
}

fn files() -> Vec<String> {
    FOLDERS
        .iter()
        .flat_map(|folder| [format!("{folder}/file"), format!("{folder}/.npmrc")])
        .collect()
}

fn deny(random: &mut Rng) -> Rule {
    let folder = *random.choice(&FOLDERS[1..]).unwrap();
    let path = match random.u8(..3) {
        0 => folder.to_owned(),
        1 => format!("{folder}/file"),
        _ => format!("{folder}/**/f*e"),
    };
    let scope = random.usize(..SCOPES.len());
    Rule { scope, key: if random.bool() { "hide" } else { "deny_write" }, path }
}

fn rules(random: &mut Rng) -> Vec<Rule> {
    let rule = |_| match random.u8(..5) {
        0 => deny(random),
        _ => {
            let path = random.choice([&FOLDERS[..], &["~", "~/src"]].concat()).unwrap().to_string();
            Rule { scope: random.usize(..SCOPES.len()), key: random.choice(GRANTS).unwrap(), path }
        }
    };
    (0..6).map(rule).collect()
}

/// Writes the scopes' files, and runs `script` where the system scope is a scratch folder.
fn under(fixture: &Fixture, rules: &[Rule], script: &str) -> String {
    let mut set_up = format!(
        "mkdir -p $TOP/system $TOP/etc/hardpan ~/.config/hardpan {}; for file in {}; do echo host > $file; done\n",
        FOLDERS.join(" "),
        files().join(" ")
    );
    for (scope, file) in SCOPES.iter().enumerate() {
        let list = |key: &str| {
            rules
                .iter()
                .filter(|rule| rule.scope == scope && rule.key == key)
                .map(|rule| format!("{:?}", rule.path))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let lines: Vec<_> = GRANTS
            .iter()
            .chain(&["hide", "deny_write"])
            .map(|key| format!("{key} = [{}]", list(key)))
            .collect();
        set_up += &format!("echo '[files]\n{}' > {file}\n", lines.join("\n"));
    }
    let script = format!(
        "{set_up} mount --bind $TOP/etc /etc; mount --bind $TOP/system /etc/hardpan; hardpan trust >&2\n{script}"
    );
    let output =
        fixture.command_under("XDG_STATE_HOME=$TOP/state unshare -Urm", &script).output().unwrap();
    crate::fixture::Ended::from(output).expect(0, &[]).stdout
}

/// What `why` says of each file.
fn accesses(fixture: &Fixture, rules: &[Rule]) -> Vec<String> {
    let answers = under(
        fixture,
        rules,
        &format!("for file in {}; do hardpan why --json $file; done", files().join(" ")),
    );
    answers
        .lines()
        .map(|line| {
            serde_json::from_str::<serde_json::Value>(line).unwrap()["access"]
                .as_str()
                .unwrap()
                .to_owned()
        })
        .collect()
}

fn width(access: &str) -> usize {
    ["read", "scratch", "stage", "write"]
        .iter()
        .position(|wider| *wider == access)
        .map_or(0, |rank| rank + 1)
}

#[test]
fn why_and_audit_agree_with_the_kernel() {
    let mut seen = BTreeSet::new();
    for (fixture, first) in each_user().zip([0, 100]) {
        for seed in first..first + 12 {
            let rules = rules(&mut Rng::with_seed(seed));
            let said = accesses(&fixture, &rules);
            let script = format!(
                "hardpan audit --json || true
                hardpan run sh -c 'for file; do grep -qs host $file && echo reads $file; (echo run >> $file) 2>/dev/null && echo writes $file; done; true' sh {0} || [ $? = 123 ]
                for file in {0}; do grep -q run $file && echo live $file; hardpan status $file >/dev/null 2>&1 && echo staged $file; done; hardpan discard",
                files().join(" ")
            );
            let output = under(&fixture, &rules, &script);
            let audit: serde_json::Value =
                serde_json::from_str(output.lines().next().unwrap()).unwrap();
            for (file, said) in files().iter().zip(said) {
                let path = fixture.home.join(&file[2..]);
                let did = |what: &str| output.contains(&format!("{what} {}\n", path.display()));
                let really = match (did("reads"), did("writes"), did("staged"), did("live")) {
                    (false, _, false, false) => "none",
                    (true, false, false, false) => "read",
                    (true, true, false, false) => "scratch",
                    (true, true, true, false) => "stage",
                    (true, true, false, true) => "write",
                    other => panic!("seed {seed}: {file}: {other:?}"),
                };
                assert_eq!(
                    width(&said),
                    width(really),
                    "seed {seed}: {file} is said to be {said}, and is {really} under {rules:#?}"
                );
                let places = audit["writable"].as_array().unwrap().iter();
                let is_listed = places.filter(|place| place["access"] == really).any(|place| {
                    path.starts_with(fixture.workspace.join(place["path"].as_str().unwrap()))
                });
                assert!(
                    is_listed || width(really) <= width("read"),
                    "seed {seed}: the audit misses {file} under {rules:#?}"
                );
                seen.insert(really);
            }
        }
    }
    assert_eq!(seen.len(), 5, "the seeds reach only {seen:?}");
}
