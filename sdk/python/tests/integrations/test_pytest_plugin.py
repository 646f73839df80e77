import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from support import run

TESTS = """
import os, pathlib, subprocess, warnings, pytest

DATA = pathlib.Path("~/data/snapshot").expanduser()
guarded = pytest.mark.hardpan(protect=["~/data"])

@pytest.fixture(scope="module")
def shared():
    return "shared"

def test_unmarked(shared):
    pathlib.Path("by-unmarked").touch()

@guarded
@pytest.mark.parametrize("word", ["a b"])
def test_reads(shared, word):
    assert subprocess.check_output(["cat", DATA]) == b"live"
    pathlib.Path("by-marked").touch()

@guarded
def test_overwrites():
    subprocess.run(["sh", "-c", f"echo test > {DATA}"], check=True)

@pytest.mark.hardpan(protect=["~/data"], writes=["~/data/snapshot"], env=["WORD=given"])
def test_means_to_write():
    DATA.write_text(os.environ["WORD"])
    assert DATA.read_text() == "given"

@guarded
def test_fails():
    assert 1 + 1 == 3

@guarded
def test_skips():
    pytest.skip("not today")

@guarded
def test_subtest(subtests):
    with subtests.test("inner"):
        assert "sub" == "test"

@guarded
@pytest.mark.skipif("RUN_SLOW" not in os.environ, reason="slow")
def test_switched_on():
    pass

@guarded
class TestMerged:
    @pytest.mark.hardpan(writes=["~/data"])
    def test_merged(self):
        DATA.write_text("meant")
        print("said")
        warnings.warn("warned")

@guarded
def test_dies():
    os._exit(0)

@pytest.mark.hardpan(protect=["~/dtaa"])
def test_typo():
    pass

@pytest.mark.hardpan(protect="~/data")
def test_no_list():
    pass
"""


def outcomes(*arguments):
    """Each test's outcome and text, as JUnit has them."""
    command = [sys.executable, "-m", "pytest", "--junitxml=../report.xml", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    found = {}
    for case in ElementTree.parse("../report.xml").iter("testcase"):
        found[case.get("name")] = next(((each.tag, each.text) for each in case), ("passed", ""))
    return found


def test_a_marked_test_cannot_change_a_protected_path_and_fails_if_it_tries(project, monkeypatch):
    snapshot = Path.home() / "data/snapshot"
    snapshot.parent.mkdir()
    snapshot.write_text("live")
    Path("test_ops.py").write_text(TESTS)
    # The other plug-ins here are slow to load, and each marked test has a pytest of its own.
    monkeypatch.setenv("PYTEST_ADDOPTS", "--disable-plugin-autoload")

    monkeypatch.setenv("RUN_SLOW", "1")

    found = outcomes("-p", "hardpan", "--log-file=../log")
    expected = {
        "test_unmarked": ("passed", ""),
        "test_reads[a b]": ("passed", ""),
        "test_overwrites": ("failure", f"written the protected path '{snapshot}'"),
        "test_means_to_write": ("passed", ""),
        "test_fails": ("failure", "assert (1 + 1) == 3"),
        "test_skips": ("skipped", "not today"),
        "test_subtest": ("failure", "'sub' == 'test'"),
        "test_switched_on": ("passed", ""),
        "test_merged": ("passed", ""),
        "test_dies": ("failure", "did not run to its end"),
        "test_typo": ("failure", "dtaa"),
        "test_no_list": ("failure", "`protect` takes a list"),
    }
    assert found.keys() == expected.keys()
    for name, (outcome, text) in expected.items():
        assert found[name][0] == outcome and text in found[name][1], (name, found[name])
    assert snapshot.read_text() == "live"
    assert (Path("by-unmarked").exists(), Path("by-marked").exists()) == (True, False)

    printed = run(sys.executable, "-m", "pytest", "-p", "hardpan", "-s", "-k", "test_merged")
    assert "said\n" in printed and "UserWarning: warned" in printed

    # Without the plug-in, the same test passes and does the damage.
    assert outcomes("-k", "overwrites") == {"test_overwrites": ("passed", "")}
    assert snapshot.read_text() == "test\n"
