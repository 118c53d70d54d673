"""Where cached work lives, and how a file is written so that it is never seen half done."""

import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    """A folder of the user's cache, which `TISSUE_CACHE` can move."""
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
