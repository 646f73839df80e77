//! Who can reach a run's control socket.

use std::os::unix::net::UnixListener;

use rustix::process::Signal;

use super::{FLOORS, Started, each_run};
use crate::fixture::{Snapshot, each_user, is_root, ordinary, own_user, report_skipped};

/// Has hardpan take Landlock for that of Linux 6.1, which cannot forbid connecting to a socket.
const OLD_LANDLOCK: &str =
    "strace -f -o /dev/null -e inject=landlock_create_ruleset:retval=2:when=1..2";

/// Connects to the socket in the folder that it is given, says what follows that, and prints the answer.
const CLIENT: &str = "import contextlib, os, socket, struct, sys
os.chdir(sys.argv[1])
if 'AS_USER' in os.environ:
    os.setuid(int(os.environ['AS_USER']))
client = socket.socket(socket.AF_UNIX)
client.connect('default')
print('connected')
if words := sys.argv[2:]:
    keys = [os.open('.key', os.O_WRONLY | os.O_CREAT)] if 'WITH_KEY' in os.environ else []
    # A peer that is refused may be hung up on first, and its answer is there all the same.
    with contextlib.suppress(BrokenPipeError):
        socket.send_fds(client, [b''.join(struct.pack('<I', len(word)) + word.encode() for word in words)], keys)
client.shutdown(socket.SHUT_WR)
print(client.recv(4096))";

const REFUSAL: &str = "only from its own user, outside every run";

fn sockets_folder(run: &Started) -> String {
    run.sh("echo ~/.local/state/hardpan/workspaces/*/control").trim_end().to_owned()
}

#[test]
fn no_grant_lets_a_run_connect() {
    for fixture in each_user() {
        fixture.write("client.py", CLIENT);
        let run = Started::new(fixture, "");
        let connect = format!("python3 client.py {}", sockets_folder(&run));
        run.attempt(&connect).expect(0, &["connected"]);
        assert_eq!(run.exec(&format!("fails {connect}")), "");

        for grant in [
            "--read ~/.local",
            "--read ~/.local/state",
            "--write ~/.local",
            "--write ~/.local/state",
        ] {
            for launcher in ["", OLD_LANDLOCK] {
                for floor in FLOORS {
                    let script =
                        format!("{launcher} hardpan run --rm {floor} {grant} -- {connect}");
                    let ended = run.attempt(&script);
                    // Either the grant is refused, or the client fails.
                    assert!(matches!(ended.code, 1 | 125), "{script}: {ended:#?}");
                    assert_eq!(ended.stdout, "", "{script}");
                }
            }
        }
    }
}

#[test]
fn a_peer_inside_a_run_is_refused_even_where_it_can_connect() {
    for fixture in each_user() {
        // A run that has another state folder knows nothing of this one, and can be granted it.
        let state = "XDG_STATE_HOME=$TOP/state";
        let run = Started::by(fixture, &format!("{state} hardpan start --json"));
        run.write("client.py", CLIENT);
        // hardpan itself would not try, since it knows that it is inside a run.
        let stop = r#"env WITH_KEY=1 python3 client.py $TOP/state/hardpan/workspaces/*/control '{"version": 4}' '"Stop"'"#;
        let inside = format!("{OLD_LANDLOCK} hardpan run --rm --write $TOP/state --");
        run.attempt(&format!("{inside} {stop}")).expect(0, &[REFUSAL]);
        run.sh(&format!("{state} hardpan exec true; {stop}; {state} fails hardpan exec true"));
    }
}

#[test]
fn a_peer_without_the_key_is_refused() {
    let run = Started::new(ordinary(), "");
    run.write("../client.py", CLIENT);
    let stop =
        format!(r#"python3 ../client.py {} '{{"version": 4}}' '"Stop"'"#, sockets_folder(&run));
    run.attempt(&stop).expect(0, &[REFUSAL]);
    run.exec("true");
}

#[test]
fn another_user_is_refused_by_the_modes_and_then_by_the_run() {
    if !is_root() {
        return report_skipped("it needs a second user");
    }
    let run = Started::new(own_user(), "");
    run.write("../client.py", CLIENT);
    let folder = sockets_folder(&run);
    assert_eq!(run.sh(&format!("stat -c %a {folder} {folder}/default")), "700\n600\n");

    let connect = format!("python3 ../client.py {folder}");
    run.attempt(&format!("AS_USER=54321 {connect}")).expect(1, &["Permission denied"]);
    run.sh(&format!("chmod 711 {folder}; chmod 666 {folder}/default"));
    run.attempt(&format!("AS_USER=54321 {connect}")).expect(0, &[REFUSAL]);
    assert_eq!(run.sh(&connect), "connected\nb''\n");
}

#[test]
fn a_client_that_sends_nonsense_or_nothing_harms_no_other() {
    let run = Started::new(ordinary(), "");
    run.write("../client.py", CLIENT);
    let folder = sockets_folder(&run);
    run.attempt(&format!("python3 ../client.py {folder} nonsense"))
        .expect(0, &["cannot read the request"]);

    // This client stays silent while it waits for the other two.
    run.sh(&format!(
        "python3 -c 'import os, socket, subprocess, sys
here = os.getcwd(); os.chdir(sys.argv[1])
silent = socket.socket(socket.AF_UNIX); silent.connect(\"default\")
subprocess.run(\"hardpan exec true && hardpan stop\", shell=True, cwd=here, check=True, timeout=60)' {folder}"
    ));
}

#[test]
fn it_works_under_a_long_state_path_and_stage_name() {
    let state = format!("export XDG_STATE_HOME=$TOP/{0}/{0};", "long".repeat(50));
    let name = format!("--name {}", "n".repeat(64));
    let run = Started::by(ordinary(), &format!("{state} hardpan start --json {name}"));
    run.attempt(&format!("{state} hardpan exec {name} touch file; hardpan stop {name}"))
        .expect(0, &["1 change staged"]);
}

#[test]
fn a_stale_socket_is_harmless() {
    let run = Started::new(ordinary(), "");
    run.signal(Signal::KILL);
    crate::fixture::wait_until("the stage is free", || run.attempt("hardpan discard").code == 0);
    run.sh(&format!("test -S {}/default", sockets_folder(&run)));

    run.attempt("hardpan exec true").expect(125, &["no sandbox is running on the stage"]);
    run.attempt("hardpan stop").expect(2, &["no sandbox is running on the stage"]);
    run.sh("hardpan halt; hardpan resume; hardpan start; hardpan exec true; hardpan stop");
}

#[test]
fn hardpans_own_commands_typed_inside_a_run_change_nothing_outside() {
    for run in each_run() {
        run.sh("hardpan run --name other touch staged");
        let state = run.home.join(".local/state/hardpan");
        let commands = [
            "stop",
            "halt",
            "halt --all",
            "exec touch joined",
            "start --name third --idle-timeout 0",
            "adopt --name other",
            "discard --name other",
            "undo",
            "init",
            "trust",
            "clean --all",
        ];
        // The commands name the real state folder and workspace, wherever the floor has put the run's own.
        let real = format!(
            "export XDG_STATE_HOME={}; cd {}",
            state.parent().unwrap().display(),
            run.workspace.display()
        );
        let script = commands.map(|command| format!("hardpan {command} || true")).join("\n");
        let paused = run.pause_exec(&format!(
            "hardpan --version >&2; echo paused; read line\n{script}\n{real}\n{script}\necho done"
        ));
        let live = Snapshot::exact(&run.workspace);
        let other = || run.sh("hardpan status --name other");
        let staged = other();
        let receipts = run.receipts().len();

        paused.resume().expect(0, &["done"]);
        Snapshot::exact(&run.workspace).assert_is(&live, "the commands");
        assert_eq!(other(), staged);
        // The one new receipt is the outcome of the script itself.
        assert_eq!(run.receipts().len(), receipts + 1);
        assert_eq!(run.sh("ls ~/.local/state/hardpan/workspaces/*/stages"), "default\nother\n");
        run.exec("test ! -e joined");
    }
}

#[test]
fn halt_wakes_each_run_through_its_socket() {
    for halt in ["hardpan halt", "hardpan halt --all"] {
        let run = Started::new(own_user(), "");
        // This stands for a second run, which is resting. A short path to it fits a socket's address.
        run.sh(&format!("ln -s {} $TOP/sockets", sockets_folder(&run)));
        let resting = UnixListener::bind(run.top().join("sockets/other")).unwrap();
        resting.set_nonblocking(true).unwrap();
        run.sh(halt);
        assert!(resting.accept().is_ok());
    }
}
