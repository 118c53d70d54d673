import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tissue.equations.calculus import derivative
from tissue.equations.expression import evaluate, is_condition, parse, substitute

numbers = st.integers(-3, 3).map(float)


@settings(derandomize=True, deadline=None, database=None)
@given(numbers, numbers, numbers)
def test_logic_agrees_with_python(x, y, z):
    expected = {
        "x < y <= z": x < y <= z,
        "x >= y or not z > 0": x >= y or not z > 0,
        "x > 0 and y <= 0 and z < 2": x > 0 and y <= 0 and z < 2,
        "(x < y) * z - max(x, 1)^2": (x < y) * z - max(x, 1) ** 2,
    }
    for text, value in expected.items():
        assert evaluate(parse(text, "xyz", logic=True), {"x": x, "y": y, "z": z}) == value


def test_a_switch_has_the_slope_of_its_branch():
    slope = derivative(parse("(x > 1) * x^3", "x", logic=True), "x")
    assert evaluate(slope, {"x": np.array([0.5, 2.0])}).tolist() == [0, 12]


def test_comparing_an_undefined_value_is_undefined():
    assert np.isnan(evaluate(parse("x <= 1", "x", logic=True), {"x": np.nan}))


@pytest.mark.parametrize("text", ["x == 1", "x and x > 1", "not x", "x if x > 1 else 0", "x.real > 1"])
def test_other_logic_is_refused(text):
    with pytest.raises(ValueError):
        parse(text, "x", logic=True)


def test_comparisons_are_opt_in():
    assert is_condition(parse("x < 1", "x", logic=True))
    assert not is_condition(parse("min(x, 1)", "x", logic=True))
    with pytest.raises(ValueError, match="something other"):
        parse("x < 1", "x")


def test_definitions_that_keep_doubling_are_refused():
    meanings = {f"a{n}": parse(f"a{n + 1} + a{n + 1}", [f"a{n + 1}"]) for n in range(25)}
    with pytest.raises(ValueError, match="written out"):
        substitute("a0", lambda name: meanings.get(name, name))
