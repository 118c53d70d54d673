"""Read a scenario with those that it extends, apply overrides, and validate the whole."""

import tomllib
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from functools import cache, reduce
from importlib.metadata import EntryPoints, entry_points
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from tissue.errors import ScenarioError, TissueError, require_known, sentence, suggest
from tissue.scenario.base import Scenario, UnknownKeyError
from tissue.scenario.catalog import locate

FORMAT = 1
MAX_BYTES = 2_000_000
MAX_LAYERS = 32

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
        table = merge(table, layer.table)
    try:
        return validate(table)
    except ScenarioError as error:
        path = [step for step in error.key.split(".") if not step.isdigit()]  # not a list's item number
        depths = [len(_follow(layer.table, path)) for layer in layers]
        setters = [layer for layer, depth in zip(layers, depths, strict=True) if depth == max(depths) > 0]
        error.source = (setters or layers[:files])[-1].source
        raise


@cache
def _models() -> EntryPoints:
    return entry_points(group="tissue.models")


def validate(table: Table) -> Scenario:
    models = _models()
    if table.get("model") not in list(models.names):  # it may have been installed since
        _models.cache_clear()
        models = _models()
    if "model" not in table:
        choices = " or ".join(f'model = "{name}"' for name in sorted(models.names))
        raise ScenarioError("model", f"missing. Add {choices}, or name another scenario with `extends`.")
    require_known(table["model"] if isinstance(table["model"], str) else "", models.names, "model", "model")
    try:
        settings: Scenario = models[table["model"]].load().model_validate(table)
    except ValidationError as error:
        raise _explain(error, table) from None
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
    return _anchor_files(nest(key, plain(value)), Path.cwd())


def under(key: str, tables: Collection[str]) -> bool:
    return any(f"{key}.".startswith(f"{table}.") for table in tables)


def look_up(table: Any, key: str) -> Any:
    """The value under a dotted key, or None. A list's items count from 1."""
    for step in key.split("."):
        items = {str(n): item for n, item in enumerate(table, 1)} if isinstance(table, list) else table
        table = items.get(step) if isinstance(items, dict) else None
    return table


def differences(old: Scenario, new: Scenario) -> list[str]:
    """The dotted keys whose values differ. A quantity that is only written another way does not."""

    def compare(before: Any, after: Any, key: str) -> list[str]:
        if isinstance(before, dict) and isinstance(after, dict):
            return [
                it
                for name in before | after
                for it in compare(before.get(name), after.get(name), f"{key}.{name}")
            ]
        return [] if before == after else [key[1:]]

    before, after = (it.model_dump(mode="json", exclude_none=True, context="values") for it in (old, new))
    texts = compare(dump(old), dump(new), "")
    values = compare(before, after, "")
    return [key for key in texts if key in values]


def values_seen(settings: Scenario, keys: Collection[str]) -> dict[str, Any]:
    """A `trained_at` that hides changes of `keys` from the learners."""
    table = dump(settings)
    values = {key: False if (value := look_up(table, key)) is None else value for key in keys}
    return values | (settings.trained_at or {})


def training_table(settings: Scenario) -> Table:
    """The scenario as its learners see it."""
    table = changed(dump(settings), settings.trained_at or {})
    return {key: it for key, it in table.items() if key not in ("trained_at", "fit", "checkpoints")}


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


def merge(base: Table, changes: Table) -> Table:
    """Tables merge key by key; any other value replaces; `false` removes what is not a switch.

    A table whose keys are numbers changes those items of a list, counted from 1.
    """
    merged = dict(base)
    for key, value in changes.items():
        if value is False and not isinstance(merged.get(key, False), bool):
            del merged[key]
        elif isinstance(merged.get(key), dict) and isinstance(value, dict):
            merged[key] = merge(merged[key], value)
        elif isinstance(merged.get(key), list) and isinstance(value, dict) and "".join(value).isdigit():
            items = {str(n): item for n, item in enumerate(merged[key], 1)}
            if beyond := value.keys() - items.keys():
                raise ScenarioError(f"{key}.{min(beyond)}", f"the list has items 1 to {len(items)}.")
            merged[key] = list(merge(items, value).values())
        else:
            merged[key] = value
    return merged


def _read_layers(path: Path, children: tuple[Path, ...]) -> list[Layer]:
    """The tables of a file's ancestors and its own, oldest first."""
    if path.stat().st_size > MAX_BYTES:
        raise ScenarioError("", f"larger than the limit of {MAX_BYTES:,} bytes for a scenario.", str(path))
    try:
        table = _anchor_files(tomllib.loads(path.read_text("utf-8-sig")), path.resolve().parent)
    except UnicodeDecodeError:
        raise ScenarioError("", "not UTF-8 text. Save it as UTF-8, as TOML requires.", str(path)) from None
    except (ValueError, RecursionError) as error:
        problem = f'not valid TOML: {error}. Text and quantities go in straight quotes, like "20 um".'
        raise ScenarioError("", problem, str(path)) from None
    if table.get("format", FORMAT) != FORMAT:
        problem = f"this release reads format {FORMAT}, not {table['format']!r}. Upgrade Tissue."
        raise ScenarioError("format", problem, str(path))
    if "extends" not in table:
        return [Layer(str(path), table)]
    try:
        parent = locate(str(table.pop("extends")), path.parent)
    except TissueError as error:
        raise ScenarioError("extends", str(error), str(path)) from None
    children = (*children, path.resolve())
    if parent.resolve() in children or len(children) >= MAX_LAYERS:
        problem = f"the chain leads back to '{parent}', or through more than {MAX_LAYERS} files."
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


def _anchor_files(table: Table, folder: Path) -> Table:
    """Make the paths under `file` and `*_file` keys absolute, since each is relative to its own file."""
    for key, value in table.items():
        if isinstance(value, dict):
            _anchor_files(value, folder)
        elif _names_file(key, value):
            table[key] = str(folder / Path(value).expanduser())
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


def _follow(table: Any, path: list[Any]) -> list[str]:
    """The steps of `path` that exist in `table`. Pydantic's paths also hold the names of union members."""
    found = []
    for step in path:
        if isinstance(table, dict) and step in table:
            table = table[step]
            found.append(step)
    return found


def _missing(table: Table, path: list[str]) -> str:
    """A misspelled name starts a new table, which then lacks keys."""
    for step in path:
        if nearest := get_close_matches(step, table.keys() - {step}, n=1, cutoff=0.8):
            return f"missing from '{step}'. Did you mean '{nearest[0]}'? If not, add this key"
        table = table[step]
    return "missing. Add this key"


def _explain(error: ValidationError, table: Table) -> ScenarioError:
    fault = error.errors()[0]
    path = _follow(table, list(fault["loc"]))
    context, given = fault.get("ctx", {}), fault["input"]
    cause = context.get("error")
    if isinstance(cause, UnknownKeyError):
        path.append(cause.key)
    if cause:
        problem = str(cause)
    elif fault["type"] == "missing":
        problem = _missing(table, path)
        path.append(str(fault["loc"][-1]))
    elif fault["type"] == "union_tag_not_found":
        problem = _missing(table, path)
        path.append(context["discriminator"].strip("'"))
    elif fault["type"] == "union_tag_invalid":
        path.append(context["discriminator"].strip("'"))
        options = context["expected_tags"].split("'")[1::2]
        problem = f"'{context['tag']}' is not an option. {suggest(context['tag'], options)}"
    elif fault["type"] == "literal_error" and isinstance(given, str):
        options = context["expected"].split("'")[1::2]
        problem = f"'{given}' is not an option. {suggest(given, options)}"
    elif given is False and path:
        siblings = reduce(getitem, path[:-1], table).keys() - {path[-1]}
        problem = f"there is no such key for false to remove. {suggest(path[-1], siblings)}"
    elif fault["type"] in ("model_type", "dict_type", "model_attributes_type"):
        problem = f"should be a table of keys, not {given!r}"
    elif fault["type"] in ("too_short", "too_long"):
        problem = fault["msg"].replace(" after validation", "")
    else:
        problem = f"{fault['msg'].removeprefix('Input ')}, not {given!r:.80}"
    return ScenarioError(".".join(path), sentence(problem))
