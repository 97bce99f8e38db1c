"""The limit on CPU cores, and a threaded map for work that releases the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import batched

from cnnlab.core.errors import UserError

MAX_THREADS = 8  # each may hold a decoded image, and more would contend for the GIL
CHUNK_SIZE = 16


def get_core_limit() -> int | None:
    if not (value := os.environ.get("CNNLAB_CORES")):
        return None
    if not value.isdecimal() or int(value) < 1:
        raise UserError(f"CNNLAB_CORES is {value!r}, but should be a positive integer.")
    return int(value)


def map_in_threads[A, B](function: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """Yield results in order. Few chunks run ahead of the consumer, so memory use is bounded."""
    thread_count = min(get_core_limit() or os.cpu_count() or 1, MAX_THREADS)
    pending: deque[Future[list[B]]] = deque()

    def map_chunk(chunk: tuple[A, ...]) -> list[B]:
        return [function(item) for item in chunk]

    with ThreadPoolExecutor(thread_count) as pool:
        for chunk in batched(items, CHUNK_SIZE):  # noqa: B911 (strict needs Python 3.13)
            pending.append(pool.submit(map_chunk, chunk))
            if len(pending) > 2 * thread_count:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()
