//! Long work says so on a terminal. Here a lock makes it long, for as long as the test needs.

use std::fs::File;

use crate::fixture::{Fixture, JOURNALS_LOCK, Terminal, ordinary};

const ERASE: &str = "\r\x1b[K";
const WAITING: &str = "hardpan: waiting for another command's adoption";

/// Types `command` at a new terminal.
fn typed(fixture: &Fixture, command: &str) -> Terminal {
    let mut terminal = Terminal::open(fixture);
    terminal.send(&format!("{command}; echo ended $?\n"));
    terminal
}

#[test]
fn the_end_of_a_run_shows_its_line_after_the_commands_last_output() {
    let fixture = ordinary();
    fixture.sh("run true");
    let lock = File::open(fixture.sh(&format!("echo {JOURNALS_LOCK}")).trim_end()).unwrap();

    let mut terminal = Terminal::open(&fixture);
    let script = "touch a; echo beg''un; read line; sleep 0.1; printf unfinished";
    terminal.send(&format!("hardpan run --adopt --frozen sh -c \"{script}\"\n")).see("begun");
    lock.lock().unwrap();
    let output = terminal.send("\n").see("hardpan: updating the stage (");
    lock.unlock().unwrap();

    assert!(output.contains("unfinished"), "{output:?}");
    terminal.see(&format!("{ERASE}hardpan: adopted 1 change"));
}

#[test]
fn long_work_shows_a_line_that_is_erased_and_only_to_a_person_at_the_terminal() {
    let fixture = ordinary();
    fixture.sh("run touch a; for name in json pipe job; do hardpan fork $name; done");
    let lock = File::open(fixture.sh(&format!("echo {JOURNALS_LOCK}")).trim_end()).unwrap();
    lock.lock().unwrap();

    // These begin first, so each would have drawn its line by the time that the last has.
    let mut silent = [
        "hardpan discard --name json --json",
        "hardpan discard --name pipe | cat",
        "hardpan discard --name job & wait",
    ]
    .map(|command| typed(&fixture, command));
    for terminal in &mut silent {
        terminal.see(WAITING);
    }
    let mut shown = Terminal::open(&fixture);
    shown.send("hardpan adopt --dry-run\n").see("hardpan: adopting (");
    lock.unlock().unwrap();

    shown.see(&format!("{ERASE}would adopt 1 change\r\n  a\r\n"));
    assert_eq!(shown.prompt(), "outer> ");
    for terminal in &mut silent {
        let output = terminal.see("ended 0");
        assert!(!output.contains(ERASE), "{output:?}");
    }
}
