"""The plug-in's part in the pytest that runs one marked test inside the gate."""

import json
import warnings
from typing import Any

import pytest

# These have the id of the test, and its file.
TEST_VARIABLE = "HARDPAN_PYTEST_TEST"
FILE_VARIABLE = "HARDPAN_PYTEST_FILE"
RESULTS_PREFIX = "hardpan-results:"


class Inside:
    """This pytest has the arguments of the one outside, and prints the test's results as JSON."""

    def __init__(self, config: pytest.Config, test: str, file: str) -> None:
        self._config = config
        self._test = test
        self._reports: list[dict[str, Any]] = []
        self._warnings: list[tuple[str, str, int]] = []
        config.args = [file]
        # The pytest outside writes the reports and the log. The last two are pytest-xdist's.
        unwanted = {"xmlpath": None, "log_file": "/dev/null", "usepdb": False, "lf": False}
        vars(config.option).update(unwanted, numprocesses=0, dist="no")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if item.nodeid == self._test][:1]
        # The pytest outside has judged these, with all of the user's variables.
        for node in items[0].listchain() if items else []:
            node.own_markers = [mark for mark in node.own_markers if mark.name != "skipif"]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        serialize = self._config.hook.pytest_report_to_serializable
        self._reports.append(serialize(config=self._config, report=report))

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage, when: str) -> None:
        if when == "runtest":
            text = f"{warning_message.category.__name__}: {warning_message.message}"
            self._warnings.append((text, warning_message.filename, warning_message.lineno))

    def pytest_sessionfinish(self) -> None:
        results = {"reports": self._reports, "warnings": self._warnings}
        print(f"\n{RESULTS_PREFIX}{json.dumps(results, default=repr)}", flush=True)
