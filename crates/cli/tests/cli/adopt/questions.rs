//! `adopt -p` and `discard -p`, and the commands that wait meanwhile.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::fixture::{JOURNALS_LOCK, Started, Terminal, each_user, ordinary};

fn answer(terminal: &mut Terminal, answers: &[(&str, &str)]) {
    for (question, answer) in answers {
        terminal.see(question);
        terminal.send(&format!("{answer}\n"));
    }
    terminal.prompt();
}

#[test]
fn adopt_patch_asks_file_by_file_and_hunk_by_hunk() {
    for fixture in each_user() {
        fixture.sh("seq 1 30 > edited; run sh -c 'sed -i \"s/^2$/two/; s/^28$/late/\" edited; touch no yes'");
        fixture.attempt("hardpan adopt -p").expect(2, &["needs a terminal"]);
        let mut terminal = Terminal::open(&fixture);
        terminal.send("hardpan adopt -p\n");
        answer(
            &mut terminal,
            &[
                ("Adopt edited?", "s"),
                ("hunk 1 of 2?", "n"),
                ("hunk 2 of 2?", "y"),
                ("Adopt no?", "n"),
                ("Adopt yes?", "y"),
            ],
        );
        assert_eq!(fixture.sh("grep '[a-z]' edited; ls"), "late\nedited\nyes\n");
        assert_eq!(fixture.status(), ["M edited +1 -1", "A no"]);
        fixture.sh("hardpan undo");
        assert_eq!(fixture.status(), ["M edited +2 -2", "A no", "A yes"]);
    }
}

#[test]
fn discard_patch_drops_just_the_files_and_hunks_that_are_picked() {
    let fixture = ordinary();
    fixture.sh("seq 1 30 > edited");
    let run = Started::new(fixture, "");
    run.exec("sed -i 's/^2$/two/; s/^28$/late/' edited; touch no yes");
    run.attempt("hardpan discard -p").expect(2, &["needs a terminal"]);

    let mut terminal = Terminal::open(&run);
    terminal.send("hardpan discard -p\n");
    answer(
        &mut terminal,
        &[
            ("Discard edited?", "s"),
            ("hunk 1 of 2?", "n"),
            ("hunk 2 of 2?", "y"),
            ("Discard no?", "n"),
            ("Discard yes?", "y"),
        ],
    );
    assert_eq!(run.exec("grep '[a-z]' edited; ls"), "two\nedited\nno\n");
    run.sh("hardpan undo");
    assert_eq!(run.exec("grep '[a-z]' edited; ls"), "two\nlate\nedited\nno\nyes\n");
}

#[test]
fn a_question_blocks_no_other_stage_and_overwrites_nothing_that_was_adopted_meanwhile() {
    let fixture = ordinary();
    fixture.sh("run sh -c 'echo first > a'; run --name other sh -c 'echo second > a'");
    let mut terminal = Terminal::open(&fixture);
    terminal.send("hardpan adopt -p\n").see("Adopt a?");

    let other = fixture.attempt("hardpan checkpoint --name other; hardpan adopt --name other");
    assert_eq!(other.expect(0, &["adopted 1 change"]).stderr, "");
    terminal.send("y\n").prompt();
    assert_eq!(fixture.read("a"), "second\n");
    assert!(fixture.status()[0].starts_with("C a"), "{:?}", fixture.status());
}

#[test]
fn a_command_that_waits_for_a_lock_says_for_what() {
    let fixture = ordinary();
    fixture.sh("run touch a; hardpan adopt; run touch b");
    // The lock is held until stdin is closed.
    let script = format!("flock --close {JOURNALS_LOCK} sh -c 'hardpan adopt & cat' 2>&1");
    let mut command = fixture.command(&script);
    let mut holder = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(holder.stdout.take().unwrap()).lines().map(Result::unwrap);

    let said = lines.next().unwrap();
    assert!(said.starts_with("hardpan: waiting for another command's adoption"), "{said}");
    assert!(!fixture.has("b"));
    assert!(holder.wait().unwrap().success());
    assert!(lines.next().unwrap().starts_with("adopted 1 change"));
}
