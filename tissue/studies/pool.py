"""Where a study's runs take place: in this process, in local ones, or on a cluster. Each run has one core."""

import gc
import os
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from tissue.errors import TissueError
from tissue.interrupts import on_signals, stop
from tissue.scenario.loading import Table
from tissue.workers import MAX_THREADS, Workers

ATTEMPTS = 3
GRACE_S = 20  # for a stopped worker to write its checkpoint
COLLECT_S = 0.5  # a run that computed for longer may hold much memory
_ENVIRONMENT = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1") | {
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"  # or loky takes a large lattice for a leak, and restarts the worker
}


class Job(NamedTuple):
    """A scenario, what else the task needs to know, and the folder that it writes, if any."""

    table: Table
    details: Any = None
    folder: Path | None = None


class Failure(NamedTuple):
    reason: str


Task = Callable[[Job, Workers], Any]


def attempt(task: Task, job: Job, workers: Workers) -> Any:
    begun = time.process_time()
    try:
        return task(job, workers)
    except Exception as error:  # one run's fault must not end the study
        return Failure(str(error) if isinstance(error, TissueError) else f"{type(error).__name__}: {error}")
    finally:
        if time.process_time() - begun > COLLECT_S:
            gc.collect()  # a model's parts refer to each other, and the next run needs their memory


class Pool:
    """Works in the caller's process."""

    def run(self, task: Task, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
        """Each job's number with its result or `Failure`, as they finish."""
        workers = Workers(1)
        with threadpool_limits(1):
            for number, job in enumerate(jobs):
                yield number, attempt(task, job, workers)

    def close(self) -> None:
        pass


class _Process:
    """One worker with a pool of its own, so that its death costs no other worker's run.

    Unlike `multiprocessing`, loky does not run the user's script again in the child.
    """

    def __init__(self) -> None:
        from loky import ProcessPoolExecutor

        self.pool = ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=_ENVIRONMENT)
        self.pid = self.pool.submit(os.getpid)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, which passes it on once, and do not outlive a parent that was killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while True:
            if os.getppid() != parent:
                os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(0.5)

    threading.Thread(target=watch, daemon=True).start()


def _attempt_alone(task: Task, job: Job) -> Any:
    result = attempt(task, job, Workers(1))
    if not gc.get_freeze_count():
        gc.freeze()  # the libraries are loaded by now, and later collections need not search them
    return result


class LocalPool(Pool):
    def __init__(self, count: int) -> None:
        self._count = count
        self._idle: list[_Process] = []
        self._busy: dict[Future[Any], tuple[_Process, int]] = {}

    def run(self, task: Task, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
        from loky import BrokenProcessPool

        waiting, losses = deque(range(len(jobs))), Counter[int]()
        while waiting or self._busy:
            while waiting and len(self._busy) < self._count:
                process = self._idle.pop() if self._idle else _Process()
                with suppress(BrokenProcessPool):  # it died while idle
                    future = process.pool.submit(_attempt_alone, task, jobs[waiting[0]])
                    self._busy[future] = process, waiting.popleft()
            for future in wait(self._busy, return_when=FIRST_COMPLETED).done:
                process, number = self._busy.pop(future)
                if future.exception() is None:
                    self._idle.append(process)
                    yield number, future.result()
                    continue
                process.pool.shutdown(kill_workers=True)
                losses[number] += 1
                if losses[number] < ATTEMPTS:
                    waiting.appendleft(number)
                else:
                    yield number, Failure(f"its process died {ATTEMPTS} times. It may be out of memory.")

    def close(self) -> None:
        busy = [process for process, _ in self._busy.values()]
        told = []
        for future, (process, _) in self._busy.items():
            if process.pid.done() and not future.done():
                with suppress(ProcessLookupError):
                    os.kill(process.pid.result(), signal.SIGTERM)
                    told.append(future)
        wait(told, GRACE_S)
        for process in [*self._idle, *busy]:
            process.pool.shutdown(kill_workers=True)


def count_workers(workers: int | None, scheduler: str | None) -> int:
    if workers is not None and scheduler is not None:
        raise TissueError("--workers starts local processes and --scheduler uses a cluster's. Give only one.")
    if workers is not None and not 1 <= workers <= MAX_THREADS:
        raise TissueError(f"workers must be between 1 and {MAX_THREADS}, not {workers}.")
    return Workers(workers).threads


@contextmanager
def open_pool(workers: int | None, scheduler: str | None) -> Iterator[Pool]:
    count = count_workers(workers, scheduler)
    if scheduler is None:
        pool = Pool() if count == 1 else LocalPool(count)
    else:
        from tissue.studies.cluster import ClusterPool

        pool = ClusterPool(scheduler)
    with on_signals(stop), closing(pool):
        yield pool
