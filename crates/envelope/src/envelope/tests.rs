use std::fs;
use std::time::Duration;

use super::*;

/// A file with every key that grants, and every key that restricts.
const EVERYTHING: &str = r#"
profiles = ["codex"]
[files]
read = ["a"]
stage = ["b"]
write = ["c"]
cache = ["d"]
devices = ["/dev/e"]
hide = ["f"]
deny_write = ["g"]
hold = ["h"]
[env]
pass = ["I"]
set = { J = "1" }
[limits]
time = "1m"
memory = "1G"
processes = 9
disk = "2G"
[network]
allow = ["example.com"]
deny = ["example.org"]
publish = [8080]
sockets = ["k"]
[calls]
allowed_state_paths = ["l"]
[tools.m]
command = ["./m"]
[parts.n]
"#;

/// A scratch home, and a workspace that is two folders below the scratch folder.
struct Scene {
    _scratch: tempfile::TempDir,
    host: Host,
}

impl Scene {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let workspace = scratch.path().join("parent/project");
        fs::create_dir_all(&workspace).unwrap();
        let home = scratch.path().join("home");
        let mut host = Host::new(&workspace, [("HOME".into(), home.into())]).unwrap();
        host.system_envelope = scratch.path().join("system.toml");
        Self { _scratch: scratch, host }
    }

    fn write(&self, path: &str, text: &str) {
        fs::write(self.host.folder.join(path), text).unwrap();
    }

    fn load(&self, flags: &Flags) -> Envelope {
        Envelope::load(&self.host, &self.host.folder, flags).unwrap()
    }
}

fn assert_only_restricts(envelope: &Envelope) {
    assert_eq!(format!("{:?}", envelope.grants), format!("{:?}", Grants::default()));
    assert!(envelope.granting.is_none());

    let restrictions = &envelope.restrictions;
    assert_eq!((restrictions.files.len(), restrictions.hosts.len()), (3, 1));
    assert_eq!(restrictions.time.as_ref().unwrap().0, Duration::from_secs(60));
    assert_eq!(restrictions.memory.as_ref().unwrap().0, 1 << 30);
    assert_eq!(restrictions.processes.as_ref().unwrap().0, 9);
    assert_eq!(restrictions.disk.as_ref().unwrap().0, 2 << 30);
    assert_eq!(restrictions.tool_commands, [["./m"]]);
}

#[test]
fn a_file_above_the_workspace_only_restricts() {
    let scene = Scene::new();
    scene.write("../hardpan.toml", EVERYTHING);
    assert_only_restricts(&scene.load(&Flags::default()));
}

#[test]
fn the_workspaces_file_only_restricts_beside_a_named_envelope() {
    let scene = Scene::new();
    scene.write("hardpan.toml", EVERYTHING);
    scene.write("named.toml", "");
    let in_a_file = Flags { envelope: Some("named.toml".into()), ..Flags::default() };
    let in_memory = Flags { envelope_text: Some(String::new()), ..Flags::default() };
    assert_only_restricts(&scene.load(&in_a_file));
    assert_only_restricts(&scene.load(&in_memory));
}

#[test]
fn an_envelope_in_memory_grants_without_trust() {
    let scene = Scene::new();
    let envelope =
        scene.load(&Flags { envelope_text: Some(EVERYTHING.into()), ..Flags::default() });
    assert_eq!(envelope.grants.files.len(), 6);
    assert!(envelope.granting.is_none());
    assert!(envelope.files.is_empty());
}

#[test]
fn each_grant_needs_trust_and_is_shown_for_it_and_no_restriction_does() {
    let scene = Scene::new();
    let restricting = ["hide", "deny_write", "hold", "deny", "time", "memory", "processes", "disk"];
    let mut header = "";
    for line in EVERYTHING.lines().skip(1) {
        let text = if line.starts_with('[') {
            header = line;
            line.to_owned()
        } else {
            format!("{header}\n{line}")
        };
        scene.write("hardpan.toml", &text);
        let granting = scene.load(&Flags::default()).granting;

        let key = line.split(' ').next().unwrap();
        let is_empty_table = line.starts_with('[') && !line.contains('.');
        assert_eq!(granting.is_some(), !is_empty_table && !restricting.contains(&key), "{text}");
        if let Some(granting) = granting {
            let widening = granting.widening_since(None);
            assert!(widening.grants.iter().any(|entry| entry.contains(key)), "{text}");
        }
    }
}

#[test]
fn trust_shows_the_restrictions_that_a_new_version_lifts() {
    let scene = Scene::new();
    scene.write("hardpan.toml", "[files]\nread = ['a', 'new']\nhide = ['f']");
    let widening = scene.load(&Flags::default()).granting.unwrap().widening_since(Some(EVERYTHING));
    assert_eq!(widening.grants, [r#"read = ["new"]"#]);
    let lifted: Vec<_> =
        widening.lifts.iter().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(lifted, ["deny_write", "hold", "disk", "memory", "processes", "time", "deny"]);
}

#[test]
fn the_smallest_limit_counts_whichever_scope_has_it() {
    let scene = Scene::new();
    scene.write("../hardpan.toml", "[limits]\ntime = '1m'\nprocesses = 20");
    scene.write("hardpan.toml", "[limits]\ntime = '2m'\nprocesses = 10");
    let flags = Flags { timeout: Some(Duration::from_secs(180)), ..Flags::default() };
    let restrictions = scene.load(&flags).restrictions;
    assert_eq!(restrictions.time.unwrap().1.scope(), Scope::Above);
    assert_eq!(restrictions.processes.unwrap().1.scope(), Scope::Workspace);
}
