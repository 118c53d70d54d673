"""One message for any file of a run folder that is not as it was written."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tissue.errors import TissueError

_FAULTS = (ValueError, LookupError, TypeError, AttributeError, EOFError, zipfile.BadZipFile, zlib.error)


def damaged(path: Path, state: str = "is damaged, or is not this run's") -> TissueError:
    spare = " Without it, the other frames still open." * (path.suffix == ".npz")
    return TissueError(f"'{path}' {state}. Copy it again from the original folder, or repeat the run.{spare}")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blame `path` for a block that cannot make sense of it."""
    try:
        yield
    except FileNotFoundError:
        raise damaged(path, "is missing") from None
    except OSError as error:
        if error.errno:  # the system's; Arrow's errors of decoding have no number
            raise
        raise damaged(path) from error
    except _FAULTS as error:
        raise damaged(path) from error
