//! Host ports, published ports, sockets and devices.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use crate::fixture::{each_user, ordinary};

#[test]
fn localhost_reaches_that_one_host_port_and_the_run_keeps_its_others() {
    for fixture in each_user() {
        let script = "python3 -m http.server 8081 2>/dev/null & until curl -s localhost:8081/raw.py; do sleep 0.02; done
            curl -sS localhost:8080/page 127.0.0.1:8080/page; kill $!";
        let (ended, visits) =
            fixture.in_lab(&format!("hardpan run --allow-host localhost:8080 sh -ec '{script}'"));
        ended.expect(0, &["import socket", "served\nserved\n"]);
        assert_eq!(visits.lines().count(), 2, "{visits}");
    }
}

#[test]
fn a_published_port_is_on_the_hosts_loopback_only() {
    for fixture in each_user() {
        // If a check fails, the trap ends the server, which would otherwise keep the test waiting.
        let (ended, _) = fixture.in_lab(
            "hardpan run --publish 3000 python3 -m http.server 3000 2>/dev/null & trap 'kill $!' EXIT
            until curl -s localhost:3000/raw.py; do sleep 0.02; done
            fails curl -s 127.0.0.9:3000; fails hardpan run --rm --publish 3000 true; trap - EXIT; kill $!; wait; fails curl -s localhost:3000
            fails hardpan run --publish 3001 --allow-host localhost:3001 true",
        );
        ended.expect(
            0,
            &["import socket", "cannot publish port 3000", "port 3001 cannot be published"],
        );
    }
}

#[test]
fn a_granted_socket_connects_and_its_neighbour_does_not() {
    for fixture in each_user() {
        let listeners = ["granted", "other"].map(|name| {
            let path = fixture.home.join(name);
            let listener = UnixListener::bind(&path).unwrap();
            listener.set_nonblocking(true).unwrap();
            std::fs::set_permissions(path, PermissionsExt::from_mode(0o777)).unwrap();
            listener
        });
        fixture.envelope("[files]\nread = ['~']\n[network]\nsockets = ['~/granted']");
        let connect = |name| {
            format!(
                "python3 -c 'import socket, os; socket.socket(socket.AF_UNIX).connect(os.environ[\"HOME\"] + \"/{name}\")'"
            )
        };
        fixture.run(&format!("{}; fails {}", connect("granted"), connect("other")));
        assert_eq!(listeners.each_ref().map(|listener| listener.accept().is_ok()), [true, false]);
        fixture.attempt("hardpan audit").expect(1, &["~/granted: whatever listens on this socket"]);
        fixture.attempt_run("--hide ~/granted", &connect("granted")).expect(1, &[]);
    }
}

#[test]
fn a_granted_device_is_there_and_a_file_is_no_device() {
    let fixture = ordinary();
    fixture.run("test ! -e /dev/kmsg");
    fixture.envelope("[files]\ndevices = ['/dev/kmsg']");
    assert_eq!(fixture.run("stat -c %t:%T /dev/kmsg"), fixture.sh("stat -c %t:%T /dev/kmsg"));
    for (entry, message) in [
        ("/dev", "is no character device"),
        ("/etc/passwd", "is no character device"),
        ("/dev/missing", "does not exist"),
    ] {
        fixture.envelope(&format!("[files]\ndevices = ['{entry}']"));
        fixture.attempt("hardpan run true").expect(125, &[message]);
    }
}
