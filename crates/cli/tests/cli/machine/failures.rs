//! A command that fails for something that hardpan left out is told so, with the flag.

use super::references::MAKERS;
use crate::fixture::ordinary;

#[test]
fn a_failure_names_what_was_left_out_and_the_flag_mends_it() {
    let fixture = ordinary();
    fixture.sh(&format!(
        r##"{MAKERS} mkdir ~/data ~/shells ~/.config; echo 42 > ~/data/answer; cp /bin/sh ~/shells/sh
        script ./reads 'cat ~/data/answer'; script ./odd true; sed -i "1c#!$HOME/shells/sh" odd
        script $TOP/bin/app 'cd ~/.config; cat app/settings'; mkdir ~/.config/app; touch ~/.config/app/settings"##
    ));
    for (command, code, flag) in [
        ("cat ~/data/answer", 1, "--read ~/data/answer"),
        ("grep --file=$HOME/data/answer /etc/passwd -v", 2, "--read ~/data/answer"),
        ("sh -c 'cat $HOME/data/answer'", 1, "--read ~/data/answer"),
        ("./reads", 1, "--read ~/data/answer"),
        ("sh -c ./odd", 127, "--read ~/shells/sh"),
        ("sh -c 'test -n \"$DATABASE\"'", 1, "--env DATABASE"),
        ("app", 1, "--read ~/.config/app"),
    ] {
        let run =
            |flag| fixture.attempt(&format!("export DATABASE=x; run --rm {flag} -- {command}"));
        let said = run("").expect(code, &[&format!("to allow it: {flag}")]).stderr;
        assert_eq!(said.lines().filter(|line| line.starts_with("hardpan")).count(), 1, "{said}");
        assert_eq!(run(flag).expect(0, &[]).stderr, "");
    }
    fixture.attempt("run --rm ./odd").expect(127, &["cannot see its interpreter", "shells/sh`"]);
}

#[test]
fn a_failure_warns_of_secrets_and_offers_no_flag_against_hide() {
    let fixture = ordinary();
    fixture.sh("mkdir ~/.ssh; touch ~/.ssh/id .env");
    fixture.attempt("run --rm cat ~/.ssh/id").expect(1, &["this has secrets: SSH keys"]);
    let hidden = fixture.attempt("run --rm --hide .env cat .env").expect(1, &["--hide hides it"]);
    assert!(!hidden.stderr.contains("--read"), "{hidden:#?}");
}

#[test]
fn a_failure_of_the_commands_own_gets_no_guess() {
    let fixture = ordinary().with_repository();
    for command in [
        "false",
        "sh -c 'cd /tmp; ls ~ / /home ~/.cache .. >&2; exit 1'",
        "grep -q x numbers ~/missing",
        "git show missing",
    ] {
        let ended = fixture.attempt(&format!("run --rm -- {command}"));
        assert_ne!(ended.code, 0);
        assert!(!ended.stderr.contains("hardpan:"), "{command}: {ended:#?}");
    }
}
