"""A file that the user asked for, and the optional libraries that some kinds of file need."""

import importlib.util
from collections.abc import Collection
from pathlib import Path

from tissue.errors import TissueError
from tissue.files import user_path


def target(file: str | Path, suffixes: Collection[str], *, force: bool) -> Path:
    """The path to write, once it is known to be of a wanted kind and to replace nothing unasked."""
    path = user_path(file)
    if path.suffix.lower() not in suffixes:
        raise TissueError(f"cannot write '{path}'. End its name with one of: {', '.join(suffixes)}.")
    if path.is_dir():
        raise TissueError(f"'{path}' is a folder. Name a file.")
    if path.exists() and not force:
        raise TissueError(f"'{path}' exists already. Choose another name, or add --force to replace it.")
    return path


def require_extra(module: str, extra: str, purpose: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise TissueError(f'{purpose} needs an extra. Install it with: pip install "tissue-sim[{extra}]"')
