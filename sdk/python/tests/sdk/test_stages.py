import gc
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from support import Sleeper, git, run, servers, shell, stored, wait_until

import hardpan
from hardpan import Sandbox


def test_writes_wait_and_a_held_one_needs_its_name(box):
    box.exec(["sed", "-i", "s/teh/the/", "notes.md"])
    box.write_file(".git/hooks/pre-commit", "make")
    assert Path("notes.md").read_text() == "teh\n"
    assert "-teh\n+the\n" in box.diff("notes.md")
    marks = {change.path: change.mark for change in box.status().changes}
    assert marks == {".git/hooks/pre-commit": "held", "notes.md": None}

    adoption = box.adopt()
    assert Path("notes.md").read_text() == "the\n"
    assert [change.path for change in adoption.remaining] == [".git/hooks/pre-commit"]
    assert not Path(".git/hooks/pre-commit").exists()
    box.adopt(".git/hooks/pre-commit")
    assert Path(".git/hooks/pre-commit").read_text() == "make"
    box.undo(adoption.number)
    assert Path("notes.md").read_text() == "teh\n"


def test_a_patch_applies_whatever_its_bytes(box):
    files = {"latin": b"caf\xe9\n", "binary": b"\0\1\2", "crlf": b"a\r\nb", "é \n": b"\x1b[2J\n"}
    for name, content in files.items():
        box.write_file(name, content)
    patch = box.diff()
    box.remove()
    subprocess.run(["git", "apply"], input=patch.encode(), check=True)
    assert {name: Path(name).read_bytes() for name in files} == files


def test_a_conflict_raises_and_a_closed_sandbox_can_be_decided_on(box):
    box.write_file("notes.md", "staged\n")
    box.close()
    Path("notes.md").write_text("mine\n")
    assert list(box.adopt(dry_run=True).conflicts) == ["notes.md"]
    with pytest.raises(hardpan.ConflictError) as raised:
        box.adopt()
    assert list(raised.value.conflicts) == ["notes.md"]
    assert Path("notes.md").read_text() == "mine\n"
    with pytest.raises(hardpan.NotRunningError):
        box.exec(["true"])

    box.adopt(force=True)
    assert Path("notes.md").read_text() == "staged\n"


def test_checkpoints_forks_and_branches(box):
    box.write_file("notes.md", "one\n")
    first = box.checkpoint("one")
    box.write_file("notes.md", "two\n")
    assert "-one\n+two\n" in box.diff(since=first)

    with box.fork(at="one") as fork:
        assert fork.read_file("notes.md") == b"one\n"
        assert "-two\n+one\n" in fork.diff(against=box.name)
        fork.adopt(branch="tried", message="Try it")
    assert git("show", "tried:notes.md") == "one\n"
    assert box.restore("one") == ["notes.md"]
    assert "restore" in [entry["kind"] for entry in box.log()]
    assert [change.path for change in box.discard()] == ["notes.md"]


def test_an_empty_list_of_paths_does_not_mean_all(box):
    box.write_file("new", "new")
    for decide in [box.adopt, box.discard]:
        with pytest.raises(ValueError, match="`paths` is empty"):
            decide([])
    assert [change.path for change in box.adopt(["new"]).adopted] == ["new"]


def test_a_fork_has_no_published_port_and_leaves_no_stage_if_it_cannot_start(project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with Sandbox(name="parent", publish=[port]) as box:
        box.write_file("new", "new")
        box.fork(keep=False).close()
        with pytest.raises(hardpan.HardpanError, match="cannot publish"):
            box.fork(publish=[port])
    assert stored("stages/*") == ["parent"]


def test_removing_a_stage_frees_its_checkpoints_and_no_others(project):
    with Sandbox(name="kept") as kept:
        kept.write_file("kept", "kept")
        kept.checkpoint("safe")
    objects = stored("history/objects/*")
    with Sandbox(name="gone", keep=False) as gone:
        gone.write_file("gone", "gone")
        gone.checkpoint("lost")
        assert stored("history/objects/*") != objects

    assert stored("stages/*") == ["kept"]
    assert stored("history/objects/*") == objects
    assert "+kept" in kept.diff(at="safe")
    assert run("hardpan", "receipts").count(" remove ") == 2
    with Sandbox(name="gone") as again, pytest.raises(hardpan.HardpanError, match="lost"):
        again.restore("lost")


def test_removing_a_stage_leaves_its_forks_checkpoints_and_its_adoptions(box):
    box.write_file("shared", "shared")
    box.checkpoint("shared")
    with box.fork() as fork:
        box.remove()
        fork.remove_path("shared")
        fork.restore("shared")
        number = fork.adopt().number
        fork.remove()
    assert Path("shared").read_text() == "shared"
    run("hardpan", "undo", str(number))
    assert not Path("shared").exists()


def test_attaching_shares_a_run_and_leaves_it_going(project):
    with pytest.raises(hardpan.NotRunningError):
        Sandbox.attach()
    run("hardpan", "start")
    try:
        with Sandbox.attach() as box:
            box.write_file("/tmp/note", "hello")
            with pytest.raises(hardpan.BusyError):
                Sandbox(name="default")
        assert run("hardpan", "exec", "cat", "/tmp/note") == "hello"
    finally:
        run("hardpan", "stop")


def test_closing_leaves_a_later_run_on_the_stage_alone(box):
    run("hardpan", "stop", "--name", box.name)
    with Sandbox(name=box.name) as later:
        box.close()
        assert box.status().running
        with pytest.raises(hardpan.NotRunningError):
            box.exec(["true"])
        assert later.exec(["true"]).exit_code == 0


def test_errors_carry_the_rule_and_the_hint(project):
    Path("hardpan.toml").write_text(
        '[network]\ndeny = ["localhost:9"]\n[calls]\nallowed_state_paths = ["log"]\n'
        "[tools.note]\ncommand = ['sh', '-c', 'echo $0 > log', '{hours}']\n"
        "params.hours = { type = 'integer', max = 8 }\n"
    )
    with pytest.raises(hardpan.UntrustedError, match="hardpan trust"):
        Sandbox()
    with Sandbox(envelope="hardpan.toml") as box:
        assert box.call("note", {"hours": 3}, state="log").failure is None
        with pytest.raises(hardpan.DeniedError) as by_bound:
            box.call("note", {"hours": 9}, state="log")
        with pytest.raises(hardpan.DeniedError) as by_deny:
            box.allow("localhost:9")
    assert Path("log").read_text() == "3\n"

    bound = pickle.loads(pickle.dumps(by_bound.value))
    assert bound.rule == "tools.note.params.hours.max"
    assert bound.hint and bound.hint in str(bound)
    assert by_deny.value.rule == "network.deny"
    assert by_deny.value.origin.endswith("hardpan.toml:2")


def test_a_host_is_reached_only_while_it_is_allowed(project):
    server = HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    host = f"localhost:{server.server_port}"
    fetch = ["curl", "-sf", f"{host}/notes.md"]
    with Sandbox(allow=[host]) as box:
        assert box.exec(fetch).stdout == b"teh\n"
        box.allow(host, revoke=True)
        assert box.exec(fetch).exit_code != 0
        assert [denial.port for denial in box.status().denials] == [server.server_port]
        box.allow(host)
        assert box.exec(fetch).stdout == b"teh\n"
    server.shutdown()


def test_a_killed_clients_sandboxes_end_and_their_stages_stay(project):
    sleeper = Sleeper()
    # Its forked child outlives it, and must not keep the sandbox going.
    program = f"""if True:
        import hardpan, os, sys
        box = hardpan.Sandbox(name="left")
        box.exec(["sh", "-c", "echo kept > new; setsid {sleeper.command} &"])
        if os.fork() == 0:
            sys.stdin.read()
            os._exit(0)
        print(flush=True)
        box.exec(["sleep", "600"])"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as client:
        client.stdout.readline()
        sleeper.wait_for(1)
        client.kill()
        wait_until(lambda: not servers())
        assert sleeper.count() == 0
    assert "+kept" in run("hardpan", "diff", "--name", "left")


def test_a_killed_server_fails_its_requests_and_its_stage_stays(box):
    process = box.spawn(shell("echo kept > new; echo up; sleep 600"))
    next(process.stdout)
    (server,) = servers()
    os.kill(server, signal.SIGKILL)
    with pytest.raises(hardpan.NotRunningError):
        process.wait()
    wait_until(lambda: not box.status().running)
    assert "+kept" in box.diff()


def test_a_sandbox_that_nothing_refers_to_is_closed(project):
    box = Sandbox()
    assert len(servers()) == 1
    del box
    gc.collect()
    assert not servers()


def test_stages_can_be_listed_while_others_come_and_go(box):
    def come_and_go(number):
        with box.fork(keep=False) as fork:
            fork.write_file("own", str(number))
            fork.stop()
            return fork.diff(against=box.name)

    box.write_file("shared", "shared")
    box.stop()
    with ThreadPoolExecutor(4) as threads:
        tasks = [threads.submit(come_and_go, number) for number in range(24)]
        while not all(task.done() for task in tasks):
            assert box.name in [stage.name for stage in hardpan.stages()]
    assert all(f"+{number}\n" in task.result() for number, task in enumerate(tasks))
    assert stored("stages/*") == [box.name]
