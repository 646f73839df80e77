//! Real clients get the value to the server, and never see it.

use super::{SECRET, VALUE, project, welcomed};
use crate::fixture::{Fixture, peers};

/// Has `client` ask for `/who`, and checks what each side has got.
#[track_caller]
fn asks_who(fixture: &Fixture, flags: &str, client: &str, version: &str) {
    let script = format!(
        "inside --rm {flags} <<'END'\n{client} > /tmp/answer; grep -c \"welcome.*$TOKEN\" /tmp/answer; cat /tmp/answer\nEND"
    );
    let (ended, heard) = fixture.at_forge(&script);
    ended.expect(0, &["1\n"]);
    assert_eq!(welcomed(&heard), [format!("GET /who HTTP/{version}")], "{client}");
}

#[test]
fn curl_python_and_node_need_no_settings() {
    let fixture = project();
    let python = |code: &str| {
        format!(
            "/usr/bin/python3 -c 'import os; url = \"https://forge.test/who\"; token = os.environ[\"TOKEN\"]; {code}'"
        )
    };
    // Python 3.13 checks a chain strictly by default, and the others do so here.
    let strict = "import httpx, ssl; tls = ssl.create_default_context(); tls.verify_flags |= ssl.VERIFY_X509_STRICT; \
        print(httpx.Client(verify=tls, http2=True).get(url, headers={\"Authorization\": token}).text)";
    let fetch = "node -e 'fetch(\"https://forge.test/who\", {headers: {authorization: process.env.TOKEN}}).then(r => r.text()).then(console.log)'";
    for (client, version) in [
        ("get https://forge.test/who", "2.0"),
        // This one heeds no variable, and reads the system's bundle.
        ("env -i curl -sS --http1.1 -u user:$TOKEN https://forge.test/who", "1.1"),
        (&python("import requests; print(requests.get(url, auth=(\"user\", token)).text)"), "1.1"),
        (&python(strict), "2.0"),
        (fetch, "1.1"),
    ] {
        asks_who(&fixture, "", client, version);
    }
}

#[test]
fn java_finds_the_ca_in_its_own_store() {
    let fixture = project();
    fixture.write(
        "Get.java",
        r#"import java.net.http.*; class Get { public static void main(String[] url) throws Exception {
        var request = HttpRequest.newBuilder(java.net.URI.create(url[0])).header("Authorization", System.getenv("TOKEN")).build();
        System.out.println(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body()); } }"#,
    );
    asks_who(&fixture, "", "java -XX:TieredStopAtLevel=1 Get.java https://forge.test/who", "2.0");
}

#[test]
fn git_and_gh_log_in_with_a_well_known_name_alone() {
    let fixture = project();
    fixture.envelope("[network]\nallow = ['127.0.0.11']");
    // The company's CA is named only in git's settings.
    fixture
        .sh("git clone -q --bare . $TOP/app.git; git config --global http.sslCAInfo $TOP/ca.pem");
    let (ended, heard) = fixture.at_forge(
        "export GH_TOKEN=$TOKEN; unset SSL_CERT_FILE; inside --rm --secret GH_TOKEN <<'END'
        git clone -q https://github.com/app.git /tmp/app; cd /tmp/app; git commit -q --allow-empty -m Pushed; git push -q
        gh api who | grep -c $GH_TOKEN; echo $GH_TOKEN | cut -c-4\nEND",
    );
    assert_eq!(ended.expect(0, &[]).stdout, "1\nghp_\n");
    assert_eq!(fixture.sh("git -C $TOP/app.git log -1 --format=%s"), "Pushed\n");
    assert!(welcomed(&heard).contains(&"GET /who HTTP/2.0"), "{heard}");
}

#[test]
fn pip_npm_and_cargo_fetch_from_a_private_registry() {
    let fixture = project();
    fixture.sh(r#"mkdir -p $TOP/files/simple $TOP/files/3/t $TOP/made; cd $TOP/made; mkdir package toy-1.0.dist-info toy-1.0.0
        printf 'Metadata-Version: 2.1\nName: toy\nVersion: 1.0\n' > toy-1.0.dist-info/METADATA; echo 'Wheel-Version: 1.0' > toy-1.0.dist-info/WHEEL
        python3 -m zipfile -c ../files/toy-1.0-py3-none-any.whl toy-1.0.dist-info
        echo '{"name":"toy","version":"1.0.0"}' > package/package.json; tar czf ../files/toy.tgz package
        echo '{"name":"toy","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"toy","version":"1.0.0","dist":{"tarball":"https://forge.test/toy.tgz"}}}}' > ../files/toy
        printf '[package]\nname = "toy"\nversion = "1.0.0"\n[lib]\npath = "lib.rs"\n' > toy-1.0.0/Cargo.toml; touch toy-1.0.0/lib.rs; tar czf ../files/toy-1.0.0.crate toy-1.0.0
        echo '{"dl":"https://forge.test/{crate}-{version}.crate","auth-required":true}' > ../files/config.json
        printf '{"name":"toy","vers":"1.0.0","deps":[],"features":{},"cksum":"%s"}\n' $(sha256sum ../files/toy-1.0.0.crate | cut -c-64) > ../files/3/t/toy"#);
    fixture.write(".npmrc", "registry=https://forge.test/\n//forge.test/:_authToken=${TOKEN}\naudit=false\nupdate-notifier=false\n");
    fixture.write("package.json", "{}");
    fixture.write("Cargo.toml", "[package]\nname = 'app'\n[lib]\npath = 'numbers'\n[dependencies]\ntoy = { version = '1', registry = 'forge' }");

    let toolchain = std::path::Path::new(env!("CARGO")).ancestors().nth(2).unwrap().display();
    let (ended, heard) = fixture.at_forge(&format!(
        "inside --rm --read {toolchain} <<'END'
        /usr/bin/python3 -m pip download -q --disable-pip-version-check https://user:$TOKEN@forge.test/toy-1.0-py3-none-any.whl
        npm install toy; test -f node_modules/toy/package.json
        export CARGO_REGISTRIES_FORGE_INDEX=sparse+https://forge.test/ CARGO_REGISTRIES_FORGE_TOKEN=$TOKEN
        CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS=cargo:token PATH={toolchain}/bin:$PATH cargo fetch\nEND"
    ));
    ended.expect(0, &["added 1 package", "Downloaded toy"]);
    for file in ["toy-1.0-py3-none-any.whl", "toy.tgz", "toy-1.0.0.crate"] {
        assert!(welcomed(&heard).iter().any(|line| line.contains(file)), "{file}: {heard}");
    }
}

/// Has an agent print its environment for its model, which is behind the forge and streams its answers.
fn agent_shows_its_key(profile: &str, name: &str, setup: &str, agent: &str) {
    let fixture = project();
    let vendors = "deny = ['*.anthropic.com', '*.claude.com', 'claude.com', 'claude.ai', '*.openai.com', 'chatgpt.com']";
    fixture.envelope(&format!("[network]\nallow = ['127.0.0.11']\n{vendors}"));
    fixture.write(
        "../../../step",
        "echo key=$(cat /proc/*/environ | tr '\\0' '\\n' | grep -m1 _API_KEY= | cut -d= -f2)",
    );

    let peers = peers().display();
    let (ended, heard) = fixture.at_forge(&format!(
        "export {name}=$TOKEN; {setup}; /usr/bin/python3 {peers}/model.py; PATH={peers}/node_modules/.bin:$PATH
        hardpan run --profile {profile} --secret {name}@forge.test --read {peers} --timeout 2m -- {agent}"
    ));
    ended.expect(0, &["all done"]);
    assert!(welcomed(&heard).len() >= 2, "{heard}");
    let requests = fixture.read("../../../requests");
    let bodies =
        Vec::from_iter(requests.lines().map(|line| &line[line.find('{').unwrap()..])).concat();
    assert!(bodies.contains("key=ghp_") && !bodies.contains(VALUE));
}

#[test]
fn claude_code_streams_with_a_stand_in() {
    let agent = "claude -p go --dangerously-skip-permissions";
    agent_shows_its_key(
        "claude",
        "ANTHROPIC_API_KEY",
        "export ANTHROPIC_BASE_URL=https://forge.test",
        agent,
    );
}

#[test]
fn codex_streams_with_a_stand_in() {
    let provider = r#"model_providers.lab={name="lab",base_url="https://forge.test/v1",env_key="OPENAI_API_KEY"}"#;
    let agent = format!("codex -c model_provider=lab -c model=scripted -c '{provider}' exec go");
    agent_shows_its_key("codex", "OPENAI_API_KEY", ":", &agent);
}

#[test]
fn a_server_that_cannot_prove_its_name_gets_nothing() {
    let fixture = project();
    let ports = [8441, 8442, 8443];
    let with_host = |host: &str| format!("{:?}", ports.map(|port| format!("{host}:{port}")));
    fixture.envelope(&format!(
        "[secrets.TOKEN]\nhosts = {}\n[network]\nallow = {}",
        with_host("forge.test"),
        with_host("127.0.0.11")
    ));

    // With `-k` the client would take any certificate, so the check is the relay's.
    let ask = "for port in 8441 8442 8443; do curl -ksS -w '%{http_code}\\n' -H \"Authorization: $TOKEN\" https://forge.test:$port/who; done";
    let (ended, heard) = fixture.at_forge(&format!("inside <<'END'\n{ask}\nEND"));
    let ended = ended.expect(
        0,
        &["UnknownIssuer", "expired", "not valid for name", "could not reach forge.test:8442"],
    );
    assert_eq!(ended.stdout.matches("\n502\n").count(), ports.len());
    assert_eq!(heard, "");

    let (_, heard) = fixture.at_forge(&format!("{ask} > /dev/null"));
    assert_eq!(welcomed(&heard).len(), ports.len(), "without hardpan");
}

#[test]
fn a_value_goes_in_the_clear_only_to_a_loopback_address_that_is_named() {
    let fixture = project();
    let (ended, heard) = fixture.at_forge("echo 'get http://forge.test/who' | inside");
    ended.expect(0, &["TOKEN goes to forge.test only over TLS", "rule: secrets.TOKEN"]);
    assert_eq!(heard, "");

    fixture.envelope(&SECRET.replace("'forge.test", "'127.0.0.11"));
    let script = "echo 'get --http2 http://127.0.0.11/one; get --http2-prior-knowledge http://127.0.0.11:81/two' | inside";
    assert_eq!(welcomed(&fixture.at_forge(script).1), ["GET /one HTTP/1.1", "GET /two HTTP/2.0"]);
}

#[test]
fn tls_ends_at_the_relay_only_for_a_host_that_has_a_secret() {
    let fixture = project();
    let issuer = |host: &str| format!("curl -sv https://{host}/ 2>&1 | grep -o 'issuer.*'");
    let script = format!(
        "inside --allow-host github.com <<'END'\n{}; {}; {0}\nEND",
        issuer("forge.test"),
        issuer("github.com")
    );
    let issuers = fixture.at_forge(&script).0.expect(0, &[]).stdout;
    assert_eq!(
        Vec::from_iter(issuers.lines().map(|line| line.contains("hardpan"))),
        [true, false, true],
        "{issuers}"
    );

    fixture.envelope("[network]\nallow = ['forge.test']");
    assert_eq!(
        fixture.run("ls /.hardpan; env | grep -i cert || :"),
        "gitconfig\n",
        "a run with no secret has no CA"
    );
}
