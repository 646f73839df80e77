import hashlib
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import Sleeper, descendants, logged_lines, run, servers, shell, wait_until

from hardpan import CommandTimeoutError, DeniedError, HardpanError, NotRunningError, Sandbox


def test_a_command_has_its_input_variables_and_folder(each_floor):
    box = each_floor
    box.make_dir("sub")
    script = 'cat; echo "$WORD"; basename "$PWD" >&2; exit 124'
    result = box.exec(shell(script), input="in ", env={"WORD": "é a=b"}, cwd=Path("sub"))
    assert (result.exit_code, result.stdout_text, result.stderr) == (124, "in é a=b\n", b"sub\n")
    assert box.exec(shell('echo "[$WORD]"')).stdout == b"[]\n"
    assert box.exec(["pwd"], cwd="/usr").stdout == b"/usr\n"


def test_a_variables_name_is_logged_and_its_value_is_not(box):
    result = box.exec(["true"], env={"TOKEN": "dummy-value"})
    (receipt,) = (each for each in box.receipts() if each["number"] == result.receipt)
    assert receipt["asked"]["variables"] == ["TOKEN"]
    assert "dummy-value" not in "".join(logged_lines())


def test_a_secret_that_is_given_as_a_variable_becomes_its_stand_in(project, monkeypatch):
    monkeypatch.setenv("DUMMY_KEY", "dummy-0123456789abcdef")
    with Sandbox(secrets=["DUMMY_KEY@localhost:1"]) as box:
        printed = box.exec(shell("echo $COPY $DUMMY_KEY"), env={"COPY": os.environ["DUMMY_KEY"]})
    copy, stand_in = printed.stdout_text.split()
    assert copy == stand_in != os.environ["DUMMY_KEY"]


def test_a_signal_is_told_from_an_exit_code_and_output_has_a_limit(box):
    killed = box.exec(shell("kill -TERM $$"))
    assert (killed.exit_code, killed.signal) == (143, signal.SIGTERM)
    assert box.exec(shell("exit 143")).signal is None
    cut = box.exec(["seq", "100000"], max_output=4)
    assert (cut.exit_code, cut.stdout, cut.truncated) == (0, b"1\n2\n", True)


def test_a_timeout_kills_children_in_other_groups_and_spares_a_detached_one(each_floor):
    box = each_floor
    child, grouped, detached = Sleeper(), Sleeper(), Sleeper()
    script = f"""echo began; {child.command} &
        timeout 900 sh -c 'touch grouped; exec {grouped.command}' &
        setsid sh -c 'touch detached; exec {detached.command}' & wait"""
    with pytest.raises(CommandTimeoutError) as raised:
        box.exec(shell(script), timeout=3)
    assert raised.value.result.stdout == b"began\n"
    assert box.stat("grouped").is_file
    assert box.receipts()[2]["outcome"] == {"end": "timed-out"}
    child.wait_for(0)
    grouped.wait_for(0)
    assert detached.count() == 1
    box.close()
    assert detached.count() == 0


def test_a_command_that_stops_its_parent_cannot_outwait_its_timeout(box):
    with pytest.raises(HardpanError, match="has stopped its parent"):
        box.exec(shell("sleep 0.5; kill -STOP $PPID; sleep 600"), timeout=4)
    assert box.exec(["true"]).exit_code == 0


def test_a_background_child_holds_up_nothing_and_lives_on(box):
    sleeper = Sleeper()
    assert box.exec(shell(f"{sleeper.command} & echo done")).stdout == b"done\n"
    sleeper.wait_for(1)


def test_what_cannot_start_raises_as_subprocess_does(box):
    with pytest.raises(FileNotFoundError, match="no-such-program"):
        box.exec(["no-such-program"])
    with pytest.raises(FileNotFoundError, match="no-such-folder"):
        box.spawn(["true"], cwd="no-such-folder")
    with pytest.raises(PermissionError, match=r"notes\.md"):
        box.exec(["./notes.md"])
    with pytest.raises(TypeError, match="list of words"):
        box.exec("ls -l")
    with pytest.raises(ValueError, match="embedded null byte"):
        box.exec(["echo", "a\0b"])
    with pytest.raises(HardpanError, match="has a `=`"):
        box.exec(["true"], env={"A=B": "c"})
    for wrong in [{"timeout": 0}, {"timeout": float("nan")}, {"max_output": 1 << 40}]:
        with pytest.raises(ValueError):
            box.exec(["true"], **wrong)
    for wrong in [{"tiem": 1}, {"stream": True}, {"env": ["A=1"]}]:
        with pytest.raises(TypeError):
            box.exec(["true"], **wrong)


def test_a_halt_ends_a_command_and_is_no_timeout_of_its_own(box):
    process = box.spawn(shell("echo up; sleep 600"), timeout=600)
    next(process.stdout)
    run("hardpan", "halt")
    with pytest.raises(NotRunningError, match="halted"):
        process.wait()
    with pytest.raises(DeniedError):
        Sandbox()


def test_the_sandboxes_own_time_limit_is_no_timeout_of_the_command(project):
    with Sandbox(timeout=2) as box, pytest.raises(NotRunningError):
        box.exec(["sleep", "600"], timeout=600)


def test_an_interrupted_wait_kills_the_command(box):
    sleeper = Sleeper()

    def interrupt():
        sleeper.wait_for(1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    earlier = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        box.exec(sleeper.command.split())
    signal.signal(signal.SIGUSR1, earlier)
    sleeper.wait_for(0)
    assert box.exec(["echo", "still"]).stdout == b"still\n"


def test_commands_from_many_threads_run_at_once(box):
    # Each waits for all of the others.
    script = "touch /tmp/$0; until [ $(ls /tmp/c[0-9]* | wc -l) = 12 ]; do sleep 0.1; done; echo $0"
    names = [f"c{number}" for number in range(12)]
    with ThreadPoolExecutor(12) as threads:
        results = threads.map(lambda name: box.exec([*shell(script), name]), names)
    assert [result.stdout_text.strip() for result in results] == names


def test_streams_carry_every_byte_through_a_small_buffer(box):
    content = os.urandom(3 << 20)
    with box.spawn(["cat"], max_output=1000) as cat:

        def feed():
            cat.write(content)
            cat.close_stdin()

        threading.Thread(target=feed).start()
        echoed = b"".join(cat.stdout)
        assert cat.wait().exit_code == 0
    assert hashlib.sha256(echoed).digest() == hashlib.sha256(content).digest()
    with pytest.raises(BrokenPipeError):
        cat.write(b"late")


def test_a_process_that_nobody_reads_waits_and_can_be_killed_or_waited_for(box):
    loud = shell("head -c 5000000 /dev/zero; touch /tmp/finished")
    with box.spawn(loud, max_output=10) as stalled:
        assert box.exec(shell("sleep 1; test -e /tmp/finished")).exit_code == 1
    assert stalled.wait().signal == signal.SIGKILL

    result = box.spawn(loud, max_output=10).wait()
    assert (result.exit_code, result.stdout, result.truncated) == (0, bytes(10), True)


def test_a_background_process_takes_signals(each_floor):
    server = each_floor.spawn(shell("trap 'exit 3' USR1; echo up; while :; do sleep 0.05; done"))
    assert next(server.stdout) == b"up\n"
    with pytest.raises(TimeoutError):
        server.wait(timeout=0.1)
    server.send_signal(signal.SIGUSR1)
    wait_until(lambda: not server.is_running)
    assert server.wait().exit_code == 3


def test_a_write_that_only_a_leftover_process_could_take_fails(box):
    process = box.spawn(shell("exec 3<&0; sleep 600 <&3 & head -c 1"))
    with pytest.raises(BrokenPipeError):
        process.write(bytes(1 << 20))
    assert process.wait().stdout == b"\0"


def test_a_timeout_spares_what_an_earlier_command_of_the_same_parent_left(each_floor):
    box, sleeper = each_floor, Sleeper()

    def has_same_parent():
        first = box.exec(shell(f"exec > /dev/null 2>&1; {sleeper.command} & echo $PPID > parent"))
        assert first.exit_code == 0
        with pytest.raises(CommandTimeoutError) as raised:
            box.exec(shell("echo $PPID; sleep 600"), timeout=0.2)
        return raised.value.result.stdout == box.read_file("parent")

    tries = next(count for count in range(1, 100) if has_same_parent())
    sleeper.wait_for(tries)


def test_commands_go_on_after_one_kills_everything_and_no_idle_parent_stays(box):
    for _ in range(20):
        assert box.exec(["true"]).exit_code == 0
        box.exec(shell("kill -KILL -1"))
    box.exec(["true"])
    (server,) = servers()
    wait_until(lambda: len(descendants(server)) == 1)
