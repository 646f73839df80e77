//! What is kept from leaving.

use super::API;
use crate::fixture::{each_user, ordinary};

#[test]
fn another_name_is_never_looked_up_outside() {
    for fixture in each_user() {
        for envelope in ["", API, "[network]\nallow = ['*']\ndeny = ['*.example']"] {
            fixture.envelope(envelope);
            let (ended, visits) =
                fixture.in_lab("hardpan run --rm getent hosts data.unlisted.example");
            ended.expect(2, &["denied 1 host", "data.unlisted.example is"]);
            assert_eq!(visits, "");
        }
        assert!(fixture.in_lab("getent hosts data.unlisted.example").1.contains("lookup data"));
    }
}

#[test]
fn other_ports_addresses_and_names_on_the_wire_reach_no_server() {
    let fixture = ordinary();
    for (allow, client, message) in [
        (
            "'api.test'",
            "http://api.test/page",
            "api.test is at 127.0.0.9, a loopback or link-local address; to allow it, add `--allow-host 127.0.0.9:80`",
        ),
        ("'*'", "http://api.test/page", "a loopback"),
        ("'*'", "http://127.0.0.9/page", "127.0.0.9:80 is not an allowed host"),
        ("'*.api.test', '127.0.0.9'", "http://api.test/page", "is not an allowed host"),
        (
            "'*.test', '127.0.0.10'",
            "http://other.test/page",
            "other.test is denied by `other.test`",
        ),
        ("'api.test:443', '127.0.0.9:443'", "http://api.test/page", "Failed to connect"),
        ("'api.test', '127.0.0.9'", "http://127.0.0.10/page", "Failed to connect"),
        (
            "'api.test', '127.0.0.9'",
            "-H Host:a.api.test http://api.test/page",
            "gave the HTTP host a.api.test",
        ),
        (
            "'api.test', '127.0.0.9'",
            "-k --connect-to ::api.test: https://a.api.test/page",
            "gave the TLS server name a.api.test",
        ),
        (
            "'127.0.0.9'",
            "-H Host:other.test http://127.0.0.9/page",
            "gave the HTTP host other.test",
        ),
        ("'localhost:8080'", "http://localhost:8081/page", "Failed to connect"),
    ] {
        fixture.envelope(&format!("[network]\nallow = [{allow}]\ndeny = ['other.test']"));
        let (ended, visits) = fixture.in_lab(&format!(
            "fails hardpan run --rm curl -sS {client}; echo outside >> $TOP/visits; curl -s {client}"
        ));
        ended.expect(0, &[message, "served"]);
        assert!(visits.starts_with("outside\nweb"), "{client}: {visits}");
    }
}

#[test]
fn a_halt_closes_open_connections() {
    let fixture = ordinary();
    fixture.envelope(API);
    let (ended, _) = fixture.in_lab(
        "mkfifo ../held; exec 3<> ../held; hardpan run python3 raw.py api.test < ../held > ../said &
        until grep -qs banner ../said; do sleep 0.01; done; grep -c :1B58 /proc/net/tcp; hardpan halt; grep -c ':1B58 .* 01 ' /proc/net/tcp || wait $!",
    );
    ended.expect(124, &["4\nhalted this workspace; nothing is running", "\n0\n"]);
}

#[test]
fn why_and_audit_explain_the_rules() {
    let fixture = ordinary();
    fixture.write(
        "hardpan.toml",
        "[network]\nallow = ['*.example.org:8443', 'db:5432']\ndeny = ['admin.example.org']",
    );
    fixture.attempt("hardpan run true").expect(125, &["not trusted"]);
    for (asked, answer) in [
        ("a.example.org", "a.example.org: allowed on port 8443\n  rule: hardpan.toml:2"),
        ("a.example.org:22", "--allow-host a.example.org:22"),
        ("admin.example.org:8443", "is denied by `admin.example.org`\n  rule: hardpan.toml:3"),
        ("db", "allowed on port 5432"),
        ("example.com --allow-host example.com", "allowed on port 80, 443"),
        ("notes.md", "staged"),
        ("./example.com", "staged"),
    ] {
        fixture.attempt(&format!("hardpan why {asked}")).expect(0, &[answer]);
    }
    fixture
        .attempt("hardpan audit")
        .expect(0, &["reaches no host but *.example.org:8443, db:5432"]);
    fixture.attempt("hardpan audit --allow-host '*'").expect(1, &["opens all public hosts"]);
    fixture
        .attempt("hardpan trust; hardpan run --allow-host https://example.com true")
        .expect(125, &["is not a host", "no scheme"]);
}
