"""The sandbox, for asyncio."""

import asyncio
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self, Unpack

from . import _calls
from ._base import Base
from ._link import Link
from ._options import (
    AdoptOptions,
    CheckpointName,
    CommandOptions,
    DiffOptions,
    Options,
    Paths,
    StrPath,
)
from ._process import AsyncProcess
from ._results import Adoption, CallResult, Change, Checkpoint, ExecResult, FileInfo, Json, Status


class AsyncSandbox(Base):
    """`Sandbox` for asyncio, whose methods say what each of these does.

    It starts when it is awaited, or at `async with`. Cancelling an `exec` kills its command.
    """

    def __init__(
        self,
        folder: StrPath = ".",
        *,
        name: str | None = None,
        keep: bool = True,
        **options: Unpack[Options],
    ) -> None:
        self._options = options
        self._keep = keep
        self._begin = lambda: Link.started(folder, name, options)

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    @classmethod
    async def attach(cls, folder: StrPath = ".", *, name: str = "default") -> Self:
        return cls._over(await asyncio.to_thread(lambda: Link(folder, name).attach()))

    @classmethod
    async def open(cls, folder: StrPath = ".", *, name: str = "default") -> Self:
        return cls._over(await asyncio.to_thread(Link, folder, name))

    async def exec(
        self,
        command: Sequence[StrPath],
        *,
        input: bytes | str | None = None,
        **options: Unpack[CommandOptions],
    ) -> ExecResult:
        return await self._link.call_async(_calls.exec(command, input, options))

    async def spawn(
        self, command: Sequence[StrPath], **options: Unpack[CommandOptions]
    ) -> AsyncProcess:
        return await AsyncProcess(self._link, self._link.for_run(), command, options)._start()

    async def read_file(self, path: StrPath, *, max_size: int | None = None) -> bytes:
        return await self._link.call_async(_calls.read_file(path, max_size))

    async def write_file(self, path: StrPath, data: bytes | str, *, append: bool = False) -> None:
        await self._link.call_async(_calls.write_file(path, data, append))

    async def stat(self, path: StrPath) -> FileInfo:
        return await self._link.call_async(_calls.stat(path))

    async def list_dir(self, path: StrPath = ".") -> list[FileInfo]:
        return await self._link.call_async(_calls.list_dir(path))

    async def make_dir(self, path: StrPath) -> None:
        await self._link.call_async(_calls.make_dir(path))

    async def remove_path(self, path: StrPath) -> None:
        await self._link.call_async(_calls.remove_path(path))

    async def rename(self, path: StrPath, to: StrPath) -> None:
        await self._link.call_async(_calls.rename(path, to))

    async def realpath(self, path: StrPath = ".") -> str:
        return await self._link.call_async(_calls.realpath(path))

    async def status(self, paths: Paths = None) -> Status:
        return await self._link.call_async(_calls.status(paths))

    async def diff(self, paths: Paths = None, **options: Unpack[DiffOptions]) -> str:
        return await self._link.call_async(_calls.diff(paths, options))

    async def adopt(self, paths: Paths = None, **options: Unpack[AdoptOptions]) -> Adoption:
        return await self._link.call_async(_calls.adopt(paths, options))

    async def discard(self, paths: Paths = None) -> list[Change]:
        return await self._link.call_async(_calls.discard(paths))

    async def undo(self, number: int) -> None:
        await self._link.call_async(_calls.undo(number))

    async def checkpoint(self, label: str | None = None) -> Checkpoint:
        return await self._link.call_async(_calls.checkpoint(label))

    async def log(self) -> list[dict[str, Any]]:
        return await self._link.call_async(_calls.log())

    async def restore(self, checkpoint: CheckpointName, paths: Paths = None) -> list[str]:
        return await self._link.call_async(_calls.restore(checkpoint, paths))

    async def fork(
        self,
        name: str | None = None,
        *,
        at: CheckpointName | None = None,
        keep: bool = True,
        **options: Unpack[Options],
    ) -> Self:
        options = self._options_for_fork(options)
        link = await _on_thread(lambda: self._link.forked(name, at, options), removes_if_lost=True)
        return self._over(link, options, keep)

    async def allow(self, host: str, *, revoke: bool = False) -> None:
        await self._link.call_async(_calls.allow(host, revoke))

    async def call(
        self, tool: str, params: Json | None = None, *, state: StrPath | None = None
    ) -> CallResult:
        return await self._link.call_async(_calls.call(tool, params, state))

    async def receipts(self) -> list[dict[str, Any]]:
        return await self._link.call_async(_calls.receipts(self._link.first_receipt))

    async def stop(self) -> None:
        await self._link.call_async(_calls.stop())

    async def remove(self) -> None:
        await self._close_on_thread(removes=True)

    async def close(self) -> None:
        await self._close_on_thread(removes=not self._keep)

    async def _close_on_thread(self, *, removes: bool) -> None:
        # Unshielded, a cancellation would drop the work if no thread had taken it up yet.
        loop = asyncio.get_running_loop()
        await asyncio.shield(loop.run_in_executor(None, lambda: self._close(removes=removes)))

    async def __aenter__(self) -> Self:
        if "_link" not in vars(self):
            self._link = await _on_thread(self._begin, removes_if_lost=not self._keep)
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.close()

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name == "_link":
                raise RuntimeError("the sandbox has not started: `await` it, or use `async with`")
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


async def _on_thread(begin: Callable[[], Link], *, removes_if_lost: bool) -> Link:
    """Starts a run. If the wait for that is cancelled, the run is ended before this raises."""
    beginning = asyncio.ensure_future(asyncio.to_thread(begin))

    async def end() -> None:
        # One that has failed has left nothing to end, and nobody wants its error.
        with suppress(Exception):
            link = await beginning
            await asyncio.to_thread(link.close, removes=removes_if_lost)

    try:
        return await asyncio.shield(beginning)
    except asyncio.CancelledError:
        await asyncio.shield(end())
        raise
