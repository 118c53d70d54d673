"""Threads that share a list of tasks. Tasks are cut the same way for any number of threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from tissue.errors import TissueError

Task = TypeVar("Task")
Result = TypeVar("Result")

MAX_THREADS = 1024
LIGHT_SITES = 150_000  # a simple pass over fewer sites or cells is over before another thread has woken


class Workers:
    """Kernels release the GIL, so plain threads run them in parallel, with no OpenMP to abort on a fork."""

    def __init__(self, threads: int | None = None) -> None:
        if threads is None:
            threads = (
                len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
            )
        if not 1 <= threads <= MAX_THREADS:
            raise TissueError(f"threads must be between 1 and {MAX_THREADS}, not {threads}.")
        self.threads = threads
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="tissue")

    def start(self, job: Callable[[], None]) -> Future[None]:
        """Run `job` beside the caller; with a single thread, before returning."""
        future = self._pool.submit(job)
        if self.threads == 1:
            future.result()
        return future

    def map(
        self, function: Callable[[Task], Result], tasks: Iterable[Task], *, light: bool = False
    ) -> list[Result]:
        """Apply `function` to each task. The caller works too, and does `light` work alone."""
        if light or self.threads == 1:
            return [function(task) for task in tasks]
        waiting = list(enumerate(tasks))[::-1]
        results: list[Any] = [None] * len(waiting)

        def drain() -> None:
            while True:
                try:
                    index, task = waiting.pop()
                except IndexError:
                    return
                results[index] = function(task)

        helpers = [self._pool.submit(drain) for _ in range(min(self.threads, len(waiting)) - 1)]
        try:
            drain()
        finally:
            waiting.clear()
            started = [helper for helper in helpers if not helper.cancel()]
            wait(started)
        for helper in started:
            helper.result()
        return results
