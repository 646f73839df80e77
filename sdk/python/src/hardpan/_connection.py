"""A `hardpan rpc` process, and the requests that are in flight to it.

Any thread may make a request. One of those that wait does the reading, so a lone caller gets its
answer with no other thread in between. For coroutines and streamed commands, a thread reads.
"""

import asyncio
import itertools
import json
import os
import socket
import subprocess
import threading
import weakref
from base64 import b64decode
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic
from typing import Any

from ._binary import find_binary
from ._errors import exception_for, server_ended
from ._output import Output
from ._results import Json

LARGEST_MESSAGE = 192 << 20
READ_SIZE = 1 << 16
# It hands a path to `os.fsdecode`.
ENCODER = json.JSONEncoder(default=os.fsdecode, allow_nan=False)


class Request:
    """One request, and what has come of it so far."""

    def __init__(self, number: int, method: str, params: Json) -> None:
        self.id = number
        self.params = params
        self.line = _line({"id": number, "method": method, "params": params})
        self.has_started = False
        self.outputs: dict[str, Output] = {}
        self.is_done = False
        self.result: Any = None
        self.error: Exception | None = None
        self.listeners: set[Callable[[], None]] = set()

    def outcome(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.result


class Connection:
    """When this is closed, or this process dies, the server ends its sandboxes."""

    def __init__(self) -> None:
        self._socket, servers_end = socket.socketpair()
        # `socket.setdefaulttimeout` would else cut every long command short.
        self._socket.setblocking(True)
        servers_end.setblocking(True)
        with servers_end:
            # In a session of its own, it is not killed by a Ctrl-C that this program would catch.
            self._server = subprocess.Popen(
                [find_binary(), "rpc"],
                stdin=servers_end.fileno(),
                stdout=servers_end.fileno(),
                cwd="/",
                start_new_session=True,
            )
        self.is_open = True
        self.changed = threading.Condition()
        """Guards every request's state."""
        self._numbers = itertools.count(1)
        self._requests: dict[int, Request] = {}
        self._unparsed = bytearray()
        self._is_reading = False
        self._has_reader_thread = False
        self._write_lock = threading.Lock()
        # It has no thread until it is first used.
        self._writer = ThreadPoolExecutor(1, "hardpan-write")
        _connections.add(self)

    def prepare(self, method: str, params: Json) -> Request:
        """Makes a request, which is yet to be sent."""
        request = Request(next(self._numbers), method, params)
        with self.changed:
            if not self.is_open:
                raise server_ended()
            self._requests[request.id] = request
        return request

    def call(self, method: str, params: Json) -> Any:
        request = self.prepare(method, params)
        self.complete(request, lambda: request.is_done)
        return request.outcome()

    async def call_async(self, method: str, params: Json) -> Any:
        request = self.prepare(method, params)
        await self.complete_async(request, lambda: request.is_done)
        return request.outcome()

    def complete(self, request: Request, is_ready: Callable[[], bool]) -> None:
        """Sends `request`, and waits. If that is interrupted, the request is cancelled."""
        self._write(request.line)
        try:
            self.wait(is_ready)
        except BaseException:
            self.notify("cancel", {"request": request.id})
            raise

    async def complete_async(self, request: Request, is_ready: Callable[[], bool]) -> None:
        self._writer.submit(self._write, request.line)
        try:
            await self.wait_async(request, is_ready)
        except BaseException:
            self.notify("cancel", {"request": request.id})
            raise

    def notify(self, method: str, params: Json) -> None:
        """Sends a message that gets no answer. This never waits."""
        # The writer takes no more once the connection is closed, and then the server is ending.
        with suppress(RuntimeError):
            self._writer.submit(self._write, _line({"method": method, "params": params}))

    def acknowledge(self, request: Request) -> None:
        """Lets more output come, where there is room for it. The caller holds `changed`."""
        for stream, output in request.outputs.items():
            if count := output.take_acknowledgements():
                self.notify("ack", {"request": request.id, "stream": stream, "count": count})

    def wait(self, is_ready: Callable[[], bool], timeout: float | None = None) -> bool:
        """Returns whether `is_ready` has come true in time. A `timeout` needs the reader thread."""
        deadline = None if timeout is None else monotonic() + timeout
        with self.changed:
            while not is_ready():
                if not (self._is_reading or self._has_reader_thread):
                    self._read_once()
                elif not self.changed.wait(None if deadline is None else deadline - monotonic()):
                    return is_ready()
        return True

    async def wait_async(self, request: Request, is_ready: Callable[[], bool]) -> None:
        """Waits until `is_ready`, which has to depend on `request` alone."""
        self.start_reader_thread()
        loop = asyncio.get_running_loop()
        event = asyncio.Event()

        def wake() -> None:
            # A loop that has been closed has nobody left to wake.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(event.set)

        with self.changed:
            request.listeners.add(wake)
        try:
            while not is_ready():
                await event.wait()
                event.clear()
        finally:
            with self.changed:
                request.listeners.discard(wake)

    def start_reader_thread(self) -> None:
        with self.changed:
            if not self._has_reader_thread:
                threading.Thread(target=self._read_all, name="hardpan-read", daemon=True).start()
                self._has_reader_thread = True

    def close(self) -> None:
        """Hangs up, and waits for the server to end its sandboxes."""
        if self not in _connections:
            return
        self._hang_up()
        self._server.wait()
        self._writer.shutdown(wait=False)
        self._socket.close()
        _connections.discard(self)

    def _hang_up(self) -> None:
        # This also wakes a thread that reads or writes. It fails if the socket is closed already.
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        with self.changed:
            self.is_open = False
            for request in list(self._requests.values()):
                request.error = server_ended()
                self._finish(request)
            self.changed.notify_all()

    def _write(self, line: bytes) -> None:
        with self._write_lock:
            try:
                self._socket.sendall(line, socket.MSG_NOSIGNAL)
            except OSError:
                self._hang_up()
            except BaseException:
                # Half a line would spoil the next message.
                self._hang_up()
                raise

    def _read_all(self) -> None:
        with self.changed:
            self.changed.wait_for(lambda: not self._is_reading)
            while self.is_open:
                self._read_once()

    def _read_once(self) -> None:
        """Waits for some bytes, and deals with them. The caller holds `changed`, once."""
        self._is_reading = True
        self.changed.release()
        try:
            data = self._socket.recv(READ_SIZE)
        except OSError as error:
            # A signal's handler may have raised it, as for an alarm. Such a one has no number.
            if error.errno is None:
                raise
            data = b""
        finally:
            self.changed.acquire()
            self._is_reading = False
            self.changed.notify_all()

        if not data:
            self._hang_up()
        self._unparsed += data
        if b"\n" in data:
            *lines, self._unparsed = self._unparsed.split(b"\n")
            for line in lines:
                self._take(json.loads(line.decode()))

    def _take(self, message: Json) -> None:
        params = message.get("params", {})
        request = self._requests.get(message.get("id", params.get("request")))
        if request is None:
            return
        match message.get("method"):
            case None:
                request.result = message.get("result")
                if "error" in message:
                    request.error = exception_for(message["error"], request.params)
                self._finish(request)
            case "started":
                request.has_started = True
                _wake(request)
            case "output":
                request.outputs[params["stream"]].add(b64decode(params["data"]))
                self.acknowledge(request)
                _wake(request)

    def _finish(self, request: Request) -> None:
        del self._requests[request.id]
        request.is_done = True
        _wake(request)

    def _disown(self) -> None:
        """In a forked child, whose copy of the socket would keep the sandboxes going."""
        self._socket.close()
        self.changed = threading.Condition()
        self.is_open = False
        # It is not this process's child, so there is nothing to reap or to warn of.
        self._server.returncode = 0


def _wake(request: Request) -> None:
    for listener in request.listeners:
        listener()


def _line(message: Json) -> bytes:
    text = ENCODER.encode({"jsonrpc": "2.0", **message})
    if "\\u0000" in text and _has_nul(message.get("params", {})):
        # These are the words of Python's own calls, by which frameworks know the mistake.
        raise ValueError("embedded null byte")
    if len(text) > LARGEST_MESSAGE:
        raise ValueError(f"a request may have {LARGEST_MESSAGE >> 20} MiB; `spawn` streams more")
    return text.encode() + b"\n"


def _has_nul(params: Json) -> bool:
    texts = [params.get("path"), params.get("cwd"), *params.get("command", ())]
    texts += params.get("env", {}).values()
    return any("\0" in os.fsdecode(text) for text in texts if text is not None)


def _disown_all() -> None:
    for connection in list(_connections):
        connection._disown()
    _connections.clear()


_connections: weakref.WeakSet[Connection] = weakref.WeakSet()
os.register_at_fork(after_in_child=_disown_all)
