//! What a run cannot do, where no card can try it: these need a say in how hardpan is started.
//! Each attempt is judged from outside, and then succeeds without hardpan.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use crate::fixture::{Fixture, Snapshot, each_staging, each_user, ordinary};

/// The ways of changing a file through the standard input that it is on.
pub const CHANGES_TO_INPUT: [&str; 4] = [
    "echo more >> /proc/self/fd/0",
    "chmod 600 /dev/stdin",
    "python3 -c 'import os; os.fchmod(0, 0o600)'",
    "python3 -c 'import os; os.utime(0, (1, 1))'",
];

#[test]
fn an_input_file_cannot_be_changed_through_its_descriptor() {
    for fixture in each_user() {
        for change in CHANGES_TO_INPUT {
            fixture.sh("mkdir -p ../input; rm -f ../input/file; echo content > ../input/file");
            let folder = fixture.workspace.join("../input");
            let before = Snapshot::exact(&folder);
            fixture
                .attempt_run("< ../input/file", &format!("cat; {change} || echo refused"))
                .expect(0, &["content", "refused"]);
            Snapshot::exact(&folder).assert_is(&before, change);
            fixture.sh(&format!("({change}) < ../input/file"));
            assert_ne!(Snapshot::exact(&folder), before);
        }
    }
}

/// The mounts do not cover this: the path leads through the host's own mount.
#[test]
fn landlock_keeps_an_output_file_from_being_reopened_for_reading() {
    for fixture in each_user() {
        fixture.sh("echo DUMMY > ../log");
        let read_back = "cat /proc/self/fd/3 3>&2 2>/dev/null || true";
        assert_eq!(fixture.attempt_run("2>> ../log", read_back).expect(0, &[]).stdout, "");
        assert_eq!(fixture.sh(&format!("({read_back}) 2>> ../log")), "DUMMY\n");
    }
}

#[test]
fn other_inherited_descriptors_are_closed() {
    for fixture in each_user() {
        fixture.attempt_run("7>> ../log", "echo inside >&7").expect(2, &["Bad file descriptor"]);
        fixture.sh("sh -c 'echo outside >&7' 7>> ../log");
        assert_eq!(fixture.read("../log"), "outside\n");
        fixture.attempt_run("< ..", "true").expect(125, &["standard input", "not a folder"]);
    }
}

#[test]
fn a_hidden_file_fails_to_open_and_is_never_committed_or_moved() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.sh("mkdir certs; echo DUMMY > certs/a.key; echo public > certs/a.pem; git add .; git commit -qm keys");
        let before = fixture.content().without(".git");
        let ended = fixture.attempt_run(
            "--hide 'certs/*.key'",
            "cat certs/a.pem; cat certs/a.key || true; git commit -qam emptied >&2 || true
             python3 -c 'import os; os.rename(\"certs\", \"moved\")' || true; ln certs/a.key copy || true; git log --format=%s",
        );
        assert_eq!(ended.expect(0, &["Permission denied"]).stdout, "public\nkeys\nfirst\n");
        fixture
            .sh("hardpan adopt; fails grep -qr DUMMY ~/.local/state/hardpan/workspaces/*/stages");
        fixture.content().without(".git").assert_is(&before, "nothing was a change");
    }
}

/// Told that Landlock is too old to cover sockets, hardpan shows the folder through an overlay.
#[test]
fn a_socket_under_a_read_grant_is_out_of_reach_with_an_older_landlock() {
    for fixture in each_user() {
        fixture.sh("mkdir ../shared");
        let path = fixture.workspace.join("../shared/socket");
        let listener = UnixListener::bind(&path).unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o777)).unwrap();
        listener.set_nonblocking(true).unwrap();
        fixture.write(
            "connect.py",
            "import socket; socket.socket(socket.AF_UNIX).connect_ex('../shared/socket')",
        );
        fixture.sh("strace -f -o /dev/null -e inject=landlock_create_ruleset:retval=3:when=1..2 \
            hardpan run --report ../report --read ../shared python3 connect.py");
        assert_eq!(fixture.json("cat ../report")["landlock_abi"], 3);
        assert!(listener.accept().is_err());
        fixture.sh("python3 connect.py");
        assert!(listener.accept().is_ok());
    }
}

#[test]
fn a_runs_process_group_is_its_own() {
    for fixture in each_user() {
        assert_eq!(fixture.sh("run sh -c 'kill -KILL 0' || echo survived $?"), "survived 137\n");
        assert_eq!(
            fixture.attempt("setsid -w sh -c \"sh -c 'kill -KILL 0' || echo survived\"").stdout,
            ""
        );
    }
}

#[test]
fn neither_the_command_nor_pid_1_has_capabilities_or_the_hosts_namespaces() {
    for fixture in each_user() {
        let status = fixture.run(
            "grep -E '^(Cap|NoNewPrivs|Seccomp:)' /proc/self/status /proc/1/status -h | sort -u",
        );
        let expected = ["CapAmb", "CapBnd", "CapEff", "CapInh", "CapPrm"]
            .map(|set| format!("{set}:\t{:016}\n", 0));
        assert_eq!(status, expected.concat() + "NoNewPrivs:\t1\nSeccomp:\t2\n");

        let links = "for kind in user mnt pid net ipc uts; do readlink /proc/self/ns/$kind; done";
        let inside = fixture.run(links);
        let outside = fixture.sh(links);
        assert_eq!(
            inside
                .lines()
                .zip(outside.lines())
                .filter(|(inside, outside)| inside != outside)
                .count(),
            6
        );
    }
}

/// `pivot_root` leaves the host's root on top of the run's, where `/..` would lead to it.
#[test]
fn the_hosts_root_is_gone() {
    for fixture in each_user() {
        let look = "test -e /../..$HOME/../marker && echo seen || true";
        fixture.sh("touch $TOP/marker");
        assert_eq!([fixture.run(look), fixture.sh(look)], ["", "seen\n"]);
    }
}

/// It is a copy of hardpan, with the caller's whole environment.
#[test]
fn pid_1s_memory_is_closed() {
    for fixture in each_user() {
        fixture.attempt_run("", "cat /proc/1/environ").expect(1, &["Permission denied"]);
        assert!(fixture.run("cat /proc/$$/environ").contains("HARDPAN=1"));
    }
}

/// Trying these for real would change the machine if the floor failed, so this only asks.
#[test]
fn the_machines_own_files_are_not_writable_even_for_root() {
    for fixture in each_user() {
        let writable = "for path in / /etc /usr/bin /dev /sys/kernel /proc/sys/vm/swappiness /proc/sysrq-trigger /etc/shadow; do
            python3 -c 'import os, sys; os.access(sys.argv[1], os.W_OK) and print(sys.argv[1])' $path; done
            python3 -c 'import os; assert os.fstatvfs(0).f_flag & os.ST_RDONLY'; fails cat /etc/shadow";
        assert_eq!(fixture.run(writable), "");
    }
}

/// Pid 1 mounts a draft of the view while hardpan waits for the log's lock.
#[test]
fn a_mount_that_comes_while_the_view_is_made_is_shown_and_is_read_only() {
    let script = r#"mount --make-rshared /; mkdir -p ~/data/late; hardpan run --rm -- true
        exec 9>> ~/.local/state/hardpan/receipts/current.jsonl; flock 9
        hardpan run --rm --read ~/data -- sh -c 'cat ~/data/late/file; touch ~/data/late/new' 9>&- &
        has_draft() { grep -qs /proc/fs/root/usr /proc/$(tr -d ' ' < /proc/$!/task/$!/children)/mountinfo; }
        for try in $(seq 3000); do has_draft && break; sleep 0.01; done; has_draft
        mount -t tmpfs none ~/data/late; echo arrived > ~/data/late/file
        flock -u 9; wait $!"#;
    let ended = ordinary().attempt_with_own_mounts(script).expect(1, &["Read-only file system"]);
    assert_eq!(ended.stdout, "arrived\n");
}
