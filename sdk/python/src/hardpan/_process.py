"""A command that runs in the background, with its input and output streamed."""

import dataclasses
import signal
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from . import _calls
from ._connection import Connection
from ._options import CommandOptions, StrPath
from ._output import Output
from ._results import ExecResult, Json

DEFAULT_MAX_OUTPUT = 16 << 20
INPUT_PIECE = 1 << 20


class _Command:
    """What the two kinds of process share: all that never waits."""

    def __init__(
        self,
        owner: object,
        opened: tuple[Connection, int],
        command: Sequence[StrPath],
        options: CommandOptions,
    ) -> None:
        # A sandbox that nothing refers to is closed.
        self._owner = owner
        self._connection, sandbox = opened
        params = {"sandbox": sandbox, "stream": True, **_calls.command_params(command, options)}
        params.pop("max_output", None)
        limit = options.get("max_output", DEFAULT_MAX_OUTPUT)
        self._request = self._connection.prepare("exec", params)
        self._request.outputs = {"stdout": Output(limit), "stderr": Output(limit)}
        self._connection.start_reader_thread()

    @property
    def is_running(self) -> bool:
        return not self._request.is_done

    def send_signal(self, number: int) -> None:
        """Signals the command's process group. After its end this does nothing."""
        params = {"request": self._request.id, "signal": signal.Signals(number)}
        self._connection.notify("signal", params)

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        """Kills the command and its children, apart from those that have called `setsid`."""
        self.send_signal(signal.SIGKILL)

    def _has_started_or_failed(self) -> bool:
        return self._request.has_started or self._request.is_done

    def _has_ended(self) -> bool:
        return self._request.is_done

    def _raise_unless_started(self) -> None:
        if not self._request.has_started:
            self._request.outcome()

    def _input(self, data: bytes | str) -> Iterator[Json]:
        whole = data.encode() if isinstance(data, str) else data
        for start in range(0, len(whole), INPUT_PIECE):
            piece = _calls.encode(whole[start : start + INPUT_PIECE])
            yield {"request": self._request.id, "data": piece}

    @contextmanager
    def _claim(self, stream: str) -> Iterator[Output]:
        output = self._request.outputs[stream]
        output.is_claimed = True
        try:
            yield output
        finally:
            with self._connection.changed:
                output.is_claimed = False
                self._connection.acknowledge(self._request)

    def _take(self, output: Output) -> bytes | None:
        with self._connection.changed:
            piece = output.take() if output.pieces else None
            self._connection.acknowledge(self._request)
        return piece

    def _let_finish(self) -> None:
        with self._connection.changed:
            for output in self._request.outputs.values():
                output.is_awaited = True
            self._connection.acknowledge(self._request)

    def _result(self) -> ExecResult:
        ended = self._request.outcome()
        stdout, stderr = self._request.outputs.values()
        with self._connection.changed:
            result = dataclasses.replace(
                ExecResult.from_json(ended),
                stdout=stdout.unread(),
                stderr=stderr.unread(),
                truncated=stdout.is_truncated or stderr.is_truncated,
            )
        return _calls.unless_cut_short(ended, result)


class Process(_Command):
    """A command that `Sandbox.spawn` has started. Leaving a `with` block kills it.

    Up to `max_output` bytes of each stream wait to be read. Beyond that the command waits.
    """

    def _start(self) -> Self:
        self._connection.complete(self._request, self._has_started_or_failed)
        self._raise_unless_started()
        return self

    @property
    def stdout(self) -> Iterator[bytes]:
        """Its output, piece by piece, until it ends."""
        return self._pieces("stdout")

    @property
    def stderr(self) -> Iterator[bytes]:
        """Its errors, piece by piece, until it ends."""
        return self._pieces("stderr")

    def write(self, data: bytes | str) -> None:
        """Adds to its input, and waits while that is full. May raise `BrokenPipeError`."""
        for params in self._input(data):
            self._connection.call("input", params)

    def close_stdin(self) -> None:
        self._connection.notify("input", {"request": self._request.id, "close": True})

    def wait(self, timeout: float | None = None) -> ExecResult:
        """Waits for its end. The result has the output that nobody has read.

        If `timeout` seconds pass first, this raises `TimeoutError`, and the command goes on.
        """
        self._let_finish()
        if not self._connection.wait(self._has_ended, timeout):
            raise TimeoutError(f"the command is still running after {timeout} seconds")
        return self._result()

    def _pieces(self, stream: str) -> Iterator[bytes]:
        with self._claim(stream) as output:
            while True:
                self._connection.wait(lambda: bool(output.pieces) or self._has_ended())
                piece = self._take(output)
                if piece is None:
                    return
                yield piece

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.kill()
        self._connection.wait(self._has_ended)


class AsyncProcess(_Command):
    """`Process` for asyncio."""

    async def _start(self) -> Self:
        await self._connection.complete_async(self._request, self._has_started_or_failed)
        self._raise_unless_started()
        return self

    @property
    def stdout(self) -> AsyncIterator[bytes]:
        return self._pieces("stdout")

    @property
    def stderr(self) -> AsyncIterator[bytes]:
        return self._pieces("stderr")

    async def write(self, data: bytes | str) -> None:
        for params in self._input(data):
            await self._connection.call_async("input", params)

    async def close_stdin(self) -> None:
        self._connection.notify("input", {"request": self._request.id, "close": True})

    async def wait(self) -> ExecResult:
        """Waits for its end. If this wait is cancelled, the command goes on."""
        self._let_finish()
        await self._connection.wait_async(self._request, self._has_ended)
        return self._result()

    async def _pieces(self, stream: str) -> AsyncIterator[bytes]:
        with self._claim(stream) as output:
            while True:
                await self._connection.wait_async(
                    self._request, lambda: bool(output.pieces) or self._has_ended()
                )
                piece = self._take(output)
                if piece is None:
                    return
                yield piece

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        self.kill()
        await self._connection.wait_async(self._request, self._has_ended)
