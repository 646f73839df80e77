//! Tests of the check of names, on whole, cut and damaged streams.

use std::net::Ipv4Addr;

use crate::dns;
use crate::fuzz::{self, inspect_in_chunks};

/// What a run sends, and whether it should be let through.
type Case = (Vec<u8>, bool);

/// `bytes` after their length, which takes `width` bytes.
fn with_length(width: usize, bytes: &[u8]) -> Vec<u8> {
    let length = bytes.len().to_be_bytes();
    [&length[length.len() - width..], bytes].concat()
}

/// A ClientHello with one extension for each of these server names, in records of at most
/// `record_size` bytes.
fn client_hello(names: &[&str], record_size: usize) -> Vec<u8> {
    // A padding extension comes first.
    let mut extensions = vec![0, 21];
    extensions.extend(with_length(2, &[0; 40]));
    for name in names {
        let entry = [vec![0], with_length(2, name.as_bytes())].concat();
        let list = with_length(2, &entry);
        extensions.extend([0, 0]);
        extensions.extend(with_length(2, &list));
    }

    let version_and_random = vec![3; 34];
    let session_id = with_length(1, &[]);
    let cipher_suites = with_length(2, &[0x13, 1]);
    let compression = with_length(1, &[0]);
    let extensions = with_length(2, &extensions);
    let body = [version_and_random, session_id, cipher_suites, compression, extensions].concat();
    let message = [vec![1], with_length(3, &body)].concat();

    let mut records = Vec::new();
    for content in message.chunks(record_size) {
        records.extend([22, 3, 1]);
        records.extend(with_length(2, content));
    }
    records
}

fn tls_cases() -> Vec<Case> {
    vec![
        (client_hello(&["allowed.example"], 999), true),
        (client_hello(&[], 999), true),
        (client_hello(&["other.example"], 999), false),
        (client_hello(&["other.example"], 1), false),
        (client_hello(&["allowed.example", "other.example"], 7), false),
        (client_hello(&["allowed.example\0.other.example"], 999), false),
    ]
}

fn plain_text_cases() -> Vec<Case> {
    let good = "GET / HTTP/1.1\r\nHost: Allowed.example:80\r\n\r\n";
    let bad = "GET / HTTP/1.1\r\nHost: other.example\r\n\r\n";
    let post = |headers: &str, body: &str| {
        format!("POST / HTTP/1.1\r\nHost: allowed.example\r\n{headers}\r\n\r\n{body}")
    };
    let cases = [
        (good.to_owned(), true),
        (bad.to_owned(), false),
        (format!("{good}\r\n{bad}"), false),
        (bad.replace("\r\n", "\n"), false),
        (good.replace("GET /", "GET http://other.example/"), false),
        (good.replace("GET /", "CONNECT other.example:443"), false),
        (post("Host: other.example", ""), false),
        (post("Host : other.example", ""), false),
        (post(&format!("Content-Length: {}", bad.len()), bad) + good, true),
        (post("Content-Length: 2", "ab") + bad, false),
        (
            post(
                "Transfer-Encoding: chunked",
                &format!("{:x}\r\n{bad}\r\n0\r\nA: b\r\n\r\n", bad.len()),
            ) + good,
            true,
        ),
        (post("Transfer-Encoding: chunked", "1\r\na\r\n0\r\n\r\n") + bad, false),
        (post("Transfer-Encoding: chunked\r\nContent-Length: 2", ""), false),
        (post("Transfer-Encoding: gzip, chunked", "1\r\na\r\n0\r\n\r\n") + good, true),
        (post("Transfer-Encoding: gzip, chunked", "1\r\na\r\n0\r\n\r\n") + bad, false),
        (post("Transfer-Encoding: chunked, gzip", ""), false),
        (post("Transfer-Encoding: chunked, chunked", ""), false),
        // These open messages of 790 bytes, whose length comes first.
        ("\u{16}\u{3}\0\0\0\0\0\0 more".to_owned(), true),
        ("\u{16}\u{3}\0\0\u{7}\0\0\0 more".to_owned(), true),
        ("\u{16}\u{3}\0\0\u{7}\u{1}\0\0\0 more".to_owned(), true),
        ("\u{16}\u{3}\0\0\u{7}\u{1}more".to_owned(), true),
        (post("Upgrade: websocket", "\u{1}\u{2}") + bad, true),
        (post("Upgrade: websocket", bad), false),
        (post(&format!("Cookie: {}", "a".repeat(70_000)), ""), false),
        (good.replace("GET /", &format!("GET /{}", "a".repeat(70_000))), false),
        (format!("SET key {}\r\n", "a".repeat(70_000)), true),
        ("SSH-2.0-OpenSSH_9.2\r\n".to_owned(), true),
        ("\u{16}\0\0\0 a length comes first".to_owned(), true),
    ];
    cases.into_iter().map(|(text, is_passed)| (text.into_bytes(), is_passed)).collect()
}

fn all_cases() -> Vec<Case> {
    [plain_text_cases(), tls_cases()].concat()
}

#[test]
fn another_name_is_refused_however_the_stream_is_cut() {
    for (stream, is_passed) in all_cases() {
        let shown = stream.escape_ascii().to_string();
        for size in [1, 2, 7, usize::MAX] {
            let verdict = inspect_in_chunks(&stream, size);
            assert_eq!(verdict.is_ok(), is_passed, "{shown:.200} in pieces of {size}");
        }
    }
}

#[test]
fn damaged_input_upsets_no_parser() {
    let header = b"\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00".as_slice();
    let query = [header, b"\x07allowed\x07example\x00\x00\x01\x00\x01"].concat();
    let address = Ipv4Addr::new(127, 128, 0, 1);
    let reply = dns::answer(&query, |_, _| Some(address)).unwrap();
    assert!(reply.ends_with(&address.octets()));

    let streams = all_cases().into_iter().map(|(stream, _)| stream);
    let mut seeds: Vec<_> = streams.filter(|stream| stream.len() < 999).collect();
    seeds.extend(vec![query; 8]);

    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..20_000 {
        let mut bytes = seeds[random.usize(..seeds.len())].clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            if random.bool() {
                bytes[at] = random.u8(..);
            } else {
                bytes.remove(at);
            }
        }
        fuzz::query(&bytes);
        fuzz::stream(&bytes);
    }
}
