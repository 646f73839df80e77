"""What the tests use to look at a sandbox from outside."""

import json
import os
import random
import subprocess
import time
from contextlib import suppress
from pathlib import Path

SEARCH_PATH = "/usr/local/bin:/usr/bin:/bin"
ROOT = Path(__file__).parents[3]
# With this set, the evaluation and the cluster have the sizes that the manual's figures are for.
IS_FULL_SIZE = bool(os.environ.get("HARDPAN_FULL_SIZE"))


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def git(*arguments, **options):
    return run("git", *arguments, **options)


def shell(script):
    return ["sh", "-c", script]


def wait_until(is_true):
    deadline = time.monotonic() + 120
    while not is_true():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)


def processes_with(file, text):
    """The pids whose `file` in /proc has `text`."""
    found = []
    for path in Path("/proc").glob(f"[0-9]*/{file}"):
        with suppress(OSError):
            if text.encode() in path.read_bytes():
                found.append(int(path.parent.name))
    return found


def servers():
    """The `hardpan rpc` processes that have this test's home."""
    own = set(processes_with("environ", f"HOME={Path.home()}\0"))
    found = own & set(processes_with("cmdline", "\0rpc\0"))
    # For a moment a server's child looks just like it, but leads no session.
    return {pid for pid in found if leads_session(pid)}


def leads_session(pid):
    with suppress(ProcessLookupError):
        return os.getsid(pid) == pid
    return False


def children(pid):
    found = []
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            found += map(int, path.read_text().split())
    return found


def descendants(pid):
    return [each for child in children(pid) for each in [child, *descendants(child)]]


class Sleeper:
    """A `sleep` that can be told from every other, and counted from outside."""

    def __init__(self):
        self.time = f"600.{random.SystemRandom().randrange(10**12)}"
        self.command = f"sleep {self.time}"

    def count(self):
        return len(processes_with("cmdline", f"\0{self.time}\0"))

    def wait_for(self, count):
        wait_until(lambda: self.count() == count)


def state_folder():
    return Path.home() / ".local/state/hardpan"


def stored(pattern):
    """The names of what the workspace's part of the state folder has."""
    return sorted(path.name for path in state_folder().glob(f"workspaces/*/{pattern}"))


def logged_lines():
    return (state_folder() / "receipts/current.jsonl").read_text().splitlines()


def schema(name):
    return json.loads((ROOT / f"docs/schemas/{name}.json").read_text())
