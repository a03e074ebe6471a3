"""Where the shard function runs: on this machine's threads, or on a Ray cluster. Results come in the corpus's order."""

import collections
import contextlib
import os
import threading
from collections.abc import Generator, Iterable
from concurrent.futures import CancelledError
from typing import Any

from melmill.build.receipts import Filed
from melmill.build.shard import Job, Tick, build_shard
from melmill.build.sharding import Shard
from melmill.errors import MelmillError, require
from melmill.ordered import ordered_map

Results = Generator[tuple[Shard, list[Filed]], None, None]

_AHEAD = 8  # Shards waiting for each worker. Their sizes vary, and a long one must not starve the others.


def on_threads(job: Job, shards: Iterable[Shard], workers: int | None, tick: Tick) -> Results:
    workers = workers or min(_usable_cores(), 16)  # Past that, Python's own work for each utterance is the limit.
    stopped = threading.Event()

    def run(shard: Shard) -> tuple[Shard, list[Filed]]:
        def step(rows: int) -> None:
            if stopped.is_set():
                raise CancelledError
            tick(rows)

        receipts = build_shard(job, shard, step)
        tick(len(shard.rows) - (0 if receipts[0].reused else len(shard.utterances)))
        return shard, receipts

    return ordered_map(run, shards, threads=workers, ahead=_AHEAD * workers, stop=stopped.set)


def on_ray(job: Job, shards: Iterable[Shard], workers: int | None, tick: Tick) -> Results:
    """Join the cluster at RAY_ADDRESS, or start a local one. Ray runs a shard again if its worker dies."""
    ray = require("ray", extra="ray")
    waiting: collections.deque[tuple[Shard, Any]] = collections.deque()

    def oldest() -> tuple[Shard, list[Filed]]:
        receipts = ray.get(waiting[0][1])
        shard, _ = waiting.popleft()
        tick(len(shard.rows))
        return shard, receipts

    with contextlib.ExitStack() as stack:
        try:
            if not ray.is_initialized():
                stack.callback(ray.shutdown)
                local = {"address": "local", "num_cpus": workers, "include_dashboard": False}
                ray.init(log_to_driver=False, **({} if os.environ.get("RAY_ADDRESS") else local))
            stack.callback(lambda: [ray.cancel(task, force=True) for _, task in waiting])
            remote, shared = ray.remote(max_retries=5)(build_shard), ray.put(job)
            for shard in shards:
                waiting.append((shard, remote.remote(shared, shard)))
                if len(waiting) > _AHEAD and len(waiting) > _AHEAD * ray.cluster_resources().get("CPU", 1):
                    yield oldest()
            while waiting:
                yield oldest()
        except (ray.exceptions.RayError, ConnectionError) as error:
            if isinstance(cause := getattr(error, "cause", None), MelmillError | OSError):
                raise cause from None
            raise MelmillError(f"Ray failed: {error} Check RAY_ADDRESS, and run this again.") from error


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


ENGINES = {"local": on_threads, "ray": on_ray}
