//! Tools' settings keep their meaning inside a run.

use crate::fixture::{Server, ordinary};

#[test]
fn a_repository_beats_hardpans_own_git_settings() {
    let fixture = ordinary().with_repository();
    fixture.sh("git config --global commit.gpgSign true; git config --global gc.auto 1");
    let show = "git config --get-regexp '^(gc.auto|commit.gpgsign)$' | sort -s -k1,1 | tac | sort -u -k1,1 | xargs";
    let own = format!(
        "cd $(mktemp -d); git init -q; git config commit.gpgSign true; git config gc.auto 7; {show}"
    );

    for flags in ["--rm", "--rm --floor landlock"] {
        let inside = format!("git commit -q --allow-empty -m unsigned; {show}; {own}");
        let printed = fixture.sh(&format!("export SCRIPT=\"$(cat <<'END'\n{inside}\nEND\n)\"; hardpan run {flags} -- sh -ec \"$SCRIPT\""));
        assert_eq!(printed, "gc.auto 0\ncommit.gpgsign true gc.auto 7\n", "{flags}");
    }

    // The key that the workspace's own repository signs with is outside the run.
    fixture.sh("git config commit.gpgSign true; git config gc.auto 5");
    assert_eq!(
        fixture.run(&format!("git commit -q --allow-empty -m unsigned; {show}; {own}")),
        "commit.gpgsign false gc.auto 5\ncommit.gpgsign true gc.auto 7\n"
    );
}

#[test]
fn harmless_keys_and_references_to_passed_variables_stay() {
    let fixture = ordinary();
    let scope = "@design-tokens:registry=https://npm.example/\n";
    let login = "//npm.example/:_authToken=${NPM_TOKEN}\n";
    fixture.write("../../.npmrc", &format!("{scope}{login}_password=DUMMY\n"));
    let show = |flags| fixture.sh(&format!("NPM_TOKEN=dummy run --rm {flags} cat ~/.npmrc"));
    assert_eq!(show("--env NPM_TOKEN"), format!("{scope}{login}"));
    assert_eq!(show(""), scope);

    let variables = "export NPM_CONFIG_FUND=false NPM_CONFIG__AUTH=DUMMY npm_config_https_proxy=http://proxy.example";
    assert_eq!(
        fixture.sh(&format!("{variables}; run --rm env | grep -i ^npm")),
        "NPM_CONFIG_FUND=false\n"
    );
}

#[test]
fn a_proxy_stays_in_settings_only_if_the_run_can_reach_it() {
    let fixture = ordinary().with_repository();
    fixture.sh("git config --global http.proxy http://localhost:9; echo https-proxy=http://localhost:9 > ~/.npmrc
        git config remote.origin.proxy http://localhost:9");
    let show = "{ git config http.proxy || true; git config remote.origin.proxy; cat ~/.npmrc; } | grep -c localhost || true";
    assert_eq!(fixture.run(show), "0\n");
    assert_eq!(fixture.attempt_run("--allow-host localhost:9", show).stdout, "3\n");
}

#[test]
fn a_rule_that_sends_git_to_ssh_does_not_defeat_an_allowed_address() {
    let fixture = ordinary().with_repository();
    fixture.sh("git clone -q --bare . ~/served/r.git; git -C ~/served/r.git update-server-info");
    let serve = r#"cd ~/served; exec python3 -uc 'from http.server import *
server = HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler)
print(f"localhost:{server.server_port}"); server.serve_forever()' 2> /dev/null"#;
    let server = Server::start(&fixture, serve);
    let address = &server.url;
    let list = format!("git ls-remote --heads http://{address}/r.git");
    let allow = format!("--rm --allow-host {address} --env GIT_SSH_COMMAND=false");

    fixture.sh(&format!("git config --global url.git@localhost:.insteadOf http://{address}/"));
    fixture.attempt(&format!("GIT_SSH_COMMAND=false {list}")).expect(128, &[]);
    fixture.attempt_run(&allow, &list).expect(0, &["refs/heads/main"]);

    fixture.sh(&format!("git config url.ssh://git@localhost/.insteadOf http://{address}/"));
    fixture.attempt_run(&allow, &list).expect(128, &["an `insteadOf` rule sends to ssh"]);
}

#[test]
fn a_packages_name_a_count_and_a_switch_are_no_credentials() {
    let fixture = ordinary();
    fixture.sh("mkdir ~/.cargo");
    fixture.write(
        "../../.cargo/config.toml",
        "[env]\nTOKENIZERS_PARALLELISM = '0'\nMAX_TOKENS = '4096'\nAPI_TOKEN = '123456'
        [patch.crates-io]\njsonwebtoken = { path = '/x' }\n[profile.dev.package.password-hash]\nopt-level = 3",
    );
    let shown = fixture.sh("run --rm cat ~/.cargo/config.toml");
    for kept in ["TOKENIZERS_PARALLELISM", "4096", "jsonwebtoken", "password-hash"] {
        assert!(shown.contains(kept), "{shown}");
    }
    assert!(!shown.contains("123456"), "{shown}");
}
