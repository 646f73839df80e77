"""A sandbox's hold on its stage, through a server of its own."""

import asyncio
import os
import threading
import weakref
from collections.abc import Mapping
from typing import Any, Self, TypeVar

from ._calls import Call, nothing
from ._connection import Connection
from ._options import Options, StrPath

PROTOCOL_VERSION = 1

T = TypeVar("T")


class Link:
    """If this is used after it was closed, as to adopt, it starts another server."""

    def __init__(self, folder: StrPath, name: str | None) -> None:
        self.folder = os.path.abspath(folder)
        self.first_receipt = 1
        self._lock = threading.Lock()
        self._open(name)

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

    def opened(self) -> tuple[Connection, int]:
        """The connection, and the sandbox's number on it."""
        if not self._opened[0].is_open:
            with self._lock:
                if not self._opened[0].is_open:
                    self._close()
                    self._open(self.name)
        return self._opened

    async def opened_async(self) -> tuple[Connection, int]:
        return self._opened if self._opened[0].is_open else await asyncio.to_thread(self.opened)

    def call(self, call: Call[T]) -> T:
        connection, sandbox = self.opened()
        return call.read(connection.call(call.method, {"sandbox": sandbox, **call.params}))

    async def call_async(self, call: Call[T]) -> T:
        connection, sandbox = await self.opened_async()
        params = {"sandbox": sandbox, **call.params}
        return call.read(await connection.call_async(call.method, params))

    def start(self, options: Options) -> Self:
        params: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
        if "env" in params:
            params["env"] = dict(params["env"])
        return self._find_run("start", params)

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
