"""Runs a marked test under hardpan's gate, and fails it if it changes a protected path.

```python
@pytest.mark.hardpan(protect=["~/.myapp/data"])
def test_dry_run_writes_nothing():
    subprocess.run(["./collect.py", "--dry-run"], check=True)
```

The test runs in a second pytest inside the gate, with its fixtures and every command that it
starts. It reads the live files, and its writes are dropped. That pytest's reports come back here.
"""

import dataclasses
import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pytest
from _pytest.runner import runtestprotocol

from . import HardpanError, Sandbox, find_binary

# The first has the id of the test that the pytest inside is to run, and the second its file.
TEST_VARIABLE = "HARDPAN_PYTEST_TEST"
FILE_VARIABLE = "HARDPAN_PYTEST_FILE"
REPORTS_PREFIX = "hardpan-reports:"
LONGEST_QUOTE = 4000

_inner_test = pytest.StashKey[str]()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Marker:
    """The marker's arguments. Relative paths start from pytest's rootdir."""

    protect: Sequence[str]
    """The live files and folders to protect."""
    writes: Sequence[str] = ()
    """Those of them, or paths in them, that the test is meant to write. That is still dropped."""
    read: Sequence[str] = ()
    """Further paths to show, read-only."""
    allow: Sequence[str] = ()
    """Hosts that it may reach."""
    env: Sequence[str] = ()
    """Variables to pass on, each as `NAME` or `NAME=VALUE`."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, str | os.PathLike):
                raise TypeError(f"`{name}` takes a list")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "hardpan(protect, writes=(), read=(), allow=(), env=()): "
        "run the test under hardpan's gate, and fail it if it changes a protected path",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    """The pytest inside has the same arguments, but collects one file, and writes no report."""
    if FILE_VARIABLE in os.environ:
        config.args = [os.environ.pop(FILE_VARIABLE)]
        config.stash[_inner_test] = os.environ.pop(TEST_VARIABLE)
        # The others are pytest-xdist's.
        vars(config.option).update(xmlpath=None, usepdb=False, lf=False, numprocesses=0, dist="no")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if _inner_test in config.stash:
        items[:] = [item for item in items if item.nodeid == config.stash[_inner_test]][:1]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
    if _inner_test in item.config.stash:
        _run_inside(item)
        return True
    marker = item.get_closest_marker("hardpan")
    if marker is None:
        return None

    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    try:
        reports = _run_under_gate(item, Marker(*marker.args, **marker.kwargs))
    except (TypeError, OSError, HardpanError) as error:
        reports = [_failure(item, f"cannot run the test under hardpan's gate: {error}")]
    # The test before this one has kept the fixtures that this one would have shared with it.
    teardown = pytest.CallInfo.from_call(
        lambda: item.session._setupstate.teardown_exact(nextitem), "teardown"
    )
    if teardown.excinfo is not None or reports[-1].when != "teardown":
        reports.append(pytest.TestReport.from_item_and_call(item, teardown))
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def _run_inside(item: pytest.Item) -> None:
    config = item.config
    reports = runtestprotocol(item, log=False, nextitem=None)
    plain = [config.hook.pytest_report_to_serializable(config=config, report=r) for r in reports]
    # Between tests, pytest captures nothing.
    print(f"\n{REPORTS_PREFIX}{json.dumps(plain, default=repr)}", flush=True)


def _run_under_gate(item: pytest.Item, marker: Marker) -> list[pytest.TestReport]:
    config = item.config
    with tempfile.TemporaryDirectory() as scratch:
        report_file = Path(scratch, "gate.json")
        gate = subprocess.run(
            _gate_command(item, marker, report_file),
            cwd=config.invocation_params.dir,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        report = report_file.read_bytes() if report_file.exists() else b""

    lines = [line for line in gate.stdout.split("\n") if line.startswith(REPORTS_PREFIX)]
    if not lines or not report:
        printed = (gate.stdout + gate.stderr)[-LONGEST_QUOTE:]
        return [_failure(item, f"the test did not run to its end under hardpan's gate:\n{printed}")]

    reports: list[pytest.TestReport] = []
    for plain in json.loads(lines[-1].removeprefix(REPORTS_PREFIX)):
        # JSON has made a list of the tuple that says where and why a test was skipped.
        if isinstance(plain["longrepr"], list):
            plain["longrepr"] = tuple(plain["longrepr"])
        plain["location"] = tuple(plain["location"])
        reports.append(config.hook.pytest_report_from_serializable(config=config, data=plain))

    faults = _faults(json.loads(report), marker, config)
    if faults:
        _add_failure(reports, _failure(item, "\n".join(faults)))
    return reports


def _gate_command(item: pytest.Item, marker: Marker, report_file: Path) -> list[str]:
    config = item.config
    command = [find_binary(), "gate", f"--report={report_file}"]
    command += [f"--protect={_resolve(config, path)}" for path in marker.protect]
    command += [f"--read={_resolve(config, path)}" for path in marker.read]
    command += [f"--read={path}" for path in _interpreter_folders(config)]
    command += [f"--allow-host={host}" for host in marker.allow]
    own = [f"{TEST_VARIABLE}={item.nodeid}", f"{FILE_VARIABLE}={item.path}"]
    inherited = [name for name in ("PYTHONPATH", "PYTEST_ADDOPTS") if name in os.environ]
    command += [f"--env={variable}" for variable in [*own, *inherited, *marker.env]]
    pytest_inside = [sys.executable, "-m", "pytest", *config.invocation_params.args]
    return [*command, "--", *pytest_inside, f"--rootdir={config.rootpath}"]


def _interpreter_folders(config: pytest.Config) -> list[Path]:
    """Where this Python and its packages are, apart from what the workspace has."""
    workspace = _workspace(config.invocation_params.dir)
    folders = {Path(path).resolve() for path in [sys.prefix, sys.base_prefix, *sys.path] if path}
    outside = [
        folder
        for folder in folders
        if folder.is_dir()
        and not folder.is_relative_to(workspace)
        and folder not in workspace.parents
    ]
    return sorted(folder for folder in outside if not any(up in outside for up in folder.parents))


def _resolve(config: pytest.Config, path: str) -> Path:
    return (config.rootpath / Path(path).expanduser()).resolve()


def _faults(gate: Mapping[str, Any], marker: Marker, config: pytest.Config) -> list[str]:
    faults = [f"hardpan's gate: {fault}" for fault in gate["refusals"] + gate["failures"]]
    expected = [_resolve(config, path) for path in marker.writes]
    writes = [write for leg in gate["legs"] for write in leg["census"] if write["protected"]]
    for write in writes:
        path = _workspace(config.invocation_params.dir) / write["path"]
        is_on_the_way = write["kind"] == "folder" and any(path in each.parents for each in expected)
        if not is_on_the_way and not any(path.is_relative_to(each) for each in expected):
            faults.append(
                f"the test has {write['action']} the protected path {str(path)!r}; "
                "hardpan has kept that from the live file"
            )
    return faults


@functools.cache
def _workspace(folder: Path) -> Path:
    with Sandbox.open(folder) as stage:
        return Path(stage.workspace)


def _add_failure(reports: list[pytest.TestReport], failure: pytest.TestReport) -> None:
    """Fails the test, even if it was skipped or expected to fail."""
    for index, report in enumerate(reports):
        if report.when == "call" or not report.passed:
            if report.failed:
                report.sections.append(("hardpan", str(failure.longrepr)))
            else:
                failure.sections = report.sections
                reports[index] = failure
            return


def _failure(item: pytest.Item, text: str) -> pytest.TestReport:
    keywords: dict[str, Literal[1]] = dict.fromkeys(item.keywords, 1)
    return pytest.TestReport(item.nodeid, item.location, keywords, "failed", text, "call")
