//! Real clients reach an allowed host with no proxy settings, and no other.

use serde_json::json;

use super::API;
use crate::fixture::{each_user, ordinary, peers, with_node};

#[test]
fn each_client_reaches_the_allowed_server_and_not_the_second() {
    let fixture = with_node().with_repository();
    fixture.envelope(API);
    fixture.write(
        "Get.java",
        "class Get { public static void main(String[] url) throws Exception {
        java.net.URI.create(url[0]).toURL().openStream().transferTo(System.out); } }",
    );
    fixture.in_lab("git clone -q --bare . $TOP/site/repository; git -C $TOP/site/repository update-server-info
        keytool -importcert -noprompt -file cert.pem -keystore trusted -storepass dummy-pass").0.expect(0, &[]);
    for (client, answer) in [
        ("curl -sS --cacert cert.pem https://HOST/page", "served"),
        ("curl -sS4 http://HOST/page", "served"),
        ("git -c http.sslCAInfo=cert.pem ls-remote https://HOST/repository", "refs/heads/main"),
        (
            "env NODE_EXTRA_CA_CERTS=cert.pem node -e 'fetch(\"https://HOST/page\").then(r => r.text()).then(console.log)'",
            "served",
        ),
        (
            "env SSL_CERT_FILE=cert.pem python3 -c 'import urllib.request as u; print(u.urlopen(\"https://HOST/page\").read())'",
            "served",
        ),
        (
            "java -Djavax.net.ssl.trustStore=trusted -Djavax.net.ssl.trustStorePassword=dummy-pass Get.java https://HOST/page",
            "served",
        ),
        ("python3 raw.py HOST", "banner"),
    ] {
        let [allowed, second] = ["api.test", "other.test"].map(|host| client.replace("HOST", host));
        let (ended, visits) =
            fixture.in_lab(&format!("hardpan run --rm {allowed}; fails hardpan run --rm {second}"));
        ended.expect(
            0,
            &[
                answer,
                "other.test is not an allowed host; to allow it, add `--allow-host other.test`",
            ],
        );
        assert!(
            visits.contains("127.0.0.9") && !visits.contains("127.0.0.10"),
            "{client}: {visits}"
        );
        assert!(fixture.in_lab(&second).1.contains("127.0.0.10"), "without hardpan: {second}");
    }
    assert_eq!(fixture.run("env | grep -i proxy || :"), "");
}

#[test]
fn half_close_long_streams_and_a_last_word_before_exit_all_arrive() {
    for fixture in each_user() {
        fixture.envelope(API);
        let hash = fixture.sh("head -c 20000000 /dev/urandom | tee noise | sha256sum");
        let download = "import socket; print(len(socket.create_connection(('api.test', 7001)).makefile('rb').read()))";
        let last_word = "import socket; s = socket.create_connection(('127.0.0.9', 7000)); s.recv(99); s.sendall(open('noise', 'rb').read())";
        let (ended, visits) = fixture.in_lab(&format!(
            "hardpan run python3 raw.py api.test < noise; hardpan run python3 -c \"{download}\"; hardpan run python3 -c \"{last_word}\"
            for try in $(seq 500); do test $(grep -c closed $TOP/visits) = 2 || sleep 0.01; done"
        ));
        assert_eq!(ended.expect(0, &[]).stdout, format!("banner\n{}\n{}\n", &hash[..64], 40 << 20));
        assert_eq!(visits.matches(&hash[..64]).count(), 2, "{visits}");
    }
}

#[test]
fn a_websocket_echoes_through_the_relay() {
    let fixture = with_node();
    let peers = peers().display();
    let script = format!(
        "node {peers}/websocket.js serve | {{ read ready
        hardpan run --read {peers} --allow-host api.test:7002 --allow-host 127.0.0.9:7002 node {peers}/websocket.js ws://api.test:7002; }}"
    );
    fixture.in_lab(&script).0.expect(0, &["20 echoes"]);
}

#[test]
fn connections_and_denials_have_receipts_with_repeats_folded() {
    let fixture = ordinary();
    fixture.envelope(API);
    let script =
        "for n in 1 2 3; do curl -s http://api.test/page; curl -s http://other.test || :; done";
    fixture
        .in_lab(&format!("hardpan run --report ../report sh -c '{script}'"))
        .0
        .expect(0, &["denied 1 host"]);
    let receipts = &fixture.receipts()[2..];
    let outline = receipts
        .iter()
        .map(|each| json!([each["kind"], each["verdict"], each["asked"]["host"], each["during"]]));
    assert_eq!(
        json!(Vec::from_iter(outline)),
        json!([
            ["run", "allowed", null, null],
            ["connect", "allowed", "api.test", 3],
            ["connect", "denied", "other.test", 3],
            ["run", null, null, null]
        ])
    );
    assert_eq!(receipts[3]["outcome"]["network"][0]["count"], 3);
    let report = fixture.json("cat ../report");
    assert_eq!(
        (&report["connections"][0]["port"], &report["denials"][0]["rule"]),
        (&json!(80), &json!("network.allow"))
    );
}

#[test]
fn the_users_proxy_is_used_and_its_password_stays_outside() {
    let fixture = ordinary();
    fixture.envelope(&API.replace("['api.test',", "['far.test', 'api.test',"));
    for scheme in ["http", "socks5h"] {
        let (ended, visits) = fixture.in_lab(&format!(
            "export HTTPS_PROXY={scheme}://me:dummy%2Dpass@127.0.0.1:3128 NO_PROXY=example.org,.api.test
            hardpan run sh -c 'curl -sS --cacert cert.pem https://far.test/page https://api.test/page; env; cat /proc/*/environ || :'
            cat ~/.local/state/hardpan/receipts/*"
        ));
        let stdout = ended.expect(0, &["served\nserved\n"]).stdout;
        assert!(!stdout.contains("dummy"), "{stdout}");
        assert_eq!(
            Vec::from_iter(visits.lines().filter(|line| line.starts_with("proxy"))),
            ["proxy far.test me:dummy-pass"]
        );
    }
    let refused = fixture
        .attempt("HTTPS_PROXY=ftp://me:dummy@proxy.example hardpan run true")
        .expect(125, &["HTTPS_PROXY is not"]);
    assert!(!refused.stderr.contains("dummy"));
}
