"""Read a scenario with those that it extends, apply overrides, and validate the whole."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from tissue.errors import ScenarioError, TissueError, blame, sentence
from tissue.files import user_path
from tissue.scenario import registry
from tissue.scenario.base import Scenario
from tissue.scenario.catalog import locate
from tissue.scenario.faults import explain, explain_syntax
from tissue.scenario.paths import entries, follow

FORMAT = 1
MAX_BYTES = 2_000_000
MAX_LAYERS = 32
MAX_KEY_PARTS = 32

Table = dict[str, Any]


class Layer(NamedTuple):
    source: str
    table: Table


def load(scenario: str | Path, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """The checked settings of a file or bundled name, with `overrides` under dotted keys."""
    layers = _read_layers(locate(scenario), ())
    files = len(layers)
    for key, value in (overrides or {}).items():
        layers.append(Layer("--set", override(key, value)))
    table: Table = {}
    for layer in layers:
        try:
            table = merge(table, layer.table)
        except ScenarioError as error:
            error.source = layer.source
            raise
    try:
        return validate(table)
    except ScenarioError as error:
        depths = [len(follow(layer.table, error.key.split("."))) for layer in layers]
        setters = [layer for layer, depth in zip(layers, depths, strict=True) if depth == max(depths) > 0]
        error.source = (setters or layers[:files])[-1].source
        raise


def validate(table: Table) -> Scenario:
    if "model" not in table:
        choices = " or ".join(f'model = "{name}"' for name in registry.names())
        raise ScenarioError("model", f"missing. Add {choices}, or name another scenario with `extends`.")
    try:
        settings = registry.find(str(table["model"])).model_validate(table)
    except ValidationError as error:
        raise explain(error, table) from None
    settings.resolve()
    return settings


def dump(settings: Scenario) -> Table:
    """Every resolved value, as a table that `validate` takes back."""
    return settings.model_dump(mode="json", exclude_none=True)


def changed(table: Table, overrides: Mapping[str, Any]) -> Table:
    """A table with `overrides` under dotted keys."""
    for key, value in overrides.items():
        table = merge(table, override(key, value))
    return table


def override(key: str, value: Any) -> Table:
    if key.count(".") >= MAX_KEY_PARTS or not all(key.split(".")):
        raise TissueError(f"'{key:.80}' is not a key. Join names with single dots, like lattice.shape.")
    if key == "extends":
        raise ScenarioError(key, "only a file can extend another. Name the scenario itself.", "--set")
    return _anchor_files(nest(key, plain(value)), Path.cwd())


def parse_override(text: str) -> tuple[str, Any]:
    """The key and value of `KEY=VALUE`, where the value is TOML or else bare text."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise TissueError(f"--set takes KEY=VALUE, like --set duration=\"48 h\", not '{text}'.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        return key.strip(), value.strip()


def nest(key: str, value: Any) -> Table:
    first, _, rest = key.partition(".")
    return {first: nest(rest, value) if rest else value}


def merge(base: Table, changes: Table, prefix: str = "") -> Table:
    """Tables merge key by key; any other value replaces; `false` removes what is not a switch.

    A table whose keys are numbers changes those items of a list, counted from 1.
    """
    merged = dict(base)
    for key, value in changes.items():
        if value is False and not isinstance(merged.get(key, False), bool):
            del merged[key]
        elif isinstance(merged.get(key), dict) and isinstance(value, dict):
            merged[key] = merge(merged[key], value, f"{prefix}{key}.")
        elif isinstance(merged.get(key), list) and isinstance(value, dict) and "".join(value).isdigit():
            items = entries(merged[key])
            if beyond := value.keys() - items.keys():
                raise ScenarioError(f"{prefix}{key}.{min(beyond)}", f"the list has items 1 to {len(items)}.")
            merged[key] = list(merge(items, value, f"{prefix}{key}.").values())
        else:
            merged[key] = value
    return merged


def _read_layers(path: Path, children: tuple[Path, ...]) -> list[Layer]:
    """The tables of a file's ancestors and its own, oldest first."""
    if path.stat().st_size > MAX_BYTES:
        raise ScenarioError("", f"larger than the limit of {MAX_BYTES:,} bytes for a scenario.", str(path))
    try:
        text = path.read_text("utf-8-sig")
        table = _anchor_files(tomllib.loads(text), path.resolve().parent)
    except ScenarioError as error:
        error.source = str(path)
        raise
    except UnicodeDecodeError:
        raise ScenarioError("", "not UTF-8 text. Save it as UTF-8, as TOML requires.", str(path)) from None
    except (ValueError, RecursionError) as error:
        raise ScenarioError("", explain_syntax(error, text), str(path)) from None
    if type(version := table.get("format", FORMAT)) not in (int, float) or version != FORMAT:
        fix = "Upgrade Tissue" if type(version) is int and version > FORMAT else f"Write format = {FORMAT}"
        problem = f"this release reads format {FORMAT}, not {version!r}. {fix}."
        raise ScenarioError("format", problem, str(path))
    if "extends" not in table:
        return [Layer(str(path), table)]
    try:
        if not isinstance(extended := table.pop("extends"), str):
            raise TissueError(f'name one scenario, like "vascular_tumor", not {extended!r}.')
        parent = locate(_portable(extended), path.parent)
    except (TissueError, ValueError) as error:
        raise ScenarioError("extends", sentence(str(error)), str(path)) from None
    children = (*children, path.resolve())
    if parent.resolve() in children or len(children) >= MAX_LAYERS:
        problem = (
            f"the chain leads back to '{parent}', or through more than {MAX_LAYERS} files."
            " End it at a bundled scenario, or at a file that extends nothing."
        )
        raise ScenarioError("extends", problem, str(path))
    return [*_read_layers(parent, children), Layer(str(path), table)]


def _names_file(key: str, value: Any) -> bool:
    return isinstance(value, str) and (key == "file" or key.endswith("_file"))


def files_in(table: Table) -> dict[str, Path]:
    """The files that a table names, by dotted key."""
    files = {key: Path(value) for key, value in table.items() if _names_file(key, value)}
    for key, value in table.items():
        if isinstance(value, dict):
            files |= {f"{key}.{inner}": path for inner, path in files_in(value).items()}
    return files


def _portable(path: str) -> str:
    """A path as any system reads it, although it was written on Windows."""
    if re.search(r"[\0-\x1f]", path):
        raise ValueError(f"{path!r} is no path: in double quotes, \\n and the like are codes. Write / for \\")
    return path if Path(path).is_absolute() else path.replace("\\", "/")


def _anchor_files(table: Table, folder: Path, prefix: str = "") -> Table:
    """Make the paths under `file` and `*_file` keys absolute, since each is relative to its own file."""
    for key, value in table.items():
        if isinstance(value, dict):
            _anchor_files(value, folder, f"{prefix}{key}.")
        elif _names_file(key, value):
            with blame(prefix + key):
                table[key] = str(folder / user_path(_portable(value)))
    return table


def plain(value: Any) -> Any:
    """A Python caller's tuples, paths and NumPy values, as TOML would give them."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else value
