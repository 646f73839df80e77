"""Pydantic AI's own tests of a workspace, unchanged."""

import pytest
from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite

from hardpan.pydantic_ai import HardpanWorkspace


class TestHardpanWorkspace(WorkspaceBackendSuite):
    @pytest.fixture
    def anyio_backend(self):
        return "asyncio"

    @pytest.fixture
    async def backend(self, shared_project):
        backend = HardpanWorkspace()
        yield backend
        await backend.destroy()

    @pytest.fixture
    async def fresh_backend(self, shared_project):
        made = []

        def make():
            made.append(HardpanWorkspace())
            return made[-1]

        yield make
        for backend in made:
            await backend.destroy()

    @pytest.fixture
    def attach_backend(self):
        return lambda ref: HardpanWorkspace(ref=ref)

    @pytest.fixture
    def destroy_environment(self):
        return HardpanWorkspace.destroy
