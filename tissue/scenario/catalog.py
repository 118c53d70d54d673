"""The bundled scenarios."""

import tomllib
from pathlib import Path

from tissue.errors import TissueError, suggest
from tissue.files import user_path

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the files inside the package; a checkout keeps them beside it.
FOLDER = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent / "scenarios"


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.toml"))}


def list_scenarios() -> dict[str, str]:
    """The name and description of each bundled scenario."""
    return {name: tomllib.loads(path.read_text("utf-8"))["description"] for name, path in bundled().items()}


def locate(scenario: str | Path, folder: Path = Path()) -> Path:
    """The file meant by a bundled name, or by a path from `folder`."""
    names = bundled()
    if scenario in names:
        return names[str(scenario)]
    path = folder / user_path(scenario)
    if path.is_file():
        return path
    if (path / "scenario.toml").is_file():
        raise TissueError(f"'{path}' is a folder. Did you mean '{path / 'scenario.toml'}'?")
    beside = [str(Path(scenario).with_name(other.name)) for other in path.parent.glob("*.toml") if path.name]
    hint = suggest(str(scenario), [*names, *beside])
    raise TissueError(f"'{scenario}' is neither a file nor a bundled scenario. {hint}")
