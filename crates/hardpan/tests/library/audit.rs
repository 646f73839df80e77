//! The findings of an audit.

use hardpan::audit::Protection::{self, DetectedOnly, Held, Open, Prevented};
use hardpan::audit::{Audit, Finding};
use hardpan::envelope::{Flags, Key};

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
    std::fs::create_dir(fixture.path("~/.aws")).unwrap();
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
