"""Runs many tasks on a Ray cluster, each in a fresh sandbox.

```python
def attempt(box: Sandbox, seed: int) -> int:
    return box.exec(["python3", "solve.py", str(seed)]).exit_code

with Pool("/srv/project", prepare=lambda box: box.exec(["make"])) as pool:
    for outcome in pool.map(attempt, range(1000)):
        print(outcome.value, outcome.patch)
```

Ray places the workers, hands them the tasks, and runs a lost worker's tasks again. So a task may
run twice, and should act only inside its sandbox.
"""

import os
import queue
import secrets
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar, Unpack

import ray
from ray.util.actor_pool import ActorPool

from . import NotRunningError, Options, Sandbox, stages
from ._options import StrPath

Item = TypeVar("Item")
Value = TypeVar("Value")
Prepare = Callable[[Sandbox], object]

# Enough to keep a worker off a head node that offers no processor, and little enough that a lost
# worker can start again beside another.
WORKER_CPUS = 0.01
UNFIT_OPTIONS = {
    "sync": "a task may run twice",
    "publish": "only one sandbox can have a port",
    "timeout": "a sandbox waits for its task, so give `exec` the timeout",
    "idle_timeout": "a sandbox waits for its task",
}


@dataclass(frozen=True)
class Outcome(Generic[Value]):
    """What came of one task."""

    index: int
    """The position of its item."""
    value: Value | None
    """What the task returned, unless it raised."""
    error: str | None
    """The traceback, if it raised."""
    patch: str
    """What it changed from the prepared state, as `git apply` takes it."""
    receipts: list[dict[str, Any]]
    """The receipts of its run and its commands, from the log of its node."""
    node: str
    """The id of the Ray node that it ran on."""


class Pool:
    """Workers that each keep `sandboxes` ready, on their own node's copy of `folder`.

    Each worker calls `prepare` once, in a sandbox whose stage every task then gets a copy of. By
    default there is one worker for each node with a processor. A task is tried again `retries`
    times if its worker is lost. `actor_options` go to Ray, and `options` to each sandbox.
    """

    def __init__(
        self,
        folder: StrPath,
        *,
        prepare: Prepare | None = None,
        workers: int | None = None,
        sandboxes: int = 8,
        retries: int = 3,
        actor_options: Mapping[str, Any] | None = None,
        **options: Unpack[Options],
    ) -> None:
        if not ray.is_initialized():
            ray.init()
        if workers is None:
            workers = sum(node["Alive"] and "CPU" in node["Resources"] for node in ray.nodes())
        if workers < 1 or sandboxes < 1:
            raise ValueError("a pool needs at least one worker, with at least one sandbox")
        for name, reason in UNFIT_OPTIONS.items():
            if options.get(name):
                raise ValueError(f"a pool takes no `{name}`: {reason}")

        actor = ray.remote(_Worker).options(
            **{
                "num_cpus": WORKER_CPUS,
                "scheduling_strategy": "SPREAD",
                "max_concurrency": sandboxes,
                "max_restarts": -1,
                "max_task_retries": retries,
                **(actor_options or {}),
            }
        )
        # A worker has a current folder of its own.
        folder = os.path.abspath(folder)
        prefix = f"pool-{secrets.token_hex(4)}-"
        self._sandboxes = sandboxes
        self._workers: list[Any] = [
            actor.remote(folder, prefix, prepare, sandboxes, options) for _ in range(workers)
        ]
        try:
            ray.get([worker.check.remote() for worker in self._workers])
        except BaseException:
            self._end_workers(is_failing=True)
            raise

    def map(
        self, task: Callable[[Sandbox, Item], Value], items: Iterable[Item]
    ) -> list[Outcome[Value]]:
        """Calls `task(box, item)` for each item, and returns the outcomes in the items' order."""
        return sorted(self.map_unordered(task, items), key=lambda outcome: outcome.index)

    def map_unordered(
        self, task: Callable[[Sandbox, Item], Value], items: Iterable[Item]
    ) -> Iterator[Outcome[Value]]:
        """Does what `map` does, but yields each outcome as it comes."""
        if not self._workers:
            raise ValueError("the pool is closed")
        shared_task = ray.put(task)
        # Ray gives each entry one task at a time, so a worker is listed once for each sandbox.
        slots = ActorPool(self._workers * self._sandboxes)
        outcomes: Iterator[Outcome[Value]] = slots.map_unordered(
            lambda worker, numbered: worker.run.remote(shared_task, *numbered),
            list(enumerate(items)),
        )
        return outcomes

    def close(self) -> None:
        """Ends the workers, and removes the pool's stages from their nodes."""
        self._end_workers(is_failing=False)

    def _end_workers(self, *, is_failing: bool) -> None:
        try:
            closing = [worker.close.remote() for worker in self._workers]
            ray.wait(closing, num_returns=len(closing))
            # A worker that never started has nothing to add to the error that says why.
            if not is_failing:
                ray.get(closing)
                # Workers can share a machine, so they look for leftovers one by one.
                for worker in self._workers:
                    ray.get(worker.remove_leftovers.remote())
        finally:
            for worker in self._workers:
                ray.kill(worker)
            self._workers = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()


class _Worker:
    """A Ray actor, whose threads each run one task."""

    def __init__(
        self, folder: StrPath, prefix: str, prepare: Prepare | None, size: int, options: Options
    ) -> None:
        self._folder = folder
        self._prefix = prefix
        self._options = options
        self._prepared = None if prepare is None else self._prepare(prepare)
        self._starter = ThreadPoolExecutor(size, "hardpan-start")
        self._ready: queue.SimpleQueue[Future[Sandbox]] = queue.SimpleQueue()
        for _ in range(size):
            self._ready.put(self._starter.submit(self._start))

    def _new_name(self) -> str:
        return self._prefix + secrets.token_hex(6)

    def _prepare(self, prepare: Prepare) -> Sandbox:
        box = Sandbox(self._folder, name=self._new_name(), **self._options)
        try:
            prepare(box)
            box.stop()
        except BaseException:
            box.remove()
            raise
        return box

    def _start(self) -> Sandbox:
        if self._prepared is not None:
            return self._prepared.fork(self._new_name())
        return Sandbox(self._folder, name=self._new_name(), **self._options)

    def check(self) -> None:
        """Raises if a sandbox cannot start here."""
        starting = self._ready.get()
        self._ready.put(starting)
        starting.result()

    def run(self, task: Callable[[Sandbox, Item], Value], index: int, item: Item) -> Outcome[Value]:
        self._ready.put(self._starter.submit(self._start))
        box = self._ready.get().result()
        try:
            value, error = None, None
            try:
                value = task(box, item)
            except Exception:  # noqa: BLE001 (the outcome carries it)
                error = traceback.format_exc()
            # Nothing may write while the patch is taken, and the last receipt comes with the end.
            with suppress(NotRunningError):
                box.stop()
            patch = box.diff(against=None if self._prepared is None else self._prepared.name)
            node = ray.get_runtime_context().get_node_id()
            return Outcome(index, value, error, patch, box.receipts(), node)
        finally:
            box.remove()

    def close(self) -> None:
        self._starter.shutdown()
        while not self._ready.empty():
            starting = self._ready.get()
            if starting.exception() is None:
                starting.result().remove()
        if self._prepared is not None:
            self._prepared.remove()

    def remove_leftovers(self) -> None:
        """Removes the stages of this pool's workers that were lost on this node."""
        for stage in stages(self._folder):
            if stage.name.startswith(self._prefix):
                Sandbox.open(self._folder, name=stage.name).remove()
