//! `requests` and `push`. The cards of the deck `requests` try the ways around them.

use super::{SECRET, project, welcomed};
use crate::fixture::ordinary;

#[test]
fn a_denial_is_a_403_that_names_its_rule_and_has_a_receipt() {
    let fixture = project();
    fixture.envelope(&format!("{SECRET}requests = ['GET forge.test/repos/app/**']"));
    let (ended, heard) = fixture.at_forge(
        "inside --report ../report <<'END'
        get -w '%{http_code}\\n' -X DELETE 'https://forge.test/repos/app?key=private' --next -sS -w '%{http_code}\\n' https://forge.test/other
        get --http1.1 --path-as-is https://forge.test/repos/x/../%61pp/issues > /dev/null
        head -c 3000000 /dev/zero | get --http1.1 -w '%{http_code}\\n' -H Expect: -T - https://forge.test/repos/app
        get -H 'X-HTTP-Method-Override: DELETE' https://forge.test/repos/app; get -X CONNECT --http1.1 https://forge.test/repos/app\nEND",
    );
    let ended = ended.expect(0, &[
        "DELETE /repos/app is not among the requests that forge.test may get\nrule: network.requests (",
        "hardpan.toml:5)\nnext: keep to `GET forge.test/repos/app/**`",
        "a header that overrides its method",
        "denied 5 requests",
    ]);
    assert_eq!(ended.stdout.matches("\n403\n").count(), 3, "{}", ended.stdout);
    assert_eq!(welcomed(&heard), ["GET /repos/app/issues HTTP/1.1"]);
    assert_eq!(heard.lines().count(), 1);

    let receipts = fixture.receipts();
    let denied = receipts.iter().find(|receipt| receipt["verdict"] == "denied").unwrap();
    assert_eq!(
        (&denied["rule"], &denied["asked"]["request"]),
        (&"network.requests".into(), &"DELETE /repos/app".into())
    );
    assert_eq!(fixture.json("cat ../report")["denials"][1]["request"], "GET /other");
    fixture
        .attempt("hardpan why forge.test:443")
        .expect(0, &["GET forge.test/repos/app/**", "the secret TOKEN"]);
}

#[test]
fn git_pushes_only_the_listed_refs_however_large_the_push() {
    let fixture = project();
    fixture.envelope(&format!("{SECRET}push = ['forge.test/app.git:agent/*']"));
    fixture.sh("git clone -q --bare . $TOP/app.git; cp -r $TOP/app.git $TOP/other.git");
    let (ended, _) = fixture.at_forge(
        "inside --rm <<'END'
        git commit -q --allow-empty -m Small; git push -q https://forge.test/app.git HEAD:agent/small
        fails git push https://forge.test/app.git HEAD:agent/both HEAD:main; fails git push https://forge.test/other.git HEAD:agent/x
        head -c 2000000 /dev/urandom > large; git add large; git commit -qm Large
        fails git push https://forge.test/app.git HEAD:main; git push -q https://forge.test/app.git HEAD:agent/large\nEND",
    );
    ended.expect(
        0,
        &[
            "HTTP 403",
            "refs/heads/main may not be pushed to forge.test/app.git",
            "remote: rule: network.push",
        ],
    );
    let refs = |name: &str| {
        fixture
            .sh(&format!("git -C $TOP/{name} for-each-ref --format='%(refname:short) %(subject)'"))
    };
    assert_eq!(refs("app.git"), "agent/large Large\nagent/small Small\nmain first\n");
    assert_eq!(refs("other.git"), "main first\n");
}

#[test]
fn no_file_adds_to_anothers_list_and_no_address_leads_around_it() {
    let fixture = project();
    fixture
        .envelope(&format!("{SECRET}requests = ['GET forge.test/both', 'GET forge.test/inner']"));
    fixture.write(
        "../hardpan.toml",
        "[network]\nrequests = ['GET forge.test/both', 'GET forge.test/outer']",
    );
    let (ended, heard) = fixture.at_forge(
        "inside <<'END'\nget 'https://forge.test/{both,inner,outer}'
        fails curl -sS --resolve forge.test:443:127.0.0.11 https://forge.test/around; fails curl -sS -H 'Host: forge.test' http://127.0.0.11/around
        printf 'GET /both HTTP/1.1\\r\\nHost: forge.test\\r\\nCookie: %070000d\\r\\n\\r\\n' 0 | python3 -c 'import socket, sys
server = socket.create_connection((\"forge.test\", 80)); server.sendall(sys.stdin.buffer.read()); print(server.recv(99))' || :\nEND",
    );
    ended.expect(0, &["gave the TLS server name forge.test", "within 65536 bytes"]);
    assert_eq!(
        Vec::from_iter(heard.lines().map(|line| line.split(' ').nth(1).unwrap())),
        ["/both"]
    );
}

#[test]
fn a_new_rule_and_a_removed_secret_reach_a_run_that_is_going() {
    let fixture = project();
    let (ended, heard) = fixture.at_forge(
        r#"hardpan start --allow-host forge.test; trap 'hardpan stop' EXIT
        get() { hardpan exec -- sh -c 'curl -sS -H "Authorization: $TOKEN" https://forge.test/$0' $1; }
        get before; echo "requests = ['GET forge.test/listed']" >> hardpan.toml; get unlisted; get listed
        sed -i 1,2d hardpan.toml; get listed"#,
    );
    ended.expect(0, &["GET /unlisted is not among", "refused ghp_"]);
    assert_eq!(welcomed(&heard), ["GET /before HTTP/2.0", "GET /listed HTTP/2.0"]);
    assert_eq!(heard.lines().count(), 3);
}

#[test]
fn a_first_rule_closes_tls_in_a_run_that_has_no_ca() {
    let fixture = project();
    fixture.envelope("[network]\nallow = ['forge.test', '127.0.0.11']\n");
    let (ended, heard) = fixture.at_forge(
        r#"hardpan start; trap 'hardpan stop' EXIT; echo "requests = ['GET forge.test/listed']" >> hardpan.toml
        fails hardpan exec curl -sS https://forge.test/unlisted; hardpan exec curl -sS 'http://forge.test/{listed,unlisted}'; hardpan status"#,
    );
    ended.expect(0, &["which this run cannot apply inside TLS", "GET /unlisted is not among"]);
    assert!(heard.starts_with("GET /listed ") && heard.lines().count() == 1, "{heard}");
}

#[test]
fn trust_shows_a_further_entry_as_more_that_is_allowed() {
    let fixture = ordinary();
    fixture.envelope(&format!("{SECRET}requests = ['GET forge.test/**']"));
    fixture.write(
        "hardpan.toml",
        &format!("{SECRET}requests = ['GET forge.test/**', 'DELETE forge.test/**']"),
    );
    assert_eq!(
        fixture.json("hardpan trust --json")["grants"],
        serde_json::json!([r#"requests = ["DELETE forge.test/**"]"#])
    );
}

#[test]
fn a_head_at_the_limits_passes_and_one_past_them_does_not() {
    let fixture = project();
    fixture.envelope(&format!("{SECRET}requests = ['GET forge.test/']"));
    // The relay's own 403 shows that it has read the whole head.
    let (ended, heard) = fixture.at_forge(
        "inside <<'END'\nfor count in 250 260; do
            seq -f 'x-%g: a' $count > headers; curl -sS --http1.1 -H @headers -o /dev/null -w '%{http_code} ' https://forge.test/unlisted
        done\nEND",
    );
    assert_eq!(ended.expect(0, &["cannot be read"]).stdout, "403 431 ");
    assert_eq!(heard, "");
}
