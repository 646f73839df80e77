"""A workspace for Pydantic AI: `agent.run(prompt, workspace=HardpanWorkspace("."))`."""

import asyncio
import posixpath
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Unpack

from pydantic_ai.workspaces import (
    CommandResult,
    FileEntry,
    WorkspaceCommand,
    WorkspaceOutputLimitError,
    WorkspaceRef,
    WorkspaceTimeoutError,
    WorkspaceUnavailableError,
)

from . import AsyncSandbox, CommandTimeoutError, FileInfo, NotRunningError, Options
from ._options import StrPath

PROVIDER = "hardpan"
STAGE_PREFIX = "pydantic-"
MAX_OUTPUT = 16 << 20
NOT_EXECUTABLE = 126
NOT_FOUND = 127

# A sandbox outlasts the backend that made it, since whoever has its ref decides on its end.
_started: dict[str, AsyncSandbox] = {}


class HardpanWorkspace:
    """Starts a sandbox on a new stage at its first use, or attaches to the one that `ref` names.

    The sandbox lasts until `destroy`, or until the process that started it ends.
    """

    def __init__(
        self, folder: StrPath = ".", *, ref: WorkspaceRef | None = None, **options: Unpack[Options]
    ) -> None:
        self._folder = folder
        self._options = options
        self._ref = ref
        self._is_destroyed = False
        self._opening: asyncio.Task[AsyncSandbox] | None = None

    @property
    def ref(self) -> WorkspaceRef | None:
        return self._ref

    async def sandbox(self) -> AsyncSandbox:
        """The sandbox itself, such as to review and adopt what the agent did."""
        opening = self._opening
        if opening is None or (opening.done() and (opening.cancelled() or opening.exception())):
            opening = self._opening = asyncio.create_task(self._open())
        # One caller's cancellation must not lose a sandbox that is being made.
        return opening.result() if opening.done() else await asyncio.shield(opening)

    async def destroy(self) -> None:
        """Ends the sandbox, and removes its stage with whatever has not been adopted."""
        if self._ref is None or self._is_destroyed:
            return
        name = _stage_of(self._ref)
        box = _started.pop(name, None) or await AsyncSandbox.open(self._folder, name=name)
        await box.remove()
        self._is_destroyed = True

    async def _open(self) -> AsyncSandbox:
        if self._ref is not None:
            return await AsyncSandbox.attach(self._folder, name=_stage_of(self._ref))
        name = STAGE_PREFIX + secrets.token_hex(6)
        _started[name] = await AsyncSandbox(self._folder, name=name, **self._options)
        self._ref = WorkspaceRef(provider=PROVIDER, id=name)
        return _started[name]

    @asynccontextmanager
    async def _running(self) -> AsyncIterator[AsyncSandbox]:
        try:
            yield await self.sandbox()
        except NotRunningError as error:
            raise WorkspaceUnavailableError(str(error)) from error

    async def working_dir(self) -> str:
        return await self.realpath(".")

    async def run(
        self,
        command: WorkspaceCommand,
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        if isinstance(command, str) != shell:
            raise TypeError("a string needs shell=True, and a list of words shell=False")
        words = ["sh", "-c", command] if isinstance(command, str) else command
        try:
            async with self._running() as box:
                result = await box.exec(words, env=env, timeout=timeout, max_output=MAX_OUTPUT)
        except CommandTimeoutError as error:
            stdout, stderr = error.result.stdout_text, error.result.stderr_text
            raise WorkspaceTimeoutError(error.message, stdout=stdout, stderr=stderr) from error
        except (FileNotFoundError, PermissionError) as error:
            code = NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE
            return CommandResult(exit_code=code, stdout="", stderr=f"{error}\n")

        stdout, stderr = result.stdout_text, result.stderr_text
        if result.truncated:
            message = f"the command printed over {MAX_OUTPUT >> 20} MiB"
            raise WorkspaceOutputLimitError(message, limit=MAX_OUTPUT, stdout=stdout, stderr=stderr)
        return CommandResult(exit_code=result.exit_code, stdout=stdout, stderr=stderr)

    async def read_bytes(self, path: str) -> bytes:
        async with self._running() as box:
            return await box.read_file(path)

    async def write_bytes(self, path: str, data: bytes) -> None:
        async with self._running() as box:
            await box.write_file(path, data)

    async def stat(self, path: str) -> FileEntry:
        async with self._running() as box:
            return _entry(path, await box.stat(path))

    async def list_dir(self, path: str) -> Sequence[FileEntry]:
        async with self._running() as box:
            infos = await box.list_dir(path)
        return [_entry(posixpath.join(path, info.name), info) for info in infos]

    async def make_dir(self, path: str) -> None:
        async with self._running() as box:
            await box.make_dir(path)

    async def remove(self, path: str) -> None:
        folder, name = posixpath.split(posixpath.normpath(path))
        # Only the last name is left unresolved, since a symlink is removed itself.
        target = posixpath.join(await self.realpath(folder), name)
        if posixpath.commonpath([target, await self.working_dir()]) == posixpath.normpath(target):
            raise ValueError(f"{path!r} is the working directory, or has that in it")
        async with self._running() as box:
            await box.remove_path(target)

    async def exists(self, path: str) -> bool:
        try:
            await self.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    async def move(self, src: str, dst: str) -> None:
        await self.make_dir(posixpath.dirname(dst))
        # Unlike a rename, `mv` can go from the workspace to /tmp.
        moved = await self.run(["mv", "-fT", "--", src, dst])
        if moved.exit_code != 0:
            raise OSError(moved.stderr.strip())

    async def realpath(self, path: str) -> str:
        async with self._running() as box:
            return await box.realpath(path)


def _stage_of(ref: WorkspaceRef) -> str:
    """A ref may come from a stored conversation, and must not lead into one of the user's runs."""
    if ref.provider != PROVIDER or not ref.id.startswith(STAGE_PREFIX):
        raise WorkspaceUnavailableError(f"{ref} is not one that HardpanWorkspace has made")
    return ref.id


def _entry(path: str, info: FileInfo) -> FileEntry:
    size = info.size if info.is_file else None
    return FileEntry(name=posixpath.basename(path), path=path, is_dir=info.is_dir, size=size)
