//! What a run can reach, tried against servers in a network namespace of the test's own.

mod agents;
mod allowing;
mod clients;
mod ports_and_sockets;
mod profiles;
mod proxies;
mod refusals;

use crate::fixture::{Ended, Fixture, refuse_negation};

/// The lab's API, by its name and by the loopback address that the name leads to.
const API: &str = "[network]\nallow = ['api.test', '127.0.0.9', 'api.test:7000', '127.0.0.9:7000', 'api.test:7001', '127.0.0.9:7001']";
/// Sends its input to port 7000 of `$1`, finishes, and prints the answer.
const RAW_CLIENT: &str = "import socket, sys
server = socket.create_connection((sys.argv[1], 7000)); answers = server.makefile()
print(answers.readline(), end='', flush=True); server.sendall(sys.stdin.buffer.read()); server.shutdown(socket.SHUT_WR); print(answers.read(), end='')";

impl Fixture {
    /// Runs a script in namespaces of its own. They have no network but the servers of `lab.py`, and
    /// their own `/etc/hosts`. Returns who visited those too.
    #[must_use]
    pub fn in_lab(&self, script: &str) -> (Ended, String) {
        refuse_negation(script);
        self.write("raw.py", RAW_CLIENT);
        self.write("../../../lab.py", include_str!("../../peers/lab.py"));
        self.write("../../../script", script);
        self.sh("cd $TOP; : > visits; test ! -d site || exit 0; mkdir site; echo served > site/page
            printf '127.0.0.1 localhost\\n127.0.0.9 api.test a.api.test\\n127.0.0.10 other.test\\n127.0.0.11 forge.test github.com api.github.com\\n' > hosts; echo nameserver 127.0.0.1 > resolv.conf
            openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab -keyout key.pem -out site/cert.pem \
                -addext subjectAltName=DNS:api.test,DNS:other.test,DNS:far.test 2>/dev/null; cp site/cert.pem home/src/project");
        let ended = self.attempt(
            "unshare -rmn sh -ec 'for file in hosts resolv.conf; do mount --bind $TOP/$file /etc/$file; done; /usr/bin/python3 $TOP/lab.py
            exec unshare --map-user=$0 --map-group=$1 sh -e $TOP/script' $(id -u) $(id -g)",
        );
        (ended, self.read("../../../visits"))
    }
}
