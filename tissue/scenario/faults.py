"""What the TOML parser and pydantic find, put as the key at fault and its fix."""

import re
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from tissue.errors import ScenarioError, sentence, suggest
from tissue.scenario.paths import entries, follow, look_up
from tissue.scenario.section import UnknownKeyError

_WANTED = {
    "bool_type": "true or false, in lower case and with no quotes",
    "float_type": "a plain number, with no quotes or unit",
    "int_type": "a whole number, with no point, quotes or unit",
    "string_type": "text in quotes",
    "list_type": "a list in square brackets",
    **dict.fromkeys(["model_type", "dict_type", "model_attributes_type"], "a table of keys"),
}


def explain_syntax(error: Exception, text: str) -> str:
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    if text.lstrip().startswith("<"):
        return "this is XML, and a scenario is TOML. Start from a copy that `tissue new` writes."
    if re.search("overwrite|twice|redefine|Duplicate", str(error)):
        fix = "Give each key and table once"
    elif line.startswith("```"):
        fix = "Remove the lines of backticks"
    elif "\u00a0" in line:
        fix = "The line has a no-break space, as text from a web page may. Type a plain one"
    elif "\\" in line:
        fix = "In a path, write / for \\"
    elif re.search(r"=\s*-?\d+,\d+\s*(#|$)", line):
        fix = "Use a point for decimals"
    else:
        fix = 'Text and quantities go in straight quotes, like "20 um"'
    return f"not valid TOML: {error}. {fix}."


def _missing(table: Any, path: list[str]) -> str:
    """A misspelled name starts a new table, which then lacks keys."""
    for step in path:
        others = table.keys() - {step} if isinstance(table, dict) else ()
        if nearest := get_close_matches(step, others, n=1, cutoff=0.8):
            return f"missing from '{step}'. Did you mean '{nearest[0]}'? If not, add this key"
        table = entries(table)[step]
    return "missing. Add this key"


def explain(error: ValidationError, table: dict[str, Any]) -> ScenarioError:
    fault = error.errors()[0]
    path = follow(table, [str(step + 1) if isinstance(step, int) else step for step in fault["loc"]])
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
        siblings = entries(look_up(table, ".".join(path[:-1])) or table).keys() - {path[-1]}
        problem = f"there is no such key for false to remove. {suggest(path[-1], sorted(siblings))}"
    elif fault["type"] in _WANTED:
        problem = f"should be {_WANTED[fault['type']]}, not {given!r:.80}"
    elif fault["type"] in ("too_short", "too_long"):
        problem = fault["msg"].replace(" after validation", "").removesuffix(", not more")
        problem = problem.replace("Dictionary", "the table").replace("List", "the list")
    else:
        problem = f"{fault['msg'].removeprefix('Input ')}, not {given!r:.80}"
    return ScenarioError(".".join(path), sentence(problem))
