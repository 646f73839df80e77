"""The packages as a user gets them, and the worked example."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT, git, run, stored

from hardpan import find_binary

# Building takes the caller's own settings, which say where packages come from.
OWN_ENVIRONMENT = dict(os.environ)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run(ROOT / "packaging/build-sdks", find_binary(), folder, env=OWN_ENVIRONMENT)
    return folder


@pytest.fixture
def newcomer(project):
    """The environment of somebody who has neither hardpan nor Rust."""
    programs = Path.home() / ".local/bin"
    programs.mkdir(parents=True)
    for name in ["node", "npm", "sed", "sh"]:
        (programs / name).symlink_to(shutil.which(name, path=OWN_ENVIRONMENT["PATH"]))
    return {"HOME": str(Path.home()), "PATH": str(programs)}


def example_in(readme, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / readme).read_text(), re.DOTALL)[1]


def test_the_wheel_is_the_whole_set_up(packages, newcomer):
    (wheel,) = packages.glob("*.whl")
    environment = Path.home() / "venv"
    run("/usr/bin/python3", "-m", "venv", "--without-pip", environment, env=newcomer)
    python = environment / "bin/python"
    pip = ["/usr/bin/python3", "-m", "pip", "--python", python]
    run(*pip, "install", "--no-index", wheel, env=newcomer)

    printed = run(python, "-c", example_in("sdk/python/README.md", "python"), env=newcomer)
    assert "-teh\n+the\n" in printed
    assert Path("notes.md").read_text() == "the\n"
    assert " adopt " in run(environment / "bin/hardpan", "receipts", env=newcomer)


def test_the_npm_package_is_the_whole_set_up(packages, newcomer):
    harness = Path.home() / "harness"
    harness.mkdir()
    (harness / "package.json").write_text("{}")
    (harness / "main.mjs").write_text(example_in("sdk/typescript/README.md", "ts"))
    run("npm", "install", "--offline", *packages.glob("*.tgz"), cwd=harness, env=newcomer)

    assert "-teh\n+the\n" in run("node", harness / "main.mjs", env=newcomer)
    assert Path("notes.md").read_text() == "the\n"
    assert " adopt " in run(harness / "node_modules/.bin/hardpan", "receipts", env=newcomer)


def test_the_example_prints_what_its_page_says(project):
    shutil.copytree(ROOT / "examples/best-of-five", project, dirs_exist_ok=True)
    git("add", ".")
    transcript = example_in("examples/best-of-five/README.md", "console")
    assert transcript == "$ python3 best_of_five.py\n" + run(sys.executable, "best_of_five.py")
    run("python3", "-B", "test_slug.py")
    assert git("diff", "--name-only") == "slug.py\n"
    assert stored("stages/*") == []
