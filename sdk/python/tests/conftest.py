"""Each test has a scratch home, with a repository in it that is the current folder."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import SEARCH_PATH, git

from hardpan import Sandbox, find_binary

BINARY = find_binary()
# Ray reads these as it is imported. Despite its name, the first keeps a cluster on loopback.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
# Beside the other tests, a node can take longer to start than Ray expects.
os.environ.update(RAY_raylet_start_wait_time_s="120")


def scratch_project():
    with tempfile.TemporaryDirectory(prefix="hardpan-test-", dir="/tmp") as top:
        home = Path(top, "home")
        project = home / "project"
        project.mkdir(parents=True)
        # The suite of deepagents calls `python`.
        (home / "bin").mkdir()
        (home / "bin/python").symlink_to("/usr/bin/python3")
        (home / "bin/hardpan").symlink_to(BINARY)
        (home / ".gitconfig").write_text("[user]\nname = A Tester\nemail = tester@example.com\n")

        with pytest.MonkeyPatch.context() as patch:
            for name in os.environ:
                if name.startswith(("XDG_", "OTEL_")) or name.lower().endswith("_proxy"):
                    patch.delenv(name)
            patch.setenv("HOME", str(home))
            patch.setenv("PATH", f"{home}/bin:{SEARCH_PATH}")
            patch.chdir(project)
            (project / "notes.md").write_text("teh\n")
            git("init", "-q")
            git("add", ".")
            git("commit", "-qm", "first")
            yield project
        # An overlay leaves a folder that nobody may enter.
        subprocess.run(["chmod", "-R", "u+rwX", top], check=True)


@pytest.fixture
def project():
    yield from scratch_project()


@pytest.fixture(scope="module")
def shared_project():
    yield from scratch_project()


@pytest.fixture
def box(project):
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture(params=["namespaces", "landlock"])
def each_floor(project, request):
    with Sandbox(floor=request.param) as sandbox:
        yield sandbox
