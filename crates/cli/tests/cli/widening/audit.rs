//! `audit`'s formats and exit codes. The library's tests check more of its findings.

use crate::fixture::{Fixture, each_user, ordinary};

/// The protection and the fix of the finding of this rule at this path.
fn finding(audit: &serde_json::Value, rule: &str, path: &str) -> (String, String) {
    let mut findings = audit["findings"].as_array().unwrap().iter();
    let found = findings.find(|found| {
        found["rule"] == rule && found["path"].as_str().unwrap_or_default().ends_with(path)
    });
    let found = found.unwrap_or_else(|| panic!("no {rule} at {path} in {audit:#}"));
    let text = |key: &str| found[key].as_str().unwrap_or_default().to_owned();
    (text("protection"), text("fix"))
}

#[test]
fn the_report_has_its_sections_and_the_json_has_each_findings_fix() {
    for fixture in each_user().map(Fixture::with_repository) {
        fixture.sh("touch src/.envrc");
        fixture.attempt("hardpan audit").expect(
            0,
            &[
                "Writable paths",
                "Tools",
                "The receipts, the kill switch and the envelope are excluded",
                "0 open",
            ],
        );
        let written = fixture.json("hardpan audit --json --write .");
        assert_eq!(
            finding(&written, "present-source", "src/.envrc"),
            ("detected only".into(), "[files] deny_write = [\"src/.envrc\"]".into())
        );
    }
}

#[test]
fn open_findings_fail_the_audit_and_their_fixes_close_them() {
    for fixture in each_user().map(Fixture::with_repository) {
        fixture.sh("mkdir ~/.aws; echo DB_PASSWORD=DUMMY | tee .env > .env.example
            printf '[files]\\nread = [\"~/.aws\"]\\ncache = [\"~/.claude\"]\\nhide = [\"numbers\"]\\n[env]\\npass = [\"*\"]' > hardpan.toml");
        let audit = fixture.attempt("MY_TOKEN=DUMMY hardpan audit --json").expect_json(1);
        assert_eq!(
            finding(&audit, "credential", ".env"),
            ("open".into(), "[files] hide = [\".env\"]".into())
        );
        assert!(
            audit["needs_trust"] == true
                && audit.to_string().contains("MY_TOKEN")
                && !audit.to_string().contains("DUMMY")
        );
        fixture.attempt("hardpan audit").expect(1, &["4 open"]);

        let sarif = fixture.attempt("hardpan audit --sarif").expect_json(1);
        let first = &sarif["runs"][0]["results"][0];
        assert_eq!([&sarif["version"], &first["level"]], ["2.1.0", "error"]);
        fixture.attempt("printf '[files]\\nread = [\"~/.aws\"]\\nhide = [\".env\", \"~/.aws\"]' > hardpan.toml; hardpan audit").expect(0, &["0 open"]);
    }
}

#[test]
fn a_socket_under_a_write_grant_is_open_where_landlock_is_too_old() {
    for fixture in each_user() {
        fixture.sh("python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind(\"server\")'");
        let audit = |version, flags| {
            fixture.json(&format!("strace -o /dev/null -e inject=landlock_create_ruleset:retval={version} hardpan audit --json {flags} || true"))
        };
        let protections = [audit(8, "--write ."), audit(9, "--write ."), audit(8, "")]
            .map(|audit| finding(&audit, "socket", "server").0);
        assert_eq!(protections, ["open", "prevented", "prevented"]);
    }
}

#[test]
fn the_envelopes_own_exclusions_are_named_and_none_is_listed_as_writable() {
    let fixture = ordinary();
    fixture.sh("mkdir control policy receipts; touch control/KILL real; ln -s real log.link");
    fixture.envelope(
        "[files]\ndeny_write = ['control', 'policy', '*.link']\nhide = ['receipts']\nhold = ['ci/*.yml']
        [calls]\nallowed_state_paths = ['f', 'control/KILL', 'receipts/new', 'log.link']\ndeny = ['drop_*']
        [tools.drop_all]\n[tools.keep]",
    );
    let text = fixture.attempt("hardpan audit").expect(
        0,
        &[
            "policy: denied: no run or call can change it (hardpan.toml:2",
            "receipts: hidden",
            "ci/*.yml: held",
            "drop_*: no tool of this name can be called (hardpan.toml:7",
        ],
    );
    assert_eq!(text.stdout.matches("is live once").count(), 1, "{}", text.stdout);

    let audit = fixture.json("hardpan audit --json");
    let list = |key: &str| audit[key].as_array().unwrap().iter();
    let live = list("writable").filter(|place| place["access"] == "write");
    assert_eq!(Vec::from_iter(live.map(|place| &place["path"])), ["f"]);
    assert_eq!(Vec::from_iter(list("tools").map(|tool| &tool["name"])), ["keep"]);
    assert_eq!(audit["denied_tools"][0]["name"], "drop_*");

    let policy = list("excluded").find(|entry| entry["path"] == "policy").unwrap();
    assert_eq!([&policy["key"], &policy["scope"]], ["deny_write", "workspace"]);
    assert!(policy["rule"].as_str().unwrap().ends_with("hardpan.toml:2"), "{policy}");
    assert_eq!(finding(&audit, "state-path", "control/KILL").0, "prevented");
}

#[test]
fn strict_fails_on_a_state_that_a_run_can_stage_until_it_is_reserved() {
    let fixture = ordinary();
    fixture.envelope("[calls]\nallowed_state_paths = ['s']");
    fixture.attempt("hardpan audit").expect(0, &["fix: [calls] reserved = true"]);
    fixture.attempt("hardpan audit --strict").expect(1, &["1 detected only"]);
    fixture.attempt("hardpan audit --strict --sarif").expect_json(1);

    fixture.envelope("[calls]\nallowed_state_paths = ['s']\nreserved = true");
    fixture.attempt("hardpan audit --strict").expect(0, &["s: reserved", "0 detected only"]);
}
