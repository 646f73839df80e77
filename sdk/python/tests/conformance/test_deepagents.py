"""LangChain's own tests of a sandbox, unchanged."""

import deepagents
import pytest
from langchain_tests.integration_tests import SandboxIntegrationTests

from hardpan import Sandbox
from hardpan.deepagents import HardpanBackend

# These require what deepagents did before 0.7, and what its `BackendProtocol` now forbids.
OUTDATED = {
    "test_glob": "paths are absolute",
    "test_glob_basic_pattern": "paths are absolute",
    "test_glob_hidden_files_explicitly": "paths are absolute",
    "test_glob_with_character_class": "paths are absolute",
    "test_glob_with_question_mark": "paths are absolute",
    "test_glob_with_directories": "only files match",
    "test_write_existing_file_fails": "a write replaces the file",
}


@pytest.fixture(autouse=True)
def expect_outdated_tests_to_fail(request):
    reason = OUTDATED.get(request.node.originalname)
    if reason and not deepagents.__version__.startswith("0.6."):
        mark = pytest.mark.xfail(strict=True, raises=AssertionError, reason=f"since 0.7, {reason}")
        request.applymarker(mark)


class TestHardpanBackend(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    def sandbox(self, shared_project):
        with Sandbox(keep=False) as box:
            yield HardpanBackend(box)
