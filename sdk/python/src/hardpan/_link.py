"""A sandbox's hold on its stage, through a server of its own."""

import asyncio
import os
import threading
import weakref
from collections.abc import Mapping
from typing import Any, Self, TypeVar

from ._calls import Call, fork, nothing
from ._connection import Connection
from ._errors import server_ended
from ._options import CheckpointName, Options, StrPath, params_from

PROTOCOL_VERSION = 1
# After `close`, these would reach a later run on the stage, or lack the sandbox's options.
NEED_THE_RUN = {
    *("exec", "allow", "call", "stop", "read_file", "write_file", "stat", "list_dir"),
    *("make_dir", "remove_path", "rename", "realpath"),
}

T = TypeVar("T")


class Link:
    """If this is used after it was closed, as to adopt, it starts another server."""

    def __init__(self, folder: StrPath, name: str | None) -> None:
        self.folder = os.path.abspath(folder)
        self.first_receipt = 1
        self._lock = threading.Lock()
        self._open(name)
        self._first_opened = self._opened

    def _open(self, name: str | None) -> None:
        connection = Connection()
        # This also runs when the interpreter exits.
        self._close = weakref.finalize(self, connection.close)
        try:
            connection.call("initialize", {"version": PROTOCOL_VERSION})
            opened = connection.call("open", {"folder": self.folder, "name": name})
        except BaseException:
            self._close()
            raise
        self.name: str = opened["name"]
        self.workspace: str = opened["workspace"]
        self.folder = opened["folder"]
        self._opened: tuple[Connection, int] = (connection, opened["sandbox"])

    def for_run(self) -> tuple[Connection, int]:
        """The connection, and the sandbox's number on it."""
        if self._opened is not self._first_opened:
            raise server_ended()
        return self._opened

    def _for_call(self, call: Call[T]) -> tuple[Connection, int]:
        if call.method in NEED_THE_RUN:
            return self.for_run()
        with self._lock:
            if not self._opened[0].is_open:
                self._close()
                self._open(self.name)
        return self._opened

    def call(self, call: Call[T]) -> T:
        connection, sandbox = self._for_call(call)
        return call.read(connection.call(call.method, {"sandbox": sandbox, **call.params}))

    async def call_async(self, call: Call[T]) -> T:
        if self._opened[0].is_open and self._opened is self._first_opened:
            connection, sandbox = self._opened
        else:
            connection, sandbox = await asyncio.to_thread(self._for_call, call)
        return call.read(
            await connection.call_async(call.method, {"sandbox": sandbox, **call.params})
        )

    @classmethod
    def started(cls, folder: StrPath, name: str | None, options: Options) -> Self:
        params = params_from(options, Options)
        return cls(folder, name)._find_run("start", params)

    def forked(self, name: str | None, at: CheckpointName | None, options: Options) -> Self:
        """Copies the stage, and starts a run on the copy. If that fails, the copy is removed."""
        params = params_from(options, Options)
        copy = type(self)(self.folder, self.call(fork(name, at)))
        try:
            return copy._find_run("start", params)
        except BaseException:
            copy.close(removes=True)
            raise

    def attach(self) -> Self:
        return self._find_run("attach", {})

    def _find_run(self, method: str, params: Mapping[str, Any]) -> Self:
        try:
            self.first_receipt = self.call(Call(method, params, lambda run: int(run["receipt"])))
        except BaseException:
            self._close()
            raise
        return self

    def close(self, *, removes: bool) -> None:
        """Ends the run if `start` began it, and then the server."""
        try:
            if removes:
                self.call(Call("remove", {}, nothing))
            elif self._opened[0].is_open:
                # Hanging up would do the same, but nobody would hear of an error.
                self.call(Call("close", {}, nothing))
        finally:
            self._close()
