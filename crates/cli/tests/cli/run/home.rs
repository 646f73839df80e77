//! The private home: toolchains and settings without credentials, and caches.

use crate::fixture::{each_user, ordinary};

#[test]
fn settings_appear_without_their_credentials() {
    for fixture in each_user() {
        fixture.sh(r#"cd; mkdir -p dotfiles .cargo .m2 .gradle .config/pip .config/go .config/uv
            printf '[user]\nname = Linked\nemail = l@example.com\n[include]\npath = ~/dotfiles/more\n[credential]\nhelper = DUMMY\n' > dotfiles/git
            printf '[alias]\nhello = !echo KEPT\n[github]\ntoken = DUMMY\n' > dotfiles/more; echo DUMMY > dotfiles/private
            ln -sf dotfiles/git .gitconfig
            printf 'registry=https://me:DUMMY@KEPT.example\n//a.example/:_authToken=DUMMY\n' > dotfiles/npmrc; ln -s ~/dotfiles/npmrc .npmrc
            printf '[alias]\nk = "KEPT"\n[registry]\ntoken = "DUMMY"\n' > .cargo/config.toml; echo DUMMY > .cargo/credentials.toml
            echo '<settings><id>KEPT</id><servers><server>DUMMY</server></servers></settings>' > .m2/settings.xml
            printf 'org.gradle.k=KEPT\nlogin=DUMMY\n' > .gradle/gradle.properties
            printf '[global]\nindex-url = https://DUMMY@KEPT.example\n' > .config/pip/pip.conf
            echo 'GOPROXY=https://u:DUMMY@KEPT.example' > .config/go/env
            echo 'index-url = "https://u:DUMMY@KEPT.example"' > .config/uv/uv.toml"#);
        let search =
            |word| format!("cd; grep -Rl {word} . --exclude-dir=src --exclude-dir=.local | wc -l");
        assert_eq!(fixture.run(&search("DUMMY")), "0\n");
        assert_eq!(fixture.run(&search("KEPT")), "8\n");
        assert_eq!(fixture.run("git config user.name; git hello"), "Linked\nKEPT\n");
        assert_ne!(fixture.sh(&search("DUMMY")), "0\n");
        let under_broad_grant = fixture
            .attempt_run("--read ~", "cat ~/.npmrc ~/.cargo/config.toml ~/.gitconfig")
            .expect(0, &["KEPT"]);
        assert!(!under_broad_grant.stdout.contains("DUMMY"));
    }
}

#[test]
fn toolchains_on_path_work_with_their_libraries() {
    for fixture in each_user() {
        fixture.sh(r#"cd; mkdir -p tools/v1/bin tools/v1/lib .local/bin .local/share; ln -s v1 tools/current
            echo library > tools/v1/lib/data; echo DUMMY > .local/share/private
            printf '#!/bin/sh\ncat "$(dirname "$0")/../lib/data"\n' > tools/v1/bin/tool; echo 'echo script' > .local/bin/mine
            chmod +x tools/v1/bin/tool .local/bin/mine"#);
        let with_path = "PATH=~/tools/current/bin:~/.local/bin:$PATH; run";
        assert_eq!(
            fixture.sh(&format!("{with_path} tool; run mine; run bash -lc tool")),
            "library\nscript\nlibrary\n"
        );
        fixture
            .attempt(&format!("{with_path} cat ~/.local/share/private"))
            .expect(1, &["No such file"]);
    }
}

#[test]
fn caches_are_warm_kept_by_adopt_and_dropped_by_discard() {
    for fixture in each_user() {
        fixture.sh("mkdir -p ~/.cargo/registry ~/.pyenv/shims; echo host > ~/.cargo/registry/host");
        let list = "cd; ls .cargo/registry .pyenv/shims | xargs";
        let ended = fixture
            .attempt_run("", "cd; echo run > .cargo/registry/run; touch .pyenv/shims/shim")
            .expect(0, &[]);
        assert_eq!(ended.stderr, "");
        fixture.sh("hardpan adopt");
        assert_eq!(fixture.run(list), ".cargo/registry: host run .pyenv/shims:\n");
        let cold = ".cargo/registry: host .pyenv/shims:\n";
        assert_eq!(fixture.attempt_run("--rm", list).stdout, cold);
        let busy = fixture.pause_run("--name other", "", "");
        assert_eq!(fixture.run(list), cold);
        busy.resume().expect(0, &[]);
        fixture.sh("hardpan discard");
        assert_eq!((fixture.run(list), fixture.sh(list)), (cold.to_owned(), cold.to_owned()));
    }
}

#[test]
fn a_restriction_beats_the_grant_of_a_cache_that_the_host_lacks() {
    let fixture = ordinary();
    let grant = "files.cache = ['~/.cache/tool/new']";
    fixture.envelope(grant);
    fixture.run("echo kept > ~/.cache/tool/new/earlier");
    let look = "cat ~/.cache/tool/new/earlier";
    let write = "mkdir -p ~/.cache/tool/new; touch ~/.cache/tool/new/later";

    for key in ["hide", "deny_write"] {
        for path in ["~/.cache/tool", "~/.cache/tool/new", "~/.cache/*/n*"] {
            fixture.envelope(&format!("{grant}\nfiles.{key} = ['{path}']"));
            fixture.attempt_run("", &format!("{write}; {look}")).expect(1, &["No such file"]);
        }
    }
    fixture.envelope(grant);
    assert_eq!(fixture.run(&format!("{look}; ls ~/.cache/tool/new")), "kept\nearlier\n");
}

#[test]
fn caches_work_when_home_has_a_mount_below_it() {
    for fixture in each_user() {
        let script = "mkdir -p ~/mounted ~/.cargo/registry; unshare -Urm sh -ec \"mount -t tmpfs none ~/mounted
            hardpan run touch ~/.cargo/registry/kept; hardpan run ls ~/.cargo/registry\"";
        assert_eq!(fixture.sh(script), "kept\n");
    }
}

#[test]
fn ordinary_files_left_in_home_are_named_and_kept_until_clean() {
    for fixture in each_user() {
        let script =
            "cd; test ! -e report; mkdir out; echo result > report; touch out/log .history";
        assert_eq!(fixture.attempt_run("--rm", script).expect(0, &[]).stderr, "");
        fixture
            .attempt_run("", script)
            .expect(0, &["~/out/log, ~/report went to the run's private home"]);
        let kept = "cat ~/.local/state/hardpan/workspaces/*/homes/*/report";
        assert_eq!(fixture.sh(&format!("test ! -e ~/report; {kept}")), "result\n");
        fixture.attempt(&format!("hardpan clean; {kept}")).expect(1, &["1 kept home"]);
    }
}
