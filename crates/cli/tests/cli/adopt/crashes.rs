//! Whatever stops an adoption or an undo, the next command leaves the old tree or the new one.
//!
//! strace injects the faults, so the program under test is the one that users run.

use crate::fixture::faults::{CHANGING, NEEDING_SPACE, has_fault};
use crate::fixture::{Fixture, Snapshot, each_user, ordinary};

const BEFORE: &str =
    "mkdir gone locked; echo old > edited; echo old > gone/file; echo old > kind; chmod 555 locked";
const WORK: &str = "echo new > edited; rm -r gone kind; mkdir kind; ln -s ../edited kind/link
    chmod 755 locked; echo new > locked/file; chmod 500 locked";

struct Trial {
    fixture: Fixture,
    old: Snapshot,
    new: Snapshot,
    staged: Vec<String>,
    /// What every command runs under.
    strace: &'static str,
}

impl Trial {
    fn new() -> Self {
        let fixture = ordinary();
        fixture.sh(BEFORE);
        fixture.run(WORK);
        let old = fixture.content();
        let staged = fixture.status();
        fixture.sh("hardpan adopt");
        let new = fixture.content();
        fixture.sh("hardpan undo");
        Self { fixture, old, new, staged, strace: "strace -o ../trace" }
    }

    /// Faults `command` at each call in turn, until it gets through without one. Some faults have to
    /// leave the old tree, and some the new.
    fn fault_each_step(&self, command: &str, calls: &[&str], fault: &str) {
        let Self { fixture, strace, .. } = self;
        let mut outcomes = [0, 0];
        if command == "undo" {
            fixture.sh("hardpan adopt");
        }
        for call in calls {
            for nth in 1.. {
                let injection = format!("{call}:{}", fault.replace("{n}", &nth.to_string()));
                let ended =
                    fixture.attempt(&format!("{strace} -e inject={injection} hardpan {command}"));
                let was_pending = fixture.attempt("ls ~/.local/state/hardpan/workspaces/*/journals/pending | grep -E 'ing$|-back|committed'").code == 0;
                let said = fixture
                    .attempt(&format!("{strace} -o /dev/null hardpan status"))
                    .expect(0, &[])
                    .stderr;
                let context = format!("{command} with {injection}: {ended:#?} {said}");
                let tree = fixture.content();
                let is_new = tree == self.new;
                tree.assert_is(if is_new { &self.new } else { &self.old }, &context);
                assert_eq!(
                    fixture.status(),
                    if is_new { &[][..] } else { &self.staged },
                    "{context}"
                );
                let is_done = is_new == (command == "adopt");
                assert!(is_done || ended.code != 0, "{context}");
                assert!(
                    !was_pending
                        || said.contains(if is_done { "finished an" } else { "rolled back an" }),
                    "{context}"
                );
                if is_done {
                    fixture.sh(if is_new { "hardpan undo" } else { "hardpan adopt" });
                    fixture
                        .content()
                        .assert_is(if is_new { &self.old } else { &self.new }, &context);
                }
                if !has_fault(&fixture.read("../trace")) {
                    break;
                }
                outcomes[usize::from(is_new)] += 1;
            }
        }
        assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
    }
}

#[test]
fn a_kill_at_any_step_of_an_adoption_leaves_the_old_or_the_new_tree() {
    Trial::new().fault_each_step("adopt", &CHANGING, "signal=KILL:when={n}");
}

#[test]
fn a_kill_at_any_step_of_an_undo_leaves_the_old_or_the_new_tree() {
    Trial::new().fault_each_step("undo", &CHANGING, "signal=KILL:when={n}");
}

/// As on NFS, where a rename takes no flags.
#[test]
fn without_an_atomic_exchange_a_kill_still_leaves_the_old_or_the_new_tree() {
    for command in ["adopt", "undo"] {
        let trial =
            Trial { strace: "strace -o ../trace -e inject=renameat2:error=EINVAL", ..Trial::new() };
        trial.fault_each_step(command, &["?renameat", "?rename", "linkat"], "signal=KILL:when={n}");
    }
}

#[test]
fn an_io_error_at_any_step_leaves_the_old_or_the_new_tree() {
    for command in ["adopt", "undo"] {
        Trial::new().fault_each_step(
            command,
            &["renameat2", "?renameat", "?rename", "unlinkat", "fsync"],
            "error=EIO:when={n}",
        );
    }
}

#[test]
fn a_disk_that_fills_at_any_step_leaves_the_old_or_the_new_tree() {
    for command in ["adopt", "undo"] {
        Trial::new().fault_each_step(command, &NEEDING_SPACE, "error=ENOSPC:when={n}+");
    }
}

#[test]
fn a_really_full_disk_changes_nothing_and_loses_nothing() {
    for fixture in each_user() {
        let script = "mount -t tmpfs -o size=1m none .; cd $PWD; echo old > a; head -c 600K /dev/urandom > filler
            hardpan run sh -c 'echo new > a; head -c 600K /dev/urandom > b'
            hardpan adopt || echo failed: $?; ls -A; cat a
            rm filler; hardpan adopt; ls -A; cat a; hardpan undo; ls -A; cat a";
        let ended = fixture
            .attempt_with_own_mounts(script)
            .expect(0, &["No space left on device", "free some space"]);
        let expected = "failed: 2\na\nfiller\nold\nadopted 2 changes (undo: hardpan undo)\na\nb\nnew\n\
                        undid the adoption; 2 changes back in the stage\na\nold\n";
        assert_eq!(ended.stdout, expected);
    }
}

#[test]
fn an_edit_made_after_a_kill_is_never_overwritten_by_recovery() {
    let Trial { fixture, staged, .. } = Trial::new();
    fixture
        .attempt("strace -o /dev/null -e inject=renameat2:signal=KILL:when=2 hardpan adopt")
        .expect_killed();
    assert_eq!(fixture.read("edited"), "new\n");
    fixture.sh("echo mine > kind");
    fixture.attempt("hardpan status").expect(0, &["rolled back an interrupted adoption"]);
    assert_eq!(
        fixture.sh("cat edited kind gone/file; ls -A | xargs"),
        "old\nmine\nold\nedited gone kind locked\n"
    );
    assert_eq!(fixture.status().len(), staged.len());
}

#[test]
fn git_clean_after_a_kill_loses_no_live_content() {
    let work = "for file in a folder/inside z; do echo new > $file; done; rm -r gone; touch added";
    for call in ["renameat2", "?renameat"] {
        for nth in 1.. {
            let fixture = ordinary().with_repository();
            fixture.sh("mkdir folder gone; for file in a folder/inside gone/file gone/x.o z; do echo old > $file; done
                echo '*.o' >> .gitignore; git add .; git commit -qm old
                for file in a gone/file; do echo uncommitted >> $file; done");
            let old = "cat a folder/inside gone/file gone/x.o z; ls -A | xargs";
            let before = fixture.sh(old);
            fixture.run(work);
            let kill = format!("strace -o /dev/null -e inject={call}:signal=KILL:when={nth}");
            let adoption = fixture.attempt(&format!("{kill} hardpan adopt --ignored"));
            if adoption.code == 0 {
                assert!(nth > 1);
                break;
            }
            adoption.expect_killed();
            let said = fixture.attempt("git clean -fdq; hardpan status").expect(0, &[]).stderr;
            if said.contains("finished an") {
                assert_eq!(fixture.sh("touch added; cat a z; test ! -e gone; hardpan undo >&2 || :; cat ~/.local/state/hardpan/workspaces/*/journals/*/displaced/*/file gone/file 2>&- || :"), "new\nnew\nold\nuncommitted\n");
            } else {
                assert_eq!(fixture.sh(old), before, "{call} {nth}: {said}");
            }
        }
    }
}

#[test]
fn removing_a_folder_after_a_kill_does_not_block_the_rollback() {
    let fixture = ordinary();
    fixture.sh("mkdir d; for file in a d/b d/c; do echo old > $file; done");
    fixture.run("for file in a d/b d/c; do echo new > $file; done");
    fixture
        .attempt("strace -o /dev/null -e inject=renameat2:signal=KILL:when=3 hardpan adopt")
        .expect_killed();
    fixture.attempt("rm -r d; hardpan status").expect(0, &["rolled back an interrupted adoption"]);
    assert_eq!(fixture.sh("ls -A; cat a"), "a\nold\n");
}

#[test]
fn a_rollback_keeps_the_objects_that_a_later_commit_needs() {
    for meanwhile in ["git commit -qm mine z", "touch numbers; git status"] {
        let fixture = ordinary().with_repository();
        fixture.sh("for file in y z; do echo old > $file; done; git add .; git commit -qm old");
        fixture.run("for file in y z; do echo new > $file; done; git commit -qam agent");
        fixture
            .attempt(
                "strace -o /dev/null -P y -P $PWD/y -e inject=renameat2:signal=KILL hardpan adopt",
            )
            .expect_killed();
        assert_eq!(fixture.sh("git log -1 --format=%s; cat y"), "agent\nold\n");
        fixture
            .attempt(&format!("echo mine > z; {meanwhile}; hardpan status"))
            .expect(0, &["rolled back"]);
        let left =
            fixture.sh("find .git -name '.hardpan-*' -print -delete; git fsck --no-dangling");
        assert_eq!(left.is_empty(), meanwhile.ends_with("status"), "{left}");
    }
}

#[test]
fn a_rollback_names_what_stayed_changed_and_what_it_left() {
    for is_killed in [false, true] {
        let fixture = ordinary();
        fixture.sh("for file in a c z; do echo old > $file; done");
        fixture.run("for file in a b c z; do echo new > $file; done");
        let edit = "for file in a b z; do echo mine >> $file; done";
        let stopped =
            |signal| format!("strace -o /dev/null -e inject=renameat2:signal={signal}:when=3");
        let ended = if is_killed {
            fixture
                .attempt(&format!(
                    "{} hardpan adopt || :; {edit}; hardpan status >/dev/null",
                    stopped("KILL")
                ))
                .expect(0, &[])
        } else {
            // The signal stops it once that call has been made, and until then waking it does nothing.
            let script = format!(
                "{} sh -c 'echo $$ > ../pid; exec hardpan adopt' &
                until grep -qs new c; do sleep 0.01; done; {edit}
                while kill -CONT $(cat ../pid) 2>&-; do sleep 0.01; done; wait $!",
                stopped("STOP")
            );
            fixture.attempt(&script).expect(1, &["z changed meanwhile"])
        };
        assert_eq!(
            fixture.sh("cat a b c z .hardpan-* | xargs"),
            "new mine new mine old old mine old\n"
        );
        let left = fixture.sh("ls -d .hardpan-*");
        let names = |name: &str| {
            ended.stderr.split([' ', ',', ';', '/', '\n']).filter(|word| *word == name).count()
        };
        assert_eq!([left.trim(), "b", "c"].map(names), [1, 1, 0], "{ended:#?}");
        assert!(!ended.stderr.contains("nothing was done"), "{ended:#?}");
    }
}

#[test]
fn two_adoptions_at_once_do_not_mix() {
    for fixture in each_user() {
        fixture.sh("for n in $(seq 200); do echo old > $n; done
            for name in one two; do run --name $name sh -c \"for n in \\$(seq 200); do echo $name > \\$n; done\"; done");
        let codes = fixture.sh("for name in one two; do (hardpan adopt --name $name >/dev/null && echo 0 || echo $?) & done | sort; wait");
        assert_eq!(codes, "0\n1\n");
        assert!(["one\n", "two\n"].contains(&&*fixture.sh("cat * | sort -u")));
    }
}
