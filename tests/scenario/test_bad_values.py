"""Every kind of number and quantity in the bundled scenarios, given values that cannot be right."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

import tissue
from tissue.equations.expression import evaluate, parse
from tissue.scenario.catalog import bundled
from tissue.scenario.loading import changed, dump, load, validate
from tissue.scenario.paths import entries
from tissue.scenario.units import Quantity, split

# Those that can rightly be below zero. A controller's doses are checked only once it is chosen.
SIGNED = (
    "parameters variables cost low high set_point center start end threshold above below min_reward"
    " offspring survival death initial payoffs starts doses levels"
)


def numbers(value, key="", kind=""):
    """Each number or quantity, with its dotted key and the class and field that declare it."""
    if isinstance(value, BaseModel):
        for name in value.model_dump(exclude_none=True):
            yield from numbers(getattr(value, name), f"{key}.{name}", (type(value).__name__, name))
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield kind, key[1:], value
    for name, inner in entries(value).items():
        yield from numbers(inner, f"{key}.{name}", kind)


@pytest.fixture(scope="module")
def cases():
    """One key of each kind, from the smallest scenario that has it."""
    found = {}
    loaded = [(dump(it), it) for it in map(load, bundled())]
    for table, scenario in sorted(loaded, key=lambda it: len(str(it[0]))):
        for kind, key, value in numbers(scenario):
            if kind[0] != "Free":  # a fit holds its bounds against the key that they are for
                found.setdefault(kind, (table, key, value))
    assert len(found) > 100
    return found


def refusal(table, key, value):
    try:
        validate(changed(table, {key: value}))
    except tissue.ScenarioError as error:
        return error


def test_what_no_key_can_take_is_refused_under_that_key(cases):
    for (_, field), (table, key, value) in cases.items():
        if isinstance(value, Quantity):
            unit = split(value.text)[1]
            bad = [f"nan {unit}", f"inf {unit}", f"1e300 {unit}", "1 kg", f"-1 {unit}"]
        else:
            bad = [math.nan, math.inf, "1 kg", -1]
        signed = field in SIGNED.split() and not (
            isinstance(value, Quantity) and split(value.text)[1] in ("h", "day")
        )
        for each in bad[:-1] if signed or field == "threshold" else bad:
            error = refusal(table, key, each)
            assert error and error.key.startswith(key.rstrip(".0123456789")), (key, each, error)


def test_zero_and_extremes_load_or_are_explained(cases):
    for table, key, value in cases.values():
        for number in (0, 1e-300, 10**29):
            written = f"{number:g} {split(value.text)[1]}" if isinstance(value, Quantity) else number
            error = refusal(table, key, written)
            assert error is None or (error.key and error.problem.endswith((".", "?"))), (key, written)


@settings(max_examples=60)
@given(
    st.sampled_from(["chemotherapy", "spheroid", "resistance_game"]),
    st.integers(0, 9999).map(lambda it: it * 0.618 % 1),
    st.text("[]{}\"'=.,#\\\n -1eµ", max_size=3),
)
def test_a_slip_anywhere_in_a_file_loads_or_names_the_file(tmp_path_factory, name, place, typed):
    text = "\n".join(
        line.partition("#")[0].rstrip() for line in bundled()[name].read_text("utf-8").splitlines()
    )
    at, path = int(place * len(text)), tmp_path_factory.getbasetemp() / "slip.toml"
    path.write_text(text[:at] + typed + text[at + 1 :], "utf-8")
    try:
        assert load(path).ticks > 0
    except tissue.ScenarioError as error:
        assert error.source == str(path)


TOKENS = [*"xy01.()[]+-*/^,<>=#'\\ \n", "exp", "min", "and", "not", "if ", "1e9", "__import__", "lambda"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(TOKENS), max_size=8).map(" ".join))
@pytest.mark.filterwarnings("ignore")
def test_any_text_is_arithmetic_or_refused(text):
    try:
        tree = parse(text, ["x", "y"], logic=True)
    except ValueError as error:
        assert str(error)
    else:
        assert isinstance(float(evaluate(tree, {"x": 0.5, "y": 2.0})), float)
        assert not set(text.partition("#")[0]) & set("[]'_")


@pytest.mark.parametrize("text", ["5 # supply\n - 2*x # loss", "5 − 2*x", "5 - µ*x"])
def test_comments_and_typeset_signs_keep_an_expressions_value(text):
    assert evaluate(parse(text, ["x", "µ"]), {"x": 1.0, "µ": 2.0}) == 3


@pytest.mark.parametrize(
    "text", ["(" * 70 + "x" + "+1)" * 70, "-" * 3000 + "x", "x" + " " * 4000, "x^" * 1900 + "x"], ids=len
)
def test_an_expression_past_a_limit_is_refused(text):
    with pytest.raises(tissue.ScenarioError, match=r"cost\.rate"):
        load("chemotherapy", {"cost.rate": text.replace("x", "T")})
