"""Runs on a Dask cluster. Files travel with each task and its result, so workers need no shared disk."""

import logging
import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from tissue.errors import TissueError
from tissue.files import replacing
from tissue.results.folder import versions
from tissue.results.targets import require_extra
from tissue.scenario.loading import changed, files_in
from tissue.studies.pool import Failure, Job, Pool, Task, attempt
from tissue.workers import Workers

CONNECT_S = 15
QUEUED = 256  # tasks ahead of the results fetched, which the workers have to hold in memory
Files = dict[str, bytes]
_ONE_AT_A_TIME = threading.Lock()


def _pack(folder: Path | None) -> Files:
    files = [path for path in folder.rglob("*") if path.is_file()] if folder else []
    return {it.relative_to(folder or "").as_posix(): it.read_bytes() for it in files if it.name[0] != "."}


def _unpack(files: Files, folder: Path) -> None:
    """`run.json` comes last, since it says whether the rest is whole."""
    for name in sorted(files, key=lambda name: name == "run.json"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(folder / name) as draft:
            draft.write_bytes(files[name])


def _remotely(task: Task, job: Job, inputs: Files, begun: Files, release: str) -> tuple[Any, Files]:
    from distributed import get_worker

    if (own := versions()["tissue-sim"]) != release:
        return Failure(f"the worker has Tissue {own}, not {release}. Install the same release there."), begun
    # A worker with several threads gives them all to one run: the kernels share out its work.
    with _ONE_AT_A_TIME, threadpool_limits(1), tempfile.TemporaryDirectory(prefix="tissue-") as scratch:
        copies = {key: Path(scratch, f"{key}{path.suffix}") for key, path in files_in(job.table).items()}
        for key, copy in copies.items():
            copy.write_bytes(inputs[key])
        folder = Path(scratch, "run")
        _unpack(begun, folder)
        here = Job(changed(job.table, copies), job.details, folder)
        return attempt(task, here, Workers(get_worker().state.nthreads)), _pack(folder)


class ClusterPool(Pool):
    def __init__(self, address: str) -> None:
        require_extra("distributed", "cluster", "--scheduler")
        from distributed import Client

        try:
            self._client = Client(address, timeout=CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            advice = "Start one with `dask scheduler`, and give the address that it prints."
            raise TissueError(f"no Dask scheduler answers at '{address}' ({error}). {advice}") from None
        if not self._client.nthreads():
            logging.getLogger("tissue").warning(f"Waiting for a worker. Start one: dask worker {address}")

    def _submit(self, task: Task, job: Job) -> Any:
        inputs = {key: path.read_bytes() for key, path in files_in(job.table).items()}
        arguments = task, job._replace(folder=None), inputs, _pack(job.folder), versions()["tissue-sim"]
        # Wrapped, so that Dask does not search the scenario for keys of its own.
        return self._client.submit(_Call(arguments), pure=False)

    def run(self, task: Task, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
        from distributed import KilledWorker, as_completed

        waiting, numbers = iter(range(len(jobs))), {}
        finished = as_completed(loop=self._client.loop)

        def submit(count: int) -> None:
            for number in islice(waiting, count):
                future = self._submit(task, jobs[number])
                numbers[future.key] = number
                finished.add(future)

        submit(QUEUED + sum(self._client.nthreads().values()))
        for future in finished:
            number = numbers.pop(future.key)
            if future.status == "cancelled":
                raise TissueError("the Dask scheduler has gone. Start it, and give the same command again.")
            try:
                result, files = future.result()
            except KilledWorker:
                result, files = Failure("every worker that took it died. It may be out of memory."), {}
            except ImportError as error:
                raise TissueError(f"a Dask worker cannot load Tissue ({error}). Install it there.") from None
            future.release()
            if files and (folder := jobs[number].folder):
                shutil.rmtree(folder, ignore_errors=True)  # an unfinished run, which these files continue
                _unpack(files, folder)
            submit(1)
            yield number, result

    def close(self) -> None:
        self._client.close()


class _Call:
    def __init__(self, arguments: tuple[Any, ...]) -> None:
        self._arguments = arguments

    def __call__(self) -> tuple[Any, Files]:
        return _remotely(*self._arguments)
