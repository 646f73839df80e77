//! A refusal comes before the command starts, with its cause, its place and a next step.

use crate::fixture::{Fixture, each_user, ordinary};

#[track_caller]
fn assert_refused(fixture: &Fixture, command: &str, parts: &[&str]) {
    let ended = fixture.attempt(&format!("{command} echo started")).expect(125, parts);
    assert_eq!(ended.stdout, "");
    assert!(ended.stderr.contains("\n  next: ") || ended.stderr.contains("--help"), "{ended:#?}");
}

#[test]
fn a_bad_envelope_is_refused_with_its_line_shown_and_escaped() {
    for fixture in each_user() {
        for (content, parts) in [
            (
                "[files]\\nhid = []",
                &["hardpan.toml:2: unknown key `hid`", "2 | hid = []", "did you mean `hide`?"][..],
            ),
            ("allow = []", &["unknown key `allow`", "below a line that says `[network]`"]),
            ("[files]\\n\"\\\\u001b[2J\" = 1", &["unknown key `\\x1b[2J`"]),
        ] {
            fixture.sh(&format!("printf '{content}' > hardpan.toml"));
            assert_refused(&fixture, "run --envelope hardpan.toml", parts);
        }
        assert_refused(&fixture, "truncate -s 2M hardpan.toml; run", &["larger than 1 MiB"]);
        assert_refused(
            &fixture,
            "rm hardpan.toml; mkfifo hardpan.toml; run",
            &["not a regular file"],
        );
    }
}

#[test]
fn a_misplaced_word_gets_a_tip_with_what_to_type() {
    let fixture = ordinary();
    for (command, code, tip) in [
        ("hardpan npm test 'a b'", 2, r"hardpan run -- npm test 'a b'"),
        ("hardpan -- npm test", 2, "hardpan run -- npm test"),
        ("hardpan --name other status", 2, "flags go after hardpan's command"),
        ("hardpan start npm test", 125, "hardpan exec -- COMMAND"),
        ("hardpan run -it sh", 125, "flags go before `--`"),
    ] {
        fixture.attempt(command).expect(code, &[tip]);
    }
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    for fixture in each_user() {
        fixture.sh(r#"echo DUMMY > secret; printf '\357\273\277[files]\r\nhide = ["secret"]\r\n' > hardpan.toml"#);
        fixture.attempt_run("", "cat secret").expect(1, &["Permission denied"]);
    }
}

#[test]
fn bad_flags_and_places_are_refused() {
    for fixture in each_user() {
        assert_refused(
            &fixture,
            "cd; git init -q; run",
            &["is your home folder", "change to a project's folder"],
        );
        assert_refused(&fixture, "cd /; run", &["holds your home folder"]);
        assert_refused(&fixture, "run --write missing", &["--write: ", "missing does not exist"]);
        assert_refused(&fixture, "run --write /", &["cannot be made writable"]);
        assert_refused(&fixture, "run --name ../up", &["cannot name a stage"]);
        assert_refused(&fixture, "run --rm --adopt", &["cannot be used with"]);
        assert_refused(&fixture, "run --timeout soon", &["such as 90s"]);
        assert_refused(&fixture, "run --unknown", &["--unknown"]);
        assert_refused(
            &fixture,
            "run --report ../missing/report",
            &["cannot write the report", "../missing/report"],
        );
        assert_refused(&fixture, "run --hide .", &["is hidden, and the command would start in it"]);
        assert_refused(
            &fixture,
            "ln -s ~ out; run --write out",
            &["leads out of", "grant that path"],
        );
    }
}

#[test]
fn a_busy_stage_is_refused() {
    for fixture in each_user() {
        let paused = fixture.pause_run("", "touch file", "");
        assert_refused(&fixture, "run", &["the stage `default` is in use", "--name"]);

        paused.resume().expect(0, &[]);
    }
}

#[test]
fn a_failed_set_up_step_stops_the_run() {
    for fixture in each_user() {
        for (call, parts) in [
            ("clone:error=EPERM", &["cannot make namespaces", "docs/hosts.md"][..]),
            ("mount:error=EPERM", &["cannot mount in a namespace"]),
            ("mount_setattr:error=EINVAL", &["in the run's view"]),
            ("pivot_root:error=EINVAL", &["cannot leave the host's root"]),
            ("umount2:error=EBUSY", &["cannot leave the host's root"]),
            ("unshare:error=EPERM", &["cannot make mount and network namespaces"]),
            ("capset:error=EPERM", &["cannot drop capabilities"]),
            ("landlock_create_ruleset:error=ENOSYS", &["does not enforce Landlock"]),
            ("landlock_restrict_self:error=EPERM", &["cannot apply Landlock's rules"]),
            ("seccomp:error=EINVAL", &["cannot filter system calls"]),
            ("close_range:error=ENOSYS", &["pid 1"]),
        ] {
            assert_refused(
                &fixture,
                &format!("strace -f -o /dev/null -e inject={call} hardpan run"),
                parts,
            );
        }
        assert_eq!(fixture.run("echo works"), "works\n");
    }
}

#[test]
fn a_program_that_cannot_start_has_its_own_exit_code() {
    for fixture in each_user() {
        fixture.attempt("run no-such-program").expect(127, &["cannot find no-such-program"]);
        fixture.attempt("touch plain; run ./plain").expect(126, &["cannot execute ./plain"]);
        fixture
            .attempt("mkdir ../tools; cp /bin/true ../tools; run ../tools/true")
            .expect(127, &["add `--read ", "/tools/true`"]);
    }
}
