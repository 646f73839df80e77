//! `reserved` and `deny` in `[calls]`, and the workspace's bounds under another envelope.

use super::{HALF_DONE, SCRIPTED, UNTIL_HALF_DONE};
use crate::fixture::{Fixture, each_staging, ordinary};

fn reserve(fixture: &Fixture, paths: &str) {
    fixture.write("tool.sh", "echo called >> $1");
    fixture.envelope(&format!(
        "calls = {{ allowed_state_paths = [{paths}], reserved = true }}\n{SCRIPTED}"
    ));
}

#[test]
fn a_runs_own_write_to_a_reserved_path_is_never_adopted() {
    for fixture in each_staging() {
        fixture.sh("mkdir d; echo old | tee state > d/state");
        reserve(&fixture, "'state', 'd/state', 'new[1]'");
        let writes = "echo own >> state; rm -r d; touch \"new[1]\" new1";
        fixture.attempt_run("--adopt", writes).expect(123, &[]);
        fixture.attempt_run("--sync", writes).expect(123, &[]);
        fixture.attempt("hardpan status").expect(0, &["`reserved` at"]);

        // The rule counts as it was when the run wrote.
        fixture.sh("rm hardpan.toml; hardpan adopt --force state d 'new[1]' || true");
        assert_eq!(fixture.sh("cat state d/state; ls new*"), "old\nold\nnew1\n");
    }
}

#[test]
fn reserved_holds_from_any_scope_and_for_the_hook() {
    let fixture = ordinary();
    fixture.sh("echo old > state; touch ../empty.toml");
    fixture.envelope("calls.allowed_state_paths = ['state']");
    let event = r#"{"tool_name":"Write","tool_input":{"file_path":"state"}}"#;
    fixture.sh(&format!("echo '{event}' | hardpan hook; run --adopt sh -c 'echo own > state'"));

    fixture.write("../hardpan.toml", "calls.reserved = true");
    fixture.attempt(&format!("echo '{event}' | hardpan hook")).expect(2, &["calls.reserved"]);
    fixture.attempt_run("--adopt --envelope ../empty.toml", "echo again > state").expect(123, &[]);
    assert_eq!(fixture.read("state"), "own\n");
}

#[test]
fn under_a_write_grant_a_reserved_folder_is_read_only_and_a_file_is_refused() {
    let fixture = ordinary();
    fixture.sh("mkdir -p top/d; echo old > top/d/file; ln top/d/file linked");
    reserve(&fixture, "'top/d'");
    fixture.write(
        "tool.sh",
        "cp -r $1 /tmp/copy; rm -r $1; cp -r /tmp/copy $1; echo called >> $1/file",
    );
    fixture.attempt_run("--write .", "fails sh -c 'echo own > linked'").expect(0, &[]);
    let attempts = "fails sh -c 'echo own > top/d/file'; fails touch top/d/new; fails mv top/d top/e; fails mv top other";
    let script =
        format!("{attempts}; hardpan call script --state top/d; {attempts}; cat top/d/file");
    assert_eq!(
        fixture.attempt_run("--tools --write .", &script).expect(0, &[]).stdout,
        "old\ncalled\n"
    );

    // The mount would go with the folder.
    fixture.write("tool.sh", "rm -r $1");
    fixture.attempt("hardpan call script --state top/d").expect(1, &["`reserved`"]);

    reserve(&fixture, "'top/d/file'");
    fixture
        .attempt_run("--write .", "true")
        .expect(125, &["`reserved` cannot keep", "stage its folder"]);
    fixture.attempt_run("--write . --stage top/d", "echo own > top/d/file").expect(0, &[]);
    fixture
        .attempt_run("--rm --write top/d/file", "fails sh -c 'echo own > top/d/file'")
        .expect(0, &[]);
    assert_eq!(fixture.read("top/d/file"), "old\ncalled\n");
}

#[test]
fn a_run_may_commit_the_state_that_a_call_has_left_and_no_other() {
    let fixture = ordinary().with_repository();
    reserve(&fixture, "'numbers'");
    fixture.sh("git add .; git commit -qm tools");
    fixture
        .attempt_run("--tools", "hardpan call script --state numbers; git commit -qam called")
        .expect(0, &[]);
    assert_eq!(
        fixture.sh("hardpan adopt > /dev/null; git log -1 --format=%s; git status --short"),
        "called\n"
    );

    fixture.run("echo own >> numbers; git commit -qam own; git checkout -q HEAD~ -- numbers");
    assert_eq!(
        fixture.sh("hardpan adopt > /dev/null 2>&1 || true; git log -1 --format=%s"),
        "called\n"
    );
}

#[test]
fn deny_narrows_from_any_scope_and_for_every_front_end() {
    let fixture = ordinary();
    fixture.envelope("tools.delete_all.command = ['true']\ntools.keep.command = ['true']\nparts.p.tools = ['delete_all']");
    fixture.write("p.js", "await tools.delete_all({})");
    let read = r#"echo '{"tool_name":"Read","tool_input":{"file_path":"p.js"}}' | hardpan hook"#;
    fixture.sh(&format!("hardpan call delete_all; hardpan part run p.js; {read}"));

    for file in ["../hardpan.toml", "$HOME/.config/hardpan/hardpan.toml"] {
        fixture.sh(&format!("mkdir -p ~/.config/hardpan; rm -f ../hardpan.toml; echo 'calls.deny = [\"delete_*\", \"Read\"]' > {file}"));
        fixture.attempt("hardpan call delete_all").expect(3, &["calls.deny", "hardpan.toml:1"]);
        fixture.attempt("hardpan part run p.js").expect(3, &["`deny` covers"]);
        fixture.attempt(read).expect(2, &["calls.deny"]);
        fixture.attempt("hardpan call other").expect(3, &["use one of these: keep\n"]);
    }
    fixture.write("../hardpan.toml", "calls.deny = ['delete_*, drop_*']");
    fixture.attempt("hardpan call keep").expect(2, &["cannot match a tool's name"]);
}

#[test]
fn the_workspaces_bounds_hold_under_another_envelope_and_grant_nothing() {
    let fixture = ordinary();
    let tool = |more: &str| format!("[tools.put]\ncommand = ['echo', '{{v}}']\n{more}\n");
    fixture.write("../wide.toml", &tool("params.v = { type = 'string', one_of = ['b', 'c'] }"));
    let call = |arguments: &str| {
        fixture.attempt(&format!("hardpan call --envelope ../wide.toml {arguments}"))
    };
    call("put v=c").expect(0, &["c"]);

    // This file is not trusted, so neither its command nor its idea of the type may count.
    let own = tool("params.v = { type = 'path', max_length = 1, within = 'b' }\nmax_calls = '1/h'")
        .replace("echo", "false");
    fixture.write("hardpan.toml", &format!("{own}[tools.own]\ncommand = ['true']"));
    call("put v=c").expect(3, &["tools.put.params.v.within"]);
    assert_eq!(call("put v=b").expect(0, &[]).stdout, "b\n");
    call("put v=b").expect(3, &["tools.put.max_calls"]);
    call("own").expect(3, &["not in the envelope"]);

    // An agent's own file tool needs no entry, and is bounded all the same.
    let read = r#"echo '{"tool_name":"Read","tool_input":{"file_path":"a"}}' | hardpan hook --envelope ../wide.toml"#;
    fixture.sh(read);
    fixture
        .write("hardpan.toml", "tools.Read.params.file_path = { type = 'path', within = 'docs' }");
    fixture.attempt(read).expect(2, &["tools.Read.params.file_path.within"]);
}

#[test]
fn a_running_part_loses_a_tool_at_its_next_call_and_a_key_at_its_next_turn() {
    let fixture = ordinary();
    fixture.sh("mkdir ../signals");
    fixture.write("tool.sh", HALF_DONE);
    let envelope = |entry: &str| {
        let tools = format!("tools.other.command = ['true']\n{SCRIPTED}");
        format!(
            "files.read = ['../signals']\ncalls.allowed_state_paths = ['state']\nparts.p = {{ {entry} }}\n{tools}"
        )
    };
    fixture.envelope(&envelope("tools = ['script', 'other'], keys = ['k']"));
    fixture.write("../tight.toml", &envelope("tools = ['script']"));
    fixture.write(
        "p.js",
        "const tried = (work) => work.then(() => 'allowed', (error) => error.rule);
        const both = async () => [await tried(tools.other({})), await tried(parts.teach({ k: 1 }))];
        const before = await both();
        await tools.script({ state: 'state' });
        const sameTurn = await tried(tools.other({}));
        await new Promise((resolve) => setTimeout(resolve));
        return [before, sameTurn, await both()].join();",
    );
    let result = fixture.sh(&format!(
        "hardpan part run p.js & {UNTIL_HALF_DONE}
        cp ../tight.toml hardpan.toml; hardpan trust > /dev/null; touch ../signals/go; wait $!"
    ));
    assert_eq!(result, "\"allowed,allowed,parts.p.tools,parts.p.tools,parts.p.keys\"\n");
}
