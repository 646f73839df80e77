//! The relay chooses and uses a proxy as curl would, and behaves like the network in other ways too.

use crate::fixture::{Fixture, ordinary};

fn behind_a_proxy() -> Fixture {
    let fixture = ordinary();
    fixture.envelope("[network]\nallow = ['far.test', 'far.test:8080', 'silent.test', 'api.test:7000', '127.0.0.9:7000', 'api.test', '127.0.0.9']");
    fixture
}

fn proxied(visits: &str) -> Vec<&str> {
    visits.lines().filter(|line| line.starts_with("proxy")).collect()
}

#[test]
fn plain_http_goes_to_its_own_proxy_as_requests_on_any_port() {
    let (ended, visits) = behind_a_proxy().in_lab(
        "export http_proxy=me:dummy-pass@127.0.0.1 https_proxy=127.0.0.1:9
        hardpan run curl -sS http://far.test/page http://far.test:8080/page; hardpan run curl -sS -X TRACE http://far.test",
    );
    ended.expect(0, &["forwarded\nforwarded\n", "TRACE is not passed on"]);
    assert_eq!(
        proxied(&visits),
        [
            "proxy http://far.test/page me:dummy-pass",
            "proxy http://far.test:8080/page me:dummy-pass"
        ]
    );
}

#[test]
fn each_kind_of_proxy_that_curl_takes_carries_tls_and_a_secret() {
    let (ended, visits) = behind_a_proxy().in_lab(
        "export SSL_CERT_FILE=$PWD/cert.pem TOKEN=dummy-value; get='curl -sS https://api.test/page'
        for url in https://me:dummy-pass@other.test:3129 socks4://me@127.0.0.1 socks4a://me@127.0.0.1; do
            https_proxy=$url hardpan run $get; https_proxy=$url hardpan run --secret TOKEN@api.test $get
        done
        SSL_CERT_FILE= https_proxy=https://me:dummy-pass@other.test:3129 fails hardpan run $get",
    );
    assert_eq!(
        ended.expect(0, &["the proxy other.test:3129: invalid peer certificate"]).stdout,
        "served\n".repeat(6)
    );
    let mut proxied = proxied(&visits);
    proxied.dedup();
    assert_eq!(
        proxied,
        ["proxy api.test me:dummy-pass", "proxy 127.0.0.9 me", "proxy api.test me"]
    );
}

#[test]
fn another_protocol_goes_direct_where_the_proxy_refuses_its_port() {
    let (ended, visits) = behind_a_proxy().in_lab(
        "export https_proxy=me:dummy-pass@127.0.0.1; hardpan run python3 raw.py api.test
        https_proxy=me:refused@127.0.0.1 fails hardpan run curl -sSk https://api.test/page",
    );
    ended.expect(0, &["banner", "it answered 403"]);
    assert_eq!(proxied(&visits), ["proxy api.test me:dummy-pass", "proxy api.test me:refused"]);
    assert!(!visits.contains("web"), "the web does not go around its proxy: {visits}");
}

#[test]
fn a_local_resolver_that_never_answers_does_not_hold_a_connection_up() {
    // The resolver would be waited for until the run's time is up.
    let (ended, visits) = behind_a_proxy().in_lab(
        "echo options timeout:30 attempts:5 >> $TOP/resolv.conf
        https_proxy=me:dummy-pass@127.0.0.1 hardpan run --timeout 60 curl -sSk https://silent.test/page",
    );
    ended.expect(0, &["served"]);
    assert!(visits.contains("lookup silent"), "{visits}");
}

#[test]
fn the_connection_outside_has_keepalive() {
    // In this file, port 7000 is 1B58, and a connection whose keepalive timer is running has 02.
    let (ended, _) = behind_a_proxy().in_lab(
        "mkfifo $TOP/hold; hardpan run python3 raw.py api.test < $TOP/hold | { exec 9> $TOP/hold; read banner; cat /proc/net/tcp; }",
    );
    let table = ended.expect(0, &[]).stdout;
    let mut rows = table.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    assert!(rows.any(|row| row[2].ends_with(":1B58") && row[5].starts_with("02:")), "{table}");
}
