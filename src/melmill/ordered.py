"""Work on threads whose results come in order."""

import collections
import itertools
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def ordered_map(
    function: Callable[[T], R], items: Iterable[T], *, threads: int, ahead: int, stop: Callable[[], None] = lambda: None
) -> Generator[R, None, None]:
    """Yield each item's result, with at most `ahead` more in the making. With no threads, work in the caller's.

    However the generator ends, it calls `stop`, which may cut running work short, and leaves no thread behind.
    """
    if not threads:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix="melmill")
    try:
        futures = (pool.submit(function, item) for item in items)
        waiting = collections.deque(itertools.islice(futures, ahead))
        while waiting:
            waiting.extend(itertools.islice(futures, 1))
            yield waiting.popleft().result()
    finally:
        stop()
        pool.shutdown(cancel_futures=True)
