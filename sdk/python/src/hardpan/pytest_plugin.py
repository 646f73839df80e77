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
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import pytest
from _pytest.skipping import evaluate_skip_marks

from . import HardpanError, Sandbox, find_binary
from ._pytest_inside import FILE_VARIABLE, RESULTS_PREFIX, TEST_VARIABLE, Inside

LONGEST_QUOTE = 4000
SKIP_NOTE = " (under hardpan's gate, which passes on only the variables in the marker's `env`)"

_is_inside = pytest.StashKey[bool]()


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

    @classmethod
    def of(cls, item: pytest.Item) -> Self:
        """The test's own marker, with those of its class and its module."""
        merged: dict[str, list[str]] = {}
        for mark in item.iter_markers("hardpan"):
            if mark.args:
                raise TypeError("the marker takes its arguments by name")
            for name, value in mark.kwargs.items():
                if isinstance(value, str | os.PathLike):
                    raise TypeError(f"`{name}` takes a list")
                merged.setdefault(name, []).extend(value)
        return cls(**merged)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "hardpan(protect, writes=(), read=(), allow=(), env=()): "
        "run the test under hardpan's gate, and fail it if it changes a protected path",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    if TEST_VARIABLE in os.environ:
        config.stash[_is_inside] = True
        inside = Inside(config, os.environ.pop(TEST_VARIABLE), os.environ.pop(FILE_VARIABLE))
        config.pluginmanager.register(inside)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
    if _is_inside in item.config.stash or item.get_closest_marker("hardpan") is None:
        return None
    # A skip, or a mistake in its condition, ends the test before any of its fixtures is set up.
    skipping = pytest.CallInfo.from_call(lambda: evaluate_skip_marks(item), "setup")
    if skipping.excinfo is not None or skipping.result is not None:
        return None

    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    try:
        reports = _run_under_gate(item, Marker.of(item))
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

    lines = [line for line in gate.stdout.split("\n") if line.startswith(RESULTS_PREFIX)]
    results = json.loads(lines[-1].removeprefix(RESULTS_PREFIX)) if lines and report else {}
    reports = [_report_from(plain, config) for plain in results.get("reports", [])]
    printed = (gate.stdout + gate.stderr)[-LONGEST_QUOTE:]
    if not reports or reports[-1].when != "teardown":
        return [_failure(item, f"the test did not run to its end under hardpan's gate:\n{printed}")]

    _pass_on_output(item, reports[-1], results["warnings"])
    faults = _faults(json.loads(report), marker, config)
    if faults:
        _add_failure(reports, _failure(item, "\n".join(faults)))
    return reports


def _report_from(plain: dict[str, Any], config: pytest.Config) -> pytest.TestReport:
    # JSON has made lists of the tuples, such as the one that says where and why it was skipped.
    if isinstance(plain["longrepr"], list):
        file, line, reason = plain["longrepr"]
        plain["longrepr"] = (file, line, reason + SKIP_NOTE)
    plain["location"] = tuple(plain["location"])
    report: pytest.TestReport = config.hook.pytest_report_from_serializable(
        config=config, data=plain
    )
    return report


def _pass_on_output(item: pytest.Item, last: pytest.TestReport, warned: list[Any]) -> None:
    if item.config.getoption("capture") == "no":
        print(last.capstdout, end="")
        print(last.capstderr, end="", file=sys.stderr)
    for text, file, line in warned:
        message = warnings.WarningMessage(UserWarning(text), UserWarning, file, line)
        details = {"warning_message": message, "when": "runtest", "nodeid": item.nodeid}
        item.ihook.pytest_warning_recorded.call_historic(kwargs={**details, "location": None})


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
    return [*command, "--", *pytest_inside, f"--rootdir={config.rootpath}", "--capture=fd"]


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
        # A subtest's report is of a class of its own.
        if type(report) is pytest.TestReport and (report.when == "call" or not report.passed):
            if report.failed:
                report.sections.append(("hardpan", str(failure.longrepr)))
            else:
                failure.sections = report.sections
                reports[index] = failure
            return


def _failure(item: pytest.Item, text: str) -> pytest.TestReport:
    keywords: dict[str, Literal[1]] = dict.fromkeys(item.keywords, 1)
    return pytest.TestReport(item.nodeid, item.location, keywords, "failed", text, "call")
