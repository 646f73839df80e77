"""Measures the Python SDK against plain Python and plain Ray, in one run on one machine.

`cargo bench -- sdk ray` runs this in a scratch workspace. Its arguments are the groups to run.
"""

import logging
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from hardpan import Sandbox

EXEC_ROUNDS = 3000
IDLE_SANDBOXES = 200
TASKS = 1000
TASK = ["sh", "-c", "echo $0 > result"]


def seconds_for(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def exec_time() -> None:
    with Sandbox(keep=False) as box:
        contenders: dict[str, Callable[[], object]] = {
            'subprocess.run(["true"])': lambda: subprocess.run(["true"], check=True),
            'box.exec(["true"])': lambda: box.exec(["true"]),
            'box.stat(".")': lambda: box.stat("."),
        }
        times: dict[str, list[float]] = {name: [] for name in contenders}
        # Each has turns of 100, so that work which it leaves for later slows nobody but itself.
        for _ in range(EXEC_ROUNDS // 100):
            for name, work in contenders.items():
                times[name] += [seconds_for(work) * 1000 for _ in range(100)]

    print(f"\nOne command from Python ({EXEC_ROUNDS} rounds, median and quartiles)")
    baseline = statistics.median(next(iter(times.values())))
    for name, own in times.items():
        low, median, high = statistics.quantiles(own)
        print(f"  {name:30} {median:5.2f} ms ({low:.2f} to {high:.2f})  {median / baseline:.2f} x")


def descendants(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return children + [each for child in children for each in descendants(child)]


def size_in(file: str, *keys: str) -> float:
    lines = Path(file).read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(keys)) / 1024


def proportional_size(pid: int) -> float:
    """In MiB."""
    try:
        return size_in(f"/proc/{pid}/smaps_rollup", "Pss:")
    except PermissionError:
        # Only root may look into a sandbox's pid 1. All share its other pages.
        return size_in(f"/proc/{pid}/status", "RssAnon:", "RssShmem:")


def idle_memory() -> None:
    before = proportional_size(os.getpid())
    with ExitStack() as boxes:
        starts = []
        for _ in range(IDLE_SANDBOXES):
            start = time.perf_counter()
            box = boxes.enter_context(Sandbox(keep=False))
            starts.append(time.perf_counter() - start)
            box.exec(["true"])
        time.sleep(3)
        processes = descendants(os.getpid())
        total = sum(map(proportional_size, [*processes, os.getpid()])) - before

    print(f"\n{IDLE_SANDBOXES} idle sandboxes, each after one command")
    print(f"  {total / IDLE_SANDBOXES:.2f} MiB each, in {len(processes)} processes and this one")
    print(f"  {statistics.median(starts) * 1000:.1f} ms to start one (median)")


def ray_throughput() -> None:
    os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
    import ray
    from ray.cluster_utils import Cluster

    from hardpan.ray import Pool

    node: dict[str, Any] = {"num_cpus": 1, "object_store_memory": 100 << 20}
    cluster = Cluster(initialize_head=True, head_node_args={"include_dashboard": False, **node})
    cluster.add_node(**node)
    ray.init(address=cluster.address, logging_level=logging.ERROR)

    folder = os.getcwd()

    @ray.remote
    def plain(number: int) -> None:
        subprocess.run([*TASK, str(number)], cwd=folder, check=True)

    @ray.remote
    def empty(number: int) -> None:
        pass

    rates = {}
    for name, task in [("plain tasks that run the command", plain), ("empty tasks", empty)]:
        ray.get([task.remote(number) for number in range(20)])
        start = time.perf_counter()
        ray.get([task.remote(number) for number in range(TASKS)])
        rates[name] = TASKS / (time.perf_counter() - start)

    def in_sandbox(box: Sandbox, number: int) -> int:
        return box.exec([*TASK, str(number)]).exit_code

    def prepare(box: Sandbox) -> None:
        box.write_file("prepared", "prepared\n")

    for name, step in [("a pool", None), ("a pool with a prepared state", prepare)]:
        with Pool(folder, prepare=step) as pool:
            start = time.perf_counter()
            outcomes = pool.map(in_sandbox, range(TASKS))
            rates[name] = TASKS / (time.perf_counter() - start)
        assert all(outcome.value == 0 for outcome in outcomes)
    ray.shutdown()
    cluster.shutdown()

    print(f"\n{TASKS} tasks that each write one file, on two Ray nodes")
    baseline = next(iter(rates.values()))
    for name, rate in rates.items():
        print(f"  {name:34} {rate:6.0f} a second  {rate / baseline:.2f} x")


GROUPS = {"exec": exec_time, "idle": idle_memory, "ray": ray_throughput}

if __name__ == "__main__":
    for group in sys.argv[1:]:
        GROUPS[group]()
