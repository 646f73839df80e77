//! Starting a sandbox and starting a command in it, on both floors.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use hardpan_floor::{
    Command, End, Error, FloorPlan, Handles, LandlockPlan, Monitor, NamespacesPlan, NetworkSockets,
    Node, NodeKind, PathAccess, Resource, Sandbox, SandboxOutcome, SandboxPlan, SandboxState,
    Streams,
};

/// What a shell needs of the host, in sorted order.
const SYSTEM: [&str; 4] = ["/bin", "/lib", "/lib64", "/usr"];
const CAPTURED: Handles = Handles {
    streams: Streams::Captured(1024),
    switches: &[],
    locks: &[],
    life_mark: None,
    is_joinable: false,
    has_secrets: false,
};

type Test = fn(&SandboxPlan);

macro_rules! named {
    ($($test:ident,)*) => { &[$((stringify!($test), $test)),*] };
}

const TESTS: &[(&str, Test)] = named![
    a_sandbox_is_ready_before_it_has_a_command,
    a_command_has_its_own_environment_and_folder,
    a_command_that_fails_to_start_leaves_the_sandbox_usable,
    input_as_bytes_can_be_read_and_not_changed,
    a_second_command_is_refused,
    a_failed_set_up_is_reported_by_the_next_operation,
    a_sandbox_with_no_command_keeps_its_time_limit,
    a_thrown_switch_ends_a_sandbox_with_no_command,
    a_caller_with_threads_can_start_a_sandbox,
];

fn main() {
    hardpan_floor::init();
    // As with the usual harness, an argument selects the tests that have it in their name.
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));

    for (name, test) in TESTS {
        if filter.as_ref().is_some_and(|filter| !name.contains(filter)) {
            continue;
        }
        for floor_for in [namespaces_floor, landlock_floor] {
            let scratch = tempfile::tempdir().unwrap();
            let folder = scratch.path().canonicalize().unwrap();
            let floor = floor_for(&folder);
            test(&SandboxPlan {
                floor,
                folder,
                timeout: None,
                cgroup: None,
                traces: hardpan_floor::Traces::NONE,
            });
        }
        println!("test {name} ... ok");
    }
}

fn namespaces_floor(folder: &Path) -> FloorPlan {
    let mut view =
        vec![Node { path: folder.to_owned(), kind: NodeKind::Write { source: folder.to_owned() } }];
    for path in SYSTEM.map(PathBuf::from) {
        if path.is_symlink() {
            view.push(Node { kind: NodeKind::Link(path.read_link().unwrap()), path });
        } else if path.exists() {
            view.push(Node { kind: NodeKind::Read, path });
        }
    }
    view.sort_by(|one, other| one.path.cmp(&other.path));
    FloorPlan::Namespaces(NamespacesPlan { view, ..NamespacesPlan::default() })
}

fn landlock_floor(folder: &Path) -> FloorPlan {
    let mut plan = LandlockPlan::default();
    plan.allow(folder, PathAccess::Write);
    for path in SYSTEM {
        plan.allow(path, PathAccess::Read);
    }
    FloorPlan::Landlock(plan)
}

fn shell(script: &str) -> Command {
    Command { argv: vec!["/bin/sh".into(), "-c".into(), script.into()], ..Command::default() }
}

struct NoLimits;

impl Monitor for NoLimits {
    fn serve_network(&mut self, _: NetworkSockets) -> io::Result<()> {
        Ok(())
    }

    fn check_limits(&mut self, _: &SandboxState) -> Option<Resource> {
        None
    }
}

fn wait(sandbox: Sandbox) -> SandboxOutcome {
    sandbox.wait(&mut NoLimits).unwrap()
}

fn a_sandbox_is_ready_before_it_has_a_command(plan: &SandboxPlan) {
    let mut sandbox = Sandbox::start(plan, CAPTURED).unwrap();
    sandbox.wait_until_ready().unwrap();

    let script = "echo out; echo err >&2; echo made > file; read line < /etc/passwd || exit 3";
    sandbox.spawn(&shell(script)).unwrap();
    let outcome = wait(sandbox);

    assert_eq!(outcome.end, End::Exited(3), "a file outside the plan is out of reach");
    assert_eq!(outcome.stdout.bytes, b"out\n");
    assert!(outcome.stderr.bytes.starts_with(b"err\n"));
    assert_eq!(fs::read(plan.folder.join("file")).unwrap(), b"made\n");
}

fn a_command_has_its_own_environment_and_folder(plan: &SandboxPlan) {
    let folder = plan.folder.join("below");
    fs::create_dir(&folder).unwrap();
    // This is too long for one packet.
    let long = "x".repeat(50_000);
    let command = Command {
        env: vec![("LONG".into(), long.into())],
        folder: Some(folder.clone()),
        ..shell("echo ${#LONG} ${HOME-unset}; pwd")
    };

    let mut sandbox = Sandbox::start(plan, CAPTURED).unwrap();
    sandbox.spawn(&command).unwrap();

    let printed = String::from_utf8(wait(sandbox).stdout.bytes).unwrap();
    assert_eq!(printed, format!("50000 unset\n{}\n", folder.display()));
}

fn a_command_that_fails_to_start_leaves_the_sandbox_usable(plan: &SandboxPlan) {
    let mut sandbox = Sandbox::start(plan, CAPTURED).unwrap();

    let missing = Command { argv: vec!["/usr/no-such-program".into()], ..Command::default() };
    let error = sandbox.spawn(&missing).unwrap_err();
    assert!(matches!(error, Error::Execute { errno: libc::ENOENT }), "{error}");

    let misplaced = Command { folder: Some("/usr/no-such-folder".into()), ..shell("true") };
    let error = sandbox.spawn(&misplaced).unwrap_err().to_string();
    assert!(error.starts_with("cannot enter /usr/no-such-folder"), "{error}");

    sandbox.spawn(&shell("exit 7")).unwrap();
    assert_eq!(wait(sandbox).end, End::Exited(7));
}

fn input_as_bytes_can_be_read_and_not_changed(plan: &SandboxPlan) {
    // This is more than a pipe holds.
    let input = vec![b'x'; 200_000];
    let streams = Streams::Piped { input: &input, most_output: 1024 };
    let mut sandbox = Sandbox::start(plan, Handles { streams, ..CAPTURED }).unwrap();

    sandbox.spawn(&shell("echo changed >&0 || echo refused; wc -c")).unwrap();

    assert_eq!(wait(sandbox).stdout.bytes, b"refused\n200000\n");
}

fn a_second_command_is_refused(plan: &SandboxPlan) {
    let mut sandbox = Sandbox::start(plan, CAPTURED).unwrap();
    sandbox.spawn(&shell("until test -e stop; do sleep 0.01; done")).unwrap();

    let error = sandbox.spawn(&shell("exit 1")).unwrap_err();
    assert!(matches!(error, Error::Step { errno: libc::EBUSY, .. }), "{error}");

    fs::write(plan.folder.join("stop"), "").unwrap();
    assert_eq!(wait(sandbox).end, End::Exited(0));
}

fn a_failed_set_up_is_reported_by_the_next_operation(plan: &SandboxPlan) {
    let plan = SandboxPlan { folder: plan.folder.join("missing"), ..plan.clone() };
    let mut sandbox = Sandbox::start(&plan, CAPTURED).unwrap();

    let error = sandbox.spawn(&shell("true")).unwrap_err().to_string();
    assert!(error.starts_with(&format!("cannot enter {}", plan.folder.display())), "{error}");
}

fn a_sandbox_with_no_command_keeps_its_time_limit(plan: &SandboxPlan) {
    let plan = SandboxPlan { timeout: Some(Duration::from_millis(10)), ..plan.clone() };
    let sandbox = Sandbox::start(&plan, CAPTURED).unwrap();
    assert_eq!(wait(sandbox).end, End::TimedOut);
}

fn a_thrown_switch_ends_a_sandbox_with_no_command(plan: &SandboxPlan) {
    let path = plan.folder.join("switch");
    let switch = File::create(&path).unwrap();
    let switches = [switch.as_fd()];
    let mut sandbox = Sandbox::start(plan, Handles { switches: &switches, ..CAPTURED }).unwrap();
    sandbox.wait_until_ready().unwrap();

    fs::write(&path, "thrown").unwrap();
    assert_eq!(wait(sandbox).end, End::Halted);
}

fn a_caller_with_threads_can_start_a_sandbox(plan: &SandboxPlan) {
    thread::scope(|scope| {
        scope.spawn(|| a_sandbox_is_ready_before_it_has_a_command(plan));
    });
}
