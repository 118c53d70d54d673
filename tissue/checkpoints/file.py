"""`checkpoint.npz`: arrays of numbers and a JSON header, with no pickle."""

import json
import logging
import tomllib
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tissue.checkpoints.state import MALFORMED, CheckpointError, State
from tissue.errors import ScenarioError, TissueError
from tissue.files import replacing
from tissue.results.series import whole_rows
from tissue.scenario.keys import differences
from tissue.scenario.loading import Table, changed, dump, files_in, load, validate

FORMAT = 1
NAME, PREVIOUS = "checkpoint.npz", "checkpoint.previous.npz"
IN_PLACE = ("duration", "checkpoints", "description")  # the keys that may change within a run
_LOOSE = (*IN_PLACE, "trained_at")
_ZIP = b"PK\x03\x04"


class Checkpoint(NamedTuple):
    """`ended` says that an event ended the run. `layout` outlines the state before tick 0."""

    state: State
    tick: int
    ended: bool
    series_rows: int
    layout: dict[str, str]
    seconds: dict[str, float]
    origin: Table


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


def origin(folder: Path) -> Table:
    """What tells this run's checkpoints from another's: the keys of its scenario that cannot change."""
    table = tomllib.loads((folder / "scenario.toml").read_text("utf-8-sig"))
    return {key: it for key, it in table.items() if key not in _LOOSE}


def _differing(stored: Table, folder: Path) -> list[str]:
    """Another release may spell the same scenario with other keys, so both are read as this one reads."""
    if stored == origin(folder):
        return []
    ours = load(folder / "scenario.toml")
    theirs = changed(stored, {key: folder / path for key, path in files_in(stored).items()})
    try:
        return differences(
            validate(theirs | {key: it for key, it in dump(ours).items() if key in _LOOSE}), ours
        )
    except ScenarioError as error:
        return [error.key]


def _read(path: Path) -> Checkpoint:
    """Raises `EOFError` for what a crash or a full disk leaves."""
    with path.open("rb") as file:
        if _ZIP.startswith(file.read(len(_ZIP))) and not zipfile.is_zipfile(path):
            raise EOFError("it is cut off")
    with zipfile.ZipFile(path) as packed:
        if sum(entry.file_size for entry in packed.infolist()) > path.stat().st_size:
            raise ValueError("it unpacks to more than its size")
    with np.load(path, allow_pickle=False) as archive:
        header = json.loads(archive["header"].tobytes())
        if (found := header["format"]) != FORMAT:
            raise TissueError(
                f"'{path}' has format {found}, and this release reads {FORMAT}. Upgrade Tissue."
            )
        arrays = [archive[str(number)] for number in range(len(archive.files) - 1)]
    header["state"] = State(dict(header["state"]), arrays)
    checkpoint = Checkpoint(*(header[name] for name in Checkpoint._fields))
    counts, seconds = (checkpoint.tick, checkpoint.series_rows), checkpoint.seconds
    if (
        any(type(it) is not int or it < 0 for it in counts)
        or not sum(seconds.values(), seconds["simulate"]) >= 0
    ):
        raise ValueError("its header makes no sense")
    if keys := _differing(checkpoint.origin, path.parent):
        fault = f"is another run's, or scenario.toml was edited: {keys[0]} differs"
        raise CheckpointError(path, f"{fault} (to change a run, fork it with --out and --set)")
    series = path.with_name("series.csv")
    if not series.exists() or len(whole_rows(series, checkpoint.series_rows)) <= checkpoint.series_rows:
        raise EOFError("series.csv ends before it")
    return checkpoint


def read_checkpoint(folder: Path) -> tuple[Checkpoint, Path] | None:
    """The latest that is whole. With none, only what was cut off is passed over: the rest is no accident."""
    corrupt = []
    for path in filter(Path.exists, (folder / NAME, folder / PREVIOUS)):
        try:
            checkpoint = _read(path)
        except EOFError as error:
            logging.getLogger("tissue").warning(f"Passing over '{path}': {error}.")
        except (zipfile.BadZipFile, zlib.error, MemoryError, RuntimeError, *MALFORMED):
            corrupt.append(path)
        else:
            for other in corrupt:
                logging.getLogger("tissue").warning(f"Passing over '{other}': it is corrupt.")
            return checkpoint, path
    if corrupt:
        raise CheckpointError(corrupt[0], "is corrupt, or is not a checkpoint of Tissue")
    return None
