//! Secrets and request rules, tried against a forge with a CA of its own, in the network tests' lab.

mod answers;
mod clients;
mod replace;
mod rules;
mod sources;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
    date_time_ymd,
};

use crate::fixture::{Ended, Fixture, peers, with_node};

/// The one token that the forge takes.
const VALUE: &str = "ghp_dummyDUMMYdummy0123456789dummyDUMMY0";
/// The forge is on the lab's loopback, so its address has to be allowed too.
const SECRET: &str = "[secrets.TOKEN]\nhosts = ['forge.test', 'forge.test:81', 'forge.test:444']
    [network]\nallow = ['127.0.0.11', '127.0.0.11:81', '127.0.0.11:444']\n";

/// A repository that has the secret `TOKEN`, for the forge.
fn project() -> Fixture {
    let fixture = with_node().with_repository();
    fixture.envelope(SECRET);
    write_certificates(&fixture);
    fixture.write("../../../token", VALUE);
    fixture
}

fn write_certificates(fixture: &Fixture) {
    let write = |name: &str, label: &str, der: &[u8]| {
        let encoded = BASE64_STANDARD.encode(der);
        let lines =
            Vec::from_iter(encoded.as_bytes().chunks(64).map(String::from_utf8_lossy)).join("\n");
        fixture.write(
            &format!("../../../{name}"),
            &format!("-----BEGIN {label}-----\n{lines}\n-----END {label}-----\n"),
        );
    };
    let [trusted, stranger] = ["The company's CA", "A stranger's CA"].map(|name| {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
    });
    write("ca.pem", "CERTIFICATE", trusted.der());

    let key = KeyPair::generate().unwrap();
    write("server.key", "PRIVATE KEY", &key.serialize_der());
    for (file, issuer, names, last_year) in [
        ("good.pem", &trusted, "forge.test api.github.com github.com", 3000),
        ("stranger.pem", &stranger, "forge.test", 3000),
        ("expired.pem", &trusted, "forge.test", 2000),
        ("misnamed.pem", &trusted, "other.test", 3000),
    ] {
        let mut params =
            CertificateParams::new(Vec::from_iter(names.split(' ').map(str::to_owned))).unwrap();
        params.not_after = date_time_ymd(last_year, 1, 1);
        write(file, "CERTIFICATE", params.signed_by(&key, issuer).unwrap().der());
    }
}

impl Fixture {
    /// Runs a script in the lab, with the forge up, its CA trusted, and its token in `$TOKEN`. Checks that
    /// the token is not printed or stored, and returns the requests that the forge has heard.
    ///
    /// In the script, `inside` runs its input in a run, and there `get` is curl with the token.
    #[must_use]
    #[track_caller]
    fn at_forge(&self, script: &str) -> (Ended, String) {
        let (ended, _visits) = self.in_lab(&format!(
            r#"rm -f $TOP/alive; mkfifo $TOP/alive; : > $TOP/heard
            {{ node {}/forge.js || : < $TOP/alive; }} >&2 & exec 9> $TOP/alive
            export TOKEN={VALUE} SSL_CERT_FILE=$TOP/ca.pem
            inside() {{ hardpan run "$@" -- sh -ec 'get() {{ curl -sS -H "Authorization: Bearer $TOKEN" "$@"; }}; '"$(cat)"; }}
            {script}"#,
            peers().display()
        ));
        let printed = format!("{}{}", ended.stdout, ended.stderr);
        assert!(!printed.contains(VALUE), "{printed}");
        self.sh(&format!("test ! -d ~/.local/state || fails grep -rl {VALUE} ~/.local/state"));
        (ended, self.read("../../../heard"))
    }
}

/// The lines of `heard` that have the real token, without their ports.
fn welcomed(heard: &str) -> Vec<&str> {
    let lines = heard.lines().filter(|line| line.ends_with(VALUE));
    lines.map(|line| line.split(" port=").next().unwrap()).collect()
}
