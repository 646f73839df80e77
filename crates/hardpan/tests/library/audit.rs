//! The findings of an audit.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;

use hardpan::audit::Protection::{self, DetectedOnly, Held, Open, Prevented};
use hardpan::audit::{Audit, Finding};
use hardpan::envelope::{Flags, Key};
use hardpan::protocol::sarif;

use crate::fixture::Fixture;

/// Checks what protects against the finding, and what would close it.
#[track_caller]
fn assert_finding(finding: &Finding, protection: Protection, fix: Option<&str>) {
    assert_eq!(finding.protection, protection, "{finding:#?}");
    assert_eq!(finding.fix.as_deref(), fix, "{finding:#?}");
}

/// The finding of this rule at this path, or at no path.
#[track_caller]
fn find<'a>(fixture: &Fixture, audit: &'a Audit, rule: &str, path: Option<&str>) -> &'a Finding {
    let path = path.map(|path| fixture.path(path));
    match audit.findings.iter().find(|finding| finding.rule == rule && finding.path == path) {
        Some(finding) => finding,
        None => panic!("no {rule} at {path:?} in {:#?}", audit.findings),
    }
}

fn count_open(audit: &Audit) -> usize {
    audit.findings.iter().filter(|finding| finding.protection == Open).count()
}

#[test]
fn each_source_is_marked_by_what_really_protects_it() {
    let fixture = Fixture::new().with_repository();
    fixture.write("src/.envrc", "");
    let mut flags = Flags::default();
    let staged = fixture.workspace().audit(&flags).unwrap();
    flags.files.push((Key::Write, ".".into()));
    let written = fixture.workspace().audit(&flags).unwrap();

    let deny_write = Some(r#"[files] deny_write = ["src/.envrc"]"#);
    let stage = Some(r#"[files] stage = ["."], in place of the grant at --write"#);
    for (rule, path, in_stage, under_write, fix) in [
        ("present-source", Some(".git/hooks"), Held, Prevented, None),
        ("present-source", Some("src/.envrc"), Held, DetectedOnly, deny_write),
        ("possible-source", Some("."), Held, DetectedOnly, stage),
        ("egress", None, Prevented, Prevented, None),
    ] {
        assert_finding(find(&fixture, &staged, rule, path), in_stage, None);
        assert_finding(find(&fixture, &written, rule, path), under_write, fix);
    }
}

#[test]
fn open_findings_come_with_fixes_that_close_them() {
    let mut fixture = Fixture::new().with_repository();
    fixture.write(".env", "DB_PASSWORD=DUMMY\n");
    fixture.write(".env.example", "DB_PASSWORD=DUMMY\n");
    fs::create_dir(fixture.path("~/.aws")).unwrap();
    fixture.write(
        "hardpan.toml",
        "[files]\nread = ['~/.aws']\ncache = ['~/.claude']\nhide = ['numbers']\n[env]\npass = ['*']",
    );

    let audit = fixture.workspace().audit(&Flags::default()).unwrap();
    let at = |rule, path| find(&fixture, &audit, rule, Some(path));
    assert_finding(at("credential", ".env"), Open, Some(r#"[files] hide = [".env"]"#));
    assert_finding(at("credential", "~/.aws"), Open, Some(r#"[files] hide = ["~/.aws"]"#));
    assert_eq!(at("hidden-but-tracked", "numbers").protection, Open);
    assert_eq!(at("cached-source", "~/.claude").protection, Open);
    assert_eq!(count_open(&audit), 4);
    assert!(audit.needs_trust);

    fixture.environment.push(("MY_TOKEN".into(), "DUMMY".into()));
    let audit = fixture.workspace().audit(&Flags::default()).unwrap();
    let json = serde_json::to_string(&audit).unwrap();
    assert!(json.contains("MY_TOKEN") && !json.contains("DUMMY"), "{json}");

    fixture.write("hardpan.toml", "[files]\nread = ['~/.aws']\nhide = ['.env', '~/.aws']");
    assert_eq!(count_open(&fixture.workspace().audit(&Flags::default()).unwrap()), 0);
}

#[test]
fn each_way_to_a_state_without_a_call_is_reported_with_what_protects_it() {
    let fixture = Fixture::new();
    for file in ["d/s", "d/inner/s", "~/apart/s", "out/other"] {
        fixture.write(file, "");
    }
    symlink("d", fixture.path("link")).unwrap();
    fs::hard_link(fixture.path("d/inner/s"), fixture.path("out/twin")).unwrap();

    for (state, files, is_reserved, expected) in [
        ("d/s", "", false, &[("d/s", DetectedOnly)][..]),
        ("d/new", "", false, &[("d/new", DetectedOnly)]),
        ("d/s", "", true, &[("d/s", Prevented)]),
        ("d/s", "write = ['d']", false, &[("d/s", Open)]),
        ("d", "write = ['.']\ndeny_write = ['out/twin']", true, &[("d", Prevented)]),
        ("d", "write = ['d/inner']", false, &[("d/inner", Open), ("d", DetectedOnly)]),
        ("d", "write = ['out']", false, &[("out/twin", Open), ("d", DetectedOnly)]),
        ("d", "write = ['out']", true, &[("d", Prevented)]),
        ("d/s", "cache = ['d']", false, &[("d/s", Open)]),
        ("link/s", "", false, &[("d/s", DetectedOnly), ("link", DetectedOnly)]),
        ("link/s", "", true, &[("d/s", Prevented)]),
        ("~/apart/s", "read = ['~/apart']", false, &[]),
        ("~/apart/s", "stage = ['~/apart']", false, &[("~/apart/s", DetectedOnly)]),
    ] {
        let text = format!(
            "[files]\n{files}\n[calls]\nallowed_state_paths = ['{state}']\nreserved = {is_reserved}"
        );
        fixture.write("hardpan.toml", &text);
        let audit = fixture.workspace().audit(&Flags::default()).unwrap();

        let ways = audit.findings.iter().filter(|finding| finding.rule == "unguarded-state");
        let found = ways.map(|finding| (finding.path.clone().unwrap(), finding.protection));
        let expected = expected.iter().map(|&(path, protection)| (fixture.path(path), protection));
        assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "{text}");
    }
}

#[test]
fn what_a_write_grant_takes_from_a_restriction_is_reported() {
    let fixture = Fixture::new();
    fixture.write("log/receipts", "");
    fs::hard_link(fixture.path("log/receipts"), fixture.path("twin")).unwrap();
    fixture.write("hardpan.toml", "[files]\ndeny_write = ['log', '*.policy']\nhold = ['KILL']");
    let mut flags = Flags::default();
    assert_eq!(fixture.workspace().audit(&flags).unwrap().weakest_protection(), Held);

    flags.files.push((Key::Write, ".".into()));
    let audit = fixture.workspace().audit(&flags).unwrap();
    let twin = find(&fixture, &audit, "hard-link", Some("twin"));
    assert_finding(twin, Open, Some(r#"[files] deny_write = ["twin"]"#));
    let weakened = audit.findings.iter().filter(|finding| finding.rule == "weakened-restriction");
    let paths = Vec::from_iter(weakened.map(|finding| finding.path.clone().unwrap()));
    assert_eq!(paths, [fixture.path("*.policy"), fixture.path("KILL")]);

    flags.files.push((Key::DenyWrite, "twin".into()));
    assert_eq!(count_open(&fixture.workspace().audit(&flags).unwrap()), 0);
}

/// The SARIF log of a project with findings in and outside it, whose envelope starts with `head`.
fn sarif_run(head: &str) -> sarif::Run {
    let fixture = Fixture::new().with_repository();
    fixture.write("a b/.env", "DB_PASSWORD=DUMMY\n");
    fixture.write("~/.aws/credentials", "");
    let rules = "[files]\nread = ['~/.aws']\n[network]\nallow = ['*', 'localhost:5432']\n\
                 [calls]\nallowed_state_paths = ['numbers']";
    fixture.write("hardpan.toml", &format!("{head}{rules}"));

    let audit = fixture.workspace().audit(&Flags::default()).unwrap();
    let mut log = sarif::Log::from(&audit);
    assert!(serde_json::to_value(&log).unwrap()["$schema"].is_string());
    log.runs.remove(0)
}

#[test]
fn each_sarif_result_has_a_described_rule_and_a_line_in_the_repository() {
    let run = sarif_run("");
    let mut errors = Vec::new();
    for result in &run.results {
        let rule = run.tool.driver.rules.iter().find(|rule| rule.id == result.rule_id).unwrap();
        for message in [&rule.short_description, &rule.full_description, &rule.help] {
            assert!((1..=1024).contains(&message.text.len()), "{rule:?}");
        }

        let location = &result.locations[0].physical_location;
        let uri = location.artifact_location.uri.as_str();
        assert!(["hardpan.toml", "a%20b/.env"].contains(&uri), "{result:?}");
        if result.level != "note" {
            errors.push(format!("{} {uri}:{}", result.rule_id, location.region.start_line));
        }
    }
    errors.sort();
    errors.dedup();
    let expected = [
        "credential a%20b/.env:1",
        "credential hardpan.toml:2",
        "egress hardpan.toml:4",
        "host-port hardpan.toml:4",
        "unguarded-state hardpan.toml:6",
    ];
    assert_eq!(errors, expected);
}

#[test]
fn sarif_fingerprints_are_distinct_and_survive_another_checkout_and_moved_lines() {
    let fingerprints = |run: &sarif::Run| -> BTreeSet<String> {
        let results = run.results.iter();
        results
            .map(|result| result.partial_fingerprints.primary_location_line_hash.clone())
            .collect()
    };
    let run = sarif_run("");
    assert_eq!(fingerprints(&run).len(), run.results.len());
    assert_eq!(fingerprints(&run), fingerprints(&sarif_run("# A new line.\n")));
}
