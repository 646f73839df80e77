//! A large ignored tree costs later commands nothing, and is to them what any other staged tree is.

use crate::fixture::faults::has_fault;
use crate::fixture::{Fixture, Started, ordinary, wait_until};

/// Makes 240 files of 2 bytes, in a tree that is ignored, in a folder that is new.
const INSTALL: &str = "mkdir -p app/target; cd app/target
    for package in a b c d e f; do mkdir -p $package/lib; for n in $(seq 40); do echo x > $package/lib/$n; done; done
    cd ../..; echo new > app/source";
const TREE: &str = "I app/target/ ignored: 240 files, 480 B; `adopt` leaves it";
/// Prints all that a user could tell of the tree, but for times.
const DESCRIBE: &str =
    "find app -printf '%p %y %m %l\\n' | sort; find app -type f -exec cksum {} + | sort";

fn installed() -> Fixture {
    let fixture = ordinary().with_repository();
    fixture.write(".gitignore", "target\n");
    fixture.run(INSTALL);
    fixture
}

#[test]
fn commands_that_leave_the_tree_alone_look_at_nothing_in_it() {
    let fixture = installed();
    let paths_seen = |command: &str| {
        fixture.sh(&format!("strace -f -o ../trace -e trace=%file hardpan {command} >&2"));
        let trace = fixture.read("../trace");
        trace.lines().filter(|line| line.contains("/lib\"") && line.contains("target/")).count()
    };
    for command in
        ["run true", "run touch more", "status", "diff", "checkpoint", "adopt app/source"]
    {
        assert_eq!(paths_seen(command), 0, "{command}");
    }
    assert_eq!(fixture.status(), [TREE, "A more"]);

    // One that writes there pays for the folders on the way.
    assert_eq!(paths_seen("run touch app/target/cache"), 0);
    assert!(paths_seen("status app/target") >= 6);
}

#[test]
fn runs_change_the_tree_as_they_would_with_no_sandbox() {
    let fixture = installed();
    fixture.sh(&format!("mkdir ../bare; cd ../bare; {INSTALL}"));
    for (flags, script) in [
        ("", "echo more >> a/lib/1; rm b/lib/2; ln -s 1 c/lib/link; chmod 750 d/lib"),
        ("", "mv a moved; rm -r b; mkdir b; echo again > b/3; rm -r c/lib; echo file > c/lib"),
        ("--staging copy", "echo copied >> d/lib/1; rm d/lib/2"),
        ("", "chmod 500 e/lib"),
        ("", "chmod 700 e/lib; mv e/lib/1 f/lib/1; mkdir empty; seq -f f/%g 200 | xargs touch"),
        ("", "cd ..; mv target old; mkdir target; mv old/d old/f target; rm -r old"),
    ] {
        let script = format!("cd app/target; {script}");
        fixture.sh(&format!("hardpan run {flags} sh -ec '{script}'"));
        let expected = fixture.sh(&format!("cd ../bare; ({script}); {DESCRIBE}"));
        assert_eq!(fixture.run(DESCRIBE), expected, "{script}");

        let count = fixture.sh("find ../bare/app/target ! -type d | wc -l");
        let line = format!("I app/target/ ignored: {} files", count.trim());
        assert!(fixture.status()[1].starts_with(&line), "{script}: {:?}", fixture.status());
    }
    fixture.sh("hardpan adopt --ignored");
    assert_eq!(fixture.sh(DESCRIBE), fixture.sh(&format!("cd ../bare; {DESCRIBE}")));
}

#[test]
fn a_rule_that_comes_later_reaches_the_files_in_it() {
    let fixture = installed();
    fixture.envelope("[files]\nhold = ['**/f/lib/7']");
    assert!(fixture.status()[1].contains("480 B held: f/lib/7"), "{:?}", fixture.status());
    fixture.sh("rm hardpan.toml; echo \". $PWD/app/target/e/lib/9\" > ~/.bashrc");
    assert!(fixture.status()[1].contains("480 B held: e/lib/9"), "{:?}", fixture.status());

    // Once git no longer ignores it, a checkpoint has it, and a plain adoption takes it.
    fixture.sh("rm ~/.bashrc; : > .gitignore; hardpan checkpoint all; hardpan discard; hardpan restore all");
    assert_eq!(fixture.sh("hardpan adopt >&2; find app -type f | wc -l"), "241\n");
}

#[test]
fn a_discard_takes_only_what_it_names_and_can_be_undone() {
    let fixture = installed();
    fixture.sh("hardpan discard app/source");
    assert_eq!(fixture.status(), [TREE]);
    fixture
        .sh("hardpan discard app/target/a/lib/1; hardpan run true; hardpan undo; hardpan run true");
    assert_eq!(fixture.status(), [TREE]);
    fixture.sh("hardpan discard app");
    assert!(fixture.status().is_empty());
    assert_eq!(fixture.sh("hardpan undo >&2; hardpan run find app -type f | wc -l"), "240\n");
}

#[test]
fn an_install_on_the_host_sets_the_whole_tree_apart() {
    let fixture = installed();
    fixture.sh("mkdir -p app/target");
    assert_eq!(
        fixture.run("find app/target -type f | wc -l"),
        "240\n",
        "an empty folder is no install"
    );
    fixture.sh("echo host > app/target/own");
    assert_eq!(fixture.run("ls app/target"), "own\n");
    fixture.attempt("hardpan status --all").expect(0, &["480 B"]);
}

#[test]
fn decisions_in_mid_run_reach_it_and_lose_none_of_it() {
    const COUNT: &str = "find app -type f | wc -l";
    let run = Started::new(installed(), "");
    run.exec("rm app/target/a/lib/1; echo y > app/target/b/lib/new; echo z > app/target/c/lib/1");
    assert_eq!(run.status(), ["A app/source +1", TREE]);

    // This makes `app` live, while the tree in it stays staged.
    run.sh("hardpan adopt app/source; echo saved > app/source");
    assert_eq!(run.exec(&format!("cat app/source; {COUNT}")), "saved\n241\n");
    run.sh("hardpan discard app/target/d; hardpan adopt app/target/e");
    assert_eq!((run.exec(COUNT), run.sh(COUNT)), ("201\n".into(), "41\n".into()));
    run.sh("echo edited > app/target/e/lib/1");
    assert_eq!(run.exec("cat app/target/e/lib/1"), "edited\n");

    run.sh("hardpan stop");
    assert_eq!(run.status(), ["I app/target/ ignored: 160 files, 320 B; `adopt` leaves it"]);
    assert_eq!(run.run(&format!("cat app/target/c/lib/1; {COUNT}")), "z\n201\n");
}

#[test]
fn a_kill_at_any_move_of_it_loses_nothing() {
    let fixture = installed();
    for call in ["renameat2", "unlinkat"] {
        for nth in (1..).map(|step: u32| step * step) {
            let strace = format!("strace -o ../trace -e inject={call}:signal=KILL:when={nth}");
            let script = "cd app/target; rm -rf a/lib; mkdir a/lib; seq -f a/lib/%g 40 | xargs touch; : > b/lib/1";
            let _killed = fixture.attempt(&format!("{strace} hardpan run sh -c '{script}'"));
            wait_until("the stage is free", || fixture.attempt("hardpan run true").code == 0);
            // The kill may have cut the script itself short.
            let counts =
                fixture.run("cd app/target; find [b-f] -type f | wc -l; find -type f | wc -l");
            let (others, all) = counts.trim().split_once('\n').unwrap();
            assert_eq!(others, "200", "{call} {nth}");
            assert!(fixture.status()[1].contains(&format!(" {all} files")), "{call} {nth}");
            if !has_fault(&fixture.read("../trace")) {
                assert!(nth > 4, "only {nth} calls of {call}");
                break;
            }
        }
    }
}

#[test]
fn a_large_file_that_an_earlier_run_edited_is_not_read_again() {
    let fixture = ordinary();
    fixture.sh("head -c 20M /dev/zero > data");
    fixture.run("echo edited | dd of=data bs=1M seek=19 conv=notrunc");
    for command in ["run true", "status"] {
        fixture.sh(&format!("strace -y -o ../trace -e trace=read,pread64 hardpan {command}"));
        let reads = fixture.read("../trace").lines().filter(|line| line.contains("/data>")).count();
        assert!(reads <= 2, "{command} read it {reads} times");
    }
}

#[test]
fn its_line_counts_each_hold_and_a_restore_says_when_it_is_gone() {
    let fixture = installed();
    fixture.run("touch app/target/a/.envrc app/target/b/.envrc");
    fixture.attempt("hardpan status --held").expect(0, &["held: a/.envrc", "(and 1 more"]);
    fixture.sh("hardpan checkpoint good; hardpan run rm -r app/target");
    fixture.attempt("hardpan restore good").expect(1, &["not restored: app/target"]);
}
