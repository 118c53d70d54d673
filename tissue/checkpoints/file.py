"""`checkpoint.npz`: arrays of numbers and a JSON header, with no pickle."""

import json
import logging
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tissue.checkpoints.state import State
from tissue.errors import TissueError
from tissue.files import replacing
from tissue.results.series import whole_rows

FORMAT = 1
NAME, PREVIOUS = "checkpoint.npz", "checkpoint.previous.npz"


class Checkpoint(NamedTuple):
    """`ended` says that an event ended the run. `layout` outlines the state before tick 0."""

    state: State
    tick: int
    ended: bool
    series_rows: int
    layout: dict[str, str]
    seconds: dict[str, float]


def write_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    """The one before is kept, in case the disk loses the end of this one."""
    header = checkpoint._asdict() | {"format": FORMAT, "state": checkpoint.state.tree}
    arrays: dict[str, Any] = {str(number): array for number, array in enumerate(checkpoint.state.arrays)}
    with replacing(folder / NAME) as draft:
        np.savez(
            draft, allow_pickle=False, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays
        )
        if (folder / NAME).exists():
            (folder / NAME).replace(folder / PREVIOUS)


def _read(path: Path) -> Checkpoint:
    with zipfile.ZipFile(path) as packed:
        if sum(entry.file_size for entry in packed.infolist()) > path.stat().st_size:
            raise ValueError("it unpacks to more than its size")
    with np.load(path, allow_pickle=False) as archive:
        header = json.loads(archive["header"].tobytes())
        if (found := header.pop("format")) != FORMAT:
            raise TissueError(
                f"'{path}' has format {found}, and this release reads {FORMAT}. Upgrade Tissue."
            )
        arrays = [archive[str(number)] for number in range(len(archive.files) - 1)]
    checkpoint = Checkpoint(**header | {"state": State(header["state"], arrays)})
    if len(whole_rows(path.with_name("series.csv"), checkpoint.series_rows)) <= checkpoint.series_rows:
        raise ValueError("series.csv ends before it")
    return checkpoint


def read_checkpoint(folder: Path) -> tuple[Checkpoint, Path] | None:
    """The latest that is whole."""
    for path in filter(Path.exists, (folder / NAME, folder / PREVIOUS)):
        try:
            return _read(path), path
        except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError, FileNotFoundError) as error:
            logging.getLogger("tissue").warning(f"Passing over '{path}', which is damaged: {error}.")
    return None
