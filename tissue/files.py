"""Where cached work lives, and how a file is written so that it is never seen half done."""

import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tissue.errors import TissueError


def user_path(path: str | Path) -> Path:
    """With `~` as the home folder. `Path.expanduser` would fail on a name like `~draft.toml`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def cache_folder(name: str) -> Path:
    """A folder of the user's cache, which `TISSUE_CACHE` can move."""
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("TISSUE_CACHE") or user_cache_path("tissue")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:24]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write; it is renamed to `path` if the block succeeds."""
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Those that a killed process left half written."""
    for draft in folder.rglob(f".{'[0-9a-f]' * 8}-*"):
        draft.unlink()


@contextmanager
def empty_folder(out: str | Path) -> Iterator[Path]:
    """Yield `out`, which must be new or empty. A block that fails before it writes leaves no new folder."""
    path = user_path(out)
    existed = path.exists()
    if existed and (not path.is_dir() or any(path.iterdir())):
        raise TissueError(f"'{out}' already holds something, which must not be lost. Choose another --out.")
    path.mkdir(parents=True, exist_ok=True)
    try:
        yield path
    except BaseException:
        if not existed:
            with suppress(OSError):
                path.rmdir()
        raise
