//! A joined command on a terminal, under a shell with job control.

use super::{Sleeper, each_run};
use crate::fixture::{Terminal, ordinary, wait_until};
use crate::run::terminal::{FULL_SCREEN, check_full_screen};

#[test]
fn a_full_screen_program_gets_keys_and_resizes_and_its_modes_are_undone() {
    for run in each_run() {
        run.exec(FULL_SCREEN);
        check_full_screen(&run, "exec");
    }
}

#[test]
fn modes_are_restored_however_the_command_ends() {
    for run in each_run() {
        run.exec(FULL_SCREEN);
        let mut terminal = Terminal::open(&run);
        let modes = terminal.modes();
        for end in ["kill -TERM $(cat ../pid)", "kill -KILL $(cat ../pid)", "hardpan halt"] {
            terminal
                .send("sh -c 'echo $$ > ../pid; exec hardpan exec python3 screen.py'\n")
                .see("size 80x24;");
            assert_ne!(terminal.modes(), modes);
            eprintln!("{end}");
            run.sh(end);
            terminal.prompt();
            wait_until("the modes are back", || terminal.modes() == modes);
        }
    }
}

#[test]
fn control_c_interrupts_and_control_z_suspends_until_fg() {
    for run in each_run() {
        let mut terminal = Terminal::open(&run);
        let modes = terminal.modes();
        // Unlike dash, cat cannot lose a SIGINT.
        terminal.send("hardpan exec sh -c 'echo up$((1+1)); exec cat -E'\n").see("up2");
        assert!(terminal.send("\x1a").prompt().contains("Stopped"));
        assert_eq!(terminal.modes(), modes);
        run.exec("true");

        terminal.send("fg\n");
        wait_until("keys are relayed", || terminal.modes() != modes);
        terminal.send("typed\n").see("typed$");
        terminal.send("\x03").prompt();
        terminal.send("echo code:$?\n").see("code:130");
        assert_eq!(terminal.modes(), modes);
    }
}

#[test]
fn a_background_command_leaves_the_terminal_alone_until_it_is_brought_forward() {
    for run in each_run() {
        let mut terminal = Terminal::open(&run);
        let modes = terminal.modes();
        terminal.send("hardpan exec sh -c 'read line; echo got:$line' &\n").prompt();
        wait_until("it stops for input", || terminal.send("jobs\n").prompt().contains("Stopped"));
        assert_eq!(terminal.modes(), modes);
        terminal.send("fg\n");
        wait_until("keys are relayed", || terminal.modes() != modes);
        terminal.send("typed\n").see("got:typed");
    }
}

#[test]
fn the_command_holds_neither_its_callers_terminal_nor_the_first_commands() {
    let fixture = ordinary();
    let mut first = Terminal::open(&fixture);
    let identify = "stat -Lc %d:%i /dev/stdin";
    first
        .send(&format!("hardpan run sh -c '{identify} > first; echo up$((1+1)); read line'\n"))
        .see("up2");

    let mut second = Terminal::open(&fixture);
    second.send(&format!("{identify} > ../outer; hardpan exec {identify} > ../inner\n")).prompt();
    assert!(fixture.read("../inner").contains(':'));
    assert_ne!(fixture.read("../inner"), fixture.read("../outer"));
    assert_ne!(fixture.read("../inner"), fixture.exec("cat first"));
    fixture.attempt_exec("", "echo > /dev/tty").expect(2, &["No such device"]);
    first.send("\n").prompt();
}

#[test]
fn a_process_that_is_left_on_the_terminal_lives_on() {
    for run in each_run() {
        let sleeper = Sleeper::new();
        run.exec("mkfifo go");
        let mut terminal = Terminal::open(&run);
        let sleep = format!("exec {} <&- >&- 2>&-", sleeper.command());
        terminal
            .send(&format!("hardpan exec sh -c '(read line < go; seq 100000 && {sleep}) &'\n"))
            .prompt();
        run.exec("timeout 60 sh -c 'echo > go'");
        sleeper.wait_for(1);

        // Nothing has the pty open now, so it hangs up, and its session's leader exits.
        wait_until("no session leader is left", || run.processes_named("hardpan-exec").is_empty());
        assert_eq!(sleeper.count(), 1);
    }
}

#[test]
fn a_suspended_run_refuses_to_be_joined_and_can_be_stopped() {
    let fixture = ordinary();
    let mut terminal = Terminal::open(&fixture);
    terminal.send("hardpan run sh -c 'touch file; echo up$((1+1)); exec cat'\n").see("up2");
    assert!(terminal.send("\x1a").prompt().contains("Stopped"));
    fixture.attempt("hardpan exec true").expect(125, &["is suspended", "`fg`", "`kill -CONT "]);
    fixture.attempt("timeout 60 hardpan stop").expect(0, &["1 change staged"]);
}
