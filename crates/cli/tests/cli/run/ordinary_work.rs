//! What works without hardpan works the same with it.

use crate::fixture::{Fixture, Snapshot, each_staging, each_user};

/// Checks that `script` prints the same inside a run as it then does outside, and that the run left
/// the live files exactly as they were.
#[track_caller]
fn assert_as_outside(fixture: &Fixture, script: &str) {
    let before = Snapshot::exact(&fixture.workspace);
    let inside = fixture.attempt_run("--rm", script).expect(0, &[]);
    Snapshot::exact(&fixture.workspace).assert_is(&before, script);
    assert_eq!((inside.stdout, &*inside.stderr), (fixture.sh(script), ""), "{script}");
}

#[test]
fn git_commits_and_moves_folders() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.sh("mkdir -p src/deep/er; echo two > src/deep/er/two; git add .; git commit -qm second; chmod 555 src/deep/er");
        assert_as_outside(
            &fixture,
            "git status --short; git mv src lib; git commit -qm moved; git status --short; git ls-files; git log --format='%an %s'",
        );
        assert_as_outside(
            &fixture,
            "python3 -c 'import os; os.rename(\"lib\", \"again\")'; find again -printf '%p %m\\n' | sort",
        );
    }
}

#[test]
fn git_commits_in_a_linked_worktree_and_from_a_subfolder() {
    for mut fixture in each_staging().map(Fixture::with_repository) {
        fixture.sh("git worktree add -q ../linked -b side; git config commit.gpgSign true");
        for (folder, branch) in [("src", "main"), ("../../linked/src", "side")] {
            fixture.workspace = fixture.workspace.join(folder).canonicalize().unwrap();
            assert_eq!(fixture.run("echo more >> one; git commit -qam inside; git status --short; git log --format=%s"), "inside\nfirst\n");
            assert_eq!(fixture.sh("git log --format=%s"), "first\n");
            assert!(fixture.sh("hardpan status").contains(&format!("{branch}: 1 new commit")));
            assert_eq!(fixture.sh("hardpan adopt >/dev/null; git fsck --no-dangling; git status --short; git log --format=%s"), "inside\nfirst\n");
        }
    }
}

#[test]
fn git_status_alone_leaves_the_stage_empty_and_later_commits_are_kept() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.sh("touch -d 2020-01-01 numbers");
        let ended = fixture.attempt_run("--report ../report", "git status --short").expect(0, &[]);
        assert_eq!((&*ended.stdout, &*ended.stderr), ("", ""));
        assert!(
            fixture.read("../report").contains("\".git/index\""),
            "git did not rewrite its index"
        );
        assert_eq!(fixture.status(), [""; 0]);

        fixture.sh("echo outside > outside; git add .; git commit -qm outside");
        fixture.run("echo inside > inside; git add inside; git commit -qm inside");
        fixture.sh("hardpan adopt");
        assert_eq!(fixture.sh("git log --format=%s; git status --short; git ls-tree --name-only HEAD inside outside"), "inside\noutside\nfirst\ninside\noutside\n");
    }
}

#[test]
fn a_commit_made_during_a_run_that_only_looked_is_no_conflict() {
    for fixture in each_staging().map(Fixture::with_repository) {
        let paused = fixture.pause_run("", "touch numbers; git status --short", "");
        fixture.sh("echo outside > outside; git add .; git commit -qm outside");
        paused.resume().expect(0, &[]);
        assert_eq!(fixture.status(), [""; 0]);
    }
}

#[test]
fn python_has_processes_asyncio_and_its_own_sockets() {
    for fixture in each_user() {
        fixture.sh("cat > work.py <<'END'
import asyncio, multiprocessing, os, pty, socket

async def answer(reader, writer):
    writer.write((await reader.readline()).upper())

async def ask(reader, writer):
    writer.write(b'hello\\n')
    print(await reader.readline())

async def main():
    server = await asyncio.start_server(answer, '127.0.0.1', 0)
    await ask(*await asyncio.open_connection('localhost', server.sockets[0].getsockname()[1]))
    await asyncio.start_unix_server(answer, 'own.socket')
    await ask(*await asyncio.open_unix_connection('own.socket'))
    print(await (await asyncio.create_subprocess_exec('true')).wait())

if __name__ == '__main__':
    for method in ['fork', 'spawn']:
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(pool.map(abs, [-1, -2]))
    asyncio.run(main())
    print(os.isatty(pty.openpty()[1]))
END");
        // multiprocessing's resource tracker outlives the program, and hardpan would name it if it were
        // slow to exit. It has the program's stdout, so the substitution waits for it.
        assert_as_outside(&fixture, r#"printed=$(python3 work.py); echo "$printed""#);
    }
}

#[test]
fn terminals_tracers_and_device_names_work() {
    for fixture in each_user() {
        assert_as_outside(&fixture, "script -qec 'test -t 0 && echo on a terminal' /dev/null");
        assert_as_outside(
            &fixture,
            "strace -f -e trace=exit_group -qq sh -c 'exit 0' 2>&1 | grep -o '^exit_group(0)'",
        );
        assert_as_outside(
            &fixture,
            "bash -c 'cat <(echo substituted)'; head -c 4 /dev/urandom | wc -c; id -u; pwd; hostname; nproc; umask",
        );
        assert_eq!(
            fixture.sh("run sh -c 'test -p /dev/stdout && echo piped > /dev/stdout' | cat"),
            "piped\n"
        );
        assert_eq!(
            fixture.sh("run sh -c 'echo filed > /dev/stdout' > ../out; cat ../out"),
            "filed\n"
        );
        assert_eq!(
            fixture.sh("seq 3 > ../in; { run head -n 1 >/dev/null; cat; } < ../in"),
            "2\n3\n"
        );
        assert_eq!(fixture.sh("run yes | head -n 1"), "y\n");
    }
}

#[test]
fn a_user_without_a_passwd_entry_keeps_their_name() {
    for fixture in each_user() {
        assert_eq!(
            fixture.run("id -un"),
            fixture.sh("id -un 2>/dev/null | grep -v '^[0-9]' || echo tester")
        );
    }
}

#[test]
fn a_workspace_can_have_any_name_and_place() {
    for mut fixture in each_staging() {
        for name in ["a:b,c d", "home/back\\slash=\"x\"", "home/.config/dotted"] {
            fixture.workspace = fixture.top().to_owned();
            fixture.sh(&format!("mkdir -p '{name}'; echo old > '{name}/file'"));
            fixture.workspace.push(name);
            assert_eq!(
                fixture.run("cat file; echo new > file; pwd"),
                format!("old\n{}\n", fixture.workspace.display())
            );
            assert_eq!(fixture.sh("cat file; hardpan adopt >/dev/null; cat file"), "old\nnew\n");
        }
    }
}

#[test]
fn arguments_variables_and_file_names_stay_bytes() {
    for fixture in each_user() {
        let script = r#"odd=$(printf 'a\377\nb'); run --env "ODD=$odd" sh -c 'printf "%s|%s|%s" "$1" "$2" "$ODD" > "$1"' sh "$odd" ''
            hardpan adopt "$odd" >/dev/null; test "$(cat "$odd")" = "$odd||$odd""#;
        fixture.attempt(script).expect(0, &["1 change staged"]);
    }
}

#[test]
fn writing_above_the_workspace_fails_instead_of_vanishing() {
    for fixture in each_user() {
        fixture.attempt_run("", "echo lost > ../file").expect(2, &["Read-only file system"]);
        assert_eq!(fixture.run("echo kept > /tmp/file; cat /tmp/file; ls .."), "kept\nproject\n");
    }
}

#[test]
fn a_kernel_whose_tmpfs_cannot_hold_layers_drops_writes_from_disk() {
    for fixture in each_user() {
        fixture.sh("mkdir -p folder ~/.cargo/registry; touch folder/file");
        let script = "rm -r folder; mkdir folder; touch ~/.cargo/registry/new; ls folder";
        assert_eq!(
            fixture.sh(&format!("setarch --uname-2.6 hardpan run --rm sh -ec '{script}'")),
            ""
        );
        assert_eq!(
            fixture.sh("ls folder; ls -A ~/.local/state/hardpan/workspaces/*/throwaways"),
            "file\n"
        );
    }
}
