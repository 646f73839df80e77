//! A run on a terminal, under a shell with job control.

use crate::fixture::{Fixture, Terminal, count_processes, each_user, wait_until};

/// Shows what a full-screen program does: it takes raw keys and redraws when resized.
pub const FULL_SCREEN: &str = r#"cat > screen.py <<'END'
import os, select, signal, sys, tty
def draw():
    os.write(1, b'size %dx%d;' % tuple(os.get_terminal_size(1)))
tty.setraw(0)
os.write(1, b'\x1b[?1049h\x1b[?25l')
# If a signal comes just before a read blocks, Python's handler waits for the key. A pipe has no such gap.
resized, wakeup = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(wakeup)
signal.signal(signal.SIGWINCH, lambda *_: None)
draw()
while True:
    if resized in select.select([0, resized], [], [])[0]:
        os.read(resized, 1)
        draw()
    elif (key := os.read(0, 1)) == b'q':
        break
    else:
        os.write(1, b'key %d;' % key[0])
END"#;

/// Uses the program of [`FULL_SCREEN`] under `hardpan VERB`.
pub fn check_full_screen(fixture: &Fixture, verb: &str) {
    let mut terminal = Terminal::open(fixture);
    let modes = terminal.modes();
    terminal.send(&format!("hardpan {verb} python3 screen.py\n")).see("size 80x24;");
    terminal.send("\x03").see("key 3;");
    terminal.resize(50, 132);
    terminal.see("size 132x50;");
    assert!(terminal.send("q").prompt().contains("\x1b[?25h\x1b[?1049l"));
    assert_eq!(terminal.modes(), modes);
}

#[test]
fn a_full_screen_program_gets_keys_and_resizes_and_its_modes_are_undone() {
    for fixture in each_user() {
        fixture.sh(FULL_SCREEN);
        check_full_screen(&fixture, "run");
    }
}

#[test]
fn modes_are_restored_however_hardpan_ends() {
    for fixture in each_user() {
        fixture.sh(FULL_SCREEN);
        let mut terminal = Terminal::open(&fixture);
        let modes = terminal.modes();
        for signal in ["TERM", "HUP", "KILL"] {
            terminal
                .send("sh -c 'echo $$ > ../pid; exec hardpan run --rm python3 screen.py'\n")
                .see("size 80x24;");
            wait_until("keys are relayed", || terminal.modes() != modes);
            fixture.sh(&format!("kill -{signal} $(cat ../pid)"));
            terminal.prompt();
            wait_until("the modes are back", || terminal.modes() == modes);
        }
    }
}

#[test]
fn modes_are_restored_if_the_command_ends_before_the_kill_is_noticed() {
    use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

    let fixture = crate::fixture::own_user();
    let mut terminal = Terminal::open(&fixture);
    let modes = terminal.modes();
    terminal
        .send("sh -c 'echo $$ > ../pid; exec hardpan run --rm sh -c \"echo up$((1+1)); cat\"'\n")
        .see("up2");
    wait_until("keys are relayed", || terminal.modes() != modes);

    // While there are copies of hardpan's sockets, its death shows only in the pty's hang-up.
    let pid = fixture.read("../pid").trim().parse().unwrap();
    let hardpan = pidfd_open(Pid::from_raw(pid).unwrap(), PidfdFlags::empty()).unwrap();
    let is_socket = |number: &i32| {
        let target = std::fs::read_link(format!("/proc/{pid}/fd/{number}"));
        target.is_ok_and(|target| target.to_string_lossy().starts_with("socket:"))
    };
    let copy = |number| pidfd_getfd(&hardpan, number, PidfdGetfdFlags::empty()).unwrap();
    let sockets = Vec::from_iter((0..64).filter(is_socket).map(copy));
    assert!(!sockets.is_empty());

    fixture.sh(&format!("kill -KILL {pid}"));
    wait_until("the modes are back", || terminal.modes() == modes);
}

#[test]
fn control_c_interrupts_and_control_z_suspends_until_fg() {
    for fixture in each_user() {
        let mut terminal = Terminal::open(&fixture);
        let modes = terminal.modes();
        let relayed =
            |terminal: &Terminal| wait_until("keys are relayed", || terminal.modes() != modes);
        // dash loses a SIGINT that comes while it starts a program, so this script has only builtins.
        terminal
            .send("hardpan run sh -c 'echo up$((1+1)); read line; echo got:$line; read line'\n")
            .see("up2");
        relayed(&terminal);
        assert!(terminal.send("\x1a").prompt().contains("Stopped"));
        assert_eq!(terminal.modes(), modes);
        terminal.send("fg\n");
        relayed(&terminal);
        terminal.send("typed\n").see("got:typed");
        terminal.send("\x03").prompt();
        terminal.send("echo code:$?\n").see("code:130");
        assert_eq!(terminal.modes(), modes);
    }
}

#[test]
fn a_control_d_that_was_typed_ahead_ends_the_input() {
    for fixture in each_user() {
        let mut terminal = Terminal::open(&fixture);
        // The first Ctrl-D after text only hands that text over.
        for (typed, length) in [("\x04", 0), ("one\ntwo\n\x04", 8), ("part\x04\x04", 4)] {
            terminal.send(&format!("echo length:$(hardpan run wc -c)\n{typed}"));
            terminal.see(&format!("length:{length}\r\n"));
            terminal.prompt();
            terminal.send(&format!("hardpan run sh -c 'echo length:$(wc -c)'\n{typed}"));
            terminal.see(&format!("length:{length}\r\n"));
            terminal.prompt();
        }
    }
}

#[test]
fn the_command_never_holds_the_callers_terminal() {
    for fixture in each_user() {
        let mut terminal = Terminal::open(&fixture);
        terminal
            .send("D='stat -Lc %d:%i /dev/stdin'; $D > ../outer; hardpan run $D > ../inner\n")
            .prompt();
        assert_ne!(fixture.read("../outer"), fixture.read("../inner"));
        assert!(fixture.read("../inner").contains(':'));
    }
}

#[test]
fn in_a_pipeline_keys_go_to_whoever_reads_them() {
    for fixture in each_user() {
        let mut terminal = Terminal::open(&fixture);
        let modes = terminal.modes();
        // No other test sleeps for just this long.
        let seconds = format!("600.{}", std::process::id());
        let writer = format!("test -p /dev/stdout && test -t 2 && exec sleep {seconds}");
        let reader = "stty -icanon <&2; echo on$((1+1)); head -c 3 <&2 | tr a-z A-Z; stty icanon <&2; echo !";
        terminal.send(&format!("hardpan run sh -c '{writer}' | sh -c '{reader}'\n"));
        // A shell that is still starting could lose the Ctrl-C below.
        wait_until("the writer sleeps", || count_processes(&format!("sleep\0{seconds}\0")) == 1);
        terminal.see("on2");
        terminal.send("abc").see("ABC");
        terminal.see("!");
        terminal.send("\x03").prompt();

        terminal.send("hardpan run head -n 1 | tr a-z A-Z\n");
        wait_until("keys are relayed", || terminal.modes() != modes);
        terminal.send("typed\n").see("TYPED");
        terminal.prompt();
        assert_eq!(terminal.modes(), modes);
    }
}

#[test]
fn a_background_run_leaves_the_terminal_alone_until_it_is_brought_forward() {
    for fixture in each_user() {
        let mut terminal = Terminal::open(&fixture);
        let modes = terminal.modes();
        terminal.send("hardpan run sh -c 'read line; echo got:$line' &\n").prompt();
        wait_until("it stops for input", || terminal.send("jobs\n").prompt().contains("Stopped"));
        assert_eq!(terminal.modes(), modes);
        terminal.send("fg\n");
        wait_until("keys are relayed", || terminal.modes() != modes);
        terminal.send("typed\n").see("got:typed");
    }
}
