import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tissue.equations.calculus import derivative
from tissue.equations.expression import evaluate, parse
from tissue.equations.network import Network, parse_reaction
from tissue.equations.stiff import StiffSolver


def value(expression, **names):
    return evaluate(expression, names)


FORMS = [
    "({} + {})",
    "({} - {})",
    "({} * {})",
    "({} / (1 + {}^2))",
    "((1 + {}^2) ^ tanh({}))",
    "min({}, {} + 0.01)",
    "max({}, {} + 0.01)",
    "(exp(sin({})) - cos({}))",
    "(sqrt(1 + {}^2) * log(2 + abs({} - 0.01)))",
    "(-{} * {})",
]
texts = st.recursive(
    st.sampled_from(["x", "y", "1.5"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=6,
)


@given(texts)
def test_values_match_python_and_derivatives_match_differences(text):
    tree = parse(text, ["x", "y"])

    def python(x):
        return eval(text.replace("^", "**"), vars(math) | {"x": x, "y": 1.13})

    assert value(tree, x=0.71, y=1.13) == pytest.approx(python(0.71))
    slope = (python(0.71 + 1e-6) - python(0.71 - 1e-6)) / 2e-6
    assert value(derivative(tree, "x"), x=0.71, y=1.13) == pytest.approx(slope, rel=1e-5, abs=1e-7)


@pytest.mark.parametrize(
    "text",
    [
        "open('f')",
        "x.real",
        "[x]",
        "'x'",
        "lambda: 1",
        "x +",
        "True",
        "1j",
        "exp(x, x)",
        "z",
        "",
        "1e999",
        "x+" * 500 + "x",
    ],
)
def test_anything_but_arithmetic_is_refused(text):
    with pytest.raises(ValueError):
        parse(text, ["x"])


def test_a_reaction_nets_its_stoichiometry_and_leaves_inputs_alone():
    reaction = parse_reaction("L + 2 A + E -> B + E; A", ["A", "B", "E"], ["L"], ["A"])
    assert reaction.changes == {"A": -2, "B": 1}


@settings(max_examples=3)
@given(st.lists(texts, min_size=15, max_size=15))
def test_compiled_kernels_agree_with_numpy_in_every_lane(texts):
    texts = [*texts, *(form.format("x", "y") for form in FORMS), "(x < y) * x^3"]
    outputs = {str(number): parse(text, "xy", logic=True) for number, text in enumerate(texts)}
    cells = np.random.default_rng(1).normal(size=(37, 2))
    found = StiffSolver(Network({"x": 1.0}, ("y",), {}, (), outputs), 0.01).outputs(cells)
    for column, tree in zip(found.T, outputs.values(), strict=True):
        np.testing.assert_allclose(column, value(tree, x=cells[:, 0], y=cells[:, 1]), rtol=1e-9, atol=1e-12)
