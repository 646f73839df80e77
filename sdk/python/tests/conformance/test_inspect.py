"""Inspect's own checks of a sandbox, unchanged."""

import pytest
from inspect_ai.util._sandbox.self_check import *

from hardpan.inspect_ai import HardpanEnvironment

NEED_A_SECOND_USER = ["test_exec_as_user", "test_read_file_as_user", "test_write_file_as_user"]


@pytest.fixture
async def sandbox_env(shared_project, request):
    if request.node.originalname in NEED_A_SECOND_USER:
        request.applymarker(pytest.mark.xfail(strict=True, reason="a sandbox has one user"))
    environments = await HardpanEnvironment.sample_init("checks", None, {})
    yield environments["default"]
    await HardpanEnvironment.sample_cleanup("checks", None, environments, False)
