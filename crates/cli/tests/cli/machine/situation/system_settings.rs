//! Programs that read the machine's name, its users or ssh's settings from `/etc`.

use crate::fixture::{Ended, Fixture, is_root, ordinary, own_user, report_skipped};

const LISTEN_IN_JAVA: &str = r#"
import java.net.*;
class Listen {
    public static void main(String[] arguments) throws Exception {
        new ServerSocket(0, 1, InetAddress.getLocalHost()).close();
        System.out.println(System.getProperty("user.home"));
    }
}"#;
const LISTEN_IN_PYTHON: &str = "import socket
server = socket.create_server((socket.gethostname(), 0))
socket.create_connection((socket.gethostname(), server.getsockname()[1]))
print('reached')";

/// Runs a script on a machine named `box`, which has no network, and these lines in `/etc/hosts`. Its
/// `/etc/passwd` says that the user's home is `$TOP/listed`.
fn on_box(fixture: &Fixture, hosts: &str, script: &str) -> Ended {
    fixture.write("../../../hosts", &format!("127.0.0.1 localhost\n{hosts}\n"));
    fixture.write("../../../script", script);
    fixture.attempt(
        r#"echo "tester:x:$(id -u):$(id -g)::$TOP/listed:/bin/sh" > $TOP/passwd
        echo 'hosts: files dns' > $TOP/nsswitch.conf
        unshare -rmnu sh -ec 'hostname box
            for file in hosts passwd nsswitch.conf; do mount --bind $TOP/$file /etc/$file; done
            exec unshare --map-user=$0 --map-group=$1 sh -e $TOP/script' $(id -u) $(id -g)"#,
    )
}

#[test]
fn java_listens_on_a_name_with_a_lan_address_and_finds_the_runs_home() {
    let fixture = ordinary();
    fixture.write("Listen.java", LISTEN_IN_JAVA);
    let script = "hardpan run --rm -- sh -ec 'java Listen.java; hostname -f'";
    let ended = on_box(&fixture, "192.0.2.5 box.lan.test box", script).expect(0, &[]);
    assert_eq!(ended.stdout, format!("{}\nbox.lan.test\n", fixture.home.display()));
}

#[test]
fn a_server_listens_on_a_name_that_is_only_in_dns_or_is_allowed() {
    let fixture = ordinary();
    fixture.write("listen.py", LISTEN_IN_PYTHON);
    for (hosts, flags) in [
        ("", ""),
        ("192.0.2.5 box", "--allow-host box:7000"),
        ("192.0.2.5 box", "--allow-host 192.0.2.5:7000"),
    ] {
        let script = format!("hardpan run --rm {flags} -- /usr/bin/python3 listen.py");
        let ended = on_box(&fixture, hosts, &script).expect(0, &[]);
        assert_eq!((&*ended.stdout, &*ended.stderr), ("reached\n", ""), "{flags}");
    }
}

#[test]
fn the_listed_home_stays_if_a_dotfile_in_it_is_granted() {
    let fixture = ordinary();
    let script = "mkdir -p $TOP/listed/.m2 $TOP/listed/data
        for granted in .m2 data; do
            hardpan run --rm --read $TOP/listed/$granted -- cut -d: -f6 /etc/passwd
        done";
    let printed = on_box(&fixture, "", script).expect(0, &[]).stdout;
    assert_eq!(printed, format!("{0}/listed\n{0}/home\n", fixture.top().display()));
}

/// Root's settings for ssh, which reach further files by a glob, a symlink, and a path outside the view.
const SSH_SETTINGS: &str = r#"cd $TOP; mkdir -p ssh/drop-ins company
    echo 'Include /etc/ssh/drop-ins/*.conf' > ssh/ssh_config
    printf 'Port 2201\nHost elsewhere\n  include="named only" absent\n' > ssh/drop-ins/first.conf
    echo 'Compression yes' > 'ssh/named only'
    printf 'User linked\nInclude %s/company/*.more\n' $TOP > company/linked
    ln -s $TOP/company/linked ssh/drop-ins/second.conf
    echo 'ConnectTimeout 7' > company/nested.more
    echo 'not included' > company/other
    echo "tester:x:4321:4321::$HOME:/bin/sh" > passwd
    chown -R 4321:4321 home"#;

#[test]
fn ssh_reads_the_files_that_the_system_includes() {
    if !is_root() {
        return report_skipped("all of it, since it needs files of root's");
    }
    let fixture = own_user();
    fixture.sh(SSH_SETTINGS);
    let as_user = |script: &str| -> Ended {
        let launcher = r#"unshare -m sh -ec 'mount --bind $TOP/ssh /etc/ssh; mount --bind $TOP/passwd /etc/passwd
            exec setpriv --reuid 4321 --regid 4321 --clear-groups "$@"' sh"#;
        fixture.command_under(launcher, script).output().unwrap().into()
    };

    // With `-G`, ssh prints its settings, and connects to nothing.
    let settings = ["port 2201", "user linked", "connecttimeout 7"];
    as_user("ssh -G localhost").expect(0, &settings);
    // The last comes by a glob in a folder outside the view, which only a mount can show in part.
    for (floor, expected) in [("namespaces", &settings[..]), ("landlock", &settings[..2])] {
        let script = format!(
            "cat $TOP/company/other >&2
            hardpan run --rm --floor {floor} -- sh -ec 'ssh -G localhost; fails cat $0' $TOP/company/other"
        );
        as_user(&script).expect(0, expected);
    }

    // A copy does not make good a file that ssh refuses outside too.
    fixture.sh("chmod 666 $TOP/ssh/drop-ins/first.conf");
    as_user("hardpan run --rm -- ssh -G localhost").expect(255, &["Bad owner or permissions"]);
}
