//! What programs, variables and git's config lead to is shown, as narrowly as works.

use crate::fixture::{Fixture, each_user, ordinary};

/// Defines `script PATH CODE`, which makes a shell script, and `link TARGET FOLDER`.
pub const MAKERS: &str = r#"
    script() { mkdir -p "${1%/*}"; printf '#!/bin/sh\n%s\n' "$2" > "$1"; chmod +x "$1"; }
    link() { mkdir -p "$2"; ln -s "$1" "$2/"; }
"#;

/// The files with DUMMY in them that a run finds in its home. `caller` is shell code that comes first.
fn leaks(fixture: &Fixture, caller: &str) -> String {
    let search = "sh -c 'grep -rls DUMMY ~; true'";
    assert_ne!(fixture.sh(search), "", "outside, there is something to find");
    fixture.sh(&format!("{caller}; hardpan run --rm -- {search}"))
}

#[test]
fn a_link_on_path_brings_its_package_and_nothing_beside_that() {
    for fixture in each_user() {
        fixture.sh(&format!(
            r#"{MAKERS} cd
            script .bun/install/global/node_modules/a/cli 'cat ~/.bun/install/global/node_modules/b/data'
            mkdir .bun/install/global/node_modules/b; echo dependency > .bun/install/global/node_modules/b/data
            link ../install/global/node_modules/a/cli .bun/bin
            script apps/tool/bin/tool 'cat ~/apps/tool/lib/data'; mkdir apps/tool/lib; echo library > apps/tool/lib/data
            ln -s tool apps/current; link ~/apps/current/bin/tool bin
            script Downloads/single 'echo single'; link ~/Downloads/single bin
            script code/linked/linked 'cat ~/code/linked/package.json'; echo package > code/linked/package.json
            git init -q code/linked; link ~/code/linked .npm-global/lib/node_modules
            link ../lib/node_modules/linked/linked .npm-global/bin
            link ~/Downloads/statement bin; link ~/Downloads bin
            for file in .bun/token apps/notes Downloads/statement code/linked/.git/note; do echo DUMMY > $file; done
            echo TOKEN=DUMMY > code/linked/.env"#
        ));
        let caller = "PATH=~/bin:~/.bun/bin:~/.npm-global/bin:$PATH";
        assert_eq!(
            fixture.sh(&format!(
                "{caller}; run --rm sh -ec 'cli; tool; single; linked; fails touch ~/apps/tool/x'"
            )),
            "dependency\nlibrary\nsingle\npackage\n"
        );
        assert_eq!(leaks(&fixture, caller), "");
    }
}

#[test]
fn why_gives_the_chain_and_audit_lists_every_reference() {
    let fixture = ordinary();
    fixture.sh(&format!(
        r##"{MAKERS} cd; mkdir -p shells .ssh; cp /bin/sh shells/sh; script tools/greet 'echo hello'
        sed -i "1c#!$HOME/shells/sh" tools/greet; link ~/tools/greet bin; touch .ssh/ca"##
    ));
    let caller = "export PATH=~/bin:$PATH SSL_CERT_FILE=~/.ssh/ca";
    assert_eq!(fixture.sh(&format!("{caller}; run --rm greet")), "hello\n");

    let chain = "$PATH -> ~/bin/greet -> ~/tools/greet -> ~/shells/sh";
    fixture.attempt(&format!("{caller}; hardpan why ~/shells/sh")).expect(0, &["read-only", chain]);
    let withheld = "not followed: it has secrets: SSH keys; to allow it: --read ~/.ssh/ca";
    fixture.attempt(&format!("{caller}; hardpan audit")).expect(0, &[chain, withheld]);

    let audit = fixture.json(&format!("{caller}; hardpan audit --json"));
    assert_eq!(audit["references"].as_array().unwrap().len(), 3, "{audit:#}");
    let why = fixture.json(&format!("{caller}; hardpan why --json ~/tools/greet"));
    assert_eq!(why["reference"]["chain"][0], "$PATH");
}

#[test]
fn a_link_that_leaves_another_checkout_is_not_followed() {
    let fixture = ordinary();
    fixture.sh(&format!(
        r#"{MAKERS} cd; git init -q cloned; script private/tool 'echo DUMMY'; script cloned/src/own 'echo own'
        link ../../private/tool cloned/bin; link ../src/own cloned/bin
        echo "$HOME/private/tool" | sed 's/^/#!/' > cloned/bin/script; chmod +x cloned/bin/script"#
    ));
    let caller = "PATH=~/cloned/bin:$PATH";
    assert_eq!(fixture.sh(&format!("{caller}; run --rm own")), "own\n");
    assert_eq!(leaks(&fixture, caller), "");
    fixture.attempt(&format!("{caller}; run --rm tool")).expect(127, &["--read", "private/tool"]);
    assert_ne!(leaks(&fixture, &format!("rm -rf ~/cloned/.git; {caller}")), "");
}

#[test]
fn a_virtual_environment_brings_its_python_once_it_is_activated() {
    let fixture = ordinary();
    fixture.sh(
        r#"library=$(/usr/bin/python3 -I -c 'import os; print(os.path.dirname(os.__file__))')
        mkdir -p ~/pythons/own/bin ~/pythons/own/lib; cp -L /usr/bin/python3 ~/pythons/own/bin/
        ln -s $library ~/pythons/own/lib/; echo DUMMY > ~/pythons/notes
        ~/pythons/own/bin/python3 -m venv --without-pip .venv
        ~/pythons/own/bin/python3 -m venv --without-pip --copies ~/environments/app"#,
    );

    fixture.attempt("run --rm .venv/bin/python -V").expect(127, &["--read", "/pythons/own`"]);
    for environment in [".venv", "~/environments/app"] {
        let show = format!(
            ". {environment}/bin/activate; $run python -c 'import sys; print(sys.prefix, sys.base_prefix)'"
        );
        let outside = fixture.sh(&show);
        assert!(outside.ends_with("/pythons/own\n"), "{outside}");
        assert_eq!(fixture.sh(&format!("run='run --rm'; {show}")), outside);
    }
    assert_eq!(leaks(&fixture, ". .venv/bin/activate"), "");
}

#[test]
fn a_variable_brings_what_it_names_unless_that_is_secret_hidden_or_wide() {
    let fixture = ordinary();
    fixture.sh(r#"cd; mkdir -p certs terms/x .ssh .config/app; echo bundle > certs/ca.pem; echo entry > terms/x/xterm
        printf -- '-----BEGIN PRIVATE KEY-----\nDUMMY\n' > certs/ca.key; echo DUMMY > .ssh/id; echo colour=red > app.conf
        echo 'password: DUMMY' > logins.yaml; echo DUMMY > .config/app/data; echo DUMMY > plain; ln -s .ssh/id link
        printf 'fund=false\n_authToken=DUMMY\n' > moved"#);

    let named =
        "export SSL_CERT_DIR=~/certs TERMINFO=~/terms APP=~/app.conf NPM_CONFIG_USERCONFIG=~/moved";
    assert_eq!(
        fixture.sh(&format!(
            "{named}; run --rm --env APP cat ~/certs/ca.pem ~/terms/x/xterm ~/app.conf ~/moved"
        )),
        "bundle\nentry\ncolour=red\nfund=false\n"
    );
    assert_eq!(leaks(&fixture, named), "");
    let too_much = "export PYTHONPATH=~:~/.config:/ SSL_CERT_FILE=~/link PIP_CERT=~/certs/ca.key UNPASSED=~/plain";
    assert_eq!(leaks(&fixture, too_much), "");

    fixture.envelope(&format!(
        "[env]\nset = {{ SSL_CERT_FILE = '{}/plain' }}",
        fixture.home.display()
    ));
    for flags in [
        "",
        "--env A=$HOME/logins.yaml",
        "--env APP_TOKEN_FILE=$HOME/plain",
        "--env A=$HOME/plain --hide ~/plain",
    ] {
        fixture
            .attempt_run(&format!("--rm {flags}"), "fails grep -qs DUMMY ~/plain ~/logins.yaml")
            .expect(0, &[]);
    }
    fixture.attempt_run("--rm --env A=$HOME/plain", "cat $A").expect(0, &["DUMMY"]);
}

#[test]
fn a_company_ca_in_home_is_trusted_inside() {
    let fixture = ordinary();
    fixture.sh(r#"mkdir ~/certs; cd ~/certs; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
        -subj /CN=localhost -keyout key.pem -out ca.pem 2> /dev/null; cp ca.pem "$OLDPWD/served.pem"
        cp ca.pem for-git.pem; git config --global http.sslCAInfo ~/certs/for-git.pem
        cp ca.pem for-npm.pem; echo "cafile=$PWD/for-npm.pem" > ~/.npmrc"#);
    let verify = "openssl verify served.pem";
    fixture.attempt_run("--rm", verify).expect(2, &["self-signed"]);
    let inside = format!("{verify}; ls ~/certs");
    assert_eq!(
        fixture.sh(&format!("SSL_CERT_FILE=~/certs/ca.pem run --rm sh -ec '{inside}'")),
        "served.pem: OK\nca.pem\nfor-git.pem\nfor-npm.pem\n"
    );
}

#[test]
fn a_clone_that_borrows_objects_has_its_history() {
    let fixture = ordinary().with_repository();
    fixture.sh("git clone -q --shared . ../second; git clone -q --shared ../second ../third; echo DUMMY > .git/note");
    let work = "cd ../third; run sh -ec 'git commit -q --allow-empty -m more; git log --format=%s
        fails cat ../project/.git/note ../project/numbers'; hardpan adopt > /dev/null; git fsck 2>&1";
    assert!(fixture.sh(work).starts_with("more\nfirst\n"));
    assert_eq!(fixture.sh("git -C ../third log -1 --format=%s"), "more\n");
}

#[test]
fn includes_are_followed_from_every_scope_without_their_credentials() {
    let fixture = ordinary().with_repository();
    fixture.sh(r#"mkdir ~/work; printf '[include]\npath = nested\n[http]\nextraHeader = DUMMY\n' > ~/work/config
        printf '[user]\nname = At Work\n[core]\nexcludesFile = ~/work/ignore\n' > ~/work/nested; echo '*.tmp' > ~/work/ignore
        git config includeIf.onbranch:main.path ~/work/config; touch a.tmp"#);
    assert_eq!(fixture.run("git config user.name; git status --short"), "At Work\n");
    assert_eq!(leaks(&fixture, ":"), "");

    // A file that came with the project is not the user's own.
    fixture.sh(
        "git config --remove-section includeIf.onbranch:main; git config include.path ../tracked
        git config -f tracked include.path ~/work/config",
    );
    let said = [
        "git will not read its config in ~/work/config",
        "could have made tracked",
        "--read ~/work/config",
    ];
    assert_eq!(
        fixture.attempt_run("", "git config user.name").expect(0, &said).stdout,
        "A Tester\n"
    );
}

#[test]
fn the_workspace_is_there_under_the_path_that_the_caller_took() {
    let fixture = ordinary().with_repository();
    let work = "ln -s src ~/short; cd ~/short/project/src; run sh -ec 'pwd; echo two > ~/short/project/src/one'";
    assert_eq!(fixture.sh(work), format!("{}/short/project/src\n", fixture.home.display()));
    assert_eq!(fixture.read("src/one"), "one\n");
    assert_eq!(fixture.run("cat src/one"), "two\n");
}

#[test]
fn every_agents_login_stays_hidden_under_a_broad_grant() {
    let fixture = ordinary();
    fixture.sh(r#"cd; mkdir -p .config/hardpan/profiles .mine moved
        printf '[agent]\nlogin = ["~/.mine/auth.json"]\n' > .config/hardpan/profiles/mine.toml"#);
    let moved = "export CLAUDE_CONFIG_DIR=~/moved/a CODEX_HOME=~/moved/b GEMINI_CLI_HOME=~/moved/c
        export COPILOT_HOME=~/moved/d XDG_DATA_HOME=~/moved/e";

    // `audit` knows where each profile's logins are, so a new profile is covered here too.
    let built_in =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../envelope/data/profiles"));
    let files = built_in.unwrap().map(|entry| entry.unwrap().path());
    let flags: String =
        files.map(|file| format!(" --profile {}", file.file_stem().unwrap().display())).collect();
    for caller in [":", moved] {
        fixture.sh(&format!(
            r#"{caller}; hardpan audit --profile mine {flags} | grep "an agent's login: " | awk '{{ print $1 }}' |
            while read -r login; do login=$HOME${{login#?}}; mkdir -p "${{login%/*}}"; echo DUMMY > "$login"; done"#
        ));
    }
    let search = "sh -c 'grep -rls DUMMY ~; true'";
    let logins = fixture.sh(search);
    assert!(
        ["/.mine/", "/.codex/", "/moved/b/"].iter().all(|part| logins.contains(part)),
        "{logins}"
    );
    assert_eq!(fixture.sh(&format!("{moved}; run --rm --read ~ {search}")), "");
}

#[test]
fn what_a_run_has_written_outside_any_checkout_leads_nowhere_else() {
    let import = "sh -c 'echo @~/private/diary >> ~/notes/a.md'";
    let link = "ln -sf ~/private/diary ~/notes/a.md";
    for plant in [
        format!("cd ~/notes; run --adopt {import}"),
        format!("cd ~/notes; run --adopt {link}"),
        format!("run --stage ~/notes {import}; hardpan adopt"),
        format!("run --rm --write ~/notes {import}"),
        format!("run --rm --write ~/notes/a.md {import}"),
    ] {
        let fixture = ordinary();
        fixture.sh("cd; mkdir .claude notes private; echo DUMMY > private/diary
            echo @~/notes/a.md > .claude/CLAUDE.md; echo @~/private/diary > notes/a.md");
        let look = || fixture.attempt_run("--rm --profile claude", "cat ~/private/diary");
        assert_eq!(look().expect(0, &[]).stdout, "DUMMY\n", "the user's own import is followed");

        fixture.sh(&format!("echo > ~/notes/a.md; {plant}"));
        look().expect(1, &["could have made ~/notes/a.md", "--read ~/private/diary"]);
    }
}

#[test]
fn a_login_stays_hidden_when_the_agent_replaces_it_outside() {
    let fixture = ordinary();
    fixture.sh("cd; mkdir -p .claude/skills .codex; echo DUMMY > .claude/.credentials.json
        echo shown > .claude/skills/note; ln -s skills/note .claude/link");
    let look = "grep -rls DUMMY ~/.claude ~/.codex || :; cat ~/.claude/link";
    let paused = fixture.pause_run("--rm --read ~", "", look);
    fixture.sh("cd; echo DUMMY | tee new > .codex/auth.json; mv new .claude/.credentials.json");
    assert_eq!(paused.resume().expect(0, &[]).stdout, "shown\n");
}

#[test]
fn a_python_never_starts_without_its_environment() {
    let fixture = ordinary();
    fixture.sh("python3 -m venv --without-pip ~/envs/one; ln -s ~/envs/one .venv");
    for python in [".venv/bin/python", "~/envs/one/bin/python"] {
        let script = format!("run --rm {python} -c pass");
        fixture.attempt(&script).expect(127, &["add `--read ", "/envs/one`"]);
    }
}

#[test]
fn a_linked_script_imports_the_module_beside_it() {
    let fixture = ordinary();
    fixture.sh(&format!(
        r"{MAKERS} script ~/tools/tool; printf '#!/usr/bin/python3 -B\nimport words\n' > ~/tools/tool
        echo 'print(42)' | tee ~/tools/other.py > ~/tools/words.py; link ~/tools/tool ~/bin"
    ));
    let script = "PATH=~/bin:$PATH; run --rm sh -c 'tool; ls ~/tools'";
    assert_eq!(fixture.sh(script), "42\ntool\nwords.py\n");
}

#[test]
fn an_agents_settings_bring_the_instructions_and_plug_ins_that_they_name() {
    let fixture = ordinary();
    fixture.sh(r#"cd; mkdir -p texts .codex .config/opencode; touch texts/a texts/b texts/c.js texts/d texts/e
        echo '{"prompt": "{file:~/texts/a}", "instructions": ["~/texts/b"], "plugin": ["file://'$HOME'/texts/c.js"]}' > .config/opencode/opencode.json
        echo 'model_instructions_file = "../texts/d"' > .codex/config.toml"#);
    assert_eq!(
        fixture.sh("run --rm --profile opencode --profile codex ls ~/texts"),
        "a\nb\nc.js\nd\n"
    );
}
