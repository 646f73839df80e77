//! Edits to the envelope's files while a run is going.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};

use rustix::process::Signal;
use serde_json::Value;

use super::{Sleeper, Started, each_run};
use crate::fixture::{Fixture, each_staging, each_user, ordinary, wait_until};

const USERS_FILE: &str = "../../.config/hardpan/hardpan.toml";

/// A server on the host's loopback. The kernel completes connections to it, so it needs no thread.
struct Loopback {
    listener: TcpListener,
    port: u16,
}

impl Loopback {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        Self { listener, port }
    }

    /// A `[network]` table that lists this server under `key`.
    fn under(&self, key: &str) -> String {
        format!("[network]\n{key} = ['localhost:{}']\n", self.port)
    }

    /// A command that connects, and waits for the other side to close or to reset.
    fn visit(&self) -> String {
        format!("bash -c 'exec 3<> /dev/tcp/127.0.0.1/{}; cat <&3'", self.port)
    }

    /// Whether a command that joins the run gets through to this server.
    fn is_reached_from(&self, run: &Fixture) -> bool {
        let mut client = run.command_joined("", &self.visit()).spawn().unwrap();
        self.listener.set_nonblocking(true).unwrap();
        let mut is_reached = false;
        wait_until("the client has ended", || {
            is_reached |= self.listener.accept().is_ok();
            client.try_wait().unwrap().is_some()
        });
        is_reached
    }

    fn accept(&self) -> TcpStream {
        self.listener.set_nonblocking(false).unwrap();
        self.listener.accept().unwrap().0
    }
}

fn with_settings_folder(fixture: Fixture) -> Fixture {
    fixture.sh("mkdir -p ~/.config/hardpan/profiles");
    fixture
}

fn start_under(envelope: &str, flags: &str) -> Started {
    let fixture = with_settings_folder(ordinary());
    fixture.envelope(envelope);
    Started::new(fixture, flags)
}

/// The rule and origin of each denial in the log.
fn denials(fixture: &Fixture) -> Vec<String> {
    let log = fixture.sh("cat ~/.local/state/hardpan/receipts/current.jsonl");
    let receipts = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let denied = receipts.filter(|receipt| receipt["verdict"] == "denied");
    let describe = |receipt: Value| {
        let place = receipt["origin"].as_str().unwrap().rsplit('/').next().unwrap();
        format!("{} {place}", receipt["rule"].as_str().unwrap())
    };
    denied.map(describe).collect()
}

#[track_caller]
fn wait_for_reset(mut stream: TcpStream) {
    stream.set_nonblocking(true).unwrap();
    wait_until("the connection is reset", || {
        stream.read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::ConnectionReset)
    });
}

#[test]
fn a_new_deny_in_any_file_reaches_the_next_command_and_stays() {
    let profile = "../../.config/hardpan/profiles/own.toml";
    for file in ["hardpan.toml", "../hardpan.toml", USERS_FILE, "../named.toml", profile] {
        let server = Loopback::new();
        let fixture = with_settings_folder(ordinary()).with_repository();
        fixture.write("../named.toml", "");
        fixture.write(profile, "");
        let flags = "--envelope ../named.toml --profile own --allow-host localhost";
        let run = Started::new(fixture, &format!("{flags}:{}", server.port));
        assert!(server.is_reached_from(&run));

        run.write(file, &server.under("deny"));
        assert!(!server.is_reached_from(&run), "{file}");
        let name = file.rsplit('/').next().unwrap();
        assert_eq!(denials(&run), [format!("network.deny {name}:2")]);

        run.write(file, "version = 1");
        assert!(!server.is_reached_from(&run), "{file}");
    }
}

#[test]
fn a_new_deny_resets_an_open_connection_and_leaves_the_others() {
    for flags in ["", "--rm", "--adopt", "--sync"] {
        let denied = Loopback::new();
        let other = Loopback::new();
        let fixture = ordinary();
        let hosts = [denied.port, other.port].map(|port| format!("--allow-host localhost:{port}"));
        let first = format!("{} & {} &", denied.visit(), other.visit());
        let run = fixture.pause_run(&format!("{flags} {}", hosts.join(" ")), &first, "wait");
        let to_denied = denied.accept();
        let mut to_other = other.accept();

        fixture.write("hardpan.toml", &denied.under("deny"));
        wait_for_reset(to_denied);
        to_other.write_all(b"still open").unwrap();
        drop(to_other);
        run.resume().expect(0, &["still open", "is denied by", "hardpan.toml:2"]);
    }
}

#[test]
fn a_new_deny_covers_the_name_that_an_open_connection_has_claimed() {
    let server = Loopback::new();
    let run = start_under("", &format!("--allow-host localhost:{}", server.port));
    let head = "GET / HTTP/1.1\r\nHost: api.example.test\r\n\r\n";
    let visit = server.visit().replace("cat", &format!("printf \"{head}\" >&3; cat"));
    let _client = run.pause_exec(&format!("echo paused; {visit}"));
    let mut open = server.accept();
    open.read_exact(&mut vec![0; head.len()]).unwrap();

    run.write("hardpan.toml", "[network]\ndeny = ['api.example.test']");
    wait_for_reset(open);
}

#[test]
fn a_removed_grant_is_lost_for_good_and_an_added_one_never_arrives() {
    let [removed, kept, added] = [Loopback::new(), Loopback::new(), Loopback::new()];
    let allowing = |servers: [&Loopback; 2]| {
        format!(
            "[network]\nallow = {:?}",
            servers.map(|server| format!("localhost:{}", server.port))
        )
    };
    let run = start_under(&allowing([&removed, &kept]), "");
    let client = run.pause_exec(&format!("echo paused; {}", removed.visit()));
    let open = removed.accept();

    // The file is not trusted in this form.
    run.write("hardpan.toml", &allowing([&kept, &added]));
    wait_for_reset(open);
    client.wait().expect(1, &["reset"]);
    assert!(!removed.is_reached_from(&run));
    assert!(kept.is_reached_from(&run));
    assert_eq!(denials(&run), ["network.allow hardpan.toml:2"]);

    run.envelope(&allowing([&removed, &added]));
    assert!(!removed.is_reached_from(&run));
    assert!(!added.is_reached_from(&run));
}

#[test]
fn an_untrusted_grant_does_not_make_up_for_a_removed_one() {
    let server = Loopback::new();
    let fixture = with_settings_folder(ordinary());
    fixture.write(USERS_FILE, &server.under("allow"));
    let run = Started::new(fixture, "");
    run.write("hardpan.toml", &server.under("allow"));
    assert!(server.is_reached_from(&run));
    run.write(USERS_FILE, "version = 1");
    assert!(!server.is_reached_from(&run));
}

#[test]
fn a_name_that_was_looked_up_before_is_judged_again() {
    // The run's own resolver answers these, and nothing is looked up outside.
    let run = start_under("[network]\nallow = ['*.example.test']", "");
    run.exec("getent ahostsv4 a.example.test; getent ahostsv4 b.example.test");
    run.write("hardpan.toml", "[network]\nallow = ['a.example.test']");
    run.exec("getent ahostsv4 a.example.test; fails getent ahostsv4 b.example.test");
}

#[test]
fn a_port_that_is_no_longer_published_resets_its_connections() {
    let port = Loopback::new().port;
    let run = start_under(&format!("[network]\npublish = [{port}]"), "");
    let _server = run.pause_exec(&format!(
        "python3 -uc 'import socket
server = socket.create_server((\"127.0.0.1\", {port})); clients = []; print(\"paused\")
while True: clients.append(server.accept()[0]); clients[-1].send(b\"!\")'"
    ));
    let mut open = TcpStream::connect(("127.0.0.1", port)).unwrap();
    open.read_exact(&mut [0]).unwrap();

    run.write("hardpan.toml", "version = 1");
    wait_for_reset(open);
    let next = TcpStream::connect(("127.0.0.1", port));
    assert!(next.and_then(|mut next| next.read_exact(&mut [0])).is_err());
    assert_eq!(denials(&run), ["network.publish hardpan.toml:2"]);
}

#[test]
fn a_file_that_is_missing_or_half_saved_withholds_its_hosts_only_meanwhile() {
    let server = Loopback::new();
    let run = start_under(&server.under("allow"), "");
    for mishap in ["rm hardpan.toml", ": > hardpan.toml"] {
        run.sh(mishap);
        assert!(!server.is_reached_from(&run));
        run.attempt("hardpan status").expect(0, &["hardpan.toml is missing or empty"]);
        run.write("hardpan.toml", &server.under("allow"));
        assert!(server.is_reached_from(&run));
    }

    // So far, this limit would end the run.
    let mut saving = std::fs::File::create(run.workspace.join("hardpan.toml")).unwrap();
    saving.write_all(b"[limits]\nprocesses = 1").unwrap();
    assert!(!server.is_reached_from(&run));
    run.attempt("hardpan status").expect(0, &["hardpan.toml is open for writing"]);
    saving.write_all(format!("000\n{}", server.under("allow")).as_bytes()).unwrap();
    drop(saving);
    assert!(server.is_reached_from(&run));
}

#[test]
fn a_file_that_cannot_be_used_changes_nothing_and_the_others_still_count() {
    for mishap in ["echo 'oops =' >> hardpan.toml", "chmod 0 hardpan.toml"] {
        let server = Loopback::new();
        let run = start_under(&server.under("allow"), "");
        run.sh(mishap);
        assert!(server.is_reached_from(&run));
        let status = run.json("hardpan status --json");
        assert!(status["envelope_problems"][0].as_str().unwrap().contains("hardpan.toml"));

        run.write(USERS_FILE, &server.under("deny"));
        assert!(!server.is_reached_from(&run));
        run.exec("touch staged");
        assert!(run.attempt("hardpan status").stderr.contains("the run keeps the rules"));
    }
}

#[test]
fn a_new_time_limit_ends_a_run_and_is_named() {
    for fixture in each_user() {
        for flags in ["--rm", "--timeout 1h", "--floor landlock"] {
            let mut run = fixture.pause_run(flags, "trap 'echo terminated' TERM", "");
            fixture.write("hardpan.toml", "[limits]\ntime = '1ms'");
            wait_until("the run has ended", || run.0.try_wait().unwrap().is_some());
            run.wait().expect(124, &["terminated", "time limit of 1ms", "hardpan.toml:2"]);
            fixture.sh("rm hardpan.toml");
        }
    }
}

#[test]
fn a_new_or_lower_limit_is_kept_and_stays() {
    let many = "for each in $(seq 20); do sleep 600 & done; echo paused; wait";
    let large =
        "python3 -uc 'import time; kept = b\"x\" * (64 << 20); print(\"paused\"); time.sleep(600)'";
    for (before, after, script) in [
        ("", "processes = 10", many),
        ("processes = 500", "processes = 10", many),
        ("", "memory = '32MiB'", large),
        ("memory = '4GiB'", "memory = '32MiB'", large),
        ("disk = '1GiB'", "disk = '1MiB'", "head -c 4M /dev/zero > large; echo paused; sleep 600"),
    ] {
        let fixture = with_settings_folder(ordinary());
        fixture.write(USERS_FILE, &format!("[limits]\n{before}"));
        let run = fixture.pause_run("", "", "");
        let joined = fixture.pause_exec(script);
        fixture.write("hardpan.toml", &format!("\n[limits]\n{after}"));
        wait_until("the run has ended", || fixture.attempt_exec("", "true").code == 125);
        let resource = after.split(' ').next().unwrap();
        run.wait().expect(124, &[&format!("limit on {resource}"), "hardpan.toml:3"]);
        joined.wait().expect(124, &[]);
    }

    let run = Started::new(ordinary(), "");
    run.exec("head -c 4M /dev/zero > first");
    run.write("hardpan.toml", "[limits]\ndisk = '1MiB'");
    run.exec("true");
    run.write("hardpan.toml", "[limits]\ndisk = '1GiB'");
    run.attempt_exec("", "head -c 4M /dev/zero > second; sleep 60").expect(124, &["disk"]);
}

#[test]
fn a_time_limit_reaches_a_run_that_has_no_command() {
    for run in each_run() {
        let sleeper = Sleeper::new();
        let joined = run.pause_exec(&format!("echo paused; {}", sleeper.command()));
        sleeper.wait_for(1);
        run.write("hardpan.toml", "[limits]\ntime = '1ms'");
        sleeper.wait_for(0);
        joined.wait().expect(124, &["time limit"]);
    }
}

#[test]
fn what_a_run_wrote_under_an_added_hold_stays_held_once_that_is_removed() {
    for is_killed in [false, true] {
        for fixture in each_staging() {
            let run = Started::new(fixture, "");
            run.exec("echo 1 > held; echo 1 > denied");
            run.sh("hardpan adopt; test -e held; test -e denied");

            run.write("hardpan.toml", "[files]\nhold = ['held']\ndeny_write = ['denied']");
            run.exec("echo 2 | tee held denied free");
            wait_until("the rules are stored", || {
                run.json("hardpan status --json")["envelope_problems"][0].is_null()
            });
            let adopts_neither = || {
                let _code = run.attempt("hardpan adopt").code;
                assert_eq!(
                    ["held", "denied", "free"].map(|file| run.read(file)),
                    ["1\n", "1\n", "2\n"]
                );
            };
            adopts_neither();
            run.sh("rm hardpan.toml");
            adopts_neither();

            if is_killed {
                run.signal(Signal::KILL);
                run.wait_for_stage();
            } else {
                run.sh("hardpan stop");
            }
            adopts_neither();
            run.sh("hardpan adopt held; grep -x 2 held");
        }
    }
}

#[test]
fn a_hold_that_is_added_just_before_the_end_is_kept_too() {
    let fixture = ordinary();
    let run = fixture.pause_run("", "touch held", "");
    fixture.write("hardpan.toml", "[files]\nhold = ['held']");
    run.resume().expect(0, &[]);
    fixture.sh("rm hardpan.toml; hardpan status | grep 'hardpan.toml:2'");
}

#[test]
fn sync_obeys_an_added_hold_even_once_it_is_removed() {
    let run = Started::new(ordinary(), "--sync");
    run.exec("echo 1 > held");
    wait_until("the file is adopted", || run.has("held"));

    run.write("hardpan.toml", "[files]\nhold = ['held']");
    run.exec("echo 2 > held; touch first");
    wait_until("the other file is adopted", || run.has("first"));
    wait_until("the rules are stored", || {
        run.json("hardpan status --json")["envelope_problems"][0].is_null()
    });
    run.sh("rm hardpan.toml");
    run.exec("echo 3 > held; touch second");
    wait_until("the other file is adopted", || run.has("second"));
    run.sh("hardpan stop");
    assert_eq!(run.read("held"), "1\n");
}

#[test]
fn status_names_what_needs_a_restart_even_while_the_run_is_suspended() {
    let fixture = ordinary();
    fixture.sh("mkdir ../library docs; echo dummy > secret");
    fixture.envelope("[files]\nread = ['../library']\n[env]\nset = { TOKEN = 'dummy-value' }");
    let run = Started::new(fixture, "");
    let pending = || {
        let status = run.json("hardpan status --json");
        let rules = status["needs_restart"].as_array().unwrap().iter();
        Vec::from_iter(rules.map(|pending| pending["rule"].as_str().unwrap().to_owned()))
    };
    assert!(pending().is_empty());

    let tighter = "[files]\nhide = ['secret']\ndeny_write = ['db']\nhold = ['ci']\nread = ['docs']";
    run.write("hardpan.toml", tighter);
    let expected = ["files.hide", "files.deny_write", "files.read", "files.read", "env.set"];
    assert_eq!(pending(), expected);
    run.exec("cat secret; ls ../library");

    run.signal(Signal::STOP);
    assert_eq!(pending(), expected);
    let said = ["needs a restart: `secret` in `files.hide` at", "hardpan.toml:2", "is suspended"];
    let status = run.attempt("hardpan status").expect(0, &said);
    assert!(!status.stderr.contains("dummy-value"));

    // A killed run's notes are not the next one's.
    run.signal(Signal::KILL);
    run.sh("rm hardpan.toml");
    run.wait_for_stage();
    let next = run.pause_run("", "", "");
    assert!(pending().is_empty());
    next.resume().expect(0, &[]);
}
