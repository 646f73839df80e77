//! What comes back from a secret's host: all of it, as it comes, and with the stand-in for the value.

use std::collections::BTreeSet;

use super::{VALUE, project, welcomed};
use crate::fixture::peers;

#[test]
fn a_stream_is_not_held_back_and_a_large_upload_arrives_whole() {
    let fixture = project();
    let hash = fixture.sh("head -c 5000000 /dev/urandom | tee noise | sha256sum | cut -c-64");
    let (ended, _) = fixture.at_forge(
        "inside --rm <<'END'\nfor version in --http1.1 --http2; do
            get $version -N -m 60 https://forge.test/stream | { read first; get https://forge.test/release; grep -c \"data: $TOKEN\"; }
            get $version -T noise https://forge.test/upload; get $version -T - https://forge.test/upload < noise
        done\nEND",
    );
    assert_eq!(ended.expect(0, &[]).stdout, format!("1\n{hash}{hash}").repeat(2));
}

#[test]
fn requests_share_a_connection_and_the_use_of_a_secret_has_one_receipt() {
    let fixture = project();
    let (ended, heard) = fixture
        .at_forge("echo 'get --http1.1 https://forge.test/[1-3]' | inside --report ../report");
    ended.expect(0, &[]);
    let ports = BTreeSet::from_iter(heard.lines().map(|line| line.split(' ').nth(3)));
    assert_eq!((welcomed(&heard).len(), ports.len()), (3, 1), "{heard}");

    let connections = &fixture.json("cat ../report")["connections"];
    assert!(connections[0]["received"].as_u64().unwrap() > 0, "{connections}");
    assert_eq!((&connections[1]["secret"], &connections[1]["count"]), (&"TOKEN".into(), &3.into()));
    let receipts = fixture.receipts();
    let uses = receipts.iter().filter(|receipt| receipt["asked"]["secret"] == "TOKEN");
    assert_eq!(Vec::from_iter(uses.map(|receipt| &receipt["rule"])), ["secrets.TOKEN"]);
}

#[test]
fn an_echo_is_scrubbed_wherever_it_is_or_else_refused() {
    let fixture = project();
    let script = "get -i --http1.1 -H 'TE: trailers' https://forge.test:444/trailer | sed s/$TOKEN/STAND-IN/
        for path in deflate transfer; do get --compressed https://forge.test:444/$path | grep -c $TOKEN; done
        get --compressed https://forge.test/brotli; fails curl -sS -H \"Authorization: $TOKEN\" https://forge.test:444/broken";
    let (ended, _) = fixture.at_forge(&format!("inside <<'END'\n{script}\nEND"));
    let ended = ended.expect(
        0,
        &[
            "200 Hello STAND-IN",
            "echo: STAND-IN",
            "\n1\n1\n",
            "the encoding `br`, which was not offered",
        ],
    );
    assert!(!ended.stdout.contains(&VALUE.to_lowercase()), "{}", ended.stdout);
}

#[test]
fn a_websocket_gets_the_value_and_does_not_bring_it_back() {
    let fixture = project();
    let peers = peers().display();
    fixture.write(
        "socket.cjs",
        &format!(
            "const WebSocket = require('{peers}/node_modules/ws'), token = process.env.TOKEN, long = 'g'.repeat(600000);
            const socket = new WebSocket('wss://forge.test:444', {{ headers: {{ authorization: token }} }});
            socket.once('message', (first) => {{
                socket.send(long);
                socket.once('message', (second) => (console.log(first == token, second == long), socket.close()));
            }});"
        ),
    );
    let (ended, heard) =
        fixture.at_forge(&format!("hardpan run --timeout 60 --read {peers} node socket.cjs"));
    assert_eq!(ended.expect(0, &[]).stdout, "true true\n");
    assert_eq!(heard, format!("WEBSOCKET {VALUE}\n"));
}

#[test]
fn an_answer_arrives_although_its_server_hangs_up_rudely_or_early() {
    let fixture = project();
    fixture.sh("head -c 20000000 /dev/zero > large");
    let (ended, _) = fixture.at_forge(
        "inside --rm <<'END'\nget https://forge.test:444/old
        put() { get -T large -o /dev/null -w '%{http_code} ' \"$@\"; }
        for try in 1 2 3; do put https://forge.test/full; put -H Expect: https://forge.test:444/full; done
        put -w '%{http_code} %{size_upload}' --expect100-timeout 60 https://forge.test:444/full\nEND",
    );
    assert_eq!(ended.expect(0, &[]).stdout, format!("old\n{}413 0", "413 ".repeat(6)));
}
